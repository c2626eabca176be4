package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestServiceSelector(t *testing.T) {
	workload := func(name string, port int) Option {
		return Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: a}, spec: {template: {
			metadata: {labels: {role: manager, app: %[1]s}},
			spec: {containers: [{name: a, ports: [{name: %[1]s, containerPort: %[2]d}]}]}}}}`, name, port)
	}
	sendingTo := func(targetPort string) Option {
		return Service("a", "selector: {role: manager}, ports: [{port: 443, targetPort: "+targetPort+"}]")
	}

	Table{
		Check: serviceSelectorCheck,
		Base:  []Option{Mutating("a"), workload("hook", 9443)},
		SkippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceServices,
			cluster.SourceBackends,
		},
		Cases: []Case{
			{Name: "every workload has the port", Given: []Option{sendingTo("9443"), workload("other", 9443)}},
			{Name: "no workload declares the port", Given: []Option{sendingTo("1"), workload("other", 8080)}},
			{
				Name:  "a named port finds only its own Pods",
				Given: []Option{sendingTo("hook"), workload("other", 8080)},
			},
			{
				Name:       "no Service",
				NoEvidence: "known Pods",
			},
			{
				Name:  "and calls have failed",
				Given: []Option{sendingTo("9443"), workload("other", 8080), Counted(cluster.CallCounts{}, cluster.CallCounts{Total: 2, Failed: 1})},
				Want:  []Expected{{Code: codes.SelectorTooWide, Severity: finding.Error, Object: HookA, Message: "also selects", Fix: "patch service"}},
			},
			{
				Name:  "another program is selected too",
				Given: []Option{sendingTo("9443"), workload("other", 8080)},
				Want: []Expected{{
					Code:     codes.SelectorTooWide,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "also selects the Pods of Deployment/other, which do not declare port 9443",
					Fix:      `kubectl -n a patch service server -p '{"spec":{"selector":{"app":"hook"}}}'`,
				}},
			},
		},
	}.Run(t)
}
