package changes

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// comparison has the facts of an old Pod, and of the next one before and after injection.
type comparison struct {
	old       facts
	submitted facts
	admitted  facts

	oldPod *corev1.Pod
	// sidecars and mesh are those of the old Pod.
	sidecars []string
	mesh     *mesh.Sidecar
	// onlySettings leaves out the containers, volumes and mounts, which come and go with a sidecar or an add-on.
	onlySettings bool
}

// added returns what injection now sets, and the old Pod lacks or has otherwise.
func (c *comparison) added() []Change {
	var found []Change
	for at, value := range c.admitted {
		if value != c.submitted[at] && value != c.old[at] && c.isWorthNaming(at) {
			found = append(found, newChange(c.nameOf(at), c.old[at], value))
		}
	}
	return found
}

// removed returns what only the old Pod has. Others edit a Pod too, so isOurs says which of that counts.
func (c *comparison) removed(isOurs func(key) bool) []Change {
	var found []Change
	for at, value := range c.old {
		if c.admitted[at] == "" && c.isWorthNaming(at) && isOurs(at) {
			found = append(found, newChange(c.nameOf(at), value, ""))
		}
	}
	return found
}

// isWorthNaming is false for the fields of a container that is added or removed as a whole.
func (c *comparison) isWorthNaming(at key) bool {
	isInBoth := c.old.hasContainer(at.container) && c.admitted.hasContainer(at.container)
	switch at.kind {
	case kindContainer:
		return isInBoth || !c.onlySettings
	case kindVolume, kindMount:
		return !c.onlySettings && (at.container == "" || isInBoth)
	default:
		isOwnCall := c.submitted.hasContainer(at.container) && callField.MatchString(at.item)
		return at.container == "" || isInBoth && !isOwnCall
	}
}

// callField matches a probe or a hook. Injection only relays those of the app, and writes their defaults out.
var callField = regexp.MustCompile(`^(\w+Probe|lifecycle)\.`)

// nameOf calls each of the app's containers "app", so that many workloads share one change.
func (c *comparison) nameOf(at key) string {
	owner := at.container
	if c.submitted.hasContainer(owner) && !slices.Contains(c.sidecars, owner) {
		owner = "app"
	}
	word := string(at.kind)
	if at.kind == kindResource || at.kind == kindField {
		word = ""
	}
	return strings.Join(strings.Fields(owner+" "+word+" "+at.item), " ")
}

// appVariables are all that injection can give the app's containers, apart from those of add-ons.
// It leaves out the variables of a moved port, which an app often sets itself.
var appVariables = slices.DeleteFunc(slices.Concat(settings.AppVariables, sidecar.AppVariables), func(name string) bool {
	return slices.Contains(movedPortVariables, name)
})

// movedPortVariables tell the app where to listen once the proxy has taken its port.
var movedPortVariables = []string{names.PortVariable, names.HostVariable}

// wasOurs reports whether injection is the likely source of a fact of the old Pod.
func (c *comparison) wasOurs(at key) bool {
	onSidecar := slices.Contains(c.sidecars, at.container)
	switch at.kind {
	case kindProxyConfig:
		return true
	case kindAnnotation:
		return at.item == names.OriginalImagesAnnotation
	case kindEnv:
		return onSidecar && !c.isOnAppToo(at) || !onSidecar && slices.Contains(appVariables, at.item)
	case kindMount:
		return onSidecar && !c.isOnAppToo(at) && !isTokenMount(at)
	case kindResource:
		// A LimitRange records the containers to which it has given defaults.
		return onSidecar && !strings.Contains(c.oldPod.Annotations["kubernetes.io/limit-ranger"], "container "+at.container)
	default:
		// OpenShift gives every Pod an fsGroup.
		return at == fsGroupKey && c.oldPod.Annotations["openshift.io/scc"] == ""
	}
}

// isOnAppToo recognises the work of a webhook that edits every container, as those for cloud identities do.
func (c *comparison) isOnAppToo(at key) bool {
	return slices.ContainsFunc(c.oldPod.Spec.Containers, func(container corev1.Container) bool {
		onApp := key{container: container.Name, kind: at.kind, item: at.item}
		return !slices.Contains(c.sidecars, container.Name) && c.old[onApp] == c.old[at]
	})
}

// mayBeFromAddon is the last resort, since nothing records which parts of a Pod came from an add-on.
func (c *comparison) mayBeFromAddon(at key) bool {
	if c.mesh.Owns(at.container) {
		return false
	}
	switch at.kind {
	case kindContainer, kindEnv:
		return true
	case kindMount:
		return !isTokenMount(at)
	case kindField:
		if at.container != "" {
			// The app's own would be in the template, and the API server gives these three no default.
			return !c.submitted.hasContainer(at.container) && slices.Contains([]string{"command", "args", "workingDir"}, at.item)
		}
		return strings.HasPrefix(at.item, "nodeSelector.")
	default:
		return false
	}
}

func isTokenMount(at key) bool {
	return at.item == names.TokenMountPath
}
