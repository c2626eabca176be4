// Package selftest calls the installed webhook from a Pod, for helm test.
package selftest

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/kagenti/kagenti-webhook/server/internal/admission"
)

const review = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{
	"uid":"helm-test","namespace":"helm-test","operation":"CREATE","dryRun":true,"kind":{"version":"v1","kind":"Pod"},
	"object":{"metadata":{"name":"helm-test","labels":{"kagenti.io/type":"agent"}},"spec":{"containers":[{"name":"app"}]}}}}`

// Run passes when the Service answers under a certificate that caBundle verifies.
// It retries for a minute, since it may start along with the server.
func Run(ctx context.Context, client kubernetes.Interface, configuration string) (err error) {
	_ = wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(context.Context) (bool, error) { // err says more than a timeout
		err = call(ctx, client, configuration)
		return err == nil, nil
	})
	return err
}

func call(ctx context.Context, client kubernetes.Interface, name string) error {
	configuration, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if len(configuration.Webhooks) == 0 || configuration.Webhooks[0].ClientConfig.Service == nil {
		return errors.New("the webhook is not behind a Service")
	}
	target, roots := configuration.Webhooks[0].ClientConfig, x509.NewCertPool()
	if !roots.AppendCertsFromPEM(target.CABundle) {
		return errors.New("caBundle holds no certificate")
	}
	host := target.Service.Name + "." + target.Service.Namespace + ".svc"
	// Like the API server, use the ClusterIP, and so do without cluster DNS.
	address := os.Getenv(strings.ToUpper(strings.ReplaceAll(target.Service.Name, "-", "_")) + "_SERVICE_HOST")
	if address == "" {
		address = host
	}
	caller := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: host}}}
	defer caller.CloseIdleConnections()
	response, err := caller.Post("https://"+net.JoinHostPort(address, fmt.Sprint(*target.Service.Port))+admission.Path, "application/json", strings.NewReader(review))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		slog.Info("the webhook is reachable and trusted, and answers only the API server")
		return nil
	}
	var answer admissionv1.AdmissionReview
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Response == nil {
		return fmt.Errorf("the webhook answered %s, with no AdmissionReview", response.Status)
	}
	if !answer.Response.Allowed {
		return errors.New("the webhook refused a plain agent Pod: " + answer.Response.Result.Message)
	}
	slog.Info("the webhook is reachable and trusted", "injects", len(answer.Response.Patch) > 0)
	return nil
}
