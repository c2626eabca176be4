package checks

import (
	"errors"
	"testing"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestValues(t *testing.T) {
	umbrella := &chart.Chart{Metadata: &chart.Metadata{Name: "platform"}}
	unreadable := new(*values.Embedded())
	unreadable.Schema = []byte("{")
	invalidConfig := editInstall(func(install *cluster.Install) {
		install.ConfigErrors = map[string]error{"server-defaults": errors.New("bad port")}
	})
	missingConfig := editInstall(func(install *cluster.Install) {
		install.ConfigErrors = map[string]error{"server-defaults": apierrors.NewNotFound(corev1.Resource("configmaps"), "a")}
	})
	// The engine rejects what this chart renders by default, as it does for the charts before 0.3.0.
	earlierChart := values.Embedded()
	earlierChart.Schema = []byte("{}")
	earlierChart.Values["featureGates"] = values.Tree{"globalEnabled": true, "envoyProxy": true}
	versionMismatch := expected{
		code:     codes.VersionMismatch,
		severity: finding.Error,
		object:   ourRelease,
		message:  "cannot read its configuration",
		fix:      "use the plugin that came with that release, or upgrade",
	}

	checkTable{
		check:          valuesCheck,
		base:           []option{installed()},
		skippedWithout: []cluster.Source{cluster.SourceInstalls},
		cases: []checkCase{
			{name: "sound values", given: []option{releasedWith(values.Embedded(), values.Tree{})}},
			{name: "no Helm release"},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name:  "an umbrella chart's values",
				given: []option{releasedWith(umbrella, values.Tree{"replicaCont": 2})},
			},
			{
				name:  "a misspelt value",
				given: []option{releasedWith(values.Embedded(), values.Tree{"replicaCont": 2})},
				want: []expected{{
					code:     codes.UnknownValue,
					severity: finding.Error,
					object:   "replicaCont",
					message:  "no such",
					fix:      "replicaCount",
				}},
			},
			{
				name:  "a chart that the plugin cannot read",
				given: []option{releasedWith(unreadable, values.Tree{})},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   ourRelease,
					message:  "its values could not be checked: ",
					fix:      "use the plugin of the chart's version",
				}},
			},
			{
				name:  "an invalid ConfigMap",
				given: []option{invalidConfig, unread(cluster.SourceServerConfig)},
				want: []expected{{
					code:     codes.InvalidConfig,
					severity: finding.Error,
					object:   "ConfigMap kagenti/server-defaults",
					message:  "only if they were rolled out with a valid one: bad port",
					fix:      "correct the values",
				}},
			},
			{
				name:  "a missing ConfigMap",
				given: []option{missingConfig, unread(cluster.SourceServerConfig)},
				want: []expected{{
					code:     codes.InvalidConfig,
					severity: finding.Error,
					object:   "ConfigMap kagenti/server-defaults",
					message:  "no new replica of the server can start",
					fix:      "sync the chart again",
				}},
			},
			{
				name:  "a ConfigMap of another version is not called invalid",
				given: []option{olderChart, invalidConfig},
				want:  []expected{versionMismatch},
			},
			{
				name:  "nor are the ConfigMaps and values of an earlier release with the plugin's version label",
				given: []option{beforeFallback, invalidConfig, releasedWith(earlierChart, values.Tree{})},
				want: []expected{versionMismatch, {
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   ourRelease,
					message:  "this plugin cannot read the configuration that chart",
					fix:      "use the plugin of the chart's version",
				}},
			},
			{
				name:  "the configuration is unread",
				given: []option{unread(cluster.SourceServerConfig)},
				want:  []expected{skippedFor(cluster.SourceServerConfig)},
			},
			{
				name:  "the release is unread",
				given: []option{unread(cluster.SourceReleases)},
				want:  []expected{skippedFor(cluster.SourceReleases)},
			},
		},
	}.run(t)
}

func releasedWith(released *chart.Chart, userValues values.Tree) option {
	return editInstall(func(install *cluster.Install) {
		install.Release = &release.Release{Namespace: install.Namespace, Chart: released, Config: userValues}
	})
}
