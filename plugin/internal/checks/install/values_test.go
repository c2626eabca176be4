package install

import (
	"errors"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestValues(t *testing.T) {
	umbrella := &chart.Chart{Metadata: &chart.Metadata{Name: "platform"}}
	unreadable := new(*values.Embedded())
	unreadable.Schema = []byte("{")
	invalidConfig := EditInstall(func(install *cluster.Install) {
		install.ConfigErrors = map[string]error{"server-defaults": errors.New("bad port")}
	})
	missingConfig := EditInstall(func(install *cluster.Install) {
		install.ConfigErrors = map[string]error{"server-defaults": apierrors.NewNotFound(corev1.Resource("configmaps"), "a")}
	})
	// The engine rejects what this chart renders by default, as it does for the charts before 0.3.0.
	earlierChart := values.Embedded()
	earlierChart.Schema = []byte("{}")
	earlierChart.Values["featureGates"] = values.Tree{"globalEnabled": true, "envoyProxy": true}
	versionMismatch := Expected{
		Code:     codes.VersionMismatch,
		Severity: finding.Error,
		Object:   OurRelease,
		Message:  "cannot read its configuration",
		Fix:      "use the plugin that came with that release, or upgrade",
	}

	Table{
		Check:          valuesCheck,
		Base:           []Option{Installed()},
		SkippedWithout: []cluster.Source{cluster.SourceInstalls},
		Cases: []Case{
			{Name: "sound values", Given: []Option{releasedWith(values.Embedded(), values.Tree{})}},
			{Name: "no Helm release"},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name:  "an umbrella chart's values",
				Given: []Option{releasedWith(umbrella, values.Tree{"replicaCont": 2})},
			},
			{
				Name:  "a misspelt value",
				Given: []Option{releasedWith(values.Embedded(), values.Tree{"replicaCont": 2})},
				Want: []Expected{{
					Code:     codes.UnknownValue,
					Severity: finding.Error,
					Object:   "replicaCont",
					Message:  "no such",
					Fix:      "replicaCount",
				}},
			},
			{
				Name:  "a chart that the plugin cannot read",
				Given: []Option{releasedWith(unreadable, values.Tree{})},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   OurRelease,
					Message:  "its values could not be checked: ",
					Fix:      "use the plugin of the chart's version",
				}},
			},
			{
				Name:  "an invalid ConfigMap",
				Given: []Option{invalidConfig, Unread(cluster.SourceServerConfig)},
				Want: []Expected{{
					Code:     codes.InvalidConfig,
					Severity: finding.Error,
					Object:   "ConfigMap kagenti/server-defaults",
					Message:  "only if they were rolled out with a valid one: bad port",
					Fix:      "correct the values",
				}},
			},
			{
				Name:  "a missing ConfigMap",
				Given: []Option{missingConfig, Unread(cluster.SourceServerConfig)},
				Want: []Expected{{
					Code:     codes.InvalidConfig,
					Severity: finding.Error,
					Object:   "ConfigMap kagenti/server-defaults",
					Message:  "no new replica of the server can start",
					Fix:      "sync the chart again",
				}},
			},
			{
				Name:  "a ConfigMap of another version is not called invalid",
				Given: []Option{OlderChart, invalidConfig},
				Want:  []Expected{versionMismatch},
			},
			{
				Name:  "nor are the ConfigMaps and values of an earlier release with the plugin's version label",
				Given: []Option{BeforeFallback, invalidConfig, releasedWith(earlierChart, values.Tree{})},
				Want: []Expected{versionMismatch, {
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   OurRelease,
					Message:  "this plugin cannot read the configuration that chart",
					Fix:      "use the plugin of the chart's version",
				}},
			},
			{
				Name:  "the configuration is unread",
				Given: []Option{Unread(cluster.SourceServerConfig)},
				Want:  []Expected{SkippedFor(cluster.SourceServerConfig)},
			},
			{
				Name:  "the release is unread",
				Given: []Option{Unread(cluster.SourceReleases)},
				Want:  []Expected{SkippedFor(cluster.SourceReleases)},
			},
		},
	}.Run(t)
}

func releasedWith(released *chart.Chart, userValues values.Tree) Option {
	return EditInstall(func(install *cluster.Install) {
		install.Release = &release.Release{Namespace: install.Namespace, Chart: released, Config: userValues}
	})
}
