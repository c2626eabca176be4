package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var csiDriverCheck = Check{
	Title: "the SPIFFE CSI driver is installed, if agents use it",
	needs: append([]snapshot.Source{snapshot.SourceDrivers}, agentSources...),
	run:   checkCSIDriver,
}

// checkCSIDriver finds the agents whose sidecars need a CSI driver that the cluster lacks.
func checkCSIDriver(in *input) finding.List {
	missing := map[string]affectedAgents{}
	fixes := map[string]string{}
	for _, a := range in.agentsWithSidecars() {
		for _, needed := range a.needs {
			if needed.Kind == "CSIDriver" && !in.Drivers.Has(needed.Name) {
				missing[needed.Name] = append(missing[needed.Name], a)
				fixes[needed.Name] = needed.Fix
			}
		}
	}

	var found finding.List
	for driver, affected := range missing {
		found.Add(finding.Finding{
			Code:     finding.CSIDriverMissing,
			Severity: affected.severity(),
			Subject:  finding.About("CSIDriver", "", driver),
			Message:  fmt.Sprintf("it does not exist, so %s cannot start", affected),
			Fix:      fixes[driver],
		})
	}
	return found
}
