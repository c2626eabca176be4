package cluster

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
)

// Agents holds the agents and tools, and the objects that they depend on.
type Agents struct {
	// Named is the workload that Want names.
	Named *workloads.Workload
	// Workloads are those of a cluster that are labelled as agents or tools or require auth, and all of them in manifests.
	Workloads []*workloads.Workload
	// Pods are the Pods of that sort that have not ended.
	Pods []*corev1.Pod
	// FailedPods are the labelled Pods that have failed.
	FailedPods []*corev1.Pod
	// Blocked are the workloads that lack Pods. Those whose controller says why come first.
	Blocked []BlockedWorkload
	// Events holds each object's latest event about a Pod that could not be created or started.
	Events map[types.UID]Event
	// LimitRanges are those of the agents' namespaces, by namespace.
	LimitRanges map[string][]*corev1.LimitRange
	// Targets has each existing object that an AgentRuntime names. The value is nil if it has no Pod template.
	Targets map[workloads.Key]*workloads.Workload

	// Suspects are the workloads whose labels or annotations look misspelt or misplaced.
	Suspects []*workloads.Workload

	Owners   workloads.Owners
	Runtimes workloads.Runtimes
	// RuntimeObjects are the AgentRuntimes as they are written. In files, they include those that have no effect.
	RuntimeObjects []manifests.Object
	// Accounts are the known ServiceAccounts.
	Accounts map[types.NamespacedName]metav1.Object

	// ConfigMaps holds the data of the ConfigMaps that the sidecars read.
	ConfigMaps map[types.NamespacedName]map[string]string
	// SecretKeys holds the names of each Secret's keys, and no value.
	SecretKeys map[types.NamespacedName]sets.Set[string]
	// UnopenedSecrets exist, and their keys were not read.
	UnopenedSecrets sets.Set[types.NamespacedName]
	// Drivers are the names of the cluster's CSIDrivers.
	Drivers sets.Set[string]
	// AgentServices are the Services in the agents' namespaces.
	AgentServices []*corev1.Service
}

var (
	// builtInWorkloadKinds are always searched for agents. Other kinds are read only if an AgentRuntime names them.
	builtInWorkloadKinds = slices.Concat(longRunningKinds, []schema.GroupKind{
		{Group: "batch", Kind: "CronJob"},
		{Group: "batch", Kind: "Job"},
	})

	podKind = corev1.SchemeGroupVersion.WithKind("Pod")

	// intermediateOwnerKinds stand between a Pod and its workload.
	intermediateOwnerKinds = []schema.GroupVersionKind{
		appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
		batchv1.SchemeGroupVersion.WithKind("Job"),
	}
)

// readAgents reads the agents of one namespace, or of all for metav1.NamespaceAll.
func (r *reader) readAgents(namespace string) {
	r.progress("reading agents")
	r.readAgentRuntimes(namespace)
	r.readAgentPods(namespace)
	r.readOtherPods(namespace)
	r.readPodOwners(namespace)
	r.readEvents(namespace)
	// Pods are not enough, because a workload whose Pods are all refused has none.
	r.readAgentWorkloads(namespace)
	r.readBlockedOfOtherKinds()
	r.sortBlocked()

	limitRanges := query{source: SourceLimitRanges, namespaces: listScope(r.AgentNamespaces())}
	forEach(r, new(corev1.LimitRangeList), limitRanges, r.addLimitRange)
	if r.Install != nil && r.Install.MakesAccounts() {
		r.readServiceAccounts()
	}
}

// readAgentRuntimes reads Rossoctl's too while the server does not, so that their targets can be reported.
func (r *reader) readAgentRuntimes(namespace string) {
	for _, platform := range workloads.AllNames {
		source := SourceRuntimes
		if platform == workloads.RossoctlNames && !r.ReadsRossoctlNames() {
			source = SourceUnwatchedRuntimes
		}
		kind := schema.GroupKind{Group: platform.RuntimeGroup, Kind: workloads.RuntimeKind}
		r.RuntimeObjects = append(r.RuntimeObjects, r.listKind(kind, query{source: source, namespaces: []string{namespace}})...)
	}
	r.Runtimes = workloads.RuntimesFrom(r.RuntimeObjects)
}

// typeValues are those of the type label that ask for injection, as a selector lists them.
const typeValues = "(" + names.Agent + "," + names.Tool + ")"

// agentPodSelectors match each agent or tool Pod once, whichever type labels it has.
var agentPodSelectors = []string{
	names.TypeLabel + " in " + typeValues,
	names.TypeLabel + " notin " + typeValues + "," + workloads.RossoctlNames.TypeLabel + " in " + typeValues,
}

