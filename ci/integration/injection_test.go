package integration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestWhoIsInjected(t *testing.T) {
	r := install(t, "")

	r.subtest("an agent", func(t *testing.T) {
		assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))
		assert.InDelta(t, 1, r.metric(t, "admissions_total", "result=injected"), 0)
	})
	r.subtest("a tool", func(t *testing.T) {
		tool := r.admit(podWith(toolTypeLabel, ""))
		assert.Equal(t, defaultSidecars, initNames(tool))
		assert.Equal(t, []string{r.name + "/probe"}, proxyConfigOf(t, tool).Audiences)
		assert.Empty(t, warningsOf(t, tool))
	})

	skipped := []struct {
		name   string
		labels string
	}{
		{name: "not a Pod without a type", labels: ""},
		{name: "not an agent that opts out", labels: agentLabel + ", kagenti.io/inject: disabled"},
		{name: "not an agent that turns the proxy off", labels: agentLabel + `, kagenti.io/envoy-proxy-inject: "false"`},
	}
	for _, test := range skipped {
		r.subtest(test.name, func(t *testing.T) {
			pod := podWith(test.labels, "")
			assert.Empty(t, initNames(r.admit(pod)))

			// The server does not rely on the webhook's selectors.
			response := r.post(toJSON(t, pod))
			assert.True(t, response.Allowed)
			assert.Nil(t, response.Patch)
		})
	}

	r.subtest("without injectTools a tool does not need the server", func(t *testing.T) {
		r.mustUpgrade("featureGates: {injectTools: false}")
		tool := podWith(toolTypeLabel, "")
		eventually(t, func(t *assert.CollectT) {
			assert.Nil(t, r.post(toJSON(t, tool)).Patch)
		})

		r.server.Kill()
		defer r.restartServer()
		r.eventually(tool, hasNoSidecars)
	})
	r.subtest("nobody without globalEnabled", func(*testing.T) {
		r.mustUpgrade("featureGates: {globalEnabled: false}")
		r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
			assert.Empty(t, initNames(pod))
			assert.Empty(t, pod.Annotations)
		})
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	r := install(t, "")
	earlierCalls := len(r.serverCalls(t))

	pod := r.kubectl("run", "probe", "--image=app", "-l", "kagenti.io/type=agent", "--dry-run=server", "-o", "yaml")

	assert.Contains(t, pod, "authbridge-proxy")
	for _, call := range r.serverCalls(t)[earlierCalls:] {
		assert.Contains(t, []string{"get", "list", "watch"}, call.Verb, call.RequestURI)
	}
	assert.Equal(t, "serviceaccount/default\n", r.kubectl("get", "pods,serviceaccounts,secrets", "-o", "name"))
}

// The API server drops fields that it does not know, so only a direct call can carry one.
func TestFieldsFromALaterKubernetesSurvive(t *testing.T) {
	r := install(t, "defaults: {trace: {endpoint: collector}}")
	pod := []byte(`{
		"metadata": {"name": "p", "labels": {"kagenti.io/type": "agent"}},
		"spec": {
			"later": 1,
			"containers": [{"name": "app", "later": 2}],
			"volumes": [{"name": "v", "later": 3}]
		}
	}`)

	patch, err := jsonpatch.DecodePatch(r.post(pod).Patch)
	require.NoError(t, err)
	patched, err := patch.Apply(pod)
	require.NoError(t, err)

	for _, want := range []string{`"later":1`, `"later":2`, `"later":3`, "authbridge-proxy"} {
		assert.Contains(t, string(patched), want)
	}
}

// restrictedAgentWithCapture returns an agent that passes the Pod Security level "restricted" before injection.
func restrictedAgentWithCapture(capture string) *corev1.Pod {
	pod := podWith(agentLabel, `
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
containers:
  - name: app
    image: app
    ports: [{name: http, containerPort: 8000}]
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
`)
	pod.Annotations = map[string]string{"kagenti.io/capture": capture}
	return pod
}

// addDrainHook gives the app of restrictedAgentWithCapture an HTTP preStop hook.
func addDrainHook(pod *corev1.Pod) {
	request := &corev1.HTTPGetAction{Path: "/drain", Port: intstr.FromString("http")}
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{HTTPGet: request}}
}

func TestTheInstallerOfHooksIsRestricted(t *testing.T) {
	r := install(t, "")
	r.kubectl("label", "namespace", r.name, "pod-security.kubernetes.io/enforce=restricted")
	r.awaitDenial(podWith("", ""), `violates PodSecurity "restricted`)

	agent := restrictedAgentWithCapture("port")
	addDrainHook(agent)
	admitted := r.admit(agent)

	require.Equal(t, defaultSidecars, initNames(admitted))
	assert.Equal(t, formPort, proxyFormOf(admitted))
	assert.NotNil(t, admitted.Spec.Containers[0].Lifecycle.PreStop.Exec)
	assert.Nil(t, admitted.Spec.InitContainers[0].SecurityContext.RunAsUser, "OpenShift assigns the user")
}

