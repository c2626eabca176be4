package install

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

var accessCheck = checks.Check{
	Name:    "server-permissions",
	Title:   "Server permissions",
	Needs:   []cluster.Source{cluster.SourceInstalls, cluster.SourceAccess},
	Applies: mayHaveDeployment,
	Run:     checkAccess,
}

func mayHaveDeployment(s *cluster.Snapshot) bool {
	if s.Install == nil {
		return s.MayBeInstalled()
	}
	return s.Install.Deployment != nil || s.Unread[cluster.SourceInstalls] != nil
}

// checkAccess finds the permissions that the server's ServiceAccount lacks, with one finding for each resource.
func checkAccess(in *checks.Input) finding.List {
	verbsByResource := map[string][]string{}
	for _, denied := range in.Denied {
		resource := strings.TrimSpace(denied.Resource + " " + denied.Name)
		// Two API groups have a resource named agentruntimes.
		if denied.Group == workloads.RossoctlNames.RuntimeGroup {
			resource = workloads.RossoctlNames.RuntimeResource()
		}
		verbsByResource[resource] = append(verbsByResource[resource], denied.Verb)
	}

	deployment := in.Install.Deployment
	account := deployment.Spec.Template.Spec.ServiceAccountName
	var found finding.List
	for resource, verbs := range verbsByResource {
		message := fmt.Sprintf("the webhook server may not %s %s", strings.Join(verbs, ", "), resource)
		if strings.HasPrefix(resource, v1alpha1.AgentRuntimes.Resource) {
			message += ", so it cannot tell an agent's rules, and refuses new agents' Pods"
		}
		found.Add(finding.New(codes.RBACMissing, finding.About("ServiceAccount", deployment.Namespace, account), message).
			WithFix("grant that permission; if rbac.create is true, " + finding.ReapplyChart))
	}
	return found
}
