package checks

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// contentViolation is a ConfigMap whose data breaks one of the engine's rules.
type contentViolation struct {
	finding.Finding
	affected affectedAgents
}

// contentViolations applies the engine's rules with that code to the ConfigMaps that exist.
// The caller decides the severity.
func (in *input) contentViolations(code finding.Code) []contentViolation {
	type ruledConfigMap struct {
		name types.NamespacedName
		need inject.Need
	}
	readers := map[ruledConfigMap]affectedAgents{}
	for _, a := range in.agentsWithSidecars() {
		for _, needed := range a.needs {
			if needed.Content != nil && needed.Content.Code == code {
				configMap := ruledConfigMap{name: a.inNamespace(needed.Name), need: needed}
				readers[configMap] = append(readers[configMap], a)
			}
		}
	}

	var violations []contentViolation
	for configMap, affected := range readers {
		data, exists := in.ConfigMaps[configMap.name]
		rule := configMap.need.Content
		message := rule.Violation(data, affected.String())
		if !exists || message == "" {
			continue
		}
		violations = append(violations, contentViolation{
			Finding: finding.Finding{
				Code:    code,
				Subject: finding.About(kindConfigMap, configMap.name.Namespace, configMap.name.Name),
				Message: message,
				Fix:     rule.Fix,
			},
			affected: affected,
		})
	}
	return violations
}
