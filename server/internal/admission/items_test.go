package admission

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

func TestCountItems(t *testing.T) {
	tests := []struct {
		name     string
		document string
		want     itemCount
	}{
		{name: "list", document: `[{},null,1]`, want: itemCount{total: 2, largest: 3}},
		{name: "nested", document: `{"a":[1,2,3],"b":[1,2]}`, want: itemCount{total: 4, largest: 3}},
		{name: "commas in strings", document: `["a,\",[","\\",1]`, want: itemCount{total: 2, largest: 3}},
		{name: "env", document: `{"env":[{"a":1,"b":2},{},{}]}`, want: itemCount{total: 3, largest: 3}},
		{name: "args", document: `{"args":["a","b","c"],"b":[1,2]}`, want: itemCount{total: 2, largest: 2}},
		{name: "args as a value", document: `["args",[1,2,3]]`, want: itemCount{total: 3, largest: 3}},
		{name: "managedFields", document: `{"managedFields":[{"a":1,"b":2},{}]}`, want: itemCount{largest: 1}},
		{name: "unbalanced", document: `]],,`},
		{name: "unfinished string", document: `["a\`},
		{name: "deep", document: strings.Repeat("[", 100) + ","},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, countItems([]byte(test.document)))
		})
	}
}

func TestTooManyItemsAreRefusedBeforeDecoding(t *testing.T) {
	emptyItems := func(count int) string { return "[" + strings.Repeat("{},", count-1) + "{}]" }
	fullContainer := `{"volumeMounts":` + emptyItems(maxCollectionItems) + `},`
	tests := []struct {
		name       string
		containers string
		want       string
	}{
		{name: "one list", containers: emptyItems(5001), want: "a list or map of 5001 items, and the limit is 5000"},
		{name: "all lists", containers: "[" + strings.Repeat(fullContainer, 11) + "{}]", want: "over 50000 items"},
		{name: "variables", containers: `[{"env":` + emptyItems(5001) + `}]`, want: "a list or map of 5001 items"},
	}
	for _, test := range tests {
		for _, path := range []string{names.InjectPath, mirrorImagesPath, mirrorGitPath} {
			t.Run(test.name+path, func(t *testing.T) {
				var log bytes.Buffer
				handler := newTestHandler(t, "{}", &fakeCluster{}, &log)

				response := decodeResponse(t, post(handler, path, reviewWith(`[{"name":"app"}]`, test.containers)))

				require.False(t, response.Allowed)
				assert.Contains(t, response.Result.Message, test.want)
				want := logLine{Level: "WARN", UID: "u1", Result: "refused", Code: "too-many-items"}
				assert.Equal(t, want, onlyLogLine(t, &log))
			})
		}
	}
}

// reviewWithVariables returns the review of an agent whose containers each have that many variables.
func reviewWithVariables(containerCount, variableCount int) string {
	env := slices.Repeat([]string{`{"name":"SETTING","value":"some value"}`}, variableCount)
	var containers []string
	for i := range containerCount {
		containers = append(containers, fmt.Sprintf(`{"name":"app-%d","env":[%s]}`, i, strings.Join(env, ",")))
	}
	return reviewWith(`{"name":"app"}`, strings.Join(containers, ","))
}

func TestRealisticLargePodsAreAdmitted(t *testing.T) {
	manyFields := `"managedFields":[` + strings.Repeat(`{"a":{},"b":{}},`, maxTotalItems) + `{}]`
	reviews := map[string]string{
		"many containers": reviewWithVariables(200, 100),
		"many variables":  reviewWithVariables(1, maxCollectionItems),
		"many arguments":  reviewWith(`"app"`, `"app","args":[`+strings.Repeat(`"a",`, maxTotalItems)+`"a"]`),
		"managedFields":   reviewWith(`"name":"p"`, `"name":"p",`+manyFields),
		"commas in text":  reviewWith(`"name":"p"`, `"annotations":{"a":"`+strings.Repeat(",", 2*maxTotalItems)+`"}`),
	}
	for name, review := range reviews {
		t.Run(name, func(t *testing.T) {
			response := decodeResponse(t, post(newTestHandler(t, "{}", &fakeCluster{}, io.Discard), names.InjectPath, review))

			assert.True(t, response.Allowed, response.Result)
			assert.NotEmpty(t, response.Patch)
		})
	}
}
