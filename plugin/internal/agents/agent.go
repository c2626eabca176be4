package agents

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Agent is all that is known of one workload.
type Agent struct {
	// Key names the top of its Pods' chain of controllers.
	workloads.Key
	// Template is nil for a bare Pod, and for a kind of workload that was not read. A Pod then stands in for it.
	Template *workloads.Workload
	// IsExample is true for a made-up Pod, which stands for the future agents of a namespace.
	IsExample bool
	// Err is set if the engine could not be run on it.
	Err error

	// Admission is the engine's answer for its next Pod, and Match says whether the API server would ask for it.
	Admission
	Match webhooks.Match
	// Effect is what then happens to that Pod: the engine's answer, a skip by the selectors, or the mirror's answer.
	Effect inject.Result
	// Unmodified is that Pod before admission, and Next after it. NextJSON also has the fields that are newer than our Go types.
	Unmodified *corev1.Pod
	Next       Pod
	NextJSON   []byte
	// PodSecurity says why the level of its namespace rejects Next, or is empty.
	PodSecurity string

	// Pods are those that exist and have not ended.
	Pods []Pod
	// Protection is the worst of that of its Pods and of its next Pod, since any Pod can be replaced at any time.
	Protection Protection
	// AuthFindings report the auth, written or required, that does not reach its next Pod, or could miss a later one.
	AuthFindings finding.List

	Verdict

	// DryRun is the one that Next is taken from, while the server's configuration is unknown. It may be nil.
	DryRun *cluster.DryRun
	// IsUnobserved is true if that configuration is unknown, and no Pod shows what it does to this agent.
	IsUnobserved bool

	fleet *Fleet
	// withoutProxy is the reason to give for a new Pod that has no proxy.
	withoutProxy Reason
}

// examine predicts the next Pod, and compares the existing ones with it. The template may be nil if there are Pods.
func (f *Fleet) examine(template *workloads.Workload, pods []*corev1.Pod) *Agent {
	var a *Agent
	if template != nil {
		admission, err := f.AdmitWorkload(template)
		a = f.newAgent(template.Pod, admission, err)
	} else {
		a = f.predictFrom(f.newest(pods))
	}
	a.Template = template
	for _, pod := range pods {
		a.Pods = append(a.Pods, f.newPod(pod))
	}
	a.judge()
	return a
}

func (a *Agent) judge() {
	if a.Err == nil {
		a.comparePods()
		a.compareRules()
		a.AuthFindings = a.findAuthGaps()
	}
	a.Protection = a.grade()
	if a.fleet.ConfigIsUnknown {
		a.observe()
	}
}

// newest prefers the workload's own Pods to those that another Pod made.
func (f *Fleet) newest(pods []*corev1.Pod) *corev1.Pod {
	if own := slices.DeleteFunc(slices.Clone(pods), f.Owners.IsMadeByPod); len(own) > 0 {
		pods = own
	}
	return slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

// NewestPod must not be called for an agent without Pods.
func (a *Agent) NewestPod() *corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range a.Pods {
		pods = append(pods, pod.Pod)
	}
	return a.fleet.newest(pods)
}

// predictFrom takes an existing Pod for the template. One of an earlier revision is injected afresh.
func (f *Fleet) predictFrom(pod *corev1.Pod) *Agent {
	admission, err := f.AdmitPod(pod)
	revision := workloads.StatusOf(pod).Revision
	if err == nil && revision != "" && revision != admission.Status.Revision {
		pod = changes.WithoutInjection(pod)
		admission, err = f.AdmitPod(pod)
	}
	return f.newAgent(pod, admission, err)
}

// newAgent takes a Pod through the chart's webhooks and Pod Security.
func (f *Fleet) newAgent(pod *corev1.Pod, admission Admission, err error) *Agent {
	a := &Agent{fleet: f, Admission: admission, Unmodified: pod, Match: f.MatchInjector(pod), Err: err}
	a.Next = Pod{Pod: new(corev1.Pod)}
	if err == nil {
		a.Key = workloads.Key{Namespace: pod.Namespace, Link: admission.Request.Workload.Top()}
		a.Effect = a.effect()
		a.Err = a.applyEffect()
	}
	a.withoutProxy = a.whyNoProxy()
	a.Next.Protection = a.gradePod(a.Next, a.withoutProxy)
	if namespaceLabels := f.Namespaces[pod.Namespace]; namespaceLabels[EnforceLabel] != "" && a.Effect.Outcome != inject.Refused {
		a.PodSecurity = PodSecurityViolations(namespaceLabels, a.Next.Pod)
	}
	return a
}

