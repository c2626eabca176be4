package status

import (
	"fmt"
	"net/http"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// proof is the probes for one workload.
type proof struct {
	workload *Workload
	// front goes to the port that the proxy protects, and back to the app's moved port, if it has one.
	front *snapshot.Probe
	back  *snapshot.Probe
}

// Probe measures the protection of each workload that has a proxy. send fills in the answers.
func (s *Status) Probe(send func([]*snapshot.Probe) error) error {
	var proofs []proof
	var probes []*snapshot.Probe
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
		proofs = append(proofs, planned)
		probes = append(probes, planned.front)
		if planned.back != nil {
			probes = append(probes, planned.back)
		}
	}

	if err := send(probes); err != nil {
		return err
	}
	for _, answered := range proofs {
		s.judgeFront(answered)
		if answered.back != nil {
			s.judgeBack(answered)
		}
	}
	return nil
}

func planProof(w *Workload) (planned proof, whyNot string) {
	whyNot = "it has no ready Pod with a proxy"
	for _, pod := range w.agent.Pods {
		exposure := sidecar.ExposureOf(pod.Pod)
		if exposure.Proxy == nil || !workloads.IsReady(pod.Pod) {
			continue
		}
		if len(exposure.ProtectedPorts) == 0 {
			whyNot = "its proxy protects no port"
			continue
		}
		planned = proof{workload: w, front: &snapshot.Probe{Pod: pod.Pod, Port: exposure.ProtectedPorts[0]}}
		if exposure.MovedPort != 0 {
			planned.back = &snapshot.Probe{Pod: pod.Pod, Port: exposure.MovedPort}
		}
		return planned, ""
	}
	return proof{}, whyNot
}

// reportUnreadyProxy keeps the old Pods of a stuck rollout from proving a workload whose new ones let nobody in.
func (s *Status) reportUnreadyProxy(w *Workload, planned proof) {
	hasNoOtherPod := planned.front == nil
	for _, pod := range w.agent.Pods {
		if workloads.HasStalledProxy(pod.Pod, s.now) || hasNoOtherPod && workloads.HasUnreadyProxy(pod.Pod) {
			s.notProved(w, "the proxy of Pod "+pod.Name+" "+workloads.UnreadyProxyState, workloads.ProxyStatusFix(pod.Pod))
		}
	}
}

// judgeFront takes only a 401 for proof. A 403 or a 5xx may come from a mesh, or from a proxy that is broken.
func (s *Status) judgeFront(answered proof) {
	w, probe := answered.workload, answered.front
	switch code := probe.StatusCode; {
	case probe.Err != nil:
		s.notProved(w, probe.Err.Error(), checkReachability)
	case code == http.StatusUnauthorized:
		w.Proved = !w.reasons.Has(finding.NotProved)
	case code == http.StatusServiceUnavailable && workloads.ProfileOf(probe.Pod) == names.BuiltinProfile:
		s.notProved(w, describeAnswer(probe)+", as its proxy does while it has no signing keys", workloads.ProxyStatusFix(probe.Pod))
	case code == http.StatusForbidden || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		s.notProved(w, describeAnswer(probe), checkReachability)
	default:
		s.foundOpen(w, protection.AnswersWithoutToken, probe)
	}
}

// judgeBack needs a refused connection from a Pod whose proxy has answered. Silence could be a firewall
// that stops only the API server.
func (s *Status) judgeBack(answered proof) {
	w, probe := answered.workload, answered.back
	switch {
	case probe.Err == nil:
		w.grade(w.reasons.Without(protection.PortCaptureUnproved.Code))
		s.foundOpen(w, protection.MovedPortOpen, probe)
	case !w.Proved:
	case probe.WasRefused():
		w.grade(w.reasons.Without(protection.PortCaptureUnproved.Code))
	default:
		s.notProved(w, fmt.Sprintf("its moved port %d neither answers nor refuses: %v", probe.Port, probe.Err), checkReachability)
	}
}

func describeAnswer(probe *snapshot.Probe) string {
	return fmt.Sprintf("port %d of Pod %s answered a request without a token with HTTP %d",
		probe.Port, probe.Pod.Name, probe.StatusCode)
}

func (s *Status) foundOpen(w *Workload, reason protection.Reason, probe *snapshot.Probe) {
	w.Proved = false
	w.grade(w.reasons.Add(reason))
	s.Findings.Add(finding.Finding{
		Code:     reason.Code,
		Severity: finding.Error,
		Subject:  w.subject(),
		Message:  describeAnswer(probe),
		Fix:      reason.Fix,
	})
}

var checkReachability = finding.Remedy{Advice: protection.NotProved.Fix}

// notProved reports only the first cause of a workload.
func (s *Status) notProved(w *Workload, cause string, remedy finding.Remedy) {
	if w.reasons.Has(finding.NotProved) {
		return
	}
	w.Proved = false
	w.grade(w.reasons.Add(protection.NotProved))
	f := finding.Finding{Code: finding.NotProved, Severity: finding.Warning, Subject: w.subject(), Message: cause}
	s.Findings.Add(f.WithRemedy(remedy))
}
