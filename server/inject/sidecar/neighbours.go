package sidecar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// mesh is a service mesh whose sidecar has an iptables redirect of its own.
type mesh struct {
	name       string
	containers []string
	// optOut is what keeps its sidecar out of a Pod.
	optOut string
	// handledByRedirect says whether proxy-init catches the traffic that its sidecar delivers.
	handledByRedirect bool
}

var meshes = []mesh{
	{
		name:              "Istio",
		containers:        []string{"istio-init", "istio-validation", "istio-proxy"},
		optOut:            `label the Pod sidecar.istio.io/inject: "false"`,
		handledByRedirect: true,
	},
	{
		name:       "Linkerd",
		containers: []string{"linkerd-init", "linkerd-proxy"},
		optOut:     "annotate the Pod linkerd.io/inject: disabled",
	},
	{
		name:       "Kuma",
		containers: []string{"kuma-init", "kuma-sidecar"},
		optOut:     "label the Pod kuma.io/sidecar-injection: disabled",
	},
	{
		name:       "Consul",
		containers: []string{"consul-connect-inject-init", "consul-dataplane"},
		optOut:     `annotate the Pod consul.hashicorp.com/connect-inject: "false"`,
	},
}

// findMesh returns the mesh whose sidecar the Pod has.
func findMesh(pod *patch.Builder) (mesh, bool) {
	for container := range pod.AllContainers() {
		for _, candidate := range meshes {
			if slices.Contains(candidate.containers, container.Name) {
				return candidate, true
			}
		}
	}
	return mesh{}, false
}

// warnAboutNeighbours covers what else in the Pod the redirect does not get along with.
func (c *checker) warnAboutNeighbours() {
	if c.capture != config.CaptureIptables {
		return
	}
	const usePortCapture = "annotate the Pod " + names.CaptureAnnotation + ": port"

	// The name of the RuntimeClass is all that we can see of a sandbox.
	class := c.pod.Spec.RuntimeClassName
	if strings.Contains(class, "gvisor") || strings.Contains(class, "runsc") {
		c.notices.Warn(notice.Notice{
			Code: names.SandboxLacksIptables,
			Cause: fmt.Sprintf("RuntimeClass %.63q is gVisor, which has only part of nftables, "+
				"so proxy-init will probably fail", class),
			Fix: usePortCapture,
		})
	}
	if mesh, found := findMesh(c.pod); found && !mesh.handledByRedirect {
		c.notices.Warn(notice.Notice{
			Code: names.SecondRedirect,
			Cause: mesh.name + "'s sidecar redirects traffic too, and two redirects in one Pod conflict, " +
				"so requests may skip the token check",
			Fix: mesh.optOut + " to run it without " + mesh.name + "'s sidecar, or " + usePortCapture,
		})
	}
}