func TestEverythingButProxyInitIsRestricted(t *testing.T) {
	// Between them, these bring in every volume that the proxy can have.
	tests := []struct {
		name        string
		values      string
		annotations map[string]string
	}{
		{name: "the cluster as issuer"},
		{name: "and a route", values: "defaults: {auth: {routes: [{host: tool, targetAudience: tool}]}}"},
		{name: "credentials", annotations: map[string]string{credentialsSecretAnnotation: "credentials"}},
		{
			name:        "proxy-sidecar with credentials and mTLS",
			values:      "defaults: {profile: proxy-sidecar, auth: {mtls: permissive}}",
			annotations: map[string]string{credentialsSecretAnnotation: "credentials"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			install(t, test.values).testPodSecurity(test.annotations)
		})
	}
}

func (r *release) testPodSecurity(annotations map[string]string) {
	for _, level := range []string{"baseline", "restricted"} {
		r.subtest(level, func(t *testing.T) {
			r.kubectl("label", "namespace", r.name, "--overwrite", "pod-security.kubernetes.io/enforce="+level)

			// With capture iptables, Pod Security objects to proxy-init alone.
			withRedirect := restrictedAgentWithCapture("iptables")
			maps.Copy(withRedirect.Annotations, annotations)
			eventually(t, func(t *assert.CollectT) {
				_, err := r.dryRun(withRedirect)
				require.ErrorContains(t, err, `violates PodSecurity "`+level)
				require.ErrorContains(t, err, `"proxy-init"`)
				assert.NotRegexp(t, `authbridge-proxy|"app"|volume`, err.Error())
			})

			withoutRedirect := restrictedAgentWithCapture("port")
			maps.Copy(withoutRedirect.Annotations, annotations)
			assert.Equal(t, formPort, proxyFormOf(r.admit(withoutRedirect)))
		})
	}

	r.subtest("the server's own Pod is restricted too", func(t *testing.T) {
		server, err := r.AppsV1().Deployments(r.namespace).Get(t.Context(), r.name, metav1.GetOptions{})
		require.NoError(t, err)
		pod := podWith("", "")
		pod.Spec = server.Spec.Template.Spec
		// Its ServiceAccount is in another namespace.
		pod.Spec.ServiceAccountName = ""
		pod.Spec.DeprecatedServiceAccount = ""
		r.admit(pod)
	})
}

func TestAPodsOwnProxyConfigurationIsReplaced(t *testing.T) {
	r := install(t, "")
	for _, capture := range []string{"iptables", "port"} {
		r.subtest(capture, func(t *testing.T) {
			injected := r.admit(restrictedAgentWithCapture(capture))
			want := proxyConfigOf(t, injected)

			edited := strings.ReplaceAll(string(toJSON(t, injected)), "/.well-known/**", "/**")
			var opened corev1.Pod
			require.NoError(t, json.Unmarshal([]byte(edited), &opened))
			require.NotEqual(t, want, proxyConfigOf(t, &opened))

			assert.Equal(t, want, proxyConfigOf(t, r.admit(&opened)))
		})
	}
}

func TestAPodsOwnConfigurationAnnotationIsReplaced(t *testing.T) {
	r := install(t, "defaults: {profile: proxy-sidecar}")
	for _, capture := range []string{"iptables", "port"} {
		r.subtest(capture, func(t *testing.T) {
			fresh := restrictedAgentWithCapture(capture)
			injected := r.admit(fresh)
			want := injected.Annotations[renderedConfigAnnotation]
			require.Contains(t, want, "jwt-validation")

			fresh.Annotations[renderedConfigAnnotation] = "{}"
			assert.Equal(t, want, r.admit(fresh).Annotations[renderedConfigAnnotation], "in a Pod without sidecars")

			injected.Annotations[renderedConfigAnnotation] = "{}"
			assert.Equal(t, want, r.admit(injected).Annotations[renderedConfigAnnotation], "in a Pod with sidecars")
		})
	}
}

// expectedOperatorSecret computes the name as the platform's operator does.
func expectedOperatorSecret(platform, namespace, workload string) []string {
	prefix := platform + "-keycloak-client-credentials"
	digest := sha256.Sum256([]byte(namespace + "\x00" + workload + "\x00" + prefix))
	return []string{fmt.Sprintf("%s-%x", prefix, digest[:8])}
}

// A Pod cannot start without a Secret that it mounts, so it may mount only one that the operator will make.
func TestOperatorCredentialsAreMountedOnlyWhereTheOperatorMakesThem(t *testing.T) {
	r := install(t, `
rossoctl: {enabled: true}
defaults:
  auth: {operatorCredentials: true}
`)
	r.apply(deployment("web", ""))
	r.apply(appsWorkload("StatefulSet", "store", "store", ""))
	r.apply(deploymentUnderRossoctl("renamed"))
	r.apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: batch
spec:
  template: %s
`, template("batch", "restartPolicy: Never")))
	r.apply(agentWith("tool", toolTypeLabel, ""))
	r.apply(agentWith("registered-tool", toolTypeLabel, credentialsSecretAnnotation+": named"))

	wantSecrets := map[string][]string{
		"web":             expectedOperatorSecret("kagenti", r.name, "web"),
		"store":           expectedOperatorSecret("kagenti", r.name, "store"),
		"renamed":         expectedOperatorSecret("rossoctl", r.name, "renamed"),
		"batch":           nil,
		"tool":            nil,
		"registered-tool": {"named"},
	}
	for app, want := range wantSecrets {
		pod := &r.pods("app="+app, 1)[0]
		assert.Equal(t, defaultSidecars, initNames(pod), app)
		assert.Equal(t, want, secretNamesOf(pod), app)
	}
}
