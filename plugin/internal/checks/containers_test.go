package checks

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// podStatus gives the agent an injected Pod with that status, which is YAML.
func podStatus(status string) option {
	return podStatusUnder("", status)
}

func podStatusUnder(config, status string) option {
	return func(f *fixture) {
		podAdmittedUnder(config)(f)
		edit(func(s *cluster.Snapshot) {
			require.NoError(f.t, yaml.UnmarshalStrict([]byte("{"+status+"}"), &s.Pods[0].Status))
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
	proxy := func(fields string) option {
		return podStatus("phase: Running, initContainerStatuses: [{name: authbridge-proxy, image: p, " + fields + "}]")
	}
	killed := func(when string) string {
		return ", lastState: {terminated: {exitCode: 137, reason: OOMKilled, finishedAt: " + when + "}}"
	}
	failedMount := edit(func(s *cluster.Snapshot) {
		s.Events = map[types.UID]cluster.Event{s.Pods[0].UID: {Reason: "FailedMount", Message: `no volume "data"`}}
	})
	unschedulable := podStatus(`phase: Pending, conditions: [
		{type: PodScheduled, reason: Unschedulable, message: no cpu, lastTransitionTime: ` + yesterday + `}]`)
	failedInit := podStatus(`phase: Failed, initContainerStatuses: [
		{name: proxy-init, state: {terminated: {exitCode: 1}}}, {name: authbridge-proxy, state: {terminated: {exitCode: 143}}}]`)

	checkTable{
		check:          containersCheck,
		base:           []option{weatherAgent},
		skippedWithout: []cluster.Source{cluster.SourceAgents},
		cases: []checkCase{
			{name: "the proxy runs", given: []option{proxy(up)}},
			{name: "it was killed long ago", given: []option{proxy(up + killed(yesterday))}},
			{name: "it is starting", given: []option{proxy("state: {running: {startedAt: " + justNow + "}}")}},
			{
				name:       "no Pod has started",
				given:      []option{podStatus("phase: Pending")},
				noEvidence: "no agent Pod has started",
			},
			{
				name:       "a volume came late",
				given:      []option{podStatus("phase: Pending, podIP: 192.0.2.1"), failedMount},
				noEvidence: "no agent Pod has started",
			},
			{
				name:  "it keeps ending with exit code 0",
				given: []option{proxy("restartCount: 3, state: {terminated: {exitCode: 0, reason: Completed}}")},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "last with exit code 0",
					fix:      "logs weather-1 -c authbridge-proxy",
					affected: []string{"Pod team1/weather-1"},
				}},
			},
			{
				name:  "it crashes",
				given: []option{proxy(backOff + ", lastState: {terminated: {exitCode: 2}}")},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "container authbridge-proxy of Pod weather-1 crashes (CrashLoopBackOff), last with exit code 2",
					fix:      logs,
					affected: []string{"Pod team1/weather-1"},
				}},
			},
			{
				name:  "it is between two crashes",
				given: []option{proxy("state: {running: {}}, lastState: {terminated: {exitCode: 2}}")},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "crashes",
					fix:      logs,
				}},
			},
			{
				name:  "it has no image",
				given: []option{proxy(cannotPull)},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "cannot pull p (ImagePullBackOff)",
					fix:      "defaults.images.proxy or, if that is empty, the chart's image; or name a pull Secret",
				}},
			},
			{
				name:  "upstream's proxy has no image",
				given: []option{podStatusUnder(proxySidecarConfig, "initContainerStatuses: [{name: authbridge-proxy, "+cannotPull+"}]")},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "cannot pull",
					fix:      "defaults.images.authbridgeProxy",
				}},
			},
			{
				name:  "it has no signing keys",
				given: []option{proxy(withoutKeys)},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "no signing keys",
					fix:      "kubectl get --raw /api/v1/namespaces/team1/pods/weather-1:15126/proxy/status",
				}},
			},
			{
				name: "its way to the issuer may lead through a sidecar that has yet to start",
				given: []option{podStatus("phase: Running, initContainerStatuses: [{name: authbridge-proxy, " + withoutKeys + "}, " +
					"{name: mesh, state: {waiting: {reason: PodInitializing}}}]")},
			},
			{
				name:  "it cannot be created",
				given: []option{proxy("state: {waiting: {reason: CreateContainerConfigError, message: no key}}")},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "is in CreateContainerConfigError: no key",
					fix:      "describe pod weather-1",
				}},
			},
			{
				name:  "it runs out of memory",
				given: []option{proxy(backOff + killed(justNow))},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "OOMKilled",
					fix:      "raise defaults.resources.authbridgeProxy.limits.memory",
				}},
			},
			{
				name:  "it ran out of memory, and runs again",
				given: []option{proxy(up + killed(justNow))},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Warning,
					object:   weather,
					message:  "is running again",
					fix:      logs,
				}},
			},
			{
				name:  "it never gets ready",
				given: []option{proxy("state: {running: {startedAt: " + yesterday + "}}")},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Error,
					object:   weather,
					message:  "is running but not ready",
					fix:      "logs weather-1 -c authbridge-proxy",
				}},
			},
			{
				name:  "proxy-init ended a Job's Pod",
				given: []option{failedInit},
				want: []expected{{
					code:     codes.SidecarFailing,
					severity: finding.Warning,
					object:   weather,
					message:  "container proxy-init of Pod weather-1 failed",
					fix:      "logs weather-1 -c proxy-init",
				}},
			},
			{
				name:  "the app crashes",
				given: []option{podStatus("phase: Running, containerStatuses: [{name: app, " + backOff + "}]")},
				want: []expected{{
					code:     codes.AppFailing,
					severity: finding.Warning,
					object:   weather,
					message:  "container app",
					fix:      "logs weather-1 -c app",
				}},
			},
			{
				name:  "a volume is missing",
				given: []option{podStatus("phase: Pending"), failedMount},
				want: []expected{{
					code:     codes.PodStuck,
					severity: finding.Error,
					object:   weather,
					message:  `cannot start (FailedMount): no volume "data"`,
					fix:      "describe pod weather-1",
				}},
			},
			{
				name:  "no node fits",
				given: []option{unschedulable},
				want: []expected{{
					code:     codes.PodStuck,
					severity: finding.Error,
					object:   weather,
					message:  "fits no node: no cpu",
					fix:      "or of its sidecars",
				}},
			},
		},
	}.run(t)
}
