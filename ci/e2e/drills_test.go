//go:build e2e

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestRotation(t *testing.T) {
	r := install(t, testenv.Helm4, "tls: {caLifetime: 18s, leafLifetime: 6s, caOverlap: 4s}")
	r.seamless("10 CA rotations, and leaf renewals", func() {
		seen := sets.New[string]()
		r.eventually(func(t *assert.CollectT) { assert.Greater(t, seen.Insert(r.authorities(t)...).Len(), 11) })
	})
	assert.Greater(t, strings.Count(r.sh("kubectl logs -n "+namespace+" "+r.settled()[0]), "serving certificate issued"), 20)
}

func TestUpgrades(t *testing.T) {
	for title, helm := range map[string]testenv.Tool{"Helm 3": testenv.Helm3, "Helm 4": testenv.Helm4} {
		t.Run(title, func(t *testing.T) {
			r := install(t, helm, "")
			trustDomain := func() (value string) {
				pod, err := r.create(agent)
				require.NoError(t, err)
				for _, variable := range pod.Spec.Containers[0].Env {
					value += variable.Value
				}
				return value
			}
			r.seamless("Upgrade and rollback, "+title, func() {
				r.upgrade("defaults: {spiffe: {trustDomain: upgraded}}", "")
				assert.Equal(t, "upgraded", trustDomain())
				r.settled()
				r.sh("helm rollback " + name + " --wait -n " + namespace)
				assert.Empty(t, trustDomain())
				r.settled()
			})
			// Helm 4 replaces only what it does not apply server-side.
			force := map[testenv.Tool]string{testenv.Helm3: "--force", testenv.Helm4: "--force-replace --server-side=false"}[helm]
			r.failsClosed("Upgrade that replaces the objects, "+title, func() { r.timeHealing(func() { r.upgrade("{}", force) }) })
		})
	}
}

func TestReplicasComeAndGo(t *testing.T) {
	r := install(t, testenv.Helm4, "")
	kubectl := "kubectl -n " + namespace + " "
	r.seamless("Rolling restart", func() {
		r.sh(kubectl + "rollout restart deployment/" + name + "; " + kubectl + "rollout status deployment/" + name)
		r.settled()
	})
	r.seamless("A replica evicted", func() {
		pods, evictions := r.settled(), r.PolicyV1().Evictions(namespace)
		require.NoError(t, evictions.Evict(t.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pods[0]}}))
		r.settled()
	})
	r.failsClosed("All replicas down", func() {
		r.sh(kubectl + "scale deployment/" + name + " --replicas=0; " + kubectl + "wait --for=delete pod --timeout=2m -l " + servers)
		_, err := r.create(agent)
		require.Error(t, err)
		r.sh(kubectl + "scale deployment/" + name + " --replicas=2")
		r.settled()
	})
}

func TestCrashes(t *testing.T) {
	restart, kill := os.Getenv("E2E_RESTART_API_SERVER"), os.Getenv("E2E_KILL_CONTAINER")
	require.True(t, restart != "" && kill != "", "set E2E_RESTART_API_SERVER and E2E_KILL_CONTAINER to commands, or pass E2E_FLAGS=-test.skip=Crashes")
	r := install(t, testenv.Helm4, "")
	r.drill("API server restarted", func() {
		r.sh(restart)
		r.eventually(func(t *assert.CollectT) {
			assert.Error(t, r.RESTClient().Get().AbsPath("/readyz").Do(r.t.Context()).Error())
		})
	})
	r.timeHealing(func() { r.setBundle(nil) }) // so its watches are back too
	status := func(field string) string {
		return r.try("kubectl get pods -n " + namespace + " -l " + servers + " -o 'jsonpath={.items[*].status.containerStatuses[0]." + field + "}'").Stdout
	}
	assert.Equal(t, "0 0", status("restartCount"))

	r.failsClosed("A replica killed", func() {
		_, id, _ := strings.Cut(strings.Fields(status("containerID"))[0], "://")
		r.sh(kill + " " + id)
		r.eventually(func(t *assert.CollectT) { assert.Equal(t, "1 0", status("restartCount")) })
		r.settled()
	})
}

