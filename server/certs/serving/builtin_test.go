package serving

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics/metricstest"
)

// The tests in this file run in a synctest bubble, where time is simulated.

var bundleSynced = metricstest.Series{Name: "kagenti_webhook_ca_bundle_synced"}

func newConfiguration() *webhookConfiguration {
	service := &registrationv1.ServiceReference{Namespace: "test", Name: "kagenti-webhook"}
	return &webhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{
			Name:        "injector",
			UID:         "configuration-uid",
			Annotations: map[string]string{"kagenti.io/ca-from-secret": "test/ca"},
		},
		Webhooks: []registrationv1.MutatingWebhook{
			{Name: "service", ClientConfig: registrationv1.WebhookClientConfig{Service: service}},
			{Name: "url", ClientConfig: registrationv1.WebhookClientConfig{URL: new("https://127.0.0.1:9443/path")}},
		},
	}
}

// fixture is a built-in source and its cluster.
type fixture struct {
	client *fake.Clientset
	source Source
}

func newFixture(objects ...runtime.Object) *fixture {
	client := fake.NewSimpleClientset(objects...)
	// The simple fake cannot create an object by applying it.
	client.PrependReactor("patch", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		secret := &corev1.Secret{}
		if err := json.Unmarshal(action.(clienttesting.PatchAction).GetPatch(), secret); err != nil {
			return true, nil, err
		}
		return true, secret, client.Tracker().Add(secret)
	})
	return &fixture{client: client, source: newTestSource(client, testOptions())}
}

func newTestSource(client *fake.Clientset, options BuiltInOptions) Source {
	secrets := client.CoreV1().Secrets(options.Secret.Namespace)
	return NewBuiltInSource(secrets, client.AdmissionregistrationV1().MutatingWebhookConfigurations(), options)
}

func testOptions() BuiltInOptions {
	return BuiltInOptions{
		Secret:            types.NamespacedName{Namespace: "test", Name: "ca"},
		ConfigurationName: "injector",
		Schedule:          testSchedule,
	}
}

// start runs the source for long enough to turn ready.
func (f *fixture) start(t *testing.T) {
	go func() { assert.NoError(t, f.source.Start(t.Context())) }()
	advance(2 * time.Second)
}

func advance(duration time.Duration) {
	<-time.After(duration)
	synctest.Wait()
}

func (f *fixture) configuration(t *testing.T) *webhookConfiguration {
	configurations := f.client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(t.Context(), "injector", metav1.GetOptions{})
	require.NoError(t, err)
	return configuration
}

func (f *fixture) writeCount() int {
	count := 0
	for _, action := range f.client.Actions() {
		if action.GetVerb() == "patch" || action.GetVerb() == "update" {
			count++
		}
	}
	return count
}

// requireTrusted verifies the serving certificate as the API server would for each webhook, and returns its issuer.
func (f *fixture) requireTrusted(t *testing.T) string {
	t.Helper()
	served, err := f.source.GetCertificate(nil)
	require.NoError(t, err)
	webhooks := f.configuration(t).Webhooks
	for i, host := range []string{"kagenti-webhook.test.svc", "127.0.0.1"} {
		trusted := parseBundle(webhooks[i].ClientConfig.CABundle)
		require.NoError(t, verify(served.Leaf, trusted, host, time.Now()))
	}
	return served.Leaf.Issuer.CommonName
}

func TestFirstStartCreatesAndPublishesACA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		require.ErrorContains(t, f.source.Ready(), "caBundle does not trust this replica yet")
		_, err := f.source.GetCertificate(nil)
		require.EqualError(t, err, "no serving certificate yet")

		f.start(t)

		require.NoError(t, f.source.Ready())
		f.requireTrusted(t)
		assert.InDelta(t, 1, bundleSynced.Value(t), 0)
		secret, err := f.client.CoreV1().Secrets("test").Get(t.Context(), "ca", metav1.GetOptions{})
		require.NoError(t, err)
		assert.Equal(t, []metav1.OwnerReference{{
			APIVersion: "admissionregistration.k8s.io/v1",
			Kind:       "MutatingWebhookConfiguration",
			Name:       "injector",
			UID:        "configuration-uid",
		}}, secret.OwnerReferences)

		advance(30 * time.Second)
		assert.Equal(t, 3, f.writeCount(), "the empty Secret, its content and caBundle, and then nothing")
	})
}

func TestTheCAIsRotatedWithoutAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		f.start(t)
		firstIssuer := f.requireTrusted(t)

		for range 80 {
			advance(time.Second)
			f.requireTrusted(t)
		}

		assert.NotEqual(t, firstIssuer, f.requireTrusted(t))
		assert.Len(t, publishedCAs(f.configuration(t)), 1, "the old CA is retired")
	})
}

func TestAClearedCABundleIsRestored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		f.start(t)
		issuer := f.requireTrusted(t)

		configuration := f.configuration(t)
		configuration.Webhooks[1].ClientConfig.CABundle = nil
		configurations := f.client.AdmissionregistrationV1().MutatingWebhookConfigurations()
		_, err := configurations.Update(t.Context(), configuration, metav1.UpdateOptions{})
		require.NoError(t, err)
		advance(minReconcileInterval)

		require.NoError(t, f.source.Ready())
		assert.Equal(t, issuer, f.requireTrusted(t))
	})
}

func TestADeletedSecretGetsANewCABesideTheOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		f.start(t)

		require.NoError(t, f.client.CoreV1().Secrets("test").Delete(t.Context(), "ca", metav1.DeleteOptions{}))
		advance(time.Second)

		f.requireTrusted(t)
		assert.Len(t, publishedCAs(f.configuration(t)), 2)
	})
}

func TestNothingIsWrittenUnlessTheConfigurationAsks(t *testing.T) {
	unannotated := newConfiguration()
	unannotated.Annotations = nil
	tests := []struct {
		name      string
		objects   []runtime.Object
		wantCause string
	}{
		{name: "no configuration", wantCause: "(MutatingWebhookConfiguration injector does not exist)"},
		{
			name:      "no annotation",
			objects:   []runtime.Object{unannotated},
			wantCause: "(MutatingWebhookConfiguration injector is not annotated kagenti.io/ca-from-secret: test/ca)",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(test.objects...)
				f.start(t)

				require.EqualError(t, f.source.Ready(), "caBundle does not trust this replica yet "+test.wantCause)
				assert.Zero(t, f.writeCount())
				assert.Zero(t, bundleSynced.Value(t))
			})
		})
	}
}

func TestTheAnnotationMayNameTheNamespaceFromBeforeKustomize(t *testing.T) {
	tests := []struct {
		annotation       string
		serviceNamespace string
		want             bool
	}{
		{annotation: "test/ca", serviceNamespace: "other", want: true},
		{annotation: "default/ca", serviceNamespace: "test", want: true},
		{annotation: "default/ca", serviceNamespace: "default"},
		{annotation: "test/other", serviceNamespace: "test"},
		{annotation: "", serviceNamespace: "test"},
	}
	for _, test := range tests {
		configuration := newConfiguration()
		configuration.Annotations[names.CASecretAnnotation] = test.annotation
		configuration.Webhooks[0].ClientConfig.Service.Namespace = test.serviceNamespace

		assert.Equal(t, test.want, asksForCA(configuration, testOptions().Secret), "%+v", test)
	}
}

func TestAFailedCABundleWriteKeepsTheReplicaUnready(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		forbid := func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("forbidden")
		}
		f.client.PrependReactor("patch", "mutatingwebhookconfigurations", forbid)
		failedWrites := metricstest.Series{
			Name:   "kagenti_webhook_ca_bundle_writes_total",
			Labels: map[string]string{"result": "error"},
		}.Track(t)

		f.start(t)

		require.EqualError(t, f.source.Ready(), "caBundle does not trust this replica yet (forbidden)")
		assert.Positive(t, failedWrites())
	})
}

func TestStartReturnsDuringThePauseBetweenReconciles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(newConfiguration())
		ctx, cancel := context.WithTimeout(t.Context(), minReconcileInterval/2)
		defer cancel()
		start := time.Now()

		require.NoError(t, f.source.Start(ctx))

		assert.Equal(t, 1, f.writeCount())
		assert.Equal(t, minReconcileInterval/2, time.Since(start))
	})
}

func TestCABundlePatchHoldsOnlyCABundle(t *testing.T) {
	configuration := newConfiguration()
	configuration.ResourceVersion = "7"

	patch, err := caBundlePatch(configuration, []byte("CA"))

	require.NoError(t, err)
	assert.JSONEq(t, `{
		"apiVersion": "admissionregistration.k8s.io/v1",
		"kind": "MutatingWebhookConfiguration",
		"metadata": {"name": "injector", "resourceVersion": "7"},
		"webhooks": [
			{"name": "service", "clientConfig": {"caBundle": "Q0E="}},
			{"name": "url", "clientConfig": {"caBundle": "Q0E="}}
		]}`, string(patch))
}