func (a *Agent) effect() inject.Result {
	effect := a.Result
	// Where the engine skips the Pod too, its reason is the more useful one.
	if a.Match.Answer == webhooks.No && a.Outcome != inject.Skipped {
		effect = inject.Result{Outcome: inject.Skipped, Reasons: []notice.Notice{a.exclusion()}}
	}
	// The injector rewrites the images of the Pods that it injects, which leaves the skipped ones.
	if effect.Outcome == inject.Skipped && a.ReachesMirror() {
		if mirrored := a.fleet.Injector.Mirror(a.Request.Pod, a.Namespace); mirrored.Patch != nil {
			return mirrored
		}
	}
	return effect
}

func (a *Agent) exclusion() notice.Notice {
	if a.Match.Field == "" {
		return notice.Notice{Code: codes.AgentExcluded, Cause: "the chart does not register the webhook"}
	}
	return notice.Notice{Code: codes.AgentExcluded, Cause: "it does not pass the webhook's " + a.Match.String()}
}

// ReachesMirror reports whether the API server may send its next Pod to the webhook that only rewrites images.
func (a *Agent) ReachesMirror() bool {
	return slices.ContainsFunc(a.fleet.Webhooks, func(w *cluster.Webhook) bool {
		return w.Name == cluster.MirrorName && a.fleet.Selects(w, a.Unmodified).Answer != webhooks.No
	})
}

func (a *Agent) applyEffect() error {
	// The submitted Pod has the API server's defaults, which its template lacks.
	_, submitted, err := a.patched(nil)
	if err != nil {
		return err
	}
	a.Unmodified = submitted
	encoded, next := a.Submitted, submitted
	if a.Effect.Patch != nil {
		if encoded, next, err = a.patched(a.Effect.Patch); err != nil {
			return err
		}
	}
	a.NextJSON = encoded
	a.Next = NewPod(next)
	return nil
}

// WithoutSpecs returns a copy of an agent of files, which takes a tenth of the memory. It keeps the outcome, the findings,
// the protection and the routes. Next.Pod, NextJSON and the patch are nil, and Unmodified is the template's own Pod.
func (a *Agent) WithoutSpecs() *Agent {
	brief := *a
	brief.Request.Pod = nil
	brief.Patch = nil
	brief.Effect.Patch = nil
	brief.Unmodified = a.Template.Pod
	brief.NextJSON = nil
	brief.Next.Pod = nil
	// An Exposure points into the spec.
	brief.Next.Exposure = sidecar.Exposure{HasRedirect: a.Next.Exposure.HasRedirect}
	if config := a.Next.Exposure.Builtin; config != nil && config.Outbound != nil {
		brief.Next.Exposure.Builtin = config // A Router reads its routes.
	}
	return &brief
}

// Subject names the workload in a finding, or the namespace of an example.
func (a *Agent) Subject() finding.Subject {
	if a.IsExample {
		return finding.About("Namespace", "", a.Namespace)
	}
	return a.Key.Subject()
}

// TypicalPod is its oldest Pod or, while it has none, the next one as far as that is known.
func (a *Agent) TypicalPod() Pod {
	switch {
	case len(a.Pods) > 0:
		return slices.MinFunc(a.Pods, func(a, b Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	case a.isPredicted():
		return a.Next
	default:
		return NewPod(a.Unmodified)
	}
}

// Type is "agent" or "tool", unless the label is missing or wrong.
func (a *Agent) Type() string {
	podLabels := a.Unmodified.Labels
	return podLabels[workloads.NamesOfPod(podLabels).TypeLabel]
}

// hasLabels takes the labels of the workload together with those of its Pods, so that either kind selects it.
func (a *Agent) hasLabels(selector labels.Selector) bool {
	all := labels.Set(a.Unmodified.Labels)
	if a.Template != nil {
		all = labels.Merge(a.Template.Object.GetLabels(), all)
	}
	return selector.Matches(all)
}

// Refusal says why its next Pod would be refused by the webhook or by Pod Security, or returns "".
func (a *Agent) Refusal() string {
	switch {
	case !a.isPredicted():
		return ""
	case a.Outcome == inject.Refused:
		return a.Reasons[0].Cause
	case a.PodSecurity != "":
		return "Pod Security rejects it: " + a.PodSecurity
	default:
		return ""
	}
}

// ExpectsSidecars reports whether its next Pod is known to be meant to get some.
func (a *Agent) ExpectsSidecars() bool {
	return a.isPredicted() && len(a.Status.Sidecars) > 0
}

// isPredicted reports whether the engine's answer is the one that its next Pod gets.
func (a *Agent) isPredicted() bool {
	return a.reachesWebhook() && !a.fleet.ConfigIsUnknown
}

func (a *Agent) reachesWebhook() bool {
	return a.Match.Answer != webhooks.No && !a.fleet.hasNoInjector()
}

// InNamespace names an object in the agent's namespace.
func (a *Agent) InNamespace(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: a.Namespace, Name: name}
}

// Fleet returns the one that it was found in.
func (a *Agent) Fleet() *Fleet {
	return a.fleet
}
