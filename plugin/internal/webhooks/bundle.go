package webhooks

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/certs"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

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
