package checks

import (
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// blocked makes every agent lack Pods, with that report from its controller.
func blocked(missing int, failure string) option {
	return edit(func(s *cluster.Snapshot) {
		for _, workload := range s.Workloads {
			s.Blocked = append(s.Blocked, cluster.BlockedWorkload{Workload: workload, Missing: missing, Failure: failure})
		}
	})
}

// ownDryRuns gives every agent a dry run that fails with the message, or that is injected if that is empty.
func ownDryRuns(message string) option {
	return func(f *fixture) {
		edit(func(s *cluster.Snapshot) {
			for _, workload := range s.Workloads {
				admission, err := agents.New(s, "").AdmitWorkload(workload)
				require.NoError(f.t, err)
				dryRun := &cluster.DryRun{
					Namespace: workload.Namespace,
					Workload:  workload,
					Sent:      workload.Pod,
				}
				if message == "" {
					_, dryRun.Admitted, err = admission.Admitted()
					require.NoError(f.t, err)
				} else {
					dryRun.Err = apierrors.NewBadRequest(message)
				}
				s.AgentDryRuns = append(s.AgentDryRuns, dryRun)
			}
		})(f)
	}
}

const news = "Deployment team1/news"

var newsAgent = agentDeployment(agentSpec{name: "news"})

func TestRejections(t *testing.T) {
	const (
		overQuota  = "exceeded quota: q, requested: requests.cpu=100m, used: requests.cpu=50m, limited: requests.cpu=120m"
		failedCall = `failed calling webhook "hook": connection refused`
		notAllowed = `User "u" cannot create resource "pods"`
	)
	floor := object(`{apiVersion: v1, kind: LimitRange, metadata: {name: floor, namespace: team1},
		spec: {limits: [{type: Container, min: {memory: 32Mi}}]}}`)
	base := func(f *fixture) {
		installed()(f)
		weatherAgent(f)
	}
	byURL := mutating("a", `clientConfig: {url: "https://hook.example"}`)

	runCases(t, admissionCheck,
		checkCase{name: "the dry run passes", given: []option{base, ownDryRuns("")}},
		checkCase{
			name:  "a StatefulSet waits for its first Pod",
			given: []option{base, blocked(1, ""), ownDryRuns("")},
		},
		checkCase{
			name:  "one quota stops two workloads",
			given: []option{base, newsAgent, blocked(2, "old"), ownDryRuns(overQuota)},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "exceeded quota: q",
				fix:      `patch resourcequota/q -p '{"spec":{"hard":{"requests.cpu":"550m"}}}'`,
				affected: []string{news, weather},
				culprit:  "ResourceQuota team1/q",
			}},
		},
		checkCase{
			name:  "a quota is full, and no Pod is missing",
			given: []option{base, ownDryRuns(overQuota)},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Warning,
				object:   weather,
				message:  "as in a rolling update",
				fix:      `"requests.cpu":"150m"`,
			}},
		},
		checkCase{
			name:  "the cause is gone",
			given: []option{base, blocked(1, overQuota), ownDryRuns("")},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Warning,
				object:   weather,
				message:  "a dry run of it passes now",
				fix:      "rollout restart deployment/weather",
			}},
		},
		checkCase{
			name:  "a dry-run Pod says nothing about a ReplicaSet",
			given: []option{base, blocked(1, `Failed to create new replica set "weather-2": no`), ownDryRuns("")},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "rejects the ReplicaSet or Job for its new Pods",
				fix:      "remove that cause",
			}},
		},
		checkCase{
			name:  "the controller's report stands in for a forbidden dry run",
			given: []option{base, blocked(1, overQuota), ownDryRuns(notAllowed)},
			want: []expected{
				{
					code:     codes.PodsRejected,
					severity: finding.Error,
					object:   weather,
					message:  "exceeded quota: q",
					fix:      `"requests.cpu":"250m"`,
				},
				{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary in team1",
					message:  "you cannot create resource",
					fix:      "a user who has that permission",
				},
			},
		},
		checkCase{
			name:  "a LimitRange, foreseen and seen",
			given: []option{base, floor, ownDryRuns("minimum memory usage per Container is 32Mi")},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "container proxy-init requests 10Mi, below the minimum memory of 32Mi",
				fix:      "defaults.resources.redirectInit.requests.memory=32Mi",
				culprit:  "LimitRange team1/floor",
			}},
		},
		checkCase{
			name:  "a LimitRange for the whole Pod",
			given: []option{base, ownDryRuns("maximum cpu usage per Pod is 100m")},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "per Pod",
				fix:      "kubectl -n team1 describe limitranges",
			}},
		},
		checkCase{
			name:  "a cluster's default Pod Security level",
			given: []option{base, ownDryRuns(`violates PodSecurity "baseline:latest"`)},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "violates PodSecurity",
				fix:      "enforce=privileged",
			}},
		},
		checkCase{
			name: "a policy",
			given: []option{
				base,
				ownDryRuns("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"),
			},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "denied request: no",
				fix:      "the policy p",
			}},
		},
		checkCase{
			name:  "a denial",
			given: []option{base, byURL, ownDryRuns(`admission webhook "hook" denied the request: no`)},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "denied the request: no",
				fix:      "the webhook hook",
				culprit:  hookA,
			}},
		},
		checkCase{
			name: "a missing ServiceAccount",
			given: []option{
				base,
				blocked(1, `error looking up service account team1/a;b: serviceaccount "a;b" not found`),
			},
			want: []expected{{
				code:     codes.PodsRejected,
				severity: finding.Error,
				object:   weather,
				message:  "not found",
				fix:      "kubectl -n team1 create serviceaccount 'a;b'",
			}},
		},
		checkCase{
			name:  "one webhook fails for two workloads",
			given: []option{base, newsAgent, byURL, ownDryRuns(failedCall)},
			want: []expected{{
				code:     codes.DryRunFailed,
				severity: finding.Error,
				object:   "canary in team1",
				message:  "connection refused",
				fix:      "another webhook, a/hook, stops these Pods; no server is listening",
				affected: []string{news, weather},
				culprit:  hookA,
			}},
		},
		checkCase{
			name:  "a failed call has the fix of its root cause",
			given: []option{base, mutating("a"), ownDryRuns(failedCall)},
			want: []expected{{
				code:     codes.DryRunFailed,
				severity: finding.Error,
				object:   "canary in team1",
				message:  "connection refused",
				fix:      "reinstall its server",
			}},
		},
		checkCase{
			name: "a timeout",
			given: []option{
				base,
				mutating("a"),
				mutating("b"),
				mutating("c"),
				ownDryRuns("Timeout: request did not complete"),
			},
			want: []expected{{
				code:     codes.DryRunFailed,
				severity: finding.Error,
				object:   "canary in team1",
				message:  "its webhooks may take 40 s together",
				fix:      `"timeoutSeconds":7`,
			}},
		},
	)
}
