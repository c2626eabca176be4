package webhooks

import (
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
)

// The two kinds that extend the API with a server of their own.
var (
	CRDKind        = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// ExtensionsFrom returns the aggregated APIs and then the conversion webhooks among the objects.
// It adds a finding to problems for each that cannot be decoded.
func ExtensionsFrom(objects []manifests.Object, problems *finding.List) []*Webhook {
	var all []*Webhook
	for _, object := range lastOfEachName(objects, APIServiceKind, CRDKind) {
		decode := decodeAPIService
		if object.GetKind() == CRDKind.Kind {
			decode = decodeConversion
		}
		if w := decode(object, problems); w != nil {
			all = append(all, w)
		}
	}
	return all
}

// decodeConversion returns nil for a CRD that has no conversion webhook.
func decodeConversion(crd manifests.Object, problems *finding.List) *Webhook {
	var conversion struct {
		Strategy string `json:"strategy"`
		Webhook  struct {
			ClientConfig writtenClientConfig `json:"clientConfig"`
		} `json:"webhook"`
	}
	decoded := manifests.Decode(crd, &conversion, problems, "spec", "conversion")
	if !decoded || conversion.Strategy != "Webhook" {
		return nil
	}
	return newExtension(crd, conversion.Webhook.ClientConfig, "conversion")
}

// decodeAPIService returns nil for an API that the API server serves itself.
func decodeAPIService(apiService manifests.Object, problems *finding.List) *Webhook {
	var spec struct {
		Service           *registrationv1.ServiceReference `json:"service"`
		CABundle          string                           `json:"caBundle"`
		SkipsVerification bool                             `json:"insecureSkipTLSVerify"`
	}
	decoded := manifests.Decode(apiService, &spec, problems, "spec")
	if !decoded || spec.Service == nil {
		return nil
	}

	clientConfig := writtenClientConfig{CABundle: spec.CABundle}
	clientConfig.Service = spec.Service
	w := newExtension(apiService, clientConfig, "service")
	w.SkipsVerification = spec.SkipsVerification
	return w
}

// newExtension places the webhook's findings at one field of the object's spec.
func newExtension(object manifests.Object, clientConfig writtenClientConfig, field string) *Webhook {
	w := &Webhook{Configuration: object, Subject: object.Subject("spec", field)}
	w.Name = object.GetName()
	w.setClientConfig(clientConfig)
	w.applyDefaults()
	return w
}

// IsConversion reports whether this is a CRD's conversion webhook.
func (w *Webhook) IsConversion() bool {
	return w.Configuration.GetKind() == CRDKind.Kind
}

// IsAPIService reports whether this is an aggregated API.
func (w *Webhook) IsAPIService() bool {
	return w.Configuration.GetKind() == APIServiceKind.Kind
}

// API returns GROUP/VERSION for an aggregated API, and the CRD's name for a conversion webhook.
func (w *Webhook) API() string {
	if w.IsConversion() {
		return w.Name
	}
	return w.Configuration.Text("spec", "group") + "/" + w.Configuration.Text("spec", "version")
}

// HasOneVersion reports whether the CRD of a conversion webhook has nothing to convert between.
func (w *Webhook) HasOneVersion() bool {
	versions, _ := w.Configuration.Field("spec", "versions").([]any)
	return len(versions) == 1
}

// IsBlamedIn reports whether the message of a Namespace's condition names this conversion webhook or API.
func (w *Webhook) IsBlamedIn(message string) bool {
	if w.IsAPIService() {
		return strings.Contains(message, " "+w.API()+": ")
	}
	namesGroup := strings.Contains(message, "conversion webhook for "+w.Configuration.Text("spec", "group")+"/")
	return w.IsConversion() && namesGroup && strings.Contains(message, "Kind="+w.Configuration.Text("spec", "names", "kind")+" ")
}
