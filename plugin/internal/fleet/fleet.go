// Package fleet groups a snapshot's agent Pods by workload, and says which are outdated and which are protected.
package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// Agent is an agent's or a tool's workload, with its Pods and the engine's answer for its next one.
type Agent struct {
	workloads.Admission
	// Err is set if the engine could not be run on it.
	Err error
	// Template is nil for a bare Pod, and for a kind of workload that was not read. A Pod then stands in for it.
	Template *workloads.Workload
	// Unmodified is its next Pod before injection, and Next after it. Next is an empty Pod if Err is set.
	Unmodified *corev1.Pod
	Next       *corev1.Pod
	// Match says whether the API server would send that Pod to the webhook.
	Match webhooks.Match
	// Pods are those that exist and have not ended.
	Pods []Pod

	snapshot *snapshot.Snapshot
}

// Find returns an Agent for each workload of the snapshot that is labelled as an agent or a tool, requires auth, or has such Pods.
func Find(s *snapshot.Snapshot) []*Agent {
	var agents []*Agent
	byWorkload := map[workloads.Key]*Agent{}
	agentFor := func(key workloads.Key) *Agent {
		if byWorkload[key] == nil {
			byWorkload[key] = &Agent{snapshot: s}
			agents = append(agents, byWorkload[key])
		}
		return byWorkload[key]
	}
	for _, workload := range s.Workloads {
		a := agentFor(workload.Top())
		a.Template = cmp.Or(a.Template, workload)
	}
	for _, pod := range s.Pods {
		a := agentFor(s.Engine.TopOwnerOf(pod))
		a.Pods = append(a.Pods, Pod{Pod: pod})
	}

	// The engine takes most of the time in a large cluster, and one agent does not depend on another.
	return parallel.Map(agents, func(a *Agent) *Agent {
		a.examine()
		return a
	})
}

// Of returns the Agent of one workload with some of its Pods. The workload may be a Pod itself.
func Of(s *snapshot.Snapshot, workload *workloads.Workload, pods []*corev1.Pod) *Agent {
	a := &Agent{snapshot: s, Template: workload}
	for _, pod := range pods {
		a.Pods = append(a.Pods, Pod{Pod: pod})
	}
	if workload.Kind == "Pod" && len(pods) > 0 {
		a.Template = templateOf(s, pods[0])
	}
	a.examine()
	return a
}

// templateOf returns nil if the Pod comes from no template that the snapshot has.
func templateOf(s *snapshot.Snapshot, pod *corev1.Pod) *workloads.Workload {
	if s.Engine.IsMadeByPod(pod) {
		return nil
	}
	owner := s.Engine.TopOwnerOf(pod)
	for _, workload := range s.Workloads {
		if workload.Top() == owner {
			return workload
		}
	}
	return nil
}

// Example returns the Agent for a made-up Pod, which stands for the agents that a namespace will have.
func Example(s *snapshot.Snapshot, pod *corev1.Pod) *Agent {
	a := &Agent{snapshot: s}
	admission, err := s.Engine.AdmitPod(pod)
	a.setNext(pod, admission, err)
	return a
}

// examine predicts the next Pod, and compares the existing ones with it.
func (a *Agent) examine() {
	if a.Template != nil {
		admission, err := a.snapshot.Engine.AdmitWorkload(a.Template)
		a.setNext(a.Template.Pod, admission, err)
	} else {
		a.predictFrom(a.NewestPod())
	}
	if a.Err == nil {
		a.comparePods()
		a.compareRules()
	}
}

// predictFrom takes an existing Pod for the template. One of an earlier revision is injected afresh.
func (a *Agent) predictFrom(pod *corev1.Pod) {
	admission, err := a.snapshot.Engine.AdmitPod(pod)
	revision := workloads.StatusOf(pod).Revision
	if err == nil && revision != "" && revision != admission.Status.Revision {
		pod = changes.WithoutInjection(pod)
		admission, err = a.snapshot.Engine.AdmitPod(pod)
	}
	a.setNext(pod, admission, err)
}

func (a *Agent) setNext(unmodified *corev1.Pod, admission workloads.Admission, err error) {
	a.Admission = admission
	a.Unmodified = unmodified
	a.Match = MatchInjector(a.snapshot, unmodified)
	a.Next = unmodified
	if err == nil && admission.Patch != nil {
		_, a.Next, err = admission.Admitted()
	}
	if err != nil {
		a.Err = err
		a.Next = new(corev1.Pod)
	}
}

