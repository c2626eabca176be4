package checks

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestSidecarNeeds(t *testing.T) {
	const copyConfigMap = "add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works"
	withoutIssuerKey := edit(func(s *cluster.Snapshot) { delete(s.ConfigMaps[inAgentNamespace("authbridge-config")], "ISSUER") })
	pullingAgent := agentDeployment(agentSpec{podSpec: "imagePullSecrets: [{name: pull}]"})
	operatorAgent := agentDeployment(agentSpec{
		labels:      "app: weather",
		annotations: "kagenti.io/keycloak-client-credentials-secret-name: credentials",
	})

	checkTable{
		check:          sidecarNeedsCheck,
		base:           []option{configured(proxySidecarConfig)},
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "everything exists", given: []option{weatherAgent}},
			{
				name:       "an agent that opts out needs nothing",
				given:      []option{optedOutAgent, withoutConfigMaps},
				noEvidence: "no agent's sidecars",
			},
			{
				name:       "an agent that the webhook does not select needs nothing",
				given:      []option{installed(optIn("namespaceSelector", "other")), weatherAgent, withoutConfigMaps},
				noEvidence: "no agent's sidecars",
			},
			{
				name:       "an agent without the proxy needs nothing",
				given:      []option{proxylessAgent, withoutConfigMaps},
				noEvidence: "no agent's sidecars",
			},
			{
				name:       "with an issuer in the values, a namespace needs nothing",
				given:      []option{configured(issuerConfig), weatherAgent, futureAgents, withoutConfigMaps},
				noEvidence: "no agent's sidecars",
			},
			{
				name:       "with the default values, a namespace needs nothing",
				given:      []option{configured(), weatherAgent, futureAgents, withoutConfigMaps},
				noEvidence: "no agent's sidecars",
			},
			{
				name:  "no pull Secret for our image",
				given: []option{configured("images: {pullSecrets: [ours]}"), weatherAgent},
				want: []expected{{
					code:     codes.SecretMissing,
					severity: finding.Warning,
					object:   "Secret team1/ours",
					message:  "may fail to pull images",
					fix:      "create it",
				}},
			},
			{
				name: "the app's own references are not checked",
				given: []option{
					agentDeployment(agentSpec{podSpec: "volumes: [{name: own, secret: {secretName: absent}}]"}),
				},
			},
			{
				name:  "the operator's credentials exist",
				given: []option{operatorAgent, secret("credentials", "client-id.txt", "client-secret.txt")},
			},
			{name: "a pull Secret exists", given: []option{pullingAgent, secret("pull")}},
			{
				name:  "a missing ConfigMap is reported once for all of its keys",
				given: []option{weatherAgent, configMap("authbridge-config", nil)},
				want: []expected{{
					code:     codes.ConfigMapMissing,
					severity: finding.Error,
					object:   "ConfigMap team1/authbridge-config",
					message:  "it does not exist, so Deployment/weather cannot start",
					fix:      copyConfigMap,
				}},
			},
			{
				name:  "a missing ConfigMap is reported once for all agents",
				given: []option{weatherAgent, agentDeployment(agentSpec{name: "news"}), withoutConfigMaps},
				want: []expected{{
					code:     codes.ConfigMapMissing,
					severity: finding.Error,
					object:   "ConfigMap team1/authbridge-config",
					message:  "it does not exist, so Deployment/news, Deployment/weather cannot start",
					fix:      copyConfigMap,
				}},
			},
			{
				name:  "no ConfigMap for sidecars that are not native",
				given: []option{weatherAgent, configured(proxySidecarConfig, "nativeSidecars: false"), withoutConfigMaps},
				want: []expected{{
					code:     codes.ConfigMapMissing,
					severity: finding.Error,
					object:   "ConfigMap team1/authbridge-config",
					message:  "it does not exist, so Deployment/weather cannot start",
					fix:      copyConfigMap,
				}},
			},
			{
				name:  "no ConfigMap for future agents",
				given: []option{futureAgents},
				want: []expected{{
					code:     codes.ConfigMapMissing,
					severity: finding.Warning,
					object:   "ConfigMap team2/authbridge-config",
					message:  "it does not exist, so future agents cannot start",
					fix:      copyConfigMap,
				}},
			},
			{
				name:  "no key for an environment variable",
				given: []option{weatherAgent, withoutIssuerKey},
				want: []expected{{
					code:     codes.KeyMissing,
					severity: finding.Error,
					object:   "ConfigMap team1/authbridge-config",
					message:  "it has no key ISSUER, which Deployment/weather cannot start without",
					fix:      "add that key",
				}},
			},
			{
				name:  "the operator has made no Secret",
				given: []option{configured("auth: {operatorCredentials: true}"), kagentiAgent},
				want: []expected{{
					code:     codes.SecretMissing,
					severity: finding.Error,
					object:   "Secret team1/kagenti-keycloak-client-credentials-4bdf17e76512219a",
					message:  "the platform's operator should make it",
					fix:      "the default ServiceAccount",
				}},
			},
			{
				name:  "no credentials from the operator",
				given: []option{operatorAgent},
				want: []expected{{
					code:     codes.SecretMissing,
					severity: finding.Error,
					object:   "Secret team1/credentials",
					message:  "it does not exist, so Deployment/weather cannot start",
					fix:      "create it, or check the chart or operator that should",
				}},
			},
			{
				name:  "half of the credentials from the operator",
				given: []option{operatorAgent, secret("credentials", "client-secret.txt")},
				want: []expected{{
					code:     codes.KeyMissing,
					severity: finding.Error,
					object:   "Secret team1/credentials",
					message:  "it has no key client-id.txt, which Deployment/weather cannot start without",
					fix:      "add that key",
				}},
			},
			{
				name:  "no pull Secret",
				given: []option{pullingAgent},
				want: []expected{{
					code:     codes.SecretMissing,
					severity: finding.Warning,
					object:   "Secret team1/pull",
					message:  "it does not exist, so Deployment/weather may fail to pull images",
					fix:      "create it",
				}},
			},
			{
				name:  "ConfigMaps are checked while Secrets are unread",
				given: []option{operatorAgent, withoutConfigMaps, unread(cluster.SourceSecrets)},
				want: []expected{
					{
						code:     codes.ConfigMapMissing,
						severity: finding.Error,
						object:   "ConfigMap team1/authbridge-config",
						message:  "it does not exist, so Deployment/weather cannot start",
						fix:      copyConfigMap,
					},
					skippedFor(cluster.SourceSecrets),
				},
			},
			{
				name:  "Secrets are checked while ConfigMaps are unread",
				given: []option{operatorAgent, withoutConfigMaps, unread(cluster.SourceConfigMaps)},
				want: []expected{
					{
						code:     codes.SecretMissing,
						severity: finding.Error,
						object:   "Secret team1/credentials",
						message:  "it does not exist, so Deployment/weather cannot start",
						fix:      "create it",
					},
					skippedFor(cluster.SourceConfigMaps),
				},
			},
		},
	}.run(t)
}

func secret(name string, keys ...string) option {
	return edit(func(s *cluster.Snapshot) { s.SecretKeys[inAgentNamespace(name)] = sets.New(keys...) })
}
