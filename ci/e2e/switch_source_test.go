//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The drills in this file follow "Switch sources" in docs/certificates.md, step by step.

const (
	// sourcesName is the release of TestSwitchingSources.
	sourcesName = defaultName + "-sources"
	// injectorAnnotation stands for the annotation of a CA injector. No program in the cluster acts on it.
	injectorAnnotation = "injector.example/inject-ca"
)

func TestSwitchingSources(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name string
		helm testenv.Tool
		// takeOverFlags let Helm write a caBundle that the server has written before.
		takeOverFlags []string
		// adoptFlags let Helm adopt the webhook configuration without removing its caBundle.
		adoptFlags []string
		// resumeFlags undo adoptFlags, which Helm remembers.
		resumeFlags []string
	}{
		{name: "Helm 3", helm: testenv.Helm3},
		{
			name:          "Helm 4",
			helm:          testenv.Helm4,
			takeOverFlags: []string{"--force-conflicts"},
			adoptFlags:    []string{"--server-side=false"},
			resumeFlags:   []string{"--server-side=true"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newParallelRelease(t, test.helm, sourcesName)
			r.install("")
			ca := testenv.NewCA("own", testenv.Year)
			r.createTLSSecret(existingSecretName, ca)

			r.assertNoDowntime("Switch from the built-in CA to your own Secret, "+test.name, func() {
				r.switchToExistingSecret(ca, test.takeOverFlags)
			})
			assert.Equal(t, ca.PEM(), r.caBundle(t))

			r.assertNoDowntime("Switch back to the built-in CA, "+test.name, func() {
				r.switchToBuiltInCA(test.adoptFlags)
				// The next ordinary upgrade must neither conflict with the server nor remove caBundle.
				r.upgrade("{}", test.resumeFlags...)
			})
			r.assertBuiltInCAFollows(ca)
		})
	}
	t.Run("CA injector", testSwitchingToACAInjector)
}

// The suite has no cert-manager. This test imitates its CA injector, which adds a CA to caBundle
// and leaves it there when the annotation goes. In both cases the chart renders no caBundle.
func testSwitchingToACAInjector(t *testing.T) {
	r := newParallelRelease(t, testenv.Helm4, sourcesName)
	r.install("")
	ca := testenv.NewCA("injected", testenv.Year)
	r.createTLSSecret(existingSecretName, ca)

	r.assertNoDowntime("Switch from the built-in CA to a CA injector", func() {
		const valuesFormat = "{tls: {existingSecret: %s}, webhook: {annotations: {%s: enabled}}}"
		// The injector acts while the rollout is under way, so Helm must not wait for that.
		r.upgrade(fmt.Sprintf(valuesFormat, existingSecretName, injectorAnnotation), "--wait=hookOnly")
		r.setCABundle(slices.Concat(r.caBundle(t), ca.PEM()))
		r.awaitRollout()
	})

	r.assertNoDowntime("Switch from a CA injector to the built-in CA", func() {
		r.upgrade("{}")
		r.awaitReplicas()
	})
	r.assertBuiltInCAFollows(ca)
}

// switchToExistingSecret has both CAs trusted until the old replicas are gone.
func (r *release) switchToExistingSecret(ca testenv.Certificate, takeOverFlags []string) {
	r.t.Helper()
	bothCAs := r.writeTempFile(string(slices.Concat(r.builtInCAs(), ca.PEM())))
	r.changeValues("--set tls.existingSecret="+existingSecretName+" --set-file tls.caBundle="+bothCAs, takeOverFlags...)
	r.awaitReplicas()

	ownCA := r.writeTempFile(string(ca.PEM()))
	r.changeValues("--set-file tls.caBundle=" + ownCA)
}

// switchToBuiltInCA takes the webhook configuration out of the release and adopts it again.
// A plain upgrade would remove the caBundle that Helm rendered, while the old replicas still need it.
func (r *release) switchToBuiltInCA(adoptFlags []string) {
	r.t.Helper()
	annotate := "kubectl annotate mutatingwebhookconfiguration " + r.name + " "
	r.shell(annotate + "helm.sh/resource-policy=keep --overwrite")
	r.changeValues("--set webhook.enabled=false")

	r.changeValues("--set webhook.enabled=true,tls.existingSecret=,tls.caBundle=", adoptFlags...)
	r.shell(annotate + "helm.sh/resource-policy-")
	r.awaitReplicas()
}

// changeValues upgrades the release with Helm's --set flags, keeps its other values, and waits for it.
func (r *release) changeValues(setFlags string, extraFlags ...string) {
	r.t.Helper()
	r.shell(fmt.Sprintf("helm upgrade %s %s -n %s --reset-then-reuse-values --wait --timeout 3m %s %s",
		r.name, testenv.Path("chart"), r.namespace, setFlags, strings.Join(extraFlags, " ")))
}

// awaitRollout waits until only replicas of the Deployment's latest template are left.
func (r *release) awaitRollout() {
	r.t.Helper()
	r.kubectl("rollout status --timeout=3m deployment/" + r.name)
	r.awaitReplicas()
}

// builtInCAs returns ca.crt of the CA Secret.
func (r *release) builtInCAs() []byte {
	r.t.Helper()
	secret, err := r.CoreV1().Secrets(r.namespace).Get(r.t.Context(), r.caSecretName(), metav1.GetOptions{})
	require.NoError(r.t, err)
	return secret.Data["ca.crt"]
}

// assertBuiltInCAFollows checks that the server owns caBundle, and has put a CA of its own after the earlier one.
// From there, the earlier CA is retired as in any rotation.
func (r *release) assertBuiltInCAFollows(earlierCA testenv.Certificate) {
	r.t.Helper()
	caBundle := string(r.caBundle(r.t))
	assert.Equal(r.t, string(r.builtInCAs()), caBundle)

	_, laterCAs, found := strings.Cut(caBundle, string(earlierCA.PEM()))
	assert.True(r.t, found, "the earlier CA stays trusted for one overlap")
	assert.Equal(r.t, 1, strings.Count(laterCAs, "BEGIN CERTIFICATE"))
}
