// Package validate finds what is wrong with a set of Helm values, without a cluster.
package validate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// Result is the findings and, when none is an error, what the values install.
type Result struct {
	Findings finding.List
	Webhooks []*webhooks.Webhook
	Injector *inject.Injector
	// Enforces is how gravely the guard takes an image outside the mirror, or empty when it does not look.
	Enforces finding.Severity
}

type checker struct {
	*values.Values
	settings
	found finding.List
}

// Values reports every problem at once. It drops the invalid keys from v as it goes.
func Values(v *values.Values, namespace string) (Result, error) {
	c := &checker{Values: v, found: v.Problems}
	if err := c.checkSchema(); err != nil {
		return Result{}, err
	}
	merged, err := v.Merged()
	if err != nil {
		return Result{}, err
	}
	encoded, err := json.Marshal(merged)
	if err == nil {
		err = json.Unmarshal(encoded, &c.settings)
	}
	if err != nil {
		return Result{}, err
	}
	c.checkContradictions()
	c.checkRisks()
	c.checkUnused()

	// The chart's own validation stops at the first fault, so it gets a say only when we found none.
	render := v.Render
	if c.found.Has(finding.Error) {
		render = v.RenderAnyway
	}
	var result Result
	if objects, err := render(namespace); err != nil {
		c.found.Add(finding.Finding{
			Code:     finding.RenderFailed,
			Severity: finding.Error,
			Subject:  finding.Subject{Object: "values"},
			Message:  fmt.Sprintf("%v", err),
			Fix:      "correct the value that it names",
		})
	} else {
		result.Injector = c.checkServerFiles(objects)
		result.Webhooks = webhooks.From(objects, &c.found)
		c.checkWebhooks(result.Webhooks)
	}
	if c.Guard.Enabled && c.Defaults.Mirror.Enforce && c.FeatureGates.GlobalEnabled {
		if result.Enforces = finding.Warning; c.Guard.Action == "deny" {
			result.Enforces = finding.Error
		}
	}
	result.Findings = c.found.Sorted()
	return result, nil
}

// checkServerFiles runs the server's own parser, so what passes here starts there.
func (c *checker) checkServerFiles(objects []manifests.Object) *inject.Injector {
	file := func(key string) []byte {
		for _, o := range objects {
			if text, found, _ := unstructured.NestedString(o.Object, "data", key); found {
				return []byte(text)
			}
		}
		return nil
	}
	report := func(section string, err error) {
		problems, _ := errors.AsType[inject.Problems](err)
		for _, problem := range problems {
			path := strings.FieldsFunc(section+"."+problem.Path, func(r rune) bool { return strings.ContainsRune(".[]", r) })
			c.found.Add(finding.Finding{
				Code:     finding.InvalidConfig,
				Severity: finding.Error,
				Subject:  c.Subject(path...),
				Message:  problem.Message,
				Fix:      "correct it; the server would not start",
			})
		}
	}
	config, configErr := inject.ParseConfig(file("config.yaml"))
	gates, gatesErr := inject.ParseGates(file("feature-gates.yaml"))
	report("defaults", configErr)
	report("featureGates", gatesErr)
	if configErr != nil || gatesErr != nil {
		return nil
	}
	return inject.New(config, gates)
}

// checkWebhooks compiles the selectors and conditions, as the API server will.
func (c *checker) checkWebhooks(entries []*webhooks.Webhook) {
	for _, w := range entries {
		for _, cause := range w.Invalid {
			c.add(finding.InvalidWebhook, finding.Error, "webhook", "correct that expression", "%s", cause)
		}
		for _, err := range w.ConditionErrors() {
			c.add(finding.InvalidWebhook, finding.Error, "webhook.matchConditions", "correct that expression", "%s", strings.Join(strings.Fields(err.Error()), " "))
		}
	}
}

// add takes the key as a dotted path.
func (c *checker) add(code finding.Code, severity finding.Severity, key, fix, message string, args ...any) {
	c.found.Add(finding.Finding{
		Code:     code,
		Severity: severity,
		Subject:  c.Subject(strings.Split(key, ".")...),
		Message:  fmt.Sprintf(message, args...),
		Fix:      fix,
	})
}

// settings are the merged values that the checks read.
type settings struct {
	ReplicaCount int
	Image        struct {
		Repository, Digest string
		Tag                json.RawMessage
	}
	Webhook struct {
		Enabled            bool
		FailurePolicy, URL string
		Port               int
		ExcludeNamespaces  []string
		Annotations        map[string]string
	}
	Defaults struct {
		Images map[string]string
		Addons []struct{ InitContainers, Sidecars []struct{ Image string } }
		Mirror struct {
			Enforce    bool
			Namespaces []string
		}
	}
	FeatureGates struct{ GlobalEnabled bool }
	Guard        struct {
		Enabled bool
		Action  string
	}
	TLS struct{ CALifetime, LeafLifetime, CAOverlap, ExistingSecret, CABundle, ClientCA string }

	CertManager struct {
		Enabled bool
		Issuer  struct {
			Create bool
			Name   string
		}
	}
	Metrics struct {
		Enabled bool
		Port    int
	}
	HealthPort          int
	HostNetwork         bool
	PodDisruptionBudget struct {
		Enabled                      bool
		MinAvailable, MaxUnavailable *intstr.IntOrString
	}
	Resources struct{ Requests, Limits json.RawMessage }

	LivenessProbe, ReadinessProbe       struct{ Exec, GRPC, HTTPGet, TCPSocket *struct{} }
	PodSecurityContext, SecurityContext struct{ RunAsUser, RunAsNonRoot json.RawMessage }
}
