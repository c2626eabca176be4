package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCABundle(t *testing.T) {
	current := newCA(t, "current", -10, 355)
	expiring := newCA(t, "expiring", -355, 10)
	expired := newCA(t, "expired", -365, -1)

	checkTable{
		check:          caBundleCheck,
		base:           []option{mutating("a")},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "a valid CA", given: []option{trusting(current)}},
			{name: "an expired CA beside a valid one", given: []option{trusting(expired, current)}},
			{
				name:  "an expiring CA with a successor",
				given: []option{trusting(expiring, current), serving("p", newLeaf(t, expiring, -1, 5))},
			},
			{
				name:       "a URL with a public certificate",
				given:      []option{mutating("a", `clientConfig: {url: "https://hook.example"}`)},
				noEvidence: "no webhook has a caBundle",
			},
			{
				name:       "a manifest with a placeholder",
				given:      []option{offline, rawBundle("CA_BUNDLE")},
				noEvidence: "no webhook has a caBundle",
			},
			{
				name:       "a manifest whose bundle a controller writes",
				given:      []option{offline, trusting(expired), annotated(webhooks.FromCertificate, "a/tls")},
				noEvidence: "no webhook has a caBundle",
			},
			{
				name: "no bundle",
				want: []expected{{
					code:     codes.BundleMissing,
					severity: finding.Error,
					object:   hookA,
					message:  "it has no caBundle, so every request that it matches is rejected",
					fix: "kubectl patch mutatingwebhookconfiguration a -p " +
						`'{"webhooks":[{"name":"hook","clientConfig":` +
						`{"caBundle":"'"$(base64 <ca.crt | tr -d '\n')"'"}}]}'`,
				}},
			},
			{
				name:  "no bundle from the built-in CA",
				given: []option{annotated(webhooks.FromBuiltInCA, "a/ca")},
				want: []expected{{
					code:     codes.BundleMissing,
					severity: finding.Error,
					object:   hookA,
					message:  "it has no caBundle",
					fix:      "get a kagenti-webhook server running",
				}},
			},
			{
				name:  "no bundle from cert-manager",
				given: []option{annotated(webhooks.FromCertificate, "a/tls")},
				want: []expected{{
					code:     codes.BundleMissing,
					severity: finding.Error,
					object:   hookA,
					message:  "it has no caBundle",
					fix:      "annotation cert-manager.io/inject-ca-from (a/tls)",
				}},
			},
			{
				name:  "no bundle on a webhook that is never called",
				given: []option{mutating("a", noRules)},
				want: []expected{{
					code:     codes.BundleMissing,
					severity: finding.Info,
					object:   hookA,
					message:  "it has no caBundle",
					fix:      "ca.crt",
				}},
			},
			{
				name:  "no certificate in the bundle",
				given: []option{mutating("a", failsOpen), rawBundle("junk")},
				want: []expected{{
					code:     codes.BundleInvalid,
					severity: finding.Error,
					object:   hookA,
					message:  "holds no PEM certificate, so the API server skips it without any error",
					fix:      "ca.crt",
				}},
			},
			{
				name:  "an expired CA",
				given: []option{trusting(expired)},
				want: []expected{{
					code:     codes.BundleExpired,
					severity: finding.Error,
					object:   hookA,
					message:  "(the last expired on 2030-05-31 00:00 UTC)",
					fix:      "issue a new CA and certificate",
				}},
			},
			{
				name:  "an expired CA in a manifest",
				given: []option{offline, trusting(expired)},
				want: []expected{{
					code:     codes.BundleExpired,
					severity: finding.Warning,
					object:   hookA,
					message:  "no CA in its caBundle is valid now",
					fix:      "issue a new CA and certificate",
				}},
			},
			{
				name:  "an expiring CA",
				given: []option{trusting(expiring)},
				want: []expected{{
					code:     codes.BundleExpiring,
					severity: finding.Warning,
					object:   hookA,
					message:  `its CA "expiring" expires on 2030-06-11`,
					fix:      "issue a new CA, add it to caBundle",
				}},
			},
			{
				name: "an expiring CA in use, beside an older one that outlives it",
				given: []option{
					trusting(newCA(t, "older", -900, 900), expiring),
					serving("p", newLeaf(t, expiring, -1, 5)),
				},
				want: []expected{{
					code:     codes.BundleExpiring,
					severity: finding.Warning,
					object:   hookA,
					message:  `its CA "expiring"`,
					fix:      "issue a new CA",
				}},
			},
		},
	}.run(t)
}
