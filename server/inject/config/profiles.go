package config

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Unsupported is a setting under auth that a profile's proxy cannot honour.
type Unsupported struct {
	Key string
	// Reason completes a sentence whose subject is the profile.
	Reason string
	// accepted is a value that the profile can honour.
	accepted string
}

// UnsupportedBy lists the settings that the profile's proxy would ignore.
func (a *Auth) UnsupportedBy(profile string) []Unsupported {
	var found []Unsupported
	add := func(key, reason, accepted string) {
		found = append(found, Unsupported{Key: key, Reason: reason, accepted: accepted})
	}

	if profile == names.ProxySidecarProfile {
		if a.CABundle != "" {
			add("caBundle", "trusts only the CAs of its image", `""`)
		}
		if !sets.New(a.OpenPaths...).Equal(sets.New(defaultOpenPaths...)) {
			add("openPaths", "has a fixed list of open paths", "["+defaultOpenPaths.String()+"]")
		}
		if a.Allow != nil {
			add("allow", "has no rules for callers", "[]")
		}
		if a.PublicURL != "" {
			add("publicURL", "serves no OAuth metadata", `""`)
		}
		if a.PreserveHost {
			add("preserveHost", "always rewrites the Host header", "false")
		}
		if a.CORSPreflight {
			add("corsPreflight", "lets no preflight through", "false")
		}
		if slices.ContainsFunc(a.ProxyRoutes(), NeedsBuiltin) {
			add("routes", "cannot add TLS to a call", "routes without tls")
		}
		if a.Identity == IdentityKubernetes {
			add("identity", "cannot log in with a ServiceAccount token", string(IdentityClientSecret))
		}
		return found
	}

	if a.Identity == IdentitySPIFFE {
		add("identity", "does not use SPIRE", string(IdentityClientSecret))
	}
	if a.MTLS == MTLSPermissive || a.MTLS == MTLSStrict {
		add("mtls", "does not use SPIRE", string(MTLSDisabled))
	}
	return found
}

// NeedsBuiltin reports whether a route has a field that upstream's proxy lacks.
func NeedsBuiltin(route proxyconfig.Route) bool {
	return route.TLS || route.Destination.HostRegex != "" || len(route.Audiences) > 1
}

// validateProfile refuses each setting that the chosen proxy cannot honour, so that none is ignored.
func (c *Config) validateProfile(root problem.Path) {
	c.Profile = cmp.Or(c.Profile, names.BuiltinProfile)
	switch c.Profile {
	case names.BuiltinProfile:
		c.refuseUnsupportedAuth(names.ProxySidecarProfile, root.Child("auth"))
		if err := CheckBuiltinMemory(c.Resources.AuthbridgeProxy.parsed); err != nil {
			root.Child("resources").Child(names.ProxyResourcesKey).Child("limits").Child("memory").Reportf("%v; raise it", err)
		}
	case names.ProxySidecarProfile:
		c.refuseUnsupportedAuth(names.BuiltinProfile, root.Child("auth"))
		if c.Proxy.HealthPort != defaultHealthPort {
			root.Child("proxy").Child("healthPort").Reportf(unsupportedFormat,
				c.Profile, "always has the health port 9091", names.BuiltinProfile, defaultHealthPort)
		}
	case names.ClassicProfile:
		root.Child("profile").Reportf(`classic is retired; follow "Upgrade from classic" in docs/changelog.md`)
	default:
		validateChoice(c.Profile, []string{names.BuiltinProfile, names.ProxySidecarProfile}, root.Child("profile"))
	}
}

const unsupportedFormat = "the %s profile %s; set profile to %s, or set this to %v"

func (c *Config) refuseUnsupportedAuth(otherProfile string, at problem.Path) {
	for _, setting := range c.Auth.UnsupportedBy(c.Profile) {
		at.Child(setting.Key).Reportf(unsupportedFormat, c.Profile, setting.Reason, otherProfile, setting.accepted)
	}
}

// CheckBuiltinMemory finds a limit under which the built-in proxy would not start.
func CheckBuiltinMemory(resources corev1.ResourceRequirements) error {
	// To Kubernetes, a limit of 0 is no limit.
	if limit := resources.Limits.Memory(); !limit.IsZero() && limit.CmpInt64(proxyconfig.MinMemoryLimit) < 0 {
		return fmt.Errorf("the builtin profile needs a memory limit of at least %dMi, and this one is %s",
			proxyconfig.MinMemoryLimit>>20, limit)
	}
	return nil
}
