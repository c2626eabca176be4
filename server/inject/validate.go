package inject

import (
	_ "crypto/sha512" // image digests may use it; the reference parser accepts only linked hashes
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

var trustDomainForm = regexp.MustCompile(`^[a-z0-9._-]*$`)

// validate reports whatever would make an injected Pod invalid or unable to
// start, and fills in the parsed forms of the settings.
func (c *configFile) validate() (problems Problems) {
	for id := range sidecarIDs() {
		if _, err := reference.ParseNormalizedNamed(*c.Images.of(id)); err != nil {
			problems.add("images."+configKeys[id], "%q is not an image name: %v", *c.Images.of(id), err)
		}
		c.requirements[id] = c.Resources.of(id).parse("resources."+configKeys[id], &problems)
	}
	if !slices.Contains([]corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, c.Images.PullPolicy) {
		problems.add("images.pullPolicy", "%q is not Always, IfNotPresent or Never", c.Images.PullPolicy)
	}
	c.Proxy.validate(&problems)
	if c.FSGroup != nil && (*c.FSGroup < 0 || *c.FSGroup > math.MaxInt32) {
		problems.add("fsGroup", "%d is not a group ID from 0 to %d", *c.FSGroup, math.MaxInt32)
	}
	if !trustDomainForm.MatchString(c.SPIFFE.TrustDomain) {
		problems.add("spiffe.trustDomain", "%q is not a trust domain; use lower case with no scheme, as in example.org", c.SPIFFE.TrustDomain)
	}
	validateAddons(c.Addons, problems.add)
	c.Mirror.validate(problems.add)
	return append(problems, checkTrace("trace", c.Trace)...)
}

func (p *proxyConfig) validate(problems *Problems) {
	taken := map[int32]string{extProcPort: "the proxy's ext-proc listener"}
	for _, port := range []struct {
		path   string
		number int32
	}{{"proxy.port", p.Port}, {"proxy.inboundProxyPort", p.InboundProxyPort}, {"proxy.adminPort", p.AdminPort}} {
		if port.number < 1 || port.number > math.MaxUint16 {
			problems.add(port.path, "%d is not a port from 1 to 65535", port.number)
		} else if other, clash := taken[port.number]; clash {
			problems.add(port.path, "port %d is also used by %s; give each its own", port.number, other)
		}
		taken[port.number] = port.path
	}
	switch {
	case p.UID < 1 || p.UID > math.MaxInt32:
		problems.add("proxy.uid", "%d is not a non-root user ID from 1 to %d", p.UID, math.MaxInt32)
	case p.UID == spiffeHelperUID || p.UID == registrationUID:
		problems.add("proxy.uid", "%d belongs to another sidecar, whose traffic would skip the proxy; choose an unused ID", p.UID)
	}
	parse := func(path string, items []scalar) (all []portRange) {
		for _, item := range items {
			ranges, err := parsePorts(string(item))
			if err != nil {
				problems.add(path, "%v", err)
			}
			all = union(all, ranges)
		}
		return all
	}
	p.outboundExclude = parse("proxy.outboundPortsExclude", p.OutboundPortsExclude)
	p.inboundExclude = parse("proxy.inboundPortsExclude", p.InboundPortsExclude)
}

func (r *resourcesConfig) parse(path string, problems *Problems) corev1.ResourceRequirements {
	parsed := corev1.ResourceRequirements{
		Requests: r.Requests.parse(path+".requests", problems),
		Limits:   r.Limits.parse(path+".limits", problems),
	}
	for _, name := range requestsAboveLimits(parsed) {
		problems.add(path+".requests."+string(name), "%s is above the limit of %s; lower it or raise the limit", *r.Requests[name], *r.Limits[name])
	}
	return parsed
}

func (q quantities) parse(path string, problems *Problems) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(q)) {
		at := path + "." + string(name)
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage {
			problems.add(at, "unknown resource; use cpu, memory or ephemeral-storage")
			continue
		}
		if q[name] == nil {
			continue
		}
		quantity, err := parseQuantity(name, string(*q[name]))
		if err != nil {
			problems.add(at, "%q cannot be used: %v", *q[name], err)
			continue
		}
		list[name] = quantity
	}
	return list
}

func checkTrace(path string, trace v1alpha1.Trace) (problems Problems) {
	if _, known := otlpProtocols[trace.Protocol]; !known && trace.Protocol != "" {
		problems.add(path+".protocol", "%.40q is not grpc or http", trace.Protocol)
	}
	if rate := trace.Sampling.Rate; rate != nil && (*rate < 0 || *rate > 1) {
		problems.add(path+".sampling.rate", "%v is not between 0 and 1", *rate)
	}
	return problems
}
