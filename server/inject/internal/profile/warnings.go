package profile

import (
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/settings"
)

// warnIfNeverCompletes is for a Pod that is meant to end, such as that of a Job.
func warnIfNeverCompletes(in *Input, plan Plan) {
	if isMeantToEnd(in.Pod) && !plan.Native {
		in.Notices.Warn(notice.Notice{
			Code:  notice.NeverCompletes,
			Cause: "ordinary sidecars keep running after the app ends, so the Pod never completes",
			Fix:   "annotate the Pod " + settings.Native.Annotation() + `: "true"`,
		})
	}
}

func isMeantToEnd(pod *podpatch.Builder) bool {
	policy := pod.Spec.RestartPolicy
	return policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure
}

// containerProbe is one of the three probes of a container.
type containerProbe struct {
	*podpatch.Probe
	container *podpatch.Container
	// kind is "startup", "readiness" or "liveness".
	kind string
}

// eachProbe visits the probes of every container that is not a sidecar.
func eachProbe(pod *podpatch.Builder, visit func(containerProbe)) {
	for container := range pod.AllContainers() {
		if container.Origin == podpatch.FromProfile {
			continue
		}
		probes := [...]containerProbe{
			{Probe: container.StartupProbe, container: container, kind: "startup"},
			{Probe: container.ReadinessProbe, container: container, kind: "readiness"},
			{Probe: container.LivenessProbe, container: container, kind: "liveness"},
		}
		for _, probe := range probes {
			if probe.Probe != nil {
				visit(probe)
			}
		}
	}
}

// port returns the port of the Pod that the kubelet connects to. An exec probe has none, nor has one of another host.
func (p containerProbe) port() (number int32, connects bool) {
	for _, target := range [...]*podpatch.ProbeTarget{p.TCPSocket, p.GRPC, p.HTTPGet} {
		if target != nil && target.Host == "" {
			return p.container.PortNumber(target.Port), true
		}
	}
	return 0, false
}

// warnAboutProxiedProbe is for a probe that connects to the proxy, on that port, in place of the app.
func warnAboutProxiedProbe(in *Input, probe containerProbe, port int32) {
	name := probe.container.Name
	switch {
	case probe.TCPSocket != nil:
		in.Notices.Warn(notice.Notice{
			Code: notice.TCPProbe,
			Cause: fmt.Sprintf("the %s probe of container %q only opens a connection, "+
				"which the proxy accepts even when the app is dead", probe.kind, name),
			Fix: "use an HTTP probe on /healthz, /readyz or /livez",
		})
	case probe.GRPC != nil:
		in.Notices.Warn(notice.Notice{
			Code: notice.ProbeNeedsToken,
			Cause: fmt.Sprintf("the gRPC %s probe of container %q has no token, so the proxy rejects it",
				probe.kind, name),
			Fix: fmt.Sprintf("add port %d to annotation %s", port, settings.ExcludedInboundPorts.Annotation()),
		})
	case probe.HTTPGet != nil:
		withoutQuery, _, _ := strings.Cut(probe.HTTPGet.Path, "?")
		urlPath := path.Join("/", withoutQuery)
		if in.Settings.OpenPaths().Match(urlPath) {
			return
		}
		in.Notices.Warn(notice.Notice{
			Code: notice.ProbeNeedsToken,
			Cause: fmt.Sprintf("the %s probe of container %q has no token, so the proxy rejects %.60q",
				probe.kind, name, urlPath),
			Fix: "add the path to annotation " + settings.BypassPaths.Annotation(),
		})
	}
}
