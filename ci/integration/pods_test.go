package integration

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// These labels are YAML, to be joined with commas.
const (
	agentLabel    = "kagenti.io/type: agent"
	toolTypeLabel = "kagenti.io/type: tool"
)

// credentialsSecretAnnotation names the Secret whose files are mounted under /shared.
const credentialsSecretAnnotation = "kagenti.io/keycloak-client-credentials-secret-name"

// renderedConfigAnnotation holds the proxy's configuration in the profile proxy-sidecar.
const renderedConfigAnnotation = "kagenti.io/authbridge-config"

// defaultSidecars are the init containers that an agent gets with the default values.
var defaultSidecars = []string{"proxy-init", "authbridge-proxy"}

// podWith returns a Pod named probe. The labels are "key: value" pairs with commas between them, and the spec
// is YAML. The Pod has one container, named app and with port 8000, unless the spec lists its own.
func podWith(labels, spec string) *corev1.Pod {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
	}
	if err := yaml.UnmarshalStrict([]byte("{"+labels+"}"), &pod.Labels); err != nil {
		panic(err)
	}
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		panic(err)
	}
	if len(pod.Spec.Containers) == 0 {
		pod.Spec.Containers = []corev1.Container{{
			Name:  "app",
			Image: "app",
			Ports: []corev1.ContainerPort{{ContainerPort: 8000}},
		}}
	}
	return pod
}

// agentPod returns a Pod that asks for the proxy, and draws no warning.
func agentPod() *corev1.Pod {
	return podWith(agentLabel, "")
}

// agentAnnotated is agentPod with one annotation.
func agentAnnotated(key, value string) *corev1.Pod {
	pod := agentPod()
	pod.Annotations = map[string]string{key: value}
	return pod
}

// initNames returns the names of the Pod's init containers, which include native sidecars.
func initNames(pod *corev1.Pod) []string {
	var names []string
	for _, container := range pod.Spec.InitContainers {
		names = append(names, container.Name)
	}
	return names
}

// envOf returns the value of a variable in one of the Pod's containers, or "" if either is absent.
func envOf(pod *corev1.Pod, containerName, variableName string) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name != containerName {
			continue
		}
		for _, variable := range container.Env {
			if variable.Name == variableName {
				return variable.Value
			}
		}
	}
	return ""
}

// proxyConfigOf decodes the configuration of the Pod's built-in proxy.
func proxyConfigOf(t require.TestingT, pod *corev1.Pod) *proxyconfig.Config {
	config, err := proxyconfig.Decode(envOf(pod, names.ProxyContainer, proxyconfig.Variable))
	require.NoError(t, err)
	return config
}

// secretNamesOf returns the Secrets among the Pod's volumes.
func secretNamesOf(pod *corev1.Pod) []string {
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			names = append(names, volume.Secret.SecretName)
		}
	}
	return names
}

// statusOf decodes the annotation in which the server records what it did to the Pod.
func statusOf(t require.TestingT, pod *corev1.Pod) inject.Status {
	status, err := inject.ParseStatus(pod.Annotations[names.StatusAnnotation])
	require.NoError(t, err)
	return status
}

// warningsOf returns the codes of the warnings that the server recorded in the Pod.
func warningsOf(t require.TestingT, pod *corev1.Pod) []string {
	var codes []string
	for _, code := range statusOf(t, pod).Warnings {
		codes = append(codes, string(code))
	}
	return codes
}

// hasDefaultSidecars is a check for release.eventually.
func hasDefaultSidecars(t *assert.CollectT, pod *corev1.Pod) {
	assert.Equal(t, defaultSidecars, initNames(pod))
}

// hasNoSidecars is a check for release.eventually.
func hasNoSidecars(t *assert.CollectT, pod *corev1.Pod) {
	assert.Empty(t, initNames(pod))
}

// proxyForm is the capture of a Pod's proxy, or formNone.
type proxyForm string

const (
	formNone     proxyForm = "none"
	formIptables proxyForm = "iptables"
	formPort     proxyForm = "port"
)

// proxyFormOf goes by variables that only the engine sets, since a generated Pod may bring a sidecar's name.
func proxyFormOf(pod *corev1.Pod) proxyForm {
	switch {
	case envOf(pod, "proxy-init", "OPEN_PORTS") != "":
		return formIptables
	case envOf(pod, "authbridge-proxy", "KAGENTI_PORT_CAPTURE") != "":
		return formPort
	}
	return formNone
}
