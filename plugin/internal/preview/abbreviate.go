package preview

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// abbreviateMetadata unfolds the proxy's configuration in a Pod, which would swamp a diff. So would
// the scripts of the sidecars that it returns. The result is only for reading.
func abbreviateMetadata(pod map[string]any) (withScripts []string) {
	annotations, _, _ := unstructured.NestedStringMap(pod, "metadata", "annotations")
	status, err := inject.ParseStatus(annotations[names.StatusAnnotation])
	if err != nil {
		return nil
	}
	unfoldProxyConfig(pod, annotations[names.ProxyConfigAnnotation])
	return status.Sidecars
}

// unfoldProxyConfig writes the configuration as YAML, so that a changed setting is one changed line.
func unfoldProxyConfig(pod map[string]any, encoded string) {
	var config map[string]any
	if err := kjson.Unmarshal([]byte(encoded), &config); err != nil {
		return
	}
	// This depth puts each small value of the configuration on one line.
	text := encodeYAML(yamlNode(config, containerFieldDepth-1))
	// The annotations exist, so this cannot fail.
	_ = unstructured.SetNestedField(pod, text, "metadata", "annotations", names.ProxyConfigAnnotation)
}

// summarizeScripts replaces each script in a container's command. The digest lets a diff show that one changed.
func summarizeScripts(container map[string]any) {
	command, _ := container["command"].([]any)
	for i, argument := range command {
		script, _ := argument.(string)
		lines := strings.Count(script, "\n")
		if lines > 1 {
			digest := sha256.Sum256([]byte(script))
			command[i] = fmt.Sprintf("(a script of %d lines with digest %x; -o yaml shows it)", lines, digest[:4])
		}
	}
}
