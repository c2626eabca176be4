package owner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultAccount is the ServiceAccount of a Pod that names none.
const DefaultAccount = "default"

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

// OwnedOnlyBy reports whether the object has no owner but a workload of that kind and name.
// It may have no owner at all.
func OwnedOnlyBy(object metav1.Object, workload *metav1.OwnerReference) bool {
	for _, reference := range object.GetOwnerReferences() {
		if linkTo(&reference) != linkTo(workload) {
			return false
		}
	}
	return true
}
