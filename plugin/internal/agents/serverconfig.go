package agents

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// ConfigFindings reports each of the server's ConfigMaps that is missing, or that the plugin's engine rejects.
func (f *Fleet) ConfigFindings() finding.List {
	install := f.Install
	if install == nil {
		return nil
	}
	var found finding.List
	for name, err := range install.ConfigErrors {
		fault := finding.Finding{
			Code:     codes.InvalidConfig,
			Severity: finding.Error,
			Subject:  finding.About("ConfigMap", install.Deployment.Namespace, name),
		}
		switch {
		case apierrors.IsNotFound(err):
			fault.Message = "the server's ConfigMap does not exist, so no new replica of the server can start"
			fault.Fix = finding.ReapplyChart
		case install.PredatesFallback() || install.Version != f.Version:
			// That server may well accept the file.
			fault.Code = codes.VersionMismatch
			fault.Subject = finding.About("release", install.Namespace, install.Name)
			fault.Message = "the release is of another version than this plugin, which cannot read its configuration"
			fault.Fix = "use the plugin that came with that release, or upgrade the release: " + chart.ManualURL("changelog.md")
		default:
			fault.Message = "the server rejects its ConfigMap, so running replicas keep their last good configuration, " +
				"and new ones start only if they were rolled out with a valid one: " + err.Error()
			fault.Fix = "correct the values if they are the cause, or roll the release back; otherwise " + finding.ReapplyChart
		}
		found.Add(fault)
	}
	return found.Sorted()
}

// WhyOutdatedIsUnknown returns a finding if the plugin cannot predict what the server injects.
func (f *Fleet) WhyOutdatedIsUnknown() finding.List {
	gap := finding.Finding{Code: codes.NotChecked, Severity: finding.Skipped, Subject: finding.Subject{Object: "outdated Pods"}}
	switch {
	case f.Install != nil && len(f.Install.ConfigErrors) > 0:
		return f.ConfigFindings()
	case f.ConfigIsUnknown:
		cause := cmp.Or(f.Unread[cluster.SourceServerConfig], f.Unread[cluster.SourceInstalls])
		gap.Message = fmt.Sprintf("the server's configuration could not be read: %v", cause)
		gap.Fix = "run this as a user who may read the install"
	case f.Unread[cluster.SourceRuntimes] != nil:
		gap.Message = "the AgentRuntimes could not be read"
		gap.Fix = "run this as a user who may list AgentRuntimes"
	case f.Install.Version != f.Version:
		gap.Message = fmt.Sprintf("the chart is %s and the plugin %s, so the plugin cannot predict the sidecars",
			f.Install.Version, f.Version)
		gap.Fix = "use the plugin of the chart's version"
	default:
		return nil
	}
	return finding.List{gap}
}

// standInInjector only finds each Pod's workload, and tells whether the Pod asks for the proxy under either name.
func standInInjector(s *cluster.Snapshot) *inject.Injector {
	gatesFile := "{}"
	if w := s.InstalledWebhook(); w != nil && w.Objects.Forbids(names.TypeLabel, names.Tool) {
		gatesFile = "injectTools: false"
	}
	// Both texts are constant, and parse.
	parsed, _ := config.Parse([]byte("rossoctl: {enabled: true}"))
	gates, _ := config.ParseGates([]byte(gatesFile))
	return inject.New(parsed, gates)
}
