// Package preview shows the Pods that a cluster would admit for a set of manifests.
package preview

import (
	"bytes"
	"cmp"
	"compress/flate"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	podresource "k8s.io/component-helpers/resource"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/changes"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/gitops"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/parallel"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// Entry is the preview of one workload, which is its Template.
type Entry struct {
	// Agent has no specs, since those of a large input would take gigabytes.
	*agents.Agent
	// These are what the output needs of the specs.
	nextJSON       packed
	isPatched      bool
	added          requests
	originalImages string

	// limitFindings has a finding for each LimitRange that rejects its Pod, and guardFindings for each image outside the mirror.
	limitFindings finding.List
	guardFindings finding.List
	// routeFindings are about its routes to the other workloads of the input.
	routeFindings finding.List
	// notes say what the preview had to assume.
	notes []string
	// operatorFix is set if only the operator's label would give the Pod its AgentRuntime's auth.
	operatorFix string
	// origin is the folder of its kustomization, or else its place in a file.
	origin string
	// hasNamesake is true if another overlay has a workload of the same name.
	hasNamesake bool

	// isCompared is true if there is an old state. old is the workload in it, or nil if the workload is new.
	isCompared bool
	old        *Entry
	changes    []changes.Change
	// usual is a plain agent under the old values. It is set only if the workload had no agent's Pod to compare with.
	usual *Entry
}

// Run previews each workload of the manifests, in their order. Each snapshot is of one cluster, and a workload
// that is in several is shown once. It adds to the workloads the label that the platform's operator would add.
func Run(clusters []*cluster.Snapshot, chart *Chart) ([]Entry, error) {
	type job struct {
		fleet    *agents.Fleet
		workload *workloads.Workload
	}
	type template struct {
		object *unstructured.Unstructured
		path   string
	}
	var jobs []job
	seen := sets.New[template]()
	firstBuild := map[workloads.Key]string{}
	inSeveralBuilds := sets.New[workloads.Key]()
	for _, s := range clusters {
		fleet := agents.New(s.WithChart(chart.Config, chart.Gates, chart.Webhooks), "")
		for _, workload := range s.Workloads {
			id := template{object: workload.Object.Unstructured, path: strings.Join(workload.TemplatePath, ".")}
			// In a dump of a cluster, a Deployment stands for its ReplicaSets and Pods.
			if !templateIsInInput(s, workload) && !seen.Has(id) {
				seen.Insert(id)
				if first, exists := firstBuild[workload.Key]; !exists {
					firstBuild[workload.Key] = workload.Object.Build
				} else if first != workload.Object.Build {
					inSeveralBuilds.Insert(workload.Key)
				}
				jobs = append(jobs, job{fleet: fleet, workload: workload})
			}
		}
	}

	entries := parallel.Map(jobs, func(j job) Entry { return newEntry(j.fleet, j.workload, chart) })
	for i, entry := range entries {
		workload := entry.Template
		if entry.Err != nil {
			return nil, fmt.Errorf("%s: %w", workload.Subject().Object, entry.Err)
		}
		entries[i].hasNamesake = workload.Object.Build != "" && inSeveralBuilds.Has(workload.Key)
	}
	compareRoutes(entries)
	return entries, nil
}

// compareRoutes looks for the target of each route among the workloads of the same cluster.
func compareRoutes(entries []Entry) {
	targets := map[*agents.Fleet][]*agents.Agent{}
	for _, entry := range entries {
		targets[entry.Fleet()] = append(targets[entry.Fleet()], entry.Agent)
	}
	routers := map[*agents.Fleet]*agents.Router{}
	for fleet, ofFleet := range targets {
		routers[fleet] = fleet.NewRouter(ofFleet, agents.NextPod)
	}
	for i, entry := range entries {
		_, entries[i].routeFindings = routers[entry.Fleet()].CallsOf(entry.Agent)
	}
}

// name adds to the workload's name what tells it from its namesakes.
func (e *Entry) name() string {
	name := e.Template.Subject().Object
	if !e.Template.HasUsualTemplate() {
		name += " at " + strings.Join(e.Template.TemplatePath, ".")
	}
	if e.hasNamesake {
		name += " of " + e.Template.Object.Build
	}
	return name
}

func templateIsInInput(s *cluster.Snapshot, workload *workloads.Workload) bool {
	owner := metav1.GetControllerOf(workload.Object)
	if owner == nil || workloads.IsOwnedByPod(workload.Object) {
		return false
	}
	key := workloads.Key{Namespace: workload.Namespace, Link: workloads.LinkTo(owner)}
	_, found := s.Owners[key]
	return found
}

func newEntry(fleet *agents.Fleet, workload *workloads.Workload, chart *Chart) Entry {
	entry := Entry{origin: cmp.Or(workload.Object.Build, workload.Object.Subject().Place())}
	// Kagenti's operator is optional, so required auth must not rest on it. Rossoctl's label can come only from its operator.
	if !fleet.RequiresAuth(workload.Pod.Annotations) {
		entry.addOperatorLabel(workload, fleet.Runtimes, workloads.KagentiNames)
	}
	entry.addOperatorLabel(workload, fleet.Runtimes, workloads.RossoctlNames)

	entry.Agent = fleet.Of(workload)
	if !entry.isRefused() {
		entry.limitFindings = checkLimitRanges(fleet.LimitRanges[workload.Namespace], entry.Next.Pod)
		entry.guardFindings = checkImages(fleet.Injector, entry.Agent, chart.GuardSeverity)
	}
	isExcluded := len(entry.Effect.Reasons) > 0 && entry.Effect.Reasons[0].Code == codes.AgentExcluded
	if isExcluded && fleet.NamespaceLabels(workload.Namespace).Partial {
		entry.notes = append(entry.notes, "Namespace "+workload.Namespace+" is not in the input, so it is taken to have no labels")
	}

	entry.nextJSON = pack(entry.NextJSON)
	entry.isPatched = entry.Effect.Patch != nil
	entry.added = requestsOf(entry.Next.Pod).minus(requestsOf(entry.Unmodified))
	entry.originalImages = entry.Next.Annotations[names.OriginalImagesAnnotation]
	entry.Agent = entry.WithoutSpecs()
	return entry
}

// pods decodes its Pod before and after admission.
func (e *Entry) pods() changes.Next {
	pods := changes.Next{Submitted: new(corev1.Pod), Admitted: new(corev1.Pod)}
	// Both have been decoded before.
	_ = kjson.Unmarshal(e.Submitted, pods.Submitted)
	_ = kjson.Unmarshal(e.nextJSON.unpack(), pods.Admitted)
	return pods
}

// addOperatorLabel sets the type label on a workload that an AgentRuntime targets, as the operator does.
func (e *Entry) addOperatorLabel(workload *workloads.Workload, runtimes workloads.Runtimes, platform workloads.Names) {
	pod := workload.Pod
	candidates := runtimes.Under(platform, workload.Key)
	if len(candidates) == 0 || pod.Labels[platform.TypeLabel] != "" {
		return
	}
	runtime := owner.Oldest(candidates)
	podType := cmp.Or(runtime.Spec.Type, names.Agent)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, platform.TypeLabel, podType)
	if runtime.HasAuth() {
		e.operatorFix = agents.LabelFix(runtime)
	}

	note := fmt.Sprintf("shown as %s will label it for AgentRuntime %s: %s: %s",
		platform.Operator, runtime.Name, platform.TypeLabel, podType)
	e.notes = append(e.notes, note)
}

