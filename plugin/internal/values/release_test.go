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
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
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

func TestATargetPathIsMergedAsFluxMergesIt(t *testing.T) {
	const holder = `
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {values.yaml: "a: {b: map}", one: target, text: "1,[2]"}}`
	const whole = "{kind: ConfigMap, name: c}"
	const target = "{kind: ConfigMap, name: c, valuesKey: one, targetPath: a.b}"
	for spec, want := range map[string]string{
		"valuesFrom: [" + target + "]\n  values: {a: {b: inline}}":                "a: {b: target}",
		"valuesFrom: [" + whole + ", " + target + "]\n  values: {a: {b: inline}}": "a: {b: inline}",
		"valuesFrom: [" + target + ", " + whole + "]":                             "a: {b: map}",
		"valuesFrom: [" + whole + ", " + target + "]":                             "a: {b: target}",

		"valuesFrom: [{kind: ConfigMap, name: c, valuesKey: text, targetPath: a, literal: true}]": `a: "1,[2]"`,
	} {
		assertValues(t, want, loadIn(t, map[string]string{"apps/release.yaml": helmRelease + "  " + spec + holder}))
	}
}

func TestAValuesFileStartsAtTheRootOfTheRepository(t *testing.T) {
	v := loadIn(t, map[string]string{
		"values/a.yaml":      "from: root",
		"apps/values/a.yaml": "from: nearest",
		"apps/release.yaml":  application + "  sources: [{chart: kagenti-webhook, helm: {valueFiles: [$v/values/a.yaml]}}, {ref: v}]",
	})
	assertValues(t, "from: root", v)

	require.NoError(t, os.RemoveAll(".git"))
	v, err := Load(Options{Options: helmvalues.Options{ValueFiles: []string{"apps/release.yaml"}}}, nil)
	require.NoError(t, err)
	assertValues(t, "from: root", v)
}

func TestFluxsVariablesInOurValues(t *testing.T) {
	const release = helmRelease + "  values:\n    count: ${count:=2}\n    url: https://login.${domain}\n    flag: ${flag}\n"
	v := loadIn(t, map[string]string{
		"apps/release.yaml": release,
		"cluster.yaml": `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps},
			spec: {path: apps, postBuild: {substitute: {domain: example, flag: "true"}}}}`,
	})
	assertValues(t, "{count: 2, url: 'https://login.example', flag: true}", v)

	v = loadIn(t, map[string]string{"apps/release.yaml": release})
	assert.Equal(t, Tree{"count": 2.0, "url": "https://login.unknown-variable-domain"}, v.User)
	assert.Len(t, v.Problems.Only(codes.NotChecked), 3)
	assert.False(t, v.Problems.Has(finding.Warning))
}

func TestValuesFilesReplaceOurDefaults(t *testing.T) {
	withFiles := func(list string) *Values {
		release := strings.Replace(helmRelease, "kagenti-webhook", "kagenti-webhook, valuesFiles: ["+list+"]", 1)
		return loadIn(t, map[string]string{"apps/release.yaml": release, "prod.yaml": "replicaCount: 5"})
	}
	assertValues(t, "replicaCount: 5", withFiles("values.yaml, prod.yaml"))
	assert.Equal(t, Embedded().Values["replicaCount"], withFiles("prod.yaml, values.yaml").User["replicaCount"])

	problems := withFiles("prod.yaml").Problems
	require.Len(t, problems, 1)
	assert.Equal(t, finding.Error, problems[0].Severity)
	assert.Contains(t, problems[0].Message, "replace the chart's defaults")
}

func TestTheCheckoutsOwnCopyOfOurChartIsUsed(t *testing.T) {
	v := loadIn(t, map[string]string{
		"copy/Chart.yaml":              "{apiVersion: v2, name: kagenti-webhook, version: 9.0.0}",
		"copy/values.yaml":             "edited: true",
		"copy/templates/validate.yaml": "",
		"apps/release.yaml":            application + "  source: {repoURL: a, path: copy}",
	})
	assert.Empty(t, v.Problems)
	assert.Equal(t, Tree{"edited": true}, v.Chart.Values)
}

func TestOneReleaseOfAnApplicationSetIsChosenByName(t *testing.T) {
	v := loadIn(t, map[string]string{"apps/release.yaml": `{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: set},
		spec: {generators: [{list: {elements: [{env: prod}, {env: test}]}}],
		template: {metadata: {name: "webhook-{{env}}"}, spec: {source: {chart: kagenti-webhook, helm: {valuesObject: {env: "{{env}}"}}}}}}}`})
	require.Len(t, v.Problems, 1)
	assert.Contains(t, v.Problems[0].Fix, "--values-from")

	v, err := Load(Options{Options: helmvalues.Options{ValueFiles: []string{"apps/release.yaml"}}, From: "webhook-test"}, nil)
	require.NoError(t, err)
	assertValues(t, "env: test", v)
}
