package integration

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
)

// proxyForm is the capture of a Pod's proxy, or formNone.
type proxyForm string

const (
	formNone     proxyForm = "none"
	formIptables proxyForm = "iptables"
	formPort     proxyForm = "port"
)

// proxyFormOf goes by variables that only the engine sets, since a generated Pod may bring a sidecar's name.
func proxyFormOf(pod *corev1.Pod) proxyForm {
	switch {
	case envOf(pod, "proxy-init", "OPEN_PORTS") != "":
		return formIptables
	case envOf(pod, "authbridge-proxy", "KAGENTI_PORT_CAPTURE") != "":
		return formPort
	}
	return formNone
}

// generatedCase is a release with generated defaults, and the generated Pods that are sent to it.
type generatedCase struct {
	name string
	// seed gives the defaults, and is the first of the Pods' seeds.
	seed uint64
	// set is for Helm's --set. It fixes what the case is about, whatever the seed gives.
	set string
	// wantAtLeast is how many of the Pods must get a proxy of each form, under each prefix.
	wantAtLeast map[proxyForm]int
}

const podsPerGeneratedCase = 150

var generatedCases = []generatedCase{
	{
		name:        "capture iptables",
		seed:        4000,
		set:         "defaults.proxy.capture=iptables",
		wantAtLeast: map[proxyForm]int{formIptables: 10},
	},
	{
		name:        "capture port without tools",
		seed:        5000,
		set:         "defaults.proxy.capture=port,featureGates.injectTools=false",
		wantAtLeast: map[proxyForm]int{formPort: 10},
	},
}

// up installs the case's release with the rossoctl names and more values, and starts its server.
func (c generatedCase) up(t *testing.T, values string) *release {
	t.Helper()
	r := newRelease(t, shared)
	defaults := podgen.New(c.seed).Defaults()
	r.mustUpgrade(values+"\ndefaults: "+defaults, "--set", "rossoctl.enabled=true,"+c.set)
	r.server = r.startReadyServer(r.address)
	return r
}

// pods returns the case's Pods by their seeds.
func (c generatedCase) pods() map[uint64]*corev1.Pod {
	pods := map[uint64]*corev1.Pod{}
	for seed := c.seed; seed < c.seed+podsPerGeneratedCase; seed++ {
		pods[seed] = podgen.New(seed).VariedPod()
	}
	return pods
}

// assertEveryFormWasReached keeps a property from passing only because no Pod was injected.
func (c generatedCase) assertEveryFormWasReached(t *testing.T, admitted []*corev1.Pod) {
	t.Helper()
	underKagenti := map[proxyForm]int{}
	underRossoctl := map[proxyForm]int{}
	for _, pod := range admitted {
		form := proxyFormOf(pod)
		if pod.Labels["kagenti.io/type"] == "" {
			underRossoctl[form]++
		} else {
			underKagenti[form]++
		}
	}
	t.Logf("under kagenti.io: %v; under rossoctl.io: %v", underKagenti, underRossoctl)
	for form, want := range c.wantAtLeast {
		assert.GreaterOrEqual(t, underKagenti[form], want, "%s under kagenti.io", form)
		assert.GreaterOrEqual(t, underRossoctl[form], want, "%s under rossoctl.io", form)
	}
}

func TestNoProfileCaptureOrPrefixMakesAValidPodInvalid(t *testing.T) {
	for _, test := range generatedCases {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := test.up(t, "")
			var admittedPods []*corev1.Pod
			for seed, pod := range test.pods() {
				admitted, err := r.dryRun(pod)
				if err != nil {
					// The error must be our refusal, and not the API server's validation.
					require.Regexp(t, `denied the request: \[[a-z-]+\] .* Fix: `, err.Error(), "seed %d", seed)
					continue
				}
				admittedPods = append(admittedPods, admitted)

				second := r.post(toJSON(t, admitted))
				require.True(t, second.Allowed, "seed %d, submitted again: %v", seed, second.Result)
				require.Empty(t, string(second.Patch), "seed %d, submitted again", seed)
			}
			test.assertEveryFormWasReached(t, admittedPods)
		})
	}
}

// restrictedAgentWithCapture returns an agent that passes the Pod Security level "restricted" before injection.
func restrictedAgentWithCapture(capture string) *corev1.Pod {
	pod := podWith(agentLabel, `
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
containers:
  - name: app
    image: app
    ports: [{name: http, containerPort: 8000}]
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
`)
	pod.Annotations = map[string]string{"kagenti.io/capture": capture}
	return pod
}

