package sidecar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file has the container and the configuration of upstream's AuthBridge proxy.

const (
	authBridgeProgram  = "/usr/local/bin/authbridge-proxy"
	authBridgeImageUID = 1001
)

// authBridgeOpenPaths need no token in any Pod, whatever the method.
var authBridgeOpenPaths = proxyconfig.Paths{"/.well-known/*", "/healthz", "/readyz", "/livez"}

func (f form) authBridgeProxy(s *settings.Settings) corev1.Container {
	container := f.proxy(s)
	container.Command = []string{authBridgeProgram}
	container.Args = []string{"--config", path.Join(proxyConfigMount.MountPath, configFile)}
	container.LivenessProbe = f.healthProbe(proxyconfig.LivePath)
	// It opens no port until SPIRE answers, which can take minutes for a new Pod.
	container.StartupProbe = f.healthProbe(proxyconfig.ReadyPath)
	container.StartupProbe.PeriodSeconds = 1
	container.StartupProbe.FailureThreshold = 300
	if !f.native && f.appPort.ContainerPort != 0 {
		// It stops listening at the signal, which an ordinary container gets while the app still drains.
		const waitForApp = "while (: </dev/tcp/127.0.0.1/%d) 2>/dev/null; do sleep 0.2; done"
		container.Lifecycle = preStop("bash", "-c", fmt.Sprintf(waitForApp, f.behindProxy(f.appPort.ContainerPort)))
	}
	return container
}

// proxyFile is the proxy's configuration. The proxy ignores a key that it does not know at this
// level, and runs with no checks at all if "pipeline" is missing, so take care with the names.
type proxyFile struct {
	Mode     string        `json:"mode"`
	Listener proxyListener `json:"listener"`
	Stats    struct {
		Address string `json:"address"`
	} `json:"stats"`
	Session struct {
		Enabled bool `json:"enabled"`
	} `json:"session"`
	SPIFFE   *proxySPIFFE `json:"spiffe,omitempty"`
	MTLS     *proxyMTLS   `json:"mtls,omitempty"`
	Pipeline struct {
		Inbound  proxyStage[jwtValidation]  `json:"inbound"`
		Outbound *proxyStage[tokenExchange] `json:"outbound,omitempty"`
	} `json:"pipeline"`
}

type proxyListener struct {
	ReverseProxyAddress     string `json:"reverse_proxy_addr"`
	ReverseProxyBackend     string `json:"reverse_proxy_backend"`
	ForwardProxyAddress     string `json:"forward_proxy_addr"`
	TransparentProxyAddress string `json:"transparent_proxy_addr"`
}

type proxySPIFFE struct {
	// MirrorFiles would copy the identity to disk, which is read-only.
	MirrorFiles bool `json:"mirror_files"`
}

type proxyMTLS struct {
	Mode config.MTLS `json:"mode"`
}

// proxyStage has exactly one plugin, so that an empty list cannot be rendered.
type proxyStage[Config any] struct {
	Plugins [1]proxyPlugin[Config] `json:"plugins"`
}

type proxyPlugin[Config any] struct {
	Name   string `json:"name"`
	Config Config `json:"config"`
}

const validationPlugin = "jwt-validation"

type jwtValidation struct {
	Issuer           proxyText   `json:"issuer"`
	JWKSURL          proxyText   `json:"jwks_url"`
	Audience         proxyText   `json:"audience,omitempty"`
	AudienceFile     string      `json:"audience_file,omitempty"`
	AllowedAudiences []proxyText `json:"allowed_audiences,omitempty"`
	BypassPaths      []proxyText `json:"bypass_paths"`
}

type tokenExchange struct {
	TokenURL      proxyText                 `json:"token_url"`
	NoTokenPolicy proxyconfig.NoTokenPolicy `json:"no_token_policy"`
	// Identity reads the client's ID and secret from their usual files.
	Identity struct {
		Type        config.ClientIdentity `json:"type"`
		JWTAudience proxyText             `json:"jwt_audience,omitempty"`
	} `json:"identity"`
	// Routes come after those in the namespace's optional ConfigMap.
	Routes struct {
		Rules []proxyRoute `json:"rules,omitempty"`
	} `json:"routes,omitzero"`
}

type proxyRoute struct {
	Host           proxyText   `json:"host"`
	TargetAudience proxyText   `json:"target_audience,omitempty"`
	TokenScopes    proxyText   `json:"token_scopes,omitempty"`
	TokenURL       proxyText   `json:"token_url,omitempty"`
	Action         auth.Action `json:"action,omitempty"`
}

// proxyText is an encoded JSON string. The proxy replaces $NAME in its file before it parses it,
// so all text that is not ours goes through literal.
type proxyText = json.RawMessage

// literal keeps text from being expanded. It returns nil for no text.
func literal(text string) proxyText {
	if text == "" {
		return nil
	}
	return bytes.ReplaceAll(patch.Marshal(text), []byte("$"), []byte(`\u0024`))
}

