package serving

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

type webhookConfiguration = admissionregistrationv1.MutatingWebhookConfiguration

// The values of the result label of metrics.BundleWrites.
const (
	resultWritten = "written"
	resultError   = "error"
)

// servingHosts returns the names that the API server will check our certificate against.
func servingHosts(configuration *webhookConfiguration) []string {
	var hosts []string
	for _, webhook := range configuration.Webhooks {
		service := webhook.ClientConfig.Service
		if service != nil {
			hosts = append(hosts, service.Name+"."+service.Namespace+".svc")
			continue
		}
		address, err := url.Parse(*webhook.ClientConfig.URL)
		if err == nil {
			hosts = append(hosts, address.Hostname())
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// asksForCA reports whether the configuration's annotation names the Secret. Kustomize's "namespace" moves the
// Secret and the webhooks' Service, but leaves the annotation as it is, so the Service's namespace counts too.
func asksForCA(configuration *webhookConfiguration, secret types.NamespacedName) bool {
	namespace, name, _ := strings.Cut(configuration.Annotations[names.CASecretAnnotation], "/")
	if name != secret.Name {
		return false
	}
	if namespace == secret.Namespace {
		return true
	}
	return slices.ContainsFunc(configuration.Webhooks, func(webhook admissionregistrationv1.MutatingWebhook) bool {
		service := webhook.ClientConfig.Service
		return service != nil && service.Namespace == secret.Namespace
	})
}

// publishedCAs returns the CAs that are in the caBundle of every webhook.
func publishedCAs(configuration *webhookConfiguration) bundle {
	if len(configuration.Webhooks) == 0 {
		return nil
	}
	common := parseBundle(configuration.Webhooks[0].ClientConfig.CABundle)
	for _, webhook := range configuration.Webhooks[1:] {
		common = common.intersection(parseBundle(webhook.ClientConfig.CABundle))
	}
	return common
}

// hasCABundle is true when the configuration exists, and every webhook has exactly this non-empty caBundle.
func hasCABundle(configuration *webhookConfiguration, caBundle []byte) bool {
	if configuration == nil || len(caBundle) == 0 {
		return false
	}
	for _, webhook := range configuration.Webhooks {
		if !bytes.Equal(webhook.ClientConfig.CABundle, caBundle) {
			return false
		}
	}
	return true
}

// publishCABundle writes the caBundle that was read from secret, unless the Secret has changed since.
func (s *builtInSource) publishCABundle(
	ctx context.Context, secret *corev1.Secret, configuration *webhookConfiguration, caBundle []byte,
) error {
	// The two watches are not in step: caBundle may differ because our Secret is the stale one.
	latest, err := s.secrets.Get(ctx, secret.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if latest.ResourceVersion != secret.ResourceVersion {
		return nil
	}

	patch, err := caBundlePatch(configuration, caBundle)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err = s.configurations.Patch(ctx, configuration.Name, types.StrategicMergePatchType, patch, options)
	if err != nil {
		if !apierrors.IsConflict(err) {
			metrics.BundleWrites.WithLabelValues(resultError).Inc()
		}
		return err
	}
	metrics.BundleWrites.WithLabelValues(resultWritten).Inc()
	slog.Info("caBundle written", "configuration", configuration.Name)
	return nil
}

// caBundlePatch sets caBundle and nothing else, so Helm and Argo CD keep every other
// field. It conflicts if the configuration has changed since it was read.
func caBundlePatch(configuration *webhookConfiguration, caBundle []byte) ([]byte, error) {
	type object = map[string]any
	webhooks := []object{}
	for _, webhook := range configuration.Webhooks {
		webhooks = append(webhooks, object{"name": webhook.Name, "clientConfig": object{"caBundle": caBundle}})
	}
	return json.Marshal(object{
		"apiVersion": admissionregistrationv1.SchemeGroupVersion.String(),
		"kind":       "MutatingWebhookConfiguration",
		"metadata":   object{"name": configuration.Name, "resourceVersion": configuration.ResourceVersion},
		"webhooks":   webhooks,
	})
}