func (r *reader) readAgentPods(namespace string) {
	for _, selector := range agentPodSelectors {
		labelled := query{source: SourceAgents, namespaces: []string{namespace}, labelSelector: selector}
		forEach(r, new(corev1.PodList), labelled, r.addAgentPod)
	}
}

func (r *reader) addAgentPod(pod *corev1.Pod) {
	r.addController(podKind, pod)
	switch {
	case pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded:
	case pod.Status.Phase == corev1.PodFailed:
		r.FailedPods = append(r.FailedPods, pod)
	default:
		r.Pods = append(r.Pods, pod)
	}
}

func (s *Snapshot) addLimitRange(limitRange *corev1.LimitRange) {
	s.LimitRanges[limitRange.Namespace] = append(s.LimitRanges[limitRange.Namespace], limitRange)
}

// readPodOwners records the controller of each ReplicaSet and Job, by which the engine finds a Pod's workload.
func (r *reader) readPodOwners(namespace string) {
	var namespaces []string
	if namespace != metav1.NamespaceAll {
		namespaces = append(namespaces, namespace)
	}
	for _, pod := range r.Pods {
		namespaces = append(namespaces, pod.Namespace)
	}
	owners := query{source: SourceAgents, namespaces: listScope(namespaces)}

	for _, kind := range intermediateOwnerKinds {
		forEach(r, metadataList(kind), owners, func(owner *metav1.PartialObjectMetadata) {
			r.addController(kind, owner)
		})
	}
}

// addController records the controller of an object that may own an agent's Pod.
func (s *Snapshot) addController(kind schema.GroupVersionKind, object metav1.Object) {
	link := owner.Link{Group: kind.Group, Kind: kind.Kind, Name: object.GetName()}
	s.Owners[workloads.Key{Namespace: object.GetNamespace(), Link: link}] = metav1.GetControllerOf(object)
}

// readAgentWorkloads reads the workloads of the built-in kinds, and the AgentRuntimes' targets of other kinds.
func (r *reader) readAgentWorkloads(namespace string) {
	r.Targets = map[workloads.Key]*workloads.Workload{}
	for _, kind := range builtInWorkloadKinds {
		r.forEachOfKind(kind, query{source: SourceAgents, namespaces: []string{namespace}}, r.addWorkload)
	}

	namespacesByKind := map[schema.GroupKind][]string{}
	for target := range r.Runtimes {
		kind := schema.GroupKind{Group: target.Group, Kind: target.Kind}
		if !slices.Contains(builtInWorkloadKinds, kind) {
			namespacesByKind[kind] = append(namespacesByKind[kind], target.Namespace)
		}
	}
	for kind, namespaces := range namespacesByKind {
		targets := query{source: SourceTargets, namespaces: listScope(namespaces)}
		r.forEachOfKind(kind, targets, func(object manifests.Object) {
			if r.isRuntimeTarget(object) {
				r.addWorkload(object)
			}
		})
	}
}

func (s *Snapshot) isRuntimeTarget(object manifests.Object) bool {
	return s.Runtimes[workloads.KeyOf(object)] != nil
}

// addWorkload records an object as an AgentRuntime's target, as a likely typo or as an agent, as far as it is one.
func (r *reader) addWorkload(object manifests.Object) {
	workload := workloads.From(object, &r.Problems)
	isTarget := r.isRuntimeTarget(object)
	if isTarget {
		r.Targets[workloads.KeyOf(object)] = workload
	}
	if workload == nil {
		return
	}
	labelsItself := !isTarget && metav1.GetControllerOf(object) == nil
	if labelsItself && len(workload.TypeLabelTypos()) > 0 || len(workload.MisplacedKeys()) > 0 {
		r.Suspects = append(r.Suspects, workload)
	}
	if !workloads.IsAgentOrTool(workload.Pod.Labels) && !r.RequiresAuth(workload.Pod.Annotations) {
		return
	}
	r.addIfBlocked(workload)
	if !isRedundant(workload) {
		r.Workloads = append(r.Workloads, workload)
	}
}

// isRedundant reports whether the workload would tell the checks nothing new. A Pod is in Pods already,
// a CronJob stands for its Jobs, and a Job that is finished or suspended makes no Pods.
func isRedundant(workload *workloads.Workload) bool {
	switch workload.Kind {
	case "Pod":
		return true
	case "Job":
		// A running Job has no conditions.
		_, hasConditions, _ := unstructured.NestedFieldNoCopy(workload.Object.Object, "status", "conditions")
		return hasConditions || metav1.GetControllerOf(workload.Object) != nil
	default:
		return false
	}
}

