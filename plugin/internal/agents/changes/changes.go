// Package changes compares a Pod with the one that would replace it, and names what injection would do otherwise.
package changes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// Change is one thing that a new Pod would have otherwise. Its fields are the JSON output.
type Change struct {
	// Name says what changes, such as "authbridge-proxy image".
	Name string `json:"name"`
	// Old and New are "none" for what is added or removed.
	Old string `json:"old"`
	New string `json:"new"`
}

func (c Change) String() string {
	return c.Name + ": " + c.Old + " -> " + c.New
}

// maxValueLength is more than any image's name, and less than a script.
const maxValueLength = 300

func newChange(name, before, after string) Change {
	return Change{Name: name, Old: display(before), New: display(after)}
}

func display(value string) string {
	if len(value) > maxValueLength || strings.Contains(value, "\n") {
		digest := sha256.Sum256([]byte(value))
		return fmt.Sprintf("(%d bytes with digest %x)", len(value), digest[:4])
	}
	return cmp.Or(value, "none")
}

// Sorted returns the changes by name, each once.
func Sorted(all []Change) []Change {
	sorted := slices.SortedFunc(slices.Values(all), func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Old, b.Old), cmp.Compare(a.New, b.New))
	})
	return slices.Compact(sorted)
}

// Next is a workload's next Pod.
type Next struct {
	// Submitted is the Pod before injection, and Admitted after it. What differs between them is ours.
	Submitted *corev1.Pod
	Admitted  *corev1.Pod
}

// Between returns what injection gives the next Pod otherwise than it gave an earlier one.
// A change of profile or of sidecars stands for all that follows from it.
func Between(old *corev1.Pod, next Next) []Change {
	return BetweenPredicted(Next{Admitted: old}, next)
}

// BetweenPredicted is Between for an earlier Pod of which it is known what it had before injection.
func BetweenPredicted(earlier, next Next) []Change {
	old := withDirectCalls(earlier.Admitted)
	next = Next{Submitted: withDirectCalls(next.Submitted), Admitted: withDirectCalls(next.Admitted)}
	oldExposure := sidecar.ExposureOf(old)
	newExposure := sidecar.ExposureOf(next.Admitted)
	oldSidecars := strings.Join(slices.Sorted(slices.Values(oldExposure.Sidecars)), ", ")
	newSidecars := strings.Join(slices.Sorted(slices.Values(newExposure.Sidecars)), ", ")
	if before, after := workloads.ProfileOf(old, oldExposure), workloads.ProfileOf(next.Admitted, newExposure); before != after {
		return append([]Change{newChange("profile", before, after)}, moveOfIssuer(oldExposure, newExposure)...)
	}

	c := comparison{
		old:       factsOf(old),
		submitted: factsOf(next.Submitted),
		admitted:  factsOf(next.Admitted),
		oldPod:    old,
		sidecars:  oldExposure.Sidecars,
		mesh:      oldExposure.Mesh,
	}
	found := OfAccount(old, next)
	oldAddons := strings.Join(workloads.StatusOf(old).Addons, ", ")
	newAddons := strings.Join(workloads.StatusOf(next.Admitted).Addons, ", ")
	if oldSidecars != newSidecars {
		found = append(found, newChange("sidecars", oldSidecars, newSidecars))
		c.onlySettings = true
	}
	if oldAddons != newAddons {
		found = append(found, newChange("add-ons", oldAddons, newAddons))
		c.onlySettings = true
	}

	found = append(found, c.added()...)
	if earlier.Submitted != nil {
		oldSubmitted := factsOf(withDirectCalls(earlier.Submitted))
		return Sorted(append(found, c.removed(func(at key) bool { return oldSubmitted[at] != c.old[at] })...))
	}
	found = append(found, c.removed(c.wasOurs)...)
	if len(found) == 0 && oldAddons != "" {
		found = c.removed(c.mayBeFromAddon)
	}
	return Sorted(found)
}

// moveOfIssuer finds the one result of a change of profile that locks callers out:
// an empty issuer means the cluster under builtin, and the namespace's ConfigMap under the others.
func moveOfIssuer(before, after sidecar.Exposure) []Change {
	const name, other = string(kindProxyConfig) + " issuer", "another issuer"
	switch {
	case (before.Proxy != nil || before.HasRetiredProxy) && trustsCluster(after):
		return []Change{newChange(name, other, clusterIssuer)}
	case trustsCluster(before) && after.Profile == names.ProxySidecarProfile:
		return []Change{newChange(name, clusterIssuer, other)}
	default:
		return nil
	}
}

func trustsCluster(exposure sidecar.Exposure) bool {
	return exposure.Builtin != nil && exposure.Builtin.Issuer.Cluster != nil
}

// Edits is Between for a Pod that has the current revision. Any other difference is then the work of
// another webhook, so this compares only what someone can change in a running Pod.
func Edits(before, after sidecar.Exposure) []Change {
	var found []Change
	// The built-in proxy's configuration is a variable, which nobody can change in a Pod.
	if before.Profile == names.ProxySidecarProfile && before.ProxyConfig != after.ProxyConfig {
		found = append(found, newChange(string(kindProxyConfig), "edited in the Pod", "as the values say"))
	}
	if before.Proxy != nil && after.Proxy != nil && !isCopyOf(before.Proxy.Image, after.Proxy.Image) {
		found = append(found, newChange(after.Proxy.Name+" image", before.Proxy.Image, after.Proxy.Image))
	}
	return found
}

// isCopyOf goes by the digest, or else by the last part of the name with its tag. A webhook that mirrors or pins images keeps those.
func isCopyOf(image, original string) bool {
	version := original[strings.LastIndexAny(original, "/@")+1:]
	return strings.HasSuffix(image, version) || strings.Contains(image, version+"@")
}

// OfAccount covers the move to the workload's own ServiceAccount, and the end of it, which no revision records.
func OfAccount(old *corev1.Pod, next Next) []Change {
	accountOf := func(pod *corev1.Pod) string { return cmp.Or(pod.Spec.ServiceAccountName, "default") }
	before := accountOf(old)
	after := accountOf(next.Admitted)
	_, workload, _ := strings.Cut(workloads.StatusOf(old).Workload, "/")
	willBeMoved := after != accountOf(next.Submitted)
	wasMoved := after == "default" && before == workload
	if before == after || !willBeMoved && !wasMoved {
		return nil
	}
	return []Change{newChange("ServiceAccount", before, after)}
}

// Tally counts the workloads that each change reaches.
type Tally map[Change]int

// Add counts the changes of one workload.
func (t Tally) Add(ofWorkload []Change) {
	for _, change := range ofWorkload {
		t[change]++
	}
}

// ByReach returns the changes, first those that reach the most workloads.
func (t Tally) ByReach() []Change {
	sorted := Sorted(slices.Collect(maps.Keys(t)))
	slices.SortStableFunc(sorted, func(a, b Change) int { return cmp.Compare(t[b], t[a]) })
	return sorted
}
