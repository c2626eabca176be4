package agents_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
)

func TestOurKeysOnANamespaceHaveNoEffect(t *testing.T) {
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: team1,
		labels: {kagenti.io/inject: disabled, kagenti-enabled: "true", kagenti.io/team: a},
		annotations: {kagenti.io/capture: port}}}`
	messages := func(objects ...string) []string {
		var texts []string
		for _, f := range agents.Typos(agentstest.Files(t, objects...)) {
			assert.Contains(t, f.Fix, "defaults.overrides")
			texts = append(texts, strings.Fields(f.Message)[0])
		}
		return texts
	}
	assert.Equal(t, []string{"kagenti.io/capture", "kagenti.io/inject"}, messages(namespace))

	selectsByIt := agentstest.Webhook("namespaceSelector: {matchLabels: {kagenti.io/inject: enabled}}")
	assert.Equal(t, []string{"kagenti.io/capture"}, messages(namespace, selectsByIt))
}
