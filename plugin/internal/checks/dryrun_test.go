package checks

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestDryRun(t *testing.T) {
	notSent := edit(func(s *cluster.Snapshot) { s.ExampleDryRun = nil })
	untouched := editDryRun(func(d *cluster.DryRun) { d.Admitted = new(corev1.Pod) })
	stripped := editDryRun(func(d *cluster.DryRun) { d.Admitted.Spec.InitContainers = nil })
	otherRevision := editDryRun(func(d *cluster.DryRun) {
		d.Admitted.Annotations[names.StatusAnnotation] = strings.Replace(d.Admitted.Annotations[names.StatusAnnotation], `"revision":"`, `"revision":"0`, 1)
	})

	checkTable{
		check: dryRunCheck,
		base:  []option{installed(), dryRunAdmitted},
		skippedWithout: []cluster.Source{
			cluster.SourceInstalls,
			cluster.SourceConfigurations,
			cluster.SourceNamespaces,
			cluster.SourceServerConfig,
		},
		cases: []checkCase{
			{name: "the Pod gets its sidecars"},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{name: "another version may have another revision", given: []option{otherRevision, olderChart}},
			{
				name:  "the user turned it off",
				given: []option{noDryRuns},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary",
					message:  "no dry-run Pod was sent",
					fix:      "leave out --no-canary",
				}},
			},
			{
				name:  "no webhook",
				given: []option{withoutWebhook, notSent},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary",
					message:  "the webhook is not registered",
					fix:      "set webhook.enabled to true",
				}},
			},
			{
				name:  "no namespace",
				given: []option{notSent},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary",
					message:  "selects no namespace",
					fix:      "create or label a namespace",
				}},
			},
			{
				name:  "injection is off",
				given: []option{featureGates("globalEnabled: false"), dryRunAdmitted},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary in team1",
					message:  "the dry run proves nothing, since",
					fix:      "globalEnabled",
				}},
			},
			{
				name:  "something else rejects it",
				given: []option{dryRunError("exceeded quota")},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   "canary in team1",
					message:  "the dry-run Pod was rejected for another reason: exceeded quota",
					fix:      "remove that cause",
				}},
			},
			{
				name:  "the call fails",
				given: []option{dryRunError(`failed calling webhook "inject.kagenti.io": connection refused`)},
				want: []expected{{
					code:     codes.DryRunFailed,
					severity: finding.Error,
					object:   "canary in team1",
					message:  "connection refused",
					fix:      "no server is listening",
				}},
			},
			{
				name:  "our webhook denies it",
				given: []option{dryRunError(`admission webhook "inject.kagenti.io" denied the request`)},
				want: []expected{{
					code:     codes.DryRunFailed,
					severity: finding.Error,
					object:   "canary in team1",
					message:  "denied the request",
					fix:      "follow the fix in the webhook's message",
				}},
			},
			{
				name:  "no sidecars under failurePolicy Ignore",
				given: []option{installed(failsOpen), untouched},
				want: []expected{{
					code:     codes.DryRunNotInjected,
					severity: finding.Error,
					object:   "canary in team1",
					message:  "under failurePolicy Ignore",
					fix:      "can reach and trust the webhook server",
				}},
			},
			{
				name:  "no sidecars under failurePolicy Fail",
				given: []option{untouched},
				want: []expected{{
					code:     codes.DryRunNotInjected,
					severity: finding.Error,
					object:   "canary in team1",
					message:  "(webhooks called after this chart's: none)",
					fix:      "read the server's log",
				}},
			},
			{
				name:  "a later webhook removes the sidecars",
				given: []option{mutating("a"), mutating("z"), stripped},
				want: []expected{{
					code:     codes.DryRunNotInjected,
					severity: finding.Error,
					object:   "canary in team1",
					message:  "(webhooks called after this chart's: z/hook)",
					fix:      "stop whatever removes containers",
				}},
			},
			{
				name:  "the server has another configuration",
				given: []option{otherRevision},
				want: []expected{{
					code:     codes.ConfigNotLive,
					severity: finding.Warning,
					object:   "canary in team1",
					message:  "not using the configuration in its ConfigMaps",
					fix:      "wait for the rollout",
				}},
			},
		},
	}.run(t)
}

// dryRunAdmitted records a dry run in which the server answered as the engine predicts.
func dryRunAdmitted(f *fixture) {
	edit(func(s *cluster.Snapshot) {
		pod := agents.New(s, "").ExamplePod(agentNamespace)
		s.ExampleDryRun = &cluster.DryRun{
			Sent:      pod,
			Namespace: agentNamespace,
			Admitted:  injected(f.t, s, pod),
		}
	})(f)
}

func editDryRun(change func(*cluster.DryRun)) option {
	return edit(func(s *cluster.Snapshot) { change(s.ExampleDryRun) })
}

func dryRunError(message string) option {
	return editDryRun(func(d *cluster.DryRun) {
		d.Admitted = nil
		d.Err = apierrors.NewBadRequest(message)
	})
}

var noDryRuns = edit(func(s *cluster.Snapshot) { s.DryRuns = cluster.DryRuns{} })
