package settings

import (
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// resourceField is a request or a limit that a Pod's annotation can change, for each sidecar.
type resourceField struct {
	resource corev1.ResourceName
	// kind is "request" or "limit".
	kind string
}

var resourceFields = []resourceField{
	{resource: corev1.ResourceCPU, kind: "request"},
	{resource: corev1.ResourceCPU, kind: "limit"},
	{resource: corev1.ResourceMemory, kind: "request"},
	{resource: corev1.ResourceMemory, kind: "limit"},
}

// annotation is, for example, kagenti.io/CONTAINER-cpu-limit.
func (f resourceField) annotation(container string) string {
	return names.Prefix + container + "-" + string(f.resource) + "-" + f.kind
}

// listIn returns the requests or the limits.
func (f resourceField) listIn(resources corev1.ResourceRequirements) corev1.ResourceList {
	if f.kind == "limit" {
		return resources.Limits
	}
	return resources.Requests
}

func (f resourceField) textIn(resources corev1.ResourceRequirements) string {
	quantity, set := f.listIn(resources)[f.resource]
	if !set {
		return "none"
	}
	return quantity.String()
}

func (s *Settings) resolveResources(notices *notice.List) {
	if !hasResourceAnnotation(s.Keys.Annotations) {
		return
	}
	s.annotatedQuantities = map[string]Setting[resource.Quantity]{}
	for _, container := range names.Containers {
		for _, field := range resourceFields {
			s.resolveQuantity(container, field, notices)
		}
		s.refuseRequestsAboveLimits(container, notices)
	}
}

// hasResourceAnnotation spares the usual Pod a lookup for each field of each sidecar.
func hasResourceAnnotation(annotations map[string]string) bool {
	for key := range annotations {
		if strings.HasSuffix(key, "-request") || strings.HasSuffix(key, "-limit") {
			return true
		}
	}
	return false
}

func (s *Settings) resolveQuantity(container string, field resourceField, notices *notice.List) {
	const fix = "use a quantity such as 250m for CPU or 128Mi for memory"
	key := field.annotation(container)
	configured := field.listIn(s.Config.Sidecar(container).Resources)[field.resource]
	parseQuantity := func(text string) (resource.Quantity, error) {
		return parse.Quantity(field.resource, text)
	}
	if quantity := annotated(s, key, configured, parseQuantity, fix, notices); quantity.Source != fromConfiguration {
		s.annotatedQuantities[key] = quantity
	}
}

// AnnotatesResources reports whether an annotation changes the resources of a sidecar.
func (s *Settings) AnnotatesResources() bool {
	return len(s.annotatedQuantities) > 0
}

func (s *Settings) refuseRequestsAboveLimits(container string, notices *notice.List) {
	resources := s.annotatedResources(container)
	for _, name := range parse.RequestsAboveLimits(resources) {
		request := resources.Requests[name]
		limit := resources.Limits[name]
		notices.Refuse(notice.Notice{
			Code: codes.InvalidAnnotation,
			Cause: fmt.Sprintf("the annotations give %s a %s request of %s, above its limit of %s",
				container, name, &request, &limit),
			Fix: fmt.Sprintf("set both %s and %s, the request no higher than the limit",
				resourceField{resource: name, kind: "request"}.annotation(container),
				resourceField{resource: name, kind: "limit"}.annotation(container)),
		})
	}
}

// Resources returns a sidecar's requests and limits.
func (s *Settings) Resources(container string) corev1.ResourceRequirements {
	resources := s.annotatedResources(container)
	if s.KeepsGuaranteed() {
		return patch.Guaranteed(resources)
	}
	return resources
}

// ResourcesSetByPod returns the part of Resources that the Pod's own annotations decide, and one of those annotations.
func (s *Settings) ResourcesSetByPod(container string) (set corev1.ResourceRequirements, by Source) {
	set = corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	resources := s.Resources(container)
	for _, field := range resourceFields {
		source := s.annotatedQuantities[field.annotation(container)].Source
		if s.KeepsGuaranteed() && !source.IsOnPod() {
			// One half of a pair that must stay equal follows the other.
			source = s.sourceOfGuaranteed(container, field.resource)
		}
		if quantity, exists := field.listIn(resources)[field.resource]; exists && source.IsOnPod() {
			field.listIn(set)[field.resource] = quantity
			by = source
		}
	}
	return set, by
}

// sourceOfGuaranteed returns what decided a request and its limit, in a Pod that keeps them equal.
func (s *Settings) sourceOfGuaranteed(container string, name corev1.ResourceName) Source {
	limit := resourceField{resource: name, kind: "limit"}
	if quantity, set := s.annotatedQuantities[limit.annotation(container)]; set {
		return quantity.Source
	}
	return s.KeepGuaranteed.Source
}

// annotatedResources returns those of config.yaml, under the Pod's annotations.
func (s *Settings) annotatedResources(container string) corev1.ResourceRequirements {
	configured := s.Config.Sidecar(container).Resources
	resources := corev1.ResourceRequirements{
		Requests: maps.Clone(configured.Requests),
		Limits:   maps.Clone(configured.Limits),
	}
	for _, field := range resourceFields {
		if quantity, set := s.annotatedQuantities[field.annotation(container)]; set {
			field.listIn(resources)[field.resource] = quantity.Value
		}
	}
	return resources
}
