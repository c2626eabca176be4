package checks

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

var tokenChecksCheck = Check{
	Name:          "token-checks",
	Title:         "Token validation",
	needs:         append([]cluster.Source{cluster.SourceConfigMaps}, agentSources...),
	whyNoEvidence: noIssuerConfigMap,
	run:           checkTokenChecks,
}

// issuerConfigMaps maps each ConfigMap from which proxies take their issuer to the agents that read it.
func (in *input) issuerConfigMaps() map[types.NamespacedName]affectedAgents {
	readers := map[types.NamespacedName]affectedAgents{}
	for _, a := range in.agentsWithSidecars() {
		for _, needed := range sidecar.Needs(a.Next.Pod) {
			if needed.Name == names.PlatformConfigMap && needed.Key == proxyconfig.IssuerKey {
				configMap := a.InNamespace(needed.Name)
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
		data, exists := in.ConfigMaps[configMap]
		if !exists {
			continue
		}
		problem, isInvalid := sidecar.CheckPlatformConfigMap(data, affected.String())
		if !isInvalid {
			continue
		}
		f := finding.Finding{
			Code:     codes.InvalidIssuer,
			Severity: affected.severity(),
			Subject:  finding.About(kindConfigMap, configMap.Namespace, configMap.Name),
			Message:  problem.Cause,
			Fix:      problem.Fix,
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
		if _, hasKey := in.ConfigMaps[configMap][proxyconfig.IssuerKey]; !hasKey {
			missing = append(missing, configMap.String())
		}
	}
	if len(missing) > 0 {
		return "ConfigMap " + lists.Summarize(missing) + " is missing or incomplete"
	}
	return unlessFound(len(configMaps) > 0, "no agent's sidecars need a ConfigMap for this")
}
