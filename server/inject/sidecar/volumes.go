package sidecar

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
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
	spireMount       = readOnlyMount(names.SPIREVolume, "/spiffe-workload-api")
	// noTokenMount keeps the ServiceAccount's token from the sidecars: the API server mounts none where a mount exists.
	noTokenMount = readOnlyMount(names.NoTokenVolume, names.TokenMountPath)
)

func readOnlyMount(volume, mountPath string) corev1.VolumeMount {
	return corev1.VolumeMount{Name: volume, MountPath: mountPath, ReadOnly: true}
}

// proxyVolumes returns the proxy's volumes, and its mounts of them.
func (f form) proxyVolumes(s *settings.Settings) (volumes []corev1.Volume, mounts []corev1.VolumeMount) {
	add := func(mount corev1.VolumeMount, source corev1.VolumeSource) {
		mounts = append(mounts, mount)
		volumes = append(volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	}

	if !f.isBuiltin() {
		annotation := &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['" + names.ProxyConfigAnnotation + "']"}
		files := []corev1.DownwardAPIVolumeFile{{Path: configFile, FieldRef: annotation}}
		add(proxyConfigMount, corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: files}})
	}
	add(noTokenMount, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	if f.isBuiltin() && s.TrustsCluster() {
		add(clusterMount, clusterVolumeSource())
	}
	if audiences := projectedAudiences(s); len(audiences) > 0 {
		add(tokensMount, tokensVolumeSource(audiences))
	}
	if f.hasCredentials {
		// Its volume comes last. Moving the mount there too would change the revision of running Pods.
		mounts = append(mounts, readOnlyMount(names.CredentialsVolume, sharedPath))
	}
	if s.CanLogIn() {
		routes := &corev1.ConfigMapVolumeSource{Optional: new(true)}
		routes.Name = names.RoutesVolume
		add(routesMount, corev1.VolumeSource{ConfigMap: routes})
	}
	if f.usesSPIRE {
		add(spireMount, corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: spiffeDriver, ReadOnly: new(true)}})
	}
	if f.hasCredentials {
		secret := &corev1.SecretVolumeSource{SecretName: s.CredentialsSecret.Value}
		volumes = append(volumes, corev1.Volume{Name: names.CredentialsVolume, VolumeSource: corev1.VolumeSource{Secret: secret}})
	}
	return volumes, mounts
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
