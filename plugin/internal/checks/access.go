package checks

import (
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var access = Check{
	Title: "the server has the permissions it needs",
	needs: needs(snapshot.Installs, snapshot.Access),
	applies: func(s *snapshot.Snapshot) bool {
		return installed(s) && (s.Install == nil || s.Install.Deployment != nil)
	},
	run: func(in *input, found *finding.List) {
		verbs := map[string][]string{}
		for _, denied := range in.Denied {
			what := strings.TrimSpace(denied.Resource + " " + denied.Name)
			verbs[what] = append(verbs[what], denied.Verb)
		}
		d := in.Install.Deployment
		for what, denied := range verbs {
			found.Add(finding.RBACMissing, finding.Error, finding.About("ServiceAccount", d.Namespace, d.Spec.Template.Spec.ServiceAccountName),
				"grant that or, with rbac.create, "+reapply, "it may not %s %s", strings.Join(denied, ", "), what)
		}
	},
}
