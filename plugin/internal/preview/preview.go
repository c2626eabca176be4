// Package preview shows the Pods that a cluster would admit for a set of manifests.
package preview

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Chart is what one set of values installs.
type Chart struct {
	Injector *inject.Injector
	// Webhooks are the chart's entries. There are none when webhook.enabled is false.
	Webhooks []*webhooks.Webhook
	// Enforces is how gravely the guard takes an image outside the mirror, or empty when it does not look.
	Enforces finding.Severity
}

// Entry is one workload.
type Entry struct {
	*workloads.Workload
	Pod
	// Before is its Pod under the old values, when there are any.
	Before *Pod
	// Notes say what the preview had to assume.
	Notes []string
}

// Pod is what becomes of a workload's Pod under one set of values.
type Pod struct {
	inject.Result
	// Submitted and Admitted are JSON. Admitted is nil for a Pod that is refused.
	Submitted, Admitted []byte
	// Added is how much more the scheduler must find for it.
	Added corev1.ResourceList
	// Violations say why Pod Security would reject it.
	Violations string
	// outside is the guard's objection, if it has one.
	outside finding.List
}

// Run previews each workload of the manifests, in their order. old may be nil.
func Run(s *snapshot.Snapshot, chart Chart, old *Chart) (entries []Entry, err error) {
	for _, w := range s.Workloads {
		// In a dump, a Deployment speaks for its ReplicaSets and Pods.
		if owner := metav1.GetControllerOf(w.Object); owner != nil {
			if _, present := s.Engine.Controllers[workloads.Key{Namespace: w.Namespace, Link: workloads.LinkTo(owner)}]; present {
				continue
			}
		}
		entry := Entry{Workload: w}
		entry.labelAsTheOperatorWill(s)
		if entry.Pod, err = chart.admit(s, w); err == nil && old != nil {
			entry.Before = new(Pod)
			*entry.Before, err = old.admit(s, w)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.Subject().Object, err)
		}
		if s.NamespaceLabels(w.Namespace).Partial && len(entry.Reasons) > 0 && finding.Code(entry.Reasons[0].Code) == finding.AgentExcluded {
			entry.Notes = append(entry.Notes, "Namespace "+w.Namespace+" is not in the input, so it is taken to have no labels")
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// IdleRuntimes reports the AgentRuntimes that have no part in the preview, as a misspelt target would cause.
func IdleRuntimes(s *snapshot.Snapshot) (found finding.List) {
	for target, runtimes := range s.Engine.Runtimes {
		if _, present := s.Engine.Controllers[target]; !present {
			found.Add(finding.Finding{
				Code:     finding.TargetMissing,
				Severity: finding.Warning,
				Subject:  finding.About("AgentRuntime", target.Namespace, runtimes[0].Name),
				Message:  fmt.Sprintf("its target %s, in API group %q, is not in the input", target.Link, target.Group),
				Fix:      "correct its targetRef or namespace, or add the workload",
			})
		}
	}
	return found
}

func (e *Entry) labelAsTheOperatorWill(s *snapshot.Snapshot) {
	w := e.Workload
	if runtimes := s.Engine.Runtimes[w.Key]; len(runtimes) > 0 && w.Pod.Labels[workloads.TypeLabel] == "" {
		kind := cmp.Or(runtimes[0].Spec.Type, "agent")
		metav1.SetMetaDataLabel(&w.Pod.ObjectMeta, workloads.TypeLabel, kind)
		e.Notes = append(e.Notes, fmt.Sprintf("shown as kagenti-operator will label it for AgentRuntime %s: %s: %s", runtimes[0].Name, workloads.TypeLabel, kind))
	}
}

func (c *Chart) admit(s *snapshot.Snapshot, w *workloads.Workload) (Pod, error) {
	engine := s.Engine
	engine.Injector = c.Injector
	admission, err := engine.AdmitWorkload(w)
	if err != nil {
		return Pod{}, err
	}
	whyNoInjector, mirrorCalled := c.whyNotCalled(s, snapshot.InjectorName, w.Pod), c.whyNotCalled(s, mirrorName, w.Pod) == ""
	if whyNoInjector != "" && admission.Outcome != inject.Skipped {
		admission.Result = inject.Result{Outcome: inject.Skipped, Reasons: []inject.Notice{{Code: inject.Code(finding.AgentExcluded), Cause: whyNoInjector}}}
	}
	// The injector does the mirror's part for a Pod that it takes.
	if admission.Outcome == inject.Skipped && mirrorCalled {
		if mirrored := c.Injector.Mirror(admission.Request.Pod, w.Namespace); mirrored.Patch != nil {
			admission.Result = mirrored
		}
	}
	pod := Pod{Result: admission.Result, Submitted: admission.Submitted}
	if pod.Outcome == inject.Refused {
		return pod, nil
	}
	_, before, err := (&workloads.Admission{Submitted: admission.Submitted}).Admitted()
	if err != nil {
		return pod, err
	}
	var after *corev1.Pod
	if pod.Admitted, after, err = admission.Admitted(); err != nil {
		return pod, err
	}
	options := podresource.PodResourcesOptions{SkipPodLevelResources: true}
	pod.Added = podresource.PodRequests(after, options)
	for name, had := range podresource.PodRequests(before, options) {
		added := pod.Added[name]
		added.Sub(had)
		pod.Added[name] = added
	}
	pod.Violations = workloads.PodSecurityViolations(s.Namespaces[w.Namespace], after)
	guarded := c.Enforces != "" && (whyNoInjector == "" || mirrorCalled)
	for _, container := range slices.Concat(after.Spec.InitContainers, after.Spec.Containers) {
		if guarded && !c.Injector.MirrorOf(container.Image).Internal {
			pod.outside.Add(finding.Finding{
				Code:     finding.OutsideMirror,
				Severity: c.Enforces,
				Subject:  w.Object.Subject(),
				Message:  fmt.Sprintf("the guard finds image %s outside the mirror", container.Image),
				Fix:      "set defaults.mirror.scope to pod, add a rule for it, or list it in defaults.mirror.keep",
			})
		}
	}
	return pod, nil
}

const mirrorName = "images.mirror." + snapshot.InjectorName

func (c *Chart) whyNotCalled(s *snapshot.Snapshot, webhook string, pod *corev1.Pod) string {
	at := slices.IndexFunc(c.Webhooks, func(w *webhooks.Webhook) bool { return w.Name == webhook })
	if at < 0 {
		return "the chart does not register the webhook"
	}
	if match := c.Webhooks[at].Match(webhooks.CreatePod(pod, s.NamespaceLabels(pod.Namespace))); match.Answer == webhooks.No {
		return "it does not pass the webhook's " + match.String()
	}
	return ""
}

// Changed is true when the old values give another Pod.
func (e *Entry) Changed() bool { return e.Before != nil && !bytes.Equal(e.Before.Admitted, e.Admitted) }

// Findings are the refusals and warnings of one workload.
func (e *Entry) Findings() (found finding.List) {
	about := e.Object.Subject()
	found = append(e.Mislabelled(), e.outside...)
	for _, reason := range e.Reasons {
		if e.Outcome == inject.Refused {
			found.Add(finding.Finding{
				Code:     finding.Code(reason.Code),
				Severity: finding.Error,
				Subject:  about,
				Message:  reason.Cause,
				Fix:      reason.Fix,
			})
		}
	}
	if e.Violations != "" {
		found.Add(finding.Finding{
			Code:     finding.PodSecurity,
			Severity: finding.Error,
			Subject:  about,
			Message:  fmt.Sprintf("its Namespace's Pod Security level rejects the Pod: %s", e.Violations),
			Fix:      "meet that level, or lower it on the Namespace; proxy-init needs privileged",
		})
	}
	for _, warning := range e.Warnings {
		found.Add(finding.Finding{
			Code:     finding.Code(warning.Code),
			Severity: finding.Warning,
			Subject:  about,
			Message:  warning.Cause,
			Fix:      warning.Fix,
		})
	}
	return found
}
