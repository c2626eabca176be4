package agents

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Serving says whether rightful callers get in, and whether the workload's own calls do.
type Serving string

// Only a probe can give ServingYes.
const (
	ServingYes     Serving = "yes"
	ServingNo      Serving = "no"
	ServingUnknown Serving = "unknown"
)

// Verdict is what Fleet.Verify finds out about an agent.
type Verdict struct {
	Serving Serving
	// ServingReasons are the codes of the findings that make it ServingNo.
	ServingReasons []codes.Code
	// Proved is true if the proxy of every running Pod refused a request without a token, the agent is serving,
	// and its grade is Full. Below that, there is a way in which no probe tries.
	Proved bool

	// WasProbed is true if it has a running proxy, and there was a Prober.
	WasProbed bool
	// Probed is what the probes have found wrong, or could not find out.
	Probed finding.List
	// NotProved says why they do not show that every Pod keeps strangers out. It is nil without a Prober.
	NotProved *finding.Finding
	// Evident are the reasons against serving that need no probe.
	Evident finding.List
	// Calls are the routes of its Pods.
	Calls []Call
}

// Verify gives each of the selected agents its Verdict. With a prober, it also corrects their Protection.
func (f *Fleet) Verify(selected []*Agent, prober *Prober) error {
	if prober != nil {
		if err := prober.probe(selected); err != nil {
			return err
		}
	}
	router := f.NewRouter(f.All(), DistinctPods)
	for _, a := range selected {
		wasFoundOpen := a.Protection.Grade() == None || a.Protection.Has(codes.MovedPortOpen)
		isClosed := a.WasProbed && a.NotProved == nil && !wasFoundOpen
		if isClosed || a.Protection.Has(codes.MovedPortOpen) {
			a.Protection = a.Protection.Without(codes.PortCaptureUnproved)
		}
		a.Calls, a.Evident = router.CallsOf(a)
		a.Evident.Add(a.lockouts()...)
		if a.WasProbed {
			a.readStatuses()
		}
		a.concludeServing()
		a.Proved = isClosed && a.Protection.Grade() == Full && a.Serving == ServingYes
	}
	return nil
}

func (a *Agent) concludeServing() {
	a.ServingReasons = []codes.Code{}
	isKnown := a.WasProbed && a.hasReadyPod()
	for _, f := range slices.Concat(a.Evident, a.Probed) {
		switch {
		case f.Code == codes.NotChecked:
			isKnown = false
		case stopsCallers(f) && !slices.Contains(a.ServingReasons, f.Code):
			a.ServingReasons = append(a.ServingReasons, f.Code)
		}
	}
	switch {
	case len(a.ServingReasons) > 0:
		a.Serving = ServingNo
	case isKnown:
		a.Serving = ServingYes
	default:
		a.Serving = ServingUnknown
	}
}

func (a *Agent) hasReadyPod() bool {
	return slices.ContainsFunc(a.Pods, Pod.IsReady)
}

func stopsCallers(f finding.Finding) bool {
	switch f.Code {
	case codes.AnswersWithoutToken, codes.MovedPortOpen, codes.KeysStale:
		return false
	case codes.AppNotAnswering:
		return f.Severity == finding.Error
	default:
		return true
	}
}

// lockouts finds what keeps every caller out, as far as the Pods' specs and the kubelet show it.
func (a *Agent) lockouts() finding.List {
	var found finding.List
	if slices.ContainsFunc(a.Access(), (*Access).admitsNobody) {
		found.Add(finding.New(codes.AdmitsNobody, a.Subject(), "its rules are allow: [], so every caller gets 403").
			WithFix("if that is not meant, add a rule to its AgentRuntime"))
	}
	var stalled []*corev1.Pod
	for _, pod := range a.Pods {
		if pod.ProxyStatus == nil && HasStalledProxy(pod.Pod, a.fleet.Now) {
			stalled = append(stalled, pod.Pod)
		}
	}
	found.Add(a.fleet.Failures(stalled).Only(codes.NoSigningKeys)...)
	return found
}

func (a *Agent) unknown(cause string) finding.Finding {
	return finding.New(codes.NotChecked, a.Subject(), "whether rightful callers get in is not known: "+cause)
}
