// Package config decodes and validates config.yaml and feature-gates.yaml.
package config

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Config is a valid config.yaml, over the built-in defaults. chart/values.yaml describes each key.
type Config struct {
	// ChartImage is the image of the server, which holds our proxy too. The chart writes it; it is no value.
	ChartImage string `json:"chartImage"`
	// Profile is the name of the proxy that Pods get.
	Profile           string           `json:"profile"`
	Images            Images           `json:"images"`
	Resources         SidecarResources `json:"resources"`
	Proxy             Proxy            `json:"proxy"`
	Auth              Auth             `json:"auth"`
	Rossoctl          Switch           `json:"rossoctl"`
	NativeSidecars    bool             `json:"nativeSidecars"`
	FSGroup           *int64           `json:"fsGroup"`
	KeepGuaranteedQoS bool             `json:"keepGuaranteedQoS"`
	Trace             v1alpha1.Trace   `json:"trace"`
	SPIFFE            SPIFFE           `json:"spiffe"`
	Identity          Identity         `json:"identity"`
	Addons            []addon.Addon    `json:"addons"`
	Mirror            mirror.Config    `json:"mirror"`
	Overrides         []Override       `json:"overrides"`

	// Variant says which overrides are in this configuration. See For.
	Variant Variant `json:"-"`

	overridesByNamespace map[string][]*Override
}

// Proxy configures the proxy's listeners, and the redirect to them.
type Proxy struct {
	Capture             Capture  `json:"capture"`
	Port                int32    `json:"port"`
	InboundProxyPort    int32    `json:"inboundProxyPort"`
	HealthPort          int32    `json:"healthPort"`
	InboundPortsExclude []scalar `json:"inboundPortsExclude"`

	// ExcludedInbound is that list, parsed.
	ExcludedInbound parse.Ports `json:"-"`
}

// Capture is how the app's inbound traffic reaches the proxy.
type Capture string

// The captures.
const (
	// CaptureIptables redirects the app's port, and closes the others.
	CaptureIptables Capture = "iptables"
	// CapturePort gives the app's port to the proxy, and tells the app to listen on another.
	CapturePort Capture = "port"
)

// ParseCapture reads a capture, in any letter case.
func ParseCapture(text string) (Capture, error) {
	capture := Capture(strings.ToLower(text))
	if capture != CaptureIptables && capture != CapturePort {
		return "", errors.New("it is neither iptables nor port")
	}
	return capture, nil
}

// Switch turns a feature on or off.
type Switch struct {
	Enabled bool `json:"enabled"`
}

// SPIFFE describes the workload's identity to the app.
type SPIFFE struct {
	TrustDomain string `json:"trustDomain"`
}

// Identity says whether workloads get ServiceAccounts of their own.
type Identity struct {
	CreateServiceAccounts bool `json:"createServiceAccounts"`
}

const defaultHealthPort = 15126

// defaults must agree with the chart, which a test checks.
func defaults() *Config {
	return &Config{
		ChartImage: "kagenti-webhook:0.3.0",
		Images: Images{
			AuthbridgeProxy: "ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0",
			PullPolicy:      corev1.PullIfNotPresent,
		},
		Resources: SidecarResources{
			AuthbridgeProxy: Resources{Requests: cpuAndMemory("10m", "24Mi"), Limits: cpuAndMemory("200m", "384Mi")},
			RedirectInit:    Resources{Requests: cpuAndMemory("10m", "10Mi"), Limits: cpuAndMemory("200m", "32Mi")},
		},
		Proxy: Proxy{Capture: CaptureIptables, Port: 15123, InboundProxyPort: 15124, HealthPort: defaultHealthPort},
		Auth: Auth{
			OpenPaths:     slices.Clone(defaultOpenPaths),
			NoTokenPolicy: proxyconfig.NoTokenDeny,
			Identity:      IdentityClientSecret,
			MTLS:          MTLSDisabled,
		},
		NativeSidecars:    true,
		KeepGuaranteedQoS: true,
		Mirror:            mirror.Config{Scope: mirror.ScopeSidecars},
	}
}

// BuiltIn returns the configuration of a file that sets nothing. Do not modify it.
var BuiltIn = sync.OnceValue(func() *Config {
	config, err := Parse([]byte("{}"))
	if err != nil {
		panic(err) // the defaults are our own, and any test would show this
	}
	return config
})

// Parse reads config.yaml over the built-in defaults. Its error is problem.Problems.
func Parse(data []byte) (*Config, error) {
	config, problems := parseFile(data)
	if len(problems) > 0 {
		return nil, problems
	}
	return config, nil
}

