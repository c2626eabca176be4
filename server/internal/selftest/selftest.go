// Package selftest calls the installed webhook from a Pod, for helm test.
package selftest

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/cluster"
)

const (
	retryInterval  = time.Second
	retryTimeout   = time.Minute
	requestTimeout = 10 * time.Second
	// maxResponseSize is far above a patch with every sidecar and add-on.
	maxResponseSize = 4 << 20
)

// agentPodReview is a dry run of the smallest agent Pod that has a port for the proxy to protect.
// The port is an unusual one, so that no configuration gives it to the proxy.
const agentPodReview = `{
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"request": {
		"uid": "helm-test",
		"namespace": "helm-test",
		"operation": "CREATE",
		"dryRun": true,
		"kind": {"version": "v1", "kind": "Pod"},
		"object": {
			"metadata": {"name": "helm-test", "labels": {"kagenti.io/type": "agent"}},
			"spec": {"containers": [{"name": "app", "ports": [{"containerPort": 28000}]}]}
		}
	}
}`

// Run passes when the Service answers under a certificate that caBundle verifies.
// It retries for a minute, since it may start along with the server.
func Run(ctx context.Context, client cluster.ConfigurationClient, configurationName string) error {
	var lastErr error
	attempt := func(context.Context) (bool, error) {
		// The outer context lets the last attempt finish and report its own error.
		lastErr = callWebhook(ctx, client, configurationName)
		return lastErr == nil, nil
	}
	const immediate = true
	_ = wait.PollUntilContextTimeout(ctx, retryInterval, retryTimeout, immediate, attempt) // lastErr says more.
	return lastErr
}

// callWebhook sends one AdmissionReview to the configuration's first webhook.
func callWebhook(ctx context.Context, client cluster.ConfigurationClient, configurationName string) error {
	configuration, err := client.Get(ctx, configurationName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(configuration.Webhooks) == 0 || configuration.Webhooks[0].ClientConfig.Service == nil {
		return errors.New("the webhook is not behind a Service")
	}
	clientConfig := configuration.Webhooks[0].ClientConfig

	httpClient, err := newHTTPClient(clientConfig)
	if err != nil {
		return err
	}
	defer httpClient.CloseIdleConnections()
	url := "https://" + serviceAddress(clientConfig.Service) + names.InjectPath
	response, err := httpClient.Post(url, "application/json", strings.NewReader(agentPodReview))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return checkResponse(response)
}

// newHTTPClient returns a client that verifies the webhook's certificate as the API server does.
func newHTTPClient(clientConfig admissionregistrationv1.WebhookClientConfig) (*http.Client, error) {
	roots := x509.NewCertPool()
	hasCertificates := roots.AppendCertsFromPEM(clientConfig.CABundle)
	if !hasCertificates {
		return nil, errors.New("caBundle holds no certificate")
	}
	tlsConfig := &tls.Config{RootCAs: roots, ServerName: serviceDNSName(clientConfig.Service)}
	return &http.Client{Timeout: requestTimeout, Transport: &http.Transport{TLSClientConfig: tlsConfig}}, nil
}

func serviceDNSName(service *admissionregistrationv1.ServiceReference) string {
	return service.Name + "." + service.Namespace + ".svc"
}

// serviceAddress prefers the ClusterIP that the kubelet puts in the environment. Like the
// API server, the test then works without cluster DNS.
func serviceAddress(service *admissionregistrationv1.ServiceReference) string {
	prefix := strings.ToUpper(strings.ReplaceAll(service.Name, "-", "_"))
	host := cmp.Or(os.Getenv(prefix+"_SERVICE_HOST"), serviceDNSName(service))
	port := strconv.Itoa(int(*service.Port))
	return net.JoinHostPort(host, port)
}

// checkResponse accepts an admitted Pod, and a webhook that asks for the API server's client certificate.
func checkResponse(response *http.Response) error {
	if response.StatusCode == http.StatusUnauthorized {
		slog.Info("the webhook is reachable and trusted, and answers only the API server")
		return nil
	}
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(io.LimitReader(response.Body, maxResponseSize)).Decode(&review)
	if err != nil || review.Response == nil {
		return fmt.Errorf("the webhook answered %s, with no AdmissionReview", response.Status)
	}
	if !review.Response.Allowed {
		return errors.New("the webhook refused a plain agent Pod: " + denialMessage(review.Response))
	}
	slog.Info("the webhook is reachable and trusted", "injects", len(review.Response.Patch) > 0)
	return nil
}

// denialMessage allows for a denial without a status, which is valid.
func denialMessage(response *admissionv1.AdmissionResponse) string {
	if response.Result == nil || response.Result.Message == "" {
		return "it gave no reason"
	}
	return response.Result.Message
}
