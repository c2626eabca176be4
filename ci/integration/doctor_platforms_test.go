package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const capturePortValues = "defaults: {proxy: {capture: port}}"

// servingDeployment returns Deployment weather, whose Pods have the labels and declare a port named http.
func servingDeployment(podLabels string, replicas int) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: weather}
spec:
  replicas: %d
  selector: {matchLabels: {app: weather}}
  template:
    metadata: {labels: {app: weather, %s}}
    spec:
      containers: [{name: app, image: app, ports: [{name: http, containerPort: 8000}]}]
`, replicas, podLabels)
}

// operatorInjector returns a stand-in for the injector of the kagenti or the rossoctl operator.
// It selects a namespace label that no test sets, so it is never called.
func operatorInjector(platform string) string {
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s-operator}
webhooks:
  - name: inject.%[1]s.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: operator, path: /mutate-workloads-authbridge}}
    namespaceSelector: {matchLabels: {%[1]s-enabled: "true"}}
    objectSelector: {matchLabels: {%[1]s.io/type: agent}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
`, platform)
}

func TestDoctorFollowsTheCaptureAndTheCredentials(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("")
	// Without replicas, no Pod is outdated by the changes of values.
	r.apply(servingDeployment(agentLabel, 0))
	r.awaitNoFindings("doctor")

	const enforce = " pod-security.kubernetes.io/enforce"
	r.testFaults("doctor", []fault{
		{
			code:      "pod-security",
			severity:  "error",
			mentions:  "defaults.proxy.capture=port",
			introduce: r.runningKubectl("label namespace " + r.name + enforce + "=baseline"),
			fix:       r.upgrading(capturePortValues),
			restore: func() {
				r.kubectl("label", "namespace", r.name, strings.TrimSpace(enforce)+"-")
				r.mustUpgrade("")
			},
		},
		{
			code:      "secret-missing",
			severity:  "error",
			mentions:  "operator should make it",
			introduce: r.upgrading("defaults: {auth: {operatorCredentials: true}}"),
			fix:       r.upgrading(""),
		},
	})

	for _, capture := range []string{"iptables", "port"} {
		r.subtest("a running Pod is up to date with capture "+capture, func(*testing.T) {
			r.mustUpgrade("defaults: {proxy: {capture: " + capture + "}}")
			pod := podWith(agentLabel, "containers: [{name: app, image: app, ports: [{name: http, containerPort: 80}]}]")
			r.eventually(pod, func(t *assert.CollectT, admitted *corev1.Pod) {
				assert.Equal(t, proxyForm(capture), proxyFormOf(admitted))
			})
			r.createPod(pod)
			r.awaitNoFindings("doctor", ignorePartialProtection)
			r.kubectl("delete", "pod", pod.Name)
		})
	}
}

func TestDoctorFindsANamedPortByVersion(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up(capturePortValues)
	r.apply(servingDeployment(agentLabel, 0))
	r.apply(`{apiVersion: v1, kind: Service, metadata: {name: weather},
		spec: {selector: {app: weather}, ports: [{port: 80, targetPort: http}]}}`)

	if before130(t) {
		found := r.awaitFinding("doctor", fault{code: "named-port-on-sidecar", severity: "error"})
		shell(t, r.Cluster, found.Command)
	}
	r.awaitNoFindings("doctor", ignorePartialProtection)
}

func TestDoctorAndExplainKnowTheRossoctlNames(t *testing.T) {
	t.Parallel()
	const on = "rossoctl: {enabled: true}"
	r := newRelease(t, ownPlane(t)).up("")
	r.apply(strings.Replace(schemalessCRD("agent.rossoctl.dev", "AgentRuntime", "agentruntimes"),
		"name: v1", "name: v1alpha1", 1))
	rossoctlRuntime := func(name string) string {
		return inRossoctlGroup(agentRuntime(name, "apps/v1", "Deployment", "weather"))
	}
	r.applyWhenServed(rossoctlRuntime("first") + servingDeployment("", 0))

	disabled := fault{code: "rossoctl-disabled", severity: "warning", mentions: "agent.rossoctl.dev"}
	r.awaitFinding("doctor", disabled)
	r.apply(servingDeployment("rossoctl.io/type: agent", 0))
	disabled.mentions = "rossoctl.io/type"
	r.awaitFinding("doctor", disabled)
	explain := []string{"kagenti", "explain", "deployment/weather", "-n", r.name}
	assert.Contains(t, r.Run(t.Context(), testenv.Helm4, explain...).Stdout, "warning [rossoctl-disabled]")

	r.mustUpgrade(on)
	r.awaitNoFindings("doctor")
	explained := r.Run(t.Context(), testenv.Helm4, explain...).Stdout
	t.Log(explained)
	assert.Contains(t, explained, "a new Pod is injected")
	assert.Contains(t, explained, "first, which targets Deployment/weather")

	r.testFaults("doctor", []fault{
		{
			code:      "duplicate-agent-runtime",
			severity:  "warning",
			mentions:  "agent.rossoctl.dev second",
			introduce: r.applying(rossoctlRuntime("second")),
		},
		{
			code:      "agent-excluded",
			severity:  "warning",
			mentions:  "rossoctl-enabled=true",
			introduce: r.upgrading(on + "\nwebhook: {requireNamespaceLabel: true}"),
			restore: func() {
				r.awaitNoFindings("doctor")
				r.kubectl("label", "namespace", r.name, "rossoctl-enabled-")
				r.mustUpgrade(on)
			},
		},
		{
			code:      "long-timeout",
			severity:  "warning",
			introduce: r.upgrading(on + "\nwebhook: {timeoutSeconds: 30}"),
			restore:   r.upgrading(on),
		},
		{
			code:     "rbac-missing",
			severity: "error",
			mentions: "list, watch agentruntimes.agent.rossoctl.dev",
			introduce: func() {
				role := r.kubectl("get", "clusterrole", r.name, "-o", "yaml")
				role = strings.ReplaceAll(role, "agent.rossoctl.dev", "other.example")
				r.kubectl("replace", "-f", tempFile(r.t, role))
			},
			fix: r.upgrading(on),
		},
		{
			name:      "Rossoctl's operator",
			code:      "other-injector",
			severity:  "error",
			mentions:  "operator-chart.webhook.enable=false",
			introduce: r.applying(operatorInjector("rossoctl")),
			// Those values remove the operator's webhook configuration.
			fix: r.runningKubectl("delete mutatingwebhookconfiguration rossoctl-operator"),
		},
		{
			name:      "Kagenti's operator",
			code:      "other-injector",
			severity:  "error",
			mentions:  "featureGates.envoyProxy=false",
			introduce: r.applying(operatorInjector("kagenti")),
			// Those values leave the webhook registered, and change only the operator's gates.
			fix: func() {
				gates := "--from-literal=feature-gates.yaml={envoyProxy: false, spiffeHelper: false}"
				r.kubectl("-n", "default", "create", "configmap", "kagenti-feature-gates", gates)
			},
			restore: func() {
				require.NoError(r.t, r.tryKubectl("delete mutatingwebhookconfiguration kagenti-operator").Err)
				r.kubectl("-n", "default", "delete", "configmap", "kagenti-feature-gates")
			},
		},
	})
}

// ignorePartialProtection leaves out the note on the profile proxy-sidecar, and on capture: port until it is probed.
const ignorePartialProtection = "--ignore=partly-protected"
