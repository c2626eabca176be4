package webhooks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/certs"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

const onServerA = "clientConfig: {service: {name: server, namespace: a}}"

func TestWebhooksOfOneServerShareAFinding(t *testing.T) {
	narrow := Mutating("a", Rule("example.com", "widgets"))

	RunCases(t, endpointsCheck,
		Case{
			Name:  "it has the highest severity",
			Given: []Option{narrow, Mutating("b", onServerA), Server("a", "Deployment", 1), Offline},
			Want: []Expected{{
				Code:     codes.SingleReplica,
				Severity: finding.Warning,
				Object:   HookB,
				Message:  "has one replica",
				Fix:      "at least two replicas",
				Affected: []string{HookA, HookB},
			}},
		},
		Case{
			Name: "two servers are two causes",
			Given: []Option{
				narrow,
				Mutating("b"),
				Server("a", "Deployment", 1),
				Server("b", "Deployment", 1),
				Offline,
			},
			Want: []Expected{
				{
					Code:     codes.SingleReplica,
					Severity: finding.Warning,
					Object:   HookB,
					Message:  "has one replica",
					Fix:      "at least two replicas",
				},
				{
					Code:     codes.SingleReplica,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "has one replica",
					Fix:      "at least two replicas",
				},
			},
		},
	)
	RunCases(t, timeoutCheck,
		Case{
			Name:  "its command patches them all",
			Given: []Option{Mutating("a", "timeoutSeconds: 15"), Mutating("b", onServerA, "timeoutSeconds: 15")},
			Want: []Expected{{
				Code:     codes.LongTimeout,
				Severity: finding.Warning,
				Object:   HookA,
				Message:  "waits 15 s",
				Fix:      ":10}]}' && kubectl patch mutatingwebhookconfiguration b -p",
			}},
		},
	)
}

func TestAWebhookThatFailsClosedOnWorkloads(t *testing.T) {
	given := func(f *Fixture) {
		Mutating("a", Rule("apps", "*"))(f)
		Server("a", "Deployment", 2)(f)
	}

	RunCases(t, deadlockCheck,
		Case{
			Name:  "its own",
			Given: []Option{given},
			Want: []Expected{{
				Code:     codes.SelfDeadlock,
				Severity: finding.Error,
				Object:   HookA,
				Message:  "its own Deployment a/server (UPDATE deployments), so while it is down nobody can repair",
				Fix:      `"values":["a","kube-system"]`,
			}},
		},
	)
	RunCases(t, controlPlaneCheck,
		Case{
			Name:  "kube-system's",
			Given: []Option{given},
			Want: []Expected{{
				Code:     codes.InterceptsSystem,
				Severity: finding.Error,
				Object:   HookA,
				Message:  "workloads in kube-system",
				Fix:      `"values":["a","kube-system"]`,
			}},
		},
		Case{Name: "failing open", Given: []Option{Mutating("a", Rule("apps", "*"), FailsOpen)}},
	)
}

func TestAWebhookBehindTheAPIServerHasNoServerOfItsOwn(t *testing.T) {
	s := NewSnapshot(t, Mutating("a",
		"clientConfig: {service: {name: kubernetes, namespace: default}}",
		ruleFor("CREATE pods"),
		OptOut("namespaceSelector", "kubernetes.io/metadata.name", "kube-system")))

	sections := checks.Run(agents.New(s, PluginVersion), WarnWithin, []checks.Group{All})

	require.NotEmpty(t, sections)
	for _, section := range sections {
		assert.Empty(t, section.Findings, section.Name)
	}
}

func TestACertificateThatStartsLaterPointsAtTheClocks(t *testing.T) {
	ca := NewCA(t, "current", -10, 355)

	RunCases(t, certs.All.Checks[1],
		Case{
			Name:  "a leaf",
			Given: []Option{Mutating("a"), Trusting(ca), Serving("p", NewLeaf(t, ca, 1, 30))},
			Want: []Expected{{
				Code:     codes.ServingExpired,
				Severity: finding.Error,
				Object:   HookA,
				Message:  "starts on 2030-06-02",
				Fix:      "compare the clocks",
			}},
		},
	)
	RunCases(t, certs.All.Checks[0],
		Case{
			Name:  "a CA",
			Given: []Option{Mutating("a"), Trusting(NewCA(t, "later", 1, 30))},
			Want: []Expected{{
				Code:     codes.BundleExpired,
				Severity: finding.Error,
				Object:   HookA,
				Message:  "starts on 2030-06-02",
				Fix:      "the certificate starts in 24h",
			}},
		},
	)
}
