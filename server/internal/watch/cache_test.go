package watch

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
)

func newConfigMap(namespace, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

// start runs a cache in a synctest bubble, and returns once it has nothing left to do.
func start(t *testing.T, client Client[*corev1.ConfigMapList], options Options) *Cache[*corev1.ConfigMap] {
	configMaps := New[*corev1.ConfigMap](client, options)
	go configMaps.Run(t.Context())
	synctest.Wait()
	return configMaps
}

func TestCacheTracksChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset().CoreV1().ConfigMaps("team1")
		var changes atomic.Int32
		configMaps := start(t, client, Options{OnChange: func() { changes.Add(1) }})
		assert.True(t, configMaps.HasSynced())
		assert.Nil(t, configMaps.Single())

		configMap := newConfigMap("team1", "config")
		_, err := client.Create(t.Context(), configMap, metav1.CreateOptions{})
		require.NoError(t, err)
		synctest.Wait()
		assert.NotNil(t, configMaps.Get("team1", "config"))
		assert.Nil(t, configMaps.Get("team2", "config"))

		configMap.Data = map[string]string{"key": "value"}
		_, err = client.Update(t.Context(), configMap, metav1.UpdateOptions{})
		require.NoError(t, err)
		synctest.Wait()
		assert.Equal(t, configMap.Data, configMaps.Single().Data)

		require.NoError(t, client.Delete(t.Context(), "config", metav1.DeleteOptions{}))
		synctest.Wait()
		assert.Nil(t, configMaps.Get("team1", "config"))
		assert.EqualValues(t, 4, changes.Load(), "the list and three events")
	})
}

func TestByIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset(newConfigMap("team1", "a"), newConfigMap("team2", "b"))
		configMaps := start(t, client.CoreV1().ConfigMaps(metav1.NamespaceAll), Options{
			Indexers: cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
		})

		found := configMaps.ByIndex(cache.NamespaceIndex, "team2")
		require.Len(t, found, 1)
		assert.Equal(t, "b", found[0].Name)
		assert.Empty(t, configMaps.ByIndex(cache.NamespaceIndex, "team3"))
	})
}

func TestRequestsCarryTheSelectors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		start(t, client.CoreV1().ConfigMaps("team1"), Options{Name: "config", LabelSelector: "app=webhook"})

		actions := client.Actions()
		require.Len(t, actions, 2)
		listOptions := actions[0].(clienttesting.ListActionImpl).ListOptions
		watchOptions := actions[1].(clienttesting.WatchActionImpl).ListOptions
		for _, options := range []metav1.ListOptions{listOptions, watchOptions} {
			assert.Equal(t, "metadata.name=config", options.FieldSelector)
			assert.Equal(t, "app=webhook", options.LabelSelector)
		}
		assert.Empty(t, listOptions.ResourceVersion, "the list must not come from the API server's cache")
		assert.EqualValues(t, pageSize, listOptions.Limit)
	})
}

func TestFailedListsAreRetriedAndLoggedOnce(t *testing.T) {
	tests := []struct {
		name       string
		err        error
		wantSynced bool
		wantLog    string
	}{
		{
			name:       "a resource that is not installed counts as empty",
			err:        apierrors.NewNotFound(corev1.Resource("configmaps"), ""),
			wantSynced: true,
			wantLog:    "the resource is not installed",
		},
		{
			name:       "an outage does not",
			err:        errors.New("connection refused"),
			wantSynced: false,
			wantLog:    "cannot watch; retrying",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var log bytes.Buffer
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))

			synctest.Test(t, func(t *testing.T) {
				client := fake.NewSimpleClientset(newConfigMap("team1", "config"))
				failuresLeft := 3
				client.PrependReactor("list", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
					failuresLeft--
					return failuresLeft >= 0, nil, test.err
				})
				configMaps := start(t, client.CoreV1().ConfigMaps("team1"), Options{})
				assert.Equal(t, test.wantSynced, configMaps.HasSynced())
				assert.Nil(t, configMaps.Single())

				<-time.After(time.Minute) // Time is simulated.
				synctest.Wait()
				assert.True(t, configMaps.HasSynced())
				assert.NotNil(t, configMaps.Single())
			})
			assert.Equal(t, 1, strings.Count(log.String(), test.wantLog), log.String())
		})
	}
}

// compactingClient is an API server whose history is compacted before the second page is asked for.
type compactingClient struct {
	total int64
}

func (c compactingClient) List(_ context.Context, options metav1.ListOptions) (*corev1.ConfigMapList, error) {
	if options.Continue != "" {
		return nil, apierrors.NewResourceExpired("the continue token is too old")
	}
	list := &corev1.ConfigMapList{}
	count := c.total
	if options.Limit > 0 {
		list.Continue = "more"
		count = options.Limit
	}
	for i := range count {
		list.Items = append(list.Items, *newConfigMap("team1", strconv.FormatInt(i, 10)))
	}
	return list, nil
}

func (compactingClient) Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
	return apiwatch.NewFake(), nil
}

func TestAnExpiredPageDoesNotTruncateTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		configMaps := start(t, compactingClient{total: 1000}, Options{})
		assert.NotNil(t, configMaps.Get("team1", "999"))
	})
}
