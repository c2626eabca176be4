package inject

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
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

// leaveDefaultAccount moves a Pod from the default ServiceAccount to that of its workload, or warns that it stays.
func (i *injection) leaveDefaultAccount() {
	if !owner.IsDefaultAccount(i.pod.Spec.ServiceAccountName) {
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
			i.serviceAccount = name
			return
		case AccountTaken:
			i.notices.Warn(notice.Notice{
				Code:  names.ServiceAccountTaken,
				Cause: "ServiceAccount " + name + " was not made for this workload, so the Pod is not moved to it",
				Fix:   ownAccountFix,
			})
		}
	}
	i.notices.Warn(notice.Notice{
		Code: names.DefaultServiceAccount,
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

// tokenVolumePrefix starts the name of the volume that the API server makes for the ServiceAccount token.
const tokenVolumePrefix = "kube-api-access-"

// generatedTokenVolume matches the names that the API server makes up. Its random suffixes have no vowels.
var generatedTokenVolume = regexp.MustCompile(`^` + tokenVolumePrefix + `[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// mountToken gives the add-ons' containers the mount that the API server would give them next.
// It then has nothing left to change, and does not call the webhook a second time.
//
// When in doubt this does nothing. That costs only the second call, whereas a wrong
// guess would hand the token to containers that are not meant to have it.
func (i *injection) mountToken() {
	// Another ServiceAccount may have another automountServiceAccountToken.
	if i.serviceAccount != "" {
		return
	}
	volume := automountedTokenVolume(&i.request.Pod.Spec)
	if volume == "" {
		return
	}

	mount := corev1.VolumeMount{Name: volume, ReadOnly: true, MountPath: names.TokenMountPath}
	for container := range i.pod.AllContainers() {
		if volumeAtTokenPath(container) == "" {
			i.pod.AddMount(container, mount)
		}
	}
}

// automountedTokenVolume returns the token's volume if the Pod shows that the API server mounted it, or else "".
func automountedTokenVolume(spec *patch.Spec) string {
	if spec.AutomountServiceAccountToken != nil && !*spec.AutomountServiceAccountToken {
		return ""
	}
	// Of several such volumes, the API server takes the first.
	index := slices.IndexFunc(spec.Volumes, func(volume patch.Volume) bool {
		return strings.HasPrefix(volume.Name, tokenVolumePrefix)
	})
	if index < 0 || !generatedTokenVolume.MatchString(spec.Volumes[index].Name) {
		return ""
	}
	name := spec.Volumes[index].Name

	// It leaves no container without a mount at that path.
	isMounted := false
	for container := range spec.AllContainers() {
		mounted := volumeAtTokenPath(container)
		if mounted == "" {
			return ""
		}
		isMounted = isMounted || mounted == name
	}
	if !isMounted {
		return ""
	}
	return name
}

// volumeAtTokenPath compares paths letter by letter, as the API server does.
func volumeAtTokenPath(container *patch.Container) string {
	for _, mount := range container.VolumeMounts {
		if mount.MountPath == names.TokenMountPath {
			return mount.Name
		}
	}
	return ""
}
