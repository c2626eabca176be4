// Package preview shows the Pods that a cluster would admit for a set of manifests.
package preview

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Entry is the preview of one workload.
type Entry struct {
	Workload *workloads.Workload
	// Pod is the workload's Pod under the values.
	Pod *Pod
	// oldPod is the workload's Pod under the old values. It is nil when there are none.
	oldPod *Pod
	// notes say what the preview had to assume.
	notes []string
}

// Run previews each workload of the manifests, in their order. oldChart is nil when there is nothing to compare with.
// It adds to the snapshot's workloads the label that the platform's operator would add.
func Run(s *snapshot.Snapshot, chart, oldChart *Chart) ([]Entry, error) {
	var entries []Entry
	for _, workload := range s.Workloads {
		// In a dump of a cluster, a Deployment stands for its ReplicaSets and Pods.
		if controllerIsInInput(s, workload) {
			continue
		}
		entry, err := newEntry(s, workload, chart, oldChart)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", workload.Subject().Object, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func controllerIsInInput(s *snapshot.Snapshot, workload *workloads.Workload) bool {
	owner := metav1.GetControllerOf(workload.Object)
	if owner == nil {
		return false
	}
	key := workloads.Key{Namespace: workload.Namespace, Link: workloads.LinkTo(owner)}
	_, found := s.Engine.Controllers[key]
	return found
}

func newEntry(s *snapshot.Snapshot, workload *workloads.Workload, chart, oldChart *Chart) (Entry, error) {
	entry := Entry{Workload: workload}
	for _, names := range workloads.AllNames {
		entry.addOperatorLabel(s.Engine.Runtimes, names)
	}

	var err error
	entry.Pod, err = chart.admit(s, workload)
	if err != nil {
		return Entry{}, err
	}
	if oldChart != nil {
		entry.oldPod, err = oldChart.admit(s, workload)
		if err != nil {
			return Entry{}, err
		}
	}

	namespaceIsMissing := s.NamespaceLabels(workload.Namespace).Partial
	if namespaceIsMissing && entry.Pod.isExcluded() {
		note := "Namespace " + workload.Namespace + " is not in the input, so it is taken to have no labels"
		entry.notes = append(entry.notes, note)
	}
	return entry, nil
}

// addOperatorLabel sets the type label on a workload that an AgentRuntime targets, as the operator does.
func (e *Entry) addOperatorLabel(runtimes workloads.Runtimes, names workloads.Names) {
	pod := e.Workload.Pod
	candidates := runtimes.Under(names, e.Workload.Key)
	if len(candidates) == 0 || pod.Labels[names.TypeLabel] != "" {
		return
	}
	runtime := inject.OldestRuntime(candidates)
	podType := cmp.Or(runtime.Spec.Type, "agent")
	metav1.SetMetaDataLabel(&pod.ObjectMeta, names.TypeLabel, podType)

	note := fmt.Sprintf("shown as %s will label it for AgentRuntime %s: %s: %s",
		names.Operator, runtime.Name, names.TypeLabel, podType)
	e.notes = append(e.notes, note)
}

// Findings returns the errors and warnings about the workload and its Pod.
func (e *Entry) Findings() finding.List {
	subject := e.Workload.Object.Subject()
	findings := e.Workload.TypeLabelTypos()
	findings.Add(e.Pod.rossoctlDisabled...)
	findings.Add(e.Pod.guardFindings...)
	if e.Pod.podSecurityViolations != "" {
		findings.Add(finding.Finding{
			Code:     finding.PodSecurity,
			Severity: finding.Error,
			Subject:  subject,
			Message:  "its Namespace's Pod Security level rejects the Pod: " + e.Pod.podSecurityViolations,
			Fix:      e.Pod.podSecurityFix,
		})
	}
	findings.Add(finding.FromResult(e.Pod.Result, subject)...)
	return findings
}

// MissingTargets reports the AgentRuntimes whose target is not in the input, as when its name is misspelt.
func MissingTargets(s *snapshot.Snapshot) finding.List {
	var findings finding.List
	for target, candidates := range s.Engine.Runtimes {
		if _, found := s.Engine.Controllers[target]; found {
			continue
		}
		runtime := inject.OldestRuntime(candidates)
		findings.Add(finding.Finding{
			Code:     finding.TargetMissing,
			Severity: finding.Warning,
			Subject:  finding.About("AgentRuntime", target.Namespace, runtime.Name),
			Message:  fmt.Sprintf("its target %s, in API group %q, is not in the input", target.Link, target.Group),
			Fix:      "correct its targetRef or namespace, or add the workload",
		})
	}
	return findings
}
