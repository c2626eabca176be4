package agents

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// These bound the dry runs beyond the one for each agent namespace.
const (
	maxWorkloadDryRuns = 50
	maxWebhookDryRuns  = 20
)

const (
	// maxExampleAttempts is the most namespaces in which the example Pod is tried.
	maxExampleAttempts = 4
	// DryRunWindow is how long dry runs go on being started. One may take 34 s, and hundreds must not add up.
	DryRunWindow = 30 * time.Second
)

// TryPods chooses the doctor's dry runs, and has send fill in the answers.
func TryPods(s *cluster.Snapshot, send func(...*cluster.DryRun)) cluster.DryRuns {
	f := New(s, "")
	tried := cluster.DryRuns{DryRunsWanted: true, AgentDryRuns: f.planAgentDryRuns()}
	tried.WebhookDryRuns = f.planWebhookDryRuns(tried.AgentDryRuns)
	examples := f.planExamples()
	if len(examples) == 0 {
		send(tried.AllDryRuns()...)
		return tried
	}
	tried.ExampleDryRun = examples[0]
	send(tried.AllDryRuns()...)
	for _, another := range examples[1:] {
		if last := tried.ExampleDryRun; last.Err == nil || last.Rejection().IsCallFailure() {
			break
		}
		tried.ExampleDryRun = another
		send(another)
	}
	return tried
}

// DryRunOf returns the dry run of a workload's own Pod, not yet sent.
func DryRunOf(workload *workloads.Workload) *cluster.DryRun {
	return &cluster.DryRun{Namespace: workload.Namespace, Workload: workload, Sent: workload.Pod}
}

// Expected returns the engine's answer for a dry run. It is empty without an engine, or if that fails, which the agent's Err reports.
func (f *Fleet) Expected(dryRun *cluster.DryRun) inject.Result {
	var admission Admission
	switch {
	case f.Injector == nil:
	case dryRun.Workload != nil:
		admission, _ = f.AdmitWorkload(dryRun.Workload)
	default:
		admission, _ = f.AdmitPod(dryRun.Sent)
	}
	return admission.Result
}

// planExamples takes a few namespaces, because one may reject the Pod for reasons of its own, such as a quota.
func (f *Fleet) planExamples() []*cluster.DryRun {
	if f.InstalledWebhook() == nil || f.Config == nil {
		return nil
	}
	var planned []*cluster.DryRun
	for _, namespace := range f.namespacesByPodSecurity() {
		if pod := f.ExamplePod(namespace); f.MatchInjector(pod).Answer != webhooks.No {
			planned = append(planned, &cluster.DryRun{Namespace: namespace, Sent: pod})
		}
		if len(planned) == maxExampleAttempts {
			break
		}
	}
	return planned
}

// planAgentDryRuns takes the workloads that lack Pods, and then one Pod for each other agent namespace.
// When only one namespace is checked, it takes all of its workloads.
func (f *Fleet) planAgentDryRuns() []*cluster.DryRun {
	var chosen []*workloads.Workload
	for _, blocked := range f.Blocked {
		chosen = append(chosen, blocked.Workload)
	}
	if f.OnlyNamespace != "" {
		for _, workload := range f.Workloads {
			if !slices.Contains(chosen, workload) {
				chosen = append(chosen, workload)
			}
		}
	}

	var planned []*cluster.DryRun
	covered := sets.New[string]()
	add := func(dryRun *cluster.DryRun) {
		planned = append(planned, dryRun)
		covered.Insert(dryRun.Namespace)
	}
	for _, workload := range chosen[:min(len(chosen), maxWorkloadDryRuns)] {
		add(DryRunOf(workload))
	}

	// A real agent's Pod is best, because a policy or a quota may reject a made-up one for its own reasons.
	for _, workload := range f.Workloads {
		if !covered.Has(workload.Namespace) && f.Expected(DryRunOf(workload)).Outcome == inject.Injected {
			add(DryRunOf(workload))
		}
	}
	for _, pod := range f.Pods {
		if covered.Has(pod.Namespace) {
			continue
		}
		if workload := AsNewPod(pod); workload != nil {
			add(DryRunOf(workload))
		}
	}
	for _, namespace := range f.AgentNamespaces() {
		if !covered.Has(namespace) {
			add(&cluster.DryRun{Namespace: namespace, Sent: f.ExamplePod(namespace)})
		}
	}

	// The API server creates nothing in a namespace that is being deleted.
	return slices.DeleteFunc(planned, func(dryRun *cluster.DryRun) bool {
		_, terminating := f.Terminating[dryRun.Namespace]
		return terminating
	})
}

