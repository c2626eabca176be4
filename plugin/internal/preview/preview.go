// Package preview shows the Pods that a cluster would admit for a set of manifests.
package preview

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/protection"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// Entry is the preview of one workload.
type Entry struct {
	Workload *workloads.Workload
	// Pod is the workload's Pod under the values.
	Pod *Pod
	// notes say what the preview had to assume.
	notes []string
	// operatorFix is set if only the operator's label would give the Pod its AgentRuntime's auth.
	operatorFix string
	// hasNamesake is true if another overlay has a workload of the same name.
	hasNamesake bool

	// isCompared is true if there is an old state. oldPod is the workload's Pod in it, or nil if the workload is new.
	isCompared bool
	oldPod     *Pod
	changes    []changes.Change
	// wasAgent is true if it was labelled as an agent or a tool in the old state.
	wasAgent bool
}

// Run previews each workload of the manifests, in their order. Each snapshot is of one cluster, and a workload
// that is in several is shown once. It adds to the workloads the label that the platform's operator would add.
func Run(clusters []*snapshot.Snapshot, chart *Chart) ([]Entry, error) {
	type job struct {
		snapshot *snapshot.Snapshot
		workload *workloads.Workload
	}
	type template struct {
		object *unstructured.Unstructured
		path   string
	}
	var jobs []job
	seen := sets.New[template]()
	buildsOf := map[workloads.Key]sets.Set[string]{}
	for _, s := range clusters {
		for _, workload := range s.Workloads {
			id := template{object: workload.Object.Unstructured, path: strings.Join(workload.TemplatePath, ".")}
			// In a dump of a cluster, a Deployment stands for its ReplicaSets and Pods.
			if !templateIsInInput(s, workload) && !seen.Has(id) {
				seen.Insert(id)
				buildsOf[workload.Key] = sets.New(workload.Object.Build).Union(buildsOf[workload.Key])
				jobs = append(jobs, job{snapshot: s, workload: workload})
			}
		}
	}

	type result struct {
		entry Entry
		err   error
	}
	results := parallel.Map(jobs, func(j job) result {
		entry, err := newEntry(j.snapshot, j.workload, chart)
		return result{entry: entry, err: err}
	})
	entries := make([]Entry, len(results))
	for i, done := range results {
		if done.err != nil {
			return nil, fmt.Errorf("%s: %w", jobs[i].workload.Subject().Object, done.err)
		}
		entries[i] = done.entry
		workload := done.entry.Workload
		entries[i].hasNamesake = workload.Object.Build != "" && len(buildsOf[workload.Key]) > 1
	}
	return entries, nil
}

// name adds to the workload's name what tells it from its namesakes.
func (e *Entry) name() string {
	name := e.Workload.Subject().Object
	if !e.Workload.HasUsualTemplate() {
		name += " at " + strings.Join(e.Workload.TemplatePath, ".")
	}
	if e.hasNamesake {
		name += " of " + e.Workload.Object.Build
	}
	return name
}

func templateIsInInput(s *snapshot.Snapshot, workload *workloads.Workload) bool {
	owner := metav1.GetControllerOf(workload.Object)
	if owner == nil || workloads.IsOwnedByPod(workload.Object) {
		return false
	}
	key := workloads.Key{Namespace: workload.Namespace, Link: workloads.LinkTo(owner)}
	_, found := s.Engine.Controllers[key]
	return found
}

func newEntry(s *snapshot.Snapshot, workload *workloads.Workload, chart *Chart) (Entry, error) {
	entry := Entry{Workload: workload}
	// Kagenti's operator is optional, so required auth must not rest on it. Rossoctl's label can come only from its operator.
	if engine := (workloads.Engine{Injector: chart.Injector}); !engine.RequiresAuth(workload.Pod.Annotations) {
		entry.addOperatorLabel(s.Engine.Runtimes, workloads.KagentiNames)
	}
	entry.addOperatorLabel(s.Engine.Runtimes, workloads.RossoctlNames)
	var err error
	entry.Pod, err = chart.admit(s, workload)
	if err != nil {
		return Entry{}, err
	}

	namespaceIsMissing := s.NamespaceLabels(workload.Namespace).Partial
	if namespaceIsMissing && entry.Pod.isExcluded() {
		note := "Namespace " + workload.Namespace + " is not in the input, so it is taken to have no labels"
		entry.notes = append(entry.notes, note)
	}
	return entry, nil
}

// addOperatorLabel sets the type label on a workload that an AgentRuntime targets, as the operator does.
func (e *Entry) addOperatorLabel(runtimes workloads.Runtimes, platform workloads.Names) {
	pod := e.Workload.Pod
	candidates := runtimes.Under(platform, e.Workload.Key)
	if len(candidates) == 0 || pod.Labels[platform.TypeLabel] != "" {
		return
	}
	runtime := owner.Oldest(candidates)
	podType := cmp.Or(runtime.Spec.Type, names.Agent)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, platform.TypeLabel, podType)
	if runtime.HasAuth() {
		e.operatorFix = protection.LabelFix(runtime)
	}

	note := fmt.Sprintf("shown as %s will label it for AgentRuntime %s: %s: %s",
		platform.Operator, runtime.Name, platform.TypeLabel, podType)
	e.notes = append(e.notes, note)
}

// Findings returns the errors and warnings about the workload and its Pod.
func (e *Entry) Findings() finding.List {
	subject := e.Workload.Object.Subject()
	findings := e.Workload.TypeLabelTypos()
	findings.Add(e.Workload.MisplacedKeys()...)
	findings.Add(e.protectionFindings()...)
	findings.Add(e.Pod.limitFindings...)
	findings.Add(e.Pod.rossoctlDisabled...)
	findings.Add(e.Pod.guardFindings...)
	findings.Add(e.Pod.authFindings...)
	if e.operatorFix != "" {
		findings.Add(finding.Finding{
			Code:     codes.TargetUnlabelled,
			Severity: finding.Warning,
			Subject:  subject,
			Message:  "its Pods have no type label, so nothing enforces its AgentRuntime's auth until an operator adds one",
			Fix:      e.operatorFix,
		})
	}
	if e.Pod.podSecurityViolations != "" {
		findings.Add(finding.Finding{
			Code:     codes.PodSecurity,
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
func MissingTargets(clusters []*snapshot.Snapshot) finding.List {
	runtimes := workloads.Runtimes{}
	existing := map[workloads.Key]*metav1.OwnerReference{}
	for _, s := range clusters {
		maps.Copy(runtimes, s.Engine.Runtimes)
		maps.Copy(existing, s.Engine.Controllers)
	}

	var findings finding.List
	for target, candidates := range runtimes {
		if _, found := existing[target]; found {
			continue
		}
		runtime := owner.Oldest(candidates)
		findings.Add(finding.Finding{
			Code:     codes.TargetMissing,
			Severity: workloads.SeverityIfIgnored(candidates...),
			Subject:  finding.About("AgentRuntime", target.Namespace, runtime.Name),
			Message:  fmt.Sprintf("its target %s, in API group %q, is not in the input", target.Link, target.Group),
			Fix:      "correct its targetRef or namespace, or add the workload",
		})
	}
	return findings
}
