package status

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// maxProbedPorts bounds the requests to one Pod.
const maxProbedPorts = 16

// proof is the probes for one workload.
type proof struct {
	workload *Workload
	// fronts go to the ports that the proxy protects, and back to the app's moved port, if it has one.
	fronts []*cluster.Probe
	back   *cluster.Probe
}

// Probe measures the protection of each workload that has a proxy. send fills in the answers.
func (s *Status) Probe(send func([]*cluster.Probe) error) error {
	var proofs []proof
	var probes []*cluster.Probe
	for _, w := range s.Workloads {
		if w.ProxyImage == "" {
			continue
		}
		planned, whyNot := planProof(w)
		s.reportUnreadyProxy(w, planned)
		if whyNot != "" {
			s.notProved(w, whyNot, checkReachability)
			continue
		}
		planned.fronts = s.withinBound(w, planned.fronts)
		proofs = append(proofs, planned)
		probes = append(probes, planned.fronts...)
		if planned.back != nil {
			probes = append(probes, planned.back)
		}
	}

	if err := send(probes); err != nil {
		return err
	}
	for _, answered := range proofs {
		w := answered.workload
		w.Proved = !w.reasons.Has(codes.NotProved)
		for _, probe := range answered.fronts {
			s.judgeFront(w, probe)
		}
		if answered.back != nil {
			s.judgeBack(w, answered.back)
		}
	}
	return nil
}

func planProof(w *Workload) (planned proof, whyNot string) {
	whyNot = "it has no ready Pod with a proxy"
	for _, pod := range w.agent.Pods {
		exposure := pod.Exposure
		if exposure.Proxy == nil || !workloads.IsReady(pod.Pod) {
			continue
		}
		// An earlier release could take a mesh's port for the app's.
		ports := slices.DeleteFunc(slices.Clone(exposure.ProtectedPorts), exposure.Mesh.Listens)
		if len(ports) == 0 {
			whyNot = "its proxy protects no port of the app"
			continue
		}
		planned = proof{workload: w}
		for _, port := range ports {
			planned.fronts = append(planned.fronts, &cluster.Probe{Pod: pod.Pod, Port: port})
		}
		if exposure.MovedPort != 0 {
			planned.back = &cluster.Probe{Pod: pod.Pod, Port: exposure.MovedPort}
		}
		return planned, ""
	}
	return proof{}, whyNot
}

// withinBound returns the probes to send, and reports any others.
func (s *Status) withinBound(w *Workload, fronts []*cluster.Probe) []*cluster.Probe {
	if len(fronts) <= maxProbedPorts {
		return fronts
	}
	s.Findings.Add(finding.New(codes.NotChecked, w.subject(),
		fmt.Sprintf("only the first %d of its %d protected ports were probed", maxProbedPorts, len(fronts))).
		WithFix("call each other port without a token, and expect 401"))
	return fronts[:maxProbedPorts]
}

// reportUnreadyProxy keeps the old Pods of a stuck rollout from proving a workload whose new ones let nobody in.
func (s *Status) reportUnreadyProxy(w *Workload, planned proof) {
	hasNoOtherPod := len(planned.fronts) == 0
	for _, pod := range w.agent.Pods {
		if agents.HasStalledProxy(pod.Pod, s.now) || hasNoOtherPod && agents.HasUnreadyProxy(pod.Pod) {
			s.notProved(w, "the proxy of Pod "+pod.Name+" "+agents.UnreadyProxyState, agents.ProxyStatusFix(pod.Pod))
		}
	}
}

// judgeFront takes only the proxy's 401 for proof. A 403 or a 5xx may come from a mesh, or from a proxy that is broken.
func (s *Status) judgeFront(w *Workload, probe *cluster.Probe) {
	switch code := probe.StatusCode; {
	case probe.Err != nil:
		s.notProved(w, fmt.Sprintf("port %d of Pod %s gave no answer: %v", probe.Port, probe.Pod.Name, probe.Err), remedyFor(probe))
	case isProxysRefusal(probe):
	case mayBeFromMesh(probe):
		s.notProved(w, describeMeshAnswer(probe), remedyFor(probe))
	case code == http.StatusServiceUnavailable && agents.NewPod(probe.Pod).Profile == names.BuiltinProfile:
		s.notProved(w, describeAnswer(probe)+", as its proxy does while it has no signing keys", agents.ProxyStatusFix(probe.Pod))
	case code == http.StatusUnauthorized:
		s.notProved(w, describeAnswer(probe)+", but not as its proxy does", finding.Remedy{Advice: agents.ReasonFor(codes.AnswersWithoutToken).Fix})
	case code == http.StatusForbidden || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		s.notProved(w, describeAnswer(probe), checkReachability)
	default:
		s.foundOpen(w, agents.ReasonFor(codes.AnswersWithoutToken), probe)
	}
}

