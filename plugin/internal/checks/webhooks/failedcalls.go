package webhooks

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/certs"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// findServerOutages returns what the checks of Services and certificates find to be broken now.
// A failed call is then only the symptom.
func findServerOutages(in *checks.Input) finding.List {
	var found finding.List
	for _, check := range append([]checks.Check{serviceCheck, endpointsCheck}, certs.All.Checks...) {
		found.Add(check.RunOrSkip(in)...)
	}
	return slices.DeleteFunc(found.Sorted(), func(f finding.Finding) bool {
		// A server that is down is only a warning if its webhook fails open.
		isDown := f.Code == codes.ServiceMissing || f.Code == codes.ServicePortMismatch ||
			f.Code == codes.NoReadyEndpoints
		return !f.IsOutage() && !isDown
	})
}

// OutagesOf returns the known causes for which the calls to a webhook fail, the most basic first.
func OutagesOf(in *checks.Input, w *cluster.Webhook) finding.List {
	return slices.DeleteFunc(slices.Clone(checks.Once(in, "serverOutages", findServerOutages)), func(f finding.Finding) bool {
		return !f.Concerns(w.Subject)
	})
}

// IsOurs goes by the name, so that it needs no webhook configuration.
func IsOurs(webhookName string) bool {
	return webhookName == cluster.InjectorName || strings.HasSuffix(webhookName, "."+cluster.InjectorName)
}

// FailedCallFix turns the API server's error for a failed call into what to do about it.
func FailedCallFix(w *cluster.Webhook, message string) checks.FixFunc {
	advice := FailedCallAdvice(w.Host(), message)
	bypassSidecar := BypassSidecarFix(w)
	switch {
	case advice == closedAdvice && bypassSidecar != nil:
		return bypassSidecar
	case advice == untrustedAdvice:
		return checks.WithPrefix(advice+"; ", certs.RestoreBundleFix(w))
	case IsOurs(w.Name):
		return checks.Advise(advice)
	default:
		return checks.DeleteLeftoversFix(advice + ". Repair its server")
	}
}

const (
	untrustedAdvice = "the API server does not trust the certificate"
	closedAdvice    = "something accepts the connection and closes it; read the log of the server, " +
		"and of any proxy ahead of it, such as a mesh's sidecar"
)

// calledURL is left out of an error before its words are searched. The API server ends every such URL in "?timeout=".
var calledURL = regexp.MustCompile(`https://[^\s"]*`)

// FailedCallAdvice is FailedCallFix for a webhook of which only the host is known.
func FailedCallAdvice(host, message string) string {
	message = calledURL.ReplaceAllString(message, "")
	mentions := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
	}

	switch {
	case mentions("x509: certificate is valid for", "x509: certificate is not valid for",
		"IP SANs", "legacy Common Name"):
		return "issue a certificate for " + host
	case mentions("x509: certificate has expired") && mentions(" is before "):
		return "compare the clocks of the certificate's issuer and the API server, which finds it not valid yet"
	case mentions("x509: certificate has expired"):
		return "renew the serving certificate"
	case mentions("x509:", "root certificates"):
		return untrustedAdvice
	case mentions("could not find the requested resource", "404 "):
		return "its server answers 404, so set the path in clientConfig to one that the server serves"
	case mentions(`service "`) && mentions("not found"):
		return "its Service does not exist, so reinstall the software that the webhook belongs to"
	case mentions("no endpoints available", "connection refused", "not found", "no service port", "no such host"):
		return "no server is listening at that address; get a replica running, or correct the port"
	case mentions("deadline exceeded", "imeout", "no route to host", "Address is not allowed"):
		// "imeout" matches both "timeout" and "Timeout".
		return "restart the webhook's server if it hangs, or let the control plane reach the port of its Pods: " +
			"open the firewall or NetworkPolicy, or use hostNetwork"
	case mentions("client certificate", "provide credentials", "tls: "):
		return "give the API server a client certificate that the server accepts"
	case mentions("EOF", "connection reset by peer", "broken pipe"):
		return closedAdvice
	default:
		return "read the server's log, and the API server's"
	}
}

// RefusesHandshake is only for a URL. A handshake with a Pod can also fail for lack of the right to port-forward.
func RefusesHandshake(w *cluster.Webhook) bool {
	return w.Backend == nil && len(w.Certificates.Chains) == 0 && len(w.Certificates.Gaps) > 0
}

// severityOfSuspect grades a fault that may or may not break calls, by whether calls are seen to fail.
func severityOfSuspect(w *cluster.Webhook, isConfirmed bool) finding.Severity {
	if isConfirmed {
		return checks.SeverityIfUnreachable(w)
	}
	return checks.WarningIf(!checks.IsNeverCalled(w))
}

// failedCalls is 0 if the API server's counters were not read.
func failedCalls(in *checks.Input, w *cluster.Webhook) int {
	if in.Counters == nil {
		return 0
	}
	return in.Counters.SinceStart(w).Failed
}

func hasFailedCalls(in *checks.Input, w *cluster.Webhook) bool {
	return failedCalls(in, w) > 0
}

func hasJustAnswered(in *checks.Input, w *cluster.Webhook) bool {
	recent := in.Counters.DuringRun(w)
	return recent.Total > recent.Failed
}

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
