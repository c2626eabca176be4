package addon

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/problem"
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
	return overlap(a.Namespaces, b.Namespaces) && !excludes(a.selector, b.selector) && !excludes(b.selector, a.selector)
}

// overlap treats an empty list as everything.
func overlap(a, b []string) bool {
	return len(a) == 0 || len(b) == 0 || sets.New(a...).HasAny(b...)
}

// excludes reports whether a narrows some label down to values that b rejects.
func excludes(a, b labels.Selector) bool {
	requirements, _ := a.Requirements()
	for _, requirement := range requirements {
		candidates := satisfying(requirement)
		anyAccepted := slices.ContainsFunc(candidates, func(candidate labels.Set) bool {
			return acceptsLabel(b, requirement.Key(), candidate)
		})
		if len(candidates) > 0 && !anyAccepted {
			return true
		}
	}
	return false
}

// satisfying lists every state of the label that meets the requirement, or nothing when there is no end to them.
func satisfying(requirement labels.Requirement) []labels.Set {
	var candidates []labels.Set
	switch requirement.Operator() {
	case selection.DoesNotExist:
		candidates = append(candidates, labels.Set{})
	case selection.Equals, selection.In:
		for _, value := range requirement.ValuesUnsorted() {
			candidates = append(candidates, labels.Set{requirement.Key(): value})
		}
	}
	return candidates
}

// acceptsLabel looks only at what the selector requires of one key.
func acceptsLabel(selector labels.Selector, key string, candidate labels.Set) bool {
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if requirement.Key() == key && !requirement.Matches(candidate) {
			return false
		}
	}
	return true
}

// podValues maps each thing that the add-on sets on the Pod, as a message names it, to its value.
func (a *Addon) podValues() map[string][]byte {
	values := map[string][]byte{}
	for _, container := range slices.Concat(a.encoded.initContainers, a.encoded.nativeSidecars) {
		values["container "+container.Fields.Name] = container.JSON
	}
	for _, volume := range a.encoded.volumes {
		values["volume "+volume.Fields.Name] = volume.JSON
	}
	for key, value := range a.Annotations {
		values["annotation "+key] = []byte(value)
	}
	for key, value := range a.NodeSelector {
		values["nodeSelector "+key] = []byte(value)
	}
	for _, toleration := range a.Tolerations {
		values["toleration "+toleration.Key+":"+string(toleration.Effect)] = podpatch.Marshal(toleration)
	}
	return values
}

// containerValues is podValues for what the add-on sets on containers.
func (a *Addon) containerValues() map[string][]byte {
	values := map[string][]byte{}
	for _, variable := range a.encoded.env {
		values["variable "+variable.Fields.Name] = variable.JSON
	}
	for _, mount := range a.encoded.mounts {
		values["the mount at "+path.Clean(mount.Fields.MountPath)] = mount.JSON
	}
	for name, quantity := range a.DefaultResources.Requests {
		values["the "+string(name)+" request"] = []byte(quantity.String())
	}
	for name, quantity := range a.DefaultResources.Limits {
		values["the "+string(name)+" limit"] = []byte(quantity.String())
	}
	return values
}
