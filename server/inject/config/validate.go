package config

import (
	"math"
	"regexp"
	"slices"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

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
