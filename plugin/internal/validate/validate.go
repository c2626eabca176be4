// Package validate finds what is wrong with a set of Helm values, without a cluster.
package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
)

// Result holds the findings and what the values would install.
// Webhooks, Config and Gates may be nil when a finding is an error.
type Result struct {
	Findings finding.List
	Webhooks []*webhooks.Webhook
	Config   *config.Config
	Gates    *config.Gates
	// GuardSeverity is the severity of an image outside the mirror, or empty when the guard does not check images.
	GuardSeverity finding.Severity
}

// Values reports every problem at once. It removes the invalid keys from v, so that the later checks
// see the chart's defaults in their place.
func Values(v *values.Values, namespace string) (Result, error) {
	schema, err := parseSchema(v.Chart.Schema)
	if err != nil {
		return Result{}, err
	}
	c := newChecker(v, schema)
	if err := c.checkValues(); err != nil {
		return Result{}, err
	}

	result := Result{GuardSeverity: c.settings.mirrorSeverity()}
	if objects, ok := c.render(namespace); ok {
		result.Config, result.Gates = c.checkServerConfig(objects)
		result.Webhooks = c.checkWebhooks(objects)
	}
	if result.Config != nil {
		c.checkPlainAgent(inject.New(result.Config, result.Gates))
	}
	if result.Config == nil && rejectsDefaultsOf(v.Chart, namespace) {
		return Result{}, fmt.Errorf("this plugin cannot read the configuration that chart %s writes; "+
			"use the plugin that came with that chart", v.Chart.Metadata.Version)
	}
	result.Findings = c.findings.Sorted()
	return result, nil
}

// checker collects the findings for one set of values.
type checker struct {
	values *values.Values
	schema *chartSchema
	// settings is filled in once the values meet the schema.
	settings settings
	findings finding.List
	// override is the key of the override whose settings these are, or empty for the defaults.
	override string
}

func newChecker(v *values.Values, schema *chartSchema) *checker {
	return &checker{values: v, schema: schema, findings: v.Problems}
}

// checkValues runs the checks that do not need the rendered chart.
func (c *checker) checkValues() error {
	c.checkKeys(c.schema.root, c.values.User, nil)
	if err := c.checkConstraints(); err != nil {
		return err
	}

	var err error
	c.settings, err = readSettings(c.values)
	if err != nil {
		return err
	}

	c.checkCertificates()
	c.checkDeployment()
	c.checkAvailability()
	c.checkImages()
	c.checkTokenIssuer()
	c.checkOpenPaths()
	c.checkTracing()
	c.checkUnused()
	return c.checkOverrides()
}

// subject names a key that is given as a dotted path.
func (c *checker) subject(key string) finding.Subject {
	if inOverride, isSet := c.keyInOverride(key); isSet {
		key = inOverride
	}
	path := strings.Split(key, ".")
	return c.values.Subject(path...)
}

// hasFindingAbout reports whether an earlier check has reported the dotted key.
func (c *checker) hasFindingAbout(key string) bool {
	object := c.subject(key).Object
	return slices.ContainsFunc(c.findings, func(f finding.Finding) bool {
		return f.Object == object
	})
}
