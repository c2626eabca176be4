package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

var endpointVariables = []any{names.EndpointVariable, names.TracesEndpointVariable}

// checkTracing finds the OTLP endpoints that the webhook would warn about on every Pod.
func (c *checker) checkTracing() {
	c.checkTraceEndpoint()

	addons, _ := values.Get(c.values.User, []string{"defaults", "addons"})
	for addonIndex, addon := range mappingsIn(addons) {
		for variableIndex, variable := range mappingsIn(addon["env"]) {
			endpoint, _ := variable["value"].(string)
			// A reference at the start may expand to a scheme.
			if !slices.Contains(endpointVariables, variable["name"]) || strings.HasPrefix(endpoint, "$(") {
				continue
			}
			path := []string{"defaults", "addons", strconv.Itoa(addonIndex), "env", strconv.Itoa(variableIndex)}
			c.checkScheme(endpoint, c.values.Subject(path...))
		}
	}
}

func (c *checker) checkTraceEndpoint() {
	key := cmp.Or(c.override, "defaults") + ".trace.endpoint"
	value, _ := values.Get(c.values.User, strings.Split(key, "."))
	configured, _ := value.(string)
	c.checkScheme(configured, c.values.Subject(strings.Split(key, ".")...))
}

// mappingsIn returns the items of a list, with nil for each one that is not a mapping.
func mappingsIn(list any) []values.Tree {
	items, _ := list.([]any)
	mappings := make([]values.Tree, len(items))
	for i, item := range items {
		mappings[i], _ = item.(values.Tree)
	}
	return mappings
}

func (c *checker) checkScheme(endpoint string, subject finding.Subject) {
	if endpoint == "" || strings.Contains(endpoint, "://") || strings.HasPrefix(endpoint, "unix:") {
		return
	}
	c.findings.Add(finding.New(codes.EndpointWithoutScheme, subject,
		fmt.Sprintf("the OTLP endpoint %.60q has no scheme, so exporters may reject it", endpoint)).
		WithFix("start it with http:// or https://"))
}
