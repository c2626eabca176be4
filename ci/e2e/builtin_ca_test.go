//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func testRotation(t *testing.T) {
	r := newParallelRelease(t, testenv.Helm4, faultsName)
	r.install("tls: {caLifetime: 18s, leafLifetime: 6s, caOverlap: 4s}")

	r.assertNoDowntime("10 CA rotations, and renewals of the serving certificate", func() {
		seenCAs := sets.New[string]()
		r.eventually(func(t *assert.CollectT) {
			seenCAs.Insert(r.caSerials(t)...)
			assert.Greater(t, seenCAs.Len(), 11)
		})
	})

	pods := r.awaitReplicas()
	logs := r.kubectl("logs " + pods[0])
	assert.Greater(t, strings.Count(logs, "serving certificate issued"), 20)
}

// TestCASecretAndBundleAreRepaired has the cluster to itself, because it measures how long a repair takes.
func TestCASecretAndBundleAreRepaired(t *testing.T) {
	r := newRelease(t, testenv.Helm4, defaultName)
	r.install("tls: {caOverlap: 6s}")
	logs := r.kubectl("logs --tail=-1 -l " + serverSelector)
	assert.Equal(t, 1, strings.Count(logs, "CA Secret written"), "replicas that start together make one CA")

	r.assertNoDowntime("CA Secret deleted, until the old CA is retired", r.rotateCA)

	r.assertCABundleRepaired("caBundle wiped", r.clearCABundle)
	r.assertCABundleRepaired("caBundle overwritten", func() {
		unrelatedCA := testenv.NewCA("unrelated", testenv.Year)
		r.setCABundle(unrelatedCA.PEM())
	})

	r.assertNoDowntime("Upgrade on Helm 4, after the server has repaired the Secret and caBundle", func() {
		r.upgrade("logLevel: warn")
	})
}
