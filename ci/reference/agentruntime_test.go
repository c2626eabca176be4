package main

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func crdWithSpec(schema string) fstest.MapFS {
	crd := "spec: {versions: [{schema: {openAPIV3Schema: {properties: {spec: " + schema + "}}}}]}"
	return fstest.MapFS{crdFile: {Data: []byte(crd)}}
}

func TestAgentRuntimePage(t *testing.T) {
	page, err := agentRuntimePage(crdWithSpec(`{required: [target], properties: {
		target: {type: object, description: "The\ntarget.\n\nThis is for kubectl explain.", properties: {
			name: {type: string, description: Its name.}}},
		rules: {type: array, description: The rules., items: {type: object, properties: {
			scopes: {type: array, description: Its scopes., items: {type: string}}}}}}}`))
	require.NoError(t, err)

	assert.Contains(t, page, "|---|\n"+
		"| `rules` | []object | The rules. |\n"+
		"| `rules[].scopes` | []string | Its scopes. |\n"+
		"| `target` | object, required | The target. |\n"+
		"| `target.name` | string | Its name. |\n")
}

func TestAgentRuntimePageRejectsAFieldWithNoDescription(t *testing.T) {
	_, err := agentRuntimePage(crdWithSpec("{properties: {size: {type: integer}}}"))
	assert.ErrorContains(t, err, "spec.size has no description")
}
