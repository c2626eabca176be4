package cluster

import (
	"cmp"
	"crypto/x509"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

var certificateKind = schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}

// certificateSecrets holds the certificates in Secrets, and none of their keys.
// All names have the form NAMESPACE/NAME, as in the CA injection annotations.
type certificateSecrets struct {
	chains      map[string][]*x509.Certificate
	authorities map[string][]*x509.Certificate
	// secretOfCertificate maps a cert-manager Certificate to its Secret.
	secretOfCertificate map[string]string
	// readErr is set if some of them could not be read.
	readErr error
}

// readCertificateSecrets reads the Secrets that may hold the certificates of these webhooks, and no others.
func (r *reader) readCertificateSecrets(unanswered []*Webhook) *certificateSecrets {
	found := &certificateSecrets{
		chains:              map[string][]*x509.Certificate{},
		authorities:         map[string][]*x509.Certificate{},
		secretOfCertificate: map[string]string{},
	}
	r.findSecretsOfCertificates(unanswered, found)

	var names []types.NamespacedName
	for _, w := range unanswered {
		for _, candidate := range append(mountedSecrets(w.Backend), found.annotatedSecret(w)) {
			if namespace, name, ok := strings.Cut(candidate, "/"); ok {
				names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
			}
		}
	}
	r.getSecrets(sourceCertificateSecrets, names, found.addSecret)

	found.readErr = r.Unread[sourceCertificateSecrets]
	return found
}

// findSecretsOfCertificates follows the webhooks' annotations that name a cert-manager Certificate.
func (r *reader) findSecretsOfCertificates(webhooksToFollow []*Webhook, found *certificateSecrets) {
	var namespaces []string
	for _, w := range webhooksToFollow {
		annotation, value := w.BundleWriter()
		namespace, _, namesObject := strings.Cut(value, "/")
		if annotation == webhooks.FromCertificate && namesObject {
			namespaces = append(namespaces, namespace)
		}
	}

	// cert-manager annotates its Secrets, which is enough for a user who may not read Certificates.
	secrets := query{source: sourceCertificateSecrets, namespaces: listScope(namespaces), fieldSelector: notHelmReleases}
	forEach(r, metadataList(secretKind), secrets, func(secret *metav1.PartialObjectMetadata) {
		if certificate := secret.Annotations["cert-manager.io/certificate-name"]; certificate != "" {
			found.secretOfCertificate[secret.Namespace+"/"+certificate] = secret.Namespace + "/" + secret.Name
		}
	})

	certificates := query{source: sourceCertificateSecrets, namespaces: listScope(namespaces)}
	r.forEachOfKind(certificateKind, certificates, found.addCertificate)
}

func (s *certificateSecrets) addSecret(secret *corev1.Secret) {
	name := secret.Namespace + "/" + secret.Name
	// Most Secrets hold no certificate, so a parse error only means that this one is of no use.
	chainPEM := slices.Concat(secret.Data[corev1.TLSCertKey], secret.Data["cert.pem"])
	s.chains[name], _ = cert.ParseCertsPEM(chainPEM)
	s.authorities[name], _ = cert.ParseCertsPEM(secret.Data["ca.crt"])
}

func (s *certificateSecrets) addCertificate(certificate manifests.Object) {
	namespace := certificate.GetNamespace()
	secretName := certificate.Text("spec", "secretName")
	s.secretOfCertificate[namespace+"/"+certificate.GetName()] = namespace + "/" + secretName
}

// fillIn gives a webhook the chain in its Secret, or else the CA in its Secret, or else the reason for having neither.
func (s *certificateSecrets) fillIn(w *Webhook) {
	annotated := s.annotatedSecret(w)
	candidates := append(mountedSecrets(w.Backend), annotated)
	if name, ok := s.servingSecret(candidates, w.Host()); ok {
		w.Certificates = ServedCertificates{Chains: []ServedChain{{From: "Secret " + name, Chain: s.chains[name]}}}
		return
	}

	if authorities := s.authorities[annotated]; len(authorities) > 0 {
		w.Certificates.Authority = authorities[len(authorities)-1]
		w.Certificates.AuthorityFrom = "Secret " + annotated
		return
	}

	gap := "no Secret is known to hold its certificate"
	if s.readErr != nil {
		gap = s.readErr.Error()
	}
	// Webhooks with the same server share the slice, so it must be copied.
	w.Certificates.Gaps = append(slices.Clone(w.Certificates.Gaps), gap)
}

// annotatedSecret returns the Secret that the configuration's CA injection annotation leads to.
func (s *certificateSecrets) annotatedSecret(w *Webhook) string {
	annotation, name := w.BundleWriter()
	if annotation == webhooks.FromCertificate {
		// A Certificate's Secret often has the same name.
		return cmp.Or(s.secretOfCertificate[name], name)
	}
	if service := w.ClientConfig.Service; annotation == webhooks.FromBuiltInCA && service != nil {
		// The server keeps its CA in its own namespace. The annotation has the one that the chart was rendered for.
		return service.Namespace + "/" + path.Base(name)
	}
	return name
}

// servingSecret picks the first candidate with a certificate for the host, or else the only one with a certificate.
func (s *certificateSecrets) servingSecret(candidates []string, host string) (name string, ok bool) {
	var withCertificate []string
	for _, candidate := range candidates {
		chain := s.chains[candidate]
		if len(chain) == 0 || isBareCA(chain[0]) {
			continue
		}
		if err := chain[0].VerifyHostname(host); err == nil {
			return candidate, true
		}
		if !slices.Contains(withCertificate, candidate) {
			withCertificate = append(withCertificate, candidate)
		}
	}
	if len(withCertificate) != 1 {
		return "", false
	}
	return withCertificate[0], true
}

// isBareCA reports whether it is a CA with no host names: a root stored as tls.crt, which no server presents.
func isBareCA(certificate *x509.Certificate) bool {
	return certificate.IsCA && len(certificate.DNSNames) == 0 && len(certificate.IPAddresses) == 0
}

// mountedSecrets returns the sorted names of the Secrets in the volumes of a backend's Pods.
func mountedSecrets(backend *Backend) []string {
	if backend == nil {
		return nil
	}
	var names []string
	for _, workload := range backend.Workloads {
		for _, volume := range workload.Pod.Spec.Volumes {
			if volume.Secret != nil {
				names = append(names, workload.Namespace+"/"+volume.Secret.SecretName)
			}
			if volume.Projected == nil {
				continue
			}
			for _, projection := range volume.Projected.Sources {
				if projection.Secret != nil {
					names = append(names, workload.Namespace+"/"+projection.Secret.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return names
}
