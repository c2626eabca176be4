package addon

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	"github.com/kagenti/kagenti-webhook/server/inject/selectors"
)

// reportConflicts finds what two add-ons would set differently on one Pod.
func reportConflicts(earlier, later *Addon, at problem.Path) {
	if !canSelectOnePod(earlier, later) {
		return
	}
	first := earlier.podValues()
	second := later.podValues()
	if overlap(earlier.Containers, later.Containers) {
		maps.Copy(first, earlier.containerValues())
		maps.Copy(second, later.containerValues())
	}

	for _, what := range slices.Sorted(maps.Keys(second)) {
		firstValue, bothSetIt := first[what]
		if bothSetIt && !bytes.Equal(firstValue, second[what]) {
			at.Reportf("add-ons %s and %s can select the same Pod, and differ on %s; "+
				"make them agree, or their selectors exclude each other", earlier.Name, later.Name, what)
		}
	}
}

func canSelectOnePod(a, b *Addon) bool {
	return overlap(a.Namespaces, b.Namespaces) && selectors.CanOverlap(a.selector, b.selector)
}

// overlap treats an empty list as everything.
func overlap(a, b []string) bool {
	return len(a) == 0 || len(b) == 0 || sets.New(a...).HasAny(b...)
}

// podValues maps each thing that the add-on sets on the Pod, as a message names it, to its value.
func (a *Addon) podValues() map[string][]byte {
	values := map[string][]byte{}
	for _, container := range slices.Concat(a.encoded.initContainers, a.encoded.nativeSidecars) {
		values["container "+container.Name] = container.JSON
	}
	for _, volume := range a.Volumes {
		values["volume "+volume.Name] = patch.Marshal(volume)
	}
	for key, value := range a.Annotations {
		values["annotation "+key] = []byte(value)
	}
	for key, value := range a.NodeSelector {
		values["nodeSelector "+key] = []byte(value)
	}
	for _, toleration := range a.Tolerations {
		values["toleration "+toleration.Key+":"+string(toleration.Effect)] = patch.Marshal(toleration)
	}
	return values
}

// containerValues is podValues for what the add-on sets on containers.
func (a *Addon) containerValues() map[string][]byte {
	values := map[string][]byte{}
	for _, variable := range a.Env {
		values["variable "+variable.Name] = patch.Marshal(variable)
	}
	for _, mount := range a.VolumeMounts {
		values["the mount at "+path.Clean(mount.MountPath)] = patch.Marshal(mount)
	}
	for name, quantity := range a.DefaultResources.Requests {
		values["the "+string(name)+" request"] = []byte(quantity.String())
	}
	for name, quantity := range a.DefaultResources.Limits {
		values["the "+string(name)+" limit"] = []byte(quantity.String())
	}
	return values
}
