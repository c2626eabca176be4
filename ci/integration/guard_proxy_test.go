package integration

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// awaitProxyPolicies returns once the API server has loaded the proxy-missing policy of each prefix.
func (r *release) awaitProxyPolicies() {
	r.t.Helper()
	r.kubectl("run", "plain", "--image=app")
	for _, prefix := range []string{"kagenti.io/", "rossoctl.io/"} {
		r.awaitKubectlDenial("label pod plain --dry-run=server "+prefix+"type=agent", "[proxy-missing]")
	}
}

// Who gets the proxy is written twice, in the engine and in the guard's CEL. They must agree on generated Pods.
func TestTheGuardAgreesWithTheEngine(t *testing.T) {
	t.Parallel()
	for _, test := range generatedCases {
		t.Run(test.name, func(t *testing.T) {
			r := test.up(t, guardOverOpenWebhook)
			r.awaitProxyPolicies()
			pods := test.pods(r)

			// The guard denies nothing that the engine has admitted.
			admittedPods := map[uint64]*corev1.Pod{}
			for seed, pod := range pods {
				admitted, err := r.dryRun(pod)
				if err != nil {
					require.Regexp(t, ourRefusal, err.Error(), "seed %d", seed)
					continue
				}
				admittedPods[seed] = admitted
			}
			assertFormWasReached(t, test.form, slices.Collect(maps.Values(admittedPods)))

			// Without the engine, it denies exactly the Pods that would have got the proxy.
			r.server.Kill()
			for seed, admitted := range admittedPods {
				_, err := r.dryRun(pods[seed])
				if proxyFormOf(admitted) == formNone {
					assert.NoError(t, err, "seed %d", seed)
				} else {
					assert.ErrorContains(t, err, "[proxy-missing]", "seed %d", seed)
				}
			}
		})
	}
}

// changeProxyContainer returns a change to the native sidecar authbridge-proxy.
func changeProxyContainer(change func(*corev1.Container)) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		index := slices.Index(initNames(pod), "authbridge-proxy")
		change(&pod.Spec.InitContainers[index])
	}
}

// changeProxyConfigVolume returns a change to the volume from which proxy-sidecar reads its configuration.
func changeProxyConfigVolume(change func(*corev1.VolumeSource)) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		index := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.Name == "kagenti-authbridge-config"
		})
		change(&pod.Spec.Volumes[index].VolumeSource)
	}
}

func removeRedirectContainer(pod *corev1.Pod) {
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, func(container corev1.Container) bool {
		return container.Name == "proxy-init"
	})
}

func removeVariable(name string) func(*corev1.Pod) {
	return changeProxyContainer(func(proxy *corev1.Container) {
		proxy.Env = slices.DeleteFunc(proxy.Env, func(variable corev1.EnvVar) bool { return variable.Name == name })
	})
}

// addConfigFromConfigMap gives the proxy a last, and so winning, configuration that can change outside the Pod.
func addConfigFromConfigMap(proxy *corev1.Container) {
	selector := &corev1.ConfigMapKeySelector{Key: "config"}
	selector.Name = "own"
	source := &corev1.EnvVarSource{ConfigMapKeyRef: selector}
	proxy.Env = append(proxy.Env, corev1.EnvVar{Name: proxyconfig.Variable, ValueFrom: source})
}

