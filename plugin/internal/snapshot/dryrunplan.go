package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// These bound the dry runs beyond the one for each agent namespace.
const (
	maxWorkloadDryRuns = 50
	maxWebhookDryRuns  = 20
)

// planAgentDryRuns takes the workloads that lack Pods, and then one Pod for each other agent namespace.
// When only one namespace is checked, it takes all of its workloads.
func (s *Snapshot) planAgentDryRuns() []DryRun {
	var chosen []*workloads.Workload
	for _, blocked := range s.Blocked {
		chosen = append(chosen, blocked.Workload)
	}
	if s.OnlyNamespace != "" {
		for _, workload := range s.Workloads {
			if !slices.Contains(chosen, workload) {
				chosen = append(chosen, workload)
			}
		}
	}

	var planned []DryRun
	covered := sets.New[string]()
	add := func(dryRun DryRun) {
		planned = append(planned, dryRun)
		covered.Insert(dryRun.Namespace)
	}
	for _, workload := range chosen[:min(len(chosen), maxWorkloadDryRuns)] {
		add(s.planOwnPod(workload))
	}

	// A real agent's Pod is best, because a policy or a quota may reject a made-up one for its own reasons.
	for _, workload := range s.Workloads {
		if covered.Has(workload.Namespace) {
			continue
		}
		if dryRun := s.planOwnPod(workload); dryRun.Expected.Outcome == inject.Injected {
			add(dryRun)
		}
	}
	for _, pod := range s.Pods {
		if covered.Has(pod.Namespace) {
			continue
		}
		if workload := workloadOfPod(pod); workload != nil {
			add(s.planOwnPod(workload))
		}
	}
	for _, namespace := range s.AgentNamespaces() {
		if !covered.Has(namespace) {
			add(s.planMadeUpPod(s.ExamplePod(namespace)))
		}
	}

	// The API server creates nothing in a namespace that is being deleted.
	return slices.DeleteFunc(planned, func(dryRun DryRun) bool {
		_, terminating := s.Terminating[dryRun.Namespace]
		return terminating
	})
}

// workloadOfPod returns nil in the unlikely case that a Pod from the API server cannot be converted.
func workloadOfPod(pod *corev1.Pod) *workloads.Workload {
	withKind := *changes.WithoutRetired(pod)
	withKind.SetGroupVersionKind(podKind)
	object, err := asObject(&withKind)
	if err != nil {
		return nil
	}
	return workloads.From(object, new(finding.List))
}

// planWebhookDryRuns adds a plain Pod for each webhook that no agent's Pod reaches. It adds no label that opts in
// to a webhook, since that webhook could then fail on a Pod that lacks the rest of what it expects.
func (s *Snapshot) planWebhookDryRuns() []DryRun {
	if s.OnlyNamespace != "" {
		return nil
	}

	var planned []DryRun
	namespaces := s.namespacesByPodSecurity()
	for _, w := range s.Webhooks {
		reaches := func(dryRun DryRun) bool { return s.Selects(w, dryRun.Sent).Answer == webhooks.Yes }
		isReached := slices.ContainsFunc(s.AgentDryRuns, reaches) || slices.ContainsFunc(planned, reaches)
		if !w.CoversPods() || w.Objects.OptIn() || isReached || len(planned) == maxWebhookDryRuns {
			continue
		}

		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{s.exampleContainer()}}}
		pod.GenerateName = exampleName
		for _, namespace := range namespaces {
			pod.Namespace = namespace
			if s.Selects(w, pod).Answer == webhooks.Yes {
				planned = append(planned, DryRun{Namespace: namespace, Sent: pod})
				break
			}
		}
	}
	return planned
}

// planOwnPod leaves Expected empty if the engine fails, which the check of that agent reports.
func (s *Snapshot) planOwnPod(workload *workloads.Workload) DryRun {
	dryRun := DryRun{Namespace: workload.Namespace, Workload: workload, Sent: workload.Pod}
	if s.Engine.Injector != nil {
		admission, _ := s.Engine.AdmitWorkload(workload)
		dryRun.Expected = admission.Result
	}
	return dryRun
}

func (s *Snapshot) planMadeUpPod(pod *corev1.Pod) DryRun {
	dryRun := DryRun{Namespace: pod.Namespace, Sent: pod}
	if s.Engine.Injector != nil {
		admission, _ := s.Engine.AdmitPod(pod) // The example Pod always encodes and decodes.
		dryRun.Expected = admission.Result
	}
	return dryRun
}
