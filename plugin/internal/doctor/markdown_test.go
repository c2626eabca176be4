package doctor

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

func podWebhook(kind, name string) string {
	return fmt.Sprintf(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %q}, webhooks: [{name: hook,
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}
`, kind, name)
}

// markdownOf reports an error for the first webhook of the manifest.
func markdownOf(t *testing.T, manifest string) string {
	t.Helper()
	var input manifests.Input
	input.Add("a.yaml", []byte(manifest))
	require.Empty(t, input.Problems)
	s := cluster.FromManifests(input.Objects, "default")
	s.Now = time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)

	f := finding.Finding{Code: "down", Severity: finding.Error, Subject: s.Webhooks[0].Subject, Message: "it is down"}
	f = f.WithRemedy(finding.Remedy{Advice: "start it", Command: "kubectl get pods"})
	r := Options{}.newReport("audit", "Manifests", agents.New(s, "1.2.3"), []finding.Section{
		{Name: "a", Group: "Webhooks", Title: "they run", Findings: finding.List{f}},
		{Name: "b", Group: "Webhooks", Title: "they are few"},
		{Name: "c", Group: "Agents", Title: "they start", NoEvidence: "there are none"},
	})

	var page strings.Builder
	require.NoError(t, r.WriteMarkdown(&page))
	return page.String()
}

func TestMarkdown(t *testing.T) {
	page := markdownOf(t, podWebhook("Validating", "v")+podWebhook("Mutating", "b")+podWebhook("Mutating", "a"))

	for _, want := range []string{
		"# helm kagenti audit\n\n**1 error, 0 warnings, 0 info, 0 skipped**\n",
		"| Time | 2030-06-01T00:00:00Z |\n| Plugin | `1.2.3` |\n",
		"**Cause:** it is down\n\n**Fix:** start it\n\n```sh\nkubectl get pods\n```\n",
		"| Webhooks | they run | ✗ error | `down` |\n| Webhooks | they are few | ✓ passed |  |\n",
		"| Agents | they start | - nothing to check | there are none |\n",
		`  request --> mutating1["a/hook<br>Fail, 10 s<br>error down"]:::error
  mutating1 --> mutating2["b/hook<br>Fail, 10 s"]
  mutating2 --> builtIn(`,
		`  builtIn --> validating1["v/hook<br>Fail, 10 s"]`,
	} {
		assert.Contains(t, page, want)
	}
}

func TestANameStaysTextInTheDiagram(t *testing.T) {
	const name = "1. a\"] --> b; click b \"u\" %%{init}%% <img> `c` **d** #35; www.e.example $$x$$ fa:fa-user ```\n\x1b"

	page := markdownOf(t, podWebhook("Mutating", name))

	label := regexp.MustCompile(`mutating1\["(.*?)/hook<br>`).FindStringSubmatch(page)
	require.NotNil(t, label, page)
	assert.Regexp(t, `^([a-z0-9 .-]|#\d+;)*$`, label[1])
	assert.NotContains(t, label[1], "www.")
	decoded := html.UnescapeString(regexp.MustCompile(`#\d+;`).ReplaceAllString(label[1], "&$0"))
	assert.Equal(t, report.Escape(name), decoded)
	assert.NotContains(t, page, "\x1b")
}

func TestALongChainShowsTheFaultyWebhooksAndCountsTheOthers(t *testing.T) {
	var manifest strings.Builder
	for i := range 200 {
		manifest.WriteString(podWebhook("Mutating", fmt.Sprintf("w%03d", i)))
	}

	page := markdownOf(t, manifest.String())

	assert.Contains(t, page, `:::error
  mutating1 --> mutating2["#49;99 more webhooks"]`)
}