func TestEverythingButProxyInitIsRestricted(t *testing.T) {
	// Credentials and mTLS bring in every volume that the proxy can have.
	r := install(t, "defaults: {auth: {mtls: permissive}}")

	for _, level := range []string{"baseline", "restricted"} {
		r.subtest(level, func(t *testing.T) {
			r.kubectl("label", "namespace", r.name, "--overwrite", "pod-security.kubernetes.io/enforce="+level)

			// With capture iptables, Pod Security objects to proxy-init alone.
			withRedirect := restrictedAgentWithCapture("iptables")
			withRedirect.Annotations[credentialsSecretAnnotation] = "credentials"
			eventually(t, func(t *assert.CollectT) {
				_, err := r.dryRun(withRedirect)
				require.ErrorContains(t, err, `violates PodSecurity "`+level)
				require.ErrorContains(t, err, `"proxy-init"`)
				assert.NotRegexp(t, `authbridge-proxy|"app"|volume`, err.Error())
			})

			withoutRedirect := restrictedAgentWithCapture("port")
			withoutRedirect.Annotations[credentialsSecretAnnotation] = "credentials"
			assert.Equal(t, formPort, proxyFormOf(r.admit(withoutRedirect)))
		})
	}

	r.subtest("the server's own Pod is restricted too", func(t *testing.T) {
		server, err := r.AppsV1().Deployments(r.namespace).Get(t.Context(), r.name, metav1.GetOptions{})
		require.NoError(t, err)
		pod := podWith("", "")
		pod.Spec = server.Spec.Template.Spec
		// Its ServiceAccount is in another namespace.
		pod.Spec.ServiceAccountName = ""
		pod.Spec.DeprecatedServiceAccount = ""
		r.admit(pod)
	})
}

func TestAPodsOwnProxyConfigurationIsReplaced(t *testing.T) {
	r := install(t, "")
	for _, capture := range []string{"iptables", "port"} {
		r.subtest(capture, func(t *testing.T) {
			fresh := restrictedAgentWithCapture(capture)
			injected := r.admit(fresh)
			want := injected.Annotations[renderedConfigAnnotation]
			require.Contains(t, want, "jwt-validation")

			fresh.Annotations[renderedConfigAnnotation] = "{}"
			assert.Equal(t, want, r.admit(fresh).Annotations[renderedConfigAnnotation], "in a Pod without sidecars")

			injected.Annotations[renderedConfigAnnotation] = "{}"
			assert.Equal(t, want, r.admit(injected).Annotations[renderedConfigAnnotation], "in a Pod with sidecars")
		})
	}
}

// expectedOperatorSecret computes the name as the platform's operator does.
func expectedOperatorSecret(platform, namespace, workload string) []string {
	prefix := platform + "-keycloak-client-credentials"
	digest := sha256.Sum256([]byte(namespace + "\x00" + workload + "\x00" + prefix))
	return []string{fmt.Sprintf("%s-%x", prefix, digest[:8])}
}

// A Pod cannot start without a Secret that it mounts, so it may mount only one that the operator will make.
func TestOperatorCredentialsAreMountedOnlyWhereTheOperatorMakesThem(t *testing.T) {
	r := install(t, `
rossoctl: {enabled: true}
defaults:
  auth: {operatorCredentials: true}
`)
	r.apply(deployment("web", ""))
	r.apply(appsWorkload("StatefulSet", "store", "store", ""))
	r.apply(deploymentUnderRossoctl("renamed"))
	r.apply(fmt.Sprintf(`
apiVersion: batch/v1
kind: Job
metadata:
  name: batch
spec:
  template: %s
`, template("batch", "restartPolicy: Never")))
	r.apply(agentWith("tool", toolTypeLabel, ""))
	r.apply(agentWith("registered-tool", toolTypeLabel, credentialsSecretAnnotation+": named"))

	wantSecrets := map[string][]string{
		"web":             expectedOperatorSecret("kagenti", r.name, "web"),
		"store":           expectedOperatorSecret("kagenti", r.name, "store"),
		"renamed":         expectedOperatorSecret("rossoctl", r.name, "renamed"),
		"batch":           nil,
		"tool":            nil,
		"registered-tool": {"named"},
	}
	for app, want := range wantSecrets {
		pod := &r.pods("app="+app, 1)[0]
		assert.Equal(t, defaultSidecars, initNames(pod), app)
		assert.Equal(t, want, secretNamesOf(pod), app)
	}
}
