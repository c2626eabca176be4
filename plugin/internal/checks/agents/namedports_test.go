package agents

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestNamedPorts(t *testing.T) {
	serverVersion := func(version string) Option {
		return Edit(func(s *cluster.Snapshot) { s.ServerVersion = version })
	}
	byName := agentService("weather", "http")

	Table{
		Check:          namedPortsCheck,
		Base:           []Option{serverVersion("v1.32.9"), Configured(PortCaptureConfig)},
		SkippedWithout: append([]cluster.Source{cluster.SourceAgentServices}, EveryAgentSource...),
		Cases: []Case{
			{Name: "a numbered targetPort", Given: []Option{KagentiAgent, agentService("weather", "8000")}},
			{Name: "another name", Given: []Option{KagentiAgent, agentService("weather", "metrics")}},
			{Name: "another app's Service", Given: []Option{KagentiAgent, agentService("news", "http")}},
			{Name: "iptables", Given: []Option{KagentiAgent, byName, Configured(IssuerConfig)}},
			{
				Name:  "an ordinary sidecar",
				Given: []Option{ServingAgent("kagenti.io/type: agent", `kagenti.io/native-sidecars: "false"`), byName},
			},
			{Name: "Kubernetes 1.33", Given: []Option{KagentiAgent, byName, serverVersion("v1.33.0")}, Omitted: true},
			{
				Name:  "a named targetPort",
				Given: []Option{KagentiAgent, byName},
				Want: []Expected{{
					Code:     codes.NamedPortOnSidecar,
					Severity: finding.Error,
					Object:   "Service team1/front",
					Message:  `its targetPort "http" is on the native sidecar of Deployment/weather`,
					Fix:      `-p '[{"op":"replace","path":"/spec/ports/0/targetPort","value":8000}]'`,
				}},
			},
		},
	}.Run(t)
}

// agentService adds Service team1/front, which selects the Pods of an app.
func agentService(app, targetPort string) Option {
	return Edit(func(s *cluster.Snapshot) {
		s.AgentServices = append(s.AgentServices, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: AgentNamespace, Name: "front"},
			Spec: corev1.ServiceSpec{
				Selector: map[string]string{"app": app},
				Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.Parse(targetPort)}},
			},
		})
	})
}
