package checks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestRoutes(t *testing.T) {
	const credentials = names.CredentialsAnnotation + ": secret"
	tool := agentDeployment(agentSpec{name: "tool", labels: "app: tool"})
	toolService := edit(func(s *cluster.Snapshot) {
		s.AgentServices = []*corev1.Service{{
			ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "tools"},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "tool"}},
		}}
	})
	route := func(host, audience string) option {
		return agentRuntime("r", 2020, targetsWeather+", auth: {outbound: [{destination: {host: "+host+"}, audiences: ["+audience+"]}]}")
	}
	exchanger := agentDeployment(agentSpec{annotations: credentials})
	namespaceRoutes := func(key, text string) option { return configMap(names.RoutesVolume, map[string]string{key: text}) }
	wrongInNamespace := namespaceRoutes("routes.yaml", "[{host: tools, target_audience: other}]")
	refused := []expected{{
		code: codes.RouteAudience, severity: finding.Warning, object: weather,
		message: "Service team1/tools asks for the audience other, and Deployment/tool accepts only team1/tool", fix: "auth.inbound.audiences",
	}}
	invalid := func(message string) []expected {
		return []expected{{
			code: codes.InvalidRoutes, severity: finding.Error, object: "ConfigMap team1/authproxy-routes", message: message, fix: "routes.yaml",
		}}
	}

	checkTable{
		check:          routesCheck,
		base:           []option{installed(), toolService},
		skippedWithout: append([]cluster.Source{cluster.SourceConfigMaps}, everyAgentSource...),
		cases: []checkCase{
			{name: "the tool's audience", given: []option{weatherAgent, tool, route("tools", "team1/tool")}},
			{name: "no route", given: []option{weatherAgent, tool}, noEvidence: "no built-in proxy has a route"},
			{name: "another audience", given: []option{weatherAgent, tool, route("Tools", "other")}, want: refused},
			{name: "the full name", given: []option{weatherAgent, tool, route("tools.team1.svc.cluster.local", "other")}, want: refused},
			{name: "a public host", given: []option{weatherAgent, tool, route("tools.team1.example", "other")}},
			{
				name: "it may be the tool's client ID",
				given: []option{
					weatherAgent, route("tools", "other"),
					agentDeployment(agentSpec{name: "tool", labels: "app: tool", annotations: credentials}),
				},
			},
			{name: "the namespace's route", given: []option{exchanger, tool, wrongInNamespace}, want: refused},
			{name: "the AgentRuntime's comes first", given: []option{exchanger, tool, wrongInNamespace, route("tools.team1", "team1/tool")}},
			{name: "an unknown key", given: []option{exchanger, namespaceRoutes("routes.yaml", "[{host: a, audience: b}]")}, want: invalid("audience")},
			{name: "another file name", given: []option{exchanger, namespaceRoutes("routes.yml", "[]")}, want: invalid("no key routes.yaml")},
			{
				name:       "no proxy reads it",
				given:      []option{weatherAgent, namespaceRoutes("routes.yaml", "{")},
				noEvidence: "no built-in proxy has a route",
			},
		},
	}.run(t)
}