func (r *reader) readServiceAccounts() {
	kind := corev1.SchemeGroupVersion.WithKind("ServiceAccount")
	accounts := query{source: SourceAgents, namespaces: listScope(r.AgentNamespaces())}
	forEach(r, metadataList(kind), accounts, func(account *metav1.PartialObjectMetadata) {
		r.Accounts[namespacedName(account)] = account
	})
}

// AgentNamespaces returns the sorted names of the namespaces that have agents or AgentRuntimes,
// or that are labelled for them. Rossoctl's AgentRuntimes and label count only if the server reads those names.
func (s *Snapshot) AgentNamespaces() []string {
	if s.OnlyNamespace != "" {
		return []string{s.OnlyNamespace}
	}

	names := sets.New[string]()
	for _, pod := range s.Pods {
		names.Insert(pod.Namespace)
	}
	for _, workload := range s.Workloads {
		names.Insert(workload.Namespace)
	}
	for target := range s.Runtimes {
		if len(s.WatchedRuntimes(target)) > 0 {
			names.Insert(target.Namespace)
		}
	}
	for name, namespaceLabels := range s.Namespaces {
		if s.isLabelledForAgents(namespaceLabels) {
			names.Insert(name)
		}
	}
	return sets.List(names)
}

func (s *Snapshot) isLabelledForAgents(namespaceLabels map[string]string) bool {
	if namespaceLabels[workloads.KagentiNames.NamespaceLabel] == "true" {
		return true
	}
	return s.ReadsRossoctlNames() && namespaceLabels[workloads.RossoctlNames.NamespaceLabel] == "true"
}

// ReadsRossoctlNames reports whether rossoctl.enabled is on, or may be.
func (s *Snapshot) ReadsRossoctlNames() bool {
	return s.ConfigIsUnknown || s.Config != nil && s.Config.Rossoctl.Enabled
}

// WatchedRuntimes returns those of the target's AgentRuntimes that the server sees.
func (s *Snapshot) WatchedRuntimes(target workloads.Key) []*v1alpha1.AgentRuntime {
	if s.ReadsRossoctlNames() {
		return s.Runtimes[target]
	}
	return s.Runtimes.Under(workloads.KagentiNames, target)
}

// RequiresAuth reports whether a Pod with those annotations must not run without an AgentRuntime's auth.
func (s *Snapshot) RequiresAuth(annotations map[string]string) bool {
	annotation := func(key string) string {
		if annotations[key] == "" && s.ReadsRossoctlNames() {
			key = names.AsRossoctl(key)
		}
		return strings.TrimSpace(annotations[key])
	}
	isRequired, _ := parse.Bool(annotation(names.RequireAuthAnnotation)) // The engine refuses any other text.
	return isRequired || annotation(v1alpha1.AuthVersionAnnotation) != ""
}

// readOtherPods reads the metadata of every Pod that is not an agent or a tool. Any of them may own an agent's Pod,
// and one without a controller may have a misspelt type label, which no selector can match.
func (r *reader) readOtherPods(namespace string) {
	others := query{
		source:        SourceAgents,
		namespaces:    []string{namespace},
		labelSelector: names.TypeLabel + " notin " + typeValues,
	}
	lacksLabel := func(pod *metav1.ObjectMeta) bool {
		return r.RequiresAuth(pod.Annotations) && !workloads.IsAgentOrTool(pod.Labels)
	}
	toReadInFull := sets.New[string]()
	forEach(r, metadataList(podKind), others, func(pod *metav1.PartialObjectMetadata) {
		r.addController(podKind, pod)
		if lacksLabel(&pod.ObjectMeta) {
			toReadInFull.Insert(pod.Namespace)
		}
		if metav1.GetControllerOf(pod) != nil || pod.DeletionTimestamp != nil {
			return
		}
		workload := workloads.OfPod(&corev1.Pod{ObjectMeta: pod.ObjectMeta})
		if !r.isRuntimeTarget(workload.Object) && len(workload.TypeLabelTypos()) > 0 {
			r.Suspects = append(r.Suspects, workload)
		}
	})

	// A Pod that requires auth is meant to be an agent or a tool, whatever its labels are.
	for name := range toReadInFull {
		others.namespaces = []string{name}
		forEach(r, new(corev1.PodList), others, func(pod *corev1.Pod) {
			if lacksLabel(&pod.ObjectMeta) {
				r.addAgentPod(pod)
			}
		})
	}
}
