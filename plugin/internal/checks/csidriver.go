package checks

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

const spiffeDriver = "csi.spiffe.io"

var csiDriverCheck = Check{
	Title: "the SPIFFE CSI driver is installed, if agents use it",
	needs: append([]snapshot.Source{snapshot.SourceDrivers}, agentSources...),
	run:   checkCSIDriver,
}

// checkCSIDriver finds the agents that mount a SPIFFE volume in a cluster without the driver for it.
func checkCSIDriver(in *input) finding.List {
	var affected affectedAgents
	for _, a := range in.agentsWithSidecars() {
		if slices.ContainsFunc(a.admitted.Spec.Volumes, isSPIFFEVolume) {
			affected = append(affected, a)
		}
	}
	if len(affected) == 0 || in.Drivers.Has(spiffeDriver) {
		return nil
	}
	return finding.List{{
		Code:     finding.CSIDriverMissing,
		Severity: affected.severity(),
		Subject:  finding.About("CSIDriver", "", spiffeDriver),
		Message:  fmt.Sprintf("it does not exist, so %s cannot start", affected),
		Fix:      "install SPIRE with its CSI driver, or set featureGates.spiffeHelper to false",
	}}
}

func isSPIFFEVolume(volume corev1.Volume) bool {
	return volume.CSI != nil && volume.CSI.Driver == spiffeDriver
}
