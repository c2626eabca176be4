package inject

import (
	stdjson "encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// Config is a valid config.yaml.
type Config struct{ file configFile }

// ParseConfig reads config.yaml over the built-in defaults. Its error is Problems.
func ParseConfig(data []byte) (*Config, error) {
	file := defaultConfig()
	problems := decodeOver(data, &file, configMayBeNull)
	if problems = append(problems, file.validate()...); len(problems) > 0 {
		return nil, problems
	}
	return &Config{file}, nil
}

// configMayBeNull is true where null means "none", as it does in Helm values.
func configMayBeNull(path string) bool {
	section, _, _ := strings.Cut(path, ".")
	return slices.Contains([]string{"fsGroup", "trace", "tokenExchange", "observability"}, section) ||
		section == "resources" && strings.Count(path, ".") >= 2
}

type configFile struct {
	Images    imagesConfig                `json:"images"`
	Proxy     proxyConfig                 `json:"proxy"`
	Resources perSidecar[resourcesConfig] `json:"resources"`
	Sidecars  struct {
		EnvoyProxy         toggle `json:"envoyProxy"`
		SpiffeHelper       toggle `json:"spiffeHelper"`
		ClientRegistration toggle `json:"clientRegistration"`
	} `json:"sidecars"`
	NativeSidecars bool           `json:"nativeSidecars"`
	FSGroup        *int64         `json:"fsGroup"`
	Trace          v1alpha1.Trace `json:"trace"`
	Addons         []addon        `json:"addons"`
	Mirror         mirrorConfig   `json:"mirror"`
	Identity       struct {
		CreateServiceAccounts bool `json:"createServiceAccounts"`
	} `json:"identity"`
	SPIFFE struct {
		TrustDomain string `json:"trustDomain"`
		// Accepted with no effect: helper.conf names the socket.
		SocketPath string `json:"socketPath"`
	} `json:"spiffe"`

	// Accepted for the earlier webhook's files, where they had no effect either.
	TokenExchange stdjson.RawMessage `json:"tokenExchange"`
	Observability stdjson.RawMessage `json:"observability"`

	// requirements is Resources, parsed by validate.
	requirements [sidecarCount]corev1.ResourceRequirements
}

type toggle struct {
	Enabled bool `json:"enabled"`
}

type perSidecar[T any] struct {
	SpiffeHelper       T `json:"spiffeHelper"`
	ClientRegistration T `json:"clientRegistration"`
	ProxyInit          T `json:"proxyInit"`
	EnvoyProxy         T `json:"envoyProxy"`
	Authbridge         T `json:"authbridge"`
}

var configKeys = [sidecarCount]string{"spiffeHelper", "clientRegistration", "proxyInit", "envoyProxy", "authbridge"}

func (p *perSidecar[T]) of(id sidecarID) *T {
	return [sidecarCount]*T{&p.SpiffeHelper, &p.ClientRegistration, &p.ProxyInit, &p.EnvoyProxy, &p.Authbridge}[id]
}

type imagesConfig struct {
	perSidecar[string]
	PullPolicy corev1.PullPolicy `json:"pullPolicy"`
}

type proxyConfig struct {
	Port                 int32    `json:"port"`
	InboundProxyPort     int32    `json:"inboundProxyPort"`
	AdminPort            int32    `json:"adminPort"`
	UID                  int64    `json:"uid"`
	IptablesCmd          string   `json:"iptablesCmd"`
	OutboundPortsExclude []scalar `json:"outboundPortsExclude"`
	InboundPortsExclude  []scalar `json:"inboundPortsExclude"`

	// The two lists, parsed by validate.
	outboundExclude, inboundExclude []portRange
}

type resourcesConfig struct {
	Requests quantities `json:"requests"`
	Limits   quantities `json:"limits"`
}

// quantities merge key by key over the defaults; a nil entry removes one.
type quantities map[corev1.ResourceName]*scalar

func defaultConfig() configFile {
	// Later tags change the contract in sidecars.go.
	image := func(name string) string { return "ghcr.io/kagenti/kagenti-extensions/" + name + ":v0.4.0-alpha.13" }
	resources := func(cpuRequest, memoryRequest, cpuLimit, memoryLimit scalar) resourcesConfig {
		return resourcesConfig{
			Requests: quantities{corev1.ResourceCPU: &cpuRequest, corev1.ResourceMemory: &memoryRequest},
			Limits:   quantities{corev1.ResourceCPU: &cpuLimit, corev1.ResourceMemory: &memoryLimit},
		}
	}
	file := configFile{
		Images: imagesConfig{
			perSidecar: perSidecar[string]{
				SpiffeHelper:       image("spiffe-helper"),
				ClientRegistration: image("client-registration"),
				ProxyInit:          image("proxy-init"),
				EnvoyProxy:         image("envoy-with-processor"),
				Authbridge:         image("authbridge"),
			},
			PullPolicy: corev1.PullIfNotPresent,
		},
		Proxy: proxyConfig{Port: 15123, InboundProxyPort: 15124, AdminPort: 9901, UID: 1337},
		Resources: perSidecar[resourcesConfig]{
			SpiffeHelper:       resources("50m", "64Mi", "100m", "128Mi"),
			ClientRegistration: resources("50m", "64Mi", "100m", "128Mi"),
			ProxyInit:          resources("10m", "10Mi", "200m", "32Mi"), // at a 10m limit it takes 9 s
			EnvoyProxy:         resources("50m", "64Mi", "200m", "256Mi"),
			Authbridge:         resources("100m", "128Mi", "300m", "384Mi"),
		},
		NativeSidecars: true,
		Mirror:         mirrorConfig{Scope: scopeSidecars},
	}
	file.Sidecars.EnvoyProxy.Enabled = true
	file.Sidecars.SpiffeHelper.Enabled = true
	file.Sidecars.ClientRegistration.Enabled = true
	return file
}
