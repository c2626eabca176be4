package checks

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var fileModeSetting = regexp.MustCompile(`(?m)^[^#/\n]*\bjwt_svid_file_mode"?\s*[=:]\s*"?(\w+)`)

var svidMode = Check{
	Title: "the sidecars can read the SPIFFE token",
	needs: append(needs(snapshot.SourceConfigMaps), agentSources...),
	run: func(in *input, found *finding.List) {
		for name, agents := range in.readers("spiffe-helper-config", "helper.conf") {
			conf, exists := in.ConfigMaps[name]["helper.conf"]
			mode := int64(0o600)
			if setting := fileModeSetting.FindStringSubmatch(conf); setting != nil {
				mode, _ = strconv.ParseInt(setting[1], 0, 32) // what cannot be read grants nothing
			}
			// The combined sidecar writes and reads the token as one user.
			var separate victims
			for _, a := range agents {
				if slices.Contains(a.Status.Sidecars, "spiffe-helper") && len(a.Status.Sidecars) > 1 {
					separate = append(separate, a)
				}
			}
			const groupMayRead = 0o040
			if exists && mode&groupMayRead == 0 && len(separate) > 0 {
				found.Add(finding.Finding{
					Code:     finding.SVIDUnreadable,
					Severity: separate.severity(),
					Subject:  finding.About("ConfigMap", name.Namespace, name.Name),
					Message:  fmt.Sprintf("the token's mode is %#o, so the other sidecars of %s cannot read it", mode, separate),
					Fix:      "set jwt_svid_file_mode = 0640 in helper.conf",
				})
			}
		}
	},
}
