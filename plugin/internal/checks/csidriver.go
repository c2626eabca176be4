package checks

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

var csiDriverCheck = Check{
	Name:          "csi-driver",
	Title:         "SPIFFE CSI driver",
	needs:         agentSources,
	whyNoEvidence: noAgentUsesADriver,
	run:           checkCSIDriver,
}

// checkCSIDriver finds the agents whose sidecars need a CSI driver that the cluster lacks.
func checkCSIDriver(in *input) finding.List {
	if noAgentUsesADriver(in) == "" && in.isUnread(cluster.SourceDrivers) {
		return finding.List{in.Skipped(cluster.SourceDrivers)}
	}

	missing := map[string]affectedAgents{}
	fixes := map[string]string{}
	for _, a := range in.agentsWithSidecars() {
		for _, needed := range sidecar.Needs(a.Next.Pod) {
			if needed.Kind == "CSIDriver" && !in.Drivers.Has(needed.Name) {
				missing[needed.Name] = append(missing[needed.Name], a)
				fixes[needed.Name] = needed.Fix
			}
		}
	}

	found := in.unobservedAgents()
	for driver, affected := range missing {
		found.Add(finding.Finding{
			Code:     codes.CSIDriverMissing,
			Severity: affected.severity(),
			Subject:  finding.About("CSIDriver", "", driver),
			Message:  fmt.Sprintf("it does not exist, so %s cannot start", affected),
			Fix:      fixes[driver],
		}.WithAffected(affected.subjects()))
	}
	return found
}

func noAgentUsesADriver(in *input) string {
	usesDriver := func(a *agents.Agent) bool {
		return slices.ContainsFunc(sidecar.Needs(a.Next.Pod), func(needed sidecar.Need) bool { return needed.Kind == "CSIDriver" })
	}
	return unlessFound(slices.ContainsFunc(in.agentsWithSidecars(), usesDriver), "no agent uses the driver")
}
