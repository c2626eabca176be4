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
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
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
	if w.isPod() {
		owners, err := e.ownersOf(&w.Pod.ObjectMeta)
		return e.admit(w.Submitted(), w.Namespace, owners, err)
	}
	owners := w.Chain()
	if len(owners.Chain) == 1 || !IsOwnedByPod(w.Object) {
		return e.admit(w.Submitted(), w.Namespace, owners, nil)
	}
	// A Job that a Pod made belongs to that Pod's workload.
	owners, err := e.ownersOf(&metav1.ObjectMeta{Namespace: w.Namespace, OwnerReferences: w.Object.GetOwnerReferences()})
	owners.Chain[len(owners.Chain)-1] = w.Link
	return e.admit(w.Submitted(), w.Namespace, owners, err)
}

// AdmitPod returns the engine's answer for a Pod, as if it were created again.
func (e *Engine) AdmitPod(pod *corev1.Pod) (Admission, error) {
	submitted, err := json.Marshal(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	if err != nil {
		return Admission{}, err
	}
	owners, err := e.ownersOf(&pod.ObjectMeta)
	return e.admit(submitted, pod.Namespace, owners, err)
}

// admit runs the engine. Like the server, it refuses a Pod whose owners could not be followed, unless that is skipped.
func (e *Engine) admit(submitted []byte, namespace string, owners owner.Workload, ownersErr error) (Admission, error) {
	pod, err := patch.DecodePod(submitted)
	if err != nil {
		return Admission{}, err
	}
	request := inject.Request{
		Pod:       pod,
		Namespace: namespace,
		Workload:  owners,
		Runtimes: func(target owner.Link) []*v1alpha1.AgentRuntime {
			return e.WatchedRuntimes(Key{Namespace: namespace, Link: target})
		},
		LookUpAccount: func(name string) inject.AccountState {
			return e.accountState(types.NamespacedName{Namespace: namespace, Name: name}, owners.Controller)
		},
	}
	result := e.Injector.Inject(request)
	if ownersErr != nil && result.Outcome != inject.Skipped {
		reason := notice.Notice{Code: codes.OwnerUnreadable, Cause: ownersErr.Error(), Fix: "correct the ownerReferences"}
		result = inject.Result{Outcome: inject.Refused, Reasons: []notice.Notice{reason}}
	}
	return Admission{Result: result, Request: request, Submitted: submitted}, nil
}

// ownersOf follows the Pod's owner references through the known controllers.
// If they have no end, it returns the error, and takes the Pod for its own workload.
func (e *Engine) ownersOf(pod *metav1.ObjectMeta) (owner.Workload, error) {
	owners, err := owner.Follow(pod, func(reference metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		controller, found := e.Controllers[Key{Namespace: pod.Namespace, Link: LinkTo(&reference)}]
		return controller, found, nil
	})
	if err != nil {
		return owner.Bare(pod), err
	}
	return owners, nil
}

// accountState says whether the workload's Pods may use the ServiceAccount.
// One that does not exist counts as ready, because the server would create it.
func (e *Engine) accountState(name types.NamespacedName, workload *metav1.OwnerReference) inject.AccountState {
	account := e.Accounts[name]
	if account == nil || owner.AccountIsFor(account, workload) {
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
func (a *Admission) IsSkippedFor(code codes.Code) bool {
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

func applyPatch(document, encoded []byte) ([]byte, error) {
	if encoded == nil {
		return document, nil
	}
	operations, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	return operations.Apply(document)
}

// TopOwnerOf returns what Admission.Workload would for the Pod. It needs no Injector.
func (e *Engine) TopOwnerOf(pod *corev1.Pod) Key {
	owners, _ := e.ownersOf(&pod.ObjectMeta) // The Pod's admission reports the error.
	return Key{Namespace: pod.Namespace, Link: owners.Top()}
}

// OwnersOf returns the known controllers of a Pod, from the top one down. It needs no Injector.
func (e *Engine) OwnersOf(pod *corev1.Pod) []owner.Link {
	owners, _ := e.ownersOf(&pod.ObjectMeta) // The Pod's admission reports the error.
	return owners.Chain[:len(owners.Chain)-1]
}

// WorkloadOf is TopOwnerOf, except that it gives a bare Pod its full name, with any generated suffix.
func (e *Engine) WorkloadOf(pod *corev1.Pod) Key {
	if len(e.OwnersOf(pod)) == 0 {
		return Key{Namespace: pod.Namespace, Link: owner.Link{Kind: "Pod", Name: pod.Name}}
	}
	return e.TopOwnerOf(pod)
}

// IsMadeByPod reports whether another Pod is among the Pod's owners, as a Spark driver is for its executors.
// Such a Pod does not come from the template of its workload.
func (e *Engine) IsMadeByPod(pod *corev1.Pod) bool {
	owners, _ := e.ownersOf(&pod.ObjectMeta) // The Pod's admission reports the error.
	return owners.PassesThroughPod()
}
