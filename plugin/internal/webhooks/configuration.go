package webhooks

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// From returns the webhooks of the configurations among the objects, in the order that the API server
// calls them. It adds a finding to problems for each configuration that cannot be decoded.
func From(objects []manifests.Object, problems *finding.List) []*Webhook {
	var all []*Webhook
	mutating := schema.GroupKind{Group: Group, Kind: MutatingKind}
	validating := schema.GroupKind{Group: Group, Kind: ValidatingKind}
	for _, configuration := range lastOfEachName(objects, mutating, validating) {
		var entries []entry
		decoded := manifests.Decode(configuration, &entries, problems, "webhooks")
		if !decoded {
			continue
		}
		for index := range entries {
			all = append(all, newWebhook(&entries[index], configuration, index))
		}
	}
	return all
}

// lastOfEachName returns the objects of those kinds, by kind and then by name.
// Of two with the same name it keeps the later, as applying them would.
func lastOfEachName(objects []manifests.Object, kinds ...schema.GroupKind) []manifests.Object {
	var found []manifests.Object
	// CompactFunc keeps the first of equal elements, so the later object has to come first.
	for _, object := range slices.Backward(objects) {
		if slices.Contains(kinds, object.GroupVersionKind().GroupKind()) {
			found = append(found, object)
		}
	}

	slices.SortStableFunc(found, compareKindAndName)
	return slices.CompactFunc(found, func(a, b manifests.Object) bool {
		return compareKindAndName(a, b) == 0
	})
}

func compareKindAndName(a, b manifests.Object) int {
	return cmp.Or(
		cmp.Compare(a.GetKind(), b.GetKind()),
		cmp.Compare(a.GetName(), b.GetName()),
	)
}

// entry is an item of a configuration's webhooks.
type entry struct {
	registrationv1.MutatingWebhook
	ClientConfig writtenClientConfig `json:"clientConfig"`
}

// writtenClientConfig reads caBundle as text, because a manifest may hold a placeholder that is not base64.
type writtenClientConfig struct {
	registrationv1.WebhookClientConfig
	CABundle string `json:"caBundle"`
}

func (w *Webhook) setClientConfig(written writtenClientConfig) {
	w.ClientConfig = written.WebhookClientConfig
	w.ClientConfig.CABundle, w.BundleIsPlaceholder = DecodeBundle(written.CABundle)
}

func newWebhook(written *entry, configuration manifests.Object, index int) *Webhook {
	w := &Webhook{
		MutatingWebhook: written.MutatingWebhook,
		Configuration:   configuration,
		Subject:         configuration.Subject("webhooks", strconv.Itoa(index)),
	}
	w.Subject.Object = configuration.GetKind() + " " + w.ID()
	w.Subject.Webhook = w.Name

	w.setClientConfig(written.ClientConfig)

	if w.Beta() {
		w.applyBetaDefaults()
	}
	w.applyDefaults()

	w.Namespaces = w.parseSelector("namespaceSelector", w.NamespaceSelector)
	w.Objects = w.parseSelector("objectSelector", w.ObjectSelector)
	w.conditions = sync.OnceValue(w.compileConditions)
	return w
}

// parseSelector converts one of the webhook's selectors, and records in Invalid why it cannot.
func (w *Webhook) parseSelector(field string, written *metav1.LabelSelector) Selector {
	selector, err := ParseSelector(written)
	if err != nil {
		w.Invalid = append(w.Invalid, field+": "+err.Error())
	}
	return selector
}

// applyBetaDefaults fills in the defaults in which v1beta1 differs from v1.
func (w *Webhook) applyBetaDefaults() {
	w.FailurePolicy = cmp.Or(w.FailurePolicy, new(registrationv1.Ignore))
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, new(int32(30)))
	w.SideEffects = cmp.Or(w.SideEffects, new(registrationv1.SideEffectClassUnknown))
	if len(w.AdmissionReviewVersions) == 0 {
		w.AdmissionReviewVersions = []string{"v1beta1"}
	}
}

// applyDefaults fills in the defaults of v1, which an object from a file does not have yet.
func (w *Webhook) applyDefaults() {
	w.FailurePolicy = cmp.Or(w.FailurePolicy, new(registrationv1.Fail))
	w.TimeoutSeconds = cmp.Or(w.TimeoutSeconds, new(int32(10)))
	w.ReinvocationPolicy = cmp.Or(w.ReinvocationPolicy, new(registrationv1.NeverReinvocationPolicy))
	if service := w.ClientConfig.Service; service != nil {
		service.Port = cmp.Or(service.Port, new(int32(443)))
	}
}
