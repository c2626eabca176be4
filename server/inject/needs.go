package inject

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/profile"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/settings"
)

// Need is an object without which a Pod's sidecars cannot start: its Kind (ConfigMap, Secret or
// CSIDriver), its Name, a Key that it must have, the Fix for its absence, and a rule for its Content.
type Need = profile.Need

// Needs lists what the cluster must hold for the sidecars of an admitted Pod, which its status names.
func Needs(admitted *corev1.Pod, status Status) []Need {
	var sidecars []corev1.Container
	for _, container := range slices.Concat(admitted.Spec.InitContainers, admitted.Spec.Containers) {
		if slices.Contains(status.Sidecars, container.Name) {
			sidecars = append(sidecars, container)
		}
	}
	for _, candidate := range profile.All {
		if len(sidecars) > 0 && candidate.Contract().Name == cmp.Or(status.Profile, settings.Classic) {
			return candidate.Needs(admitted, sidecars)
		}
	}
	return nil
}

// NeededConfigMaps names every ConfigMap that Needs can return, so that a caller can read those and no others.
func NeededConfigMaps() []string {
	var names []string
	for _, each := range profile.All {
		names = append(names, each.Contract().ConfigMaps...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
