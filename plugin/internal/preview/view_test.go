package preview

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/chart"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// newView returns a View of an injected workload, a refused one, and a problem in the input.
func newView(t *testing.T) *View {
	t.Helper()
	manifest := deployment(agentLabels, "") + workload("apps/v1", "Deployment", "b", agentLabels, "hostNetwork: true")
	problem := finding.Finding{
		Code:     codes.UnreadableInput,
		Severity: finding.Error,
		Subject:  finding.Subject{Position: finding.Position{File: "my_file.yaml"}},
		Message:  "the cause",
		Fix:      "the fix",
	}
	return &View{Entries: run(t, manifest, install{}.chart(t), nil), Problems: finding.List{problem}}
}

func outputOf(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var output strings.Builder
	require.NoError(t, write(&output))
	return output.String()
}

func textOf(t *testing.T, view *View) string {
	t.Helper()
	return outputOf(t, func(w io.Writer) error { return view.WriteText(report.NewPrinter(w, report.Terminal{})) })
}

func TestWriteText(t *testing.T) {
	text := textOf(t, newView(t))

	assert.Regexp(t, `^Deployment team1/a: injected\n  profile: builtin\n  sidecars: `, text)
	assert.Contains(t, text, "\n+    - name: authbridge-proxy\n")
	assert.Regexp(t, `\nDeployment team1/b: refused\n  error \[host-network\] test.yaml:\d+\n`, text)
	assert.Contains(t, text, "\nerror [unreadable-input] my_file.yaml\n")
	assert.Regexp(t, `\n2 workloads, 1 injected, 1 refused\n$`, text)
}

func TestWriteMarkdown(t *testing.T) {
	markdown := outputOf(t, newView(t).WriteMarkdown)

	codesURL := chart.ManualURL("reference/codes.md")
	assert.Contains(t, markdown,
		"**error** [`unreadable-input`]("+codesURL+"#unreadable-input) `my_file.yaml`: the cause. Fix: the fix\n")
	assert.Contains(t, markdown, "**error** [`host-network`]("+codesURL+"#host-network) `Deployment team1/b`: ")
	assert.Contains(t, markdown, "| `Deployment team1/b` | refused |")
	assert.Contains(t, markdown, "<details><summary><code>Deployment team1/a</code></summary>\n\n```diff\n@@ ")
	assert.Equal(t, 1, strings.Count(markdown, "\n```\n\n</details>\n"), "a refused Pod has no diff")
}

func TestViewLeavesOutDiffsAndIgnoredFindings(t *testing.T) {
	view := newView(t)
	view.NoDiff = true
	view.Ignore = []codes.Code{"host-network"}

	for _, output := range []string{textOf(t, view), outputOf(t, view.WriteMarkdown)} {
		assert.Contains(t, output, "2 workloads, 1 injected, 1 refused")
		assert.NotContains(t, output, "@@")
		assert.NotContains(t, output, "host-network")
	}
	assert.Len(t, view.Findings(), 2)
}

func TestMarkdownStopsAtTheDiffThatDoesNotFit(t *testing.T) {
	injected := newView(t).Entries[:1]
	view := &View{Entries: slices.Repeat(injected, 30)}

	markdown := outputOf(t, view.WriteMarkdown)

	assert.Contains(t, markdown, "<details>")
	assert.Contains(t, markdown, "more diffs would not fit in a comment.")
	assert.Less(t, len(markdown), 65536)
}

func TestNoCommentIsOverTheLimit(t *testing.T) {
	long := strings.Repeat("`|<b>@é", 300)
	var manifest strings.Builder
	for i := range 100 {
		manifest.WriteString(workload("apps/v1", "Deployment", fmt.Sprintf(`"%d%s"`, i, long), agentLabels, "hostNetwork: true"))
	}
	for _, old := range []*Chart{nil, install{config: "proxy: {capture: port}"}.chart(t)} {
		view := &View{Entries: run(t, manifest.String(), install{}.chart(t), old)}
		for i := range 100 {
			view.Problems.Add(finding.Finding{Severity: finding.Error, Message: fmt.Sprint(i, long), Fix: long})
		}
		comment := outputOf(t, view.WriteMarkdown)
		assert.Less(t, len(comment), 65536)
		assert.True(t, utf8.ValidString(comment))
		assert.Contains(t, comment, "would not fit in a comment")
	}
}

func TestListHoldsTheAdmittedPods(t *testing.T) {
	view := newView(t)
	asJSON := outputOf(t, view.WriteJSON)
	asYAML := outputOf(t, view.WriteYAML)

	var list corev1.PodList
	require.NoError(t, json.Unmarshal([]byte(asJSON), &list))
	assert.Equal(t, "List", list.Kind)
	require.Len(t, list.Items, 1)
	assert.Equal(t, "a-", list.Items[0].GenerateName)

	converted, err := yaml.YAMLToJSON([]byte(asYAML))
	require.NoError(t, err)
	assert.JSONEq(t, asJSON, string(converted))
}

func TestCompactYAML(t *testing.T) {
	long := strings.Repeat("x", maxFlowLength)
	pod := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {}, "spec": {"containers": [{
		"args": ["a", "true"],
		"command": [%q],
		"image": "app",
		"name": "app",
		"ports": [{"containerPort": 80, "name": "http"}]
	}]}}`, long)

	assert.Equal(t, `apiVersion: v1
kind: Pod
metadata: {}
spec:
  containers:
    - name: app
      image: app
      args: [a, "true"]
      command:
        - `+long+`
      ports:
        - {name: http, containerPort: 80}
`, compactYAML([]byte(pod)))
}

func TestAListIsTheSameAsIfItWereEncodedAtOnce(t *testing.T) {
	// A long text is folded by its column, and a text that ends in blank lines leaves its block open.
	awkward := `hostname: "` + strings.Repeat("a long text ", 20) + `", zzz: "last\n\n"`
	for _, count := range []int{0, 1, 3} {
		manifest := namespace("")
		for i := range count {
			manifest += workload("apps/v1", "Deployment", fmt.Sprint("a", i), agentLabels, awkward)
		}
		view := &View{Entries: run(t, manifest, install{}.chart(t), nil)}
		require.Len(t, view.Entries, count)
		var pods []json.RawMessage
		for _, entry := range view.Entries {
			pods = append(pods, entry.nextJSON.unpack())
		}

		whole, err := listAsJSON(pods...)
		require.NoError(t, err)
		assert.Equal(t, string(whole), outputOf(t, view.WriteJSON))
		whole, err = listAsYAML(pods...)
		require.NoError(t, err)
		assert.Equal(t, string(whole), outputOf(t, view.WriteYAML))
	}
}
