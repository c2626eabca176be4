package status

import (
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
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
		if whyNot != "" {
			s.notProved(w, whyNot)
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
		if exposure.Proxy == nil || !isReady(pod.Pod) {
			continue
		}
		if exposure.ProtectedPort == 0 {
			whyNot = "its proxy protects no port"
			continue
		}
		planned = proof{workload: w, front: &snapshot.Probe{Pod: pod.Pod, Port: exposure.ProtectedPort}}
		if exposure.MovedPort != 0 {
			planned.back = &snapshot.Probe{Pod: pod.Pod, Port: exposure.MovedPort}
		}
		return planned, ""
	}
	return proof{}, whyNot
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// judgeFront takes only a 401 for proof. A 403 or a 5xx may come from a mesh, or from a proxy that is broken.
func (s *Status) judgeFront(answered proof) {
	w, probe := answered.workload, answered.front
	switch code := probe.StatusCode; {
	case probe.Err != nil:
		s.notProved(w, probe.Err.Error())
	case code == http.StatusUnauthorized:
		w.Proved = true
	case code == http.StatusForbidden || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		s.notProved(w, describeAnswer(probe))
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
		s.notProved(w, fmt.Sprintf("its moved port %d neither answers nor refuses: %v", probe.Port, probe.Err))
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

func (s *Status) notProved(w *Workload, cause string) {
	w.Proved = false
	w.grade(w.reasons.Add(protection.NotProved))
	s.Findings.Add(finding.Finding{
		Code:     finding.NotProved,
		Severity: finding.Warning,
		Subject:  w.subject(),
		Message:  cause,
		Fix:      protection.NotProved.Fix,
	})
}