// planWebhookDryRuns adds a plain Pod for each webhook that no agent's Pod reaches. It adds no label that opts in
// to a webhook, since that webhook could then fail on a Pod that lacks the rest of what it expects.
func (f *Fleet) planWebhookDryRuns(ofAgents []*cluster.DryRun) []*cluster.DryRun {
	if f.OnlyNamespace != "" {
		return nil
	}

	var planned []*cluster.DryRun
	namespaces := f.namespacesByPodSecurity()
	for _, w := range f.Webhooks {
		reaches := func(dryRun *cluster.DryRun) bool { return f.Selects(w, dryRun.Sent).Answer == webhooks.Yes }
		isReached := slices.ContainsFunc(ofAgents, reaches) || slices.ContainsFunc(planned, reaches)
		if !w.CoversPods() || w.Objects.OptIn() || isReached || len(planned) == maxWebhookDryRuns {
			continue
		}

		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{f.exampleContainer()}}}
		pod.GenerateName = exampleName
		for _, namespace := range namespaces {
			pod.Namespace = namespace
			if f.Selects(w, pod).Answer == webhooks.Yes {
				planned = append(planned, &cluster.DryRun{Namespace: namespace, Sent: pod})
				break
			}
		}
	}
	return planned
}

// namespacesByPodSecurity returns the names of all namespaces, those with the most lenient level first.
func (f *Fleet) namespacesByPodSecurity() []string {
	return slices.SortedFunc(maps.Keys(f.Namespaces), func(a, b string) int {
		byLevel := cmp.Compare(f.podSecurityRank(a), f.podSecurityRank(b))
		return cmp.Or(byLevel, cmp.Compare(a, b))
	})
}

func (f *Fleet) podSecurityRank(namespace string) int {
	switch f.Namespaces[namespace][EnforceLabel] {
	case "restricted":
		return 2
	case "baseline":
		return 1
	default:
		return 0
	}
}

// examplePort gives the proxy a port to protect. It is an unusual one, so that the values are
// unlikely to exclude it or to give it to the proxy.
const examplePort = 28417

// exampleName starts the name of each Pod that the plugin makes up, so that it can be told in an audit log.
const exampleName = "kagenti-doctor-"

// ExamplePod returns a minimal agent Pod that one of the install's webhooks selects, if either can in that namespace.
// Its own container meets the restricted Pod Security level.
func (f *Fleet) ExamplePod(namespace string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: exampleName, Namespace: namespace},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{f.exampleContainer()}},
	}
	pod.Labels = f.exampleLabels(*pod)
	return pod
}

func (f *Fleet) exampleContainer() corev1.Container {
	image := "canary"
	if injector := f.Injector; injector != nil {
		// A policy that limits registries has to allow the sidecars' images, so the Pod uses one of them.
		sidecarImage := injector.Images()[0]
		image = cmp.Or(injector.MirrorOf(sidecarImage).Target, sidecarImage)
	}
	return corev1.Container{
		Name:  "canary",
		Image: image,
		Ports: []corev1.ContainerPort{{ContainerPort: examplePort}},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// exampleLabels returns labels for the first webhook that selects the Pod with them.
// If none does, it returns those for the first webhook, and callers find that it does not match.
func (f *Fleet) exampleLabels(pod corev1.Pod) labels.Set {
	installed := f.InstalledWebhooks()
	if len(installed) == 0 {
		return labels.Set{names.TypeLabel: names.Agent}
	}
	for _, w := range installed {
		pod.Labels = agentLabelsFor(w)
		if f.Selects(w, &pod).Answer != webhooks.No {
			return pod.Labels
		}
	}
	return agentLabelsFor(installed[0])
}

func agentLabelsFor(w *cluster.Webhook) labels.Set {
	platform := workloads.KagentiNames
	if w.Name == cluster.RossoctlInjectorName {
		platform = workloads.RossoctlNames
	}
	podLabels, _ := w.Objects.Example(labels.Set{platform.TypeLabel: names.Agent})
	return podLabels
}
