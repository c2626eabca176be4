package compat

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/compat/internal/driver/protocol"
)

func TestCompareResults(t *testing.T) {
	tests := []struct {
		name       string
		released   string
		current    string
		wantFields []string
	}{
		{name: "equal", released: `{"a":1}`, current: `{"a":1}`},
		{name: "keys in another order", released: `{"a":{"x":1,"y":2}}`, current: `{"a":{"y":2,"x":1}}`},
		{name: "items in another order", released: `{"a":[1,2]}`, current: `{"a":[2,1]}`, wantFields: []string{"a"}},
		{name: "a field is renamed", released: `{"b":1}`, current: `{"a":1}`, wantFields: []string{"a", "b"}},
		{
			name:       "numbers too large for a float",
			released:   `{"a":9007199254740992}`,
			current:    `{"a":9007199254740993}`,
			wantFields: []string{"a"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			var released, current protocol.Result
			require.NoError(t, json.Unmarshal([]byte(test.released), &released))
			require.NoError(t, json.Unmarshal([]byte(test.current), &current))

			var fields []string
			for _, d := range compareResults(protocol.Case{}, released, current) {
				fields = append(fields, d.field)
			}
			assert.Equal(t, test.wantFields, fields)
		})
	}
}

func TestADifferencePrintsAsADiff(t *testing.T) {
	d := difference{
		input:    protocol.Case{Name: "seed 1"},
		field:    "inject.outcome",
		released: "injected",
		current:  "refused",
	}
	want := "seed 1: inject.outcome differs:\n--- released\n+++ current\n@@ -1 +1 @@\n-injected\n+refused\n"
	assert.Equal(t, want, d.String())
}

func TestApplyExceptions(t *testing.T) {
	exceptField := func(field string) exception {
		return exception{
			name:    field,
			reason:  "The released " + field + " is wrong.",
			matches: func(d difference) bool { return d.field == field },
		}
	}
	differences := []difference{{field: "explain"}, {field: "images"}}

	unexpected, unused := applyExceptions(differences, []exception{exceptField("explain"), exceptField("name")})

	assert.Equal(t, []difference{{field: "images"}}, unexpected)
	require.Len(t, unused, 1)
	assert.Equal(t, "name", unused[0].name)
	assert.Equal(t, "The released name is wrong.", unused[0].reason)
}
