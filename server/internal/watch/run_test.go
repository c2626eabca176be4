package watch

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

var watchUp = metricstest.Series{Name: "kagenti_webhook_watch_up", Labels: map[string]string{"resource": "tested"}}

// faults say how a faultyClient fails.
type faults struct {
	listErr     error
	listHangs   bool
	watchErr    error
	watchCloses bool
	watchLasts  time.Duration
}

// faultyClient serves one ConfigMap.
type faultyClient struct {
	mutex  sync.Mutex
	faults faults
	lists  int
}

func (c *faultyClient) setFaults(faults faults) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.faults = faults
}

func (c *faultyClient) listCount() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.lists
}

func (c *faultyClient) List(ctx context.Context, _ metav1.ListOptions) (*corev1.ConfigMapList, error) {
	c.mutex.Lock()
	c.lists++
	faults := c.faults
	c.mutex.Unlock()

	if faults.listHangs {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &corev1.ConfigMapList{Items: []corev1.ConfigMap{*newConfigMap("team1", "config")}}, faults.listErr
}

func (c *faultyClient) Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.faults.watchCloses {
		return apiwatch.NewEmptyWatch(), nil
	}
	events := apiwatch.NewFake()
	if c.faults.watchLasts > 0 {
		time.AfterFunc(c.faults.watchLasts, events.Stop)
	}
	return events, c.faults.watchErr
}

// advance lets simulated time pass.
func advance(duration time.Duration) {
	<-time.After(duration)
	synctest.Wait()
}

func TestAFailingWatchBacksOffAndShowsIt(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("configmaps"), "", assert.AnError)
	tests := []struct {
		name   string
		faults faults
	}{
		{name: "the list is forbidden", faults: faults{listErr: forbidden}},
		{name: "the version is not served", faults: faults{listErr: fmt.Errorf("%w: only v2", ErrNotServed)}},
		{name: "the watch is forbidden", faults: faults{watchErr: forbidden}},
		{name: "the watch is refused", faults: faults{watchErr: syscall.ECONNREFUSED}},
		{name: "the watch is throttled", faults: faults{watchErr: apierrors.NewTooManyRequests("busy", 1)}},
		{name: "the watch closes at once", faults: faults{watchCloses: true}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := &faultyClient{faults: test.faults}
				configMaps := start(t, client, Options{Description: "tested"})

				advance(5 * time.Minute)
				assert.False(t, configMaps.IsCurrent())
				assert.True(t, watchUp.Exists(t))
				assert.Zero(t, watchUp.Value(t))
				assert.InDelta(t, 14, client.listCount(), 1, "after 1, 2, 4, 8 and 16 seconds, and then every 30")

				client.setFaults(faults{})
				advance(2 * maxRetryDelay)
				assert.True(t, configMaps.IsCurrent())
				assert.InDelta(t, 1, watchUp.Value(t), 0)
			})
		})
	}
}

func TestAResourceThatIsNotInstalledIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := &faultyClient{faults: faults{listErr: apierrors.NewNotFound(corev1.Resource("configmaps"), "")}}
		configMaps := start(t, client, Options{Description: "tested"})
		advance(time.Minute)
		assert.InDelta(t, 1, watchUp.Value(t), 0)

		client.setFaults(faults{})
		advance(2 * minRetryDelay)
		assert.NotNil(t, configMaps.Single())
	})
}

func TestOnlyACustomResourceIsListedAgainWhenItsWatchEnds(t *testing.T) {
	for isCustom, wantLists := range map[bool]int{false: 1, true: 3} {
		synctest.Test(t, func(t *testing.T) {
			client := &faultyClient{faults: faults{watchLasts: 2 * time.Minute}}
			configMaps := start(t, client, Options{IsCustom: isCustom})
			advance(5 * time.Minute)
			assert.Equal(t, wantLists, client.listCount())
			assert.True(t, configMaps.IsCurrent())
		})
	}
}

type fakeConnection struct {
	change func()
}

func (c *fakeConnection) OnChange(change func()) {
	c.change = change
}

func TestTheWatchRestartsAtBothEndsOfAnOutage(t *testing.T) {
	tests := []struct {
		name   string
		faults faults
	}{
		{name: "requests hang", faults: faults{listHangs: true}},
		{name: "requests fail", faults: faults{listErr: syscall.ECONNREFUSED}},
		{name: "the version is no longer served", faults: faults{listErr: ErrNotServed}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := &faultyClient{}
				connection := &fakeConnection{}
				configMaps := start(t, client, Options{Connection: connection})
				assert.True(t, configMaps.IsCurrent())

				client.setFaults(test.faults)
				connection.change()
				advance(time.Minute)
				assert.False(t, configMaps.IsCurrent())
				assert.NotNil(t, configMaps.Single(), "the last objects are kept")

				client.setFaults(faults{})
				connection.change()
				synctest.Wait()
				assert.True(t, configMaps.IsCurrent())
			})
		})
	}
}
