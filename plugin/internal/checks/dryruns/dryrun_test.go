package dryruns

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestDryRun(t *testing.T) {
	notSent := Edit(func(s *cluster.Snapshot) { s.ExampleDryRun = nil })
	untouched := editDryRun(func(d *cluster.DryRun) { d.Admitted = new(corev1.Pod) })
	stripped := editDryRun(func(d *cluster.DryRun) { d.Admitted.Spec.InitContainers = nil })
	otherRevision := editDryRun(func(d *cluster.DryRun) {
		d.Admitted.Annotations[names.StatusAnnotation] = strings.Replace(d.Admitted.Annotations[names.StatusAnnotation], `"revision":"`, `"revision":"0`, 1)
	})

	Table{
		Check: DryRunCheck,
		Base:  []Option{Installed(), dryRunAdmitted},
		SkippedWithout: []cluster.Source{
			cluster.SourceInstalls,
			cluster.SourceConfigurations,
			cluster.SourceNamespaces,
			cluster.SourceServerConfig,
		},
		Cases: []Case{
			{Name: "the Pod gets its sidecars"},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{Name: "another version may have another revision", Given: []Option{otherRevision, OlderChart}},
			{
				Name:  "the user turned it off",
				Given: []Option{NoDryRuns},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary",
					Message:  "no dry-run Pod was sent",
					Fix:      "leave out --no-canary",
				}},
			},
			{
				Name:  "no webhook",
				Given: []Option{WithoutWebhook, notSent},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary",
					Message:  "the webhook is not registered",
					Fix:      "set webhook.enabled to true",
				}},
			},
			{
				Name:  "no namespace",
				Given: []Option{notSent},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary",
					Message:  "selects no namespace",
					Fix:      "create or label a namespace",
				}},
			},
			{
				Name:  "injection is off",
				Given: []Option{FeatureGates("globalEnabled: false"), dryRunAdmitted},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary in team1",
					Message:  "the dry run proves nothing, since",
					Fix:      "globalEnabled",
				}},
			},
			{
				Name:  "something else rejects it",
				Given: []Option{dryRunError("exceeded quota")},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   "canary in team1",
					Message:  "the dry-run Pod was rejected for another reason: exceeded quota",
					Fix:      "remove that cause",
				}},
			},
			{
				Name:  "the call fails",
				Given: []Option{dryRunError(`failed calling webhook "inject.kagenti.io": connection refused`)},
				Want: []Expected{{
					Code:     codes.DryRunFailed,
					Severity: finding.Error,
					Object:   "canary in team1",
					Message:  "connection refused",
					Fix:      "no server is listening",
				}},
			},
			{
				Name:  "our webhook denies it",
				Given: []Option{dryRunError(`admission webhook "inject.kagenti.io" denied the request`)},
				Want: []Expected{{
					Code:     codes.DryRunFailed,
					Severity: finding.Error,
					Object:   "canary in team1",
					Message:  "denied the request",
					Fix:      "follow the fix in the webhook's message",
				}},
			},
			{
				Name:  "no sidecars under failurePolicy Ignore",
				Given: []Option{Installed(FailsOpen), untouched},
				Want: []Expected{{
					Code:     codes.DryRunNotInjected,
					Severity: finding.Error,
					Object:   "canary in team1",
					Message:  "under failurePolicy Ignore",
					Fix:      "can reach and trust the webhook server",
				}},
			},
			{
				Name:  "no sidecars under failurePolicy Fail",
				Given: []Option{untouched},
				Want: []Expected{{
					Code:     codes.DryRunNotInjected,
					Severity: finding.Error,
					Object:   "canary in team1",
					Message:  "(webhooks called after this chart's: none)",
					Fix:      "read the server's log",
				}},
			},
			{
				Name:  "a later webhook removes the sidecars",
				Given: []Option{Mutating("a"), Mutating("z"), stripped},
				Want: []Expected{{
					Code:     codes.DryRunNotInjected,
					Severity: finding.Error,
					Object:   "canary in team1",
					Message:  "(webhooks called after this chart's: z/hook)",
					Fix:      "stop whatever removes containers",
				}},
			},
			{
				Name:  "the server has another configuration",
				Given: []Option{otherRevision},
				Want: []Expected{{
					Code:     codes.ConfigNotLive,
					Severity: finding.Warning,
					Object:   "canary in team1",
					Message:  "not using the configuration in its ConfigMaps",
					Fix:      "wait for the rollout",
				}},
			},
		},
	}.Run(t)
}

// dryRunAdmitted records a dry run in which the server answered as the engine predicts.
func dryRunAdmitted(f *Fixture) {
	Edit(func(s *cluster.Snapshot) {
		pod := agents.New(s, "").ExamplePod(AgentNamespace)
		s.ExampleDryRun = &cluster.DryRun{
			Sent:      pod,
			Namespace: AgentNamespace,
			Admitted:  Injected(f.T, s, pod),
		}
	})(f)
}

func editDryRun(change func(*cluster.DryRun)) Option {
	return Edit(func(s *cluster.Snapshot) { change(s.ExampleDryRun) })
}

func dryRunError(message string) Option {
	return editDryRun(func(d *cluster.DryRun) {
		d.Admitted = nil
		d.Err = apierrors.NewBadRequest(message)
	})
}
