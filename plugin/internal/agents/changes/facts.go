package changes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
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
		if !followsFromConfig(volume.Name) {
			f.addLeaves(key{kind: kindVolume, item: volume.Name}, volume.VolumeSource)
		}
	}

	f.addLeaves(key{kind: kindField, item: "nodeSelector"}, pod.Spec.NodeSelector)
	for _, toleration := range pod.Spec.Tolerations {
		f.addLeaves(key{kind: kindField, item: "toleration " + toleration.Key + ":" + string(toleration.Effect)}, toleration)
	}
	if context := pod.Spec.SecurityContext; context != nil && context.FSGroup != nil {
		f[fsGroupKey] = fmt.Sprint(*context.FSGroup)
	}
	for _, secret := range pod.Spec.ImagePullSecrets {
		f[key{kind: kindField, item: "pull Secret " + secret.Name}] = "used"
	}
	for name, value := range pod.Annotations {
		if name != names.StatusAnnotation {
			f[key{kind: kindAnnotation, item: name}] = value
		}
	}
	exposure := sidecar.ExposureOf(pod)
	f.unfoldProxyConfig(exposure)
	if exposure.Profile == names.BuiltinProfile {
		// It lists what the Pod declares and what Istio scrapes. An exclusion has a variable of its own.
		delete(f, key{container: names.RedirectContainer, kind: kindEnv, item: proxyconfig.AppPortVariable})
	}
	return f
}

// specVariables follow from the Pod's own spec, which a mesh or another webhook makes differ from its template.
var specVariables = []string{
	proxyconfig.AppVariable, proxyconfig.HookProgramVariable, proxyconfig.OpenPortsVariable,
	proxyconfig.IstioUserVariable, proxyconfig.LinkerdUserVariable,
}

func followsFromSpec(container, variable string) bool {
	return variable == mesh.ProbersVariable || slices.Contains(names.Containers, container) && slices.Contains(specVariables, variable)
}

var fsGroupKey = key{kind: kindField, item: "fsGroup"}

// unfoldProxyConfig replaces the annotation or the variable with a fact for each setting in it, if it can be read.
func (f facts) unfoldProxyConfig(exposure sidecar.Exposure) {
	switch exposure.Profile {
	case names.ProxySidecarProfile:
		if json.Valid([]byte(exposure.ProxyConfig)) {
			delete(f, key{kind: kindAnnotation, item: names.ProxyConfigAnnotation})
			f.addLeaves(key{kind: kindProxyConfig}, json.RawMessage(exposure.ProxyConfig))
		}
	case names.BuiltinProfile:
		if exposure.Builtin != nil {
			delete(f, key{container: names.ProxyContainer, kind: kindEnv, item: proxyconfig.Variable})
			f.addBuiltinConfig(exposure.Builtin)
		}
	}
}

const clusterIssuer = "the cluster"

// addBuiltinConfig makes one fact of the issuer, so that a move from one kind of issuer to another is one change.
// The rules and the routes are one fact each.
func (f facts) addBuiltinConfig(config *proxyconfig.Config) {
	issuer := config.Issuer.URL
	if config.Issuer.Cluster != nil {
		issuer = clusterIssuer
	}
	if config.Issuer.FromNamespace {
		issuer = "from ConfigMap " + names.PlatformConfigMap
	}
	f[key{kind: kindProxyConfig, item: "issuer"}] = issuer

	rest := *config
	rest.Issuer.URL = ""
	rest.Issuer.Cluster = nil
	rest.Issuer.FromNamespace = false

	rules := cmp.Or(joinTexts(config.Allow), "nobody")
	if config.Allow == nil {
		rules = "no rules"
	}
	f[key{kind: kindProxyConfig, item: "allow"}] = rules
	rest.Allow = nil

	if config.Outbound != nil {
		outbound := *config.Outbound
		routes := slices.Concat(outbound.Routes, outbound.DefaultRoutes)
		f.addValue(key{kind: kindProxyConfig, item: "routes"}, joinTexts(routes))
		for _, route := range routes {
			f.addValue(key{kind: kindProxyConfig, item: "tokenURL of " + route.Destination.String()}, route.TokenURL)
		}
		outbound.Routes = nil
		outbound.DefaultRoutes = nil
		outbound.Namespace = ""
		rest.Outbound = &outbound
	}
	f.addLeaves(key{kind: kindProxyConfig}, rest)
}

func joinTexts[Item fmt.Stringer](items []Item) string {
	var texts []string
	for _, item := range items {
		texts = append(texts, item.String())
	}
	return strings.Join(texts, "; ")
}

// followsFromConfig reports whether a volume would only repeat, in many lines, what the proxy's configuration says.
func followsFromConfig(volume string) bool {
	return volume == names.ClusterVolume || volume == names.TokensVolume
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
		if !followsFromSpec(container.Name, variable.Name) {
			f[at(kindEnv, variable.Name)] = describeVariable(variable)
		}
	}
	for _, mount := range container.VolumeMounts {
		if !followsFromConfig(mount.Name) {
			f[at(kindMount, mount.MountPath)] = describeMount(mount)
		}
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
