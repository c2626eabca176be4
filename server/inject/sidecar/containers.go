package sidecar

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// ambientPort is where Istio's ztunnel takes traffic from the mesh.
const ambientPort = 15008

// portCaptureEnv marks a proxy that needs no redirect. Only the engine and the guard read it.
const portCaptureEnv = "KAGENTI_PORT_CAPTURE"

// rank orders the sidecars after the Pod's own containers, whose rank is 0.
func rank(container string) int {
	return slices.Index(names.Containers, container) + 1
}

// alwaysOpen are the TCP ports that the redirect leaves open, besides the proxy's inbound port.
func (f form) alwaysOpen() parse.Ports {
	return parse.Ports{parse.Port(uint16(f.healthPort)), parse.Port(ambientPort)}
}

// redirect sends the app's port to the proxy, and closes the others.
func (f form) redirect(s *settings.Settings) corev1.Container {
	var env []corev1.EnvVar
	if f.appPort.ContainerPort != 0 {
		env = append(env, patch.Literal(proxyconfig.AppPortVariable, fmt.Sprint(f.appPort.ContainerPort)))
	}
	env = append(env, patch.Literal(proxyconfig.InboundPortVariable, fmt.Sprint(f.inboundPort)))
	env = append(env, patch.Literal(proxyconfig.OpenPortsVariable, f.alwaysOpen().String()))
	if excluded := s.ExcludedPorts.Value; len(excluded) > 0 {
		env = append(env, patch.Literal(proxyconfig.ExcludedPortsVariable, excluded.String()))
	}

	// This is the least that can change the Pod's firewall: root, with one capability.
	context := restrictedContext()
	context.RunAsUser = new(int64(0))
	context.RunAsGroup = new(int64(0))
	context.RunAsNonRoot = new(false)
	context.Capabilities.Add = []corev1.Capability{"NET_ADMIN"}

	return corev1.Container{
		Name:            names.RedirectContainer,
		Command:         []string{proxyconfig.Program, proxyconfig.RedirectCommand},
		Env:             env,
		VolumeMounts:    []corev1.VolumeMount{noTokenMount},
		SecurityContext: context,
	}
}

// proxy is what the proxy's container has in both profiles. imageUID is the user that its image names.
func (f form) proxy(s *settings.Settings, imageUID int64) corev1.Container {
	container := corev1.Container{
		Name:            names.ProxyContainer,
		VolumeMounts:    f.proxyMounts(s),
		LivenessProbe:   &corev1.Probe{ProbeHandler: f.healthHandler(proxyconfig.LivePath), TimeoutSeconds: probeTimeoutSeconds},
		SecurityContext: restrictedContext(),
	}
	if f.namesUID {
		container.SecurityContext.RunAsUser = &imageUID
	}
	if f.native {
		container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	if f.takesAppPort() {
		container.Ports = []corev1.ContainerPort{f.appPort}
	}
	if f.capture == config.CapturePort {
		container.Env = append(container.Env, patch.Literal(portCaptureEnv, "true"))
	}
	container.Env = append(container.Env, namespaceIssuerEnv(s)...)
	return container
}

// namespaceIssuerEnv is empty unless the Pod takes its issuer from the namespace's ConfigMap.
func namespaceIssuerEnv(s *settings.Settings) []corev1.EnvVar {
	if s.Config.Auth.Issuer != "" || s.TrustsCluster() {
		return nil
	}
	var env []corev1.EnvVar
	for _, key := range proxyconfig.NamespaceKeys {
		selector := &corev1.ConfigMapKeySelector{Key: key}
		selector.Name = names.PlatformConfigMap
		env = append(env, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: selector}})
	}
	return env
}

// listenPorts returns where the proxy takes the app's requests, and where it sends them. Both are 0 if the app has no port.
func (f form) listenPorts() (inbound, app int32) {
	switch {
	case f.appPort.ContainerPort == 0:
		return 0, 0
	case f.takesAppPort():
		return f.appPort.ContainerPort, names.MovedAppPort
	}
	return f.inboundPort, f.appPort.ContainerPort
}

const probeTimeoutSeconds = 5

// startupProbe waits up to five minutes, and holds the app back meanwhile if the proxy is a native sidecar.
func (f form) startupProbe(path string) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     f.healthHandler(path),
		PeriodSeconds:    1,
		TimeoutSeconds:   probeTimeoutSeconds,
		FailureThreshold: 300,
	}
}

func (f form) healthHandler(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(f.healthPort)}}
}

// restrictedContext passes the restricted Pod Security level.
func restrictedContext() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
