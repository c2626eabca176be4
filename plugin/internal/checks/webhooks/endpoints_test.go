package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestEndpoints(t *testing.T) {
	deployment := Server("a", "Deployment", 2)

	Table{
		Check: endpointsCheck,
		Base:  []Option{Mutating("a")},
		SkippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceServices,
			cluster.SourceEndpoints,
			cluster.SourceBackends,
		},
		Cases: []Case{
			{Name: "two ready replicas", Given: []Option{deployment, readyEndpoints(2)}},
			{
				Name:  "one replica that may fail",
				Given: []Option{Mutating("a", FailsOpen), deployment, readyEndpoints(1)},
			},
			{Name: "a missing Service is left to its own check", NoEvidence: "known replicas"},
			{
				Name:       "an ExternalName Service",
				Given:      []Option{Service("a", "type: ExternalName, ports: [{port: 443}]")},
				NoEvidence: "known replicas",
			},
			{Name: "manifests with two replicas", Given: []Option{Offline, deployment}},
			{
				Name:       "manifests with a DaemonSet",
				Given:      []Option{Offline, Server("a", "DaemonSet", 1)},
				NoEvidence: "known replicas",
			},
			{
				Name:       "manifests with no workload",
				Given:      []Option{Offline, Service("a", "ports: [{port: 443}]")},
				NoEvidence: "known replicas",
			},
			{
				Name:  "no ready replica",
				Given: []Option{deployment},
				Want: []Expected{{
					Code:     codes.NoReadyEndpoints,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "Service a/server has no ready endpoint, so every request",
					Fix:      "kubectl -n a describe pods -l app=server",
				}},
			},
			{
				Name:  "no ready replica, failing open",
				Given: []Option{Mutating("a", FailsOpen), deployment},
				Want: []Expected{{
					Code:     codes.NoReadyEndpoints,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "skips it without any error",
					Fix:      "get its Pods running",
				}},
			},
			{
				Name:  "no ready replica, and never called",
				Given: []Option{Mutating("a", NoRules), deployment},
				Want: []Expected{{
					Code:     codes.NoReadyEndpoints,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "no ready endpoint",
					Fix:      "get its Pods running",
				}},
			},
			{
				Name:  "manifests with no replicas",
				Given: []Option{Offline, Server("a", "Deployment", 0)},
				Want: []Expected{{
					Code:     codes.NoReadyEndpoints,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "no ready endpoint",
					Fix:      "start the webhook's server",
				}},
			},
			{
				Name:  "one replica for Pods",
				Given: []Option{deployment, readyEndpoints(1)},
				Want: []Expected{{
					Code:     codes.SingleReplica,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "has one replica",
					Fix:      "kubectl -n a scale deployment/server --replicas=2",
				}},
			},
			{
				Name:  "one replica for a project's own resources",
				Given: []Option{Offline, Mutating("a", Rule("example.com", "*")), Server("a", "StatefulSet", 1)},
				Want: []Expected{{
					Code:     codes.SingleReplica,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "has one replica",
					Fix:      "at least two replicas",
				}},
			},
		},
	}.Run(t)
}

func readyEndpoints(count int) Option {
	return Edit(func(s *cluster.Snapshot) { s.Webhooks[0].Backend.Ready = make([]cluster.Endpoint, count) })
}
