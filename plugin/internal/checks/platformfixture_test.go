package checks

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

const (
	issuerConfig      = "auth: {issuer: 'https://issuer.example'}"
	portCaptureConfig = issuerConfig + ", proxy: {capture: port}"
	// proxySidecarConfig has no issuer, so agents need their namespace's ConfigMap.
	proxySidecarConfig = "profile: proxy-sidecar"
	rossoctlConfig     = "rossoctl: {enabled: true}"

	kagentiSelector  = "objectSelector: {matchExpressions: [{key: kagenti.io/type, operator: In, values: [agent]}]}"
	rossoctlSelector = "objectSelector: {matchExpressions: [{key: rossoctl.io/type, operator: In, values: [agent]}]}"
)

// configured sets the server's config.yaml to the fields, which are YAML.
func configured(fields ...string) option {
	return serverConfig("{"+strings.Join(fields, ", ")+"}", "{}")
}

// withoutConfigMaps leaves the agents' namespace empty.
var withoutConfigMaps = edit(func(s *cluster.Snapshot) { clear(s.ConfigMaps) })

// servingAgent adds Deployment team1/weather, which has the labels and declares a port named http.
func servingAgent(podLabels, annotations string) option {
	return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: weather, namespace: team1},
		spec: {template: {metadata: {labels: {app: weather, %s}, annotations: {%s}}, spec: {serviceAccountName: agent,
		containers: [{name: app, image: app, ports: [{name: http, containerPort: 8000}]}]}}}}`, podLabels, annotations)
}

var (
	kagentiAgent  = servingAgent("kagenti.io/type: agent", "")
	rossoctlAgent = servingAgent("rossoctl.io/type: agent", "")

	rossoctlRuntime = object(`{apiVersion: agent.rossoctl.dev/v1alpha1, kind: AgentRuntime,
		metadata: {name: r, namespace: team1, creationTimestamp: "2025-01-01T00:00:00Z"}, spec: {%s}}`, targetsWeather)
)

// installedWithRossoctl adds a release with both of its webhooks, which require their namespace labels
// and have the shared fields.
func installedWithRossoctl(shared string) option {
	webhook := func(name, objectSelector, namespaceLabel string) string {
		return fmt.Sprintf(`{name: %s, admissionReviewVersions: [v1], sideEffects: None, %s, %s, %s, %s
			clientConfig: {service: {name: server, namespace: kagenti, path: /mutate-workloads-authbridge}}}`,
			name, rule("", "pods"), objectSelector, optIn("namespaceSelector", namespaceLabel), shared)
	}
	return func(f *fixture) {
		object(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
			metadata: {name: kagenti}, webhooks: [%s, %s]}`,
			webhook(cluster.InjectorName, kagentiSelector, "kagenti-enabled"),
			webhook(cluster.RossoctlInjectorName, rossoctlSelector, "rossoctl-enabled"))(f)
		edit(addInstall)(f)
		configured(rossoctlConfig, issuerConfig)(f)
	}
}

var rossoctlNamespace = namespace(agentNamespace, `rossoctl-enabled: "true"`)

// podAdmittedUnder gives the first agent a Pod that was admitted under that configuration.
func podAdmittedUnder(config string) option {
	return func(f *fixture) {
		edit(func(s *cluster.Snapshot) {
			workload := s.Workloads[0]
			pod := workload.Pod.DeepCopy()
			pod.Name = "weather-1"
			pod.OwnerReferences = append(pod.OwnerReferences, *workload.Chain().Controller)
			earlier := *s
			earlier.Config, earlier.Gates = parseConfig(f.t, "{"+config+"}", "{}")
			s.Pods = []*corev1.Pod{injected(f.t, &earlier, pod)}
		})(f)
	}
}
