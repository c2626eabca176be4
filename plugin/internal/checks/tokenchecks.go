package checks

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

var tokenChecksCheck = Check{
	Name:          "token-checks",
	Title:         "Token validation",
	needs:         append([]snapshot.Source{snapshot.SourceConfigMaps}, agentSources...),
	whyNoEvidence: noIssuerConfigMap,
	run:           checkTokenChecks,
}

// issuerConfigMap is a ConfigMap from which proxies take their issuer, with the engine's rule for its data.
type issuerConfigMap struct {
	name types.NamespacedName
	need sidecar.Need
}

// issuerConfigMaps returns the agents that read each one.
func (in *input) issuerConfigMaps() map[issuerConfigMap]affectedAgents {
	readers := map[issuerConfigMap]affectedAgents{}
	for _, a := range in.agentsWithSidecars() {
		for _, needed := range a.needs {
			if needed.Content != nil {
				configMap := issuerConfigMap{name: a.inNamespace(needed.Name), need: needed}
				readers[configMap] = append(readers[configMap], a)
			}
		}
	}
	return readers
}

// checkTokenChecks finds each ConfigMap with which the proxy cannot check tokens.
func checkTokenChecks(in *input) finding.List {
	found := in.unobservedAgents()
	for configMap, affected := range in.issuerConfigMaps() {
		data, exists := in.ConfigMaps[configMap.name]
		if !exists {
			continue
		}
		message := configMap.need.Violation(data, affected.String())
		if message == "" {
			continue
		}
		f := finding.Finding{
			Code:     finding.InvalidIssuer,
			Severity: affected.severity(),
			Subject:  finding.About(kindConfigMap, configMap.name.Namespace, configMap.name.Name),
			Message:  message,
			Fix:      configMap.need.Content.Fix,
		}
		found.Add(f.WithAffected(affected.subjects()))
	}
	return found
}

// noIssuerConfigMap keeps the check from passing while one is missing, since its agents have not been checked.
func noIssuerConfigMap(in *input) string {
	var missing []string
	configMaps := in.issuerConfigMaps()
	for configMap := range configMaps {
		if _, hasKey := in.ConfigMaps[configMap.name][configMap.need.Key]; !hasKey {
			missing = append(missing, configMap.name.String())
		}
	}
	if len(missing) > 0 {
		return "ConfigMap " + summarize(missing) + " is missing or incomplete"
	}
	return unlessFound(len(configMaps) > 0, "no agent's sidecars need a ConfigMap for this")
}
