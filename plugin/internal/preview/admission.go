package preview

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

// Chart is what one set of values installs.
type Chart struct {
	Config *config.Config
	Gates  *config.Gates
	// Webhooks are those that the chart registers. There are none when webhook.enabled is false.
	Webhooks []*webhooks.Webhook
	// GuardSeverity is the severity of an image outside the mirror. It is empty when the guard allows any image.
	GuardSeverity finding.Severity
	// Unread reports the values that were left out.
	Unread finding.List
	Choice gitops.Choice
	// ReferencedFiles are those of its HelmRelease or Application, if it has one.
	ReferencedFiles []string
}

// checkImages reports each image of the Pod that the guard finds outside the mirror.
func checkImages(injector *inject.Injector, a *agents.Agent, severity finding.Severity) finding.List {
	if severity == "" || a.Match.Answer == webhooks.No && !a.ReachesMirror() {
		return nil
	}
	pod := a.Next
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
		if injector.MirrorOf(image).Internal {
			continue
		}
		findings.Add(finding.Finding{
			Code:     codes.OutsideMirror,
			Severity: severity,
			Message:  fmt.Sprintf("the guard finds image %s outside the mirror", image),
			Fix:      "set defaults.mirror.scope to pod, add a rule for it, or list it in defaults.mirror.keep",
		})
	}
	return findings
}

func checkLimitRanges(inNamespace []*corev1.LimitRange, pod *corev1.Pod) finding.List {
	var findings finding.List
	for _, limitRange := range inNamespace {
		var causes, values []string
		for _, violation := range agents.LimitRangeViolations(limitRange, inNamespace, pod) {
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
			Message:  "LimitRange " + limitRange.Name + " rejects the Pod: " + strings.Join(causes, "; "),
			Fix:      fix,
			Culprit:  finding.About("LimitRange", limitRange.Namespace, limitRange.Name),
		})
	}
	return findings
}

// isRefused reports whether the webhook refuses the Pod, so that there is none to show.
func (e *Entry) isRefused() bool {
	return e.Effect.Outcome == inject.Refused
}

// isRejected reports whether anything keeps the Pod from being created.
func (e *Entry) isRejected() bool {
	return e.isRefused() || e.PodSecurity != "" || len(e.limitFindings) > 0 || e.guardFindings.Has(finding.Error)
}
