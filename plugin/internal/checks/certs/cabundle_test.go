package certs

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCABundle(t *testing.T) {
	current := NewCA(t, "current", -10, 355)
	expiring := NewCA(t, "expiring", -355, 10)
	expired := NewCA(t, "expired", -365, -1)

	Table{
		Check:          caBundleCheck,
		Base:           []Option{Mutating("a")},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "a valid CA", Given: []Option{Trusting(current)}},
			{Name: "an expired CA beside a valid one", Given: []Option{Trusting(expired, current)}},
			{
				Name:  "an expiring CA with a successor",
				Given: []Option{Trusting(expiring, current), Serving("p", NewLeaf(t, expiring, -1, 5))},
			},
			{
				Name:       "a URL with a public certificate",
				Given:      []Option{Mutating("a", `clientConfig: {url: "https://hook.example"}`)},
				NoEvidence: "no webhook has a caBundle",
			},
			{
				Name:       "a manifest with a placeholder",
				Given:      []Option{Offline, RawBundle("CA_BUNDLE")},
				NoEvidence: "no webhook has a caBundle",
			},
			{
				Name:       "a manifest whose bundle a controller writes",
				Given:      []Option{Offline, Trusting(expired), Annotated(webhooks.FromCertificate, "a/tls")},
				NoEvidence: "no webhook has a caBundle",
			},
			{
				Name: "no bundle",
				Want: []Expected{{
					Code:     codes.BundleMissing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "it has no caBundle, so every request that it matches is rejected",
					Fix: "kubectl patch mutatingwebhookconfiguration a -p " +
						`'{"webhooks":[{"name":"hook","clientConfig":` +
						`{"caBundle":"'"$(base64 <ca.crt | tr -d '\n')"'"}}]}'`,
				}},
			},
			{
				Name:  "no bundle from the built-in CA",
				Given: []Option{Annotated(webhooks.FromBuiltInCA, "a/ca")},
				Want: []Expected{{
					Code:     codes.BundleMissing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "it has no caBundle",
					Fix:      "get a kagenti-webhook server running",
				}},
			},
			{
				Name:  "no bundle from cert-manager",
				Given: []Option{Annotated(webhooks.FromCertificate, "a/tls")},
				Want: []Expected{{
					Code:     codes.BundleMissing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "it has no caBundle",
					Fix:      "annotation cert-manager.io/inject-ca-from (a/tls)",
				}},
			},
			{
				Name:  "no bundle on a webhook that is never called",
				Given: []Option{Mutating("a", NoRules)},
				Want: []Expected{{
					Code:     codes.BundleMissing,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "it has no caBundle",
					Fix:      "ca.crt",
				}},
			},
			{
				Name:  "no certificate in the bundle",
				Given: []Option{Mutating("a", FailsOpen), RawBundle("junk")},
				Want: []Expected{{
					Code:     codes.BundleInvalid,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "holds no PEM certificate, so the API server skips it without any error",
					Fix:      "ca.crt",
				}},
			},
			{
				Name:  "an expired CA",
				Given: []Option{Trusting(expired)},
				Want: []Expected{{
					Code:     codes.BundleExpired,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "(the last expired on 2030-05-31 00:00 UTC)",
					Fix:      "issue a new CA and certificate",
				}},
			},
			{
				Name:  "an expired CA in a manifest",
				Given: []Option{Offline, Trusting(expired)},
				Want: []Expected{{
					Code:     codes.BundleExpired,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "no CA in its caBundle is valid now",
					Fix:      "issue a new CA and certificate",
				}},
			},
			{
				Name:  "an expiring CA",
				Given: []Option{Trusting(expiring)},
				Want: []Expected{{
					Code:     codes.BundleExpiring,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  `its CA "expiring" expires on 2030-06-11`,
					Fix:      "issue a new CA, add it to caBundle",
				}},
			},
			{
				Name: "an expiring CA in use, beside an older one that outlives it",
				Given: []Option{
					Trusting(NewCA(t, "older", -900, 900), expiring),
					Serving("p", NewLeaf(t, expiring, -1, 5)),
				},
				Want: []Expected{{
					Code:     codes.BundleExpiring,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  `its CA "expiring"`,
					Fix:      "issue a new CA",
				}},
			},
		},
	}.Run(t)
}