func parseFile(data []byte) (*Config, problem.Problems) {
	encoded, problems := toJSON(data)
	if len(problems) > 0 {
		return nil, problems
	}
	if absurd, found := findAbsurdQuantity(encoded); found {
		return nil, problem.Problems{absurd}
	}

	config := defaults()
	problems = decode(encoded, config, mayBeNull)
	config.validate(problem.Root(&problems))
	if len(problems) == 0 && len(config.Overrides) > 0 {
		problems = config.buildVariants(encoded)
	}
	return config, problems
}

// mayBeNull reports whether null means "none" at that path, as it does in Helm values.
func mayBeNull(path string) bool {
	keys := strings.Split(path, ".")
	if keys[0] == "resources" {
		// Below a sidecar, null removes its requests or limits, or one of them.
		return len(keys) > 2
	}
	return keys[0] == "fsGroup" || keys[0] == "trace"
}

var trustDomainFormat = regexp.MustCompile(`^[a-z0-9._-]*$`)

// validate reports whatever would make an injected Pod invalid or unable to
// start. It also fills in the parsed forms of the values.
func (c *Config) validate(root problem.Path) {
	c.validateSidecars(root)
	c.Proxy.validate(c.Profile, root.Child("proxy"))
	c.Auth.validate(root.Child("auth"))
	c.validateProfile(root)
	if c.FSGroup != nil && (*c.FSGroup < 0 || *c.FSGroup > math.MaxInt32) {
		root.Child("fsGroup").Reportf("%d is not a group ID from 0 to %d", *c.FSGroup, math.MaxInt32)
	}
	if !trustDomainFormat.MatchString(c.SPIFFE.TrustDomain) {
		root.Child("spiffe").Child("trustDomain").Reportf(
			"%q is not a trust domain; use lower case with no scheme, as in example.org", c.SPIFFE.TrustDomain)
	}
	addon.Validate(c.Addons, root.Child("addons"))
	c.Mirror.Validate(root.Child("mirror"))
	ValidateTrace(c.Trace, root.Child("trace"))
	c.validateOverrides(root.Child("overrides"))
}

func (p *Proxy) validate(profile string, at problem.Path) {
	validateChoice(p.Capture, []Capture{CaptureIptables, CapturePort}, at.Child("capture"))

	listeners := map[int32]string{names.MovedAppPort: "the app, when the proxy takes its port"}
	if profile == names.ProxySidecarProfile {
		listeners[names.AuthBridgeHealthPort] = "the proxy's health listener"
	} else {
		validateListener(p.HealthPort, listeners, at.Child("healthPort"))
	}
	validateListener(p.Port, listeners, at.Child("port"))
	validateListener(p.InboundProxyPort, listeners, at.Child("inboundProxyPort"))
	p.ExcludedInbound = parsePorts(p.InboundPortsExclude, at.Child("inboundPortsExclude"))
}

// validateListener also adds the port to listeners, which names the user of each port so far.
func validateListener(port int32, listeners map[int32]string, at problem.Path) {
	other, taken := listeners[port]
	switch {
	case port < 1 || port > math.MaxUint16:
		at.Reportf("%d is not a port from 1 to 65535", port)
	case taken:
		at.Reportf("port %d is also used by %s; give each its own", port, other)
	}
	listeners[port] = at.String()
}

func parsePorts(items []scalar, at problem.Path) parse.Ports {
	var all parse.Ports
	for _, item := range items {
		ports, err := parse.PortList(string(item))
		at.ReportError(err)
		all = append(all, ports...)
	}
	return parse.Union(nil, all)
}

// ValidateTrace checks the trace settings of config.yaml or of an AgentRuntime.
func ValidateTrace(trace v1alpha1.Trace, at problem.Path) {
	if !slices.Contains([]string{"", "grpc", "http"}, trace.Protocol) {
		at.Child("protocol").Reportf("%.40q is not grpc or http", trace.Protocol)
	}
	rate := trace.Sampling.Rate
	if rate != nil && (*rate < 0 || *rate > 1) {
		at.Child("sampling").Child("rate").Reportf("%v is not between 0 and 1", *rate)
	}
}

func validateChoice[T ~string](value T, choices []T, at problem.Path) {
	if !slices.Contains(choices, value) {
		at.Reportf("%.40q is not one of %q", value, choices)
	}
}

// Gates is a valid feature-gates.yaml. Nothing overrides a gate.
type Gates struct {
	GlobalEnabled bool `json:"globalEnabled"`
	InjectTools   bool `json:"injectTools"`
}

// ParseGates reads feature-gates.yaml over the built-in defaults. Its error is problem.Problems.
func ParseGates(data []byte) (*Gates, error) {
	encoded, problems := toJSON(data)
	if len(problems) > 0 {
		return nil, problems
	}
	gates := &Gates{GlobalEnabled: true, InjectTools: true}
	problems = decode(encoded, gates, func(string) bool { return false })
	if len(problems) > 0 {
		return nil, problems
	}
	return gates, nil
}
