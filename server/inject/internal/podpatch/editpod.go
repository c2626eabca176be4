package podpatch

import (
	stdjson "encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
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
		return other.Rank > container.Fields.Rank
	})
	if index < 0 {
		index = len(list.items)
	}
	b.patch.insert(list.pointer, len(list.items), index, container.JSON)
	list.insertCopy(index, container.Fields)
}

// AddVolume appends a volume.
func (b *Builder) AddVolume(volume EncodedVolume) {
	b.patch.push("/spec/volumes", len(b.Spec.Volumes), volume.JSON)
	if len(b.Spec.Volumes) == cap(b.Spec.Volumes) {
		b.Spec.Volumes = slices.Grow(b.Spec.Volumes, roomForMore)
	}
	b.Spec.Volumes = append(b.Spec.Volumes, volume.Fields)
}

// SetVolumeImage replaces the reference of the image volume at an index of Spec.Volumes.
func (b *Builder) SetVolumeImage(index int, image string) {
	b.patch.add("/spec/volumes/"+strconv.Itoa(index)+"/image/reference", Marshal(image))
}

// AddMissingPullSecret appends an image pull secret, unless the Pod lists it.
func (b *Builder) AddMissingPullSecret(name string) {
	secret := Reference{Name: name}
	if slices.Contains(b.Spec.ImagePullSecrets, secret) {
		return
	}
	b.patch.push("/spec/imagePullSecrets", len(b.Spec.ImagePullSecrets), Marshal(secret))
	b.Spec.ImagePullSecrets = append(b.Spec.ImagePullSecrets, secret)
}

// AddMissingTolerations appends each toleration whose key and effect the Pod's own do not cover.
func (b *Builder) AddMissingTolerations(wanted []corev1.Toleration) {
	if len(wanted) == 0 {
		return
	}
	var tolerations []corev1.Toleration
	_ = stdjson.Unmarshal(b.Spec.Tolerations, &tolerations) // an absent list is an empty one

	for _, toleration := range wanted {
		covered := slices.ContainsFunc(tolerations, func(own corev1.Toleration) bool {
			return own.Key == toleration.Key && (own.Effect == "" || own.Effect == toleration.Effect)
		})
		if !covered {
			b.patch.push("/spec/tolerations", len(tolerations), Marshal(toleration))
			tolerations = append(tolerations, toleration)
		}
	}
	b.Spec.Tolerations = Marshal(tolerations)
}

// DefaultFSGroup sets the Pod's fsGroup, unless it has one.
func (b *Builder) DefaultFSGroup(group int64) {
	switch {
	case b.Spec.SecurityContext == nil:
		b.patch.add("/spec/securityContext", Marshal(corev1.PodSecurityContext{FSGroup: &group}))
	case b.Spec.SecurityContext.FSGroup == nil:
		b.patch.add("/spec/securityContext/fsGroup", Marshal(group))
	}
}

// SetServiceAccountName moves the Pod to another ServiceAccount.
func (b *Builder) SetServiceAccountName(name string) {
	b.patch.add("/spec/serviceAccountName", Marshal(name))
	b.Spec.ServiceAccountName = name
}

// SetField adds or replaces a field that the Builder has no view of.
func (b *Builder) SetField(pointer string, value any) {
	b.patch.add(pointer, Marshal(value))
}

// SetAnnotation adds or replaces an annotation.
func (b *Builder) SetAnnotation(key, value string) {
	b.setEntry("/metadata/annotations", &b.Metadata.Annotations, &b.ownsAnnotations, key, value)
}

// AddMissingNodeSelector adds the entries that the Pod's nodeSelector lacks.
func (b *Builder) AddMissingNodeSelector(selector map[string]string) {
	for _, key := range missingKeys(b.Spec.NodeSelector, selector) {
		b.setEntry("/spec/nodeSelector", &b.Spec.NodeSelector, &b.ownsNodeSelector, key, selector[key])
	}
}

// missingKeys lists, in order, the keys of wanted that own lacks.
func missingKeys(own, wanted map[string]string) []string {
	var missing []string
	for key := range wanted {
		if _, set := own[key]; !set {
			missing = append(missing, key)
		}
	}
	slices.Sort(missing)
	return missing
}

// setEntry edits a map of the Pod. The first edit copies it, since the Pod's own is not ours to change.
func (b *Builder) setEntry(pointer string, entries *map[string]string, owned *bool, key, value string) {
	if len(*entries) == 0 {
		b.patch.add(pointer, []byte("{}"))
	}
	b.patch.setKey(pointer, key, encodeString(value))

	if !*owned {
		copied := make(map[string]string, len(*entries)+2)
		maps.Copy(copied, *entries)
		*entries = copied
		*owned = true
	}
	(*entries)[key] = value
}
