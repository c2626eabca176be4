package integration

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/manual"
)

// The headings under "Emergency" in the troubleshooting page.
const (
	whenServerRuns   = "If the webhook denies Pods, or injects broken ones"
	whenServerIsDown = "If the error is `failed calling webhook`"
	whenGuardDenies  = "If Pods are then denied with `proxy-missing`"
	afterEmergency   = "Turn injection back on"
)

const podSecurityLevelLabel = "pod-security.kubernetes.io/enforce"

func TestTheEmergencySwitchesByVersion(t *testing.T) {
	// The guard needs Kubernetes 1.30.
	hasGuard := !before130(t)
	values := ""
	if hasGuard {
		values = "guard: {enabled: true}\n"
	}
	r := newReader(t, values)
	commands := commandsByHeading(t, manual.Troubleshooting)
	policyBindings := func() []string {
		const names = "jsonpath={.items[*].metadata.name}"
		return strings.Fields(r.kubectl("get", "validatingadmissionpolicybindings", "-o", names))
	}

	r.paste(commands[whenServerRuns]...)
	r.eventually(agentPod(), hasNoSidecars)
	r.deployHello("")
	r.awaitHelloPod()

	r.paste(commands[afterEmergency]...)
	r.eventually(agentPod(), hasDefaultSidecars)

	r.server.Kill()
	r.paste(commands[whenServerIsDown]...)
	if hasGuard {
		r.awaitDenial(agentPod(), "proxy-missing")
		r.paste(commands[whenGuardDenies]...)
		runningPodBindings := []string{"kagenti-webhook-proxy-binding", "kagenti-webhook-proxy-config"}
		assert.Equal(t, runningPodBindings, policyBindings(), "running Pods must stay locked")
	}
	r.eventually(agentPod(), hasNoSidecars)

	// The server cannot be ready before the upgrade has restored the webhook configuration.
	r.startServer(r.address)
	r.paste(commands[afterEmergency]...)
	r.eventually(agentPod(), hasDefaultSidecars)
	if hasGuard {
		assert.Contains(t, policyBindings(), "kagenti-webhook-proxy")
	}
}

// withHello returns a fault that is a patch for the Pod template of the example agent.
func withHello(templatePatch string) func(reader) {
	return func(r reader) {
		r.deployHello(templatePatch)
		r.awaitHelloPod()
	}
}

// symptoms plant the fault that each heading of the troubleshooting page describes.
var symptoms = map[string]func(reader){
	"`failed calling webhook \"inject.kagenti.io\"`": func(r reader) {
		r.server.Kill()
	},
	"`admission webhook \"inject.kagenti.io\" denied the request`": func(r reader) {
		r.kubectl("delete", "events", "--all", "-n", demoNamespace)
		r.deployHello("spec: {hostNetwork: true}")
		r.awaitRefusedPod()
	},
	"`violates PodSecurity`": func(r reader) {
		r.kubectl("label", "namespace", demoNamespace, podSecurityLevelLabel+"=baseline")
		r.deployHello("")
		r.awaitRefusedPod()
	},
	"An agent's Pod has no sidecars": withHello("metadata: {labels: {kagenti.io/inject: disabled}}"),
	"An agent's Pod stays in `Init`": withHello(
		"metadata: {annotations: {kagenti.io/keycloak-client-credentials-secret-name: absent}}"),
	"An agent answers without a token": withHello(
		`metadata: {annotations: {kagenti.io/inbound-ports-exclude: "8000"}}`),
	"`values don't meet the specifications of the schema`": func(r reader) {
		assert.ErrorContains(r.t, r.upgrade("replicaCont: 3").Err, "values don't meet the specifications of the schema")
	},
	"`UPGRADE FAILED: conflict`": func(r reader) {
		r.misdirectService()
		require.ErrorContains(r.t, r.upgrade("").Err, "UPGRADE FAILED: conflict")
		r.awaitFinding("doctor", fault{code: "release-state", severity: "error", mentions: "--force-conflicts"})
	},
}

func TestTheTroubleshootingPage(t *testing.T) {
	r := newReader(t, "")
	commands := commandsByHeading(t, manual.Troubleshooting)
	headings := slices.Sorted(maps.Keys(symptoms))
	emergencyHeadings := []string{whenServerRuns, whenServerIsDown, whenGuardDenies, afterEmergency}
	require.ElementsMatch(t, slices.Concat(headings, emergencyHeadings), slices.Collect(maps.Keys(commands)),
		"each section that has commands needs a rehearsal")

	for _, heading := range headings {
		r.subtest(heading, func(*testing.T) {
			symptoms[heading](r)
			r.paste(commands[heading]...)
		})
		// The next symptom replaces the agent, which leaves these two faults to undo.
		r.kubectl("label", "namespace", demoNamespace, podSecurityLevelLabel+"-")
		r.restartServer()
	}
}
