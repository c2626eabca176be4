package integration

import (
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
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
		assert.Contains(t, tool.Annotations[renderedConfigAnnotation], "jwt-validation")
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

	r.subtest("not a tool without injectTools, which starts while the server is down", func(t *testing.T) {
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

func TestValidPodsAreInjectedOrRefusedNeverMadeInvalid(t *testing.T) {
	tests := []struct {
		name      string
		firstSeed uint64
		values    string
	}{
		{
			name:      "fsGroup and tracing",
			firstSeed: 0,
			values: `
defaults:
  fsGroup: 0
  trace: {endpoint: collector}
`,
		},
		{
			name:      "the proxy as an ordinary container",
			firstSeed: 1000,
			values: `
defaults:
  nativeSidecars: false
`,
		},
		{
			name:      "add-ons and a mirror",
			firstSeed: 2000,
			values:    "defaults: {" + podgen.Extras + "}",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := install(t, test.values)
			injected := 0
			for seed := test.firstSeed; seed < test.firstSeed+300; seed++ {
				pod := podgen.New(seed).Pod()

				// Without its labels the Pod is not injected, which shows that it is valid to begin with.
				unlabelled := pod.DeepCopy()
				unlabelled.Labels = nil
				r.admit(unlabelled)

				admitted, err := r.dryRun(pod)
				if err != nil {
					// The error must be our refusal, and not the API server's validation.
					require.Regexp(t, `denied the request: \[[a-z-]+\] .* Fix: `, err.Error(), "seed %d", seed)
					continue
				}
				if len(admitted.Spec.InitContainers) > len(pod.Spec.InitContainers) {
					injected++
				}

				second := r.post(toJSON(t, admitted))
				require.Empty(t, string(second.Patch), "seed %d, submitted again", seed)
			}
			assert.Greater(t, injected, 80)
		})
	}
}
