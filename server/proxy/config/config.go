// Package config is the configuration of kagenti-proxy. The engine writes it into a Pod, and the proxy reads it there.
package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// Program is the path of the proxy in our image.
const Program = "/kagenti-proxy"

// The arguments with which the program does one thing, and exits.
const (
	// RedirectCommand writes a Pod's firewall rules. With HookProgramVariable, it also does what InstallCommand does.
	RedirectCommand = "redirect"
	// InstallCommand copies the program to the path in HookProgramVariable.
	InstallCommand = "install"
	// HookCommand makes the Call in the next argument. The app's container runs it in place of an HTTP hook.
	HookCommand = "hook"
	// DrainCommand is the proxy's own preStop hook. It returns once the app has stopped listening.
	DrainCommand = "drain"
	// AwaitCommand is the proxy's postStart hook in a Pod with Outbound. It returns once that port is open.
	AwaitCommand = "await"
)

// HookProgramVariable is a path in a volume that the app's containers mount too.
const HookProgramVariable = "KAGENTI_HOOK_PROGRAM"

// The proxy's environment variables.
const (
	// Variable holds a Config. A container's environment cannot change while its Pod runs, and an annotation can.
	Variable = "KAGENTI_PROXY_CONFIG"
	// AppVariable holds an App.
	AppVariable = "KAGENTI_PROXY_APP"
	// PodIPsVariable lists the Pod's addresses, with commas.
	PodIPsVariable = "POD_IPS"
	// MemoryLimitVariable is the container's limit in bytes.
	MemoryLimitVariable = "CONTAINER_MEMORY_LIMIT"
)

// MinMemoryLimit is the least with which the proxy starts, in bytes.
const MinMemoryLimit = 24 << 20

// The environment variables of RedirectCommand. A list has commas, and a range is FIRST:LAST.
const (
	// AppPortVariable lists the ports to redirect. It is not set if the app has none.
	AppPortVariable = "KAGENTI_APP_PORT"
	// InboundPortVariable is where the proxy listens.
	InboundPortVariable = "INBOUND_PROXY_PORT"
	// OpenPortsVariable lists the TCP ports of the proxy and of the mesh.
	OpenPortsVariable = "OPEN_PORTS"
	// ExcludedPortsVariable lists the app's TCP and UDP ports that need no token. It may be unset.
	ExcludedPortsVariable = "EXCLUDED_PORTS"
	// HealthPortVariable is the proxy's health port, which no mesh may intercept. It is also among the open ports.
	HealthPortVariable = "HEALTH_PORT"
	// IstioUserVariable is the user ID of Istio's sidecar, in a Pod that has one.
	IstioUserVariable = "ISTIO_UID"
	// LinkerdUserVariable is the user ID of Linkerd's proxy, in a Pod that has one.
	LinkerdUserVariable = "LINKERD_UID"
)

// The paths on the health port.
const (
	LivePath    = "/healthz"
	ReadyPath   = "/readyz"
	MetricsPath = "/metrics"
	StatusPath  = "/status"
	// KeysPath has the public keys that the proxy trusts now, as a JWK Set.
	KeysPath = "/keys"
	// ProbePrefix starts the path of each of App.Probes.
	ProbePrefix = "/probes/"
)

// Challenge starts the WWW-Authenticate header of each refusal, and is all of it for a request without a token.
const Challenge = `Bearer realm="kagenti"`

// Config says whom the proxy lets through to the app, and what it does with the app's own calls.
type Config struct {
	Issuer Issuer `json:"issuer"`
	// Audiences are those of which a token must name one.
	Audiences []string `json:"audiences"`
	// ClientIDFile holds one more audience, in a Pod with client credentials.
	ClientIDFile string `json:"clientIDFile,omitempty"`
	// Allow has the rules, of which a caller must match one. An empty list admits nobody.
	// Nil admits every valid token, or with the cluster as the issuer, those of its namespace.
	Allow []auth.Rule `json:"allow,omitzero"`
	// PublicURL is the resource in the OAuth metadata. It is also among Audiences.
	PublicURL     string `json:"publicURL,omitempty"`
	PreserveHost  bool   `json:"preserveHost,omitempty"`
	CORSPreflight bool   `json:"corsPreflight,omitempty"`

	// OpenPaths need no token for a GET or a HEAD without a body.
	OpenPaths Paths `json:"openPaths,omitempty"`
	// BypassPaths need no token for any method.
	BypassPaths Paths `json:"bypassPaths,omitempty"`

	// InboundPort takes the requests for App.Ports. The proxy does not listen on it if there are none.
	InboundPort int32 `json:"inboundPort,omitempty"`
	HealthPort  int32 `json:"healthPort"`

	// Outbound is nil in a Pod whose calls do not go through the proxy.
	Outbound *Outbound `json:"outbound,omitempty"`
}

// Encode returns the value of Variable.
func (c *Config) Encode() string {
	return encode(c)
}

// encode writes no dollar sign, which the kubelet would expand.
func encode(value any) string {
	encoded, _ := json.Marshal(value) // It holds only text and numbers.
	return strings.ReplaceAll(string(encoded), "$", `\u0024`)
}

// decode refuses a key that it does not know, which could be one that keeps callers out.
func decode(encoded string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(encoded))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is text after the JSON object")
	}
	return nil
}

// Decode reads the value of Variable.
func Decode(encoded string) (*Config, error) {
	var c Config
	if err := decode(encoded, &c); err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	return &c, nil
}

func (c *Config) validate() error {
	if err := c.Issuer.validate(); err != nil {
		return err
	}
	if len(c.Audiences) == 0 || slices.Contains(c.Audiences, "") {
		return errors.New("audiences must list at least one audience, and no empty one")
	}
	for _, pattern := range slices.Concat(c.OpenPaths, c.BypassPaths) {
		if err := CheckPattern(pattern); err != nil {
			return fmt.Errorf("openPaths or bypassPaths: %w", err)
		}
	}
	var problems problem.Problems
	root := problem.Root(&problems)
	ValidateRules(c.Allow, root.Child("allow"))
	ValidatePublicURL(c.PublicURL, root.Child("publicURL"))
	c.validateOutbound(root.Child("outbound"))
	if len(problems) > 0 {
		return problems
	}
	return c.validatePorts()
}

func (c *Config) validatePorts() error {
	isInboundValid := c.InboundPort == 0 || !isNoPort(c.InboundPort)
	if isNoPort(c.HealthPort) || !isInboundValid || c.HealthPort == c.InboundPort {
		return fmt.Errorf("healthPort and inboundPort are %d and %d, and must be different ports from 1 to 65535",
			c.HealthPort, c.InboundPort)
	}
	return nil
}

// OwnPorts returns those on which the proxy may listen.
func (c *Config) OwnPorts() []int32 {
	ports := []int32{c.InboundPort, c.HealthPort}
	if c.Outbound != nil {
		ports = append(ports, c.Outbound.Port)
	}
	return ports
}

// CheckApp returns an error if the proxy could not stand in front of that app.
func (c *Config) CheckApp(app *App) error {
	if len(app.Ports) > 0 && c.InboundPort == 0 {
		return errors.New("the app has ports, and inboundPort is not set")
	}
	for _, port := range c.OwnPorts() {
		if slices.Contains(app.Ports, port) {
			return fmt.Errorf("port %d is both the app's and the proxy's", port)
		}
	}
	return nil
}
