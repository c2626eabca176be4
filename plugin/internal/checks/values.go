package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
	"github.com/kagenti/kagenti-webhook/plugin/internal/validate"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

var releaseValues = Check{
	Title:   "its values and configuration are valid",
	needs:   needs(snapshot.Installs),
	applies: installed,
	run: func(in *input, found *finding.List) {
		for name, err := range in.Install.ConfigErrors {
			found.Add(finding.InvalidConfig, finding.Error, finding.About("ConfigMap", in.Install.Deployment.Namespace, name),
				"correct the values if they are the cause; otherwise "+reapply,
				"no new server can start, and running ones keep their last good configuration: %v", err)
		}
		if len(in.Install.ConfigErrors) == 0 {
			in.skip(found, snapshot.ServerConfig)
		}
		// An umbrella chart's release does not record its subcharts.
		if revision := in.Install.Release; !in.skip(found, snapshot.Releases) && revision != nil && values.IsOurs(revision.Chart) {
			result, err := validate.Values(&values.Values{Chart: revision.Chart, User: revision.Config}, revision.Namespace)
			if err != nil {
				found.Add(finding.NotChecked, finding.Skipped, releaseSubject(in), "use the plugin of the chart's version", "its values: %v", err)
			}
			*found = append(*found, result.Findings...)
		}
	},
}
