package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// limitRangeAboveSidecars demands more memory of each container than the smallest sidecar asks for.
const limitRangeAboveSidecars = `
apiVersion: v1
kind: LimitRange
metadata:
  name: minimum
spec:
  limits:
    - type: Container
      min: {memory: 32Mi}
`

// valuesWithNeeds make each proxy use SPIRE, and read its issuer from platformConfigMap even without credentials.
const valuesWithNeeds = `
defaults:
  profile: proxy-sidecar
  auth: {mtls: permissive}
`

// platformConfigMap is what the platform creates in each agent namespace.
const platformConfigMap = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: authbridge-config
data:
  ISSUER: https://keycloak.example/realms/kagenti
  KEYCLOAK_URL: http://keycloak.example:8080
  KEYCLOAK_REALM: kagenti
`

// spireCSIDriver stands in for SPIRE's driver, which has no node to run on.
const spireCSIDriver = `
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata:
  name: csi.spiffe.io
spec:
  attachRequired: false
  volumeLifecycleModes: [Ephemeral]
`

// credentialsSecret has the keys that the proxy reads.
const credentialsSecret = `
apiVersion: v1
kind: Secret
metadata:
  name: credentials
stringData:
  client-id.txt: weather-agent
  client-secret.txt: change-me
`

// healthyWithNeeds is healthy for an agent whose proxy needs a ConfigMap, a Secret and SPIRE, and has them.
func healthyWithNeeds(t *testing.T, values string) *release {
	t.Helper()
	r := healthyWithCredentials(t, valuesWithNeeds+values)
	r.ignoreFlags = []string{"--ignore=issuer-missing", ignorePartialProtection}
	return r
}

// healthyWithCredentials is healthy for an agent with client credentials, and so with its namespace's issuer.
func healthyWithCredentials(t *testing.T, values string) *release {
	t.Helper()
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up(values)
	r.applyNeeds()
	r.applyWeatherAgent()
	r.kubectl("patch", "deployment/weather-agent", "--patch", `spec: {
		strategy: {type: Recreate, rollingUpdate: null},
		template: {metadata: {annotations: {`+credentialsSecretAnnotation+`: credentials}}}}`)
	eventually(t, func(t *assert.CollectT) {
		pod := r.pods("app=weather-agent", 1)[0]
		assert.Contains(t, pod.Annotations, credentialsSecretAnnotation)
	})
	return r
}

// applyNeeds creates or repairs what the agent of healthyWithCredentials needs.
func (r *release) applyNeeds() {
	r.t.Helper()
	r.apply(platformConfigMap)
	r.apply(credentialsSecret)
	r.apply(spireCSIDriver)
}

func TestDoctorFindsFaultsInAgentNamespaces(t *testing.T) {
	r := healthyWithCredentials(t, "")
	r.awaitNoFindings("doctor")

	r.testFaults("doctor", []fault{
		{
			name:      "configmap-missing for an agent",
			code:      "configmap-missing",
			severity:  "error",
			mentions:  "weather-agent",
			introduce: r.runningKubectl("delete configmap authbridge-config"),
			fix:       r.applyNeeds,
		},
		{
			name:      "secret-missing for a sidecar",
			code:      "secret-missing",
			severity:  "error",
			introduce: r.runningKubectl("delete secret credentials"),
			fix:       r.applyNeeds,
		},
		{
			name:      "secret-missing for an image pull",
			code:      "secret-missing",
			severity:  "warning",
			mentions:  "pull",
			introduce: r.applying(deployment("pulls", "imagePullSecrets: [{name: absent}]")),
			fix:       r.runningKubectl("delete deployment pulls --cascade=foreground"),
		},
		{
			code:      "key-missing",
			severity:  "error",
			mentions:  "ISSUER",
			introduce: r.patching("configmap/authbridge-config", `{"data": {"ISSUER": null}}`),
			fix:       r.applyNeeds,
		},
		{
			code:      "invalid-issuer",
			severity:  "error",
			mentions:  "ISSUER",
			introduce: r.patching("configmap/authbridge-config", `{"data": {"ISSUER": "issuer.example"}}`),
			fix:       r.applyNeeds,
		},
		{
			code:      "pod-security",
			severity:  "error",
			mentions:  "proxy-init",
			introduce: r.runningKubectl("label namespace " + r.name + " pod-security.kubernetes.io/enforce=baseline"),
			restore:   r.runningKubectl("label namespace " + r.name + " pod-security.kubernetes.io/enforce-"),
		},
		{
			code:      "runtime-target-missing",
			severity:  "warning",
			introduce: r.applying(agentRuntime("lost", "apps/v1", "StatefulSet", "weather-agent")),
			fix:       r.runningKubectl("delete agentruntime lost"),
		},
		{
			code:      "duplicate-agent-runtime",
			severity:  "warning",
			introduce: r.applying(agentRuntime("weather-twin", "apps/v1", "Deployment", "weather-agent")),
		},
		{
			code:     "runtime-target-unlabelled",
			severity: "warning",
			introduce: func() {
				r.apply(deploymentWithoutTypeLabel("plain"))
				r.apply(agentRuntime("plain", "apps/v1", "Deployment", "plain"))
			},
			restore: r.runningKubectl("delete deployment/plain agentruntime/plain --cascade=foreground"),
		},
		{
			code:      "runtime-misspelt-field",
			severity:  "warning",
			mentions:  "did you mean identity?",
			introduce: r.patching("agentruntime/weather-agent", `{"spec": {"identiy": {}}}`),
			fix:       r.patching("agentruntime/weather-agent", `{"spec": {"identiy": null}}`),
		},
		{
			code:     "mislabelled",
			severity: "warning",
			mentions: "not on its Pod template",
			introduce: func() {
				r.kubectl("create", "deployment", "top", "--image=app")
				r.kubectl("label", "deployment", "top", "kagenti.io/type=agent")
			},
			fix: r.runningKubectl("delete deployment top"),
		},
		{
			code:     "pods-rejected",
			severity: "error",
			mentions: "minimum memory",
			introduce: func() {
				r.apply(limitRangeAboveSidecars)
				r.awaitDenial(agentPod(), "minimum memory")
				r.apply(deployment("limited", ""))
			},
			fix: r.runningKubectl("delete limitrange/minimum deployment/limited --cascade=foreground"),
		},
		{
			code:      "host-network",
			severity:  "error",
			introduce: r.applying(deployment("refused", "hostNetwork: true")),
			fix:       r.runningKubectl("delete deployment refused"),
		},
	})
}

func TestDoctorFindsWhatProxySidecarLacks(t *testing.T) {
	r := healthyWithNeeds(t, "")
	r.awaitNoFindings("doctor")

	r.testFaults("doctor", []fault{
		{
			name:      "configmap-missing for future agents",
			code:      "configmap-missing",
			severity:  "warning",
			mentions:  "future agents",
			introduce: r.runningKubectl("label namespace default kagenti-enabled=true"),
			fix:       r.runningKubectl("label namespace default kagenti-enabled-"),
		},
		{
			code:      "csi-driver-missing",
			severity:  "error",
			introduce: r.runningKubectl("delete csidriver csi.spiffe.io"),
			fix:       r.applyNeeds,
		},
		{
			code:      "default-service-account",
			severity:  "warning",
			introduce: r.applying(deployment("no-account", "")),
			fix:       r.runningKubectl("delete deployment no-account --cascade=foreground"),
		},
	})
}

func TestDoctorFindsPodsThatNeedARestart(t *testing.T) {
	r := healthy(t, "")
	// No Pod becomes ready without a node, so a rolling update would keep the old Pod for ever.
	r.kubectl("patch", "deployment/weather-agent",
		"--patch", `{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)

	r.testFaults("doctor", []fault{
		{
			code:     "pods-outdated",
			severity: "warning",
			mentions: "1 of its 1",
			introduce: func() {
				r.mustUpgrade("defaults: {spiffe: {trustDomain: new.example}}")
				r.awaitTrustDomain("new.example")
			},
			restore: func() {
				r.mustUpgrade("")
				r.awaitTrustDomain("")
				r.recreateWeatherAgentPod()
			},
		},
		{
			code:      "injection-disabled",
			severity:  "warning",
			introduce: r.upgrading("featureGates: {globalEnabled: false}"),
			fix:       r.upgrading(""),
		},
		{
			code:      "agent-excluded",
			severity:  "warning",
			introduce: r.upgrading("webhook: {requireNamespaceLabel: true}"),
			restore: func() {
				r.mustUpgrade("")
				r.kubectl("label", "namespace", r.name, "kagenti-enabled-")
			},
		},
		{
			code:     "pods-not-injected",
			severity: "error",
			introduce: func() {
				// The Pod is made while the webhook leaves its namespace out.
				r.mustUpgrade("webhook: {excludeNamespaces: [" + r.name + "]}")
				r.eventually(agentPod(), hasNoSidecars)
				r.recreateWeatherAgentPod()
				r.mustUpgrade("")
				r.eventually(agentPod(), hasDefaultSidecars)
			},
		},
	})
}

// awaitTrustDomain waits until new agents get that SPIFFE trust domain, or none if it is "".
func (r *release) awaitTrustDomain(trustDomain string) {
	r.t.Helper()
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, trustDomain, envOf(pod, "app", "SPIFFE_TRUST_DOMAIN"))
	})
}
