// Package webhooks models admission webhooks, and matches requests as the API server does.
package webhooks

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// Group is the API group of webhook configurations.
const Group = "admissionregistration.k8s.io"

// The two kinds of configuration.
const (
	MutatingKind   = "MutatingWebhookConfiguration"
	ValidatingKind = "ValidatingWebhookConfiguration"
)

// Webhook is one entry of a configuration of either kind, with the API's defaults filled in.
type Webhook struct {
	registrationv1.MutatingWebhook
	Configuration manifests.Object
	Subject       finding.Subject
	// Namespaces and Objects are the two selectors.
	Namespaces, Objects Selector
	// Invalid says what the API server would reject in a selector.
	Invalid []string
	// BundlePending is true in a manifest whose caBundle is a placeholder.
	BundlePending bool

	conditions func() conditions
}

// From reads the webhook configurations among the objects, in the order that the
// API server calls them. Of two with one name the later counts, as when they are applied.
func From(objects []manifests.Object, problems *finding.List) (all []*Webhook) {
	var configurations []manifests.Object
	for _, o := range slices.Backward(objects) {
		if o.Is(Group, MutatingKind) || o.Is(Group, ValidatingKind) {
			configurations = append(configurations, o)
		}
	}
	order := func(a, b manifests.Object) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), cmp.Compare(a.GetName(), b.GetName()))
	}
	slices.SortStableFunc(configurations, order)
	for _, o := range slices.CompactFunc(configurations, func(a, b manifests.Object) bool { return order(a, b) == 0 }) {
		var entries []entry
		if manifests.Decode(o, &entries, problems, "webhooks") {
			for i := range entries {
				all = append(all, entries[i].webhook(o, i))
			}
		}
	}
	return all
}

// entry reads caBundle as text, since a manifest may hold a placeholder that is not base64.
type entry struct {
	registrationv1.MutatingWebhook
	ClientConfig struct {
		registrationv1.WebhookClientConfig
		CABundle string `json:"caBundle"`
	} `json:"clientConfig"`
}

func (e *entry) webhook(configuration manifests.Object, index int) *Webhook {
	w := &Webhook{MutatingWebhook: e.MutatingWebhook, Configuration: configuration, Subject: configuration.Subject("webhooks", fmt.Sprint(index))}
	w.Subject.Object = configuration.GetKind() + " " + w.ID()
	w.ClientConfig = e.ClientConfig.WebhookClientConfig
	w.ClientConfig.CABundle, w.BundlePending = DecodeBundle(e.ClientConfig.CABundle)
	w.applyDefaults()

	parse := func(field string, written *metav1.LabelSelector) Selector {
		selector, err := ParseSelector(written)
		if err != nil {
			w.Invalid = append(w.Invalid, field+": "+err.Error())
		}
		return selector
	}
	w.Namespaces, w.Objects = parse("namespaceSelector", w.NamespaceSelector), parse("objectSelector", w.ObjectSelector)
	w.conditions = sync.OnceValue(w.compileConditions)
	return w
}

func (w *Webhook) applyDefaults() {
	if w.Beta() {
		w.FailurePolicy = cmp.Or(w.FailurePolicy, new(registrationv1.Ignore))
		w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, new(int32(30)))
		w.SideEffects = cmp.Or(w.SideEffects, new(registrationv1.SideEffectClassUnknown))
		if len(w.AdmissionReviewVersions) == 0 {
			w.AdmissionReviewVersions = []string{"v1beta1"}
		}
	}
	w.FailurePolicy = cmp.Or(w.FailurePolicy, new(registrationv1.Fail))
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, new(int32(10)))
	w.ReinvocationPolicy = cmp.Or(w.ReinvocationPolicy, new(registrationv1.NeverReinvocationPolicy))
	if service := w.ClientConfig.Service; service != nil {
		service.Port = cmp.Or(service.Port, new(int32(443)))
	}
}

// ID is CONFIGURATION/WEBHOOK.
func (w *Webhook) ID() string { return w.Configuration.GetName() + "/" + w.Name }

// Mutating is false for a validating webhook.
func (w *Webhook) Mutating() bool { return w.Configuration.GetKind() == MutatingKind }

// Beta is true for the API version that Kubernetes 1.22 removed.
func (w *Webhook) Beta() bool { return w.Configuration.GetAPIVersion() == Group+"/v1beta1" }

// FailsClosed is true when a failed call rejects the request.
func (w *Webhook) FailsClosed() bool { return *w.FailurePolicy != registrationv1.Ignore }

// URL is the parsed clientConfig.url, and empty when there is none or it is malformed.
func (w *Webhook) URL() *url.URL {
	if w.ClientConfig.URL != nil {
		if parsed, err := url.Parse(*w.ClientConfig.URL); err == nil {
			return parsed
		}
	}
	return new(url.URL)
}

// Host is the name that the API server checks the certificate against.
func (w *Webhook) Host() string {
	if service := w.ClientConfig.Service; service != nil {
		return service.Name + "." + service.Namespace + ".svc"
	}
	return w.URL().Hostname()
}

// Server is HOST:PORT. Webhooks with the same one are one program.
func (w *Webhook) Server() string {
	if service := w.ClientConfig.Service; service != nil {
		return fmt.Sprint(w.Host(), ":", *service.Port)
	}
	return w.URL().Host
}

// Path is the route that the API server posts to.
func (w *Webhook) Path() string {
	if service := w.ClientConfig.Service; service != nil && service.Path != nil {
		return *service.Path
	}
	return w.URL().Path
}

// RuleTexts describes each rule as "CREATE,UPDATE apps/deployments".
func (w *Webhook) RuleTexts() []string {
	texts := []string{}
	for _, rule := range w.Rules {
		var operations, resources []string
		for _, operation := range rule.Operations {
			operations = append(operations, string(operation))
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				resources = append(resources, strings.TrimPrefix(group+"/"+resource, "/"))
			}
		}
		texts = append(texts, strings.Join(operations, ",")+" "+strings.Join(resources, ", "))
	}
	return texts
}
