package agents

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

var tokenChecksCheck = checks.Check{
	Name:          "token-checks",
	Title:         "Token validation",
	Needs:         append([]cluster.Source{cluster.SourceConfigMaps}, checks.AgentSources...),
	WhyNoEvidence: noIssuerConfigMap,
	Run:           checkTokenChecks,
}

// issuerConfigMaps maps each ConfigMap from which proxies take their issuer to the agents that read it.
func issuerConfigMaps(in *checks.Input) map[types.NamespacedName]checks.Affected {
	readers := map[types.NamespacedName]checks.Affected{}
	for _, a := range in.AgentsWithSidecars() {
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
func checkTokenChecks(in *checks.Input) finding.List {
	found := in.UnobservedAgents()
	for configMap, affected := range issuerConfigMaps(in) {
		data, exists := in.ConfigMaps[configMap]
		if !exists {
			continue
		}
		problem, isInvalid := sidecar.CheckPlatformConfigMap(data, affected.String())
		if !isInvalid {
			continue
		}
		f := finding.New(codes.InvalidIssuer, finding.About(kindConfigMap, configMap.Namespace, configMap.Name), problem.Cause).
			WithSeverity(affected.Severity()).
			WithFix(problem.Fix)
		found.Add(f.WithAffected(affected.Subjects()))
	}
	return found
}

// noIssuerConfigMap keeps the check from passing while one is missing, since its agents have not been checked.
func noIssuerConfigMap(in *checks.Input) string {
	var missing []string
	configMaps := issuerConfigMaps(in)
	for configMap := range configMaps {
		if _, hasKey := in.ConfigMaps[configMap][proxyconfig.IssuerKey]; !hasKey {
			missing = append(missing, configMap.String())
		}
	}
	if len(missing) > 0 {
		return "ConfigMap " + lists.Summarize(missing) + " is missing or incomplete"
	}
	return checks.UnlessFound(len(configMaps) > 0, "no agent's sidecars need a ConfigMap for this")
}
