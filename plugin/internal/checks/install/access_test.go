package install

import (
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestAccess(t *testing.T) {
	Table{
		Check:          accessCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls, cluster.SourceAccess},
		Cases: []Case{
			{Name: "nothing is denied"},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{Name: "no Deployment", Given: []Option{WithoutDeployment}, Omitted: true},
			{
				Name: "one finding for each resource",
				Given: []Option{
					denied("list", "agentruntimes", ""),
					denied("watch", "agentruntimes", ""),
					denied("patch", "secrets", "ca"),
				},
				Want: []Expected{
					{
						Code:     codes.RBACMissing,
						Severity: finding.Error,
						Object:   "ServiceAccount kagenti/server",
						Message:  "the webhook server may not list, watch agentruntimes",
						Fix:      "rbac.create",
					},
					{
						Code:     codes.RBACMissing,
						Severity: finding.Error,
						Object:   "ServiceAccount kagenti/server",
						Message:  "the webhook server may not patch secrets ca",
						Fix:      "rbac.create",
					},
				},
			},
		},
	}.Run(t)
}

func denied(verb, resource, name string) Option {
	return Edit(func(s *cluster.Snapshot) {
		s.Denied = append(s.Denied, authorizationv1.ResourceAttributes{Verb: verb, Resource: resource, Name: name})
	})
}
