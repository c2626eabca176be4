package agents

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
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
	found := slices.Concat(in.UnobservedAgents(), otherIssuerFindings(in))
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

// otherIssuerFindings finds the agents that trust another issuer than the one which the platform has named for their namespace.
func otherIssuerFindings(in *checks.Input) finding.List {
	var found finding.List
	type trust struct{ namespace, issuer string }
	trustOf := func(a *agents.Agent) trust { return trust{namespace: a.Namespace, issuer: in.IssuerOf(a.Next)} }
	for _, group := range lists.GroupBy(in.AgentsWithSidecars(), trustOf) {
		affected := checks.Affected(group)
		trusted := trustOf(group[0])
		named := in.ConfigMaps[group[0].InNamespace(names.PlatformConfigMap)][proxyconfig.IssuerKey]
		if named == "" || trusted.issuer == "" || trusted.issuer == named {
			continue
		}
		found.Add(finding.New(codes.IssuerDiffers, finding.About(kindConfigMap, trusted.namespace, names.PlatformConfigMap),
			fmt.Sprintf("it names the issuer %.200s, and the issuer of %s is %s, so they refuse its tokens", named, affected, trusted.issuer)).
			WithFix("delete the ConfigMap if it is left over; or give the agents with routes client credentials, " +
				"and set defaults.auth.issuer to the ConfigMap's issuer, for this namespace with an override").
			WithAffected(affected.Subjects()))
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
