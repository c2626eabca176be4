package podgen

import (
	"fmt"
	"strings"
)

// configSections holds, for each top-level key of config.yaml, the settings that VariedConfig chooses from.
var configSections = [][]string{
	{"nativeSidecars: false", "nativeSidecars: true"},
	{"fsGroup: 0", "fsGroup: 2000", "fsGroup: null"},
	{"identity: {createServiceAccounts: true}"},
	{"spiffe: {trustDomain: example.org}"},
	{"trace: {endpoint: collector, sampling: {rate: 1}}", "trace: {protocol: http}", "trace: {sampling: {rate: 0}}"},
	{
		"sidecars: {envoyProxy: {enabled: false}}",
		"sidecars: {spiffeHelper: {enabled: false}}",
		"sidecars: {clientRegistration: {enabled: false}}",
	},
	{
		`images: {envoyProxy: "envoy:2", authbridge: "quay.example/team/authbridge:2", pullPolicy: Always}`,
		`images: {proxyInit: "mirror.example/init:2", spiffeHelper: "helper:2", clientRegistration: "register:2"}`,
	},
	{
		"proxy: {port: 16001, inboundProxyPort: 16002, adminPort: 16003, uid: 4242, iptablesCmd: iptables-nft}",
		`proxy: {outboundPortsExclude: [5432, "8000-8010", 8080], inboundPortsExclude: ["7000,9000"]}`,
	},
	{
		"resources: {envoyProxy: {limits: {cpu: null, memory: 2Gi}}, authbridge: {requests: {cpu: 0.2}}}",
		"resources: {proxyInit: {limits: null}, spiffeHelper: {requests: {cpu: 50m, ephemeral-storage: 1Gi}}}",
	},
	{
		`mirror: {registry: mirror.example}`,
		`mirror: {registry: mirror.example, scope: pod, pullSecrets: [mirror, second], keep: [quay.example/team]}`,
		`mirror: {namespaces: [team1], pullSecrets: [mirror],
		  rules: [{from: docker.io, to: mirror.example/hub}, {from: docker.io/team, to: mirror.example/team}],
		  git: {rules: [{from: github.com, to: "https://git.example/github"}], secretName: git}}`,
		`mirror: {namespaces: [team1, team2], git: {rules: [
		  {from: github.com, to: "https://git.example/github"},
		  {from: github.com/team, to: "ssh://git.example/team"}]}}`,
	},
	{
		addons,
		`addons: [
		  {name: model, selector: {}, namespaces: [team1],
		   annotations: {kagenti.io/native-sidecars: "false", kagenti.io/envoy-proxy-cpu-limit: "2"},
		   volumes: [{name: models, image: {reference: "model:1"}}],
		   volumeMounts: [{name: models, mountPath: /models/}],
		   env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: local}],
		   sidecars: [{name: model, image: model, ports: [{containerPort: 16001}]}]},
		  {name: named, selector: {}, containers: [app-1, init-0],
		   env: [{name: OTEL_SERVICE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
		   defaultResources: {requests: {cpu: 100m}, limits: {cpu: 1}}}]`,
	},
}

// VariedConfig returns a valid config.yaml in which any setting may differ from its default.
func (g Generator) VariedConfig() string {
	var settings []string
	for _, options := range configSections {
		if g.OneIn(2) {
			settings = append(settings, Pick(g, options...))
		}
	}
	return "{" + strings.Join(settings, ", ") + "}"
}

// VariedGates returns a feature-gates.yaml that, unlike Gates, may turn injection off.
func (g Generator) VariedGates() string {
	return fmt.Sprintf("{globalEnabled: %t, %s}", !g.OneIn(25), g.sidecarGates())
}
