package checks

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestAccess(t *testing.T) {
	checkTable{
		check:          accessCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceAccess},
		cases: []checkCase{
			{name: "nothing is denied"},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{name: "no Deployment", given: []option{withoutDeployment}, omitted: true},
			{
				name: "one finding for each resource",
				given: []option{
					denied("list", "agentruntimes", ""),
					denied("watch", "agentruntimes", ""),
					denied("patch", "secrets", "ca"),
				},
				want: []expected{
					{
						code:     codes.RBACMissing,
						severity: finding.Error,
						object:   "ServiceAccount kagenti/server",
						message:  "the webhook server may not list, watch agentruntimes",
						fix:      "rbac.create",
					},
					{
						code:     codes.RBACMissing,
						severity: finding.Error,
						object:   "ServiceAccount kagenti/server",
						message:  "the webhook server may not patch secrets ca",
						fix:      "rbac.create",
					},
				},
			},
		},
	}.run(t)
}

func denied(verb, resource, name string) option {
	return edit(func(s *cluster.Snapshot) {
		s.Denied = append(s.Denied, authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Name: name})
	})
}
