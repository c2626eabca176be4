package checks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestNamedPorts(t *testing.T) {
	serverVersion := func(version string) option {
		return edit(func(s *cluster.Snapshot) { s.ServerVersion = version })
	}
	byName := agentService("weather", "http")

	checkTable{
		check:          namedPortsCheck,
		base:           []option{serverVersion("v1.32.9"), configured(portCaptureConfig)},
		skippedWithout: append([]cluster.Source{cluster.SourceAgentServices}, everyAgentSource...),
		cases: []checkCase{
			{name: "a numbered targetPort", given: []option{kagentiAgent, agentService("weather", "8000")}},
			{name: "another name", given: []option{kagentiAgent, agentService("weather", "metrics")}},
			{name: "another app's Service", given: []option{kagentiAgent, agentService("news", "http")}},
			{name: "iptables", given: []option{kagentiAgent, byName, configured(issuerConfig)}},
			{
				name:  "an ordinary sidecar",
				given: []option{servingAgent("kagenti.io/type: agent", `kagenti.io/native-sidecars: "false"`), byName},
			},
			{name: "Kubernetes 1.33", given: []option{kagentiAgent, byName, serverVersion("v1.33.0")}, omitted: true},
			{
				name:  "a named targetPort",
				given: []option{kagentiAgent, byName},
				want: []expected{{
					code:     codes.NamedPortOnSidecar,
					severity: finding.Error,
					object:   "Service team1/front",
					message:  `its targetPort "http" is on the native sidecar of Deployment/weather`,
					fix:      `-p '[{"op":"replace","path":"/spec/ports/0/targetPort","value":8000}]'`,
				}},
			},
		},
	}.run(t)
}

// agentService adds Service team1/front, which selects the Pods of an app.
func agentService(app, targetPort string) option {
	return edit(func(s *cluster.Snapshot) {
		s.AgentServices = append(s.AgentServices, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "front"},
			Spec: corev1.ServiceSpec{
				Selector: map[string]string{"app": app},
				Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.Parse(targetPort)}},
			},
		})
	})
}
