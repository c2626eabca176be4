package sidecar

import (
	"bytes"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// role is what a container is to us.
type role int

const (
	otherRole role = iota
	proxyRole
	redirectRole
	// installerRole is what proxy-init has under capture: port.
	installerRole
	// These two are sidecars of the classic profile, or of an injector that works like it.
	retiredProxyRole
	retiredHelperRole
)

// roleOf is the one place where a container is recognised. A name is not enough, since an app may use
// it too. Images and probes are ignored, because mirrors and kubectl debug change them.
//
// A proxy that runs once is still ours, so that the refusal can say what is wrong with it.
func roleOf(name string, runsOnce bool, env patch.Env, mounts []corev1.VolumeMount) role {
	mountsAll := func(volumes ...string) bool {
		for _, volume := range volumes {
			if !slices.ContainsFunc(mounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume }) {
				return false
			}
		}
		return true
	}

	switch name {
	case names.ProxyContainer:
		// With both, we could not tell which configuration its program reads, and might replace the other.
		if env.Has(proxyconfig.Variable) != mountsAll(names.ProxyConfigVolume) {
			return proxyRole
		}
	case names.RedirectContainer:
		if runsOnce && env.Has(proxyconfig.InboundPortVariable) && env.Has(proxyconfig.OpenPortsVariable) {
			return redirectRole
		}
		if runsOnce && env.Has(proxyconfig.HookProgramVariable) {
			return installerRole
		}
		if env.Has("PROXY_PORT") && env.Has("PROXY_UID") {
			return retiredHelperRole
		}
	case "envoy-proxy", "authbridge":
		if mountsAll("envoy-config", names.SharedVolume) && env.Value("CLIENT_ID_FILE") == clientIDFile {
			return retiredProxyRole
		}
	case "spiffe-helper":
		if mountsAll("spiffe-helper-config", "svid-output", names.SharedVolume) {
			return retiredHelperRole
		}
	case "kagenti-client-registration":
		if mountsAll(names.SharedVolume) {
			return retiredHelperRole
		}
	}
	return otherRole
}

// profileOf tells which proxy has these variables.
func profileOf(proxyEnv patch.Env) string {
	if proxyEnv.Has(proxyconfig.Variable) {
		return names.BuiltinProfile
	}
	return names.ProxySidecarProfile
}

func isHealthPort(port corev1.ContainerPort) bool {
	return port.Name == names.HealthPortName
}

// healthPortOf returns the port that a proxy's probes call, or the fallback if it declares none.
func healthPortOf(proxyEnv patch.Env, proxyPorts []corev1.ContainerPort, fallback int32) int32 {
	if profileOf(proxyEnv) == names.ProxySidecarProfile {
		return names.AuthBridgeHealthPort
	}
	if index := slices.IndexFunc(proxyPorts, isHealthPort); index >= 0 {
		return proxyPorts[index].ContainerPort
	}
	return fallback
}

// takenPortOf returns the declaration that a proxy took over from the app. Its number is 0 if there is none.
func takenPortOf(proxyPorts []corev1.ContainerPort) corev1.ContainerPort {
	if len(proxyPorts) == 0 || isHealthPort(proxyPorts[0]) {
		return corev1.ContainerPort{}
	}
	return proxyPorts[0]
}

// takesPort reports whether a proxy with these variables does without the redirect.
func takesPort(proxyEnv patch.Env) bool {
	return proxyEnv.Has(portCaptureEnv)
}

// Existing is the sidecars that a Pod arrived with: on a second call, from a backup, or written in.
type Existing struct {
	proxy     *patch.Container
	redirect  *patch.Container
	installer *patch.Container
	retired   []string
	// mesh is nil in a Pod without a mesh's sidecar.
	mesh *mesh.Sidecar
}

// Recognize finds the Pod's sidecars in its spec, since an annotation can be copied or lost.
// It sets their Origin and Rank in the Builder's view, which adds nothing to the patch.
func Recognize(pod *patch.Builder) Existing {
	existing := Existing{mesh: mesh.Find(pod.AllContainers(), pod.Metadata.Annotations, pod.Spec.SecurityContext.UserOr(nil))}
	for container := range pod.AllContainers() {
		if existing.mesh.Owns(container.Name) {
			container.Origin = patch.FromMesh
		}
		switch roleOf(container.Name, container.RunsOnce(), container.Env, container.VolumeMounts) {
		case proxyRole:
			existing.proxy = container
		case redirectRole:
			existing.redirect = container
		case installerRole:
			existing.installer = container
		case retiredProxyRole, retiredHelperRole:
			existing.retired = append(existing.retired, container.Name)
		}
	}
	// Beside any other proxy, it would be taken for a redirect, and leave the Pod open.
	if existing.proxy == nil || !takesPort(existing.proxy.Env) {
		existing.installer = nil
	}
	for _, container := range existing.containers() {
		container.Origin = patch.FromAuthBridge
		container.Rank = rank(container.Name)
	}
	return existing
}

// Any reports whether the Pod has the proxy or its redirect.
func (e Existing) Any() bool {
	return e.proxy != nil || e.redirect != nil
}

// hasScriptedRedirect is true of a Pod that is restored with the shell script of an earlier release.
func (e Existing) hasScriptedRedirect() bool {
	return e.redirect != nil && e.redirect.Command != nil && !bytes.Contains(e.redirect.Command, []byte(proxyconfig.Program))
}

func (e Existing) containers() []*patch.Container {
	all := []*patch.Container{e.redirect, e.installer, e.proxy}
	return slices.DeleteFunc(all, func(container *patch.Container) bool { return container == nil })
}
