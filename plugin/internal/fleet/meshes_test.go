package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/fleet/fleettest"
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
	for _, mesh := range fleettest.Meshes {
		for name, config := range configs {
			t.Run(mesh+"/"+name, func(t *testing.T) {
				s := fleettest.MeshedCluster(t, config, mesh)
				assert.NotNil(t, sidecar.ExposureOf(s.Pods[0]).Proxy)
				assert.Empty(t, onlyAgent(t, s).Stale())

				fleettest.Configure(t, s, config+", "+unusedMirrorRule, "")
				assert.Empty(t, changeTexts(onlyAgent(t, s)), "with another revision")

				want := []string{"pull Secret pull: none -> used"}
				fleettest.Configure(t, s, config+", images: {pullSecrets: [pull]}", "")
				assert.Equal(t, want, changeTexts(onlyAgent(t, s)))
				assert.False(t, onlyAgent(t, s).Pods[0].HasOtherRules(), "the pages that Istio scrapes are no surplus")
				s.Workloads = nil
				assert.Equal(t, want, changeTexts(onlyAgent(t, s)), "without a template")
			})
		}
	}
}

func TestAPortThatOnlyIstioScrapesIsNoChange(t *testing.T) {
	pod := fleettest.MeshPod(t, "istio-native")
	pod.Spec.Containers[0].Ports = pod.Spec.Containers[0].Ports[1:]
	s := fleettest.ClusterWith(t, "", pod)
	assert.Equal(t, []int32{8000, 9090}, sidecar.ExposureOf(s.Pods[0]).ProtectedPorts)

	fleettest.Configure(t, s, "images: {pullSecrets: [pull]}", "")
	assert.Equal(t, []string{"pull Secret pull: none -> used"}, changeTexts(onlyAgent(t, s)))
}

func TestAChangedProbeOfAnAddonIsAChange(t *testing.T) {
	probe := func(path string) string {
		return addon(`sidecars: [{name: extra, image: "extra:1", livenessProbe: {httpGet: {port: 7000, path: ` + path + `}}}]`)
	}
	s := fleettest.MeshedCluster(t, probe("/old"), "istio-native")
	fleettest.Configure(t, s, probe("/new"), "")
	assert.Equal(t, []string{"extra livenessProbe.httpGet.path: /old -> /new"}, changeTexts(onlyAgent(t, s)))
}

func TestAnExclusionIsOneChangeWhateverIsProbed(t *testing.T) {
	s := fleettest.MeshedCluster(t, "proxy: {inboundPortsExclude: [8000]}", "linkerd-native")
	fleettest.Configure(t, s, "", "")
	assert.Equal(t, []string{"proxy-init env EXCLUDED_PORTS: 8000 -> none"}, changeTexts(onlyAgent(t, s)))
}

func TestOnlyAMeshThatTheRedirectKnowsIsFull(t *testing.T) {
	for _, mesh := range fleettest.Meshes {
		assert.Equal(t, "full", onlyAgent(t, fleettest.MeshedCluster(t, "", mesh)).Protection().String(), mesh)
	}

	addContainer := func(name string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name}) }
	}
	unchecked := map[string]func(*corev1.Pod){
		"Linkerd": func(pod *corev1.Pod) { fleettest.AddMeshLate(t, pod, "linkerd-native") },
		"Istio":   func(pod *corev1.Pod) { fleettest.AddMeshLate(t, pod, "istio-native") },
		"Kuma":    addContainer("kuma-sidecar"),
		"Consul":  addContainer("consul-dataplane"),
	}
	for mesh, add := range unchecked {
		s := fleettest.Cluster(t, "", fleettest.Agent{})
		add(s.Pods[0])
		assert.Equal(t, "partial: mesh-unchecked ("+mesh+")", onlyAgent(t, s).Protection().String())
	}

	s := fleettest.MeshedCluster(t, "", "istio-first")
	envoy := &s.Pods[0].Spec.Containers[0]
	envoy.Env = append(envoy.Env, corev1.EnvVar{Name: "ISTIO_META_INTERCEPTION_MODE", Value: "TPROXY"})
	assert.Equal(t, "partial: mesh-unchecked (Istio)", onlyAgent(t, s).Protection().String())
}
