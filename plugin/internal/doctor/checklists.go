package doctor

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	agentchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/certs"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/install"
	webhookchecks "github.com/kagenti/kagenti-webhook/plugin/internal/checks/webhooks"
)

// The checks of each command.
var (
	certsChecks     = []checks.Group{certs.All}
	auditChecks     = []checks.Group{webhookchecks.All, certs.Bundles}
	clusterChecks   = []checks.Group{install.All, certs.All, webhookchecks.All, dryruns.Calls, agentchecks.Namespaces, agentchecks.Workloads}
	namespaceChecks = []checks.Group{install.Injection, agentchecks.Namespaces, agentchecks.Workloads}
)
