package gitops

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// variables are those of a Flux Kustomization's postBuild.
type variables struct {
	values map[string]string
	// isPartial is true if a ConfigMap or Secret is missing, which may define any other.
	isPartial bool
}

// readVariables takes each substituteFrom in order, and then substitute.
func (a *applier) readVariables() variables {
	all := variables{values: map[string]string{}}
	for _, at := range a.items(a.tool.references...) {
		holder, found := a.findAt(a.Object, at)
		if !found {
			// It may also replace any value so far.
			for name := range all.values {
				all.values[name] = standIn(name)
			}
			all.isPartial = true
			continue
		}
		for name, entry := range entriesOf(holder) {
			all.values[name] = entry.text
			a.noteSecrets(holder, strings.ReplaceAll(entry.text, "\n", ""))
			if IsEncrypted(entry.text) {
				all.values[name] = standIn(name)
			}
		}
	}
	var inline map[string]string
	manifests.Decode(a.Object, &inline, &a.applied.Problems, "spec", "postBuild", "substitute")
	maps.Copy(all.values, inline)
	return all
}

func standIn(name string) string {
	return manifests.UnknownValue + "-" + normalize(name)
}

// substitute replaces the variables in the objects of a Kustomization.
func (a *applier) substitute(objects []manifests.Object) error {
	if a.Field("spec", "postBuild") == nil {
		return nil
	}
	// A Kustomization may apply the very ConfigMap that it takes variables from.
	for _, object := range objects {
		object.Build = a.Build
		a.remember(knownObject{Object: object, by: a})
	}
	all := a.readVariables()
	if len(all.values) == 0 && !all.isPartial && a.Text("spec", "postBuild", "substituteStrategy") != "Always" {
		return nil
	}
	for _, object := range objects {
		if err := a.substituteIn(object, all); err != nil {
			return fmt.Errorf("%s: %w", object.Subject().Object, err)
		}
	}
	return nil
}

// substituteIn changes the object in place. Flux substitutes in the YAML text, so a value can become a number or a list.
func (e *expansion) substituteIn(object manifests.Object, all variables) error {
	const switchKey = "kustomize.toolkit.fluxcd.io/substitute"
	if object.GetLabels()[switchKey] == "disabled" || object.GetAnnotations()[switchKey] == "disabled" {
		return nil
	}
	text, err := yaml.Marshal(object.Object)
	if err != nil || !bytes.Contains(text, []byte("$")) {
		return err
	}

	unknown := sets.New[string]()
	substituted, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, isDefined := all.values[name]
		hasDefault := func() bool {
			return bytes.Contains(text, []byte("${"+name+":")) || bytes.Contains(text, []byte("${"+name+"="))
		}
		// Without a default, some versions of Flux write nothing and others fail.
		if !isDefined && !hasDefault() {
			value = standIn(name)
		}
		if strings.Contains(value, manifests.UnknownValue) || !isDefined && all.isPartial {
			unknown.Insert(name)
		}
		return strings.ReplaceAll(value, "\n", ""), true
	})
	if err != nil {
		return fmt.Errorf("cannot substitute its variables: %w", err)
	}
	documents, problems := manifests.Documents("", []byte(substituted))
	if len(problems) > 0 || len(documents) != 1 {
		return errors.New("it is no longer valid YAML once its variables are substituted")
	}
	object.Object, _ = documents[0].Value.(map[string]any)
	if unknown.Len() > 0 {
		e.unknownVariables[object.Unstructured] = sets.List(unknown)
	}
	return nil
}

// withStandIns returns a copy of an object that no known Kustomization applies, in which every variable is unknown.
func (e *expansion) withStandIns(object manifests.Object) manifests.Object {
	// Substitution replaces the fields, and does not edit them.
	substituted := object.With(object.Object)
	if err := e.substituteIn(substituted, variables{isPartial: true}); err != nil {
		return object
	}
	return substituted
}

func (e *expansion) variableFindings(object manifests.Object) finding.List {
	names := e.unknownVariables[object.Unstructured]
	if len(names) == 0 {
		return nil
	}
	return finding.List{finding.NotChecked(object.Subject(), finding.InDoubt,
		"it uses variables of Flux whose values are not known: "+lists.Summarize(names),
		"add the Kustomization that applies it to the input, with each ConfigMap and Secret of its substituteFrom; "+
			"for a Secret, a decrypted copy or a stand-in")}
}
