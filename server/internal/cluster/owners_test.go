package cluster

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

const testTimeout = 7 * time.Second

var (
	deployment = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web", Controller: new(true)}
	cronJob    = metav1.OwnerReference{APIVersion: "batch/v1", Kind: "CronJob", Name: "daily", Controller: new(true)}
	replicaSet = metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-1", UID: "rs"}
	job        = metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: "daily-1", UID: "job"}
	bareJob    = metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: "once", UID: "bare"}
	driver     = metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "driver", UID: "pod"}
)

// ownersFixture is a Owners over a cluster that holds replicaSet, job, bareJob and driver.
type ownersFixture struct {
	client *fake.FakeMetadataClient
	clock  *clocktesting.FakeClock
	cache  *Owners
}

func newOwnersFixture(t *testing.T) *ownersFixture {
	scheme := fake.NewTestScheme()
	require.NoError(t, metav1.AddMetaToScheme(scheme))
	client := fake.NewSimpleMetadataClient(scheme,
		newObject(replicaSet, deployment), newObject(job, cronJob), newObject(bareJob), newObject(driver, cronJob))
	clock := clocktesting.NewFakeClock(time.Now())
	return &ownersFixture{client: client, clock: clock, cache: NewOwners(client, clock)}
}

func newObject(self metav1.OwnerReference, owners ...metav1.OwnerReference) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: self.APIVersion, Kind: self.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: "team1", Name: self.Name, UID: self.UID, OwnerReferences: owners},
	}
}

func (f *ownersFixture) controllerOf(t *testing.T, owner metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	return f.cache.ControllerOf(ctx, "team1", owner)
}

func (f *ownersFixture) assertFindsTheDeployment(t *testing.T) {
	controller, found, err := f.controllerOf(t, replicaSet)
	assert.Equal(t, &deployment, controller)
	assert.True(t, found)
	assert.NoError(t, err)
}

func (f *ownersFixture) failReads() {
	f.client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, errors.New("connection refused")
	})
}

// blockReads holds every read until the returned function is called.
func (f *ownersFixture) blockReads() func() {
	released := make(chan struct{})
	f.client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		<-released
		return false, nil, nil
	})
	return func() { close(released) }
}

func trackReads(t *testing.T, result string) func() int {
	labels := map[string]string{"result": result}
	return metricstest.Series{Name: "kagenti_webhook_owner_reads_total", Labels: labels}.Track(t)
}

func TestControllerOf(t *testing.T) {
	tests := []struct {
		name           string
		owner          metav1.OwnerReference
		wantController *metav1.OwnerReference
		wantFound      bool
		wantResult     string
	}{
		{name: "ReplicaSet", owner: replicaSet, wantController: &deployment, wantFound: true, wantResult: "found"},
		{name: "Job", owner: job, wantController: &cronJob, wantFound: true, wantResult: "found"},
		{name: "Pod", owner: driver, wantController: &cronJob, wantFound: true, wantResult: "found"},
		{name: "Job without a controller", owner: bareJob, wantFound: true, wantResult: "found"},
		{name: "missing", owner: metav1.OwnerReference{Kind: "Job", Name: "gone"}, wantResult: "not-found"},
		{
			name:       "recreated under the same name",
			owner:      metav1.OwnerReference{Kind: "Job", Name: job.Name, UID: "earlier"},
			wantResult: "not-found",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			reads := trackReads(t, test.wantResult)

			controller, found, err := newOwnersFixture(t).controllerOf(t, test.owner)

			require.NoError(t, err)
			assert.Equal(t, test.wantController, controller)
			assert.Equal(t, test.wantFound, found)
			assert.Equal(t, 1, reads())
		})
	}
}

func TestAnInvalidNameIsNotRequested(t *testing.T) {
	f := newOwnersFixture(t)

	_, found, err := f.controllerOf(t, metav1.OwnerReference{Kind: "Job", Name: "Not A Name"})

	require.NoError(t, err)
	assert.False(t, found)
	assert.Empty(t, f.client.Actions())
}

func TestAnOwnerIsReadAgainOnlyAfterTheTTL(t *testing.T) {
	f := newOwnersFixture(t)
	f.assertFindsTheDeployment(t)
	f.clock.Step(ownerTTL - time.Second)
	f.assertFindsTheDeployment(t)
	assert.Len(t, f.client.Actions(), 1)

	require.NoError(t, f.client.Tracker().Delete(resourceOf(replicaSet), "team1", replicaSet.Name))
	f.clock.Step(time.Second)
	_, found, err := f.controllerOf(t, replicaSet)
	require.NoError(t, err)
	assert.False(t, found)

	// That the owner was missing is not cached.
	require.NoError(t, f.client.Tracker().Add(newObject(replicaSet, deployment)))
	f.assertFindsTheDeployment(t)
}

func TestAFailedReadIsAnErrorUnlessAnExpiredEntryAnswers(t *testing.T) {
	f := newOwnersFixture(t)
	f.assertFindsTheDeployment(t)
	f.clock.Step(ownerTTL)
	f.failReads()
	failedReads := trackReads(t, "error")

	f.assertFindsTheDeployment(t)
	_, _, err := f.controllerOf(t, job)

	require.EqualError(t, err, "cannot read Job team1/daily-1: connection refused")
	assert.Equal(t, 2, failedReads())
}

func TestAStuckReadFailsAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newOwnersFixture(t)
		release := f.blockReads()
		defer release()

		_, _, err := f.controllerOf(t, replicaSet)

		assert.EqualError(t, err, "cannot read ReplicaSet team1/web-1: no answer from the API server")
	})
}

func TestAnExpiredEntryShortensTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newOwnersFixture(t)
		f.assertFindsTheDeployment(t)
		f.clock.Step(ownerTTL)
		release := f.blockReads()
		defer release()

		// Time is simulated here, so the elapsed time is exact.
		start := time.Now()
		f.assertFindsTheDeployment(t)
		assert.Equal(t, refreshTimeout, time.Since(start))
	})
}

func TestConcurrentPodsShareOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newOwnersFixture(t)
		release := f.blockReads()
		var pods sync.WaitGroup
		for range 20 {
			pods.Go(func() { f.assertFindsTheDeployment(t) })
		}
		synctest.Wait()
		release()
		pods.Wait()

		assert.Len(t, f.client.Actions(), 1)
	})
}

func TestAnOwnerThatIsTooLongToExistCostsNoRead(t *testing.T) {
	f := newOwnersFixture(t)
	owner := replicaSet
	owner.UID = types.UID(strings.Repeat("u", maxUIDLength+1))

	_, found, err := f.controllerOf(t, owner)

	require.NoError(t, err)
	assert.False(t, found)
	assert.Empty(t, f.client.Actions())
}

func TestAHugeControllerReferenceIsNotCached(t *testing.T) {
	f := newOwnersFixture(t)
	owner := replicaSet
	owner.Name = "huge"
	hugeController := deployment
	hugeController.Name = strings.Repeat("n", maxOwnerEntrySize)
	require.NoError(t, f.client.Tracker().Add(newObject(owner, hugeController)))

	controller, _, err := f.controllerOf(t, owner)

	require.NoError(t, err)
	assert.Equal(t, &hugeController, controller)
	assert.Zero(t, f.cache.entries.Len())
}
