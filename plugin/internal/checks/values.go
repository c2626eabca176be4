package checks

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

var releaseValues = Check{
	Title:   "its values and configuration are valid",
	needs:   needs(snapshot.SourceInstalls),
	applies: installed,
	run: func(in *input, found *finding.List) {
		for name, err := range in.Install.ConfigErrors {
			found.Add(finding.Finding{
				Code:     finding.InvalidConfig,
				Severity: finding.Error,
				Subject:  finding.About("ConfigMap", in.Install.Deployment.Namespace, name),
				Message:  fmt.Sprintf("no new server can start, and running ones keep their last good configuration: %v", err),
				Fix:      "correct the values if they are the cause; otherwise " + reapply,
			})
		}
		if len(in.Install.ConfigErrors) == 0 {
			in.skip(found, snapshot.SourceServerConfig)
		}
		// An umbrella chart's release does not record its subcharts.
		if revision := in.Install.Release; !in.skip(found, snapshot.SourceReleases) && revision != nil && values.IsOurs(revision.Chart) {
			result, err := validate.Values(&values.Values{Chart: revision.Chart, User: revision.Config}, revision.Namespace)
			if err != nil {
				found.Add(finding.Finding{
					Code:     finding.NotChecked,
					Severity: finding.Skipped,
					Subject:  releaseSubject(in),
					Message:  fmt.Sprintf("its values: %v", err),
					Fix:      "use the plugin of the chart's version",
				})
			}
			*found = append(*found, result.Findings...)
		}
	},
}
