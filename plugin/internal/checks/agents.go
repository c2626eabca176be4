package checks

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// agent is a workload with what its next Pod would get.
type agent struct {
	workloads.Admission
	err      error
	admitted *corev1.Pod
	selected webhooks.Match
	// rejection is its controller's own report, where it has one.
	rejection finding.List
	// imagined stands in for the agents of a namespace that has none yet.
	imagined bool
	// running are the engine's answers for its existing Pods.
	running []runningPod
}

type runningPod struct {
	*corev1.Pod
	inject.Result
}

var agentSources = needs(snapshot.SourceInstalls, snapshot.SourceServerConfig, snapshot.SourceNamespaces, snapshot.SourceAgents, snapshot.SourceRuntimes)

func (in *input) newAgent(admission workloads.Admission, err error) *agent {
	a := &agent{Admission: admission, err: err, admitted: new(corev1.Pod)}
	if err == nil {
		if _, pod, err := admission.Admitted(); err == nil {
			a.admitted = pod
		} else {
			a.err = err
		}
	}
	return a
}

func (in *input) findAgents() (all []*agent) {
	byWorkload, inhabited := map[workloads.Key]*agent{}, map[string]bool{}
	add := func(pod *corev1.Pod, admission workloads.Admission, err error) *agent {
		if err == nil && byWorkload[admission.Workload()] != nil {
			return byWorkload[admission.Workload()]
		}
		a := in.newAgent(admission, err)
		if a.selected, all = in.selects(pod), append(all, a); err == nil {
			byWorkload[admission.Workload()], inhabited[pod.Namespace] = a, true
		}
		return a
	}
	for _, w := range in.Workloads {
		admission, err := in.Engine.AdmitWorkload(w)
		add(w.Pod, admission, err).rejection = w.Rejection()
	}
	for _, pod := range in.Pods {
		admission, err := in.Engine.AdmitPod(pod)
		a := add(pod, admission, err)
		admission.Patch = nil
		a.running = append(a.running, runningPod{pod, admission.Result})
	}
	for _, namespace := range in.AgentNamespaces() {
		if pod := in.ExamplePod(namespace); !inhabited[namespace] {
			admission, err := in.Engine.AdmitPod(pod)
			add(pod, admission, err).imagined = true
		}
	}
	return all
}

func (in *input) selects(pod *corev1.Pod) webhooks.Match {
	if in.Install != nil && in.Install.Webhook != nil {
		return in.Selects(in.Install.Webhook, pod)
	}
	if strings.HasPrefix(pod.Namespace, "kube-") {
		return webhooks.Match{Answer: webhooks.No, Field: "namespaceSelector"}
	}
	return webhooks.Match{Answer: webhooks.Yes}
}

// withSidecars are the agents whose next Pod would have some.
func (in *input) withSidecars() []*agent {
	return slices.DeleteFunc(slices.Clone(in.agents()), func(a *agent) bool {
		return a.selected.Answer == webhooks.No || len(a.Status.Sidecars) == 0
	})
}

func (a *agent) sidecars() []corev1.Container {
	return slices.DeleteFunc(slices.Concat(a.admitted.Spec.InitContainers, a.admitted.Spec.Containers), func(c corev1.Container) bool {
		return !slices.Contains(a.Status.Sidecars, c.Name)
	})
}

// victims gathers the agents that share one fault, so that it is reported once.
type victims []*agent

// severity is lower while nothing is broken yet.
func (v victims) severity() finding.Severity {
	if slices.ContainsFunc(v, func(a *agent) bool { return !a.imagined }) {
		return finding.Error
	}
	return finding.Warning
}

func (v victims) String() string {
	var names []string
	for _, a := range v {
		if !a.imagined {
			names = append(names, a.Workload().String())
		}
	}
	if len(names) == 0 {
		return "future agents"
	}
	return some(names)
}