// Findings returns the errors and warnings about the workload and its Pod.
func (e *Entry) Findings() finding.List {
	findings := slices.Concat(e.protectionFindings(), e.limitFindings, e.RossoctlDisabled(), e.guardFindings, e.routeFindings)
	if !e.isRefused() {
		findings.Add(e.AuthFindings...)
	}
	if e.operatorFix != "" {
		findings.Add(finding.Finding{
			Code:     codes.TargetUnlabelled,
			Severity: finding.Warning,
			Message:  "its Pods have no type label, so nothing enforces its AgentRuntime's auth until an operator adds one",
			Fix:      e.operatorFix,
		})
	}
	if e.PodSecurity != "" {
		findings.Add(finding.Finding{
			Code:     codes.PodSecurity,
			Severity: finding.Error,
			Message:  "its Namespace's Pod Security level rejects the Pod: " + e.PodSecurity,
			Fix:      e.PodSecurityFix(),
		})
	}
	findings.Add(finding.FromResult(e.Effect, e.Subject())...)
	// Only the object knows its place in a file.
	for i := range findings {
		findings[i].Subject = e.Template.Object.Subject()
		if findings[i].Severity == finding.Error && strings.Contains(findings[i].Message, manifests.UnknownValue) {
			findings[i].Code = codes.NotChecked
			findings[i].Severity = finding.Skipped
		}
	}
	return slices.Concat(e.Template.TypeLabelTypos(), e.Template.MisplacedKeys(), findings)
}

