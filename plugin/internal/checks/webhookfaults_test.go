package checks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestWebhooksOfOneServerShareAFinding(t *testing.T) {
	const onServerA = "clientConfig: {service: {name: server, namespace: a}}"
	narrow := mutating("a", rule("example.com", "widgets"))

	runCases(t, endpointsCheck,
		checkCase{
			name:  "it has the highest severity",
			given: []option{narrow, mutating("b", onServerA), server("a", "Deployment", 1), offline},
			want: []expected{{
				code:     codes.SingleReplica,
				severity: finding.Warning,
				object:   hookB,
				message:  "has one replica",
				fix:      "at least two replicas",
				affected: []string{hookA, hookB},
			}},
		},
		checkCase{
			name: "two servers are two causes",
			given: []option{
				narrow,
				mutating("b"),
				server("a", "Deployment", 1),
				server("b", "Deployment", 1),
				offline,
			},
			want: []expected{
				{
					code:     codes.SingleReplica,
					severity: finding.Warning,
					object:   hookB,
					message:  "has one replica",
					fix:      "at least two replicas",
				},
				{
					code:     codes.SingleReplica,
					severity: finding.Info,
					object:   hookA,
					message:  "has one replica",
					fix:      "at least two replicas",
				},
			},
		},
	)
	runCases(t, timeoutCheck,
		checkCase{
			name:  "its command patches them all",
			given: []option{mutating("a", "timeoutSeconds: 15"), mutating("b", onServerA, "timeoutSeconds: 15")},
			want: []expected{{
				code:     codes.LongTimeout,
				severity: finding.Warning,
				object:   hookA,
				message:  "waits 15 s",
				fix:      ":10}]}' && kubectl patch mutatingwebhookconfiguration b -p",
			}},
		},
	)
}

func TestAWebhookThatFailsClosedOnWorkloads(t *testing.T) {
	given := func(f *fixture) {
		mutating("a", rule("apps", "*"))(f)
		server("a", "Deployment", 2)(f)
	}

	runCases(t, deadlockCheck,
		checkCase{
			name:  "its own",
			given: []option{given},
			want: []expected{{
				code:     codes.SelfDeadlock,
				severity: finding.Error,
				object:   hookA,
				message:  "its own Deployment a/server, so while it is down nobody can repair",
				fix:      `"values":["a","kube-system"]`,
			}},
		},
	)
	runCases(t, controlPlaneCheck,
		checkCase{
			name:  "kube-system's",
			given: []option{given},
			want: []expected{{
				code:     codes.InterceptsSystem,
				severity: finding.Error,
				object:   hookA,
				message:  "workloads in kube-system",
				fix:      `"values":["a","kube-system"]`,
			}},
		},
		checkCase{name: "failing open", given: []option{mutating("a", rule("apps", "*"), failsOpen)}},
	)
}

func TestAWebhookBehindTheAPIServerHasNoServerOfItsOwn(t *testing.T) {
	s := newSnapshot(t, mutating("a",
		"clientConfig: {service: {name: kubernetes, namespace: default}}",
		optOut("namespaceSelector", "kubernetes.io/metadata.name", "kube-system")))

	sections := Run(agents.New(s, pluginVersion), warnWithin, Audit)

	require.NotEmpty(t, sections)
	for _, section := range sections {
		assert.Empty(t, section.Findings, section.Name)
	}
}

func TestACertificateThatStartsLaterPointsAtTheClocks(t *testing.T) {
	ca := newCA(t, "current", -10, 355)

	runCases(t, servingCertificateCheck,
		checkCase{
			name:  "a leaf",
			given: []option{mutating("a"), trusting(ca), serving("p", newLeaf(t, ca, 1, 30))},
			want: []expected{{
				code:     codes.ServingExpired,
				severity: finding.Error,
				object:   hookA,
				message:  "starts on 2030-06-02",
				fix:      "compare the clocks",
			}},
		},
	)
	runCases(t, caBundleCheck,
		checkCase{
			name:  "a CA",
			given: []option{mutating("a"), trusting(newCA(t, "later", 1, 30))},
			want: []expected{{
				code:     codes.BundleExpired,
				severity: finding.Error,
				object:   hookA,
				message:  "starts on 2030-06-02",
				fix:      "the certificate starts in 24h",
			}},
		},
	)
}
