package validate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/typos"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// schema is the part of values.schema.json that says which keys exist.
type schema struct {
	Ref                  string             `json:"$ref"`
	AllOf                []*schema          `json:"allOf"`
	Definitions          map[string]*schema `json:"definitions"`
	Properties           map[string]*schema `json:"properties"`
	Items                *schema            `json:"items"`
	AdditionalProperties json.RawMessage    `json:"additionalProperties"`
	PropertyNames        struct {
		Enum []string `json:"enum"`
	} `json:"propertyNames"`
	// Deprecated marks a key of the earlier chart, and Description then says why it has no effect.
	// On another key, Description is advice for when it is wrong.
	Deprecated  bool     `json:"deprecated"`
	Description string   `json:"description"`
	Examples    []string `json:"examples"`
}

func (s *schema) resolve(node *schema) *schema {
	switch {
	case node == nil:
		return new(schema)
	case len(node.AllOf) > 0:
		return s.resolve(node.AllOf[0])
	case node.Ref != "":
		return s.resolve(s.Definitions[strings.TrimPrefix(node.Ref, "#/definitions/")])
	}
	return node
}

// keys lists the keys that are allowed, or nil when any is.
func (s *schema) keys() []string {
	if string(s.AdditionalProperties) == "false" {
		return slices.Sorted(maps.Keys(s.Properties))
	}
	return s.PropertyNames.Enum
}

func (s *schema) at(path []string) *schema {
	node := s
	for _, step := range path {
		if node.Items != nil {
			node = s.resolve(node.Items)
		} else {
			node = s.resolve(node.Properties[step])
		}
	}
	return node
}

// placesOf finds where else a key would be valid.
func (s *schema) placesOf(key string, node *schema, path string) (places []string) {
	if slices.Contains(node.PropertyNames.Enum, key) {
		places = append(places, path+key)
	}
	for _, name := range slices.Sorted(maps.Keys(node.Properties)) {
		if name == key {
			places = append(places, path+name)
		}
		places = append(places, s.placesOf(key, s.resolve(node.Properties[name]), path+name+".")...)
	}
	return places
}

// checkSchema reports what Helm would reject, and drops it so that the later checks can run.
func (c *checker) checkSchema() error {
	root := new(schema)
	if err := json.Unmarshal(c.Chart.Schema, root); err != nil {
		return fmt.Errorf("cannot read the chart's values.schema.json: %w", err)
	}
	c.checkKeys(root, root, c.User, nil)

	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(c.Chart.Schema))
	if err != nil {
		return err
	}
	const name = "file:///values.schema.json"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, document); err != nil {
		return err
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return err
	}
	merged, err := c.Merged()
	if err != nil {
		return err
	}
	if failure, failed := errors.AsType[*jsonschema.ValidationError](compiled.Validate(merged.AsMap())); failed {
		c.reportFailure(root, merged.AsMap(), failure)
	}
	return nil
}

func (c *checker) checkKeys(root, node *schema, value any, path []string) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			c.checkKeys(root, root.resolve(node.Items), item, append(slices.Clip(path), strconv.Itoa(i)))
		}
	case values.Tree:
		allowed := node.keys()
		for key, child := range value {
			here := append(slices.Clip(path), key)
			switch property := node.Properties[key]; {
			case allowed != nil && !slices.Contains(allowed, key):
				c.found.Add(finding.Finding{
					Code:     finding.UnknownValue,
					Severity: finding.Error,
					Subject:  c.Subject(here...),
					Message:  "the chart has no such key",
					Fix:      suggestKey(root, allowed, key, child),
				})
				delete(value, key)
			case property != nil:
				if property.Deprecated {
					c.found.Add(finding.Finding{
						Code:     finding.NoEffect,
						Severity: finding.Info,
						Subject:  c.Subject(here...),
						Message:  fmt.Sprintf("it has no effect: %s", property.Description),
						Fix:      "remove it",
					})
				}
				c.checkKeys(root, root.resolve(property), child, here)
			}
		}
	}
}

func suggestKey(root *schema, allowed []string, key string, value any) string {
	if nearest := typos.Suggest(key, allowed); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	if slices.Contains(allowed, "matchLabels") {
		return "put it under matchLabels"
	}
	if places := root.placesOf(key, root, ""); len(places) > 0 && len(places) <= 3 {
		return "did you mean " + strings.Join(places, " or ") + "? Check the indentation"
	}
	if _, nested := value.(values.Tree); nested && strings.Contains(key, "webhook") {
		return "for an umbrella chart's values, add --values-key " + key
	}
	if strings.Contains(key, ".") {
		return "nest the keys; dots separate them only in --set"
	}
	return "remove it; the keys here are " + strings.Join(allowed, ", ")
}

func (c *checker) reportFailure(root *schema, merged values.Tree, failure *jsonschema.ValidationError) {
	for _, cause := range failure.Causes {
		c.reportFailure(root, merged, cause)
	}
	if len(failure.Causes) > 0 {
		return
	}
	path := failure.InstanceLocation
	value, _ := values.Get(merged, path)
	written, _ := json.Marshal(value) // it was read from YAML or a flag
	cause, fix := failure.ErrorKind.LocalizedString(message.NewPrinter(language.English)), "correct it"
	switch failed := failure.ErrorKind.(type) {
	case *kind.Required:
		for _, key := range failed.Missing {
			here := append(slices.Clip(path), key)
			c.found.Add(finding.Finding{
				Code:     finding.InvalidValue,
				Severity: finding.Error,
				Subject:  c.Subject(here...),
				Message:  "it is required, and is missing or null",
				Fix:      cmp.Or(root.at(here).Description, "give it a value"),
			})
			c.Drop(here)
		}
		return
	case *kind.Enum:
		var allowed []string
		for _, option := range failed.Want {
			allowed = append(allowed, fmt.Sprint(option))
		}
		cause, fix = fmt.Sprintf("%.80s is not allowed", written), fmt.Sprintf("use one of %q", allowed)
		if nearest := typos.Suggest(fmt.Sprint(value), allowed); nearest != "" {
			fix = "did you mean " + nearest + "?"
		}
	case *kind.Type:
		cause, fix = fmt.Sprintf("%.80s has type %s; expected %s", written, failed.Got, strings.Join(failed.Want, " or ")), suggestType(failed)
	case *kind.Pattern:
		cause, fix = fmt.Sprintf("%.80s has the wrong form", written), "make it match "+failed.Want
		if examples := root.at(path).Examples; len(examples) > 0 {
			fix = strings.TrimSuffix("write it like "+strings.Join(examples, " or ")+"; "+root.at(path).Description, "; ")
		}
	case *kind.Minimum:
		cause, fix = fmt.Sprintf("%s is too small", written), "use at least "+failed.Want.RatString()
	case *kind.Maximum:
		cause, fix = fmt.Sprintf("%s is too large", written), "use at most "+failed.Want.RatString()
	}
	c.found.Add(finding.Finding{
		Code:     finding.InvalidValue,
		Severity: finding.Error,
		Subject:  c.Subject(path...),
		Message:  cause,
		Fix:      fix,
	})
	c.Drop(path)
}

func suggestType(failed *kind.Type) string {
	switch {
	case slices.Contains(failed.Want, "string") && (failed.Got == "boolean" || failed.Got == "number"):
		return "quote it, or use --set-string"
	case failed.Got == "string" && (failed.Want[0] == "boolean" || failed.Want[0] == "integer"):
		return "write a bare " + failed.Want[0] + ", without quotes or a unit"
	case failed.Want[0] == "array":
		return "write a list, as in [a, b]"
	}
	return "see this key in the chart's values.yaml"
}
