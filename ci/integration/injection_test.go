package integration

import (
	"fmt"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestWhoIsInjected(t *testing.T) {
	r := install(t, "")
	tool := podWith("kagenti.io/type: tool", "")
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))
	assert.InDelta(t, 1, r.metric(t, "admissions_total", "result=injected"), 0)
	assert.InDelta(t, 1, r.metric(t, "admissions_total", "result=unchanged"), 0, "the token mount causes a second, empty call")

	for _, pod := range []*corev1.Pod{tool, podWith("", ""), podWith(agentLabel+", kagenti.io/inject: disabled", "")} {
		assert.Empty(t, initNames(r.admit(pod)), pod.Labels)
		direct := r.post(toJSON(t, pod))
		assert.True(t, direct.Allowed)
		assert.Nil(t, direct.Patch)
	}

	reconfigure := func(values string) {
		require.NoError(t, r.upgrade(values).Err)
		require.NoError(t, r.server.SyncVolumes(t.Context()))
	}
	reconfigure("featureGates: {injectTools: true}")
	r.eventually(tool, func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, defaultSidecars, initNames(pod)) })
	reconfigure("featureGates: {globalEnabled: false, injectTools: false, envoyProxy: false, spiffeHelper: false, clientRegistration: false}")
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Empty(t, initNames(pod))
		assert.Empty(t, pod.Annotations)
	})
}

func TestBadConfigurationKeepsTheLastGoodOne(t *testing.T) {
	r := install(t, "defaults: {trace: {endpoint: good}}")
	for i, content := range []string{
		"",
		"trace: {endpoint: bad}\nimagse: {}",
		"trace: {endpoint: bad}\nimages: {pullPolicy: Sometimes}",
		"trace: {endpoint: bad}\nresources: {envoyProxy: {requests: {cpu: 9}}}",
	} {
		require.NoError(t, r.server.WriteFile("/etc/kagenti/defaults/config.yaml", []byte(content)))
		eventually(t, func(t *assert.CollectT) {
			assert.Equal(t, i+1, strings.Count(r.server.Log(), "configuration rejected"))
		})
		assert.Equal(t, "good", envOf(r.admit(agentPod()), "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
	}
	require.NoError(t, r.server.WriteFile("/etc/kagenti/defaults/config.yaml", []byte("trace: {endpoint: better}")))
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, "better", envOf(pod, "app", "OTEL_EXPORTER_OTLP_ENDPOINT"))
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	r := install(t, "")
	before, err := r.CallsBy(r.namespace, r.name)
	require.NoError(t, err)
	assert.Contains(t, r.kubectl("run", "probe", "--image=app", "-l", "kagenti.io/type=agent", "--dry-run=server", "-o", "yaml"), "envoy-proxy")

	after, err := r.CallsBy(r.namespace, r.name)
	require.NoError(t, err)
	for _, call := range after[len(before):] {
		assert.Contains(t, []string{"get", "list", "watch"}, call.Verb, call.RequestURI)
	}
	assert.Equal(t, "serviceaccount/default\n", r.kubectl("get", "pods,serviceaccounts,secrets", "-o", "name"))
}

// The API server drops fields that it does not know, so only a direct call can carry one.
func TestFieldsFromALaterKubernetesSurvive(t *testing.T) {
	r := install(t, "defaults: {trace: {endpoint: collector}}")
	pod := []byte(`{"metadata":{"name":"p","labels":{"kagenti.io/type":"agent"}},
		"spec":{"later":1,"containers":[{"name":"app","later":2}],"volumes":[{"name":"v","later":3}]}}`)
	patch, err := jsonpatch.DecodePatch(r.post(pod).Patch)
	require.NoError(t, err)
	pod, err = patch.Apply(pod)
	require.NoError(t, err)
	for _, kept := range []string{`"later":1`, `"later":2`, `"later":3`, "envoy-proxy"} {
		assert.Contains(t, string(pod), kept)
	}
}

func TestValidPodsAreInjectedOrRefusedNeverMadeInvalid(t *testing.T) {
	for round, values := range []string{
		"defaults: {fsGroup: 0, trace: {endpoint: collector}}",
		"{featureGates: {combinedSidecar: true, injectTools: true}, defaults: {nativeSidecars: false}}",
		"defaults: {" + podgen.Extras + "}",
	} {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			r := install(t, values)
			injected := 0
			for seed := range uint64(300) {
				pod := podgen.New(seed + 1000*uint64(round)).Pod()
				unlabelled := pod.DeepCopy()
				unlabelled.Labels = nil
				r.admit(unlabelled)

				admitted, err := r.dryRun(pod)
				if err != nil {
					require.Regexp(t, `denied the request: \[[a-z-]+\] .* Fix: `, err.Error(), "seed %d", seed)
					continue
				}
				if len(admitted.Spec.InitContainers) > len(pod.Spec.InitContainers) {
					injected++
				}
				require.Empty(t, string(r.post(toJSON(t, admitted)).Patch), "seed %d, submitted again", seed)
			}
			assert.Greater(t, injected, 80)
		})
	}
}

