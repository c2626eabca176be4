package inject

import (
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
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

const ownAccountFix = "set serviceAccountName to an account of its own"

// assignAccount moves a Pod that uses SPIRE from the default ServiceAccount to that of its workload, or warns that
// it stays. It comes after the checks, so that no account is made for a Pod that they refuse.
func (i *injection) assignAccount() {
	if !i.plan.UsesSPIRE() || !owner.IsDefaultAccount(i.pod.Spec.ServiceAccountName) {
		return
	}

	name := ""
	if i.config.Identity.CreateServiceAccounts {
		name = owner.AccountName(i.request.Workload)
	}
	if name != "" {
		switch i.accountState(name) {
		case AccountReady:
			i.pod.SetServiceAccountName(name)
			return
		case AccountTaken:
			i.notices.Warn(notice.Notice{
				Code:  codes.ServiceAccountTaken,
				Cause: "ServiceAccount " + name + " was not made for this workload, so the Pod is not moved to it",
				Fix:   ownAccountFix,
			})
		}
	}
	i.notices.Warn(notice.Notice{
		Code: codes.DefaultServiceAccount,
		Cause: "the Pod uses the default ServiceAccount, " +
			"so it shares its SPIFFE identity with every such Pod in the namespace",
		Fix: ownAccountFix,
	})
}

func (i *injection) accountState(name string) AccountState {
	if i.request.LookUpAccount == nil {
		return AccountReady
	}
	return i.request.LookUpAccount(name)
}
