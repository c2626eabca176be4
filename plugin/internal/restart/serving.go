package restart

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// slowProbes tells probes that timed out from those that were forbidden or refused, which cost no time to repeat.
const slowProbes = 2 * time.Second

// probe returns the reasons for which the new Pods cannot serve. If it cannot tell, it sets whyNotProbed.
func (r *Runner) probe(ctx context.Context, watched *rollout, isOverdue bool) finding.List {
	watched.whyNotProbed = ""
	hasProxy := func(pod *corev1.Pod) bool { return agents.NewPod(pod).Exposure.Proxy != nil }
	if !slices.ContainsFunc(watched.newPods, hasProxy) {
		return nil
	}
	if r.whyNoProbes != "" {
		watched.whyNotProbed = r.whyNoProbes
		return nil
	}

	hasTimedOut := false
	send := func(probes []*cluster.Probe) error {
		start := r.now()
		err := r.cluster.SendProbes(ctx, probes)
		hasTimedOut = r.now().Sub(start) >= slowProbes && noPodAnswersAll(probes)
		return err
	}
	// What a proxy says of itself does not depend on the fleet, so the one from before the run will do.
	fleet := watched.Fleet()
	// Only its clock must move on, since a new Pod is given time to start.
	fleet.Now = r.now()
	agent := fleet.Of(watched.current, watched.newPods...)
	if err := fleet.Verify([]*agents.Agent{agent}, &agents.Prober{MaxPods: len(watched.newPods), Send: send}); err != nil {
		watched.whyNotProbed = err.Error()
		return nil
	}

	if unknown := agent.Probed.Only(codes.NotChecked); len(unknown) > 0 {
		watched.whyNotProbed = unknown[0].Message
	}
	if agent.NotProved != nil {
		watched.whyNotProbed = agent.NotProved.Message
	}
	found := slices.DeleteFunc(agent.Probed, func(f finding.Finding) bool { return !r.stopsRun(f, watched, isOverdue) })
	if hasTimedOut && len(found) == 0 {
		r.whyNoProbes = watched.whyNotProbed
	}
	return found
}

// stopsRun reports whether a probe's finding is a failure of the rollout.
func (r *Runner) stopsRun(f finding.Finding, watched *rollout, isOverdue bool) bool {
	switch {
	case f.Severity != finding.Error:
		return false
	case f.Code == codes.AppNotAnswering:
		// An app may take long to start, and gets no callers until its Pod is ready.
		return isOverdue || slices.ContainsFunc(watched.newPods, workloads.IsReady)
	case f.Code == codes.AnswersWithoutToken:
		// The workload has asked for that.
		return !watched.Next.Protection.Has(codes.BypassAll)
	case f.Code == codes.MovedPortOpen:
		return !r.plan.AllowLessProtection
	default:
		return true
	}
}

// noPodAnswersAll is true also where a NetworkPolicy lets the API server reach the app's port and not the proxy's status.
func noPodAnswersAll(probes []*cluster.Probe) bool {
	probed := sets.New[string]()
	silent := sets.New[string]()
	for _, probe := range probes {
		probed.Insert(probe.Pod.Name)
		if probe.Err != nil && !probe.WasRefused() {
			silent.Insert(probe.Pod.Name)
		}
	}
	return len(silent) > 0 && silent.Equal(probed)
}
