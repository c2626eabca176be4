package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestServiceSelector(t *testing.T) {
	workload := func(name string, port int) option {
		return object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: a}, spec: {template: {
			metadata: {labels: {role: manager, app: %[1]s}},
			spec: {containers: [{name: a, ports: [{name: %[1]s, containerPort: %[2]d}]}]}}}}`, name, port)
	}
	sendingTo := func(targetPort string) option {
		return service("a", "selector: {role: manager}, ports: [{port: 443, targetPort: "+targetPort+"}]")
	}

	checkTable{
		check: serviceSelectorCheck,
		base:  []option{mutating("a"), workload("hook", 9443)},
		skippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceServices,
			cluster.SourceBackends,
		},
		cases: []checkCase{
			{name: "every workload has the port", given: []option{sendingTo("9443"), workload("other", 9443)}},
			{name: "no workload declares the port", given: []option{sendingTo("1"), workload("other", 8080)}},
			{
				name:  "a named port finds only its own Pods",
				given: []option{sendingTo("hook"), workload("other", 8080)},
			},
			{
				name:       "no Service",
				noEvidence: "known Pods",
			},
			{
				name:  "another program is selected too",
				given: []option{sendingTo("9443"), workload("other", 8080)},
				want: []expected{{
					code:     codes.SelectorTooWide,
					severity: finding.Warning,
					object:   hookA,
					message:  "also selects the Pods of Deployment/other, which do not declare port 9443",
					fix:      `kubectl -n a patch service server -p '{"spec":{"selector":{"app":"hook"}}}'`,
				}},
			},
		},
	}.run(t)
}
