package sidecar

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// Where AuthBridge reads the client's credentials.
const (
	sharedPath       = "/shared"
	clientIDKey      = "client-id.txt"
	clientSecretKey  = "client-secret.txt"
	clientIDFile     = sharedPath + "/" + clientIDKey
	clientSecretFile = sharedPath + "/" + clientSecretKey
)

var credentialMounts = []corev1.VolumeMount{
	{Name: names.CredentialsVolume, MountPath: clientIDFile, SubPath: clientIDKey, ReadOnly: true},
	{Name: names.CredentialsVolume, MountPath: clientSecretFile, SubPath: clientSecretKey, ReadOnly: true},
}

// lacksCredentials reports whether the container asks for the credentials, by mounting shared-data, and lacks a file of them.
func lacksCredentials(container *patch.Container) bool {
	isMissing := func(mount corev1.VolumeMount) bool { return container.MountAt(mount.MountPath) == nil }
	asksForThem := container.Origin != patch.FromAuthBridge && container.Uses(names.SharedVolume)
	return asksForThem && slices.ContainsFunc(credentialMounts, isMissing)
}

// shareCredentials gives the two files of the credentials Secret to every container that asks for them.
func (p *Plan) shareCredentials() {
	for container := range p.pod.AllContainers() {
		if lacksCredentials(container) {
			p.addMissingMounts(container, credentialMounts...)
		}
	}
}

// refuseReadOnlySharedData is needed because the runtime creates a file for each subPath mount. It cannot
// do that under a read-only /shared, unless a container that started earlier has done so.
func (c *checker) refuseReadOnlySharedData() {
	for container := range c.pod.AllContainers() {
		mount := container.MountAt(sharedPath)
		if mount == nil || mount.Name != names.SharedVolume {
			continue
		}
		if mount.ReadOnly && lacksCredentials(container) {
			c.notices.Refuse(notice.Notice{
				Code: codes.SharedDataReadOnly,
				Cause: fmt.Sprintf("container %.63q mounts %s read-only, "+
					"so it could not start with the credentials mounted under it", container.Name, sharedPath),
				Fix: "remove readOnly from that mount; the credentials stay read-only",
			})
		}
		if container.IsInit() {
			return
		}
	}
}

// warnAboutOperatorAccount is for a Pod that would wait for a Secret that never comes. The operator
// reads the template, so it makes no difference if we move the Pod to another ServiceAccount.
func (c *checker) warnAboutOperatorAccount() {
	if c.settings.UsesOperatorSecret() && owner.IsDefaultAccount(c.pod.Spec.ServiceAccountName) {
		c.notices.Warn(notice.Notice{
			Code: codes.OperatorNeedsAccount,
			Cause: "with SPIRE, the operator makes no credentials for a template on the default ServiceAccount, " +
				"so the Pod would wait for its Secret for ever",
			Fix: "set serviceAccountName in the Pod template to an account of its own",
		})
	}
}
