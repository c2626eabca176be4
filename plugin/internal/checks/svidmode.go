package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var svidModeCheck = Check{
	Title: "the sidecars can read the SPIFFE token",
	needs: append([]snapshot.Source{snapshot.SourceConfigMaps}, agentSources...),
	run:   checkSVIDMode,
}

const (
	// defaultSVIDMode is the mode that spiffe-helper gives the token unless helper.conf sets one.
	defaultSVIDMode = 0o600
	groupReadBit    = 0o040
)

// svidModeSetting matches the setting in HCL or JSON, outside a comment.
var svidModeSetting = regexp.MustCompile(`(?m)^[^#/\n]*\bjwt_svid_file_mode"?\s*[=:]\s*"?(\w+)`)

// checkSVIDMode finds each helper.conf under which spiffe-helper writes a token that the other sidecars,
// which run as other users, cannot read.
func checkSVIDMode(in *input) finding.List {
	var found finding.List
	for name, readers := range in.agentsReading("spiffe-helper-config", "helper.conf") {
		helperConf, exists := in.ConfigMaps[name]["helper.conf"]
		mode := svidMode(helperConf)
		if !exists || mode&groupReadBit != 0 {
			continue
		}
		// The combined sidecar writes and reads the token as one user.
		var affected affectedAgents
		for _, a := range readers {
			if slices.Contains(a.Status.Sidecars, "spiffe-helper") && len(a.Status.Sidecars) > 1 {
				affected = append(affected, a)
			}
		}
		if len(affected) == 0 {
			continue
		}
		found.Add(finding.Finding{
			Code:     finding.SVIDUnreadable,
			Severity: affected.severity(),
			Subject:  finding.About("ConfigMap", name.Namespace, name.Name),
			Message: fmt.Sprintf("the token's mode is %#o, so the other sidecars of %s cannot read it",
				mode, affected),
			Fix: "set jwt_svid_file_mode = 0640 in helper.conf",
		})
	}
	return found
}

func svidMode(helperConf string) int64 {
	match := svidModeSetting.FindStringSubmatch(helperConf)
	if match == nil {
		return defaultSVIDMode
	}
	mode, _ := strconv.ParseInt(match[1], 0, 32) // A value that is not a number grants nothing.
	return mode
}
