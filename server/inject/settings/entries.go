package settings

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Entry is a resolved setting, as text.
type Entry struct {
	Name   string
	Value  string
	Source Source
}

// Entries lists the settings for explain, apart from those in SidecarEntries and AppEnv.
func (s *Settings) Entries() []Entry {
	list := entryList{settings: s}
	list.add("proxy", s.Proxy.Value, s.Proxy.Source, nil)
	list.add("native sidecars", s.Native.Value, s.Native.Source, func(c *config.Config) any { return c.NativeSidecars })
	if s.Guaranteed {
		list.add("keep Guaranteed QoS", s.KeepGuaranteed.Value, s.KeepGuaranteed.Source, keepGuaranteedIn)
	}
	if s.Config.FSGroup != nil {
		list.add("fsGroup", *s.Config.FSGroup, FromConfigFile, nil)
	}
	if s.Proxy.Value {
		s.addProxyEntries(&list)
	}
	return list.entries
}

func (s *Settings) addProxyEntries(list *entryList) {
	auth := &s.Auth
	list.add("profile", s.Config.Profile, fromConfiguration, func(c *config.Config) any { return c.Profile })
	if auth.MTLS != config.MTLSDisabled || auth.Identity == config.IdentitySPIFFE {
		list.add("SPIRE allowed", s.SPIREAllowed.Value, s.SPIREAllowed.Source, nil)
	}
	list.add("credentials Secret", s.CredentialsSecret.Value, s.CredentialsSecret.Source,
		func(c *config.Config) any { return c.Auth.OperatorCredentials })
	list.add("inbound ports excluded", s.ExcludedPorts.Value, s.ExcludedPorts.Source,
		func(c *config.Config) any { return c.Proxy.ExcludedInbound })
	if s.IsBuiltin() {
		list.add("open paths", auth.OpenPaths, s.authSource("openPaths"), func(c *config.Config) any { return c.Auth.OpenPaths })
	}
	list.add("paths without a token", s.BypassPaths.Value, s.BypassPaths.Source, nil)
	list.add("capture", s.Capture.Value, s.Capture.Source, func(c *config.Config) any { return c.Proxy.Capture })
	if s.InboundPort.Value != 0 {
		list.add("inbound port", s.InboundPort.Value, s.InboundPort.Source, nil)
	}
	s.addIssuerEntries(list)
	if s.IsBuiltin() || !s.HasCredentials() {
		list.add("audience", s.Audience, fromConfiguration, func(c *config.Config) any { return c.Auth.Audience })
	}
	if s.HasCredentials() {
		list.add("client ID audience", "the client ID in Secret "+s.CredentialsSecret.Value, FromBuiltIn, nil)
	}
	s.addAuthEntries(list)
	if s.CanLogIn() {
		list.add("namespace's routes", "those in ConfigMap "+names.RoutesVolume+", if it exists", FromBuiltIn, nil)
		list.add("identity", auth.Identity, fromConfiguration, func(c *config.Config) any { return c.Auth.Identity })
	}
	if !s.IsBuiltin() {
		list.add("mTLS", auth.MTLS, fromConfiguration, func(c *config.Config) any { return c.Auth.MTLS })
	}
}

// addIssuerEntries says, of an address that is not set, where the proxy gets it.
func (s *Settings) addIssuerEntries(list *entryList) {
	auth := &s.Auth
	issuer := auth.Issuer
	var keysURL, tokenURL string
	switch {
	case s.TrustsCluster():
		issuer = "the cluster, for the ServiceAccounts of " + s.Namespace
		keysURL = "the API server's"
	case issuer == "":
		const source = "from ConfigMap " + names.PlatformConfigMap
		issuer, keysURL, tokenURL = source, source, source
	case s.IsBuiltin():
		keysURL, tokenURL = "found by discovery", "found by discovery"
	default:
		realm := strings.TrimRight(issuer, "/")
		keysURL, tokenURL = realm+proxyconfig.KeycloakKeysPath, realm+proxyconfig.KeycloakTokenPath
	}
	if !s.CanLogIn() {
		tokenURL = ""
	}

	list.add("issuer", issuer, fromConfiguration, func(c *config.Config) any { return c.Auth.Issuer })
	list.add("jwksURL", cmp.Or(auth.JWKSURL, keysURL), fromConfiguration, func(c *config.Config) any { return c.Auth.JWKSURL })
	list.add("tokenURL", cmp.Or(auth.TokenURL, tokenURL), fromConfiguration, func(c *config.Config) any { return c.Auth.TokenURL })
	if auth.CABundle != "" {
		list.add("caBundle", "set", fromConfiguration, func(c *config.Config) any { return c.Auth.CABundle })
	}
}

// SidecarEntries lists a sidecar's image, and its requests and limits, for explain.
func (s *Settings) SidecarEntries(container string) (image Entry, resources []Entry) {
	imageIn := func(c *config.Config) string { return c.Sidecar(container).Image }
	image = Entry{Name: container + " image", Value: imageIn(s.Config), Source: s.sourceInConfig(imageIn)}

	list := entryList{settings: s}
	for _, field := range resourceFields {
		name := fmt.Sprintf("%s %s %s", container, field.resource, field.kind)
		value := field.textIn(s.Resources(container))
		if value != field.textIn(s.annotatedResources(container)) {
			list.add(name, value, s.KeepGuaranteed.Source, keepGuaranteedIn)
			continue
		}
		list.add(name, value, s.annotatedQuantities[field.annotation(container)].Source,
			func(c *config.Config) any { return field.textIn(c.Sidecar(container).Resources) })
	}
	return image, list.entries
}

func keepGuaranteedIn(c *config.Config) any {
	return c.KeepGuaranteedQoS
}

type entryList struct {
	settings *Settings
	entries  []Entry
}

// add leaves out an empty value. For a value from the configuration, configured reads
// the key that decides it. It is nil if there is no such key.
func (l *entryList) add(name string, value any, source Source, configured func(*config.Config) any) {
	switch {
	case source == fromConfiguration && configured == nil:
		source = FromBuiltIn
	case source == fromConfiguration:
		source = l.settings.sourceInConfig(func(c *config.Config) string { return fmt.Sprint(configured(c)) })
	}
	if text := fmt.Sprint(value); text != "" {
		l.entries = append(l.entries, Entry{Name: name, Value: text, Source: source})
	}
}
