package inject

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// Setting is one resolved setting, with the layer that decided it.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

const (
	fromBuiltIn = "built-in default"
	fromConfig  = "config.yaml"
	fromGates   = "feature gate"
)

type explanation []Setting

// add credits the last layer that sets the value. Layers go from low to high, and "" is one that does not.
func (e *explanation) add(name, value string, layers ...string) {
	slices.Reverse(layers)
	if value != "" {
		*e = append(*e, Setting{name, value, cmp.Or(cmp.Or(layers...), fromBuiltIn)})
	}
}

func layer(sets bool, name string) string {
	if sets {
		return name
	}
	return ""
}

// Explain lists the settings that Inject would use for the request.
func (in *Injector) Explain(req Request) []Setting {
	var e explanation
	d, selected := newDraft(req.Pod), in.addonsFor(req.Pod, req.Namespace)
	selected.annotate(d)
	meta, config, builtIn := &d.meta, &in.config, defaultConfig()
	_ = builtIn.validate() // for the parsed resources; the defaults have no problems
	s := in.resolve(req, meta, new(notices))
	annotation := func(key string) string {
		if at := slices.IndexFunc(selected, func(a *addon) bool { return a.Annotations[key] != "" && a.Annotations[key] == meta.Annotations[key] }); at >= 0 {
			return "add-on " + selected[at].Name
		}
		return layer(meta.Annotations[key] != "", "annotation "+key)
	}
	toolsOff := layer(meta.Labels[labelType] == "tool" && !in.gates.InjectTools, fromGates)
	label := func(key string, values ...string) string {
		return layer(slices.Contains(values, meta.Labels[key]), "label "+key)
	}

	e.add("proxy", strconv.FormatBool(s.plan.proxy), layer(!config.Sidecars.EnvoyProxy.Enabled, fromConfig),
		label(labelProxy, "true", "false"), layer(!in.gates.EnvoyProxy, fromGates), toolsOff)
	e.add("spiffe-helper", strconv.FormatBool(s.plan.spire), layer(!config.Sidecars.SpiffeHelper.Enabled, fromConfig),
		label(labelSpiffeHelper, "true", "false"), label(labelSpire, "disabled"), layer(!in.gates.SpiffeHelper, fromGates), toolsOff)
	e.add("client registration", strconv.FormatBool(s.plan.registration),
		label(labelRegistration, "true", "false"), annotation(annotationCredentials), layer(!in.gates.ClientRegistration, fromGates), toolsOff)
	e.add("combined sidecar", strconv.FormatBool(s.plan.combined), layer(in.gates.CombinedSidecar, fromGates))
	e.add("native sidecars", strconv.FormatBool(s.plan.native), layer(!config.NativeSidecars, fromConfig), annotation(annotationNative))
	e.add("credentials Secret", s.credentialsSecret, annotation(annotationCredentials))
	if config.FSGroup != nil {
		e.add("fsGroup", fmt.Sprint(*config.FSGroup), fromConfig)
	}
	if s.plan.proxy {
		e.add("outbound ports excluded", s.plan.outboundExclude, layer(len(config.Proxy.outboundExclude) > 0, fromConfig), annotation(annotationOutboundExclude))
		e.add("inbound ports excluded", s.plan.inboundExclude, fromConfig, annotation(annotationInboundExclude))
		e.add("paths without a token", s.plan.bypassPaths, annotation(annotationBypassPaths))
	}
	for _, sidecar := range in.render(s.plan).sidecars {
		id := sidecar.view.sidecar
		image := *config.Images.of(id)
		mirrored := in.MirrorOf(image).Target
		e.add(sidecarNames[id]+" image", cmp.Or(mirrored, image), layer(image != *builtIn.Images.of(id), fromConfig), layer(mirrored != "", "mirror"))
		for i, setting := range overridable {
			quantity := func(r corev1.ResourceRequirements) string {
				if q, set := side(r, setting.limit)[setting.resource]; set {
					return q.String()
				}
				return "none"
			}
			e.add(sidecarNames[id]+strings.ReplaceAll(setting.suffix, "-", " "), quantity(s.plan.resources[id].over(config.requirements[id])),
				layer(quantity(config.requirements[id]) != quantity(builtIn.requirements[id]), fromConfig), annotation(resourceAnnotations[id][i]))
		}
	}
	in.explainAppEnv(req, s, selected, &e)
	for _, a := range selected {
		e.add("add-on", a.Name, fromConfig)
	}
	if config.Mirror.active() {
		e.add("mirror every image", strconv.FormatBool(config.Mirror.mirrorsWholePod(req.Namespace)), fromConfig)
	}
	return e
}

func (in *Injector) explainAppEnv(req Request, s settings, selected addons, e *explanation) {
	// What the defaults alone would give tells the two layers apart.
	defaults := in.appEnv(req.Workload.Top().Name, v1alpha1.AgentRuntimeSpec{})
	for _, f := range s.appEnv {
		var variable corev1.EnvVar
		_ = json.Unmarshal(f.encoded, &variable) // we encoded it
		byDefault := slices.ContainsFunc(defaults, func(d envFragment) bool { return bytes.Equal(d.encoded, f.encoded) })
		source := cmp.Or(layer(!byDefault, "AgentRuntime "+s.runtime), fromConfig)
		for _, a := range selected {
			switch at := slices.IndexFunc(a.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }); {
			case at >= 0 && len(a.Containers) == 0:
				variable.Value, source = cmp.Or(a.Env[at].Value, "a reference"), "add-on "+a.Name
			case at >= 0:
				e.add(variable.Name, cmp.Or(a.Env[at].Value, "a reference")+", on "+strings.Join(a.Containers, ", "), "add-on "+a.Name)
			}
		}
		e.add(variable.Name, variable.Value, source)
		// An injected Pod has every variable, and does not show which were its own.
		for _, c := range req.Pod.fields.Spec.Containers {
			if c.Env.has(variable.Name) && req.Pod.fields.Metadata.Annotations[StatusAnnotation] == "" {
				e.add(variable.Name, "its own, on container "+c.Name, "the Pod")
			}
		}
	}
}
