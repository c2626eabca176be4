package agents

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var newsAgent = AgentDeployment(AgentSpec{Name: "news"})

func TestRejections(t *testing.T) {
	const (
		readsTeam    = `matchConditions: [{name: mine, expression: "object.metadata.labels.team != 'a'"}]`
		teamIsAbsent = `pods "a" is forbidden: expression 'object.metadata.labels.team != 'a'' resulted in error: no such key: team`
	)
	const (
		overQuota  = "exceeded quota: q, requested: requests.cpu=100m, used: requests.cpu=50m, limited: requests.cpu=120m"
		failedCall = `failed calling webhook "hook": connection refused`
		notAllowed = `User "u" cannot create resource "pods"`
	)
	floor := Object(`{apiVersion: v1, kind: LimitRange, metadata: {name: floor, namespace: team1},
		spec: {limits: [{type: Container, min: {memory: 32Mi}}]}}`)
	base := func(f *Fixture) {
		Installed()(f)
		WeatherAgent(f)
	}
	byURL := Mutating("a", `clientConfig: {url: "https://hook.example"}`)

	RunCases(t, admissionCheck,
		Case{Name: "the dry run passes", Given: []Option{base, OwnDryRuns("")}},
		Case{
			Name:  "a StatefulSet waits for its first Pod",
			Given: []Option{base, Blocked(1, ""), OwnDryRuns("")},
		},
		Case{
			Name:  "one quota stops two workloads",
			Given: []Option{base, newsAgent, Blocked(2, "old"), OwnDryRuns(overQuota)},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "exceeded quota: q",
				Fix:      `patch resourcequota/q -p '{"spec":{"hard":{"requests.cpu":"550m"}}}'`,
				Affected: []string{News, Weather},
				Culprit:  "ResourceQuota team1/q",
			}},
		},
		Case{
			Name:  "a quota is full, and no Pod is missing",
			Given: []Option{base, OwnDryRuns(overQuota)},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Warning,
				Object:   Weather,
				Message:  "as in a rolling update",
				Fix:      `"requests.cpu":"150m"`,
			}},
		},
		Case{
			Name:  "the cause is gone",
			Given: []Option{base, Blocked(1, overQuota), OwnDryRuns("")},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Warning,
				Object:   Weather,
				Message:  "a dry run of it passes now",
				Fix:      "rollout restart deployment/weather",
			}},
		},
		Case{
			Name:  "a dry-run Pod says nothing about a ReplicaSet",
			Given: []Option{base, Blocked(1, `Failed to create new replica set "weather-2": no`), OwnDryRuns("")},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "rejects the ReplicaSet or Job for its new Pods",
				Fix:      "remove that cause",
			}},
		},
		Case{
			Name:  "the controller's report stands in for a forbidden dry run",
			Given: []Option{base, Blocked(1, overQuota), OwnDryRuns(notAllowed)},
			Want: []Expected{
				{
					Code:     codes.PodsRejected,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "exceeded quota: q",
					Fix:      `"requests.cpu":"250m"`,
				},
				{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary in team1",
					Message:  "you cannot create resource",
					Fix:      "a user who has that permission",
				},
			},
		},
		Case{
			Name:  "a LimitRange, foreseen and seen",
			Given: []Option{base, floor, OwnDryRuns("minimum memory usage per Container is 32Mi")},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "container proxy-init requests 10Mi, below the minimum memory of 32Mi",
				Fix:      "defaults.resources.redirectInit.requests.memory=32Mi",
				Culprit:  "LimitRange team1/floor",
			}},
		},
		Case{
			Name:  "a LimitRange for the whole Pod",
			Given: []Option{base, OwnDryRuns("maximum cpu usage per Pod is 100m")},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "per Pod",
				Fix:      "kubectl -n team1 describe limitranges",
			}},
		},
		Case{
			Name:  "a cluster's default Pod Security level",
			Given: []Option{base, OwnDryRuns(`violates PodSecurity "baseline:latest"`)},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "violates PodSecurity",
				Fix:      "enforce=privileged",
			}},
		},
		Case{
			Name: "a policy",
			Given: []Option{
				base,
				OwnDryRuns("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"),
			},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "denied request: no",
				Fix:      "the policy p",
			}},
		},
		Case{
			Name:  "a denial",
			Given: []Option{base, byURL, OwnDryRuns(`admission webhook "hook" denied the request: no`)},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "denied the request: no",
				Fix:      "the webhook hook",
				Culprit:  HookA,
			}},
		},
		Case{
			Name: "a missing ServiceAccount",
			Given: []Option{
				base,
				Blocked(1, `error looking up service account team1/a;b: serviceaccount "a;b" not found`),
			},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "not found",
				Fix:      "kubectl -n team1 create serviceaccount 'a;b'",
			}},
		},
		Case{
			Name:  "one webhook fails for two workloads",
			Given: []Option{base, newsAgent, byURL, OwnDryRuns(failedCall)},
			Want: []Expected{{
				Code:     codes.DryRunFailed,
				Severity: finding.Error,
				Object:   "canary in team1",
				Message:  "connection refused",
				Fix:      "another webhook, a/hook, stops these Pods; no server is listening",
				Affected: []string{News, Weather},
				Culprit:  HookA,
			}},
		},
		Case{
			Name:  "a failed call has the fix of its root cause",
			Given: []Option{base, Mutating("a"), OwnDryRuns(failedCall)},
			Want: []Expected{{
				Code:     codes.DryRunFailed,
				Severity: finding.Error,
				Object:   "canary in team1",
				Message:  "connection refused",
				Fix:      "reinstall its server",
			}},
		},
		Case{
			Name: "a match condition that two webhooks have",
			Given: []Option{
				base,
				Mutating("a", readsTeam, OptIn("namespaceSelector", "elsewhere")),
				Mutating("b", readsTeam),
				OwnDryRuns(teamIsAbsent),
			},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "no such key: team",
				Fix:      "that is the matchCondition mine of the webhook b/hook; write the matchCondition mine as",
				Culprit:  HookB,
			}},
		},
		Case{
			Name:  "a match condition of a webhook that is not known",
			Given: []Option{base, OwnDryRuns(teamIsAbsent)},
			Want: []Expected{{
				Code:     codes.PodsRejected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "no such key: team",
				Fix:      "helm kagenti audit",
			}},
		},
		Case{
			Name: "a timeout",
			Given: []Option{
				base,
				Mutating("a"),
				Mutating("b"),
				Mutating("c"),
				OwnDryRuns("Timeout: request did not complete"),
			},
			Want: []Expected{{
				Code:     codes.DryRunFailed,
				Severity: finding.Error,
				Object:   "canary in team1",
				Message:  "its webhooks may take 40 s together",
				Fix:      `"timeoutSeconds":6`,
			}},
		},
	)
}
