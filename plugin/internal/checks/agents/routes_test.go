package agents

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestRoutes(t *testing.T) {
	const credentials = names.CredentialsAnnotation + ": secret"
	tool := AgentDeployment(AgentSpec{Name: "tool", Labels: "app: tool"})
	toolService := Edit(func(s *cluster.Snapshot) {
		s.AgentServices = []*corev1.Service{{
			ObjectMeta: metav1.ObjectMeta{Namespace: AgentNamespace, Name: "tools"},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "tool"}},
		}}
	})
	route := func(host, audience string) Option {
		return AgentRuntime("r", 2020, TargetsWeather+", auth: {outbound: [{destination: {host: "+host+"}, audiences: ["+audience+"]}]}")
	}
	exchanger := AgentDeployment(AgentSpec{Annotations: credentials})
	namespaceRoutes := func(key, text string) Option { return ConfigMap(names.RoutesVolume, map[string]string{key: text}) }
	wrongInNamespace := namespaceRoutes("routes.yaml", "[{host: tools, target_audience: other}]")
	refused := []Expected{{
		Code: codes.RouteAudience, Severity: finding.Warning, Object: Weather,
		Message: " asks for the audience other, and Deployment/tool accepts only team1/tool", Fix: "auth.inbound.audiences",
	}}
	invalid := func(message string) []Expected {
		return []Expected{{
			Code: codes.InvalidRoutes, Severity: finding.Error, Object: "ConfigMap team1/authproxy-routes", Message: message, Fix: "routes.yaml",
		}}
	}

	Table{
		Check:          routesCheck,
		Base:           []Option{Installed(), toolService},
		SkippedWithout: append([]cluster.Source{cluster.SourceConfigMaps}, EveryAgentSource...),
		Cases: []Case{
			{Name: "the tool's audience", Given: []Option{WeatherAgent, tool, route("tools", "team1/tool")}},
			{Name: "no route", Given: []Option{WeatherAgent, tool}, NoEvidence: "no built-in proxy has a route"},
			{Name: "another audience", Given: []Option{WeatherAgent, tool, route("Tools", "other")}, Want: refused},
			{Name: "the full name", Given: []Option{WeatherAgent, tool, route("tools.team1.svc.cluster.local", "other")}, Want: refused},
			{Name: "a public host", Given: []Option{WeatherAgent, tool, route("tools.team1.example", "other")}},
			{
				Name: "it may be the tool's client ID",
				Given: []Option{
					exchanger, route("tools", "other"),
					AgentDeployment(AgentSpec{Name: "tool", Labels: "app: tool", Annotations: credentials}),
				},
			},
			{Name: "the namespace's route", Given: []Option{Configured(IssuerConfig), exchanger, tool, wrongInNamespace}, Want: refused},
			{Name: "the AgentRuntime's comes first", Given: []Option{Configured(IssuerConfig), exchanger, tool, wrongInNamespace, route("tools.team1", "team1/tool")}},
			{
				Name:  "the tool trusts another issuer",
				Given: []Option{exchanger, tool, route("tools", "team1/tool")},
				Want: []Expected{{
					Code: codes.RouteCaller, Severity: finding.Warning, Object: Weather, Fix: "the same issuer",
					Message: "sends tokens of https://keycloak.example/realms/a, and Deployment/tool trusts the cluster",
				}},
			},
			{Name: "an unknown key", Given: []Option{exchanger, namespaceRoutes("routes.yaml", "[{host: a, audience: b}]")}, Want: invalid("audience")},
			{Name: "another file name", Given: []Option{exchanger, namespaceRoutes("routes.yml", "[]")}, Want: invalid("no key routes.yaml")},
			{
				Name:       "no proxy reads it",
				Given:      []Option{WeatherAgent, namespaceRoutes("routes.yaml", "{")},
				NoEvidence: "no built-in proxy has a route",
			},
		},
	}.Run(t)
}
