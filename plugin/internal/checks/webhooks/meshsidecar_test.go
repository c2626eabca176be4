package webhooks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
)

func TestACallThatIsClosedNamesTheSidecarOfAMesh(t *testing.T) {
	const excluded = "traffic.sidecar.istio.io/excludeInboundPorts"
	tests := []struct {
		name       string
		pod        Option
		callError  string
		wantAdvice string
		// wantCommand is part of the command.
		wantCommand string
	}{
		{
			name:        "Istio",
			pod:         RunningPod(IstioSidecar, nil),
			callError:   "EOF",
			wantAdvice:  "Istio's sidecar istio-proxy",
			wantCommand: `-n a patch deployment/server -p '{"spec":{"template":{"metadata":{"annotations":{"` + excluded + `":"9443"}`,
		},
		{
			name:        "Kuma",
			pod:         RunningPod(corev1.Container{Name: "kuma-sidecar"}, nil),
			callError:   "read: connection reset by peer",
			wantAdvice:  "Kuma's sidecar kuma-sidecar",
			wantCommand: `"traffic.kuma.io/exclude-inbound-ports":"9443"`,
		},
		{
			name:        "other ports stay excluded",
			pod:         RunningPod(IstioSidecar, map[string]string{excluded: "80, 8080"}),
			callError:   "EOF",
			wantAdvice:  "Istio's sidecar",
			wantCommand: `"80,8080,9443"`,
		},
		{
			name:        "the port is excluded already",
			pod:         RunningPod(IstioSidecar, map[string]string{excluded: "9443"}),
			callError:   "EOF",
			wantAdvice:  closedAdvice,
			wantCommand: "delete",
		},
		{
			name:        "no mesh",
			pod:         RunningPod(corev1.Container{Name: "logs"}, nil),
			callError:   "EOF",
			wantAdvice:  closedAdvice,
			wantCommand: "delete",
		},
		{
			name:        "a timeout is not the sidecar's doing",
			pod:         RunningPod(IstioSidecar, nil),
			callError:   "context deadline exceeded",
			wantAdvice:  "open the firewall",
			wantCommand: "delete",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := NewSnapshot(t, Mutating("a"), Server("a", "Deployment", 1), test.pod)

			remedy := FailedCallFix(s.Webhooks[0], failedPost+test.callError)(s.Webhooks)

			assert.Contains(t, remedy.Advice, test.wantAdvice)
			assert.Contains(t, remedy.Command, test.wantCommand)
		})
	}
}
