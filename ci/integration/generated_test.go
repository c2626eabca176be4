package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
)

// The tests in this file send generated Pods to the API server.

// generatedCase is a release with generated defaults, and the generated Pods that are sent to it.
type generatedCase struct {
	name string
	// seed gives the defaults, and is the first of the Pods' seeds.
	seed    uint64
	profile string
	// set is for Helm's --set. It fixes what the case is about, whatever the seed gives.
	set string
	// form is the capture that the defaults select.
	form proxyForm
}

const podsPerGeneratedCase = 200

// ourRefusal tells the webhook's errors from those of the API server's validation.
const ourRefusal = `denied the request: \[[a-z-]+\] .* Fix: `

var generatedCases = []generatedCase{
	{
		name:    "builtin with capture iptables",
		seed:    6000,
		profile: "builtin",
		set:     "defaults.proxy.capture=iptables",
		form:    formIptables,
	},
	{
		name:    "builtin with capture port and without tools",
		seed:    5000,
		profile: "builtin",
		set:     "defaults.proxy.capture=port,featureGates.injectTools=false",
		form:    formPort,
	},
	{
		name:    "proxy-sidecar with capture iptables",
		seed:    4000,
		profile: "proxy-sidecar",
		set:     "defaults.proxy.capture=iptables,defaults.auth.mtls=permissive",
		form:    formIptables,
	},
	{
		name:    "proxy-sidecar with capture port",
		seed:    7000,
		profile: "proxy-sidecar",
		set:     "defaults.proxy.capture=port",
		form:    formPort,
	},
}

// up installs the case's release with the rossoctl names and more values, and starts its server.
func (c generatedCase) up(t *testing.T, values string) *release {
	t.Helper()
	r := newRelease(t, shared)
	defaults := podgen.New(c.seed).DefaultsFor(c.profile)
	r.mustUpgrade(values+"\ndefaults: "+defaults, "--set", "rossoctl.enabled=true,"+c.set)
	r.server = r.startReadyServer(r.address)
	return r
}

// pods returns the case's Pods by their seeds. One in six has an AgentRuntime.
func (c generatedCase) pods(r *release) map[uint64]*corev1.Pod {
	pods := map[uint64]*corev1.Pod{}
	for seed := c.seed; seed < c.seed+podsPerGeneratedCase; seed++ {
		generator := podgen.New(seed)
		pods[seed] = generator.VariedPod()
		pods[seed].Name = fmt.Sprint("pod-", seed)
		if generator.OneIn(6) {
			r.createGeneratedRuntime(generator, pods[seed].Name)
		}
	}
	r.awaitRuntimes()
	return pods
}

// createGeneratedRuntime returns the manifest of a bare Pod's new AgentRuntime, or "" if the CRD caught its mistake.
func (r *release) createGeneratedRuntime(generator podgen.Generator, pod string) string {
	runtime := generator.AgentRuntime(pod, pod)
	manifest := fmt.Sprintf("---\n%s\n", toJSON(r.t, runtime.Object))
	if err := r.createAsWritten(manifest); err != nil {
		require.True(r.t, runtime.IsBroken, "%s: %v", manifest, err)
		return ""
	}
	return manifest
}

// assertFormWasReached keeps a property from passing only because no Pod was injected.
func assertFormWasReached(t *testing.T, want proxyForm, admitted []*corev1.Pod) {
	t.Helper()
	underKagenti := map[proxyForm]int{}
	underRossoctl := map[proxyForm]int{}
	for _, pod := range admitted {
		form := proxyFormOf(pod)
		if pod.Labels["kagenti.io/type"] == "" {
			underRossoctl[form]++
		} else {
			underKagenti[form]++
		}
	}
	assert.GreaterOrEqual(t, underKagenti[want], 10, "under kagenti.io: %v", underKagenti)
	assert.GreaterOrEqual(t, underRossoctl[want], 10, "under rossoctl.io: %v", underRossoctl)
}

func TestNoCaptureOrPrefixMakesAValidPodInvalid(t *testing.T) {
	for _, test := range generatedCases {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := test.up(t, "")
			var admittedPods []*corev1.Pod
			for seed, pod := range test.pods(r) {
				admitted, err := r.dryRun(pod)
				if err != nil {
					require.Regexp(t, ourRefusal, err.Error(), "seed %d", seed)
					continue
				}
				admittedPods = append(admittedPods, admitted)

				second := r.post(toJSON(t, admitted))
				require.True(t, second.Allowed, "seed %d, submitted again: %v", seed, second.Result)
				require.Empty(t, string(second.Patch), "seed %d, submitted again", seed)
			}
			assertFormWasReached(t, test.form, admittedPods)
		})
	}
}

