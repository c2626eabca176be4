// Package podgen generates Pods, AgentRuntimes, and configurations for the engine, from a seed.
package podgen

import (
	"fmt"
	"math/rand/v2"
)

// Generator gives the same sequence of objects for the same seed.
type Generator struct {
	random *rand.Rand
}

// New returns a Generator.
func New(seed uint64) Generator {
	return Generator{random: rand.New(rand.NewPCG(seed, 0))}
}

// OneIn is true about once in n calls.
func (g Generator) OneIn(n int) bool {
	return g.random.IntN(n) == 0
}

// Pick returns one of the options. List an option twice to make it twice as likely.
func Pick[T any](g Generator, options ...T) T {
	return options[g.random.IntN(len(options))]
}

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

// Profiles lists the values of defaults.profile.
var Profiles = []string{"builtin", "proxy-sidecar"}

// Defaults returns the chart's defaults in either profile, half of the time with Extras.
// It is also a config.yaml, with the rossoctl names off.
func (g Generator) Defaults() string {
	return g.DefaultsFor(Pick(g, Profiles...))
}

// DefaultsFor is Defaults in one profile.
func (g Generator) DefaultsFor(profile string) string {
	return "{" + g.settings(profile) + "}"
}

// Config returns a config.yaml like Defaults, most of the time with the rossoctl names on.
func (g Generator) Config() string {
	return fmt.Sprintf("{rossoctl: {enabled: %t}, %s}", !g.OneIn(4), g.settings(Pick(g, Profiles...)))
}

// RedirectConfig returns a config.yaml with the default capture, and no add-on or mirror.
func (g Generator) RedirectConfig() string {
	return "{" + g.commonSettings(Pick(g, Profiles...)) + "}"
}

func (g Generator) settings(profile string) string {
	proxy := "capture: " + Pick(g, "iptables", "port")
	issuer := Pick(g, "", "https://issuer.example/realms/agents")
	auth := fmt.Sprintf("issuer: %q, operatorCredentials: %t", issuer, g.OneIn(2))
	auth += Pick(g, "", ", routes: [{host: tool, targetAudience: tool}]")
	if profile == "builtin" {
		proxy += ", healthPort: " + Pick(g, "15126", "15126", "15200")
		auth += Pick(g, "", ", openPaths: []", ", openPaths: [/healthz, /docs/**], audience: $(A)")
		auth += Pick(g, "", "", ", allow: [{serviceAccounts: [platform/*]}]")
		if issuer != "" && g.OneIn(2) {
			auth += ", identity: kubernetes"
		}
	} else {
		auth += ", identity: " + Pick(g, "client-secret", "client-secret", "spiffe")
		auth += ", mtls: " + Pick(g, "disabled", "disabled", "permissive", "strict")
	}
	common := g.commonSettings(profile) + Pick(g, "", ","+Extras)
	return fmt.Sprintf("proxy: {%s}, auth: {%s}, images: {pullSecrets: %s}, %s", proxy, auth, Pick(g, "[]", "[pull]"), common)
}

func (g Generator) commonSettings(profile string) string {
	native := !g.OneIn(3)
	fsGroup := Pick(g, "null", "0")
	trace := Pick(g, "{}", "{endpoint: collector, sampling: {rate: 1}}")
	return fmt.Sprintf("profile: %s, nativeSidecars: %t, fsGroup: %s, trace: %s", profile, native, fsGroup, trace)
}
