package config

import (
	"cmp"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// validateProfile refuses each setting that the chosen proxy cannot honour, so that none is ignored.
func (c *Config) validateProfile(root problem.Path) {
	c.Profile = cmp.Or(c.Profile, names.BuiltinProfile)
	switch c.Profile {
	case names.BuiltinProfile:
		c.Auth.refuseForBuiltin(root.Child("auth"))
	case names.ProxySidecarProfile:
		c.refuseForAuthBridge(root)
	case names.ClassicProfile:
		root.Child("profile").Reportf(`classic is retired; follow "Upgrade from classic" in docs/changelog.md`)
	default:
		validateChoice(c.Profile, []string{names.BuiltinProfile, names.ProxySidecarProfile}, root.Child("profile"))
	}
	if c.Auth.Allow != nil {
		root.Child("auth").Child("allow").Reportf(
			"neither profile has rules for callers, so they would keep nobody out; remove it")
	}
}

func (a *Auth) refuseForBuiltin(at problem.Path) {
	const format = "the builtin profile %s; set profile to proxy-sidecar, or set this to %s"
	if len(a.Routes) > 0 {
		at.Child("routes").Reportf(format, "exchanges no tokens", "[]")
	}
	if a.NoTokenPolicy == "allow" || a.NoTokenPolicy == "client-credentials" {
		at.Child("noTokenPolicy").Reportf(format, "exchanges no tokens", denyWithoutToken)
	}
	if a.Identity == IdentitySPIFFE {
		at.Child("identity").Reportf(format, "does not use SPIRE", IdentityClientSecret)
	}
	if a.MTLS == MTLSPermissive || a.MTLS == MTLSStrict {
		at.Child("mtls").Reportf(format, "does not use SPIRE", MTLSDisabled)
	}
}

func (c *Config) refuseForAuthBridge(root problem.Path) {
	const format = "the proxy-sidecar profile %s; set profile to builtin, or set this to %v"
	auth := root.Child("auth")
	if c.Auth.CABundle != "" {
		auth.Child("caBundle").Reportf(format, "trusts only the CAs of its image", `""`)
	}
	if !slices.Equal(c.Auth.OpenPaths, defaultOpenPaths) {
		auth.Child("openPaths").Reportf(format, "has a fixed list of open paths", "["+defaultOpenPaths.String()+"]")
	}
	if c.Proxy.HealthPort != defaultHealthPort {
		root.Child("proxy").Child("healthPort").Reportf(format, "always has the health port 9091", defaultHealthPort)
	}
}
