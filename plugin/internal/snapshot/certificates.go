package snapshot

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/cert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
)

// ReadCertificates finds what each webhook serves: by handshake, and failing
// that from its Secret. It needs ReadBackends.
func (r *Reader) ReadCertificates() {
	r.progress("shaking hands with the webhooks")
	byServer := map[string]*ServedCertificates{}
	var handshakes errgroup.Group
	handshakes.SetLimit(32)
	for _, w := range r.Webhooks {
		if byServer[w.Server()] == nil {
			evidence := new(ServedCertificates)
			byServer[w.Server()] = evidence
			handshakes.Go(func() error {
				*evidence = r.shakeHands(w)
				return nil
			})
		}
	}
	_ = handshakes.Wait() // failures are recorded as gaps

	var silent []*Webhook
	for _, w := range r.Webhooks {
		if w.Certificates = *byServer[w.Server()]; len(w.Certificates.Chains) == 0 {
			silent = append(silent, w)
		}
	}
	secrets := r.readCertificateSecrets(silent)
	for _, w := range silent {
		secrets.fillIn(w)
	}
}

func (r *Reader) shakeHands(w *Webhook) (evidence ServedCertificates) {
	try := func(peer, pod string, dial func(context.Context) (net.Conn, error)) {
		if chain, err := handshake(r.ctx, w.Host(), dial); err != nil {
			evidence.Gaps = append(evidence.Gaps, fmt.Sprintf("no handshake with %s: %.200v", peer, err))
		} else {
			evidence.Chains = append(evidence.Chains, ServedChain{"handshake with " + peer, pod, chain})
		}
	}
	if w.Backend == nil {
		address := net.JoinHostPort(w.Host(), cmp.Or(w.URL().Port(), "443"))
		try(address, "", func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) })
		return evidence
	}
	if port := w.ServicePort(); port != nil {
		for _, endpoint := range slices.SortedFunc(slices.Values(w.Backend.Ready), func(a, b Endpoint) int { return cmp.Compare(a.Pod, b.Pod) }) {
			if target, open := endpoint.Ports[port.Name]; open && endpoint.Pod != "" {
				try("Pod "+endpoint.Pod, endpoint.Pod, func(ctx context.Context) (net.Conn, error) {
					return r.forward(ctx, w.Backend.Service.Namespace, endpoint.Pod, target)
				})
			}
		}
	}
	if len(evidence.Chains)+len(evidence.Gaps) == 0 {
		evidence.Gaps = []string{"no ready Pod to shake hands with"}
	}
	return evidence
}

// certificateSecrets holds the public part of Secrets, each under NAMESPACE/NAME.
type certificateSecrets struct {
	chains, authorities map[string][]*x509.Certificate
	// ofCertificate names the Secret of a cert-manager Certificate.
	ofCertificate map[string]string
	unread        error
}

// notHelms leaves out release records, which are large and never hold a certificate.
var notHelms = metav1.ListOptions{FieldSelector: "type!=helm.sh/release.v1"}

func (r *Reader) readCertificateSecrets(silent []*Webhook) certificateSecrets {
	var namespaces, managed []string
	for _, w := range silent {
		annotation, source := w.BundleWriter()
		namespace, _, isName := strings.Cut(source, "/")
		if isName {
			namespaces = append(namespaces, namespace)
		}
		if annotation == webhooks.FromCertificate {
			managed = append(managed, namespace)
		}
		if w.Backend != nil && len(w.Backend.Workloads) > 0 {
			namespaces = append(namespaces, w.Backend.Service.Namespace)
		}
	}
	const source Source = "certificate Secrets"
	secrets := certificateSecrets{chains: map[string][]*x509.Certificate{}, authorities: map[string][]*x509.Certificate{}, ofCertificate: map[string]string{}}
	each(r, source, new(corev1.SecretList), scope(namespaces), notHelms, func(secret *corev1.Secret) {
		name := secret.Namespace + "/" + secret.Name
		// A Secret without these keys, or with something else under them, is no evidence.
		secrets.chains[name], _ = cert.ParseCertsPEM(slices.Concat(secret.Data[corev1.TLSCertKey], secret.Data["cert.pem"]))
		secrets.authorities[name], _ = cert.ParseCertsPEM(secret.Data["ca.crt"])
		if certificate := secret.Annotations["cert-manager.io/certificate-name"]; certificate != "" {
			secrets.ofCertificate[secret.Namespace+"/"+certificate] = name
		}
	})
	r.eachObject(source, schema.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}, scope(managed), all, func(o manifests.Object) {
		secret, _, _ := unstructured.NestedString(o.Object, "spec", "secretName")
		secrets.ofCertificate[o.GetNamespace()+"/"+o.GetName()] = o.GetNamespace() + "/" + secret
	})
	secrets.unread = r.Unread[source]
	return secrets
}

func (s *certificateSecrets) fillIn(w *Webhook) {
	annotation, annotated := w.BundleWriter()
	if annotation == webhooks.FromCertificate {
		annotated = cmp.Or(s.ofCertificate[annotated], annotated)
	}
	candidates := slices.DeleteFunc(append(mountedSecrets(w.Backend), annotated), func(name string) bool {
		chain := s.chains[name]
		// A CA with no names is a root that someone stored as tls.crt, not what a server presents.
		return len(chain) == 0 || chain[0].IsCA && len(chain[0].DNSNames)+len(chain[0].IPAddresses) == 0
	})
	candidates = slices.Compact(candidates)
	at := slices.IndexFunc(candidates, func(name string) bool { return s.chains[name][0].VerifyHostname(w.Host()) == nil })
	if at < 0 && len(candidates) == 1 {
		at = 0
	}
	switch authorities := s.authorities[annotated]; {
	case at >= 0:
		w.Certificates = ServedCertificates{Chains: []ServedChain{{From: "Secret " + candidates[at], Chain: s.chains[candidates[at]]}}}
	case len(authorities) > 0:
		w.Certificates.Authority, w.Certificates.AuthorityFrom = authorities[len(authorities)-1], "Secret "+annotated
	case s.unread != nil:
		w.Certificates.Gaps = append(slices.Clip(w.Certificates.Gaps), s.unread.Error())
	default:
		w.Certificates.Gaps = append(slices.Clip(w.Certificates.Gaps), "no Secret is known to hold its certificate")
	}
}

func mountedSecrets(b *Backend) (names []string) {
	if b == nil {
		return nil
	}
	for _, w := range b.Workloads {
		for _, volume := range w.Pod.Spec.Volumes {
			if volume.Secret != nil {
				names = append(names, w.Namespace+"/"+volume.Secret.SecretName)
			}
			for _, source := range cmp.Or(volume.Projected, new(corev1.ProjectedVolumeSource)).Sources {
				if source.Secret != nil {
					names = append(names, w.Namespace+"/"+source.Secret.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return names
}
