package webhooks

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/cabundle"
)

// DecodeBundle reads certificates written as base64 of PEM, or as PEM. Anything else is a placeholder.
func DecodeBundle(written string) (bundle []byte, placeholder bool) {
	bundle, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(written), ""))
	if err != nil {
		bundle = []byte(written)
	}
	return bundle, !bytes.Contains(bundle, []byte("-----BEGIN"))
}

// The annotations by which a configuration asks a controller to write its caBundle.
const (
	FromCertificate = "cert-manager.io/inject-ca-from"
	FromSecret      = "cert-manager.io/inject-ca-from-secret"
	FromBuiltInCA   = "kagenti.io/ca-from-secret"
	fromAPIServerCA = "cert-manager.io/inject-apiserver-ca"
	fromOpenShift   = "service.beta.openshift.io/inject-cabundle"
)

// BundleWriter returns the annotation that has caBundle filled in, with its value.
func (w *Webhook) BundleWriter() (annotation, source string) {
	annotations := w.Configuration.GetAnnotations()
	for _, annotation := range []string{FromBuiltInCA, FromCertificate, FromSecret, fromAPIServerCA, fromOpenShift} {
		if source := annotations[annotation]; source != "" {
			return annotation, source
		}
	}
	return "", ""
}

// Bundle returns the certificates in caBundle. Like the API server, it passes over those it cannot read.
func (w *Webhook) Bundle() []*x509.Certificate {
	return cabundle.Parse(w.ClientConfig.CABundle)
}

// CommonName is a short name for a certificate's subject or issuer.
func CommonName(name pkix.Name) string { return cmp.Or(name.CommonName, name.String(), "(unnamed)") }
