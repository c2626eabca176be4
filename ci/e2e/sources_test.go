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

// ownSecret stores a certificate from that CA, in a Secret that goes with the test.
func (r *release) ownSecret(secret string, ca testenv.Certificate) {
	leaf := ca.Issue(name+"."+namespace+".svc", testenv.Year)
	r.sh(fmt.Sprintf("kubectl -n %s create secret tls %s --cert %s --key %s", namespace, secret, r.file(string(leaf.PEM())), r.file(string(leaf.KeyPEM()))))
	r.t.Cleanup(func() { r.sh("kubectl -n " + namespace + " delete secret --ignore-not-found " + secret) })
}

func ownSource(bundle ...[]byte) string {
	return "tls: {existingSecret: own, caBundle: " + base64.StdEncoding.EncodeToString(slices.Concat(bundle...)) + "}"
}

func TestSwitchingSources(t *testing.T) {
	r, ca := install(t, testenv.Helm4, ""), testenv.NewCA("own", testenv.Year)
	r.ownSecret("own", ca)
	r.seamless("Switch from the built-in CA to your own Secret", func() {
		r.upgrade(ownSource(ca.PEM(), r.caBundle(t)), "--force-conflicts")
		r.settled()
		r.upgrade(ownSource(ca.PEM()), "")
	})
	r.failsClosed("Switch back to the built-in CA", func() {
		r.upgrade("{}", "--force-conflicts")
		r.settled()
	})
}

func TestDoctorFindsAReplicaWithAStaleCertificate(t *testing.T) {
	r, old, current := newRelease(t, testenv.Helm4), testenv.NewCA("old", testenv.Year), testenv.NewCA("current", testenv.Year)
	r.try("kubectl create namespace " + namespace)
	r.ownSecret("own", old)
	r.upgrade(ownSource(old.PEM()), "")
	pods := r.settled()

	r.ownSecret("current", current)
	// Only new Pods mount the new Secret, as the ReplicaSet is changed behind a paused Deployment.
	r.sh("kubectl -n " + namespace + " rollout pause deployment/" + name)
	r.sh("kubectl -n " + namespace + " get replicaset -l " + servers + " -o name | xargs kubectl -n " + namespace +
		` patch -p '{"spec":{"template":{"spec":{"volumes":[{"name":"tls","secret":{"secretName":"current"}}]}}}}'`)
	r.sh("kubectl -n " + namespace + " delete pod " + pods[0])
	r.settled()
	r.setBundle(current.PEM())

	stale := func(t require.TestingT) testenv.Findings {
		findings, _, err := r.Kagenti(r.t.Context(), r.helm, "doctor")
		require.NoError(t, err)
		return findings.With("ca-bundle-stale")
	}
	found := stale(t)
	require.Len(t, found, 1)
	assert.Contains(t, found[0].Message, "handshake with Pod "+pods[1])
	r.sh(found[0].Command())
	r.settled()
	assert.Empty(t, stale(t))
}
