package checks

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var access = Check{
	Title: "the server has the permissions it needs",
	needs: needs(snapshot.SourceInstalls, snapshot.SourceAccess),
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
			found.Add(finding.Finding{
				Code:     finding.RBACMissing,
				Severity: finding.Error,
				Subject:  finding.About("ServiceAccount", d.Namespace, d.Spec.Template.Spec.ServiceAccountName),
				Message:  fmt.Sprintf("it may not %s %s", strings.Join(denied, ", "), what),
				Fix:      "grant that or, with rbac.create, " + reapply,
			})
		}
	},
}
