package inject

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// podVolume is a volume that the sidecars mount, always at the same path.
type podVolume struct {
	name     string
	path     string
	fragment volumeFragment
}

func newPodVolume(name, path string, source corev1.VolumeSource) podVolume {
	return podVolume{name, path, newFragment[volume](corev1.Volume{Name: name, VolumeSource: source})}
}

func configMapVolume(name, path string, isOptional *bool) podVolume {
	source := &corev1.ConfigMapVolumeSource{Optional: isOptional}
	source.Name = name
	return newPodVolume(name, path, corev1.VolumeSource{ConfigMap: source})
}

var (
	emptyDir     = corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	sharedData   = newPodVolume("shared-data", sharedPath, emptyDir)
	svidOutput   = newPodVolume("svid-output", "/opt", emptyDir)
	spireSocket  = newPodVolume("spire-agent-socket", "/spiffe-workload-api", corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: "csi.spiffe.io", ReadOnly: new(true)}})
	helperConfig = configMapVolume("spiffe-helper-config", "/etc/spiffe-helper", nil)
	envoyConfig  = configMapVolume("envoy-config", "/etc/envoy", nil)
	proxyRoutes  = configMapVolume("authproxy-routes", "/etc/authproxy", new(true))

	podVolumes = []podVolume{sharedData, svidOutput, spireSocket, helperConfig, envoyConfig, proxyRoutes}
)

func mounts(isReadOnly bool, volumes ...podVolume) (list []corev1.VolumeMount) {
	for _, v := range volumes {
		// The SPIFFE CSI driver serves only read-only mounts.
		list = append(list, corev1.VolumeMount{Name: v.name, MountPath: v.path, ReadOnly: isReadOnly || v.name == spireSocket.name})
	}
	return list
}

func readOnly(volumes ...podVolume) []corev1.VolumeMount { return mounts(true, volumes...) }
func writable(volumes ...podVolume) []corev1.VolumeMount { return mounts(false, volumes...) }

// credentialsVolume has a fixed name: a Secret's may be too long for a volume, or hold dots.
const credentialsVolume = "kagenti-client-credentials"

var credentialMounts = func() (list []mountFragment) {
	for _, file := range []string{clientIDFile, clientSecretFile} {
		list = append(list, newFragment[mount](corev1.VolumeMount{Name: credentialsVolume, MountPath: file, SubPath: path.Base(file), ReadOnly: true}))
	}
	return list
}()

// mountCredentials gives the operator's Secret to every container that mounts shared-data.
func mountCredentials(d *draft, notes *notices) {
	// The runtime creates a file for each subPath mount, which it cannot do under a
	// read-only /shared unless a container that started earlier has done so.
	filesExist := false
	for c := range d.all() {
		if !c.uses(sharedData.name) {
			continue
		}
		before := len(c.VolumeMounts)
		for _, f := range credentialMounts {
			if c.mountAt(f.view.MountPath) < 0 {
				d.addMount(c, f)
			}
		}
		at := c.mountAt(sharedPath)
		if at < 0 || c.VolumeMounts[at].Name != sharedData.name {
			continue
		}
		if c.VolumeMounts[at].ReadOnly && len(c.VolumeMounts) > before {
			switch {
			case c.sidecar != notOurs:
				d.makeWritable(c, at)
			case !filesExist:
				notes.refuse(codeSharedDataReadOnly, "remove readOnly from that mount; the credentials stay read-only",
					"container %q mounts %s read-only, so it could not start with the credentials mounted under it", c.Name, sharedPath)
			}
		}
		filesExist = filesExist || c.list.init
	}
}

func (c *container) mountAt(target string) int {
	return slices.IndexFunc(c.VolumeMounts, func(m mount) bool { return path.Join("/", m.MountPath) == target })
}

// addVolumes declares the volumes that the sidecars mount, and judges any that the Pod brought.
func addVolumes(d *draft, secret string, notes *notices) {
	needed := podVolumes
	if secret != "" {
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}
		needed = append(slices.Clip(needed), newPodVolume(credentialsVolume, "", source))
	}
	for i := range needed {
		v := &needed[i]
		var usedByUs bool
		var app *container
		for c := range d.all() {
			switch {
			case !c.uses(v.name):
			case c.sidecar != notOurs:
				usedByUs = true
			case app == nil:
				app = c
			}
		}
		switch declared := d.volume(v.name); {
		case !usedByUs && (app == nil || v.name != credentialsVolume):
		case declared == nil:
			d.addVolume(v.fragment)
		case declared.sameSource(&v.fragment.view):
		case v.name == sharedData.name:
			notes.refuse(codeSharedDataNotEmptyDir, "make it an emptyDir, or rename your volume",
				"volume %s is not an emptyDir, and AuthBridge would store credentials on it", v.name)
		case app != nil:
			notes.refuse(codeVolumeConflict, "rename your volume",
				"container %q mounts its own volume named %s, which AuthBridge would read as its configuration", app.Name, v.name)
		default:
			notes.warn(codeVolumeOverride, "remove the volume if that is not meant",
				"the sidecars use the Pod's own volume %s in place of the standard one", v.name)
		}
	}
}
