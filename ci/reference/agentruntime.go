package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const crdFile = "crds/agent.kagenti.dev_agentruntimes.yaml"

// agentRuntimePage returns the page of the fields under an AgentRuntime's spec.
func agentRuntimePage(root fs.FS) (string, error) {
	crdYAML, err := fs.ReadFile(root, crdFile)
	if err != nil {
		return "", err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(crdYAML, &crd); err != nil {
		return "", err
	}
	if len(crd.Spec.Versions) != 1 || crd.Spec.Versions[0].Schema == nil {
		return "", errors.New("the CRD must have exactly one version, with a schema")
	}

	var rows strings.Builder
	if err := writeFields(&rows, "", crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]); err != nil {
		return "", err
	}
	return render("agentruntime.md.tmpl", rows.String())
}

// writeFields writes a row for each field of an object, at any depth. The prefix is the object's path, with a final dot.
func writeFields(out io.Writer, prefix string, object apiextensionsv1.JSONSchemaProps) error {
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		path := prefix + name
		if field.Description == "" {
			return fmt.Errorf("spec.%s has no description", path)
		}

		fieldType, inner, innerPrefix := field.Type, field, path+"."
		if field.Items != nil {
			inner = *field.Items.Schema
			fieldType, innerPrefix = "[]"+inner.Type, path+"[]."
		}
		if slices.Contains(object.Required, name) {
			fieldType += ", required"
		}
		writeRow(out, path, fieldType, firstParagraph(field.Description))
		if err := writeFields(out, innerPrefix, inner); err != nil {
			return err
		}
	}
	return nil
}
