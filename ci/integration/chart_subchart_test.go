package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// parentChart writes a chart that has a copy of another as its dependency, and returns its directory.
// The alias may be empty.
func parentChart(t *testing.T, name, childDir, childName, alias string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "charts", childName), os.DirFS(childDir)))
	const format = "{apiVersion: v2, name: %s, version: 1.0.0, dependencies: [{name: %s, version: '*', alias: %q}]}"
	metadata := fmt.Appendf(nil, format, name, childName, alias)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Chart.yaml"), metadata, 0o600))
	return dir
}

// umbrellaChart returns a chart that has ours under the alias "injector".
func umbrellaChart(t *testing.T) string {
	t.Helper()
	return parentChart(t, "umbrella", testenv.Path("chart"), "kagenti-webhook", "injector")
}

// printedSetFlags returns each "--set KEY=VALUE" in a message, as arguments for Helm.
func printedSetFlags(message string) []string {
	flags := regexp.MustCompile(`--set \S+`).FindAllString(message, -1)
	return strings.Fields(strings.Join(flags, " "))
}

func TestErrorsNameKeysAsTheParentChartHasThem(t *testing.T) {
	t.Parallel()
	tests := []struct {
		name   string
		chart  string
		prefix string
	}{
		{
			name:   "subchart",
			chart:  parentChart(t, "charts", testenv.Path("chart"), "kagenti-webhook", ""),
			prefix: "kagenti-webhook.",
		},
		{name: "alias", chart: umbrellaChart(t), prefix: "injector."},
		{
			name:   "two levels",
			chart:  parentChart(t, "platform", umbrellaChart(t), "umbrella", ""),
			prefix: "umbrella.injector.",
		},
	}
	for _, helm := range supportedHelmVersions {
		for _, test := range tests {
			t.Run(helm.Bundle+"/"+test.name, func(t *testing.T) {
				output := testenv.Offline(t.TempDir()).Run(t.Context(), helm, "template", test.chart,
					"--kube-version", "1.34.0", "--set", test.prefix+"metrics.port=9443")

				want := fmt.Sprintf(": %[1]swebhook.port, %[1]smetrics.port and %[1]shealthPort must all differ", test.prefix)
				assert.Contains(t, output.Stderr, want)
			})
		}
	}
}

func TestTheFlagsInASubchartsNotesWork(t *testing.T) {
	t.Parallel()
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			args := []string{
				"install", "notes", umbrellaChart(t), "--dry-run=server", "--render-subchart-notes",
				"--set", "injector.fullnameOverride=notes",
			}
			before := shared.Run(t.Context(), helm, args...)
			require.NoError(t, before.Err)
			_, notes, _ := strings.Cut(before.Stdout, "NOTES:")
			notes = strings.ReplaceAll(notes, "=URL", "=https://issuer.example")

			after := shared.Run(t.Context(), helm, append(args, printedSetFlags(notes)...)...)

			require.NoError(t, after.Err)
			assert.Contains(t, after.Stdout, "Pods in its own namespace, kagenti-webhook-system,")
			assert.Contains(t, after.Stdout, "https://issuer.example, which is injector.defaults.auth.issuer.")
		})
	}
}

func TestTheAdviceOfASubchartsNamespaceGuardWorks(t *testing.T) {
	t.Parallel()
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			r := newRelease(t, shared)
			args := []string{
				"upgrade", "--install", r.name, umbrellaChart(t), "--namespace", r.name,
				"--set", "injector.webhook.enabled=false,injector.guard.lockRunningPods=false",
				"--set", "injector.replicaCount=0,injector.fullnameOverride=" + r.name,
			}
			require.NoError(t, r.Run(t.Context(), helm, args...).Err)
			// The release holds its Namespace, as one of the earlier chart does.
			r.kubectl("label", "namespace", r.name, "app.kubernetes.io/managed-by=Helm")
			r.kubectl("annotate", "namespace", r.name,
				"meta.helm.sh/release-name="+r.name, "meta.helm.sh/release-namespace="+r.name)

			refusal := r.Run(t.Context(), helm, args...)
			require.ErrorContains(t, refusal.Err, "would delete Namespace "+r.name)

			withFlags := append(printedSetFlags(refusal.Stderr), "--dry-run=server")
			upgrade := r.Run(t.Context(), helm, append(args, withFlags...)...)
			require.NoError(t, upgrade.Err)
			assert.Contains(t, upgrade.Stdout, "\nkind: Namespace\n")

			command := regexp.MustCompile(`kubectl annotate .*`).FindString(refusal.Stderr)
			shell(t, r.Cluster, command)
			assert.NoError(t, r.Run(t.Context(), helm, args...).Err)
		})
	}
}
