package property

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
)

// requireCallsAreForwarded checks that the app calls through the built-in proxy exactly if that listens,
// and that the proxy then has the app's own proxy variables, and the tokens for its routes.
func requireCallsAreForwarded(t *testing.T, seed uint64, original, pod *corev1.Pod) {
	where := fmt.Sprint("seed ", seed)
	config := builtinConfigOf(t, pod)
	proxy := containerNamed(pod, "authbridge-proxy")
	// Only this container of a generated Pod has proxy variables of its own.
	app := &original.Spec.Containers[slices.IndexFunc(original.Spec.Containers, func(c corev1.Container) bool { return !podgen.IsMeshProxy(&c) })]
	own, given, shared := resolveEnv(app), resolveEnv(containerNamed(pod, app.Name)), resolveEnv(proxy)

	variables := []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"}
	outbound := config.Outbound
	if outbound == nil {
		for _, name := range variables {
			require.Equal(t, own[name], given[name], "%s: %s", where, name)
		}
		return
	}

	for _, name := range variables {
		// A reference to a variable that does not exist stays as it is, with whichever name.
		require.Equal(t, own[name], strings.ReplaceAll(shared["APP_"+name], "$(APP_", "$("), "%s: %s", where, name)
		require.NotContains(t, shared, name, "%s: the proxy's own calls would use it", where)
	}
	for _, name := range []string{"HTTP_PROXY", "http_proxy"} {
		require.Equal(t, fmt.Sprint("http://127.0.0.1:", outbound.Port), given[name], where)
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		require.NotContains(t, strings.Split(given[name], ","), ".svc", "%s: it would skip every route", where)
	}

	if outbound.AssertionFile != "" {
		require.Equal(t, config.Issuer.URL, audienceOfToken(t, where, pod, outbound.AssertionFile), where)
	}
	for _, file := range []string{outbound.ClientSecretFile, outbound.RoutesFile} {
		require.True(t, file == "" || mountAt(proxy, path.Dir(file)) != nil, "%s: %s is not mounted", where, file)
	}
	for _, route := range slices.Concat(outbound.Routes, outbound.DefaultRoutes) {
		if config.Issuer.Cluster != nil && route.Action != auth.Passthrough {
			require.Equal(t, []string{audienceOfToken(t, where, pod, route.TokenFile)}, route.Audiences, where)
		}
	}
}

// audienceOfToken follows a path in the proxy to its projected token, which no other container may have.
func audienceOfToken(t *testing.T, where string, pod *corev1.Pod, file string) string {
	mount := mountAt(containerNamed(pod, "authbridge-proxy"), path.Dir(file))
	require.NotNil(t, mount, "%s: %s is not mounted", where, file)
	for _, container := range sidecar.ContainersOf(pod) {
		require.Equal(t, container.Name == "authbridge-proxy", mountsVolume(container, mount.Name), "%s: %s", where, container.Name)
	}

	volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
	require.NotNil(t, volume.Projected, where)
	index := slices.IndexFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
		return source.ServiceAccountToken.Path == path.Base(file)
	})
	require.NotEqual(t, -1, index, "%s: %s is not projected", where, file)
	return volume.Projected.Sources[index].ServiceAccountToken.Audience
}

var escapeOrReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// resolveEnv does the kubelet's part, with podgen.EnvSources as the namespace's ConfigMaps and Secrets.
func resolveEnv(container *corev1.Container) map[string]string {
	env := map[string]string{"KUBERNETES_SERVICE_HOST": "10.96.0.1"}
	for _, source := range container.EnvFrom {
		var name string
		if source.ConfigMapRef != nil {
			name = source.ConfigMapRef.Name
		} else {
			name = source.SecretRef.Name
		}
		for key, value := range podgen.EnvSources[name] {
			env[source.Prefix+key] = value
		}
	}

	expand := func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, exists := env[strings.Trim(match, "$()")]; exists {
			return value
		}
		return match
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			env[variable.Name] = escapeOrReference.ReplaceAllStringFunc(variable.Value, expand)
		case from.ConfigMapKeyRef != nil:
			env[variable.Name] = podgen.EnvSources[from.ConfigMapKeyRef.Name][from.ConfigMapKeyRef.Key]
		case from.SecretKeyRef != nil:
			env[variable.Name] = podgen.EnvSources[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		}
	}
	return env
}