func TestTheGuardAcceptsOnlyAWholeProxy(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.up(guardOverOpenWebhook + fmt.Sprintf(`
rossoctl: {enabled: true}
defaults:
  overrides:
    - {name: ordinary, namespaces: [%[1]s], selector: {matchLabels: {sidecars: ordinary}}, nativeSidecars: false}
    - {name: upstream, namespaces: [%[1]s], selector: {matchLabels: {profile: proxy-sidecar}}, profile: proxy-sidecar}
`, r.name))
	r.awaitProxyPolicies()

	const builtin, sidecar = "builtin", "proxy-sidecar"
	injected := map[string]map[proxyForm]*corev1.Pod{builtin: {}, sidecar: {}}
	var whole []*corev1.Pod
	for profile, byForm := range injected {
		for _, form := range []proxyForm{formIptables, formPort} {
			agent := restrictedAgentWithCapture(string(form))
			agent.Labels["profile"] = profile
			if profile == builtin {
				// With a hook, the Pod has a proxy-init under both captures.
				addDrainHook(agent)
			}
			byForm[form] = r.admit(agent)
			require.Equal(t, profile, statusOf(t, byForm[form]).Profile)
			require.Equal(t, form, proxyFormOf(byForm[form]))
			whole = append(whole, byForm[form])
		}
		withOrdinaryProxy := r.admit(podWith(agentLabel+", sidecars: ordinary, profile: "+profile, ""))
		require.Equal(t, []string{"proxy-init"}, initNames(withOrdinaryProxy))
		whole = append(whole, withOrdinaryProxy)
	}

	// The guard alone admits each Pod with the proxy that it carries.
	r.server.Kill()
	for _, pod := range whole {
		r.admit(pod)
	}

	installer := injected[builtin][formPort].Spec.InitContainers[0]
	require.Equal(t, "proxy-init", installer.Name)

	both := []string{builtin, sidecar}
	tests := []struct {
		name     string
		profiles []string
		form     proxyForm
		change   func(*corev1.Pod)
	}{
		{name: "capture iptables without the redirect", profiles: both, form: formIptables, change: removeRedirectContainer},
		{name: "capture port without its variable", profiles: both, form: formPort, change: removeVariable("KAGENTI_PORT_CAPTURE")},
		{
			name:     "the installer of hooks in place of the redirect",
			profiles: both,
			form:     formIptables,
			change:   func(pod *corev1.Pod) { pod.Spec.InitContainers[0].Env = installer.Env },
		},
		{
			name:     "a proxy under another name",
			profiles: both,
			form:     formIptables,
			change:   changeProxyContainer(func(proxy *corev1.Container) { proxy.Name = "other" }),
		},
		{
			name:     "a proxy that ends before the app starts",
			profiles: both,
			form:     formIptables,
			change: changeProxyContainer(func(proxy *corev1.Container) {
				proxy.RestartPolicy = nil
				proxy.StartupProbe = nil
				proxy.ReadinessProbe = nil
				proxy.LivenessProbe = nil
				proxy.Lifecycle = nil
			}),
		},
		{name: "a variable from a ConfigMap", profiles: both, form: formIptables, change: changeProxyContainer(addConfigFromConfigMap)},
		{
			name:     "a proxy of both profiles at once",
			profiles: []string{sidecar},
			form:     formIptables,
			change: changeProxyContainer(func(proxy *corev1.Container) {
				proxy.Env = append(proxy.Env, corev1.EnvVar{Name: proxyconfig.Variable, Value: "{}"})
			}),
		},
		{name: "a proxy without its variable", profiles: []string{builtin}, form: formPort, change: removeVariable(proxyconfig.Variable)},
		{
			name:     "a proxy that does not mount its configuration",
			profiles: []string{sidecar},
			form:     formIptables,
			change:   changeProxyContainer(func(proxy *corev1.Container) { proxy.VolumeMounts = nil }),
		},
		{
			name:     "a configuration from a Secret",
			profiles: []string{sidecar},
			form:     formPort,
			change: changeProxyConfigVolume(func(source *corev1.VolumeSource) {
				*source = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "own"}}
			}),
		},
		{
			name:     "a configuration from another annotation",
			profiles: []string{sidecar},
			form:     formIptables,
			change: changeProxyConfigVolume(func(source *corev1.VolumeSource) {
				source.DownwardAPI.Items[0].FieldRef.FieldPath = "metadata.annotations['own']"
			}),
		},
		{
			name:     "our annotation in another file",
			profiles: []string{sidecar},
			form:     formIptables,
			change: changeProxyConfigVolume(func(source *corev1.VolumeSource) {
				source.DownwardAPI.Items[0].Path = "unread.yaml"
			}),
		},
	}
	for _, test := range tests {
		for _, profile := range test.profiles {
			r.subtest(profile+"/"+test.name, func(t *testing.T) {
				pod := injected[profile][test.form].DeepCopy()
				test.change(pod)

				_, err := r.dryRun(pod)
				assert.ErrorContains(t, err, "[proxy-missing]")
			})
		}
	}

	// The emergency command in docs/troubleshooting.md, narrowed to this release, lets agents start.
	selector := "app.kubernetes.io/name=kagenti-webhook,app.kubernetes.io/instance=" + r.name
	r.kubectl("delete", "validatingadmissionpolicybindings", "-l", selector)
	r.eventually(agentPod(), hasNoSidecars)
	r.eventually(podWith(agentUnderRossoctl, ""), hasNoSidecars)
}

// The webhook never sees a sidecar that comes after its last call, as under reinvocationPolicy: Never.
func TestTheGuardCatchesAMeshThatTheWebhookHasNotSeen(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.up(guardOverOpenWebhook + "\nrossoctl: {enabled: true}")
	r.awaitProxyPolicies()

	var whole, unchecked []*corev1.Pod
	for _, form := range []proxyForm{formIptables, formPort} {
		agent := restrictedAgentWithCapture(string(form))
		addDrainHook(agent)
		injected := r.admit(agent)

		meshes := map[string]bool{}
		for seed := range uint64(10) {
			meshed := injected.DeepCopy()
			podgen.New(seed).AddMesh(meshed)
			all := sidecar.ContainersOf(meshed)
			meshes[all[slices.IndexFunc(all, podgen.IsMeshProxy)].Name] = true

			whole = append(whole, r.admit(meshed))
			if form == formIptables {
				unchecked = append(unchecked, meshed)
			} else {
				whole = append(whole, meshed)
			}
		}
		require.Len(t, meshes, 2)

		withContainer := func(name string) *corev1.Pod {
			pod := injected.DeepCopy()
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "other"})
			return pod
		}
		unchecked = append(unchecked, withContainer("kuma-sidecar"), withContainer("consul-dataplane-web"))
		// As in the engine, a name is not enough for the meshes that may stay.
		whole = append(whole, withContainer("istio-proxy"), withContainer("linkerd-proxy"))
	}

	r.server.Kill()
	for _, pod := range whole {
		r.admit(pod)
	}
	for index, pod := range unchecked {
		_, err := r.dryRun(pod)
		assert.ErrorContains(t, err, "[mesh-unsupported] a mesh's sidecar was added", "Pod %d", index)
	}
}