// MissingTargets reports the AgentRuntimes whose target is not in the input, as when its name is misspelt.
// unseen names, by namespace, what may create the target.
func MissingTargets(clusters []*cluster.Snapshot, unseen gitops.Unseen) finding.List {
	runtimes := workloads.Runtimes{}
	existing := map[workloads.Key]*metav1.OwnerReference{}
	for _, s := range clusters {
		maps.Copy(runtimes, s.Runtimes)
		maps.Copy(existing, s.Owners)
	}

	var findings finding.List
	for target, candidates := range runtimes {
		if _, found := existing[target]; found {
			continue
		}
		subject := finding.About("AgentRuntime", target.Namespace, owner.Oldest(candidates).Name)
		if makers := unseen.In(target.Namespace); len(makers) > 0 {
			findings.Add(finding.NotChecked(subject, finding.InDoubt,
				fmt.Sprintf("its target %s is not in the input, and may come from %s", target.Link, makers[0]),
				"render that yourself, and add the output to the input; or correct the targetRef"))
			continue
		}
		findings.Add(finding.New(codes.TargetMissing, subject,
			fmt.Sprintf("its target %s, in API group %q, is not in the input", target.Link, target.Group)).
			WithSeverity(agents.SeverityIfIgnored(candidates...)).
			WithFix("correct its targetRef or namespace, or add the workload"))
	}
	return findings
}

// packed is compressed text. The same text always gives the same bytes.
type packed string

// packers are reused, because each holds over a megabyte of tables.
var packers = sync.Pool{New: func() any {
	packer, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	return packer
}}

func pack(text []byte) packed {
	packer := packers.Get().(*flate.Writer)
	defer packers.Put(packer)

	var compressed bytes.Buffer
	packer.Reset(&compressed)
	// Writing to a Buffer cannot fail.
	_, _ = packer.Write(text)
	_ = packer.Close()
	return packed(compressed.String())
}

func (p packed) unpack() []byte {
	text, _ := io.ReadAll(flate.NewReader(strings.NewReader(string(p)))) // It is what pack wrote.
	return text
}

// requests are the two resources that a preview counts. A ResourceList would take six times the memory.
type requests struct {
	cpu, memory resource.Quantity
}

// requestsOf returns what the Pod's containers request.
func requestsOf(pod *corev1.Pod) requests {
	all := podresource.PodRequests(pod, podresource.PodResourcesOptions{SkipPodLevelResources: true})
	return requests{cpu: all[corev1.ResourceCPU], memory: all[corev1.ResourceMemory]}
}

func (r requests) minus(other requests) requests {
	r.cpu.Sub(other.cpu)
	r.memory.Sub(other.memory)
	return r
}

// addedRequest returns how much admission adds to the Pod's request of CPU or memory.
func (e *Entry) addedRequest(name corev1.ResourceName) resource.Quantity {
	if name == corev1.ResourceCPU {
		return e.added.cpu.DeepCopy()
	}
	return e.added.memory.DeepCopy()
}
