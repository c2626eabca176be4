package inject

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

// Setting is one resolved setting, with the layer that decided it.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

func settingOf(entry settings.Entry) Setting {
	return Setting{Name: entry.Name, Value: entry.Value, Source: entry.Source.String()}
}

// Explain lists the settings that Inject would use for the request. It runs the same first two steps.
func (in *Injector) Explain(request Request) []Setting {
	i := in.newInjection(request)
	i.resolve()
	// The variables of an add-on can conflict with ours.
	i.addAddons()

	var explained []Setting
	for _, entry := range slices.Concat(i.settings.Entries(), i.plan.Entries()) {
		explained = append(explained, settingOf(entry))
	}
	explained = append(explained, i.explainSidecars()...)
	for _, variable := range i.settings.AppEnv {
		explained = append(explained, i.explainVariable(variable)...)
		explained = append(explained, i.explainConflicts(variable.Name)...)
	}

	configFile := settings.FromConfigFile.String()
	for _, override := range i.config.Variant.Applied {
		explained = append(explained, Setting{Name: "override", Value: override, Source: configFile})
	}
	for _, addon := range i.addons {
		explained = append(explained, Setting{Name: "add-on", Value: addon.Name, Source: configFile})
	}
	if in.mirror.Enabled() {
		wholePod := strconv.FormatBool(in.mirror.CoversWholePod(request.Namespace))
		explained = append(explained, Setting{Name: "mirror every image", Value: wholePod, Source: configFile})
	}
	return explained
}

// explainSidecars lists the image and the resources of each sidecar.
func (i *injection) explainSidecars() []Setting {
	var explained []Setting
	for _, container := range i.plan.Containers() {
		imageEntry, resources := i.settings.SidecarEntries(container)
		image := settingOf(imageEntry)
		if target := i.injector.MirrorOf(image.Value).Target; target != "" {
			image.Value = target
			image.Source = "mirror"
		}
		explained = append(explained, image)
		for _, entry := range resources {
			explained = append(explained, settingOf(entry))
		}
	}
	return explained
}

// explainVariable lists a variable for the app's containers, with the add-ons and containers that set it first.
func (i *injection) explainVariable(variable settings.Entry) []Setting {
	var explained []Setting
	variable.Value = patch.EscapeReferences(variable.Value)

	for _, addon := range i.addons {
		index := slices.IndexFunc(addon.Env, func(own corev1.EnvVar) bool {
			return own.Name == variable.Name
		})
		if index < 0 {
			continue
		}
		fromAddon := settings.Entry{
			Name:   variable.Name,
			Value:  cmp.Or(addon.Env[index].Value, "a reference"),
			Source: settings.FromAddon(addon.Name),
		}
		if len(addon.Containers) == 0 {
			variable = fromAddon
			continue
		}
		fromAddon.Value += ", on " + strings.Join(addon.Containers, ", ")
		explained = append(explained, settingOf(fromAddon))
	}
	explained = append(explained, settingOf(variable))

	// An injected Pod has every variable, and does not show which were its own.
	submitted := i.request.Pod
	if submitted.Metadata.Annotations[names.StatusAnnotation] != "" {
		return explained
	}
	for _, container := range submitted.Spec.Containers {
		if container.Env.Has(variable.Name) {
			explained = append(explained, Setting{
				Name:   variable.Name,
				Value:  "its own, on container " + container.Name,
				Source: settings.FromPod.String(),
			})
		}
	}
	return explained
}

// explainConflicts lists the containers that addAppEnv leaves without the variable.
func (i *injection) explainConflicts(name string) []Setting {
	var explained []Setting
	for container := range i.pod.AppContainers() {
		conflicting := i.settings.ConflictingVariable(name, container)
		if conflicting == "" || container.Env.Has(name) {
			continue
		}
		explained = append(explained, Setting{
			Name:   name,
			Value:  "left out of container " + container.Name + ", which has " + conflicting,
			Source: settings.FromPod.String(),
		})
	}
	return explained
}
