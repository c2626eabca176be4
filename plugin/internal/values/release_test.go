package values

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// loadIn writes the files into a checkout, and loads release.yaml.
func loadIn(t *testing.T, files map[string]string) *Values {
	t.Helper()
	t.Chdir(t.TempDir())
	files[".git/HEAD"] = ""
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
	v, err := Load(Options{Options: helmvalues.Options{ValueFiles: []string{"apps/release.yaml"}}}, nil)
	require.NoError(t, err)
	return v
}

func assertValues(t *testing.T, want string, v *Values) {
	t.Helper()
	require.Empty(t, v.Problems)
	got, err := yaml.Marshal(v.User)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(got))
}

const helmRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: webhook, namespace: flux-system}
spec:
  chart: {spec: {chart: kagenti-webhook}}
`

func TestAHelmRelease(t *testing.T) {
	v := loadIn(t, map[string]string{"apps/release.yaml": helmRelease + `  targetNamespace: security
  valuesFrom:
    - {kind: Secret, name: one, valuesKey: level, targetPath: a.target}
    - {kind: ConfigMap, name: first}
    - {kind: ConfigMap, name: first, valuesKey: second}
  values:
    a: {inline: inline, target: inline}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: first, namespace: flux-system}
data:
  values.yaml: |
    a:
      first: first
      second: first
  second: "a: {second: second, inline: second}"
---
{apiVersion: v1, kind: Secret, metadata: {name: one}, data: {level: Mw==}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: other}, spec: {values: {b: other}}}
`})
	assertValues(t, "a: {first: first, second: second, inline: inline, target: 3}", v)
	assert.Equal(t, "security-webhook", v.Install.Name)
	assert.Equal(t, "security", v.Install.Namespace)
	assert.Equal(t, "apps/release.yaml:12", v.Subject("a", "inline").Place())
	assert.Equal(t, "apps/release.yaml:20", v.Subject("a", "first").Place())
}

const application = `apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: webhook}
spec:
  destination: {namespace: security}
`

func TestAnApplication(t *testing.T) {
	v := loadIn(t, map[string]string{
		"charts/kagenti-webhook/beside.yaml": "{beside: beside, ref: beside}",
		"charts/kagenti-webhook/text":        "from a file",
		"agents/README":                      "",
		"values/ref.yaml":                    "{ref: ref, object: ref}",
		"apps/release.yaml": application + `  sources:
    - {repoURL: "https://git.example/config.git", ref: config}
    - {repoURL: "https://git.example/config.git", path: agents}
    - repoURL: "https://git.example/config.git"
      path: charts/kagenti-webhook
      helm:
        releaseName: named
        valueFiles: [values.yaml, beside.yaml, $config/values/ref.yaml]
        valuesObject: {object: object, number: object}
        parameters:
          - {name: number, value: "3"}
          - {name: text, value: "3", forceString: true}
          - {name: comma, value: "a,b"}
          - {name: list, value: "{a,b}"}
        fileParameters: [{name: file, path: text}]
`,
	})
	assertValues(t, `{beside: beside, ref: ref, object: object, number: 3, text: "3", comma: "a,b", list: [a, b],
file: from a file}`, v)
	assert.Equal(t, "named", v.Install.Name)
	assert.Equal(t, "security", v.Install.Namespace)
}

func TestAnApplicationWithValuesAsText(t *testing.T) {
	v := loadIn(t, map[string]string{"apps/release.yaml": application + "  source: {chart: kagenti-webhook, helm: {values: 'a: b'}}"})
	assertValues(t, "a: b", v)
	assert.Equal(t, "webhook", v.Install.Name)
}

func TestWhatCannotBeResolvedIsReported(t *testing.T) {
	source := func(helm string) string {
		return application + "  source: {chart: kagenti-webhook, helm: {" + helm + "}}"
	}
	tests := []struct {
		release  string
		want     string
		severity finding.Severity
	}{
		{release: helmRelease + "  valuesFrom: [{kind: Secret, name: a}]", want: "Secret a", severity: finding.Error},
		{release: helmRelease + "  valuesFrom: [{kind: Secret, name: a, optional: true}]", want: "Secret a", severity: finding.Skipped},
		{release: helmRelease + "---\n" + helmRelease, want: "more than one release", severity: finding.Error},
		{release: strings.Replace(helmRelease, "kagenti-webhook", "other", 1), want: "no release names", severity: finding.Error},
		{release: source("valueFiles: [absent.yaml]"), want: "absent.yaml", severity: finding.Error},
		{release: source("valueFiles: ['https://127.0.0.1/a.yaml']"), want: "https://127.0.0.1/a.yaml", severity: finding.Error},
		{release: source("valueFiles: [../../outside.yaml]"), want: "outside.yaml", severity: finding.Error},
		{release: source("parameters: [{name: a, value: $ARGOCD_APP_REVISION}]"), want: "a variable", severity: finding.Skipped},
		{release: source("values: 'a: b', valuesObject: {c: d}"), want: "ignores values", severity: finding.Warning},
	}
	for _, test := range tests {
		t.Run(test.want, func(t *testing.T) {
			problems := loadIn(t, map[string]string{"apps/release.yaml": test.release}).Problems
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].Message, test.want)
			assert.Equal(t, test.severity, problems[0].Severity)
		})
	}
}

func TestASetFileIsReadOnceAndAsItIs(t *testing.T) {
	v, err := Load(Options{Options: helmvalues.Options{FileValues: []string{"a=-"}}}, strings.NewReader("\ufeffpiped\r\n"))
	require.NoError(t, err)
	assertValues(t, `a: "\ufeffpiped\r\n"`, v)
}
