// Package validate finds what is wrong with a set of Helm values, without a cluster.
package validate

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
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

// fixServerConfig is the fix for a setting that the server itself rejects.
const fixServerConfig = "correct it; the server would not start"

// render returns the chart's objects, or reports why it cannot and returns false.
func (c *checker) render(namespace string) ([]manifests.Object, bool) {
	render := c.values.Render
	if c.findings.Has(finding.Error) {
		// The chart's own validation would stop at an error that is reported already, and hide the rest.
		render = c.values.RenderWithoutValidation
	}

	objects, renderErr := render(namespace)
	if renderErr == nil {
		return objects, true
	}
	// The chart repeats some of the server's checks. Leave those to the server, which reports them all, by key.
	if unchecked, err := c.values.RenderWithoutValidation(namespace); err == nil {
		if _, err := config.Parse(configMapFile(unchecked, "config.yaml")); err != nil {
			return unchecked, true
		}
	}
	c.findings.Add(finding.New(codes.RenderFailed, finding.Subject{Object: "values"}, renderErr.Error()).
		WithFix("correct the value that it names"))
	return nil, false
}

// checkServerConfig runs the server's own parsers on the rendered ConfigMaps, so that what passes here
// also starts there. It returns nil for both when either is invalid.
func (c *checker) checkServerConfig(objects []manifests.Object) (*config.Config, *config.Gates) {
	parsed, configErr := config.Parse(configMapFile(objects, "config.yaml"))
	c.reportConfigProblems("defaults", configErr)

	gates, gatesErr := config.ParseGates(configMapFile(objects, "feature-gates.yaml"))
	c.reportConfigProblems("featureGates", gatesErr)

	if configErr != nil || gatesErr != nil {
		return nil, nil
	}
	return parsed, gates
}

// rejectsDefaultsOf reports whether the engine rejects what a chart renders with no values. The chart is then of
// another version, and the engine's verdict says nothing about that chart's server.
func rejectsDefaultsOf(c *chart.Chart, namespace string) bool {
	defaults := &checker{values: &values.Values{Chart: c}}
	objects, err := defaults.values.RenderWithoutValidation(namespace)
	if err != nil {
		return false
	}
	parsed, _ := defaults.checkServerConfig(objects)
	return parsed == nil
}

// configMapFile returns a file from the first ConfigMap that has it, or nil.
func configMapFile(objects []manifests.Object, name string) []byte {
	for _, object := range objects {
		if text, found := object.Field("data", name).(string); found {
			return []byte(text)
		}
	}
	return nil
}

// reportConfigProblems reports a parser's problems under the values key from which its file is rendered.
func (c *checker) reportConfigProblems(key string, err error) {
	problems, _ := errors.AsType[problem.Problems](err)
	for _, each := range problems {
		path := strings.FieldsFunc(key+"."+each.Path, isPathSeparator)
		if each.Path == "chartImage" {
			// The chart writes it from these values.
			path = []string{"image"}
		}
		c.findings.Add(finding.New(codes.InvalidConfig, c.values.Subject(path...), each.Message).WithFix(fixServerConfig))
	}
}

// isPathSeparator matches the punctuation of a path such as addons[0].name.
func isPathSeparator(r rune) bool {
	return r == '.' || r == '[' || r == ']'
}

// checkWebhooks returns the rendered webhooks. It compiles their selectors and match conditions,
// as the API server will.
func (c *checker) checkWebhooks(objects []manifests.Object) []*webhooks.Webhook {
	rendered := webhooks.From(objects, &c.findings)
	for _, webhook := range rendered {
		for _, cause := range webhook.Invalid {
			c.reportInvalidExpression("webhook", cause)
		}
		for _, err := range webhook.ConditionErrors() {
			oneLine := strings.Join(strings.Fields(err.Error()), " ")
			c.reportInvalidExpression("webhook.matchConditions", oneLine)
		}
	}
	return rendered
}

func (c *checker) reportInvalidExpression(key, cause string) {
	c.findings.Add(finding.New(codes.InvalidWebhook, c.subject(key), cause).WithFix("correct that expression"))
}
