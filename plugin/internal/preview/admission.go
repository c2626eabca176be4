package preview

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kagenti/kagenti-webhook/plugin/internal/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// mirrorWebhookName is the chart's webhook that only rewrites images.
const mirrorWebhookName = "images.mirror." + snapshot.InjectorName

// Chart is what one set of values installs.
type Chart struct {
	Injector *inject.Injector
	// Webhooks are those that the chart registers. There are none when webhook.enabled is false.
	Webhooks []*webhooks.Webhook
	// GuardSeverity is the severity of an image outside the mirror. It is empty when the guard allows any image.
	GuardSeverity finding.Severity
	// Unread reports the values that were left out.
	Unread finding.List
	// Revision and ReferencedFiles are those of its HelmRelease or Application, if it has one.
	Revision        string
	ReferencedFiles []string
}

// Pod is what becomes of a workload's Pod under one Chart.
type Pod struct {
	inject.Result
	// submitted is the Pod before admission, as JSON.
	submitted []byte
	// admitted is the Pod after admission, as JSON. It is nil when the webhook refuses the Pod.
	admitted []byte
	// decoded has the same two. Its Admitted is nil when admitted is.
	decoded    changes.Next
	protection protection.Protection
	// addedRequests is how much admission adds to the Pod's resource requests.
	addedRequests corev1.ResourceList
	// podSecurityViolations says why Pod Security rejects the Pod. It is empty when the Pod is allowed.
	podSecurityViolations string
	podSecurityFix        string
	// limitFindings has a finding for each LimitRange that rejects the Pod.
	limitFindings finding.List
	// guardFindings has a finding for each image that the guard objects to.
	guardFindings finding.List
	// rossoctlDisabled has a warning if the Pod is left out because the rossoctl names are off.
	rossoctlDisabled finding.List
	// authFindings report an AgentRuntime's auth that does not reach the Pod, or could miss a later one.
	authFindings finding.List
}

// isExcluded reports whether the Pod is skipped because the API server does not send it to the injector.
func (p *Pod) isExcluded() bool {
	return len(p.Reasons) > 0 && p.Reasons[0].Code == codes.AgentExcluded
}

// admit takes the workload's Pod through admission: the chart's webhooks, Pod Security and the guard.
func (c *Chart) admit(s *snapshot.Snapshot, workload *workloads.Workload) (*Pod, error) {
	engine := s.Engine
	engine.Injector = c.Injector
	admission, err := engine.AdmitWorkload(workload)
	if err != nil {
		return nil, err
	}

	request := webhooks.CreatePod(workload.Pod, s.NamespaceLabels(workload.Namespace))
	injectorIsCalled, whyNotCalled := c.calls(snapshot.InjectorNameFor(workload.Pod.Labels), request)
	mirrorIsCalled, _ := c.calls(mirrorWebhookName, request)

	// Where the engine skips the Pod too, its reason is the more useful one.
	if !injectorIsCalled && admission.Outcome != inject.Skipped {
		admission.Result = inject.Result{
			Outcome: inject.Skipped,
			Reasons: []notice.Notice{{Code: codes.AgentExcluded, Cause: whyNotCalled}},
		}
	}
	injection := admission.Result
	// The injector rewrites the images of the Pods that it injects, which leaves the skipped ones.
	if mirrorIsCalled && admission.Outcome == inject.Skipped {
		mirrored := c.Injector.Mirror(admission.Request.Pod, workload.Namespace)
		if mirrored.Patch != nil {
			admission.Result = mirrored
		}
	}

	pod := &Pod{Result: admission.Result, submitted: admission.Submitted}
	pod.rossoctlDisabled = engine.RossoctlDisabled(workload.Pod, admission.Request.Workload, workload.Object.Subject())
	if pod.Outcome == inject.Refused {
		return pod, nil
	}

	before := &corev1.Pod{}
	if err := kjson.Unmarshal(admission.Submitted, before); err != nil {
		return nil, err
	}
	admitted, after, err := admission.Admitted()
	if err != nil {
		return nil, err
	}
	pod.admitted = admitted
	pod.decoded = changes.Next{Submitted: before, Admitted: after}
	pod.limitFindings = checkLimitRanges(s.LimitRanges[workload.Namespace], after, workload)
	pod.protection = protection.OfResult(injection, after)
	pod.authFindings = protection.AuthFindings(&engine, &admission, pod.protection, workload.Object.Subject())
	pod.addedRequests = addedRequests(before, after)
	if namespaceLabels := s.Namespaces[workload.Namespace]; namespaceLabels[workloads.EnforceLabel] != "" {
		pod.podSecurityViolations = workloads.PodSecurityViolations(namespaceLabels, after)
		pod.podSecurityFix = workloads.PodSecurityFix(after)
	}
	if injectorIsCalled || mirrorIsCalled {
		pod.guardFindings = c.checkImages(after, workload)
	}
	return pod, nil
}

