package inject

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"
)

// overridable lists the resource settings that a Pod's annotations can change.
var overridable = [...]struct {
	suffix   string
	resource corev1.ResourceName
	limit    bool
}{
	{"-cpu-request", corev1.ResourceCPU, false},
	{"-cpu-limit", corev1.ResourceCPU, true},
	{"-memory-request", corev1.ResourceMemory, false},
	{"-memory-limit", corev1.ResourceMemory, true},
}

// resourceOverrides holds one sidecar's quantities in the order of overridable.
type resourceOverrides [len(overridable)]string

var resourceAnnotations = func() (keys [sidecarCount][len(overridable)]string) {
	for id := range sidecarIDs() {
		for i, setting := range overridable {
			keys[id][i] = keyPrefix + sidecarNames[id] + setting.suffix
		}
	}
	return keys
}()

func (in *Injector) readResourceAnnotations(meta *podMeta, notes *notices) (all [sidecarCount]resourceOverrides) {
	overridden := false
	for key := range meta.Annotations {
		overridden = overridden || strings.HasSuffix(key, "-request") || strings.HasSuffix(key, "-limit")
	}
	if !overridden {
		return all // as for nearly every Pod, which is spared twenty lookups
	}
	for id := range sidecarIDs() {
		for i, setting := range overridable {
			all[id][i] = readAnnotation(meta, resourceAnnotations[id][i], func(text string) (string, error) {
				if _, err := parseQuantity(setting.resource, text); err != nil {
					return "", err
				}
				return text, nil
			}, "use a quantity such as 250m for CPU or 128Mi for memory", notes)
		}
		if all[id] == (resourceOverrides{}) {
			continue
		}
		merged := all[id].over(in.config.requirements[id])
		for _, name := range requestsAboveLimits(merged) {
			prefix := keyPrefix + sidecarNames[id] + "-" + string(name)
			request, limit := merged.Requests[name], merged.Limits[name]
			notes.refuse(codeInvalidAnnotation, "set both "+prefix+"-request and "+prefix+"-limit, the request no higher than the limit",
				"the annotations give %s a %s request of %s, above its limit of %s", sidecarNames[id], name, &request, &limit)
		}
	}
	return all
}

func (o resourceOverrides) over(defaults corev1.ResourceRequirements) corev1.ResourceRequirements {
	merged := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	maps.Copy(merged.Requests, defaults.Requests)
	maps.Copy(merged.Limits, defaults.Limits)
	for i, setting := range overridable {
		if o[i] != "" {
			side(merged, setting.limit)[setting.resource] = resource.MustParse(o[i])
		}
	}
	return merged
}

func side(r corev1.ResourceRequirements, limits bool) corev1.ResourceList {
	if limits {
		return r.Limits
	}
	return r.Requests
}

// quantityForm is narrower than Kubernetes' own: no sign, and no exponent so
// large that comparing two quantities would take minutes.
var quantityForm = regexp.MustCompile(`^(\d{1,19}(\.\d{0,9})?|\.\d{1,9})([mkMGTPE]|[KMGTPE]i|[eE]\+?\d{1,2})?$`)

func parseQuantity(name corev1.ResourceName, text string) (resource.Quantity, error) {
	if !quantityForm.MatchString(text) {
		return resource.Quantity{}, errors.New("it is not a quantity")
	}
	quantity, err := resource.ParseQuantity(text)
	if err == nil && name != corev1.ResourceCPU && text[len(text)-1] == 'm' {
		return resource.Quantity{}, errors.New("m means thousandths of a byte; megabytes are M or Mi")
	}
	return quantity, err
}

func requestsAboveLimits(r corev1.ResourceRequirements) []corev1.ResourceName {
	var names []corev1.ResourceName
	for name, request := range r.Requests {
		if limit, limited := r.Limits[name]; limited && request.Cmp(limit) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// refusePodResources applies the API server's rules for Pod-level resources to
// the Pod with its sidecars, because that error would not mention us.
func refusePodResources(d *draft, notes *notices) {
	if d.spec.Resources == nil {
		return
	}
	budget := decodeRequirements(d.spec.Resources)
	var pod corev1.Pod
	for c := range d.all() {
		typed := corev1.Container{Resources: decodeRequirements(c.Resources), RestartPolicy: &c.RestartPolicy}
		if c.list.init {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, typed)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, typed)
		}
	}
	requested := podresource.AggregateContainerRequests(&pod, podresource.PodResourcesOptions{})

	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		leastLimit := requested[name]
		for c := range d.all() {
			if limit := decodeRequirements(c.Resources).Limits[name]; (c.sidecar != notOurs || c.fromAddon) && limit.Cmp(leastLimit) > 0 {
				leastLimit = limit
			}
		}
		check := func(which string, list corev1.ResourceList, least resource.Quantity) {
			if have, set := list[name]; set && have.Cmp(least) < 0 {
				field := fmt.Sprintf("spec.resources.%s.%s", which, name)
				notes.refuse(codePodResources, fmt.Sprintf("set %s to at least %s", field, &least),
					"%s is %s, too small for the Pod with its sidecars", field, &have)
			}
		}
		check("requests", budget.Requests, requested[name])
		check("limits", budget.Limits, leastLimit)
	}
}

func decodeRequirements(encoded []byte) (r corev1.ResourceRequirements) {
	// Absent means none. The API server has already rejected a Pod whose quantities do not parse.
	_ = stdjson.Unmarshal(encoded, &r)
	return r
}
