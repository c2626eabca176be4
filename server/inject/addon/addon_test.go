package addon

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

func validated(t *testing.T, list string) ([]Addon, problem.Problems) {
	t.Helper()
	var addons []Addon
	require.NoError(t, yaml.UnmarshalStrict([]byte(list), &addons))
	var problems problem.Problems
	Validate(addons, problem.Root(&problems).Child("addons"))
	return addons, problems
}

func TestAddonsThatCannotWork(t *testing.T) {
	for fields, want := range map[string]string{
		"namespaces: [Team]":                                         `addons[0].namespaces: "Team" is not valid`,
		"annotations: {'a\"b': c}":                                   "is not valid",
		"annotations: {kagenti.io/injection-status: x}":              "is written by the webhook",
		"nodeSelector: {a: 'b c'}":                                   "is not valid",
		"tolerations: [{key: a, effect: Never}]":                     "is not NoSchedule",
		"tolerations: [{key: a, operator: Near}]":                    "is not Equal, Exists, Gt or Lt",
		"tolerations: [{key: a, operator: Gt, value: high}]":         "a whole number",
		"tolerations: [{operator: Exists, value: a}]":                "Exists takes no value",
		"tolerations: [{key: a, tolerationSeconds: 1}]":              "needs NoExecute",
		"volumes: [{name: v}]":                                       "needs exactly one source",
		"volumes: [{name: kagenti-authbridge-config, emptyDir: {}}]": "belongs to the proxy",
		"containers: [app, authbridge-proxy]":                        "addons[0].containers[1]: authbridge-proxy belongs to the proxy",
		"containers: [proxy-init]":                                   "proxy-init belongs to the proxy",
		"annotations: {kagenti.io/authbridge-config: x}":             "is written by the webhook",
		"volumeMounts: [{name: v, mountPath: /v}]":                   `has no volume "v"`,
		"env: [{name: A, value: a, valueFrom: {}}]":                  "not both",
		"sidecars: [{name: proxy-init, image: x}]":                   "addons[0].sidecars[0].name: proxy-init is taken",
		"sidecars: [{name: s, image: X}]":                            "is not an image name",
		"sidecars: [{name: s, image: x, ports: [{}]}]":               "0 is not a port",
		"initContainers: [{name: s, image: x, lifecycle: {}}]":       "list it under sidecars",
		"defaultResources: {requests: {a.io/gpu: 1}}":                "needs a whole number as its limit",
		"defaultResources: {limits: {memory: 512m}}":                 "m means thousandths",
		"defaultResources: {limits: {cpu: -1}}":                      "is negative",
		"defaultResources: {limits: {gpu: 1}}":                       `"gpu" is not cpu`,
	} {
		t.Run(fields, func(t *testing.T) {
			_, problems := validated(t, "[{name: a, selector: {}, "+fields+"}]")
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].String(), want)
		})
	}
}

func TestASelectorIsRequired(t *testing.T) {
	_, problems := validated(t, "[{name: a}]")
	assert.ErrorContains(t, problems, "addons[0].selector: is missing")
}

func TestConflictsBetweenAddons(t *testing.T) {
	const (
		one = ", env: [{name: A, value: '1'}]"
		two = ", env: [{name: A, value: '2'}]"
	)
	tests := []struct {
		name   string
		first  string
		second string
		// want is empty when the two can be used together.
		want string
	}{
		{
			name:   "different values",
			first:  "selector: {}" + one,
			second: "selector: {}" + two,
			want:   "differ on variable A",
		},
		{
			name:   "one name for two containers",
			first:  "selector: {}, sidecars: [{name: s, image: x}]",
			second: "selector: {}, initContainers: [{name: s, image: x}]",
			want:   "differ on container s",
		},
		{name: "the same value", first: "selector: {}" + one, second: "selector: {}" + one},
		{
			name:   "different namespaces",
			first:  "selector: {}, namespaces: [a]" + one,
			second: "selector: {}, namespaces: [b]" + two,
		},
		{
			name:   "different containers",
			first:  "selector: {}, containers: [a]" + one,
			second: "selector: {}, containers: [b]" + two,
		},
		{
			name:   "different label values",
			first:  "selector: {matchLabels: {k: a}}" + one,
			second: "selector: {matchLabels: {k: b}}" + two,
		},
		{
			name:   "a label and its absence",
			first:  "selector: {matchExpressions: [{key: k, operator: Exists}]}" + one,
			second: "selector: {matchExpressions: [{key: k, operator: DoesNotExist}]}" + two,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, problems := validated(t, "[{name: a, "+test.first+"}, {name: b, "+test.second+"}]")
			if test.want == "" {
				assert.Empty(t, problems)
			} else {
				assert.ErrorContains(t, problems, test.want)
			}
		})
	}
}

func TestSelect(t *testing.T) {
	addons, problems := validated(t, `[
		{name: all, selector: {}, annotations: {a: b}},
		{name: gpu, selector: {matchLabels: {gpu: "true"}}, annotations: {a: b}},
		{name: elsewhere, selector: {}, namespaces: [other]}]`)
	require.Empty(t, problems)

	selected := Select(addons, "team1", map[string]string{"gpu": "true"})
	assert.Equal(t, Selected{&addons[0], &addons[1]}, selected)
	assert.Equal(t, "all", selected.Annotating("a", "b"))
	assert.Empty(t, selected.Annotating("a", "the Pod's own"))
}

func TestTheDigestIgnoresWhoIsSelected(t *testing.T) {
	digest := func(fields string) []byte {
		addons, problems := validated(t, "[{name: a, "+fields+"}]")
		require.Empty(t, problems)
		return addons[0].Digest()
	}
	assert.Equal(t, digest("selector: {}"), digest("selector: {matchLabels: {a: b}}, namespaces: [a]"))
	assert.NotEqual(t, digest("selector: {}"), digest("selector: {}, env: [{name: A}]"))
}