// calls reports whether the API server may send the request to the named webhook and, if not, why.
func (c *Chart) calls(name string, request webhooks.Request) (called bool, whyNot string) {
	for _, webhook := range c.Webhooks {
		if webhook.Name != name {
			continue
		}
		match := webhook.Match(request)
		if match.Answer == webhooks.No {
			return false, "it does not pass the webhook's " + match.String()
		}
		return true, ""
	}
	return false, "the chart does not register the webhook"
}

// checkImages reports each image of the Pod that the guard finds outside the mirror.
func (c *Chart) checkImages(pod *corev1.Pod, workload *workloads.Workload) finding.List {
	if c.GuardSeverity == "" {
		return nil
	}
	var images []string
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		images = append(images, container.Image)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Image != nil {
			images = append(images, volume.Image.Reference)
		}
	}

	var findings finding.List
	for _, image := range images {
		if c.Injector.MirrorOf(image).Internal {
			continue
		}
		findings.Add(finding.Finding{
			Code:     codes.OutsideMirror,
			Severity: c.GuardSeverity,
			Subject:  workload.Object.Subject(),
			Message:  fmt.Sprintf("the guard finds image %s outside the mirror", image),
			Fix:      "set defaults.mirror.scope to pod, add a rule for it, or list it in defaults.mirror.keep",
		})
	}
	return findings
}

func checkLimitRanges(inNamespace []*corev1.LimitRange, pod *corev1.Pod, workload *workloads.Workload) finding.List {
	var findings finding.List
	for _, limitRange := range inNamespace {
		var causes, values []string
		for _, violation := range workloads.LimitRangeViolations(limitRange, inNamespace, pod) {
			causes = append(causes, violation.Cause)
			values = append(values, violation.Values...)
		}
		if len(causes) == 0 {
			continue
		}
		fix := "bring the resources of those containers within that range"
		if len(values) > 0 {
			fix += "; for the sidecars, set " + strings.Join(values, ",")
		}
		findings.Add(finding.Finding{
			Code:     codes.PodsRejected,
			Severity: finding.Error,
			Subject:  workload.Object.Subject(),
			Message:  "LimitRange " + limitRange.Name + " rejects the Pod: " + strings.Join(causes, "; "),
			Fix:      fix,
			Culprit:  finding.About("LimitRange", limitRange.Namespace, limitRange.Name),
		})
	}
	return findings
}

// isRejected reports whether anything keeps the Pod from being created.
func (p *Pod) isRejected() bool {
	return p.admitted == nil || p.podSecurityViolations != "" || len(p.limitFindings) > 0 || p.guardFindings.Has(finding.Error)
}

// addedRequests returns how much more the containers of one Pod request than those of another.
func addedRequests(before, after *corev1.Pod) corev1.ResourceList {
	options := podresource.PodResourcesOptions{SkipPodLevelResources: true}
	added := podresource.PodRequests(after, options)
	for name, previous := range podresource.PodRequests(before, options) {
		quantity := added[name]
		quantity.Sub(previous)
		added[name] = quantity
	}
	return added
}
