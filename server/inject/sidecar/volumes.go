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
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

const (
	configFile   = "config.yaml"
	spiffeDriver = "csi.spiffe.io"
)

var (
	proxyConfigMount = readOnlyMount(names.ProxyConfigVolume, "/etc/authbridge")
	clusterMount     = readOnlyMount(names.ClusterVolume, "/var/run/secrets/kagenti.io/cluster")
	tokensMount      = readOnlyMount(names.TokensVolume, "/var/run/secrets/kagenti.io/tokens")
	routesMount      = readOnlyMount(names.RoutesVolume, "/etc/authproxy")
	// noTokenMount keeps the ServiceAccount's token from the sidecars: the API server mounts none where a mount exists.
	noTokenMount = readOnlyMount(names.NoTokenVolume, names.TokenMountPath)
)

func readOnlyMount(volume, mountPath string) corev1.VolumeMount {
	return corev1.VolumeMount{Name: volume, MountPath: mountPath, ReadOnly: true}
}

func (f form) proxyMounts(s *settings.Settings) []corev1.VolumeMount {
	var mounts []corev1.VolumeMount
	if !f.isBuiltin() {
		mounts = append(mounts, proxyConfigMount)
	}
	mounts = append(mounts, noTokenMount)
	if f.isBuiltin() && s.TrustsCluster() {
		mounts = append(mounts, clusterMount)
	}
	if len(projectedAudiences(s)) > 0 {
		mounts = append(mounts, tokensMount)
	}
	if f.hasCredentials {
		mounts = append(mounts, readOnlyMount(names.CredentialsVolume, sharedPath))
	}
	if s.CanLogIn() {
		mounts = append(mounts, routesMount)
	}
	if f.usesSPIRE {
		mounts = append(mounts, readOnlyMount(names.SPIREVolume, "/spiffe-workload-api"))
	}
	return mounts
}

// proxyVolumes returns those that proxyMounts names.
func (f form) proxyVolumes(s *settings.Settings) []corev1.Volume {
	var volumes []corev1.Volume
	add := func(name string, source corev1.VolumeSource) {
		volumes = append(volumes, corev1.Volume{Name: name, VolumeSource: source})
	}

	if !f.isBuiltin() {
		annotation := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + names.ProxyConfigAnnotation + "']"}
		files := []corev1.DownwardAPIVolumeFile{{Path: configFile, FieldRef: annotation}}
		add(names.ProxyConfigVolume, corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: files}})
	}
	add(names.NoTokenVolume, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if f.isBuiltin() && s.TrustsCluster() {
		add(names.ClusterVolume, clusterVolumeSource())
	}
	if audiences := projectedAudiences(s); len(audiences) > 0 {
		add(names.TokensVolume, tokensVolumeSource(audiences))
	}
	if s.CanLogIn() {
		routes := &corev1.ConfigMapVolumeSource{Optional: new(true)}
		routes.Name = names.RoutesVolume
		add(names.RoutesVolume, corev1.VolumeSource{ConfigMap: routes})
	}
	if f.usesSPIRE {
		add(names.SPIREVolume, corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: spiffeDriver, ReadOnly: new(true)}})
	}
	if f.hasCredentials {
		secret := &corev1.SecretVolumeSource{SecretName: s.CredentialsSecret.Value}
		add(names.CredentialsVolume, corev1.VolumeSource{Secret: secret})
	}
	return volumes
}

// irreplaceableVolumes decide whom the proxy trusts, what it may do, and what the app's hooks run.
var irreplaceableVolumes = []string{
	names.ProxyConfigVolume, names.NoTokenVolume, names.ClusterVolume, names.TokensVolume, names.HooksVolume,
}

// ownsVolume is true of the tokens of a proxy that the Pod arrived with. They follow its configuration, which is written afresh.
func (p *Plan) ownsVolume(name string) bool {
	return name == names.TokensVolume && p.existing.proxy != nil && p.otherUserOf(name) == nil
}

// checkVolumes judges each volume of the Pod that has the name of one of ours, and another source.
func (c *checker) checkVolumes() {
	for _, volume := range c.volumes {
		declared := c.pod.Volume(volume.Name)
		if declared == nil || declared.SameSource(volume.Volume) || c.ownsVolume(volume.Name) {
			continue
		}
		user := c.otherUserOf(volume.Name)
		switch {
		case slices.Contains(irreplaceableVolumes, volume.Name):
			c.notices.Refuse(notice.Notice{
				Code: codes.VolumeConflict,
				Cause: fmt.Sprintf("the Pod has its own volume named %s, which the sidecars would use in place of theirs",
					volume.Name),
				Fix: "rename your volume",
			})
		case user != nil:
			c.notices.Refuse(notice.Notice{
				Code: codes.VolumeConflict,
				Cause: fmt.Sprintf("container %.63q mounts its own volume named %s, "+
					"which the proxy would read as its configuration", user.Name, volume.Name),
				Fix: "rename your volume",
			})
		default:
			c.notices.Warn(notice.Notice{
				Code:  codes.VolumeOverride,
				Cause: fmt.Sprintf("the sidecars use the Pod's own volume %s in place of the standard one", volume.Name),
				Fix:   "remove the volume if that is not meant",
			})
		}
	}
}

// otherUserOf returns the first container besides the sidecars that uses a volume, or is about to, or nil.
func (p *Plan) otherUserOf(volume string) *patch.Container {
	for container := range p.pod.AllContainers() {
		if container.Origin == patch.FromAuthBridge {
			continue
		}
		if container.Uses(volume) || volume == names.CredentialsVolume && lacksCredentials(container) {
			return container
		}
	}
	return nil
}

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