// MatchInjector reports whether the install's webhook selects the Pod. Without a webhook,
// it assumes one that leaves out only the kube- namespaces.
func MatchInjector(s *snapshot.Snapshot, pod *corev1.Pod) webhooks.Match {
	if w := s.InstalledWebhookFor(pod); w != nil {
		return s.Selects(w, pod)
	}
	if strings.HasPrefix(pod.Namespace, "kube-") {
		return webhooks.Match{Answer: webhooks.No, Field: "namespaceSelector"}
	}
	return webhooks.Match{Answer: webhooks.Yes}
}

// NewestPod prefers the workload's own Pods to those that another Pod made.
// It must not be called for an agent without Pods.
func (a *Agent) NewestPod() *corev1.Pod {
	if own := a.ownPods(); len(own) > 0 {
		return slices.MaxFunc(own, byAge).Pod
	}
	return slices.MaxFunc(a.Pods, byAge).Pod
}

// ownPods leaves out those that another Pod made.
func (a *Agent) ownPods() []Pod {
	return slices.DeleteFunc(slices.Clone(a.Pods), func(pod Pod) bool { return a.snapshot.Engine.IsMadeByPod(pod.Pod) })
}

// TypicalPod is its oldest Pod or, while it has none, the next one as far as that is known.
func (a *Agent) TypicalPod() *corev1.Pod {
	switch {
	case len(a.Pods) > 0:
		return slices.MinFunc(a.Pods, byAge).Pod
	case a.reachesWebhook() && !a.snapshot.ConfigIsUnknown:
		return a.Next
	default:
		return a.Unmodified
	}
}

func byAge(a, b Pod) int {
	return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
}

// Type is "agent" or "tool", unless the label is missing or wrong.
func (a *Agent) Type() string {
	podLabels := a.Unmodified.Labels
	return podLabels[workloads.NamesOfPod(podLabels).TypeLabel]
}

// HasLabels takes the labels of the workload together with those of its Pods, so that either kind selects it.
func (a *Agent) HasLabels(selector labels.Selector) bool {
	all := labels.Set(a.Unmodified.Labels)
	if a.Template != nil {
		all = labels.Merge(a.Template.Object.GetLabels(), all)
	}
	return selector.Matches(all)
}

// Refusal says why its next Pod would be refused by the webhook or by Pod Security, or returns "".
func (a *Agent) Refusal() string {
	if !a.reachesWebhook() || a.snapshot.ConfigIsUnknown {
		return ""
	}
	if a.Outcome == inject.Refused {
		return a.Reasons[0].Cause
	}
	namespaceLabels := a.snapshot.Namespaces[a.Request.Namespace]
	if namespaceLabels[workloads.EnforceLabel] == "" {
		return ""
	}
	if violations := workloads.PodSecurityViolations(namespaceLabels, a.Next); violations != "" {
		return "Pod Security rejects it: " + violations
	}
	return ""
}

// ExpectsSidecars reports whether its next Pod is known to be meant to get some.
func (a *Agent) ExpectsSidecars() bool {
	return a.reachesWebhook() && !a.snapshot.ConfigIsUnknown && len(a.Status.Sidecars) > 0
}

func (a *Agent) reachesWebhook() bool {
	return a.Match.Answer != webhooks.No && !a.hasNoInjector()
}

// hasNoInjector is true when the chart is installed and its webhook is known not to be registered.
func (a *Agent) hasNoInjector() bool {
	s := a.snapshot
	return s.Install != nil && s.Unread[snapshot.SourceConfigurations] == nil && s.InstalledWebhook() == nil
}

// WhyOutdatedIsUnknown returns a finding if the plugin cannot predict what the server injects.
func WhyOutdatedIsUnknown(s *snapshot.Snapshot, pluginVersion string) finding.List {
	f := finding.Finding{Code: codes.NotChecked, Severity: finding.Skipped, Subject: finding.Subject{Object: "outdated Pods"}}
	switch {
	case s.Install != nil && len(s.Install.ConfigErrors) > 0:
		return s.Install.ConfigFindings(pluginVersion)
	case s.ConfigIsUnknown:
		cause := cmp.Or(s.Unread[snapshot.SourceServerConfig], s.Unread[snapshot.SourceInstalls])
		f.Message = fmt.Sprintf("the server's configuration could not be read: %v", cause)
		f.Fix = "run this as a user who may read the install"
	case s.Unread[snapshot.SourceRuntimes] != nil:
		f.Message = "the AgentRuntimes could not be read"
		f.Fix = "run this as a user who may list AgentRuntimes"
	case s.Install.Version != pluginVersion:
		f.Message = fmt.Sprintf("the chart is %s and the plugin %s, so the plugin cannot predict the sidecars",
			s.Install.Version, pluginVersion)
		f.Fix = "use the plugin of the chart's version"
	default:
		return nil
	}
	return finding.List{f}
}
