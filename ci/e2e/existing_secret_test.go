//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// existingSecretName is the Secret that existingSecretValues names.
const existingSecretName = "own"

// serviceHost is the name that the server's certificate must have.
func (r *release) serviceHost() string {
	return r.name + "." + r.namespace + ".svc"
}

// createTLSSecret stores a serving certificate from that CA, in a Secret that is deleted after the test.
func (r *release) createTLSSecret(name string, ca testenv.Certificate) {
	leaf := ca.Issue(r.serviceHost(), testenv.Year)
	certFile := r.writeTempFile(string(leaf.PEM()))
	keyFile := r.writeTempFile(string(leaf.KeyPEM()))
	r.kubectl("create secret tls " + name + " --cert " + certFile + " --key " + keyFile)
	r.t.Cleanup(func() {
		r.kubectl("delete secret --ignore-not-found " + name)
	})
}

// existingSecretValues returns the values that serve from the user's own Secret, and trust the given CAs.
func existingSecretValues(caPEMs ...[]byte) string {
	caBundle := base64.StdEncoding.EncodeToString(slices.Concat(caPEMs...))
	return fmt.Sprintf("tls: {existingSecret: %s, caBundle: %s}", existingSecretName, caBundle)
}

func TestDoctorFindsAReplicaWithAStaleCertificate(t *testing.T) {
	r := newRelease(t, testenv.Helm4, defaultName)
	oldCA := testenv.NewCA("old", testenv.Year)
	currentCA := testenv.NewCA("current", testenv.Year)

	r.createTLSSecret(existingSecretName, oldCA)
	// This test creates no agent Pods, so a replica can stop at once.
	r.baseValues = "shutdownDelaySeconds: 0"
	r.upgrade(existingSecretValues(oldCA.PEM()))
	pods := r.awaitReplicas()
	replacedPod := pods[0]
	stalePod := pods[1]

	// Only new Pods mount the new Secret, as the ReplicaSet is changed behind a paused Deployment.
	r.createTLSSecret("current", currentCA)
	r.kubectl("rollout pause deployment/" + r.name)
	const patch = `{"spec":{"template":{"spec":{"volumes":[{"name":"tls","secret":{"secretName":"current"}}]}}}}`
	listReplicaSets := r.kubectlPrefix() + "get replicaset -l " + serverSelector + " -o name"
	r.shell(listReplicaSets + " | xargs " + r.kubectlPrefix() + "patch -p '" + patch + "'")
	r.kubectl("delete pod " + replacedPod)
	r.awaitReplicas()
	r.setCABundle(currentCA.PEM())

	findings := r.doctor(t).With("ca-bundle-stale")
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Message, "handshake with Pod "+stalePod)

	r.shell(findings[0].Command)
	r.awaitReplicas()
	assert.Empty(t, r.doctor(t).With("ca-bundle-stale"))
}
