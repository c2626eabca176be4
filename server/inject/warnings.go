package inject

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
)

// warnAbout finds what will run, but probably not as its author expects.
func (in *Injector) warnAbout(d *draft, workload Workload, s settings, p plan, notes *notices) {
	if workload.MissingOwner != nil {
		notes.warn(codeOwnerNotFound, "none for a restore or a dry run; otherwise correct ownerReferences",
			"owner %s does not exist, so the workload is taken to be %s", workload.MissingOwner, workload.Top())
	}
	switch {
	case p.operatorCredentials && d.meta.Labels[labelRegistration] == "true":
		notes.warn(codeRegistrationSuperseded, "remove label "+labelRegistration,
			"client registration is not injected, because the Pod names a Secret with its credentials")
	case p.proxy && !p.registration && !p.operatorCredentials:
		notes.warn(codeNoCredentials, "let kagenti-operator register the client, or label the Pod "+labelRegistration+`: "true"`,
			"the proxy has no client credentials, so it starts 60 s late and cannot exchange tokens")
	}
	if policy := d.spec.RestartPolicy; !p.native && (policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure) {
		notes.warn(codeNeverCompletes, "annotate the Pod "+annotationNative+`: "true"`,
			"ordinary sidecars keep running after the app ends, so the Pod never completes")
	}
	warnAboutKeys(&d.meta, notes)
	if p.proxy {
		for c := range d.all() {
			if c.sidecar == notOurs {
				warnAboutProbe(c, "startup", c.StartupProbe, s, notes)
				warnAboutProbe(c, "readiness", c.ReadinessProbe, s, notes)
				warnAboutProbe(c, "liveness", c.LivenessProbe, s, notes)
			}
		}
	}
}

// neverProxied are the inbound ports that proxy-init always leaves alone: SSH and Istio's HBONE.
var neverProxied = []portRange{{22, 22}, {15008, 15008}}

func warnAboutProbe(c *container, kind string, p *probe, s settings, notes *notices) {
	if p == nil {
		return
	}
	proxied := func(target *probeTarget) bool {
		if target == nil || target.Host != "" {
			return false
		}
		port := c.portNumber(target.Port)
		return !excludes(s.inboundExclude, port) && !excludes(neverProxied, port)
	}
	switch {
	case proxied(p.TCPSocket):
		notes.warn(codeTCPProbe, "use an HTTP probe on /healthz, /readyz or /livez",
			"the %s probe of container %q only opens a connection, which the proxy accepts even when the app is dead", kind, c.Name)
	case proxied(p.GRPC):
		notes.warn(codeProbeNeedsToken, "add port "+strconv.Itoa(int(c.portNumber(p.GRPC.Port)))+" to annotation "+annotationInboundExclude,
			"the gRPC %s probe of container %q has no token, so the proxy rejects it", kind, c.Name)
	case proxied(p.HTTPGet):
		target, _, _ := strings.Cut(p.HTTPGet.Path, "?")
		target = path.Join("/", target)
		open := slices.ContainsFunc(s.bypassPaths, func(pattern string) bool {
			matched, _ := path.Match(pattern, target) // patterns were checked when read
			return matched
		})
		if !open {
			notes.warn(codeProbeNeedsToken, "add the path to annotation "+annotationBypassPaths,
				"the %s probe of container %q has no token, so the proxy rejects %.60q", kind, c.Name, target)
		}
	}
}

func (c *container) portNumber(port jsontext.Value) int32 {
	for _, declared := range c.Ports {
		if port.Kind() == '"' && string(port) == `"`+declared.Name+`"` {
			return declared.ContainerPort
		}
	}
	number, _ := strconv.ParseInt(string(port), 10, 32) // a name that no port has excludes nothing
	return int32(number)
}
