package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

const spiffeDriver = "csi.spiffe.io"

var csiDriver = Check{
	Title: "the SPIFFE CSI driver is installed, if agents use it",
	needs: append(needs(snapshot.SourceDrivers), agentSources...),
	run: func(in *input, found *finding.List) {
		var agents victims
		for _, a := range in.withSidecars() {
			for _, volume := range a.admitted.Spec.Volumes {
				if volume.CSI != nil && volume.CSI.Driver == spiffeDriver {
					agents = append(agents, a)
				}
			}
		}
		if len(agents) > 0 && !in.Drivers.Has(spiffeDriver) {
			found.Add(finding.Finding{
				Code:     finding.CSIDriverMissing,
				Severity: agents.severity(),
				Subject:  finding.About("CSIDriver", "", spiffeDriver),
				Message:  fmt.Sprintf("it does not exist, so %s cannot start", agents),
				Fix:      "install SPIRE with its CSI driver, or set featureGates.spiffeHelper to false",
			})
		}
	},
}
