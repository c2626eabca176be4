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
	return fmt.Sprintf("{injectTools: %t}", g.OneIn(2))
}

// Defaults returns the chart's defaults, half of the time with Extras.
// It is also a config.yaml, with the rossoctl names off.
func (g Generator) Defaults() string {
	return "{" + g.settings() + "}"
}

// Config returns a config.yaml like Defaults, most of the time with the rossoctl names on.
func (g Generator) Config() string {
	return fmt.Sprintf("{rossoctl: {enabled: %t}, %s}", !g.OneIn(4), g.settings())
}

// RedirectConfig returns a config.yaml with the default capture, and no add-on or mirror.
func (g Generator) RedirectConfig() string {
	return "{" + g.commonSettings() + "}"
}

func (g Generator) settings() string {
	capture := Pick(g, "iptables", "port")
	auth := fmt.Sprintf("{issuer: %q, routes: %s, identity: %s, mtls: %s, operatorCredentials: %t}",
		Pick(g, "", "https://issuer.example/realms/agents"),
		Pick(g, "[]", "[{host: tool, targetAudience: tool}]"),
		Pick(g, "client-secret", "client-secret", "spiffe"),
		Pick(g, "disabled", "disabled", "permissive", "strict"),
		g.OneIn(2))
	common := g.commonSettings() + Pick(g, "", ","+Extras)
	return fmt.Sprintf("proxy: {capture: %s}, auth: %s, %s", capture, auth, common)
}

func (g Generator) commonSettings() string {
	native := !g.OneIn(3)
	fsGroup := Pick(g, "null", "0")
	trace := Pick(g, "{}", "{endpoint: collector, sampling: {rate: 1}}")
	return fmt.Sprintf("nativeSidecars: %t, fsGroup: %s, trace: %s", native, fsGroup, trace)
}
