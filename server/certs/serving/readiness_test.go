package serving

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
)

type fakeConnection struct {
	subscribers []func()
}

func (c *fakeConnection) OnChange(subscriber func()) {
	c.subscribers = append(c.subscribers, subscriber)
}

func (c *fakeConnection) change() {
	for _, subscriber := range c.subscribers {
		subscriber()
	}
}

func TestAReplicaThatIsCutOffDoesNotReportOnCABundle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		var cutOff atomic.Bool
		f.client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
			return cutOff.Load(), nil, assert.AnError
		})
		connection := &fakeConnection{}
		options := testOptions()
		options.Connection = connection
		f.source = newTestSource(f.client, options)
		f.start(t)

		cutOff.Store(true)
		connection.change()
		advance(time.Second)
		assert.False(t, bundleSynced.Exists(t))
		require.NoError(t, f.source.Ready())

		cutOff.Store(false)
		connection.change()
		advance(time.Second)
		assert.InDelta(t, 1, bundleSynced.Value(t), 0)
	})
}

func TestAnOptionalConfigurationIsNotAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture()
		options := testOptions()
		options.ConfigurationOptional = true
		f.source = newTestSource(f.client, options)
		f.start(t)

		require.NoError(t, f.source.Ready())
		assert.False(t, bundleSynced.Exists(t))
		assert.Zero(t, f.writeCount())

		configurations := f.client.AdmissionregistrationV1().MutatingWebhookConfigurations()
		_, err := configurations.Create(t.Context(), newConfiguration(), metav1.CreateOptions{})
		require.NoError(t, err)
		advance(time.Second)
		f.requireTrusted(t)
	})
}

func TestThePlaceholderIsServedUntilThereIsACertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		getCertificate := GetCertificateOrPlaceholder(f.source)

		served, err := getCertificate(nil)
		require.NoError(t, err)
		assert.Equal(t, []string{"placeholder.invalid"}, served.Leaf.DNSNames)

		f.start(t)
		served, err = getCertificate(nil)
		require.NoError(t, err)
		assert.Equal(t, testHosts, served.Leaf.DNSNames)
	})
}
