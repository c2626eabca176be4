package testenv

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestLocalArg(t *testing.T) {
	server := &Server{
		Address:        "127.0.0.1:1",
		HealthAddress:  "127.0.0.1:2",
		MetricsAddress: "127.0.0.1:3",
		container:      &container{rootDir: "/root"},
	}
	tests := []struct {
		name string
		arg  string
		want string
	}{
		{name: "a path", arg: "--config=/etc/config.yaml", want: "--config=/root/etc/config.yaml"},
		{name: "the webhook", arg: "--webhook-bind-address=:9443", want: "--webhook-bind-address=127.0.0.1:1"},
		{name: "probes", arg: "--health-probe-bind-address=:8081", want: "--health-probe-bind-address=127.0.0.1:2"},
		{name: "metrics", arg: "--metrics-bind-address=:8080", want: "--metrics-bind-address=127.0.0.1:3"},
		{name: "metrics turned off", arg: "--metrics-bind-address=0", want: "--metrics-bind-address=0"},
		{name: "another flag", arg: "--log-level=info", want: "--log-level=info"},
		{name: "a flag with no value", arg: "--verbose", want: "--verbose"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, server.localArg(test.arg))
		})
	}
}

func TestReadyCallsTheDeploymentsProbe(t *testing.T) {
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz"}}}
	server := &Server{container: &container{spec: corev1.Container{ReadinessProbe: probe}}}

	server.HealthAddress = serveText(t, "/readyz", http.StatusOK, "ok")
	require.NoError(t, server.Ready())

	server.HealthAddress = serveText(t, "/readyz", http.StatusServiceUnavailable, "no certificate")
	require.EqualError(t, server.Ready(), "503 Service Unavailable: no certificate")
}
