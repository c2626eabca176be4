package agents_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

func TestAMeshInThePodIsNoChange(t *testing.T) {
	const addonWithCalls = `, addons: [{name: a, selector: {}, sidecars: [{name: extra, image: "extra:1",
		livenessProbe: {httpGet: {path: /live, port: 7000}}, lifecycle: {preStop: {httpGet: {path: /stop, port: 7000}}}}]}]`
	configs := map[string]string{
		"iptables":          "proxy: {capture: iptables}",
		"port":              "proxy: {capture: port}",
		"ordinary sidecars": "nativeSidecars: false",
		"an add-on":         "proxy: {capture: iptables}" + addonWithCalls,
	}
	for _, mesh := range agentstest.Meshes {
		for name, config := range configs {
			t.Run(mesh+"/"+name, func(t *testing.T) {
				s := agentstest.MeshedCluster(t, config, mesh)
				assert.NotNil(t, sidecar.ExposureOf(s.Pods[0]).Proxy)
				assert.Empty(t, onlyAgent(t, s).Stale())

				agentstest.Configure(t, s, config+", "+unusedMirrorRule, "")
				assert.Empty(t, changeTexts(onlyAgent(t, s)), "with another revision")

				want := []string{"pull Secret pull: none -> used"}
				agentstest.Configure(t, s, config+", images: {pullSecrets: [pull]}", "")
				assert.Equal(t, want, changeTexts(onlyAgent(t, s)))
				assert.False(t, onlyAgent(t, s).Pods[0].HasOtherRules(), "the pages that Istio scrapes are no surplus")
				s.Workloads = nil
				assert.Equal(t, want, changeTexts(onlyAgent(t, s)), "without a template")
			})
		}
	}
}

func TestAPortThatOnlyIstioScrapesIsNoChange(t *testing.T) {
	pod := agentstest.MeshPod(t, "istio-native")
	pod.Spec.Containers[0].Ports = pod.Spec.Containers[0].Ports[1:]
	s := agentstest.ClusterWith(t, "", pod)
	assert.Equal(t, []int32{8000, 9090}, sidecar.ExposureOf(s.Pods[0]).ProtectedPorts)

	agentstest.Configure(t, s, "images: {pullSecrets: [pull]}", "")
	assert.Equal(t, []string{"pull Secret pull: none -> used"}, changeTexts(onlyAgent(t, s)))
}

func TestAChangedProbeOfAnAddonIsAChange(t *testing.T) {
	probe := func(path string) string {
		return addon(`sidecars: [{name: extra, image: "extra:1", livenessProbe: {httpGet: {port: 7000, path: ` + path + `}}}]`)
	}
	s := agentstest.MeshedCluster(t, probe("/old"), "istio-native")
	agentstest.Configure(t, s, probe("/new"), "")
	assert.Equal(t, []string{"extra livenessProbe.httpGet.path: /old -> /new"}, changeTexts(onlyAgent(t, s)))
}

func TestAnExclusionIsOneChangeWhateverIsProbed(t *testing.T) {
	s := agentstest.MeshedCluster(t, "proxy: {inboundPortsExclude: [8000]}", "linkerd-native")
	agentstest.Configure(t, s, "", "")
	assert.Equal(t, []string{"proxy-init env EXCLUDED_PORTS: 8000 -> none"}, changeTexts(onlyAgent(t, s)))
}

func TestOnlyAMeshThatTheRedirectKnowsIsFull(t *testing.T) {
	for _, mesh := range agentstest.Meshes {
		assert.Equal(t, "full", onlyAgent(t, agentstest.MeshedCluster(t, "", mesh)).Protection.String(), mesh)
	}

	addContainer := func(name string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name}) }
	}
	unchecked := map[string]func(*corev1.Pod){
		"Linkerd": func(pod *corev1.Pod) { agentstest.AddMeshLate(t, pod, "linkerd-native") },
		"Istio":   func(pod *corev1.Pod) { agentstest.AddMeshLate(t, pod, "istio-native") },
		"Kuma":    addContainer("kuma-sidecar"),
		"Consul":  addContainer("consul-dataplane"),
	}
	for mesh, add := range unchecked {
		s := agentstest.Cluster(t, "", agentstest.Agent{})
		add(s.Pods[0])
		assert.Equal(t, "partial: mesh-unchecked ("+mesh+")", onlyAgent(t, s).Protection.String())
	}

	s := agentstest.MeshedCluster(t, "", "istio-first")
	envoy := &s.Pods[0].Spec.Containers[0]
	envoy.Env = append(envoy.Env, corev1.EnvVar{Name: "ISTIO_META_INTERCEPTION_MODE", Value: "TPROXY"})
	assert.Equal(t, "partial: mesh-unchecked (Istio)", onlyAgent(t, s).Protection.String())
}
