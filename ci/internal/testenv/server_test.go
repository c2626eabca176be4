package testenv

import (
	"net/http"
	"os"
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
		rootDir:        "/root",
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

func TestOnlyADeclaredNamespaceVariableIsExpanded(t *testing.T) {
	source := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}
	server := &Server{}
	server.pod.Namespace = "ns"
	server.pod.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: "HERE", ValueFrom: source}}}}

	assert.Equal(t, "--map=ns/$(OTHER)", server.expandNamespace("--map=$(HERE)/$(OTHER)"))
}

func TestReadyCallsTheDeploymentsProbe(t *testing.T) {
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/readyz"}}}
	server := &Server{}
	server.pod.Spec.Containers = []corev1.Container{{ReadinessProbe: probe}}

	server.HealthAddress = serveText(t, "/readyz", http.StatusOK, "ok")
	require.NoError(t, server.Ready())

	server.HealthAddress = serveText(t, "/readyz", http.StatusServiceUnavailable, "no certificate")
	require.EqualError(t, server.Ready(), "503 Service Unavailable: no certificate")
}

func TestSyncVolumes(t *testing.T) {
	cluster := connectToFakeAPI(t, map[string]string{
		"/api/v1/namespaces/ns/configmaps/settings": `{"data": {"config.yaml": "a: 1"}}`,
		"/api/v1/namespaces/ns/secrets/serving":     `{"data": {"tls.key": "a2V5"}}`,
	})
	configMap := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}
	secret := &corev1.SecretVolumeSource{SecretName: "serving"}
	annotation := &corev1.DownwardAPIVolumeSource{Items: []corev1.DownwardAPIVolumeFile{{
		Path:     "copy.yaml",
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.annotations['example.com/copy']"},
	}}}
	server := &Server{cluster: cluster, rootDir: t.TempDir()}
	server.pod.Namespace = "ns"
	server.pod.Annotations = map[string]string{"example.com/copy": "b: 2"}
	server.pod.Spec = corev1.PodSpec{
		Volumes: []corev1.Volume{
			{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: configMap}},
			{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: secret}},
			{Name: "pod", VolumeSource: corev1.VolumeSource{DownwardAPI: annotation}},
			{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
		Containers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{
			{Name: "config", MountPath: "/etc/config"},
			{Name: "tls", MountPath: "/etc/tls"},
			{Name: "pod", MountPath: "/etc/pod"},
		}}},
	}
	require.NoError(t, server.WriteFile("/etc/config/config.yaml", []byte("outdated")))

	require.NoError(t, server.SyncVolumes(t.Context()))
	files := map[string]string{"/etc/config/config.yaml": "a: 1", "/etc/tls/tls.key": "key", "/etc/pod/copy.yaml": "b: 2"}
	for path, want := range files {
		content, err := os.ReadFile(server.File(path))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}

	server.container().VolumeMounts = []corev1.VolumeMount{{Name: "cache", MountPath: "/cache"}}
	assert.ErrorContains(t, server.SyncVolumes(t.Context()), "volume cache is not a ConfigMap")
}
