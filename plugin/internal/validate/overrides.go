package validate

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
)

// checkOverrides repeats the checks of the sidecars' settings for each override.
func (c *checker) checkOverrides() error {
	for i, entry := range c.settings.Defaults.Overrides {
		inside := &checker{values: c.values, schema: c.schema, settings: c.settings, override: overrideKey(i)}
		if err := inside.applyOverrides(i); err != nil {
			return err
		}
		inside.checkSidecarImages()
		inside.checkTokenIssuer()
		inside.checkOpenPaths()
		inside.checkRulesAreKept()
		inside.checkTraceEndpoint()
		inside.checkUnusedByProfile()
		c.findings.Add(inside.findings...)
		c.checkNamespacesAreSeen(overrideKey(i)+".namespaces", entry.Namespaces, "remove it from the list")
	}
	return nil
}

func overrideKey(index int) string {
	return "defaults.overrides." + strconv.Itoa(index)
}

// applyOverrides changes the settings to those of the Pods that one override selects:
// it applies that override, after the earlier ones that select all of those Pods too.
func (c *checker) applyOverrides(last int) error {
	defaults := &c.settings.Defaults
	// Decoding would write into the lists that the other checkers share.
	defaults.Auth.OpenPaths = slices.Clone(defaults.Auth.OpenPaths)
	defaults.Images.PullSecrets = slices.Clone(defaults.Images.PullSecrets)
	for i, earlier := range defaults.Overrides[:last+1] {
		if !earlier.covers(defaults.Overrides[last]) {
			continue
		}
		entry, _ := values.Get(c.values.User, []string{"defaults", "overrides", strconv.Itoa(i)})
		encoded, err := json.Marshal(entry)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(encoded, &defaults.overridable); err != nil {
			return err
		}
	}
	return nil
}

func (o override) covers(other override) bool {
	selectsAll := len(o.Selector.MatchLabels)+len(o.Selector.MatchExpressions) == 0
	hasNamespaces := sets.New(o.Namespaces...).HasAll(other.Namespaces...)
	return hasNamespaces && (selectsAll || reflect.DeepEqual(o.Selector, other.Selector))
}

// keyInOverride returns the form that a key under defaults has in the override being checked, if it is set there.
func (c *checker) keyInOverride(key string) (inOverride string, isSet bool) {
	setting, isDefault := strings.CutPrefix(key, "defaults.")
	if c.override == "" || !isDefault {
		return "", false
	}
	inOverride = c.override + "." + setting
	_, isSet = values.Get(c.values.User, strings.Split(inOverride, "."))
	return inOverride, isSet
}

// keyFor returns the key to report for a fault of a key under defaults, which the other keys can cause too.
// An override that sets none of them has only inherited the fault, and isCause is then false.
func (c *checker) keyFor(key string, others ...string) (reported string, isCause bool) {
	if c.override == "" {
		return key, true
	}
	reported, isCause = c.keyInOverride(key)
	for _, other := range others {
		_, isSet := c.keyInOverride(other)
		isCause = isCause || isSet
	}
	return reported, isCause
}
