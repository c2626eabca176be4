package patch

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// AddContainer adds an ordinary container, in the place that its rank gives it.
func (b *Builder) AddContainer(container EncodedContainer) {
	b.addByRank(&b.containers, container)
}

// AddInitContainer adds an init container or a native sidecar, in the place that its rank gives it.
func (b *Builder) AddInitContainer(container EncodedContainer) {
	b.addByRank(&b.initContainers, container)
}

func (b *Builder) addByRank(list *containerList, container EncodedContainer) {
	index := slices.IndexFunc(list.items, func(other *Container) bool {
		return other.Rank > container.Rank
	})
	if index < 0 {
		index = len(list.items)
		b.appendItem(list.pointer, index, container.JSON)
	} else {
		b.SetField(list.pointer+"/"+strconv.Itoa(index), container.JSON)
	}
	list.insertCopy(index, container.Container)
}

// MoveBefore puts a container directly ahead of another in the same list, if it is behind that one.
func (b *Builder) MoveBefore(container, other *Container) {
	list := container.list
	from := slices.Index(list.items, container)
	to := slices.Index(list.items, other)
	if from <= to {
		return
	}
	b.appendOperation("move", other.pointer(), "from", container.pointer())
	list.items = slices.Insert(slices.Delete(list.items, from, from+1), to, container)
}

// AddMissingVolume appends a volume, unless the Pod has one of that name.
func (b *Builder) AddMissingVolume(volume EncodedVolume) {
	if b.Volume(volume.Name) != nil {
		return
	}
	b.appendItem("/spec/volumes", len(b.Spec.Volumes), volume.JSON)
	b.Spec.Volumes = append(b.Spec.Volumes, volume.Volume)
}

// SetVolume is AddMissingVolume that replaces a volume with another source.
func (b *Builder) SetVolume(volume EncodedVolume) {
	index := slices.IndexFunc(b.Spec.Volumes, func(own Volume) bool { return own.Name == volume.Name })
	if index >= 0 && !b.Spec.Volumes[index].SameSource(volume.Volume) {
		b.replaceItem("/spec/volumes", index, volume.JSON)
		b.Spec.Volumes = slices.Clone(b.Spec.Volumes)
		b.Spec.Volumes[index] = volume.Volume
	}
	b.AddMissingVolume(volume)
}

// SetVolumeImage replaces the reference of the image volume at an index of Spec.Volumes.
func (b *Builder) SetVolumeImage(index int, image string) {
	b.SetField("/spec/volumes/"+strconv.Itoa(index)+"/image/reference", image)
}

// AddMissingPullSecret appends an image pull secret, unless the Pod lists it.
func (b *Builder) AddMissingPullSecret(name string) {
	secret := corev1.LocalObjectReference{Name: name}
	if slices.Contains(b.Spec.ImagePullSecrets, secret) {
		return
	}
	b.appendItem("/spec/imagePullSecrets", len(b.Spec.ImagePullSecrets), secret)
	b.Spec.ImagePullSecrets = append(b.Spec.ImagePullSecrets, secret)
}

// AddMissingTolerations appends each toleration whose key and effect the Pod's own do not cover.
func (b *Builder) AddMissingTolerations(wanted []corev1.Toleration) {
	for _, toleration := range wanted {
		covered := slices.ContainsFunc(b.Spec.Tolerations, func(own corev1.Toleration) bool {
			return own.Key == toleration.Key && (own.Effect == "" || own.Effect == toleration.Effect)
		})
		if !covered {
			b.appendItem("/spec/tolerations", len(b.Spec.Tolerations), toleration)
			b.Spec.Tolerations = append(b.Spec.Tolerations, toleration)
		}
	}
}

// DefaultFSGroup sets the Pod's fsGroup, unless it has one.
func (b *Builder) DefaultFSGroup(group int64) {
	switch {
	case b.Spec.SecurityContext == nil:
		b.SetField("/spec/securityContext", corev1.PodSecurityContext{FSGroup: &group})
	case b.Spec.SecurityContext.FSGroup == nil:
		b.SetField("/spec/securityContext/fsGroup", group)
	}
}

