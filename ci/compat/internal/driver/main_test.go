package main

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/compat/internal/driver/protocol"
)

const agentPod = `{
	"metadata": {
		"labels": {"kagenti.io/type": "agent"},
		"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "weather", "controller": true}]
	},
	"spec": {"containers": [{"name": "app", "image": "app"}]}
}`

const agentRuntime = `{
	"metadata": {"name": "tracing"},
	"spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "weather"}}
}`

func TestRun(t *testing.T) {
	const createAccounts = "{identity: {createServiceAccounts: true}}"
	const mirrorGit = `{mirror: {namespaces: [a], git: {rules: [{from: github.com, to: "https://git.example"}]}}}`
	tests := []struct {
		name  string
		input protocol.Case
		// want holds a part of the JSON of some of the result's fields.
		want map[string]string
	}{
		{
			name: "a Pod is injected, and then sent again",
			input: protocol.Case{
				Config:        createAccounts,
				Pod:           json.RawMessage(agentPod),
				Owner:         protocol.Owner{Found: true},
				Account:       protocol.AccountReady,
				AgentRuntimes: []json.RawMessage{json.RawMessage(agentRuntime)},
			},
			want: map[string]string{
				"inject.outcome":        "injected",
				"inject.status":         `"agentRuntime":"tracing"`,
				"inject.serviceAccount": "weather",
				protocol.FieldFinalPod:  `"name":"envoy-proxy"`,
				"secondCall.outcome":    "unchanged",
			},
		},
		{
			name: "the ServiceAccount is taken",
			input: protocol.Case{
				Config:  createAccounts,
				Pod:     json.RawMessage(agentPod),
				Owner:   protocol.Owner{Found: true},
				Account: protocol.AccountTaken,
			},
			want: map[string]string{"inject.warnings": "[service-account-taken]"},
		},
		{
			name:  "the owner cannot be read",
			input: protocol.Case{Config: "{}", Pod: json.RawMessage(agentPod), Owner: protocol.Owner{Error: "timeout"}},
			want:  map[string]string{"inject.error": "timeout"},
		},
		{
			name: "a GitRepository is mirrored",
			input: protocol.Case{
				Config:        mirrorGit,
				Namespace:     "a",
				GitRepository: json.RawMessage(`{"metadata": {}, "spec": {"url": "https://github.com/app"}}`),
			},
			want: map[string]string{"mirrorGit.object": "https://git.example/app"},
		},
		{
			name:  "the configuration is invalid",
			input: protocol.Case{Config: "{fsGroup: -1}"},
			want:  map[string]string{"config.problems": `"Path":"fsGroup"`},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			test.input.Gates = "{}"
			var input, output bytes.Buffer
			require.NoError(t, json.NewEncoder(&input).Encode(test.input))

			require.NoError(t, run(&input, &output))

			var result protocol.Result
			require.NoError(t, json.Unmarshal(output.Bytes(), &result))
			for field, part := range test.want {
				assert.Contains(t, string(result[field]), part, field)
			}
		})
	}
}