func (r *release) setBundle(bundle []byte) {
	patch := fmt.Sprintf(`[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`, base64.StdEncoding.EncodeToString(bundle))
	_, err := r.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(r.t.Context(), name, types.JSONPatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(r.t, err)
}

// timeHealing watches caBundle lose the CA in use and get it back, and prints how long that took.
func (r *release) timeHealing(damage func()) {
	r.t.Helper()
	configurations := r.AdmissionregistrationV1().MutatingWebhookConfigurations()
	// The object's own version may be older than a restarted API server can watch from.
	ours := metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"}
	list, err := configurations.List(r.t.Context(), ours)
	require.NoError(r.t, err)
	before := list.Items[0]
	ours.ResourceVersion = list.ResourceVersion
	events, err := configurations.Watch(r.t.Context(), ours)
	require.NoError(r.t, err)
	defer events.Stop()
	healed := make(chan time.Duration, 1)
	go func() {
		var lost time.Time
		for event := range events.ResultChan() {
			current, ok := event.Object.(*registrationv1.MutatingWebhookConfiguration)
			switch intact := ok && bytes.Contains(current.Webhooks[0].ClientConfig.CABundle, before.Webhooks[0].ClientConfig.CABundle); {
			case !intact && lost.IsZero():
				lost = time.Now()
			case intact && !lost.IsZero():
				healed <- time.Since(lost)
				return
			}
		}
	}()
	damage()
	r.eventually(func(t *assert.CollectT) { assert.Len(t, healed, 1) })
	fmt.Printf("caBundle healed in %s\n", (<-healed).Round(time.Millisecond))
}

func TestTrustHeals(t *testing.T) {
	r := install(t, testenv.Helm4, "tls: {caOverlap: 6s}")
	logs := r.sh("kubectl logs --tail=-1 -n " + namespace + " -l " + servers)
	assert.Equal(t, 1, strings.Count(logs, "CA Secret written"), "replicas that start together make one CA")
	r.seamless("CA Secret deleted, until the old CA is retired", func() {
		old := r.authorities(t)[0]
		r.sh("kubectl delete secret " + name + "-ca -n " + namespace)
		r.eventually(func(t *assert.CollectT) { assert.False(t, slices.Contains(r.authorities(t), old)) })
	})
	r.failsClosed("caBundle wiped", func() { r.timeHealing(func() { r.setBundle(nil) }) })
	r.failsClosed("caBundle overwritten", func() { r.timeHealing(func() { r.setBundle(testenv.NewCA("stranger", testenv.Year).PEM()) }) })
	r.seamless("Upgrade on Helm 4, after the server has mended both", func() { r.upgrade("logLevel: warn", "") })
}

func TestRenderedOutputWithoutHelm(t *testing.T) {
	r := newRelease(t, testenv.Helm4)
	rendered := r.file(r.sh("helm template " + name + " " + testenv.Path("chart") + " --skip-tests" + r.valuesFlags("crds: {install: false}")))
	t.Cleanup(func() { r.sh("kubectl delete --ignore-not-found -f " + rendered) })
	r.try("kubectl create namespace " + namespace)
	r.sh("kubectl apply -f " + rendered)
	r.sh("kubectl rollout status -n " + namespace + " deployment/" + name)
	r.seamless("kubectl apply of helm template, again", func() {
		r.sh("kubectl apply -f " + rendered)
		assert.Empty(t, r.sh("kubectl diff -f "+rendered))
	})
	r.failsClosed("Objects replaced, as by Argo CD's Replace", func() { r.timeHealing(func() { r.sh("kubectl replace -f " + rendered) }) })
}
