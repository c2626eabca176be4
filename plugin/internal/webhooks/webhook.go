// Package webhooks models admission webhooks, and matches requests as the API server does.
package webhooks

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/certs"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Webhook is a server that the API server calls, with the API's defaults filled in. From makes one for each
// entry of a webhook configuration. ExtensionsFrom makes one for a CRD's conversion webhook, and for an
// aggregated API; those have no rules or selectors, and fail closed.
type Webhook struct {
	// MutatingWebhook serves for both kinds, because it has every field of a ValidatingWebhook.
	registrationv1.MutatingWebhook
	// Configuration is the object that holds this webhook.
	Configuration manifests.Object
	// Subject names this webhook in findings.
	Subject finding.Subject
	// Namespaces is the parsed namespaceSelector.
	Namespaces Selector
	// Objects is the parsed objectSelector.
	Objects Selector
	// Invalid says what the API server would reject in the selectors.
	Invalid []string
	// BundleIsPlaceholder is true when caBundle is empty or a placeholder.
	BundleIsPlaceholder bool
	// SkipsVerification is true for an APIService with insecureSkipTLSVerify.
	SkipsVerification bool

	// conditions compiles the match conditions on its first call.
	conditions func() compiledConditions
}

// ID returns CONFIGURATION/WEBHOOK for an admission webhook, and KIND/NAME for any other.
func (w *Webhook) ID() string {
	if !w.IsAdmission() {
		return w.Configuration.GetKind() + "/" + w.Name
	}
	return w.Configuration.GetName() + "/" + w.Name
}

// IsAdmission reports whether this is a mutating or a validating webhook.
func (w *Webhook) IsAdmission() bool {
	return w.Mutating() || w.Configuration.GetKind() == ValidatingKind
}

// CallsAPIServer reports whether its Service is the API server's own. The API server then calls itself over
// loopback, with no use for caBundle, and passes the request on to an aggregated API.
func (w *Webhook) CallsAPIServer() bool {
	return w.Server() == "kubernetes.default.svc:443"
}

// CoversPods reports whether one of the rules covers the creation of a Pod, whatever the selectors say.
func (w *Webhook) CoversPods() bool {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault}}
	return w.RuleFor(CreatePod(pod, Labels{})) != nil
}

// Mutating reports whether this is a mutating webhook, and not a validating one.
func (w *Webhook) Mutating() bool {
	return w.Configuration.GetKind() == MutatingKind
}

// Beta reports whether the configuration has the API version that Kubernetes 1.22 removed.
func (w *Webhook) Beta() bool {
	return w.Configuration.GetAPIVersion() == Group+"/v1beta1"
}

// FailsClosed reports whether a failed call rejects the request.
func (w *Webhook) FailsClosed() bool {
	return *w.FailurePolicy != registrationv1.Ignore
}

// URL returns the parsed clientConfig.url, or an empty URL when it is absent or malformed.
func (w *Webhook) URL() *url.URL {
	if w.ClientConfig.URL == nil {
		return &url.URL{}
	}
	parsed, err := url.Parse(*w.ClientConfig.URL)
	if err != nil {
		return &url.URL{}
	}
	return parsed
}

// Host returns the name that the API server checks the certificate against.
func (w *Webhook) Host() string {
	service := w.ClientConfig.Service
	if service == nil {
		return w.URL().Hostname()
	}
	return service.Name + "." + service.Namespace + ".svc"
}

// Server returns HOST:PORT. Webhooks that share it are served by the same program.
func (w *Webhook) Server() string {
	service := w.ClientConfig.Service
	if service == nil {
		return w.URL().Host
	}
	return fmt.Sprintf("%s:%d", w.Host(), *service.Port)
}

// Path returns the route that the API server posts to.
func (w *Webhook) Path() string {
	service := w.ClientConfig.Service
	if service == nil || service.Path == nil {
		return w.URL().Path
	}
	return *service.Path
}

// RuleTexts describes each rule, as in "CREATE,UPDATE apps/deployments".
func (w *Webhook) RuleTexts() []string {
	texts := []string{} // It is not nil, so that JSON output has [] for no rules.
	for _, rule := range w.Rules {
		texts = append(texts, describeRule(rule))
	}
	return texts
}

func describeRule(rule registrationv1.RuleWithOperations) string {
	var operations []string
	for _, operation := range rule.Operations {
		operations = append(operations, string(operation))
	}

	var resources []string
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			// The core group's name is empty, and takes no slash.
			qualified := strings.TrimPrefix(group+"/"+resource, "/")
			resources = append(resources, qualified)
		}
	}
	return strings.Join(operations, ",") + " " + strings.Join(resources, ", ")
}

// DecodeBundle decodes a CA bundle that is written as PEM, or as base64 of PEM.
// Any other text, the empty string included, is a placeholder.
func DecodeBundle(written string) (bundle []byte, placeholder bool) {
	withoutSpace := strings.Join(strings.Fields(written), "")
	bundle, err := base64.StdEncoding.DecodeString(withoutSpace)
	if err != nil {
		bundle = []byte(written)
	}
	isPEM := bytes.Contains(bundle, []byte("-----BEGIN"))
	return bundle, !isPEM
}

// The annotations by which a configuration asks a controller to write its caBundle.
const (
	FromCertificate = "cert-manager.io/inject-ca-from"
	FromSecret      = "cert-manager.io/inject-ca-from-secret"
	FromBuiltInCA   = names.CASecretAnnotation
	fromAPIServerCA = "cert-manager.io/inject-apiserver-ca"
	fromOpenShift   = "service.beta.openshift.io/inject-cabundle"
)

// bundleAnnotations lists those annotations in the order in which BundleWriter looks for them.
var bundleAnnotations = []string{FromBuiltInCA, FromCertificate, FromSecret, fromAPIServerCA, fromOpenShift}

// BundleWriter returns the annotation that asks a controller to write caBundle, and its value.
// Both are empty when there is none.
func (w *Webhook) BundleWriter() (annotation, source string) {
	annotations := w.Configuration.GetAnnotations()
	for _, key := range bundleAnnotations {
		if annotations[key] != "" {
			return key, annotations[key]
		}
	}
	return "", ""
}

// Bundle returns the certificates in caBundle. Like the API server, it skips those that it cannot read.
func (w *Webhook) Bundle() []*x509.Certificate {
	return certs.ParseBundle(w.ClientConfig.CABundle)
}

// CommonName returns a short name for a certificate's subject or issuer.
func CommonName(name pkix.Name) string {
	return cmp.Or(name.CommonName, name.String(), "(unnamed)")
}
