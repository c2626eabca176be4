package workloads

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// The values of defaults.profile.
const (
	ClassicProfile      = "classic"
	ProxySidecarProfile = "proxy-sidecar"
)

// Engine runs the server's engine. Where the server would ask the API server, it looks in its own maps.
type Engine struct {
	Injector *inject.Injector
	Runtimes Runtimes
	// Controllers maps each known ReplicaSet, Job and Pod to its controller, or to nil if it has none.
	Controllers map[Key]*metav1.OwnerReference
	// Accounts are the known ServiceAccounts.
	Accounts map[types.NamespacedName]metav1.Object
}

// AdmitWorkload returns the engine's answer for the next Pod of a workload.
func (e *Engine) AdmitWorkload(w *Workload) (Admission, error) {
	submitted := w.Submitted()
	pod, err := inject.DecodePod(submitted)
	if err != nil {
		return Admission{}, err
	}
	owners := w.Chain()
	if w.isPod() {
		owners = e.ownersOf(pod, w.Namespace)
	}
	return e.admit(inject.Request{Pod: pod, Namespace: w.Namespace, Workload: owners}, submitted), nil
}

// AdmitPod returns the engine's answer for a Pod, as if it were created again.
func (e *Engine) AdmitPod(pod *corev1.Pod) (Admission, error) {
	submitted, err := json.Marshal(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	if err != nil {
		return Admission{}, err
	}
	decoded, err := inject.DecodePod(submitted)
	if err != nil {
		return Admission{}, err
	}
	owners := e.ownersOf(decoded, pod.Namespace)
	return e.admit(inject.Request{Pod: decoded, Namespace: pod.Namespace, Workload: owners}, submitted), nil
}

// TopOwnerOf returns what Admission.Workload would for the Pod, without the cost of running the engine.
func (e *Engine) TopOwnerOf(pod *corev1.Pod) Key {
	metadata := metav1.ObjectMeta{
		Name:            pod.Name,
		GenerateName:    pod.GenerateName,
		Labels:          pod.Labels,
		OwnerReferences: pod.OwnerReferences,
	}
	// Neither step can fail on these fields.
	encoded, _ := json.Marshal(&metav1.PartialObjectMetadata{ObjectMeta: metadata})
	decoded, _ := inject.DecodePod(encoded)
	return Key{Namespace: pod.Namespace, Link: e.ownersOf(decoded, pod.Namespace).Top()}
}

// admit adds the lookups to the request, and runs the engine.
func (e *Engine) admit(request inject.Request, submitted []byte) Admission {
	request.Runtimes = func(target inject.Link) []*v1alpha1.AgentRuntime {
		return e.WatchedRuntimes(Key{Namespace: request.Namespace, Link: target})
	}
	request.LookUpAccount = func(name string) inject.AccountState {
		account := types.NamespacedName{Namespace: request.Namespace, Name: name}
		return e.accountState(account, request.Workload.Controller)
	}
	return Admission{Result: e.Injector.Inject(request), Request: request, Submitted: submitted}
}

// ownersOf follows the Pod's owner references through the known controllers.
func (e *Engine) ownersOf(pod *inject.Pod, namespace string) inject.Workload {
	readController := func(owner metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		controller, found := e.Controllers[Key{Namespace: namespace, Link: LinkTo(&owner)}]
		return controller, found, nil
	}
	owners, _ := pod.Workload(readController) // It fails only if readController does.
	return owners
}

// accountState says whether the workload's Pods may use the ServiceAccount.
// One that does not exist counts as ready, because the server would create it.
func (e *Engine) accountState(name types.NamespacedName, workload *metav1.OwnerReference) inject.AccountState {
	account := e.Accounts[name]
	if account == nil || inject.AccountIsFor(account, workload) {
		return inject.AccountReady
	}
	return inject.AccountTaken
}

// Admission is the engine's answer for one Pod.
type Admission struct {
	inject.Result
	Request inject.Request
	// Submitted is the Pod before the patch, as JSON.
	Submitted []byte
}

// Workload returns the top of the Pod's chain of controllers.
func (a *Admission) Workload() Key {
	return Key{Namespace: a.Request.Namespace, Link: a.Request.Workload.Top()}
}

// IsSkippedFor reports whether the engine leaves the Pod alone for that reason.
func (a *Admission) IsSkippedFor(code inject.Code) bool {
	return a.Outcome == inject.Skipped && len(a.Reasons) > 0 && a.Reasons[0].Code == code
}

// Admitted returns the Pod after the patch. Only the JSON has the fields that are newer than our Go types.
func (a *Admission) Admitted() (encoded []byte, pod *corev1.Pod, err error) {
	encoded, err = applyPatch(a.Submitted, a.Patch)
	if err != nil {
		return nil, nil, err
	}
	pod = &corev1.Pod{}
	if err := kjson.Unmarshal(encoded, pod); err != nil {
		return nil, nil, err
	}
	return encoded, pod, nil
}

func applyPatch(document, patch []byte) ([]byte, error) {
	if patch == nil {
		return document, nil
	}
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	return operations.Apply(document)
}

// OwnersOf returns the known controllers of a Pod, from the lowest to the top. It needs no Injector.
func (e *Engine) OwnersOf(pod *corev1.Pod) []inject.Link {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return nil
	}
	owners := []inject.Link{LinkTo(owner)}
	if controller := e.Controllers[Key{Namespace: pod.Namespace, Link: owners[0]}]; controller != nil {
		owners = append(owners, LinkTo(controller))
	}
	return owners
}

// WorkloadOf returns the top controller of a Pod, or the Pod itself if it has none. It needs no Injector.
func (e *Engine) WorkloadOf(pod *corev1.Pod) Key {
	top := inject.Link{Kind: "Pod", Name: pod.Name}
	if owners := e.OwnersOf(pod); len(owners) > 0 {
		top = owners[len(owners)-1]
	}
	return Key{Namespace: pod.Namespace, Link: top}
}
