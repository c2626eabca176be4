package property

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func admitTyped(t *testing.T, injector *inject.Injector, pod *corev1.Pod) (inject.Result, *corev1.Pod) {
	encoded, err := json.Marshal(pod)
	require.NoError(t, err)
	result, encoded := admit(t, injector, encoded)
	admitted := new(corev1.Pod)
	require.NoError(t, json.Unmarshal(encoded, admitted))
	return result, admitted
}

// reference injects in the plain way, on the whole typed Pod, with no patch, cache or partial view.
// What the sidecars look like it takes from a new engine's answer for an empty Pod, which the golden files hold.
func reference(t *testing.T, fresh *inject.Injector, original *corev1.Pod) (_ *corev1.Pod, refused bool) {
	empty := &corev1.Pod{ObjectMeta: original.ObjectMeta, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "empty"}}}}
	if context := original.Spec.SecurityContext; context != nil && context.RunAsUser != nil {
		empty.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: context.RunAsUser}
		empty.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(1))}
	}
	result, model := admitTyped(t, fresh, empty)
	if result.Outcome != inject.Injected {
		return original, result.Outcome == inject.Refused
	}
	pod := original.DeepCopy()
	spec := &pod.Spec
	if unfit(spec, &model.Spec) {
		return original, true
	}

	for i := range spec.Containers {
		for _, variable := range model.Spec.Containers[0].Env {
			if c := &spec.Containers[i]; !slices.ContainsFunc(c.Env, func(own corev1.EnvVar) bool { return own.Name == variable.Name }) {
				c.Env = append(c.Env, variable)
			}
		}
	}
	spec.InitContainers = append(spec.InitContainers, model.Spec.InitContainers...)
	spec.Containers = append(spec.Containers, model.Spec.Containers[1:]...)
	if pod.Annotations["kagenti.io/keycloak-client-credentials-secret-name"] != "" && !mountCredentials(spec) {
		return original, true
	}
	for _, volume := range model.Spec.Volumes {
		at := slices.IndexFunc(spec.Volumes, func(own corev1.Volume) bool { return own.Name == volume.Name })
		appUses := slices.ContainsFunc(slices.Concat(spec.InitContainers[:len(original.Spec.InitContainers)], spec.Containers[:len(original.Spec.Containers)]),
			func(c corev1.Container) bool { return mounts(&c, volume.Name) })
		if at < 0 {
			spec.Volumes = append(spec.Volumes, volume)
		} else if !assert.ObjectsAreEqual(spec.Volumes[at], volume) && (appUses || volume.Name == "shared-data") {
			return original, true
		}
	}
	if context := model.Spec.SecurityContext; context != nil && context.FSGroup != nil {
		spec.SecurityContext = context
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubectl.kubernetes.io/default-container", spec.Containers[0].Name)
	return pod, false
}

func mounts(c *corev1.Container, volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume })
}

func unfit(spec, model *corev1.PodSpec) bool {
	var taken []string
	for _, sidecar := range slices.Concat(model.InitContainers, model.Containers[1:]) {
		taken = append(taken, sidecar.Name)
	}
	own := slices.Concat(spec.InitContainers, spec.Containers)
	if slices.Contains(taken, "proxy-init") {
		taken = append(taken, "envoy-proxy", "authbridge")
		asProxy := spec.SecurityContext != nil && assert.ObjectsAreEqual(spec.SecurityContext.RunAsUser, new(int64(1337)))
		if spec.HostNetwork || asProxy || slices.ContainsFunc(own, func(c corev1.Container) bool { return len(c.Ports) > 0 && c.Ports[0].ContainerPort == 9090 }) {
			return true
		}
	}
	return slices.ContainsFunc(own, func(c corev1.Container) bool { return slices.Contains(taken, c.Name) })
}

// mountCredentials is false when a file would have to be created under a read-only mount.
func mountCredentials(spec *corev1.PodSpec) bool {
	created := false
	for list, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			at := func(target string) int {
				return slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == target })
			}
			shared := at("/shared")
			for _, file := range []string{"client-id.txt", "client-secret.txt"} {
				if mounts(c, "shared-data") && at("/shared/"+file) < 0 {
					if shared >= 0 && c.VolumeMounts[shared].ReadOnly && !created {
						return false
					}
					c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "kagenti-client-credentials", MountPath: "/shared/" + file, SubPath: file, ReadOnly: true})
				}
			}
			created = created || shared >= 0 && list == 0
		}
	}
	return true
}

func TestTheEngineAgreesWithATypedReference(t *testing.T) {
	injected, refused := 0, 0
	for round := range uint64(30) {
		g := podgen.New(round)
		config, gates := g.AuthBridgeConfig(), g.Gates()
		// One engine sees many Pods, so that a cache keyed on too little would show.
		engine := newInjector(t, config, gates)
		for n := range 60 {
			pod := g.Pod()
			// These have tests of their own: Pod-level resources, and Pods that come with sidecars.
			pod.Spec.Resources = nil
			if pod.Name = fmt.Sprint("pod-", n%3); pod.Spec.Containers[0].Name != "app-0" {
				pod.Spec.Containers[0].VolumeMounts = nil
			}
			want, wantRefused := reference(t, newInjector(t, config, gates), pod)
			result, got := admitTyped(t, engine, pod)
			require.Equal(t, wantRefused, result.Outcome == inject.Refused, "round %d, Pod %d: %v", round, n, result.Reasons)
			if wantRefused {
				refused++
			} else if result.Patch != nil {
				injected++
				want.Annotations[inject.StatusAnnotation] = got.Annotations[inject.StatusAnnotation]
			}
			wantJSON, _ := json.Marshal(want)
			gotJSON, _ := json.Marshal(got)
			require.JSONEq(t, string(wantJSON), string(gotJSON), "round %d, Pod %d", round, n)
		}
	}
	assert.Greater(t, injected, 600)
	assert.Greater(t, refused, 200)
}