func TestRefusalsReachTheUser(t *testing.T) {
	r := install(t, "")
	annotated := func(key, value, spec string) *corev1.Pod {
		pod := podWith(agentLabel, spec)
		pod.Annotations = map[string]string{key: value}
		return pod
	}
	refused := map[string]*corev1.Pod{
		"host-network":             podWith(agentLabel, "hostNetwork: true"),
		"windows-pod":              podWith(agentLabel, "os: {name: windows}"),
		"proxy-uid":                podWith(agentLabel, "securityContext: {runAsUser: 1337}"),
		"port-conflict":            podWith(agentLabel, "containers: [{name: app, image: app, ports: [{containerPort: 15124}]}]"),
		"container-name-conflict":  podWith(agentLabel, "containers: [{name: envoy-proxy, image: app}]"),
		"shared-data-not-emptydir": podWith(agentLabel, "volumes: [{name: shared-data, hostPath: {path: /data}}]"),
		"volume-conflict":          podWith(agentLabel, "volumes: [{name: envoy-config, emptyDir: {}}], containers: [{name: app, image: app, volumeMounts: [{name: envoy-config, mountPath: /x}]}]"),
		"invalid-annotation":       annotated("kagenti.io/outbound-ports-exclude", "https", ""),
		"annotations-too-large":    annotated("large", strings.Repeat("x", 256<<10-10), ""),
		"shared-data-read-only": annotated("kagenti.io/keycloak-client-credentials-secret-name", "credentials",
			"volumes: [{name: shared-data, emptyDir: {}}], initContainers: [{name: first, image: app, volumeMounts: [{name: shared-data, mountPath: /shared, readOnly: true}]}]"),
	}
	// Older API servers do not have the field.
	if r.admit(podWith("", "resources: {limits: {memory: 64Mi}}")).Spec.Resources != nil {
		refused["pod-resources-too-small"] = podWith(agentLabel, "resources: {limits: {memory: 64Mi}}")
	}
	for code, pod := range refused {
		output := r.Pipe(t.Context(), string(toJSON(t, pod)), testenv.Kubectl, "create", "-n", r.name, "-f", "-")
		assert.Regexp(t, `denied the request: \[`+code+`\] .+\. Fix: .+`, output.Stderr)
	}

	r.apply(deployment("unfit", "hostNetwork: true"))
	eventually(t, func(t *assert.CollectT) {
		events, err := r.CoreV1().Events(r.name).List(r.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=ReplicaSet"})
		require.NoError(t, err)
		require.NotEmpty(t, events.Items)
		assert.Regexp(t, `\[host-network\] the Pod uses hostNetwork.* Fix: remove hostNetwork`, events.Items[0].Message)
	})
}

func TestWarningsReachTheUser(t *testing.T) {
	r := install(t, "")
	output := r.Pipe(t.Context(), string(toJSON(t, agentPod())), testenv.Kubectl, "create", "-n", r.name, "-f", "-")
	require.NoError(t, output.Err)
	assert.Equal(t, 1, strings.Count(output.Stderr, "Warning: [default-service-account]"), output.Stderr)
}

func TestEverythingButProxyInitIsRestricted(t *testing.T) {
	r := install(t, "")
	r.kubectl("label", "namespace", r.name, "pod-security.kubernetes.io/enforce=restricted")
	const spec = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}, " +
		"containers: [{name: app, image: app, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]"
	const labels = agentLabel + `, kagenti.io/client-registration-inject: "true"`
	eventually(t, func(t *assert.CollectT) {
		_, err := r.dryRun(podWith(labels, spec))
		require.ErrorContains(t, err, `"proxy-init"`)
		assert.NotRegexp(t, "envoy-proxy|spiffe-helper|client-registration", err.Error())
	})
	assert.Len(t, r.admit(podWith(labels+`, kagenti.io/envoy-proxy-inject: "false"`, spec)).Spec.InitContainers, 2)

	// The server's own Pod passes too.
	own, err := r.AppsV1().Deployments(r.namespace).Get(t.Context(), r.name, metav1.GetOptions{})
	require.NoError(t, err)
	pod := podWith("", "")
	pod.Spec = own.Spec.Template.Spec
	pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount = "", ""
	r.admit(pod)
}
