package gitops

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"sigs.k8s.io/yaml"
)

// parameters are what a generator gives the template for one Application.
type parameters struct {
	values map[string]any
	// isPartial is true if a generator that needs a cluster or a server would add more.
	isPartial bool
}

// applyApplicationSet makes the Applications, as Argo CD's ApplicationSet controller does.
func (a *applier) applyApplicationSet() {
	for _, at := range a.items("spec", "generators") {
		generator, _ := a.Field(at...).(map[string]any)
		all, err := a.generate(generator, at)
		for _, one := range all {
			err = cmp.Or(err, a.addApplication(one))
		}
		if err != nil {
			a.fail(err)
		}
	}
}

// variesOnlyInCluster reports whether its Applications differ in nothing but their metadata and their cluster.
func (a *applier) variesOnlyInCluster() bool {
	spec := field{"spec", "template", "spec"}
	actionsIn := func(at field) int { return strings.Count(fmt.Sprint(a.Field(at...)), "{{") }
	inCluster := actionsIn(spec.to("destination", "name")) + actionsIn(spec.to("destination", "server"))
	return actionsIn(spec) == inCluster && actionsIn(field{"spec", "templatePatch"}) == 0
}

func (a *applier) addApplication(p parameters) error {
	at := field{"spec", "template"}
	rendered, err := a.fillIn(a.Field(at...), p)
	fields, isMapping := rendered.(map[string]any)
	if err != nil || !isMapping {
		return cmp.Or(err, errors.New("it has no template"))
	}

	text, err := a.fillInText(a.Text("spec", "templatePatch"), p)
	var patch map[string]any
	if err := cmp.Or(err, yaml.Unmarshal([]byte(text), &patch), mergePatch(fields, patch)); err != nil {
		return fmt.Errorf("its templatePatch fails: %w", err)
	}
	application := a.With(fields, at...)
	application.SetAPIVersion(a.GetAPIVersion())
	application.SetKind("Application")
	application.SetNamespace(a.GetNamespace())
	a.applied.Objects = append(a.applied.Objects, application)
	return nil
}

// fillIn returns a copy of a value, in which each key and each text has gone through the template engine.
func (a *applier) fillIn(value any, p parameters) (any, error) {
	switch value := value.(type) {
	case string:
		return a.fillInText(value, p)
	case []any:
		filled := make([]any, len(value))
		for i, item := range value {
			var err error
			if filled[i], err = a.fillIn(item, p); err != nil {
				return nil, err
			}
		}
		return filled, nil
	case map[string]any:
		filled := map[string]any{}
		for key, item := range value {
			filledKey, keyErr := a.fillInText(key, p)
			filledItem, err := a.fillIn(item, p)
			if err := cmp.Or(keyErr, err); err != nil {
				return nil, err
			}
			filled[filledKey] = filledItem
		}
		return filled, nil
	default:
		return value, nil
	}
}

var action = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

func (a *applier) usesGoTemplate() bool {
	return a.Field("spec", "goTemplate") == true
}

func (a *applier) fillInText(text string, p parameters) (string, error) {
	if !action.MatchString(text) {
		return text, nil
	}
	if !a.usesGoTemplate() {
		flat := flatten(p.values)
		return action.ReplaceAllStringFunc(text, func(tag string) string {
			if value, isKnown := flat[strings.TrimSpace(tag[2:len(tag)-2])]; isKnown {
				return value
			}
			if p.isPartial {
				return standIn(tag)
			}
			return tag
		}), nil
	}

	filled, err := a.execute(text, p)
	if err == nil || !p.isPartial {
		return filled, err
	}
	return action.ReplaceAllStringFunc(text, func(tag string) string {
		if filled, err := a.execute(tag, p); err == nil {
			return filled
		}
		return standIn(tag)
	}), nil
}

func (a *applier) execute(text string, p parameters) (string, error) {
	engine := template.New("template").Funcs(templateFunctions())
	for _, at := range a.items("spec", "goTemplateOptions") {
		// The engine panics on any other.
		if option := a.Text(at...); slices.Contains([]string{"missingkey=error", "missingkey=zero"}, option) {
			engine.Option(option)
		}
	}
	if p.isPartial {
		engine.Option("missingkey=error")
	}
	if _, err := engine.Parse(text); err != nil {
		return "", err
	}
	var filled strings.Builder
	err := engine.Execute(&filled, p.values)
	return filled.String(), err
}

// templateFunctions are Sprig's, less those that read this machine, and the two of Argo CD's own that templates often use.
var templateFunctions = sync.OnceValue(func() template.FuncMap {
	functions := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(functions, name)
	}
	functions["normalize"] = normalize
	functions["toYaml"] = func(value any) (string, error) {
		encoded, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(encoded), "\n"), err
	}
	return functions
})

var notInAName = regexp.MustCompile(`[^-a-z0-9.]`)

// normalize makes a text fit for the name of an object.
func normalize(text string) string {
	return strings.Trim(notInAName.ReplaceAllString(strings.ToLower(text), "-"), "-.")
}

// flatten names each value by its dotted path, as the templates without goTemplate and the selectors do.
func flatten(values map[string]any) map[string]string {
	flat := map[string]string{}
	var add func(prefix string, value any)
	add = func(prefix string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				add(prefix+key+".", item)
			}
		case []any:
			for i, item := range value {
				add(prefix+strconv.Itoa(i)+".", item)
			}
		default:
			flat[strings.TrimSuffix(prefix, ".")] = fmt.Sprint(value)
		}
	}
	add("", values)
	return flat
}
