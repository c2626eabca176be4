package sidecar

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// Need is an object, or one key of it, without which a Pod's sidecars cannot start. Needs are comparable.
type Need struct {
	// Kind is ConfigMap or Secret, in the Pod's namespace, or CSIDriver.
	Kind string
	Name string
	// Key is empty when any content will do.
	Key string
	// Fix says what to do when the object does not exist.
	Fix string
	// Content, if set, is a rule that the data of the ConfigMap must also meet.
	Content *ContentRule
}

// ContentRule finds a ConfigMap with which the sidecars do not work.
type ContentRule struct {
	Code names.Code
	Fix  string
}

// namesAnIssuer matters because the proxy pastes these values into its file, and is ready whatever they are.
var namesAnIssuer = &ContentRule{
	Code: names.InvalidIssuer,
	Fix:  "make ISSUER and KEYCLOAK_URL plain http or https URLs and KEYCLOAK_REALM a name, and restart the agents",
}

var realmName = regexp.MustCompile(`^[^\s"\\/]+$`)

// Violation says how the ConfigMap's data breaks the rule in Content, or returns "".
// The message words the consequence for the agents, given as text.
func (n Need) Violation(data map[string]string, agents string) string {
	if n.Content != namesAnIssuer {
		return ""
	}
	for _, key := range platformKeys {
		value, exists := data[key]
		valid := config.IsHTTPURL(value)
		if key == "KEYCLOAK_REALM" {
			valid = realmName.MatchString(value)
		}
		if exists && !valid {
			return fmt.Sprintf("its %s is %.80q, with which the proxy of %s cannot check tokens", key, value, agents)
		}
	}
	return ""
}

// Needs lists what the cluster must hold for the proxy of an admitted Pod.
// It reads the Pod's spec, so that the list follows every setting.
func Needs(pod *corev1.Pod) []Need {
	proxy := sidecarsOf(pod).proxy
	if proxy == nil {
		return nil
	}

	var needs []Need
	for _, variable := range proxy.Env {
		selector := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef
		if selector != nil && selector.Name == names.PlatformConfigMap && !ptr.Deref(selector.Optional, false) {
			needs = append(needs, platformKeyNeed(selector.Key))
		}
	}
	for _, volume := range pod.Spec.Volumes {
		isMounted := slices.ContainsFunc(proxy.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.Name == volume.Name
		})
		if isMounted && volume.Secret != nil && !ptr.Deref(volume.Secret.Optional, false) {
			// The proxy stays unready without the client's ID. With a SPIFFE identity it needs no more.
			const fix = "create it, or check the chart or operator that should create it"
			needs = append(needs, Need{Kind: "Secret", Name: volume.Secret.SecretName, Key: clientIDKey, Fix: fix})
		}
		if volume.CSI != nil && volume.CSI.Driver == spiffeDriver {
			const fix = "install SPIRE with its CSI driver, or " +
				"set defaults.auth.mtls to disabled and defaults.auth.identity to client-secret"
			needs = append(needs, Need{Kind: "CSIDriver", Name: spiffeDriver, Fix: fix})
		}
	}
	return needs
}

func platformKeyNeed(key string) Need {
	const fix = "set defaults.auth.issuer, so that the namespace needs nothing; or " +
		"add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works"
	need := Need{Kind: "ConfigMap", Name: names.PlatformConfigMap, Key: key, Fix: fix}
	if key == "ISSUER" {
		need.Content = namesAnIssuer
	}
	return need
}

// ValuesKey returns a sidecar's key under defaults.images and defaults.resources, or "" for any other container.
func ValuesKey(container string) string {
	return config.BuiltIn().Sidecar(container).Key
}
