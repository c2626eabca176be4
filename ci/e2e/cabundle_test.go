//go:build e2e

package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	admissionregistrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
)

func (r *release) webhookConfigurations() admissionregistrationclient.MutatingWebhookConfigurationInterface {
	return r.AdmissionregistrationV1().MutatingWebhookConfigurations()
}

func (r *release) caSecretName() string {
	return r.name + "-ca"
}

// caBundle reports to t, so that it can be used inside eventually.
func (r *release) caBundle(t require.TestingT) []byte {
	configuration, err := r.webhookConfigurations().Get(r.t.Context(), r.name, metav1.GetOptions{})
	require.NoError(t, err)
	return configuration.Webhooks[0].ClientConfig.CABundle
}

// caSerials returns the serial number of each CA in caBundle.
func (r *release) caSerials(t require.TestingT) []string {
	certificates, err := cert.ParseCertsPEM(r.caBundle(t))
	require.NoError(t, err)
	var serials []string
	for _, certificate := range certificates {
		serials = append(serials, certificate.SerialNumber.String())
	}
	return serials
}

// rotateCA forces a rotation of the built-in CA, and waits until the old CA has left caBundle.
func (r *release) rotateCA() {
	r.t.Helper()
	oldCA := r.caSerials(r.t)[0]
	r.kubectl("delete secret " + r.caSecretName())
	r.eventually(func(t *assert.CollectT) {
		assert.NotContains(t, r.caSerials(t), oldCA)
	})
}

func (r *release) setCABundle(bundle []byte) {
	encoded := base64.StdEncoding.EncodeToString(bundle)
	patch := fmt.Appendf(nil, `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`, encoded)
	_, err := r.webhookConfigurations().Patch(
		r.t.Context(), r.name, types.JSONPatchType, patch, metav1.PatchOptions{})
	require.NoError(r.t, err)
}

func (r *release) clearCABundle() {
	r.setCABundle(nil)
}

// awaitCABundleRepair runs a fault, watches caBundle lose the CA in use and get it back,
// and prints how long that took.
func (r *release) awaitCABundleRepair(fault func()) {
	r.t.Helper()
	// The watch starts from a list's version. The object's own may be older than a restarted API server knows.
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + r.name, ResourceVersion: "0"}
	list, err := r.webhookConfigurations().List(r.t.Context(), options)
	require.NoError(r.t, err)
	original := list.Items[0].Webhooks[0].ClientConfig.CABundle

	options.ResourceVersion = list.ResourceVersion
	watcher, err := r.webhookConfigurations().Watch(r.t.Context(), options)
	require.NoError(r.t, err)
	defer watcher.Stop()
	repairTime := make(chan time.Duration, 1)
	go timeRepair(watcher.ResultChan(), original, repairTime)

	fault()
	r.eventually(func(t *assert.CollectT) {
		assert.Len(t, repairTime, 1)
	})
	elapsed := <-repairTime
	fmt.Printf("caBundle healed in %s\n", elapsed.Round(time.Millisecond))
}

// timeRepair sends the time from the first event that lacks the bundle to the next one that has it.
func timeRepair(events <-chan watch.Event, bundle []byte, result chan<- time.Duration) {
	var lostAt time.Time
	for event := range events {
		intact := containsCABundle(event, bundle)
		if !intact && lostAt.IsZero() {
			lostAt = time.Now()
		}
		if intact && !lostAt.IsZero() {
			result <- time.Since(lostAt)
			return
		}
	}
}

func containsCABundle(event watch.Event, bundle []byte) bool {
	configuration, ok := event.Object.(*admissionregistrationv1.MutatingWebhookConfiguration)
	if !ok {
		return false
	}
	return bytes.Contains(configuration.Webhooks[0].ClientConfig.CABundle, bundle)
}
