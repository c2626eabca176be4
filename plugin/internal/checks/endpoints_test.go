package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestEndpoints(t *testing.T) {
	deployment := server("a", "Deployment", 2)

	checkTable{
		check: endpointsCheck,
		base:  []option{mutating("a")},
		skippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceServices,
			cluster.SourceEndpoints,
			cluster.SourceBackends,
		},
		cases: []checkCase{
			{name: "two ready replicas", given: []option{deployment, readyEndpoints(2)}},
			{
				name:  "one replica that may fail",
				given: []option{mutating("a", failsOpen), deployment, readyEndpoints(1)},
			},
			{name: "a missing Service is left to its own check", noEvidence: "known replicas"},
			{
				name:       "an ExternalName Service",
				given:      []option{service("a", "type: ExternalName, ports: [{port: 443}]")},
				noEvidence: "known replicas",
			},
			{name: "manifests with two replicas", given: []option{offline, deployment}},
			{
				name:       "manifests with a DaemonSet",
				given:      []option{offline, server("a", "DaemonSet", 1)},
				noEvidence: "known replicas",
			},
			{
				name:       "manifests with no workload",
				given:      []option{offline, service("a", "ports: [{port: 443}]")},
				noEvidence: "known replicas",
			},
			{
				name:  "no ready replica",
				given: []option{deployment},
				want: []expected{{
					code:     codes.NoReadyEndpoints,
					severity: finding.Error,
					object:   hookA,
					message:  "Service a/server has no ready endpoint, so every request",
					fix:      "kubectl -n a describe pods -l app=server",
				}},
			},
			{
				name:  "no ready replica, failing open",
				given: []option{mutating("a", failsOpen), deployment},
				want: []expected{{
					code:     codes.NoReadyEndpoints,
					severity: finding.Warning,
					object:   hookA,
					message:  "skips it without any error",
					fix:      "get its Pods running",
				}},
			},
			{
				name:  "no ready replica, and never called",
				given: []option{mutating("a", noRules), deployment},
				want: []expected{{
					code:     codes.NoReadyEndpoints,
					severity: finding.Info,
					object:   hookA,
					message:  "no ready endpoint",
					fix:      "get its Pods running",
				}},
			},
			{
				name:  "manifests with no replicas",
				given: []option{offline, server("a", "Deployment", 0)},
				want: []expected{{
					code:     codes.NoReadyEndpoints,
					severity: finding.Error,
					object:   hookA,
					message:  "no ready endpoint",
					fix:      "start the webhook's server",
				}},
			},
			{
				name:  "one replica for Pods",
				given: []option{deployment, readyEndpoints(1)},
				want: []expected{{
					code:     codes.SingleReplica,
					severity: finding.Warning,
					object:   hookA,
					message:  "has one replica",
					fix:      "kubectl -n a scale deployment/server --replicas=2",
				}},
			},
			{
				name:  "one replica for a project's own resources",
				given: []option{offline, mutating("a", rule("example.com", "*")), server("a", "StatefulSet", 1)},
				want: []expected{{
					code:     codes.SingleReplica,
					severity: finding.Info,
					object:   hookA,
					message:  "has one replica",
					fix:      "at least two replicas",
				}},
			},
		},
	}.run(t)
}

func readyEndpoints(count int) option {
	return edit(func(s *cluster.Snapshot) { s.Webhooks[0].Backend.Ready = make([]cluster.Endpoint, count) })
}
