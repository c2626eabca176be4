package sidecar

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Need is an object, or one key of it, without which a Pod's sidecars cannot start.
type Need struct {
	// Kind is ConfigMap or Secret, in the Pod's namespace, or CSIDriver.
	Kind string
	Name string
	// Key is empty when any content will do.
	Key string
	// Fix says what to do when the object does not exist.
	Fix string
}

// CheckPlatformConfigMap finds data with which the proxy cannot check tokens. Upstream's pastes these values
// into its file, and is ready whatever they are. agents names those that read it, for the message.
func CheckPlatformConfigMap(data map[string]string, agents string) (problem notice.Notice, found bool) {
	for _, key := range proxyconfig.NamespaceKeys {
		value, exists := data[key]
		if exists && !proxyconfig.IsValidNamespaceValue(key, value) {
			return notice.Notice{
				Code:  codes.InvalidIssuer,
				Cause: fmt.Sprintf("its %s is %.80q, with which the proxy of %s cannot check tokens", key, value, agents),
				Fix:   "make ISSUER and KEYCLOAK_URL plain http or https URLs and KEYCLOAK_REALM a name, and restart the agents",
			}, true
		}
	}
	return notice.Notice{}, false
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
			const fix = "set defaults.auth.issuer, so that the namespace needs nothing; or " +
				"add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works"
			needs = append(needs, Need{Kind: "ConfigMap", Name: selector.Name, Key: selector.Key, Fix: fix})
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
