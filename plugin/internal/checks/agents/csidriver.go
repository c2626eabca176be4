package agents

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

var csiDriverCheck = checks.Check{
	Name:          "csi-driver",
	Title:         "SPIFFE CSI driver",
	Needs:         checks.AgentSources,
	WhyNoEvidence: noAgentUsesADriver,
	Run:           checkCSIDriver,
}

// checkCSIDriver finds the agents whose sidecars need a CSI driver that the cluster lacks.
func checkCSIDriver(in *checks.Input) finding.List {
	if noAgentUsesADriver(in) == "" && in.IsUnread(cluster.SourceDrivers) {
		return finding.List{in.Skipped(cluster.SourceDrivers)}
	}

	missing := map[string]checks.Affected{}
	fixes := map[string]string{}
	for _, a := range in.AgentsWithSidecars() {
		for _, needed := range sidecar.Needs(a.Next.Pod) {
			if needed.Kind == "CSIDriver" && !in.Drivers.Has(needed.Name) {
				missing[needed.Name] = append(missing[needed.Name], a)
				fixes[needed.Name] = needed.Fix
			}
		}
	}

	found := in.UnobservedAgents()
	for driver, affected := range missing {
		found.Add(finding.New(codes.CSIDriverMissing, finding.About("CSIDriver", "", driver),
			fmt.Sprintf("it does not exist, so %s cannot start", affected)).
			WithSeverity(affected.Severity()).
			WithFix(fixes[driver]).WithAffected(affected.Subjects()))
	}
	return found
}

func noAgentUsesADriver(in *checks.Input) string {
	usesDriver := func(a *agents.Agent) bool {
		return slices.ContainsFunc(sidecar.Needs(a.Next.Pod), func(needed sidecar.Need) bool { return needed.Kind == "CSIDriver" })
	}
	return checks.UnlessFound(slices.ContainsFunc(in.AgentsWithSidecars(), usesDriver), "no agent uses the driver")
}
