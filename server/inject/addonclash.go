package inject

import (
	"bytes"
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// reportClashes finds what two add-ons would set differently on one Pod.
func reportClashes(earlier, later *addon, report reporter) {
	if disjoint(earlier.Namespaces, later.Namespaces) || excludesPods(earlier.selector, later.selector) || excludesPods(later.selector, earlier.selector) {
		return
	}
	sameContainers := !disjoint(earlier.Containers, later.Containers)
	first, second := earlier.claims(sameContainers), later.claims(sameContainers)
	for _, what := range slices.Sorted(maps.Keys(second)) {
		if other, claimed := first[what]; claimed && !bytes.Equal(other, second[what]) {
			report("name", "add-ons %s and %s can select the same Pod, and differ on %s; make them agree, or their selectors exclude each other", earlier.Name, later.Name, what)
		}
	}
}

// disjoint treats an empty list as everything.
func disjoint(a, b []string) bool {
	return len(a) > 0 && len(b) > 0 && !slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// excludesPods is true when a narrows some label down to cases that b rejects.
func excludesPods(a, b labels.Selector) bool {
	narrowing, _ := a.Requirements()
	judging, _ := b.Requirements()
	return slices.ContainsFunc(narrowing, func(r labels.Requirement) bool {
		var cases []labels.Set
		switch r.Operator() {
		case selection.DoesNotExist:
			cases = []labels.Set{{}}
		case selection.Equals, selection.In:
			for _, value := range r.ValuesUnsorted() {
				cases = append(cases, labels.Set{r.Key(): value})
			}
		}
		return len(cases) > 0 && !slices.ContainsFunc(cases, func(set labels.Set) bool {
			return !slices.ContainsFunc(judging, func(other labels.Requirement) bool { return other.Key() == r.Key() && !other.Matches(set) })
		})
	})
}

// claims maps each thing that the add-on sets to its value.
func (a *addon) claims(withContainerSettings bool) map[string][]byte {
	claims := map[string][]byte{}
	for _, f := range slices.Concat(a.encoded.initContainers, a.encoded.nativeSidecars) {
		claims["container "+f.view.Name] = f.encoded
	}
	for _, f := range a.encoded.volumes {
		claims["volume "+f.view.Name] = f.encoded
	}
	for key, value := range a.Annotations {
		claims["annotation "+key] = []byte(value)
	}
	for key, value := range a.NodeSelector {
		claims["nodeSelector "+key] = []byte(value)
	}
	for _, t := range a.Tolerations {
		claims["toleration "+t.Key+":"+string(t.Effect)] = encode(t)
	}
	if !withContainerSettings {
		return claims
	}
	for _, f := range a.encoded.env {
		claims["variable "+f.view.Name] = f.encoded
	}
	for _, f := range a.encoded.mounts {
		claims["the mount at "+path.Clean(f.view.MountPath)] = f.encoded
	}
	for name, quantity := range a.DefaultResources.Requests {
		claims["the "+string(name)+" request"] = []byte(quantity.String())
	}
	for name, quantity := range a.DefaultResources.Limits {
		claims["the "+string(name)+" limit"] = []byte(quantity.String())
	}
	return claims
}
