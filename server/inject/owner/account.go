package owner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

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
