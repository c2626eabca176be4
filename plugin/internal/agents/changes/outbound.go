package changes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// undoForwarding gives the app its own proxy variables back, from the copies that the built-in proxy has.
// Those copies go too, with the hook that waits for the proxy: its configuration stands for them all.
func undoForwarding(pod *corev1.Pod) {
	exposure := sidecar.ExposureOf(pod)
	config := exposure.Builtin
	if config == nil || config.Outbound == nil || exposure.Proxy == nil {
		return
	}

	proxy := exposure.Proxy
	originals := map[string]corev1.EnvVar{}
	proxy.Env = slices.DeleteFunc(proxy.Env, func(variable corev1.EnvVar) bool {
		name, isCopy := strings.CutPrefix(variable.Name, proxyconfig.AppPrefix)
		if isCopy {
			value := strings.ReplaceAll(variable.Value, "$("+proxyconfig.AppPrefix, "$(")
			originals[name] = corev1.EnvVar{Name: name, Value: value, ValueFrom: variable.ValueFrom}
		}
		return isCopy
	})
	proxy.EnvFrom = slices.DeleteFunc(proxy.EnvFrom, func(source corev1.EnvFromSource) bool {
		return strings.HasPrefix(source.Prefix, proxyconfig.AppPrefix)
	})
	if proxy.Lifecycle != nil {
		proxy.Lifecycle.PostStart = nil
	}

	ourURL := sidecar.ForwardProxyURL(config.Outbound.Port)
	for _, app := range sidecar.ContainersOf(pod) {
		if slices.Contains(app.Env, corev1.EnvVar{Name: "HTTP_PROXY", Value: ourURL}) {
			app.Env = withOriginals(app.Env, originals, ourURL)
		}
	}
}

func withOriginals(env []corev1.EnvVar, originals map[string]corev1.EnvVar, ourURL string) []corev1.EnvVar {
	var restored []corev1.EnvVar
	for _, variable := range env {
		isOurs := slices.Contains(sidecar.ForwardVariables, variable.Name) &&
			(variable.Value == ourURL || variable.Value == "1" || strings.EqualFold(variable.Name, "NO_PROXY"))
		if !isOurs {
			restored = append(restored, variable)
		} else if original, hadOne := originals[variable.Name]; hadOne {
			restored = append(restored, original)
		}
	}
	return restored
}
