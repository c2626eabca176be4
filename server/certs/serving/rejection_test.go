package serving

import (
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

const badCertificate = "remote error: tls: bad certificate"

func logHandshakeError(t *testing.T, check *RejectionCheck, cause string) {
	_, err := fmt.Fprintf(check, "http: TLS handshake error from 127.0.0.1:4711: %s\n", cause)
	require.NoError(t, err)
}

func TestOnlyARejectionWhileCutOffFailsReadiness(t *testing.T) {
	tests := []struct {
		name      string
		reachable bool
		cause     string
		wantErr   error
	}{
		{name: "a rejection by a Go client", cause: badCertificate, wantErr: errRejected},
		{name: "an unknown CA", cause: "remote error: tls: unknown certificate authority", wantErr: errRejected},
		{name: "a rejection while in touch", reachable: true, cause: badCertificate},
		{name: "a TCP probe", cause: "EOF"},
		{name: "our rejection of a client", cause: "tls: failed to verify certificate: x509: unknown authority"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			check := NewRejectionCheck(RejectionCheckOptions{APIServerReachable: func() bool { return test.reachable }})
			require.NoError(t, check.Ready())

			logHandshakeError(t, check, test.cause)

			assert.Equal(t, test.wantErr, check.Ready())
		})
	}
}

func TestARejectionLastsUntilCABundleVerifiesTheCertificate(t *testing.T) {
	ours := newTestCASet(t, time.Now(), time.Hour)
	successor := newTestCASet(t, time.Now(), time.Hour)
	leaf, err := ours.newest.issue(testHosts, time.Now(), time.Hour)
	require.NoError(t, err)

	tests := []struct {
		name      string
		reachable bool
		caBundle  bundle
		readErr   error
		wantErr   error
	}{
		{name: "still cut off", caBundle: ours.bundle, wantErr: errRejected},
		{name: "connected, with an old certificate", reachable: true, caBundle: successor.bundle, wantErr: errRejected},
		{name: "connected, but the read fails", reachable: true, readErr: assert.AnError, wantErr: errRejected},
		{name: "connected and trusted", reachable: true, caBundle: successor.bundle.with(ours.newest.cert)},
		{name: "there is no caBundle", reachable: true},
		{name: "no configuration", reachable: true, readErr: apierrors.NewNotFound(schema.GroupResource{}, "")},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			configuration := newConfiguration()
			for i := range configuration.Webhooks {
				configuration.Webhooks[i].ClientConfig.CABundle = test.caBundle.encodePEM()
			}
			client := fake.NewSimpleClientset(configuration)
			client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				return test.readErr != nil, nil, test.readErr
			})
			reachable := false
			check := NewRejectionCheck(RejectionCheckOptions{
				APIServerReachable: func() bool { return reachable },
				GetCertificate:     func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return leaf, nil },
				Configurations:     client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
				ConfigurationName:  configuration.Name,
			})
			logHandshakeError(t, check, badCertificate)

			reachable = test.reachable
			check.withdrawIfTrusted(t.Context())

			assert.Equal(t, test.wantErr, check.Ready())
		})
	}
}

func TestARejectionOutlastsTheRefusalsOfAnAPIServerThatStarts(t *testing.T) {
	client := fake.NewSimpleClientset()
	client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(schema.GroupResource{}, "", assert.AnError)
	})
	reachable := false
	check := NewRejectionCheck(RejectionCheckOptions{
		APIServerReachable: func() bool { return reachable },
		Configurations:     client.AdmissionregistrationV1().MutatingWebhookConfigurations(),
	})
	logHandshakeError(t, check, badCertificate)
	reachable = true

	for range maxForbiddenChecks {
		require.Equal(t, errRejected, check.Ready())
		check.withdrawIfTrusted(t.Context())
	}

	assert.NoError(t, check.Ready(), "a replica that may never read caBundle must not stay unready")
}
