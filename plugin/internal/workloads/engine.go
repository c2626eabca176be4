package workloads

import (
	"encoding/json"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// TypeLabel marks a Pod as an agent or a tool.
const TypeLabel = "kagenti.io/type"

// Labelled is true for the labels of an agent or a tool.
func Labelled(labels map[string]string) bool {
	return labels[TypeLabel] == "agent" || labels[TypeLabel] == "tool"
}

// Runtimes are AgentRuntimes by their target.
type Runtimes map[Key][]*v1alpha1.AgentRuntime

// RuntimesFrom picks the AgentRuntimes out of the objects.
func RuntimesFrom(objects []manifests.Object) Runtimes {
	runtimes := Runtimes{}
	for _, o := range objects {
		if o.Is(v1alpha1.AgentRuntimes.Group, "AgentRuntime") {
			runtime, _ := v1alpha1.FromUnstructured(o.Unstructured) // like the server, use what can be read
			key := Key{runtime.Namespace, inject.Target(runtime)}
			runtimes[key] = append(runtimes[key], runtime)
		}
	}
	return runtimes
}

// Engine is the server's engine, with the cluster's part played by what was read.
type Engine struct {
	Injector *inject.Injector
	Runtimes Runtimes
	// Controllers maps each known ReplicaSet and Job to its controller, or to nil.
	Controllers map[Key]*metav1.OwnerReference
	// Accounts are the known ServiceAccounts.
	Accounts map[types.NamespacedName]metav1.Object
}

// Admission is the engine's answer for one Pod.
type Admission struct {
	inject.Result
	Request inject.Request
	// Submitted is the Pod before the patch, as JSON.
	Submitted []byte
}

// AdmitWorkload answers for the next Pod of a workload.
func (e *Engine) AdmitWorkload(w *Workload) (Admission, error) {
	if len(w.TemplatePath) == 0 {
		return e.admit(w.Namespace, w.Submitted(), nil)
	}
	return e.admit(w.Namespace, w.Submitted(), new(w.Chain()))
}

// AdmitPod answers for a Pod, as if it were created again.
func (e *Engine) AdmitPod(pod *corev1.Pod) (Admission, error) {
	encoded, err := json.Marshal(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	if err != nil {
		return Admission{}, err
	}
	return e.admit(pod.Namespace, encoded, nil)
}

func (e *Engine) admit(namespace string, submitted []byte, chain *inject.Workload) (Admission, error) {
	pod, err := inject.DecodePod(submitted)
	if err != nil {
		return Admission{}, err
	}
	request := inject.Request{Pod: pod, Namespace: namespace, Runtimes: func(target inject.Link) []*v1alpha1.AgentRuntime {
		return e.Runtimes[Key{namespace, target}]
	}}
	if chain != nil {
		request.Workload = *chain
	} else {
		request.Workload, _ = pod.Workload(func(owner metav1.OwnerReference) (*metav1.OwnerReference, bool, error) { // this reader cannot fail
			controller, found := e.Controllers[Key{namespace, LinkTo(&owner)}]
			return controller, found, nil
		})
	}
	result := e.Injector.Inject(request)
	account := e.Accounts[types.NamespacedName{Namespace: namespace, Name: result.ServiceAccount}]
	if account != nil && result.ServiceAccount != "" && !inject.AccountIsFor(account, request.Workload.Controller) {
		request.Account = inject.AccountTaken
		result = e.Injector.Inject(request)
	}
	return Admission{result, request, submitted}, nil
}

// Workload is the top of the Pod's chain of controllers.
func (a *Admission) Workload() Key { return Key{a.Request.Namespace, a.Request.Workload.Top()} }

// Admitted is the Pod after the patch, as JSON and in Go's types.
func (a *Admission) Admitted() (encoded []byte, pod *corev1.Pod, err error) {
	if encoded = a.Submitted; a.Patch != nil {
		patch, err := jsonpatch.DecodePatch(a.Patch)
		if err == nil {
			encoded, err = patch.Apply(encoded)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	pod = new(corev1.Pod)
	return encoded, pod, kjson.Unmarshal(encoded, pod)
}
