package report

import (
	"fmt"
	"strings"

	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

// Webhook is one row of the audit's picture.
type Webhook struct {
	// Type is mutating or validating.
	Type               string   `json:"type"`
	Configuration      string   `json:"configuration"`
	Name               string   `json:"name"`
	Server             string   `json:"server"`
	Rules              []string `json:"rules"`
	NamespaceSelector  string   `json:"namespaceSelector,omitempty"`
	ObjectSelector     string   `json:"objectSelector,omitempty"`
	MatchConditions    []string `json:"matchConditions,omitempty"`
	FailurePolicy      string   `json:"failurePolicy"`
	TimeoutSeconds     int32    `json:"timeoutSeconds"`
	ReinvocationPolicy string   `json:"reinvocationPolicy,omitempty"`
}

// AddWebhooks adds the picture: every policy and webhook, in call order.
func (r *Report) AddWebhooks(s *snapshot.Snapshot) {
	r.Policies = s.Policies
	for _, w := range s.Webhooks {
		row := Webhook{
			Type: "validating", Configuration: w.Configuration.GetName(), Name: w.Name, Server: w.Server(), Rules: w.RuleTexts(),
			NamespaceSelector: w.Namespaces.String(), ObjectSelector: w.Objects.String(),
			FailurePolicy: string(*w.FailurePolicy), TimeoutSeconds: *w.TimeoutSeconds,
		}
		if w.Mutating() {
			row.Type, row.ReinvocationPolicy = "mutating", string(*w.ReinvocationPolicy)
		}
		for _, condition := range w.MatchConditions {
			row.MatchConditions = append(row.MatchConditions, strings.Join(strings.Fields(condition.Expression), " "))
		}
		r.Webhooks = append(r.Webhooks, row)
	}
}

func (r *Report) printWebhooks(p Printer) {
	heading := ""
	entry := func(under string, number int, name, policy string) {
		if under != heading {
			heading = under
			p.Linef(Plain, "")
			p.Linef(Bold, "%s", heading)
		}
		p.Print(Cyan, fmt.Sprintf("%3d. %s", number, name))
		p.Linef(Plain, "  (%s)", policy)
	}
	detail := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				p.Linef(Plain, "     %-11s %s", label, value)
			}
		}
	}
	for i, policy := range r.Policies {
		entry("Mutating admission policies, applied first", i+1, policy.Name, policy.FailurePolicy+", reinvocation "+policy.ReinvocationPolicy)
		detail("rule", policy.Rules...)
	}
	for i, w := range r.Webhooks {
		under, policy := "Validating webhooks, called last and in parallel", fmt.Sprintf("%s, %d s", w.FailurePolicy, w.TimeoutSeconds)
		if w.Type == "mutating" {
			under, policy = "Mutating webhooks, in call order", policy+", reinvocation "+w.ReinvocationPolicy
		}
		entry(under, len(r.Policies)+i+1, w.Configuration+"/"+w.Name, policy)
		detail("server", w.Server)
		detail("rule", w.Rules...)
		detail("namespaces", w.NamespaceSelector)
		detail("objects", w.ObjectSelector)
		detail("condition", w.MatchConditions...)
	}
}
