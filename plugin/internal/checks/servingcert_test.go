package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestServingCertificate(t *testing.T) {
	ca := newCA(t, "ca", -400, 400)
	intermediate := newCertificate(t, certificateSpec{name: "middle", issuer: ca, from: -9, until: 200, isCA: true})
	leaf := newLeaf(t, ca, -1, 100)
	selfSigned := newLeaf(t, nil, -1, 100)
	clientOnly := newCertificate(t, certificateSpec{name: hostA, issuer: ca, from: -1, until: 100, clientOnly: true})
	misnamed := newCertificate(t, certificateSpec{name: "other.example", issuer: ca, from: -1, until: 100})
	stranger := newCA(t, "stranger", -400, 400)
	strangerLeaf := newLeaf(t, stranger, -1, 100)

	checkTable{
		check:          servingCertificateCheck,
		base:           []option{mutating("a"), server("a", "Deployment", 2), trusting(ca)},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceServices},
		cases: []checkCase{
			{name: "a trusted certificate", given: []option{serving("p", leaf)}},
			{
				name:  "a chain with an intermediate",
				given: []option{serving("p", newLeaf(t, intermediate, -1, 100), intermediate)},
			},
			{
				name:  "a self-signed certificate in the bundle",
				given: []option{trusting(selfSigned), serving("p", selfSigned)},
			},
			{name: "an empty bundle is left to its own check", given: []option{trusting(), serving("p", leaf)}},
			{
				name:       "the current CA is in the bundle",
				given:      []option{currentCA(ca)},
				noEvidence: "no certificate was seen",
			},
			{
				name:  "a certificate from another CA",
				given: []option{serving("p", strangerLeaf, stranger)},
				want: []expected{{
					code:     codes.BundleStale,
					severity: finding.Error,
					object:   hookA,
					message:  `does not verify the certificate from "stranger" (evidence: handshake with Pod p)`,
					fix:      "save the CA of the webhook's server",
				}},
			},
			{
				name:  "one replica with a certificate from another CA",
				given: []option{serving("good", leaf), serving("bad", strangerLeaf)},
				want: []expected{{
					code:     codes.BundleStale,
					severity: finding.Error,
					object:   hookA,
					message:  "handshake with Pod bad",
					fix:      "kubectl -n a delete pod bad",
				}},
			},
			{
				name:  "a certificate for clients only",
				given: []option{serving("p", clientOnly)},
				want: []expected{{
					code:     codes.BundleStale,
					severity: finding.Error,
					object:   hookA,
					message:  "incompatible key usage",
					fix:      "for server authentication",
				}},
			},
			{
				name: "a URL with no bundle and a private CA",
				given: []option{
					mutating("a", `clientConfig: {url: "https://server.a.svc"}`),
					trusting(),
					serving("p", leaf),
				},
				want: []expected{{
					code:     codes.BundleStale,
					severity: finding.Warning,
					object:   hookA,
					message:  `"ca" is not a CA that this machine trusts`,
					fix:      "save the CA of the webhook's server",
				}},
			},
			{
				name:  "the current CA is not in the bundle",
				given: []option{currentCA(stranger)},
				want: []expected{{
					code:     codes.BundleStale,
					severity: finding.Error,
					object:   hookA,
					message:  `lacks the current CA "stranger" (evidence: Secret a/ca)`,
					fix:      "save the CA of the webhook's server",
				}},
			},
			{
				name:  "a certificate for another name",
				given: []option{serving("p", misnamed)},
				want: []expected{{
					code:     codes.ServingNameMismatch,
					severity: finding.Error,
					object:   hookA,
					message:  "certificate is valid for other.example, not server.a.svc",
					fix:      "issue a certificate with server.a.svc",
				}},
			},
			{
				name:  "an expired certificate",
				given: []option{serving("p", newLeaf(t, ca, -9, -1))},
				want: []expected{{
					code:     codes.ServingExpired,
					severity: finding.Error,
					object:   hookA,
					message:  "its certificate expired on 2030-05-31",
					fix:      "renew the certificate",
				}},
			},
			{
				name:  "an expiring certificate",
				given: []option{serving("p", newLeaf(t, ca, -300, 5))},
				want: []expected{{
					code:     codes.ServingExpiring,
					severity: finding.Warning,
					object:   hookA,
					message:  "its certificate expires on 2030-06-06",
					fix:      "renew the certificate",
				}},
			},
			{
				name:  "no handshake and no Secret",
				given: []option{gaps("no handshake", "no Secret")},
				want: []expected{{
					code:     codes.ServingUnchecked,
					severity: finding.Skipped,
					object:   hookA,
					message:  "no handshake; no Secret",
					fix:      "a user who may port-forward",
				}},
			},
		},
	}.run(t)
}

func currentCA(ca *testCertificate) option {
	return edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Certificates = cluster.ServedCertificates{
			Authority:     ca.Certificate,
			AuthorityFrom: "Secret a/ca",
		}
	})
}

func gaps(reasons ...string) option {
	return edit(func(s *cluster.Snapshot) { s.Webhooks[0].Certificates.Gaps = reasons })
}