// SetServiceAccountName moves the Pod to another ServiceAccount.
func (b *Builder) SetServiceAccountName(name string) {
	b.SetField("/spec/serviceAccountName", name)
	b.Spec.ServiceAccountName = name
}

// SetAnnotation adds or replaces an annotation.
func (b *Builder) SetAnnotation(key, value string) {
	b.setEntry("/metadata/annotations", &b.Metadata.Annotations, key, value)
}

// AddMissingAnnotations adds the annotations that the Pod lacks.
func (b *Builder) AddMissingAnnotations(annotations map[string]string) {
	b.addMissingEntries("/metadata/annotations", &b.Metadata.Annotations, annotations)
}

// AddMissingNodeSelector adds the entries that the Pod's nodeSelector lacks.
func (b *Builder) AddMissingNodeSelector(selector map[string]string) {
	b.addMissingEntries("/spec/nodeSelector", &b.Spec.NodeSelector, selector)
}

func (b *Builder) addMissingEntries(pointer string, entries *map[string]string, wanted map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, set := (*entries)[key]; !set {
			b.setEntry(pointer, entries, key, wanted[key])
		}
	}
}

func (b *Builder) setEntry(pointer string, entries *map[string]string, key, value string) {
	if len(*entries) == 0 {
		b.SetField(pointer, struct{}{})
		*entries = map[string]string{}
	}
	b.setKey(pointer, key, value)
	(*entries)[key] = value
}

// SetImage replaces a container's image.
func (b *Builder) SetImage(container *Container, image string) {
	b.SetField(container.pointer()+"/image", image)
	container.Image = image
}

// AddMount appends a mount to a container.
func (b *Builder) AddMount(container *Container, mount corev1.VolumeMount) {
	b.appendItem(container.pointer()+"/volumeMounts", len(container.VolumeMounts), mount)
	container.VolumeMounts = append(container.VolumeMounts, mount)
}

// AddEnvFrom appends a source of variables to a container.
func (b *Builder) AddEnvFrom(container *Container, source corev1.EnvFromSource) {
	b.appendItem(container.pointer()+"/envFrom", len(container.EnvFrom), source)
	container.EnvFrom = append(container.EnvFrom, source)
}

// AddMissingEnv appends the variables that the container does not set itself.
func (b *Builder) AddMissingEnv(container *Container, variables ...EncodedVariable) {
	env := &container.Env
	env.Added = slices.Grow(env.Added, len(variables))
	pointer := container.pointer() + "/env"
	for _, variable := range variables {
		if !env.Has(variable.Name) {
			b.appendItem(pointer, len(env.Own)+len(env.Added), variable.JSON)
			env.Added = append(env.Added, variable.EnvVar)
		}
	}
}

// SetEnv gives a variable its value, in place of any that the container has.
func (b *Builder) SetEnv(container *Container, variable corev1.EnvVar) {
	env := &container.Env
	if current, found := env.Lookup(variable.Name); found && current == variable {
		return
	}
	// This copy leaves the Pod's own list alone.
	all := slices.Concat(env.Own, env.Added)
	for i := range all {
		if all[i].Name == variable.Name {
			b.replaceItem(container.pointer()+"/env", i, variable)
			all[i] = variable
		}
	}
	env.Own, env.Added = all[:len(env.Own)], all[len(env.Own):]
	b.AddMissingEnv(container, EncodeVariable(variable))
}

// ReplacePort replaces the declaration at an index of the container's Ports. A probe
// or lifecycle hook that names the old port gets its number, so that it still resolves.
func (b *Builder) ReplacePort(container *Container, index int, port corev1.ContainerPort) {
	old := container.Ports[index]
	oldName := intstr.FromString(old.Name)
	for _, call := range container.Calls() {
		if call.HTTPGet != nil && call.HTTPGet.Port == oldName {
			b.SetField(container.pointer()+call.pointer+"/httpGet/port", old.ContainerPort)
		}
		if call.TCPSocket != nil && call.TCPSocket.Port == oldName {
			b.SetField(container.pointer()+call.pointer+"/tcpSocket/port", old.ContainerPort)
		}
	}
	b.replaceItem(container.pointer()+"/ports", index, port)
	container.Ports = slices.Clone(container.Ports)
	container.Ports[index] = port
}
