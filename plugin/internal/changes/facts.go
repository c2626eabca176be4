package changes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// key names one fact about a Pod.
type key struct {
	// container is empty for a fact about the Pod as a whole.
	container string
	// kind is what sort of fact it is, and item says which one, such as the name of a variable.
	kind kind
	item string
}

// kind is also the word by which a change names the fact.
type kind string

const (
	kindContainer   kind = "container"
	kindImage       kind = "image"
	kindResource    kind = "resources"
	kindEnv         kind = "env"
	kindMount       kind = "mount"
	kindField       kind = "field"
	kindVolume      kind = "volume"
	kindAnnotation  kind = "annotation"
	kindProxyConfig kind = "proxy configuration"
)

// facts are a Pod, flattened. The API server's defaults only add facts, so they change none that we set.
type facts map[key]string

func factsOf(pod *corev1.Pod) facts {
	f := facts{}
	for _, container := range pod.Spec.InitContainers {
		form := "init container"
		if container.RestartPolicy != nil {
			form = "native sidecar"
		}
		f.addContainer(container, form)
	}
	for _, container := range pod.Spec.Containers {
		f.addContainer(container, "ordinary container")
	}
	for _, volume := range pod.Spec.Volumes {
		f.addLeaves(key{kind: kindVolume, item: volume.Name}, volume.VolumeSource)
	}

	f.addLeaves(key{kind: kindField, item: "nodeSelector"}, pod.Spec.NodeSelector)
	for _, toleration := range pod.Spec.Tolerations {
		f.addLeaves(key{kind: kindField, item: "toleration " + toleration.Key + ":" + string(toleration.Effect)}, toleration)
	}
	if context := pod.Spec.SecurityContext; context != nil && context.FSGroup != nil {
		f[fsGroupKey] = fmt.Sprint(*context.FSGroup)
	}
	f.addAnnotations(pod.Annotations)
	return f
}

var fsGroupKey = key{kind: kindField, item: "fsGroup"}

func (f facts) addAnnotations(annotations map[string]string) {
	for name, value := range annotations {
		switch {
		case name == names.StatusAnnotation:
		case name == names.ProxyConfigAnnotation && json.Valid([]byte(value)):
			f.addLeaves(key{kind: kindProxyConfig}, json.RawMessage(value))
		default:
			f[key{kind: kindAnnotation, item: name}] = value
		}
	}
}

func (f facts) addContainer(container corev1.Container, form string) {
	at := func(k kind, item string) key { return key{container: container.Name, kind: k, item: item} }
	f[at(kindContainer, "")] = form
	f[at(kindImage, "")] = container.Image
	for name, quantity := range container.Resources.Requests {
		f[at(kindResource, string(name)+" request")] = quantity.String()
	}
	for name, quantity := range container.Resources.Limits {
		f[at(kindResource, string(name)+" limit")] = quantity.String()
	}
	for _, variable := range container.Env {
		f[at(kindEnv, variable.Name)] = describeVariable(variable)
	}
	for _, mount := range container.VolumeMounts {
		f[at(kindMount, mount.MountPath)] = describeMount(mount)
	}

	rest := container
	rest.Name = ""
	rest.Image = ""
	rest.Resources = corev1.ResourceRequirements{}
	rest.Env = nil
	rest.VolumeMounts = nil
	rest.RestartPolicy = nil
	f.addLeaves(at(kindField, ""), rest)
}

func describeVariable(variable corev1.EnvVar) string {
	source := variable.ValueFrom
	switch {
	case source == nil:
		return cmp.Or(variable.Value, `""`)
	case source.ConfigMapKeyRef != nil:
		return "from ConfigMap " + source.ConfigMapKeyRef.Name + ", key " + source.ConfigMapKeyRef.Key
	case source.SecretKeyRef != nil:
		return "from Secret " + source.SecretKeyRef.Name + ", key " + source.SecretKeyRef.Key
	case source.FieldRef != nil:
		return "from " + source.FieldRef.FieldPath
	case source.ResourceFieldRef != nil:
		return "from " + source.ResourceFieldRef.Resource
	default:
		return "from a file"
	}
}

func describeMount(mount corev1.VolumeMount) string {
	description := path.Join(mount.Name, mount.SubPath)
	if mount.ReadOnly {
		description += ", read-only"
	}
	return description
}

// addLeaves adds a fact for each value in the JSON form of an object, under its dotted path.
func (f facts) addLeaves(at key, object any) {
	// The object is a Kubernetes type or valid JSON, so neither step fails.
	encoded, _ := json.Marshal(object)
	var decoded any
	_ = kjson.Unmarshal(encoded, &decoded)
	f.addValue(at, decoded)
}

func (f facts) addValue(at key, value any) {
	child := func(name string) key {
		return key{container: at.container, kind: at.kind, item: strings.TrimPrefix(at.item+"."+name, ".")}
	}
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for name, field := range value {
			f.addValue(child(name), field)
		}
	case []any:
		var words []string
		for i, item := range value {
			if _, isObject := item.(map[string]any); isObject {
				f.addValue(child(strconv.Itoa(i)), item)
			} else {
				words = append(words, fmt.Sprint(item))
			}
		}
		f.addValue(at, strings.Join(words, " "))
	default:
		if text := fmt.Sprint(value); text != "" {
			f[at] = text
		}
	}
}

func (f facts) hasContainer(name string) bool {
	return f[key{container: name, kind: kindContainer}] != ""
}
