package agents

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// podStatus gives the agent an injected Pod with that status, which is YAML.
func podStatus(status string) Option {
	return podStatusUnder("", status)
}

func podStatusUnder(config, status string) Option {
	return func(f *Fixture) {
		PodAdmittedUnder(config)(f)
		Edit(func(s *cluster.Snapshot) {
			require.NoError(f.T, yaml.UnmarshalStrict([]byte("{"+status+"}"), &s.Pods[0].Status))
		})(f)
	}
}

func TestContainers(t *testing.T) {
	const (
		justNow     = `"2030-05-31T23:59:00Z"`
		yesterday   = `"2030-05-31T00:00:00Z"`
		backOff     = "state: {waiting: {reason: CrashLoopBackOff}}"
		up          = "ready: true, restartCount: 1, state: {running: {}}"
		cannotPull  = "state: {waiting: {reason: ImagePullBackOff}}"
		withoutKeys = "started: true, state: {running: {startedAt: " + justNow + "}}"
		logs        = "kubectl -n team1 logs weather-1 -c authbridge-proxy --previous"
	)
	proxy := func(fields string) Option {
		return podStatus("phase: Running, initContainerStatuses: [{name: authbridge-proxy, image: p, " + fields + "}]")
	}
	killed := func(when string) string {
		return ", lastState: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: " + when + "}}"
	}
	failedMount := Edit(func(s *cluster.Snapshot) {
		s.Events = map[types.UID]cluster.Event{s.Pods[0].UID: {Reason: "FailedMount", Message: `no volume "data"`}}
	})
	unschedulable := podStatus(`phase: Pending, conditions: [
		{type: PodScheduled, reason: Unschedulable, message: no cpu, lastTransitionTime: ` + yesterday + `}]`)
	failedInit := podStatus(`phase: Failed, initContainerStatuses: [
		{name: proxy-init, state: {terminated: {exitCode: 1}}}, {name: authbridge-proxy, state: {terminated: {exitCode: 143}}}]`)

	Table{
		Check:          containersCheck,
		Base:           []Option{WeatherAgent},
		SkippedWithout: []cluster.Source{cluster.SourceAgents},
		Cases: []Case{
			{Name: "the proxy runs", Given: []Option{proxy(up)}},
			{Name: "it was killed long ago", Given: []Option{proxy(up + killed(yesterday))}},
			{Name: "it is starting", Given: []Option{proxy("state: {running: {startedAt: " + justNow + "}}")}},
			{
				Name:       "no Pod has started",
				Given:      []Option{podStatus("phase: Pending")},
				NoEvidence: "no agent Pod has started",
			},
			{
				Name:       "a volume came late",
				Given:      []Option{podStatus("phase: Pending, podIP: 192.0.2.1"), failedMount},
				NoEvidence: "no agent Pod has started",
			},
			{
				Name:  "it keeps ending with exit code 0",
				Given: []Option{proxy("restartCount: 3, state: {terminated: {exitCode: 0, reason: Completed}}")},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "last with exit code 0",
					Fix:      "logs weather-1 -c authbridge-proxy",
					Affected: []string{"Pod team1/weather-1"},
				}},
			},
			{
				Name:  "it crashes",
				Given: []Option{proxy(backOff + ", lastState: {terminated: {exitCode: 2}}")},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "container authbridge-proxy of Pod weather-1 crashes (CrashLoopBackOff), last with exit code 2",
					Fix:      logs,
					Affected: []string{"Pod team1/weather-1"},
				}},
			},
			{
				Name:  "it is between two crashes",
				Given: []Option{proxy("state: {running: {}}, lastState: {terminated: {exitCode: 2}}")},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "crashes",
					Fix:      logs,
				}},
			},
			{
				Name:  "it has no image",
				Given: []Option{proxy(cannotPull)},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "cannot pull p (ImagePullBackOff)",
					Fix:      "defaults.images.proxy or, if that is empty, the chart's image; or name a pull Secret",
				}},
			},
			{
				Name:  "upstream's proxy has no image",
				Given: []Option{podStatusUnder(ProxySidecarConfig, "initContainerStatuses: [{name: authbridge-proxy, "+cannotPull+"}]")},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "cannot pull",
					Fix:      "defaults.images.authbridgeProxy",
				}},
			},
			{
				Name:  "it has no signing keys",
				Given: []Option{proxy(withoutKeys)},
				Want: []Expected{{
					Code:     codes.NoSigningKeys,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "no signing keys",
					Fix:      "kubectl get --raw /api/v1/namespaces/team1/pods/weather-1:15126/proxy/status",
				}},
			},
			{
				Name: "its way to the issuer may lead through a sidecar that has yet to start",
				Given: []Option{podStatus("phase: Running, initContainerStatuses: [{name: authbridge-proxy, " + withoutKeys + "}, " +
					"{name: mesh, state: {waiting: {reason: PodInitializing}}}]")},
			},
			{
				Name:  "it cannot be created",
				Given: []Option{proxy("state: {waiting: {reason: CreateContainerConfigError, message: no key}}")},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "is in CreateContainerConfigError: no key",
					Fix:      "describe pod weather-1",
				}},
			},
			{
				Name:  "it runs out of memory",
				Given: []Option{proxy(backOff + killed(justNow))},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "OOMKilled",
					Fix:      "raise defaults.resources.authbridgeProxy.limits.memory",
				}},
			},
			{
				Name:  "it ran out of memory, and runs again",
				Given: []Option{proxy(up + killed(justNow))},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "is running again",
					Fix:      logs,
				}},
			},
			{
				Name:  "it never gets ready",
				Given: []Option{proxy("state: {running: {startedAt: " + yesterday + "}}")},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "is running but not ready",
					Fix:      "logs weather-1 -c authbridge-proxy",
				}},
			},
			{
				Name:  "proxy-init ended a Job's Pod",
				Given: []Option{failedInit},
				Want: []Expected{{
					Code:     codes.SidecarFailing,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "container proxy-init of Pod weather-1 failed",
					Fix:      "logs weather-1 -c proxy-init",
				}},
			},
			{
				Name:  "the app crashes",
				Given: []Option{podStatus("phase: Running, containerStatuses: [{name: app, " + backOff + "}]")},
				Want: []Expected{{
					Code:     codes.AppFailing,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "container app",
					Fix:      "logs weather-1 -c app",
				}},
			},
			{
				Name:  "a volume is missing",
				Given: []Option{podStatus("phase: Pending"), failedMount},
				Want: []Expected{{
					Code:     codes.PodStuck,
					Severity: finding.Error,
					Object:   Weather,
					Message:  `cannot start (FailedMount): no volume "data"`,
					Fix:      "describe pod weather-1",
				}},
			},
			{
				Name:  "no node fits",
				Given: []Option{unschedulable},
				Want: []Expected{{
					Code:     codes.PodStuck,
					Severity: finding.Error,
					Object:   Weather,
					Message:  "fits no node: no cpu",
					Fix:      "or of its sidecars",
				}},
			},
		},
	}.Run(t)
}