// isProxysRefusal tells the proxy's 401 from a mesh's. Only the built-in proxy has a challenge of its own.
func isProxysRefusal(probe *cluster.Probe) bool {
	if probe.StatusCode != http.StatusUnauthorized {
		return false
	}
	if agents.NewPod(probe.Pod).Profile == names.BuiltinProfile {
		return strings.HasPrefix(probe.Challenge, proxyconfig.Challenge)
	}
	return sidecar.MeshOf(probe.Pod) == nil || bytes.Contains(probe.Body, []byte(`"jwt-validation"`))
}

// mayBeFromMesh is false for the answers that a mesh's sidecar does not make up: a success, and a 404 with a body.
func mayBeFromMesh(probe *cluster.Probe) bool {
	isApps := probe.StatusCode < http.StatusMultipleChoices || probe.StatusCode == http.StatusNotFound && len(probe.Body) > 0
	return !isApps && sidecar.MeshOf(probe.Pod) != nil
}

func describeMeshAnswer(probe *cluster.Probe) string {
	return describeAnswer(probe) + ", which may be " + sidecar.MeshOf(probe.Pod).Name + "'s own answer"
}

// remedyFor is for a probe that proves nothing.
func remedyFor(probe *cluster.Probe) finding.Remedy {
	if sidecar.MeshOf(probe.Pod) == nil {
		return checkReachability
	}
	return finding.Remedy{Advice: "the API server is outside the mesh, so call that port without a token from a Pod " +
		"that the mesh lets in; expect 401, or no answer from the app on a moved port"}
}

// judgeBack needs a refused connection from a Pod whose proxy has answered. Silence could be a firewall
// that stops only the API server.
func (s *Status) judgeBack(w *Workload, probe *cluster.Probe) {
	switch {
	case probe.Err == nil && mayBeFromMesh(probe):
		s.notProved(w, "the moved "+describeMeshAnswer(probe), remedyFor(probe))
	case probe.Err == nil:
		w.grade(w.reasons.Without(codes.PortCaptureUnproved))
		s.foundOpen(w, agents.ReasonFor(codes.MovedPortOpen), probe)
	case !w.Proved:
	case probe.WasRefused():
		w.grade(w.reasons.Without(codes.PortCaptureUnproved))
	default:
		s.notProved(w, fmt.Sprintf("its moved port %d neither answers nor refuses: %v", probe.Port, probe.Err), remedyFor(probe))
	}
}

func describeAnswer(probe *cluster.Probe) string {
	return fmt.Sprintf("port %d of Pod %s answered a request without a token with HTTP %d",
		probe.Port, probe.Pod.Name, probe.StatusCode)
}

func (s *Status) foundOpen(w *Workload, reason agents.Reason, probe *cluster.Probe) {
	w.Proved = false
	w.grade(w.reasons.Add(reason))
	s.Findings.Add(finding.New(reason.Code, w.subject(), describeAnswer(probe)).WithSeverity(finding.Error).
		WithFix(reason.Fix))
}

var checkReachability = finding.Remedy{Advice: agents.ReasonFor(codes.NotProved).Fix}

// notProved reports only the first cause of a workload.
func (s *Status) notProved(w *Workload, cause string, remedy finding.Remedy) {
	if w.reasons.Has(codes.NotProved) {
		return
	}
	w.Proved = false
	w.grade(w.reasons.Add(agents.ReasonFor(codes.NotProved)))
	f := finding.New(codes.NotProved, w.subject(), cause)
	s.Findings.Add(f.WithRemedy(remedy))
}
