package certs

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestServingCertificate(t *testing.T) {
	ca := NewCA(t, "ca", -400, 400)
	intermediate := NewCertificate(t, CertificateSpec{Name: "middle", Issuer: ca, From: -9, Until: 200, IsCA: true})
	leaf := NewLeaf(t, ca, -1, 100)
	selfSigned := NewLeaf(t, nil, -1, 100)
	clientOnly := NewCertificate(t, CertificateSpec{Name: HostA, Issuer: ca, From: -1, Until: 100, ClientOnly: true})
	misnamed := NewCertificate(t, CertificateSpec{Name: "other.example", Issuer: ca, From: -1, Until: 100})
	stranger := NewCA(t, "stranger", -400, 400)
	strangerLeaf := NewLeaf(t, stranger, -1, 100)

	Table{
		Check:          servingCertificateCheck,
		Base:           []Option{Mutating("a"), Server("a", "Deployment", 2), Trusting(ca)},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		Cases: []Case{
			{Name: "a trusted certificate", Given: []Option{Serving("p", leaf)}},
			{
				Name:  "a chain with an intermediate",
				Given: []Option{Serving("p", NewLeaf(t, intermediate, -1, 100), intermediate)},
			},
			{
				Name:  "a self-signed certificate in the bundle",
				Given: []Option{Trusting(selfSigned), Serving("p", selfSigned)},
			},
			{Name: "an empty bundle is left to its own check", Given: []Option{Trusting(), Serving("p", leaf)}},
			{
				Name:       "the current CA is in the bundle",
				Given:      []Option{currentCA(ca)},
				NoEvidence: "no certificate was seen",
			},
			{
				Name:  "a certificate from another CA",
				Given: []Option{Serving("p", strangerLeaf, stranger)},
				Want: []Expected{{
					Code:     codes.BundleStale,
					Severity: finding.Error,
					Object:   HookA,
					Message:  `does not verify the certificate from "stranger" (evidence: handshake with Pod p)`,
					Fix:      "save the CA of the webhook's server",
				}},
			},
			{
				Name:  "one replica with a certificate from another CA",
				Given: []Option{Serving("good", leaf), Serving("bad", strangerLeaf)},
				Want: []Expected{{
					Code:     codes.BundleStale,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "handshake with Pod bad",
					Fix:      "kubectl -n a delete pod bad",
				}},
			},
			{
				Name:  "a certificate for clients only",
				Given: []Option{Serving("p", clientOnly)},
				Want: []Expected{{
					Code:     codes.BundleStale,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "incompatible key usage",
					Fix:      "for server authentication",
				}},
			},
			{
				Name: "a URL with no bundle and a private CA",
				Given: []Option{
					Mutating("a", `clientConfig: {url: "https://server.a.svc"}`),
					Trusting(),
					Serving("p", leaf),
				},
				Want: []Expected{{
					Code:     codes.BundleStale,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  `"ca" is not a CA that this machine trusts`,
					Fix:      "save the CA of the webhook's server",
				}},
			},
			{
				Name:  "the current CA is not in the bundle",
				Given: []Option{currentCA(stranger)},
				Want: []Expected{{
					Code:     codes.BundleStale,
					Severity: finding.Error,
					Object:   HookA,
					Message:  `lacks the current CA "stranger" (evidence: Secret a/ca)`,
					Fix:      "save the CA of the webhook's server",
				}},
			},
			{
				Name:  "a certificate for another name",
				Given: []Option{Serving("p", misnamed)},
				Want: []Expected{{
					Code:     codes.ServingNameMismatch,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "certificate is valid for other.example, not server.a.svc",
					Fix:      "issue a certificate with server.a.svc",
				}},
			},
			{
				Name:  "an expired certificate",
				Given: []Option{Serving("p", NewLeaf(t, ca, -9, -1))},
				Want: []Expected{{
					Code:     codes.ServingExpired,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "its certificate expired on 2030-05-31",
					Fix:      "renew the certificate",
				}},
			},
			{
				Name:  "an expiring certificate",
				Given: []Option{Serving("p", NewLeaf(t, ca, -300, 5))},
				Want: []Expected{{
					Code:     codes.ServingExpiring,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "its certificate expires on 2030-06-06",
					Fix:      "renew the certificate",
				}},
			},
			{
				Name:  "no handshake and no Secret",
				Given: []Option{gaps("no handshake", "no Secret")},
				Want: []Expected{{
					Code:     codes.ServingUnchecked,
					Severity: finding.Skipped,
					Object:   HookA,
					Message:  "no handshake; no Secret",
					Fix:      "a user who may port-forward",
				}},
			},
		},
	}.Run(t)
}

func currentCA(ca *TestCertificate) Option {
	return Edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Certificates = cluster.ServedCertificates{
			Authority:     ca.Certificate,
			AuthorityFrom: "Secret a/ca",
		}
	})
}

func gaps(reasons ...string) Option {
	return Edit(func(s *cluster.Snapshot) { s.Webhooks[0].Certificates.Gaps = reasons })
}
