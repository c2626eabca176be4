package inject

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/keys"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/owner"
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
	AccountLabel      = keys.Prefix + "managed-by"
	AccountLabelValue = "webhook"
)

// AccountIsFor is true when the webhook made the account for a workload of that kind and name.
// One from the earlier webhook, or from a restore, has no owner and is known by its name.
func AccountIsFor(account metav1.Object, workload *metav1.OwnerReference) bool {
	return account.GetLabels()[AccountLabel] == AccountLabelValue && owner.OwnedOnlyBy(account, workload)
}

const ownAccountFix = "set serviceAccountName to an account of its own"

// leaveDefaultAccount moves a Pod from the default ServiceAccount to that of its workload, or warns that it stays.
func (i *injection) leaveDefaultAccount() {
	current := i.pod.Spec.ServiceAccountName
	if current != "" && current != owner.DefaultAccount {
		return
	}

	var warnings []Notice
	name := ""
	if i.injector.config.Identity.CreateServiceAccounts {
		name = owner.AccountName(i.request.Workload)
	}
	if name != "" {
		switch i.accountState(name) {
		case AccountReady:
			i.pod.SetServiceAccountName(name)
			i.serviceAccount = name
			return
		case AccountTaken:
			warnings = append(warnings, Notice{
				Code:  notice.ServiceAccountTaken,
				Cause: "ServiceAccount " + name + " was not made for this workload, so the Pod is not moved to it",
				Fix:   ownAccountFix,
			})
		}
	}
	warnings = append(warnings, Notice{
		Code: notice.DefaultServiceAccount,
		Cause: "the Pod uses the default ServiceAccount, " +
			"so it shares its SPIFFE identity with every such Pod in the namespace",
		Fix: ownAccountFix,
	})

	// The status annotation lists warnings in order, and those about identity follow those about the settings.
	i.notices.Warnings = slices.Insert(i.notices.Warnings, i.settingsWarnings, warnings...)
}

// accountState does not ask the caller about a Pod that is refused, since asking may create the account.
func (i *injection) accountState(name string) AccountState {
	if i.request.LookUpAccount == nil || i.notices.Refused() {
		return i.request.Account
	}
	return i.request.LookUpAccount(name)
}
