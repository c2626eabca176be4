package testenv

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ParseManifest decodes the YAML documents of a manifest, and skips the empty ones.
func ParseManifest(manifest string) ([]*unstructured.Unstructured, error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	var objects []*unstructured.Unstructured
	for {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// Apply creates or updates each object of a manifest with server-side apply, and returns them as stored.
// The namespace is for the objects that name none.
func (c *Cluster) Apply(ctx context.Context, namespace, manifest string) ([]*unstructured.Unstructured, error) {
	objects, err := ParseManifest(manifest)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		configuration := client.ApplyConfigurationFromUnstructured(object)
		if err := c.Client.Apply(ctx, configuration, client.FieldOwner("testenv"), client.ForceOwnership); err != nil {
			return nil, fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return objects, nil
}
