package testenv

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// containerOf prepares the first container of a Pod's spec, in a namespace with a ConfigMap and a Secret.
func containerOf(t *testing.T, spec string) (*container, error) {
	t.Helper()
	cluster := connectToFakeAPI(t, map[string]string{
		"/api/v1/namespaces/ns/configmaps/settings":         `{"data": {"config.yaml": "a: 1", "price": "$$5"}}`,
		"/api/v1/namespaces/ns/secrets/serving":             `{"data": {"tls.key": "a2V5"}}`,
		"/api/v1/namespaces/ns/serviceaccounts/agent/token": `{"status": {"token": "agent-token"}}`,
	})
	var pod corev1.Pod
	pod.Namespace = "ns"
	pod.Annotations = map[string]string{"example.com/copy": "b: 2"}
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &pod.Spec))

	plane := &ControlPlane{Cluster: cluster, Runner: Runner{Dir: t.TempDir()}}
	return plane.newContainer(t.Context(), pod, pod.Spec.Containers[0])
}

func TestExpand(t *testing.T) {
	env := environment{"A": "a", "NESTED": "$(A)"}
	for text, want := range map[string]string{
		"$(A)/$(A)":  "a/a",
		"$(UNKNOWN)": "$(UNKNOWN)",
		"$(NESTED)":  "$(A)",
		"$$(A)":      "$(A)",
		"$$$(A)":     "$a",
		"a$$b":       "a$b",
		"$A $(A $":   "$A $(A $",
	} {
		assert.Equal(t, want, env.expand(text), text)
	}
}

func TestAContainersVariables(t *testing.T) {
	c, err := containerOf(t, `
containers:
  - resources: {limits: {memory: 1Ki, cpu: 200m}}
    envFrom:
      - {prefix: APP_, configMapRef: {name: settings}}
      - {secretRef: {name: serving}}
      - {secretRef: {name: absent, optional: true}}
    env:
      - {name: tls.key, valueFrom: {configMapKeyRef: {name: settings, key: absent, optional: true}}}
      - {name: KEY, valueFrom: {secretKeyRef: {name: serving, key: tls.key}}}
      - {name: HERE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
      - {name: JOINED, value: "$(HERE)/$(LIMIT)"}
      - {name: LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
      - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
      - {name: PRICE, valueFrom: {configMapKeyRef: {name: settings, key: price}}}
      - {name: API, value: "https://$(KUBERNETES_SERVICE_HOST):$(KUBERNETES_SERVICE_PORT)"}
`)

	require.NoError(t, err)
	want := environment{"JOINED": "ns/$(LIMIT)", "LIMIT": "1024", "CPUS": "1", "PRICE": "$$5", "API": c.cluster.Config.Host}
	assert.Subset(t, c.env, want)
	assert.Subset(t, c.env, environment{"APP_price": "$$5", "tls.key": "key", "KEY": "key"})
}

func TestSyncVolumes(t *testing.T) {
	c, err := containerOf(t, `
serviceAccountName: agent
volumes:
  - {name: config, configMap: {name: settings}}
  - {name: routes, configMap: {name: absent, optional: true}}
  - {name: tls, secret: {secretName: serving}}
  - name: pod
    downwardAPI:
      items: [{path: copy.yaml, fieldRef: {fieldPath: "metadata.annotations['example.com/copy']"}}]
  - name: cluster
    projected:
      sources:
        - serviceAccountToken: {path: token}
        - configMap: {name: settings, items: [{key: config.yaml, path: renamed}]}
containers:
  - volumeMounts:
      - {name: config, mountPath: /config}
      - {name: routes, mountPath: /routes}
      - {name: tls, mountPath: /tls}
      - {name: pod, mountPath: /pod}
      - {name: cluster, mountPath: /cluster}
`)
	require.NoError(t, err)
	require.NoError(t, c.WriteFile("/config/config.yaml", []byte("outdated")))

	require.NoError(t, c.SyncVolumes(t.Context()))

	for path, want := range map[string]string{
		"/config/config.yaml": "a: 1",
		"/tls/tls.key":        "key",
		"/pod/copy.yaml":      "b: 2",
		"/cluster/token":      "agent-token",
		"/cluster/renamed":    "a: 1",
	} {
		content, err := os.ReadFile(c.File(path))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
	}
	assert.NoFileExists(t, c.File("/cluster/price"))
}

func TestAContainerThatCannotStart(t *testing.T) {
	const mountsV = "containers: [{volumeMounts: [{name: v, mountPath: /v}]}]\n"
	tests := []struct {
		spec      string
		wantError string
	}{
		{spec: mountsV + "volumes: [{name: v, configMap: {name: absent}}]", wantError: "volume v: the server could not find"},
		{spec: mountsV + "volumes: [{name: v, csi: {driver: a}}]", wantError: "volume v: testenv does not know its type"},
		{
			spec:      "containers: [{env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: absent}}}]}]",
			wantError: "variable A: ConfigMap settings has no key absent",
		},
		{
			spec:      "containers: [{env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]",
			wantError: "variable A: testenv does not know the field spec.nodeName",
		},
	}
	for _, test := range tests {
		_, err := containerOf(t, test.spec)
		assert.ErrorContains(t, err, test.wantError)
	}
}
