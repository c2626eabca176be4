package reload

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

var configValid = metricstest.Series{
	Name:   "kagenti_webhook_config_valid",
	Labels: map[string]string{"file": "config.yaml"},
}

func trackReloads(t *testing.T, result string) func() int {
	labels := map[string]string{"file": "config.yaml", "result": result}
	return metricstest.Series{Name: "kagenti_webhook_config_reloads_total", Labels: labels}.Track(t)
}

func writeFile(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func newFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.yaml")
	writeFile(t, path, content)
	return path
}

// injectsAgents is true unless the current feature gates turn injection off.
func injectsAgents(t *testing.T, r *Reloader) bool {
	pod, err := patch.DecodePod([]byte(`{"metadata": {"labels": {"kagenti.io/type": "agent"}}}`))
	require.NoError(t, err)
	_, skip := r.Injector().Skips(pod, "team1")
	return !skip
}

func TestNewFailsOnABadFile(t *testing.T) {
	tests := []struct {
		name       string
		configPath string
		gatesPath  string
		wantErr    string
	}{
		{name: "invalid configuration", configPath: newFile(t, "imagse: {}"), wantErr: "imagse: unknown key"},
		{name: "invalid gates", gatesPath: newFile(t, "unheardOf: true"), wantErr: "file.yaml is invalid"},
		{name: "missing file", configPath: filepath.Join(t.TempDir(), "none"), wantErr: "cannot read config.yaml"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := New(Paths{File: test.configPath}, Paths{File: test.gatesPath})
			assert.ErrorContains(t, err, test.wantErr)
		})
	}
}

func TestABadFallbackStopsTheStartEvenBesideAGoodFile(t *testing.T) {
	good := newFile(t, "{}")
	invalid := newFile(t, "unheardOf: true")

	_, err := New(Paths{File: good, Fallback: invalid}, Paths{})
	require.ErrorContains(t, err, invalid+" is invalid")

	_, err = New(Paths{}, Paths{File: good, Fallback: invalid})
	require.ErrorContains(t, err, invalid+" is invalid")

	_, err = New(Paths{File: good, Fallback: filepath.Join(t.TempDir(), "none")}, Paths{})
	assert.ErrorContains(t, err, "cannot read config.yaml")
}

func TestTheFallbackIsUsedOnlyWhenTheFileIsBad(t *testing.T) {
	fallback := newFile(t, "globalEnabled: false")

	r, err := New(Paths{}, Paths{File: newFile(t, "globalEnabled: true"), Fallback: fallback})
	require.NoError(t, err)
	assert.True(t, injectsAgents(t, r))

	r, err = New(Paths{}, Paths{File: newFile(t, "unheardOf: true"), Fallback: fallback})
	require.NoError(t, err)
	assert.False(t, injectsAgents(t, r))
}

func TestAStartFromTheFallbackCountsAsOneRejectedReload(t *testing.T) {
	paths := map[string]string{
		"invalid file": newFile(t, "imagse: {}"),
		"empty file":   newFile(t, ""),
		"missing file": filepath.Join(t.TempDir(), "none"),
	}
	for name, path := range paths {
		t.Run(name, func(t *testing.T) {
			rejected := trackReloads(t, "rejected")
			r, err := New(Paths{File: path, Fallback: newFile(t, "fsGroup: 1")}, Paths{})
			require.NoError(t, err)
			fallback := r.Injector()

			r.poll()
			assert.Same(t, fallback, r.Injector())
			assert.Equal(t, 1, rejected())
			assert.Zero(t, configValid.Value(t))

			writeFile(t, path, "fsGroup: 2")
			r.poll()
			assert.NotSame(t, fallback, r.Injector())
			assert.InDelta(t, 1, configValid.Value(t), 0)
		})
	}
}

func TestOnlyAGoodFileReplacesTheInjector(t *testing.T) {
	path := newFile(t, "fsGroup: 1")
	r, err := New(Paths{File: path}, Paths{})
	require.NoError(t, err)
	good := r.Injector()
	applied := trackReloads(t, "applied")
	rejected := trackReloads(t, "rejected")

	for _, content := range []string{"fsGroup: 1", "", "fsGroup: 2\nimagse: {}", "images: {pullPolicy: Sometimes}"} {
		writeFile(t, path, content)
		r.poll()
		r.poll()
		assert.Same(t, good, r.Injector(), "%q", content)
	}
	require.NoError(t, os.Remove(path))
	r.poll()
	r.poll()
	assert.Same(t, good, r.Injector())
	assert.Equal(t, 4, rejected(), "each fault counts once, however often it is polled")
	assert.Zero(t, configValid.Value(t))

	writeFile(t, path, "fsGroup: 2")
	r.poll()
	assert.NotSame(t, good, r.Injector())
	assert.Equal(t, 1, applied())
	assert.InDelta(t, 1, configValid.Value(t), 0)
}

