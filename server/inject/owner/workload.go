// Package owner follows a Pod to the workload that controls it, and finds that
// workload's AgentRuntime and ServiceAccount.
package owner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Link is one object in a Pod's chain of controllers.
type Link struct {
	Group, Kind, Name string
}

// String is KIND/NAME.
func (l Link) String() string {
	return l.Kind + "/" + l.Name
}

func newLink(apiVersion, kind, name string) Link {
	group, _, hasGroup := strings.Cut(apiVersion, "/")
	if !hasGroup {
		group = ""
	}
	return Link{Group: group, Kind: kind, Name: name}
}

func linkTo(reference *metav1.OwnerReference) Link {
	return newLink(reference.APIVersion, reference.Kind, reference.Name)
}

// Workload is a Pod's chain of controllers.
type Workload struct {
	// Chain runs from the top controller down to the Pod. If it is empty, the Pod is its own workload.
	Chain []Link
	// Controller is the reference to the top of the chain. It is nil for a bare Pod, and when the top is a guess.
	Controller *metav1.OwnerReference
	// MissingOwner is a ReplicaSet, Job or Pod of the chain that does not exist.
	MissingOwner *Link
}

// Top is the workload itself. Its name is the same across rollouts and runs.
func (w Workload) Top() Link {
	if len(w.Chain) == 0 {
		return Link{Kind: "Pod"}
	}
	return w.Chain[0]
}

// IsIn reports whether one of the controllers is of that API group.
func (w Workload) IsIn(group string) bool {
	return slices.ContainsFunc(w.Chain, func(link Link) bool { return link.Group == group })
}

// PassesThroughPod reports whether another Pod is among the owners, as a Spark driver is for its executors.
func (w Workload) PassesThroughPod() bool {
	return len(w.Chain) > 1 && slices.ContainsFunc(w.Chain[:len(w.Chain)-1], Link.isPod)
}

// Bare returns the workload of a Pod that has no controller.
func Bare(metadata *metav1.ObjectMeta) Workload {
	return Workload{Chain: []Link{{Kind: "Pod", Name: lastingName(metadata)}}}
}

// Reader returns the controller of a ReplicaSet, a Job or a Pod: nil when it has none,
// and found false when the object itself does not exist.
type Reader func(owner metav1.OwnerReference) (controller *metav1.OwnerReference, found bool, err error)

// maxOwners bounds the reads for one Pod, and ends a chain that runs in a circle.
const maxOwners = 8

// Follow returns the Pod's chain of controllers. It reads the ReplicaSets, Jobs and Pods
// in the chain, since only those stand between a Pod and its workload.
func Follow(pod *metav1.ObjectMeta, read Reader) (Workload, error) {
	reference := metav1.GetControllerOfNoCopy(pod)
	if reference == nil {
		return Bare(pod), nil
	}

	chain := []Link{{Kind: "Pod", Name: pod.Name}}
	for range maxOwners {
		owner := linkTo(reference)
		chain = slices.Insert(chain, 0, owner)
		if !owner.isIntermediate() {
			return Workload{Chain: chain, Controller: reference}, nil
		}

		controller, found, err := read(*reference)
		if err != nil {
			return Workload{}, err
		}
		if !found {
			if guess, guessed := guessController(owner, pod.Labels); guessed {
				chain = slices.Insert(chain, 0, guess)
			}
			return Workload{Chain: chain, MissingOwner: &owner}, nil
		}
		if controller == nil {
			return Workload{Chain: chain, Controller: reference}, nil
		}
		reference = controller
	}
	return Workload{}, fmt.Errorf("the Pod has a chain of more than %d controllers, or one that runs in a circle", maxOwners)
}

// isIntermediate reports whether the object's own controller is looked up.
func (l Link) isIntermediate() bool {
	isJob := l.Group == "batch" && l.Kind == "Job"
	return l.isReplicaSet() || isJob || l.isPod()
}

func (l Link) isPod() bool {
	return l.Group == "" && l.Kind == "Pod"
}

func (l Link) isReplicaSet() bool {
	return l.Group == "apps" && l.Kind == "ReplicaSet"
}

// lastingName is the name of a bare Pod without the random suffix, which is added after admission.
func lastingName(metadata *metav1.ObjectMeta) string {
	generated := metadata.Name == "" || strings.HasPrefix(metadata.Name, metadata.GenerateName)
	if metadata.GenerateName != "" && generated {
		return strings.TrimRight(metadata.GenerateName, "-.")
	}
	return metadata.Name
}

// replicaSetControllers name a ReplicaSet with their own name, a dash, and the hash in a label of its Pods.
var replicaSetControllers = []struct {
	hashLabel string
	group     string
	kind      string
}{
	{hashLabel: appsv1.DefaultDeploymentUniqueLabelKey, group: "apps", kind: "Deployment"},
	{hashLabel: "rollouts-pod-template-hash", group: "argoproj.io", kind: "Rollout"},
}

// guessController works out the controller of a ReplicaSet that does not exist, as in a restore.
func guessController(missing Link, podLabels map[string]string) (Link, bool) {
	if !missing.isReplicaSet() {
		return Link{}, false
	}
	for _, controller := range replicaSetControllers {
		name, hasSuffix := strings.CutSuffix(missing.Name, "-"+podLabels[controller.hashLabel])
		if hasSuffix {
			return Link{Group: controller.group, Kind: controller.kind, Name: name}, true
		}
	}
	return Link{}, false
}

// DefaultAccount is the ServiceAccount of a Pod that names none.
const DefaultAccount = "default"

// IsDefaultAccount reports whether a Pod with that serviceAccountName runs as DefaultAccount.
func IsDefaultAccount(name string) bool {
	return name == "" || name == DefaultAccount
}

// AccountName is the name of the ServiceAccount that the workload could have for itself.
// It is empty when there is no controller to own one, or its name does not suit.
func AccountName(workload Workload) string {
	if workload.Controller == nil {
		return ""
	}
	name := workload.Controller.Name
	if name == DefaultAccount || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return ""
	}
	return name
}

// AccountIsFor reports whether the webhook made the ServiceAccount for a workload of that kind and name.
// One from a restore has no owner, and is known by its name.
func AccountIsFor(account metav1.Object, workload *metav1.OwnerReference) bool {
	if account.GetLabels()[names.AccountLabel] != names.AccountLabelValue {
		return false
	}
	for _, reference := range account.GetOwnerReferences() {
		if linkTo(&reference) != linkTo(workload) {
			return false
		}
	}
	return true
}

// operatorKinds are the workloads for which the platform's operator registers a client. Their names are empty.
var operatorKinds = []Link{
	{Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "agents.x-k8s.io", Kind: "Sandbox"},
}

// OperatorSecret is the name of the Secret in which the operator will put a workload's credentials.
// It is empty for a kind that gets none. The platform is "kagenti" or "rossoctl".
func OperatorSecret(platform, namespace string, workload Link) string {
	if !slices.Contains(operatorKinds, Link{Group: workload.Group, Kind: workload.Kind}) {
		return ""
	}
	prefix := platform + "-keycloak-client-credentials"
	digest := sha256.Sum256([]byte(namespace + "\x00" + workload.Name + "\x00" + prefix))
	return prefix + "-" + hex.EncodeToString(digest[:8])
}
