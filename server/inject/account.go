package inject

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// AccountState is what the cluster has under the name of a workload's ServiceAccount.
type AccountState int

// The states. The zero value assumes that the account will be there.
const (
	AccountReady AccountState = iota
	// AccountTaken is someone else's.
	AccountTaken
	// AccountAbsent will not be made, because the request is a dry run.
	AccountAbsent
)

// The label on the accounts that this webhook, or the earlier one, made.
const (
	AccountLabel      = keyPrefix + "managed-by"
	AccountLabelValue = "webhook"
)

// AccountIsFor is true when the webhook made the account for a workload of that kind and name.
// One from the earlier webhook, or from a restore, has no owner and is known by its name.
func AccountIsFor(account metav1.Object, workload *metav1.OwnerReference) bool {
	wanted := newLink(workload.APIVersion, workload.Kind, workload.Name)
	for _, owner := range account.GetOwnerReferences() {
		if newLink(owner.APIVersion, owner.Kind, owner.Name) != wanted {
			return false
		}
	}
	return account.GetLabels()[AccountLabel] == AccountLabelValue
}

const defaultAccount = "default"

// chooseAccount returns the ServiceAccount that it moves the Pod to, or "".
func (in *Injector) chooseAccount(d *draft, req Request, p plan, notes *notices) string {
	if current := d.spec.ServiceAccountName; !p.spire || current != "" && current != defaultAccount {
		return ""
	}
	const fix = "set serviceAccountName to an account of its own"
	owner := req.Workload.Controller
	if in.config.Identity.CreateServiceAccounts && owner != nil && owner.Name != defaultAccount && len(validation.IsDNS1123Subdomain(owner.Name)) == 0 {
		switch req.Account {
		case AccountReady:
			d.set("/spec/serviceAccountName", encode(owner.Name))
			return owner.Name
		case AccountTaken:
			notes.warn(codeServiceAccountTaken, fix, "ServiceAccount %s was not made for this workload, so the Pod is not moved to it", owner.Name)
		}
	}
	notes.warn(codeDefaultServiceAccount, fix,
		"the Pod uses the default ServiceAccount, so it shares its SPIFFE identity with every such Pod in the namespace")
	return ""
}
