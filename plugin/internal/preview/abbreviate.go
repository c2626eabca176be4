package preview

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The proxy's configuration is one line of JSON, in which a diff would show nothing.
// These functions unfold it. Their result is only for reading.

// unfoldAnnotation is for the proxy-sidecar profile.
func unfoldAnnotation(metadata map[string]any) {
	annotations, _ := metadata["annotations"].(map[string]any)
	if encoded, isSet := annotations[names.ProxyConfigAnnotation].(string); isSet {
		annotations[names.ProxyConfigAnnotation] = unfoldProxyConfig(encoded)
	}
}

// jsonVariables are those of the built-in proxy, and the one in which it rewrites the probes of Istio's agent.
var jsonVariables = []any{proxyconfig.Variable, proxyconfig.AppVariable, mesh.ProbersVariable}

// unfoldVariable is for the builtin profile.
func unfoldVariable(container map[string]any) {
	env, _ := container["env"].([]any)
	for _, item := range env {
		variable, _ := item.(map[string]any)
		if encoded, isSet := variable["value"].(string); isSet && slices.Contains(jsonVariables, variable["name"]) {
			variable["value"] = unfoldProxyConfig(encoded)
		}
	}
}

// unfoldProxyConfig writes the configuration as YAML, so that a changed setting is one changed line.
func unfoldProxyConfig(encoded string) string {
	var config map[string]any
	if err := kjson.Unmarshal([]byte(encoded), &config); err != nil {
		return encoded
	}
	if bundle, isSet, _ := unstructured.NestedString(config, "issuer", "caBundle"); isSet {
		// The field exists, so this cannot fail.
		_ = unstructured.SetNestedField(config, summarizeBundle(bundle), "issuer", "caBundle")
	}
	// This depth puts each small value of the configuration on one line.
	unfolded := encodeYAML(yamlNode(config, containerFieldDepth-1))
	if strings.Count(unfolded, "\n") == 1 {
		return strings.TrimSpace(unfolded)
	}
	return unfolded
}

// summarizeBundle has a digest, so that a diff shows that the bundle changed.
func summarizeBundle(bundle string) string {
	certificates := report.Count(strings.Count(bundle, "-----BEGIN"), "certificate")
	digest := sha256.Sum256([]byte(bundle))
	return fmt.Sprintf("(%s with digest %x; see -o yaml)", certificates, digest[:4])
}