func TestValidPodsAreInjectedOrRefusedNeverMadeInvalidByVersion(t *testing.T) {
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
					require.Regexp(t, ourRefusal, err.Error(), "seed %d", seed)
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

func TestPreviewEqualsTheAPIServerOnGeneratedPodsByVersion(t *testing.T) {
	const routes = "profile: proxy-sidecar, auth: {routes: [{host: tool, targetAudience: tool}]}"
	tests := []struct {
		form     proxyForm
		defaults string
	}{
		{form: formIptables, defaults: "fsGroup: 7, trace: {protocol: grpc}"},
		{form: formPort, defaults: "proxy: {capture: port}, " + routes},
	}
	for _, test := range tests {
		t.Run(string(test.form), func(t *testing.T) {
			values := fmt.Sprintf("{rossoctl: {enabled: true}, defaults: {%s, %s}}", test.defaults, podgen.Extras)
			r := install(t, values)
			pods := generatePods(t, podgen.Generator.VariedPod)
			var runtimes strings.Builder
			for seed := uint64(0); seed < podsPerGeneratedCase; seed += 2 {
				// Preview gives an AgentRuntime's target this label if it has none, as the operator would.
				if pod := pods[fmt.Sprint("pod-", seed)]; pod.Labels["kagenti.io/type"] != "" {
					runtimes.WriteString(r.createGeneratedRuntime(podgen.New(seed), pod.Name))
				}
			}
			r.awaitRuntimes()

			admitted := r.admitAndPreview(pods, runtimes.String(), values)
			assertFormWasReached(t, test.form, slices.Collect(maps.Values(admitted)))
		})
	}
}

// The API server fills in a probe's path, scheme and timeout before it calls the webhook, and preview reads them as they are.
func TestPodsWithProbesHooksAndMeshesStayValidAndEqualTheirPreviewByVersion(t *testing.T) {
	pods := generatePods(t, func(g podgen.Generator) *corev1.Pod {
		pod := g.ServingPod()
		if !g.OneIn(3) {
			g.AddMesh(pod)
		}
		return pod
	})
	for _, form := range []proxyForm{formIptables, formPort} {
		t.Run(string(form), func(t *testing.T) {
			values := fmt.Sprintf("defaults: {proxy: {capture: %s}}", form)
			r := install(t, values)

			reached := podgen.Reached{}
			for name, admitted := range r.admitAndPreview(pods, "", values) {
				require.Equal(t, form, proxyFormOf(admitted), name)
				require.Empty(t, string(r.post(toJSON(t, admitted)).Patch), "%s, submitted again", name)
				reached.Add(pods[name])
			}
			assert.Empty(t, reached.Missing())
		})
	}
}

// generatePods returns Pods by their names, which end in their seeds.
func generatePods(t *testing.T, generate func(podgen.Generator) *corev1.Pod) map[string]*corev1.Pod {
	serverDropsPodResources := before130(t)
	pods := map[string]*corev1.Pod{}
	for seed := range uint64(podsPerGeneratedCase) {
		pod := generate(podgen.New(seed))
		pod.Name = fmt.Sprintf("pod-%d", seed)
		if serverDropsPodResources {
			pod.Spec.Resources = nil
		}
		pods[pod.Name] = pod
	}
	return pods
}

// admitAndPreview returns the Pods that the API server admits, by name. Preview must print exactly those.
func (r *release) admitAndPreview(pods map[string]*corev1.Pod, runtimes, values string) map[string]*corev1.Pod {
	t := r.t
	var manifest strings.Builder
	admitted := map[string]*corev1.Pod{}
	for _, name := range slices.Sorted(maps.Keys(pods)) {
		fmt.Fprintf(&manifest, "---\n%s\n", toJSON(t, pods[name]))
		result, err := r.dryRun(pods[name])
		if err != nil {
			require.Regexp(t, ourRefusal, err.Error(), name)
			continue
		}
		admitted[name] = result
	}

	previewed := r.previewPods(runtimes+manifest.String(), values)
	require.ElementsMatch(t, slices.Collect(maps.Keys(admitted)), slices.Collect(maps.Keys(previewed)), "both refuse the same Pods")
	for name, pod := range admitted {
		require.JSONEq(t, comparablePod(t, pod), comparablePod(t, previewed[name]), name)
	}
	return admitted
}