// expanded is text of ours that refers to the proxy's environment.
func expanded(text string) proxyText {
	return patch.Marshal(text)
}

// issuerEndpoints is the issuer, with where its keys are and where it exchanges tokens.
type issuerEndpoints struct {
	issuer proxyText
	keys   proxyText
	token  proxyText
}

// endpointsOf defaults the two URLs to Keycloak's paths.
func endpointsOf(s *settings.Settings) issuerEndpoints {
	const keysPath, tokenPath = proxyconfig.KeycloakKeysPath, proxyconfig.KeycloakTokenPath

	var endpoints issuerEndpoints
	if issuer := s.Config.Auth.Issuer; issuer != "" {
		realm := strings.TrimRight(issuer, "/")
		endpoints = issuerEndpoints{
			issuer: literal(issuer),
			keys:   literal(realm + keysPath),
			token:  literal(realm + tokenPath),
		}
	} else {
		// The platform's issuer is a public URL, which Pods often cannot reach.
		const realm = "${KEYCLOAK_URL}/realms/${KEYCLOAK_REALM}"
		endpoints = issuerEndpoints{
			issuer: expanded("${ISSUER}"),
			keys:   expanded(realm + keysPath),
			token:  expanded(realm + tokenPath),
		}
	}

	if url := s.Config.Auth.JWKSURL; url != "" {
		endpoints.keys = literal(url)
	}
	if url := s.Config.Auth.TokenURL; url != "" {
		endpoints.token = literal(url)
	}
	return endpoints
}

// unusedListener is for a listener that cannot be turned off. None of them authenticates its callers.
const unusedListener = "127.0.0.1:0"

// authBridgeConfig returns the proxy's file.
func (f form) authBridgeConfig(s *settings.Settings) string {
	file := proxyFile{Mode: "proxy-sidecar", Listener: f.listener(&s.Config.Proxy)}
	file.Stats.Address = unusedListener
	if f.usesSPIRE {
		file.SPIFFE = &proxySPIFFE{MirrorFiles: false}
		if mode := s.Config.Auth.MTLS; mode != config.MTLSDisabled {
			file.MTLS = &proxyMTLS{Mode: mode}
		}
	}

	endpoints := endpointsOf(s)
	file.Pipeline.Inbound.Plugins[0] = proxyPlugin[jwtValidation]{
		Name:   validationPlugin,
		Config: f.validation(s, endpoints),
	}
	if f.hasCredentials {
		file.Pipeline.Outbound = new(proxyStage[tokenExchange])
		file.Pipeline.Outbound.Plugins[0] = proxyPlugin[tokenExchange]{
			Name:   "token-exchange",
			Config: exchange(s, endpoints),
		}
	}
	return string(patch.Marshal(file))
}

func (f form) listener(proxy *config.Proxy) proxyListener {
	app := f.behindProxy(f.appPort.ContainerPort)
	listener := proxyListener{
		ReverseProxyAddress: fmt.Sprintf(":%d", f.listenPort()),
		ReverseProxyBackend: fmt.Sprintf("http://127.0.0.1:%d", app),
		// Whoever reaches the forward proxy can act as the agent, so only the Pod itself may.
		ForwardProxyAddress:     fmt.Sprintf("127.0.0.1:%d", proxy.Port),
		TransparentProxyAddress: unusedListener,
	}
	if app == 0 {
		listener.ReverseProxyAddress = unusedListener
	}
	return listener
}

func (f form) validation(s *settings.Settings, endpoints issuerEndpoints) jwtValidation {
	validation := jwtValidation{Issuer: endpoints.issuer, JWKSURL: endpoints.keys}
	if f.hasCredentials {
		validation.AudienceFile = clientIDFile
	} else {
		validation.Audience = literal(s.Audience)
	}
	for _, audience := range s.Auth.Audiences {
		validation.AllowedAudiences = append(validation.AllowedAudiences, literal(audience))
	}
	// The list is always written out, because the proxy's own default also opens /metrics.
	for _, pattern := range parse.Union(authBridgeOpenPaths, s.BypassPaths.Value) {
		validation.BypassPaths = append(validation.BypassPaths, literal(pattern))
	}
	return validation
}

func exchange(s *settings.Settings, endpoints issuerEndpoints) tokenExchange {
	plugin := tokenExchange{TokenURL: endpoints.token, NoTokenPolicy: s.Auth.NoTokenPolicy}
	plugin.Identity.Type = s.Config.Auth.Identity
	if usesSPIFFEIdentity(s) {
		plugin.Identity.JWTAudience = endpoints.issuer
	}
	for _, route := range allRoutes(s) {
		plugin.Routes.Rules = append(plugin.Routes.Rules, proxyRoute{
			Host:           literal(strings.ToLower(route.Destination.Host)),
			TargetAudience: literal(strings.Join(route.Audiences, " ")), // Check refuses more than one.
			TokenScopes:    literal(strings.Join(route.Scopes, " ")),
			TokenURL:       literal(route.TokenURL),
			Action:         route.Action,
		})
	}
	return plugin
}
