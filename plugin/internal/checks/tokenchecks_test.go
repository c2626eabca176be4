package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTokenChecks(t *testing.T) {
	badIssuer := configMap("authbridge-config", keycloakSettings("i"))

	checkTable{
		check:          tokenChecksCheck,
		base:           []option{configured(proxySidecarConfig)},
		skippedWithout: append([]cluster.Source{cluster.SourceConfigMaps}, everyAgentSource...),
		cases: []checkCase{
			{name: "a sound ConfigMap", given: []option{weatherAgent}},
			{
				name:       "an issuer in the values",
				given:      []option{configured(issuerConfig), weatherAgent, badIssuer},
				noEvidence: "no agent's sidecars",
			},
			{name: "the cluster as the issuer", given: []option{configured(), weatherAgent, badIssuer}, noEvidence: "no agent's sidecars"},
			{
				name:  "the built-in proxy with client credentials",
				given: []option{configured("auth: {operatorCredentials: true}"), weatherAgent, badIssuer},
				want: []expected{{
					code:     codes.InvalidIssuer,
					severity: finding.Error,
					object:   "ConfigMap team1/authbridge-config",
					message:  `its ISSUER is "i"`,
					fix:      "plain http or https URLs",
				}},
			},
			{name: "no proxy", given: []option{proxylessAgent, badIssuer}, noEvidence: "no agent's sidecars"},
			{name: "no agents", given: []option{badIssuer}, noEvidence: "no agent's sidecars"},
			{
				name:       "a missing ConfigMap is left to its own check",
				given:      []option{weatherAgent, withoutConfigMaps},
				noEvidence: "authbridge-config is missing",
			},
			{
				name:  "an issuer that is no URL, for two agents",
				given: []option{weatherAgent, agentDeployment(agentSpec{name: "news"}), badIssuer},
				want: []expected{{
					code:     codes.InvalidIssuer,
					severity: finding.Error,
					object:   "ConfigMap team1/authbridge-config",
					message:  `its ISSUER is "i"`,
					fix:      "plain http or https URLs",
					affected: []string{news, weather},
				}},
			},
			{
				name:  "future agents",
				given: []option{namespace("team1", `kagenti-enabled: "true"`), badIssuer},
				want: []expected{{
					code:     codes.InvalidIssuer,
					severity: finding.Warning,
					object:   "ConfigMap team1/authbridge-config",
					message:  "future agents",
					fix:      "plain http or https URLs",
				}},
			},
		},
	}.run(t)
}
