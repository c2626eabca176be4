package agents

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestSidecarNeeds(t *testing.T) {
	const copyConfigMap = "add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works"
	withoutIssuerKey := Edit(func(s *cluster.Snapshot) { delete(s.ConfigMaps[InAgentNamespace("authbridge-config")], "ISSUER") })
	pullingAgent := AgentDeployment(AgentSpec{PodSpec: "imagePullSecrets: [{name: pull}]"})
	operatorAgent := AgentDeployment(AgentSpec{
		Labels:      "app: weather",
		Annotations: "kagenti.io/keycloak-client-credentials-secret-name: credentials",
	})

	Table{
		Check:          sidecarNeedsCheck,
		Base:           []Option{Configured(ProxySidecarConfig)},
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "everything exists", Given: []Option{WeatherAgent}},
			{
				Name:       "an agent that opts out needs nothing",
				Given:      []Option{OptedOutAgent, WithoutConfigMaps},
				NoEvidence: "no agent's sidecars",
			},
			{
				Name:       "an agent that the webhook does not select needs nothing",
				Given:      []Option{Installed(OptIn("namespaceSelector", "other")), WeatherAgent, WithoutConfigMaps},
				NoEvidence: "no agent's sidecars",
			},
			{
				Name:       "an agent without the proxy needs nothing",
				Given:      []Option{ProxylessAgent, WithoutConfigMaps},
				NoEvidence: "no agent's sidecars",
			},
			{
				Name:       "with an issuer in the values, a namespace needs nothing",
				Given:      []Option{Configured(IssuerConfig), WeatherAgent, FutureAgents, WithoutConfigMaps},
				NoEvidence: "no agent's sidecars",
			},
			{
				Name:       "with the default values, a namespace needs nothing",
				Given:      []Option{Configured(), WeatherAgent, FutureAgents, WithoutConfigMaps},
				NoEvidence: "no agent's sidecars",
			},
			{
				Name:  "no pull Secret for our image",
				Given: []Option{Configured("images: {pullSecrets: [ours]}"), WeatherAgent},
				Want: []Expected{{
					Code:     codes.SecretMissing,
					Severity: finding.Warning,
					Object:   "Secret team1/ours",
					Message:  "may fail to pull images",
					Fix:      "create it",
				}},
			},
			{
				Name: "the app's own references are not checked",
				Given: []Option{
					AgentDeployment(AgentSpec{PodSpec: "volumes: [{name: own, secret: {secretName: absent}}]"}),
				},
			},
			{
				Name:  "the operator's credentials exist",
				Given: []Option{operatorAgent, secret("credentials", "client-id.txt", "client-secret.txt")},
			},
			{Name: "a pull Secret exists", Given: []Option{pullingAgent, secret("pull")}},
			{
				Name:  "a missing ConfigMap is reported once for all of its keys",
				Given: []Option{WeatherAgent, ConfigMap("authbridge-config", nil)},
				Want: []Expected{{
					Code:     codes.ConfigMapMissing,
					Severity: finding.Error,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  "it does not exist, so Deployment/weather cannot start",
					Fix:      copyConfigMap,
				}},
			},
			{
				Name:  "a missing ConfigMap is reported once for all agents",
				Given: []Option{WeatherAgent, AgentDeployment(AgentSpec{Name: "news"}), WithoutConfigMaps},
				Want: []Expected{{
					Code:     codes.ConfigMapMissing,
					Severity: finding.Error,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  "it does not exist, so Deployment/news, Deployment/weather cannot start",
					Fix:      copyConfigMap,
				}},
			},
			{
				Name:  "no ConfigMap for sidecars that are not native",
				Given: []Option{WeatherAgent, Configured(ProxySidecarConfig, "nativeSidecars: false"), WithoutConfigMaps},
				Want: []Expected{{
					Code:     codes.ConfigMapMissing,
					Severity: finding.Error,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  "it does not exist, so Deployment/weather cannot start",
					Fix:      copyConfigMap,
				}},
			},
			{
				Name:  "no ConfigMap for future agents",
				Given: []Option{FutureAgents},
				Want: []Expected{{
					Code:     codes.ConfigMapMissing,
					Severity: finding.Warning,
					Object:   "ConfigMap team2/authbridge-config",
					Message:  "it does not exist, so future agents cannot start",
					Fix:      copyConfigMap,
				}},
			},
			{
				Name:  "no key for an environment variable",
				Given: []Option{WeatherAgent, withoutIssuerKey},
				Want: []Expected{{
					Code:     codes.KeyMissing,
					Severity: finding.Error,
					Object:   "ConfigMap team1/authbridge-config",
					Message:  "it has no key ISSUER, which Deployment/weather cannot start without",
					Fix:      "add that key",
				}},
			},
			{
				Name:  "the operator has made no Secret",
				Given: []Option{Configured("auth: {operatorCredentials: true}"), KagentiAgent},
				Want: []Expected{{
					Code:     codes.SecretMissing,
					Severity: finding.Error,
					Object:   "Secret team1/kagenti-keycloak-client-credentials-4bdf17e76512219a",
					Message:  "the platform's operator should make it",
					Fix:      "the default ServiceAccount",
				}},
			},
			{
				Name:  "no credentials from the operator",
				Given: []Option{operatorAgent},
				Want: []Expected{{
					Code:     codes.SecretMissing,
					Severity: finding.Error,
					Object:   "Secret team1/credentials",
					Message:  "it does not exist, so Deployment/weather cannot start",
					Fix:      "create it, or check the chart or operator that should",
				}},
			},
			{
				Name:  "half of the credentials from the operator",
				Given: []Option{operatorAgent, secret("credentials", "client-secret.txt")},
				Want: []Expected{{
					Code:     codes.KeyMissing,
					Severity: finding.Error,
					Object:   "Secret team1/credentials",
					Message:  "it has no key client-id.txt, which Deployment/weather cannot start without",
					Fix:      "add that key",
				}},
			},
			{
				Name:  "no pull Secret",
				Given: []Option{pullingAgent},
				Want: []Expected{{
					Code:     codes.SecretMissing,
					Severity: finding.Warning,
					Object:   "Secret team1/pull",
					Message:  "it does not exist, so Deployment/weather may fail to pull images",
					Fix:      "create it",
				}},
			},
			{
				Name:  "ConfigMaps are checked while Secrets are unread",
				Given: []Option{operatorAgent, WithoutConfigMaps, Unread(cluster.SourceSecrets)},
				Want: []Expected{
					{
						Code:     codes.ConfigMapMissing,
						Severity: finding.Error,
						Object:   "ConfigMap team1/authbridge-config",
						Message:  "it does not exist, so Deployment/weather cannot start",
						Fix:      copyConfigMap,
					},
					SkippedFor(cluster.SourceSecrets),
				},
			},
			{
				Name:  "Secrets are checked while ConfigMaps are unread",
				Given: []Option{operatorAgent, WithoutConfigMaps, Unread(cluster.SourceConfigMaps)},
				Want: []Expected{
					{
						Code:     codes.SecretMissing,
						Severity: finding.Error,
						Object:   "Secret team1/credentials",
						Message:  "it does not exist, so Deployment/weather cannot start",
						Fix:      "create it",
					},
					SkippedFor(cluster.SourceConfigMaps),
				},
			},
		},
	}.Run(t)
}

func secret(name string, keys ...string) Option {
	return Edit(func(s *cluster.Snapshot) { s.SecretKeys[InAgentNamespace(name)] = sets.New(keys...) })
}
