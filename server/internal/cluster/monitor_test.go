package cluster

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest/fake"

	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// The tests in this file run in a synctest bubble, where time is simulated.

var reachable = metricstest.Series{Name: "kagenti_webhook_api_server_reachable"}

type roundTrip = func(*http.Request) (*http.Response, error)

func answerWith(code int) roundTrip {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: code, Body: http.NoBody}, nil
	}
}

func refuse(*http.Request) (*http.Response, error) {
	return nil, errors.New("connection refused")
}

func dropPackets(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

// monitorFixture is a running Monitor whose network a test can change.
type monitorFixture struct {
	monitor *Monitor
	network atomic.Value
	changes atomic.Int32
}

func startMonitor(t *testing.T) *monitorFixture {
	f := &monitorFixture{}
	f.network.Store(answerWith(http.StatusOK))
	f.monitor = NewMonitor(&fake.RESTClient{
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
		Client: fake.CreateHTTPClient(func(request *http.Request) (*http.Response, error) {
			return f.network.Load().(roundTrip)(request)
		}),
	})
	f.monitor.OnChange(func() { f.changes.Add(1) })
	go func() { assert.NoError(t, f.monitor.Start(t.Context())) }()
	synctest.Wait()
	return f
}

func (f *monitorFixture) runWith(network roundTrip, duration time.Duration) {
	f.network.Store(network)
	<-time.After(duration)
	synctest.Wait()
}

func TestOutagesAreNoticedAndEnd(t *testing.T) {
	tests := []struct {
		name    string
		network roundTrip
	}{
		{name: "refused connections", network: refuse},
		{name: "dropped packets", network: dropPackets},
		{name: "a load balancer without backends", network: answerWith(http.StatusBadGateway)},
		{name: "a refused token", network: answerWith(http.StatusUnauthorized)},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startMonitor(t)
				assert.InDelta(t, 1, reachable.Value(t), 0)

				f.runWith(test.network, 12*time.Second)
				assert.False(t, f.monitor.Reachable())
				assert.Zero(t, reachable.Value(t))
				f.runWith(test.network, time.Minute)
				assert.EqualValues(t, 1, f.changes.Load())

				f.runWith(answerWith(http.StatusOK), probeTimeout)
				assert.True(t, f.monitor.Reachable())
				assert.InDelta(t, 1, reachable.Value(t), 0)
				assert.EqualValues(t, 2, f.changes.Load())
			})
		})
	}
}

func TestWhatIsNotAnOutage(t *testing.T) {
	tests := []struct {
		name     string
		network  roundTrip
		duration time.Duration
	}{
		{name: "a forbidden path", network: answerWith(http.StatusForbidden), duration: time.Minute},
		{name: "throttling", network: answerWith(http.StatusTooManyRequests), duration: time.Minute},
		{name: "two failed probes", network: refuse, duration: 2 * probeInterval},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startMonitor(t)
				for range 2 {
					f.runWith(test.network, test.duration)
					f.runWith(answerWith(http.StatusOK), probeInterval)
				}
				assert.True(t, f.monitor.Reachable())
				assert.Zero(t, f.changes.Load())
			})
		})
	}
}