func TestAFileThatReturnsUnchangedIsValidAgain(t *testing.T) {
	path := newFile(t, "fsGroup: 1")
	r, err := New(Paths{File: path}, Paths{})
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	r.poll()
	assert.Zero(t, configValid.Value(t))

	writeFile(t, path, "fsGroup: 1")
	r.poll()
	assert.InDelta(t, 1, configValid.Value(t), 0)
}

func TestALaggingMountDoesNotUndoTheConfigMap(t *testing.T) {
	path := newFile(t, "fsGroup: 1")
	r, err := New(Paths{File: path}, Paths{})
	require.NoError(t, err)
	r.config.updateFromConfigMap([]byte("fsGroup: 2"))
	r.config.updateFromConfigMap([]byte("fsGroup: 3"))
	newest := r.Injector()

	for _, content := range []string{"fsGroup: 2", "fsGroup: 3"} {
		writeFile(t, path, content)
		r.poll()
		assert.Same(t, newest, r.Injector(), content)
	}

	// The mount can also be ahead, when the watch is broken.
	writeFile(t, path, "fsGroup: 4")
	r.poll()
	assert.NotSame(t, newest, r.Injector())
}

func TestStartPollsTheFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newFile(t, "globalEnabled: true")
		r, err := New(Paths{}, Paths{File: path})
		require.NoError(t, err)
		go func() { assert.NoError(t, r.Start(t.Context())) }()
		synctest.Wait()
		assert.True(t, injectsAgents(t, r))

		writeFile(t, path, "globalEnabled: false")
		<-time.After(pollInterval) // Time is simulated.
		synctest.Wait()
		assert.False(t, injectsAgents(t, r))
	})
}

func TestAConfigMapAppliesBeforeItsMount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset().CoreV1()
		r, err := New(Paths{}, Paths{File: newFile(t, "globalEnabled: true")})
		require.NoError(t, err)
		clientFor := func(namespace string) cluster.ConfigMapClient { return client.ConfigMaps(namespace) }
		r.WatchConfigMaps(clientFor, nil, types.NamespacedName{}, types.NamespacedName{Namespace: "system", Name: "gates"})
		go func() { assert.NoError(t, r.Start(t.Context())) }()
		synctest.Wait()
		assert.True(t, injectsAgents(t, r))

		_, err = client.ConfigMaps("system").Create(t.Context(), &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: "gates"},
			Data:       map[string]string{"feature-gates.yaml": "globalEnabled: false"},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		synctest.Wait()
		assert.False(t, injectsAgents(t, r))

		require.NoError(t, client.ConfigMaps("system").Delete(t.Context(), "gates", metav1.DeleteOptions{}))
		synctest.Wait()
		assert.False(t, injectsAgents(t, r), "the last content stays in use")
	})
}

func TestAReloadKeepsTheImageThatTheServerStartedWith(t *testing.T) {
	const overrides = "\noverrides: [{name: a, namespaces: [a], nativeSidecars: false}]"
	path := newFile(t, "chartImage: next"+overrides)
	r, err := New(Paths{File: path, Fallback: newFile(t, "chartImage: mine")}, Paths{})
	require.NoError(t, err)
	assert.Equal(t, []string{"mine"}, r.Injector().Images())

	r.config.updateFromConfigMap([]byte("chartImage: bad" + overrides))
	assert.Equal(t, []string{"mine"}, r.Injector().Images())

	r.config.updateFromConfigMap([]byte("chartImage: bad\nimages: {proxy: chosen}" + overrides))
	assert.Equal(t, []string{"chosen"}, r.Injector().Images())

	withoutFallback, err := New(Paths{File: path}, Paths{})
	require.NoError(t, err)
	assert.Equal(t, []string{"next"}, withoutFallback.Injector().Images())
}

// A rollback restores the ConfigMap while these servers still run. Releases 0.1.0 and 0.2.0 both wrote this file by
// default. It names no profile and means classic, so a server that accepted it would inject the wrong proxy.
func TestTheFileOfAnEarlierReleaseLeavesTheFallbackInUse(t *testing.T) {
	const path = "testdata/earlier-config.yaml"
	r, err := New(Paths{File: path, Fallback: newFile(t, "images: {proxy: mine}")}, Paths{})
	require.NoError(t, err)
	assert.Equal(t, []string{"mine"}, r.Injector().Images())

	_, err = New(Paths{File: path}, Paths{})
	assert.ErrorContains(t, err, "images.envoyProxy: unknown key")
}
