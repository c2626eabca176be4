package validate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// checkKeys reports the unknown keys in the user's value at a path, which node describes.
// It removes the unknown keys, so that the later checks can run.
func (c *checker) checkKeys(node *schemaNode, value any, path []string) {
	switch value := value.(type) {
	case []any:
		itemNode := c.schema.resolve(node.Items)
		for i, item := range value {
			c.checkKeys(itemNode, item, childPath(path, strconv.Itoa(i)))
		}
	case values.Tree:
		c.checkMappingKeys(node, value, path)
	}
}

func (c *checker) checkMappingKeys(node *schemaNode, mapping values.Tree, path []string) {
	allowed := node.allowedKeys()
	respelled := values.Tree{}
	for key, value := range mapping {
		keyPath := childPath(path, key)
		if allowed != nil && !slices.Contains(allowed, key) {
			f := finding.New(codes.UnknownValue, c.values.Subject(keyPath...), "the chart has no such key").
				WithFix(c.fixForUnknownKey(key, value, allowed))
			if removal := c.schema.removalOf(key, node); removal != nil {
				f.Message = "the chart no longer has this key"
				f.Fix = fmt.Sprint("it must be ", removal)
			}
			c.findings.Add(f)
			delete(mapping, key)
			// Without its value, a route would be reported again for lacking it.
			if chartKey, chartValue := fromProxySpelling(key, value, allowed); chartKey != "" {
				respelled[chartKey] = chartValue
			}
			continue
		}

		c.checkKeys(c.schema.resolve(node.Properties[key]), value, keyPath)
	}
	for key, value := range respelled {
		if _, isSet := mapping[key]; !isSet {
			mapping[key] = value
		}
	}
}

// fromProxySpelling translates a key of the proxy's own files, such as routes.yaml, and its value.
// The key that it returns is empty if the chart has no equivalent here.
func fromProxySpelling(key string, value any, allowed []string) (chartKey string, chartValue any) {
	isTrue, _ := value.(bool)
	if key == "passthrough" && isTrue && slices.Contains(allowed, "targetAudience") {
		return "action", "passthrough"
	}
	if !strings.Contains(key, "_") {
		return "", nil
	}
	joined := strings.ReplaceAll(key, "_", "")
	for _, candidate := range allowed {
		if strings.EqualFold(candidate, joined) {
			return candidate, value
		}
	}
	return "", nil
}

// runtimeForms are the keys of an AgentRuntime's auth that the values write otherwise. sibling tells the place.
// The general advice, to remove such a key or to use its namesake, would let more callers in.
var runtimeForms = map[string]struct{ sibling, fix string }{
	"inbound":     {"routes", "move its fields up one level, directly under auth"},
	"outbound":    {"routes", "write routes, each with host and targetAudience"},
	"destination": {"targetAudience", "write host directly in the route"},
	"audiences":   {"targetAudience", "write targetAudience"},
	"audience":    {"targetAudience", "write targetAudience"},
	"scopes":      {"targetAudience", "write tokenScopes"},
}

// maxSuggestedPaths is how many other places for a key are still a useful suggestion.
const maxSuggestedPaths = 3

// fixForUnknownKey returns the fix for the most likely reason that a key is not among the allowed ones.
func (c *checker) fixForUnknownKey(key string, value any, allowed []string) string {
	if form, isKnown := runtimeForms[key]; isKnown && slices.Contains(allowed, form.sibling) {
		return "that is an AgentRuntime's form; here, " + form.fix
	}
	chartKey, chartValue := fromProxySpelling(key, value, allowed)
	if chartKey == "action" {
		return fmt.Sprintf("write action: %v", chartValue)
	}
	if chartKey != "" {
		return "did you mean " + chartKey + "? The chart's keys are in camelCase"
	}

	nearest := typos.Suggest(key, allowed)
	if nearest != "" {
		return "did you mean " + nearest + "?"
	}
	if slices.Contains(allowed, "matchLabels") {
		return "put it under matchLabels"
	}

	otherPaths := c.schema.pathsOfKey(key, c.schema.root, "")
	if len(otherPaths) > 0 && len(otherPaths) <= maxSuggestedPaths {
		return "did you mean " + strings.Join(otherPaths, " or ") + "? Check the indentation"
	}

	_, isMapping := value.(values.Tree)
	if isMapping && strings.Contains(key, "webhook") {
		return "for an umbrella chart's values, add --values-key " + key
	}
	if strings.Contains(key, ".") {
		return "nest the keys; dots separate them only in --set"
	}
	return "remove it; the keys here are " + strings.Join(allowed, ", ")
}

// childPath returns a copy of path with one more step.
func childPath(path []string, step string) []string {
	return append(slices.Clip(path), step)
}
