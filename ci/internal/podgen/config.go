package podgen

import "fmt"

// Extras is a mirror and add-ons, as the entries of a YAML flow mapping.
// They use some of the same names and paths as generated Pods.
const Extras = `
 mirror: {registry: mirror.example, scope: pod, pullSecrets: [mirror]},` + addons

const addons = `
 addons: [
  {name: all,
   selector: {},
   annotations: {kagenti.io/inbound-ports-exclude: "7000"},
   nodeSelector: {pool: agents},
   tolerations: [{key: pool, operator: Exists}],
   volumes: [{name: data, emptyDir: {}}],
   volumeMounts: [{name: data, mountPath: /data}],
   env: [{name: PORT, value: "1"}],
   defaultResources: {requests: {memory: 32Mi, cpu: 100m}, limits: {memory: 64Mi}}},
  {name: agents,
   selector: {matchLabels: {kagenti.io/type: agent}},
   containers: [app-0, log],
   defaultResources: {limits: {example.com/gpu: 1}},
   initContainers: [{name: fetch, image: fetch}],
   volumes: [{name: shared-data, emptyDir: {}}],
   sidecars: [
    {name: log,
     image: "log:1",
     resources: {limits: {memory: 150Mi}},
     volumeMounts: [{name: shared-data, mountPath: /shared}]}]}]`

// Gates returns a feature-gates.yaml that leaves injection on.
func (g Generator) Gates() string {
	return "{" + g.sidecarGates() + "}"
}

func (g Generator) sidecarGates() string {
	injectTools := g.OneIn(2)
	envoyProxy := !g.OneIn(5)
	spiffeHelper := !g.OneIn(5)
	clientRegistration := !g.OneIn(5)
	combinedSidecar := g.OneIn(2)
	return fmt.Sprintf("injectTools: %t, envoyProxy: %t, spiffeHelper: %t, clientRegistration: %t, combinedSidecar: %t",
		injectTools, envoyProxy, spiffeHelper, clientRegistration, combinedSidecar)
}

// Config returns a config.yaml, half of the time with Extras.
func (g Generator) Config() string {
	settings := g.authBridgeSettings()
	extras := Pick(g, "", ","+Extras)
	return "{" + settings + extras + "}"
}

// AuthBridgeConfig returns a config.yaml with no add-on or mirror.
func (g Generator) AuthBridgeConfig() string {
	return "{" + g.authBridgeSettings() + "}"
}

func (g Generator) authBridgeSettings() string {
	native := !g.OneIn(3)
	envoyProxy := !g.OneIn(5)
	spiffeHelper := !g.OneIn(5)
	fsGroup := Pick(g, "null", "0")
	trace := Pick(g, "{}", "{endpoint: collector, sampling: {rate: 1}}")

	sidecars := fmt.Sprintf("{envoyProxy: {enabled: %t}, spiffeHelper: {enabled: %t}}", envoyProxy, spiffeHelper)
	return fmt.Sprintf("nativeSidecars: %t, sidecars: %s, fsGroup: %s, trace: %s", native, sidecars, fsGroup, trace)
}
