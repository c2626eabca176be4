package agents

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTokenChecks(t *testing.T) {
	badIssuer := ConfigMap("authbridge-config", KeycloakSettings("i"))
	differs := func(trusted string) []Expected {
		return []Expected{{
			Code: codes.IssuerDiffers, Severity: finding.Warning, Object: "ConfigMap team1/authbridge-config", Fix: "defaults.auth.issuer",
			Message: "https://keycloak.example/realms/a, and the issuer of Deployment/weather is " + trusted,
		}}
	}

	Table{
		Check:          tokenChecksCheck,
		Base:           []Option{Configured(ProxySidecarConfig)},
		SkippedWithout: append([]cluster.Source{cluster.SourceConfigMaps}, EveryAgentSource...),
		Cases: []Case{
			{Name: "a sound ConfigMap", Given: []Option{WeatherAgent}},
			{
				Name:       "the same issuer in the values",
				Given:      []Option{Configured(IssuerConfig), WeatherAgent, ConfigMap("authbridge-config", KeycloakSettings("https://issuer.example"))},
				NoEvidence: "no agent's sidecars",
			},
			{Name: "another issuer in the values", Given: []Option{Configured(IssuerConfig), WeatherAgent}, Want: differs("https://issuer.example")},
			{Name: "the cluster as the issuer", Given: []Option{Configured(), WeatherAgent}, Want: differs("the cluster")},
			{
				Name:  "the built-in proxy with client credentials",
				Given: []Option{Configured("auth: {operatorCredentials: true}"), WeatherAgent, badIssuer},
				Want: []Expected{{
					Code:     codes.InvalidIssuer,
					Severity: finding.Error,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  `its ISSUER is "i"`,
					Fix:      "plain http or https URLs",
				}},
			},
			{Name: "no proxy", Given: []Option{ProxylessAgent, badIssuer}, NoEvidence: "no agent's sidecars"},
			{Name: "no agents", Given: []Option{badIssuer}, NoEvidence: "no agent's sidecars"},
			{
				Name:       "a missing ConfigMap is left to its own check",
				Given:      []Option{WeatherAgent, WithoutConfigMaps},
				NoEvidence: "authbridge-config is missing",
			},
			{
				Name:  "an issuer that is no URL, for two agents",
				Given: []Option{WeatherAgent, AgentDeployment(AgentSpec{Name: "news"}), badIssuer},
				Want: []Expected{{
					Code:     codes.InvalidIssuer,
					Severity: finding.Error,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  `its ISSUER is "i"`,
					Fix:      "plain http or https URLs",
					Affected: []string{News, Weather},
				}},
			},
			{
				Name:  "future agents",
				Given: []Option{Namespace("team1", `kagenti-enabled: "true"`), badIssuer},
				Want: []Expected{{
					Code:     codes.InvalidIssuer,
					Severity: finding.Warning,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  "future agents",
					Fix:      "plain http or https URLs",
				}},
			},
		},
	}.Run(t)
}
