package doctor

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/report"
)

// The values of Webhook.Type.
const (
	typeMutating   = "mutating"
	typeValidating = "validating"
)

// Webhook is one entry in the list that audit prints.
type Webhook struct {
	// Type is "mutating" or "validating".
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

// addWebhooks adds every mutating admission policy and every webhook, in call order,
// and the conversion webhooks and aggregated APIs.
func (r *Report) addWebhooks(s *cluster.Snapshot) {
	r.Policies = s.Policies
	for _, webhook := range s.Webhooks {
		r.Webhooks = append(r.Webhooks, describeWebhook(webhook))
	}
	r.addExtensions(s)
}

func describeWebhook(webhook *cluster.Webhook) Webhook {
	entry := Webhook{
		Type:              typeValidating,
		Configuration:     webhook.Configuration.GetName(),
		Name:              webhook.Name,
		Server:            webhook.Server(),
		Rules:             webhook.RuleTexts(),
		NamespaceSelector: webhook.Namespaces.String(),
		ObjectSelector:    webhook.Objects.String(),
		FailurePolicy:     string(*webhook.FailurePolicy),
		TimeoutSeconds:    *webhook.TimeoutSeconds,
	}
	if webhook.Mutating() {
		entry.Type = typeMutating
		entry.ReinvocationPolicy = string(*webhook.ReinvocationPolicy)
	}
	for _, condition := range webhook.MatchConditions {
		entry.MatchConditions = append(entry.MatchConditions, report.OneLine(condition.Expression))
	}
	return entry
}

func (r *Report) printPolicies(p report.Printer) {
	if len(r.Policies) == 0 {
		return
	}
	p.Heading("Mutating admission policies, applied first")
	for i, policy := range r.Policies {
		printEntry(p, i+1, policy.Name, policy.FailurePolicy+", reinvocation "+policy.ReinvocationPolicy)
		printDetails(p, "rule", policy.Rules...)
	}
}

var webhookHeadings = map[string]string{
	typeMutating:   "Mutating webhooks, in call order",
	typeValidating: "Validating webhooks, called last and in parallel",
}

// printWebhooks numbers the webhooks after the policies, because the API server applies those first.
func (r *Report) printWebhooks(p report.Printer) {
	previousType := ""
	for i, webhook := range r.Webhooks {
		if webhook.Type != previousType {
			p.Heading(webhookHeadings[webhook.Type])
			previousType = webhook.Type
		}

		settings := fmt.Sprintf("%s, %d s", webhook.FailurePolicy, webhook.TimeoutSeconds)
		if webhook.Type == typeMutating {
			settings += ", reinvocation " + webhook.ReinvocationPolicy
		}
		number := len(r.Policies) + i + 1
		printEntry(p, number, webhook.Configuration+"/"+webhook.Name, settings)
		printDetails(p, "server", webhook.Server)
		printDetails(p, "rule", webhook.Rules...)
		printDetails(p, "namespaces", report.SpacedSelector(webhook.NamespaceSelector))
		printDetails(p, "objects", report.SpacedSelector(webhook.ObjectSelector))
		printDetails(p, "condition", webhook.MatchConditions...)
	}
}

// printEntry prints the first line of a policy or a webhook.
func printEntry(p report.Printer, number int, name, settings string) {
	p.Led(report.Cyan, fmt.Sprintf("%3d. %s", number, name), "  ("+settings+")")
}

// printDetails prints a labelled line for each value that is not empty.
func printDetails(p report.Printer, label string, values ...string) {
	for _, value := range values {
		if value != "" {
			p.Labelled(report.Plain, fmt.Sprintf("     %-11s ", label), value)
		}
	}
}

// Extension is a conversion webhook or an aggregated API, in the list that audit prints.
type Extension struct {
	// Name is that of the CRD or of the APIService.
	Name                  string `json:"name"`
	Server                string `json:"server"`
	InsecureSkipTLSVerify bool   `json:"insecureSkipTLSVerify,omitempty"`
}

func (r *Report) addExtensions(s *cluster.Snapshot) {
	for _, w := range s.Extensions {
		entry := Extension{Name: w.Name, Server: w.Server(), InsecureSkipTLSVerify: w.SkipsVerification}
		if w.IsConversion() {
			r.ConversionWebhooks = append(r.ConversionWebhooks, entry)
		} else {
			r.APIServices = append(r.APIServices, entry)
		}
	}
}

func (r *Report) printExtensions(p report.Printer) {
	printExtensionList(p, "Conversion webhooks, called for a custom resource in another version", r.ConversionWebhooks)
	printExtensionList(p, "Aggregated APIs, called for every request to their group", r.APIServices)
}

func printExtensionList(p report.Printer, heading string, extensions []Extension) {
	if len(extensions) == 0 {
		return
	}
	p.Heading(heading)
	for _, extension := range extensions {
		p.Line(report.Cyan, "     "+extension.Name)
		printDetails(p, "server", extension.server())
	}
}

func (e Extension) server() string {
	if e.InsecureSkipTLSVerify {
		return e.Server + ", whose certificate is not verified"
	}
	return e.Server
}
