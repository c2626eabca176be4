package compat

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBreakingChanges(t *testing.T) {
	released := inventory{"kept": "1", "changed": "1", "removed": ""}
	current := inventory{"kept": "1", "changed": "2", "added": "1"}
	assert.Equal(t, []string{"changed changed from [1] to [2]", "removed is gone"}, breakingChanges(released, current))
}

func TestValuesInventory(t *testing.T) {
	keys, err := valuesInventory([]byte(`{webhook: {port: 9443, url: "", annotations: {}}, names: [a], group: null}`))
	require.NoError(t, err)
	assert.Equal(t, inventory{
		"webhook":             "a section",
		"webhook.port":        "9443",
		"webhook.url":         `""`,
		"webhook.annotations": "{}",
		"names":               `["a"]`,
		"group":               "null",
	}, keys)
}

func TestSchemaInventory(t *testing.T) {
	t.Run("follows references, lists and enums", func(t *testing.T) {
		keys, err := schemaInventory([]byte(`{
			"definitions": {"toggle": {"properties": {"enabled": {"type": "boolean"}}}},
			"properties": {
				"guard": {"allOf": [{"$ref": "#/definitions/toggle"}]},
				"rules": {"items": {"properties": {"action": {"enum": ["deny", "warn"]}}}}
			}}`))
		require.NoError(t, err)
		assert.Equal(t, inventory{
			"guard":               "",
			"guard.enabled":       "",
			"rules":               "",
			"rules[].action":      "",
			"rules[].action=deny": "",
			"rules[].action=warn": "",
		}, keys)
	})
	t.Run("rejects a reference to nothing", func(t *testing.T) {
		_, err := schemaInventory([]byte(`{"properties": {"guard": {"$ref": "#/definitions/toggle"}}}`))
		assert.EqualError(t, err, "guard refers to #/definitions/toggle, which is not defined")
	})
}

const serverHelp = "Usage of server:\n" +
	"  -ca-overlap duration\n    \thow long (default 10m0s)\n" +
	"  -config-path file\n    \tthe file (default: built in)\n" +
	"  -self-test\n    \tcall the webhook\n"

const pluginHelp = `Examples:
  helm kagenti doctor --fail-on warning

Available Commands:
  audit       List every webhook
  doctor      Check the install

Flags:
      --no-canary          do not send a Pod
  -o, --output text|json   the format (default text)

Global Flags:
      --kubeconfig string   path to the file
`

func TestFlagInventory(t *testing.T) {
	t.Run("server", func(t *testing.T) {
		assert.Equal(t, inventory{
			"server":               "",
			"server --ca-overlap":  "takes a value, default 10m0s",
			"server --config-path": "takes a value",
			"server --self-test":   "boolean",
		}, flagInventory("server", serverHelp, serverFlag))
	})
	t.Run("plugin", func(t *testing.T) {
		assert.Equal(t, inventory{
			"plugin":               "",
			"plugin --no-canary":   "boolean",
			"plugin --output":      "takes a value, default text",
			"plugin --output=text": "",
			"plugin --output=json": "",
			"plugin -o":            "--output",
			"plugin --kubeconfig":  "takes a value",
		}, flagInventory("plugin", pluginHelp, pluginFlag))
	})
}

func TestSubcommands(t *testing.T) {
	assert.Equal(t, []string{"audit", "doctor"}, subcommands(pluginHelp))
	assert.Empty(t, subcommands(serverHelp))
}
