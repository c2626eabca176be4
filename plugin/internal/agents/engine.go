package agents

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// AdmitWorkload returns the engine's answer for the next Pod of a workload.
func (f *Fleet) AdmitWorkload(w *workloads.Workload) (Admission, error) {
	if w.IsPod() {
		owners, err := f.Owners.Follow(&w.Pod.ObjectMeta)
		return f.admit(w.Submitted(), w.Namespace, owners, err)
	}
	owners := w.Chain()
	if len(owners.Chain) == 1 || !workloads.IsOwnedByPod(w.Object) {
		return f.admit(w.Submitted(), w.Namespace, owners, nil)
	}
	// A Job that a Pod made belongs to that Pod's workload.
	owners, err := f.Owners.Follow(&metav1.ObjectMeta{Namespace: w.Namespace, OwnerReferences: w.Object.GetOwnerReferences()})
	owners.Chain[len(owners.Chain)-1] = w.Link
	return f.admit(w.Submitted(), w.Namespace, owners, err)
}

// AdmitPod returns the engine's answer for a Pod, as if it were created again.
func (f *Fleet) AdmitPod(pod *corev1.Pod) (Admission, error) {
	submitted, err := json.Marshal(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	if err != nil {
		return Admission{}, err
	}
	owners, err := f.Owners.Follow(&pod.ObjectMeta)
	return f.admit(submitted, pod.Namespace, owners, err)
}

// admit runs the engine. Like the server, it refuses a Pod whose owners could not be followed, unless that is skipped.
func (f *Fleet) admit(submitted []byte, namespace string, owners owner.Workload, ownersErr error) (Admission, error) {
	pod, err := patch.DecodePod(submitted)
	if err != nil {
		return Admission{}, err
	}
	request := inject.Request{
		Pod:       pod,
		Namespace: namespace,
		Workload:  owners,
		Runtimes: func(target owner.Link) []*v1alpha1.AgentRuntime {
			return f.WatchedRuntimes(workloads.Key{Namespace: namespace, Link: target})
		},
		LookUpAccount: func(name string) inject.AccountState {
			return f.accountState(types.NamespacedName{Namespace: namespace, Name: name}, owners.Controller)
		},
	}
	result := f.Injector.Inject(request)
	if ownersErr != nil && result.Outcome != inject.Skipped {
		reason := notice.Notice{Code: codes.OwnerUnreadable, Cause: ownersErr.Error(), Fix: "correct the ownerReferences"}
		result = inject.Result{Outcome: inject.Refused, Reasons: []notice.Notice{reason}}
	}
	return Admission{Result: result, Request: request, Submitted: submitted}, nil
}

// accountState says whether the workload's Pods may use the ServiceAccount.
// One that does not exist counts as ready, because the server would create it.
func (f *Fleet) accountState(name types.NamespacedName, workload *metav1.OwnerReference) inject.AccountState {
	account := f.Accounts[name]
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

// IsSkippedFor reports whether the engine leaves the Pod alone for that reason.
func (a *Admission) IsSkippedFor(code codes.Code) bool {
	return a.Outcome == inject.Skipped && len(a.Reasons) > 0 && a.Reasons[0].Code == code
}

// Admitted returns the Pod after the engine's patch. Only the JSON has the fields that are newer than our Go types.
func (a *Admission) Admitted() (encoded []byte, pod *corev1.Pod, err error) {
	return a.patched(a.Patch)
}

func (a *Admission) patched(patch []byte) (encoded []byte, pod *corev1.Pod, err error) {
	encoded = a.Submitted
	if patch != nil {
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, nil, err
		}
		if encoded, err = operations.Apply(encoded); err != nil {
			return nil, nil, err
		}
	}
	pod = &corev1.Pod{}
	return encoded, pod, kjson.Unmarshal(encoded, pod)
}

// Runtime returns the AgentRuntime that applies to the Pod, or nil. The result names none if the Pod is skipped or refused.
func (a *Admission) Runtime() *v1alpha1.AgentRuntime {
	return owner.FindRuntime(a.Request.Workload, a.Request.Runtimes, new(notice.List))
}

// Rules returns those of the Pod's AgentRuntime, or nil.
func (a *Admission) Rules() []auth.Rule {
	runtime := a.Runtime()
	if runtime == nil || runtime.Spec.Auth == nil || runtime.Spec.Auth.Inbound == nil {
		return nil
	}
	return runtime.Spec.Auth.Inbound.Allow
}
