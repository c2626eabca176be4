package webhooks

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// bypassAnnotations have, for each mesh, the Pod annotation that lists the inbound ports which its sidecar leaves alone.
var bypassAnnotations = map[string]string{
	mesh.Istio.Name:   "traffic.sidecar.istio.io/excludeInboundPorts",
	mesh.Linkerd.Name: "config.linkerd.io/skip-inbound-ports",
	"Kuma":            "traffic.kuma.io/exclude-inbound-ports",
	"Consul":          "consul.hashicorp.com/transparent-proxy-exclude-inbound-ports",
}

// BypassSidecarFix returns nil unless a mesh's sidecar takes the calls to one of the webhook's ready Pods.
func BypassSidecarFix(w *cluster.Webhook) checks.FixFunc {
	servicePort := w.ServicePort()
	if servicePort == nil {
		return nil
	}
	for _, endpoint := range w.Backend.Ready {
		port, hasPort := endpoint.Ports[servicePort.Name]
		if !hasPort || endpoint.Running == nil {
			continue
		}
		if fix := bypassFix(w.Backend, endpoint.Running, port); fix != nil {
			return fix
		}
	}
	return nil
}

func bypassFix(backend *cluster.Backend, pod *corev1.Pod, port int32) checks.FixFunc {
	meshSidecar := sidecar.MeshOf(pod)
	if meshSidecar == nil {
		return nil
	}
	annotation := bypassAnnotations[meshSidecar.Name]
	bypassed, _ := parse.PortList(pod.Annotations[annotation]) // A list that is not valid is replaced.
	if bypassed.Contains(port) {
		return nil
	}
	ports := append(bypassed, parse.Port(uint16(port))).String()

	advice := fmt.Sprintf("its Pods have %s's sidecar %s, which closes connections from outside the mesh if it requires "+
		"mutual TLS, and the API server is outside the mesh. Annotate the Pod template %s: %q",
		meshSidecar.Name, meshSidecar.Proxy.Name, annotation, ports)
	if len(backend.Workloads) != 1 || backend.Workloads[0].Group != appsv1.GroupName {
		return checks.Advise(advice)
	}
	workload := backend.Workloads[0]
	patch := checks.NestedPatch(ports, "spec", "template", "metadata", "annotations", annotation)
	return checks.AdviseCommand(advice+", in its chart or manifest. For now",
		finding.Kubectl(workload.Namespace, "patch", strings.ToLower(workload.Kind)+"/"+workload.Name, "-p", patch))
}
