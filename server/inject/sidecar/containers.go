package sidecar

import (
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
)

const (
	// ambientPort is where Istio's ztunnel takes traffic from the mesh.
	ambientPort   = 15008
	proxyImageUID = 1001
)

// The variables of the sidecars that are read back from a Pod.
const (
	appPortEnv       = "KAGENTI_APP_PORT"
	inboundPortEnv   = "INBOUND_PROXY_PORT"
	openPortsEnv     = "OPEN_PORTS"
	excludedPortsEnv = "EXCLUDED_PORTS"
	portCaptureEnv   = "KAGENTI_PORT_CAPTURE"
)

// rank orders the sidecars after the Pod's own containers, whose rank is 0.
func rank(container string) int {
	return slices.Index(names.Containers, container) + 1
}

//go:embed redirect.sh
var commentedRedirectScript string

// redirectScript has no comments or empty lines, so that Pods are smaller and a new comment outdates none.
var redirectScript = regexp.MustCompile(`(?m)^ *(#.*)?\n`).ReplaceAllString(commentedRedirectScript, "")

// alwaysOpen are the TCP ports that the redirect leaves open, besides the proxy's own.
var alwaysOpen = parse.Ports{parse.Port(names.HealthPort), parse.Port(ambientPort)}

// redirect runs a script of ours, because the image's own leaves IPv6 and the app's other ports open.
func (f form) redirect(s *settings.Settings) corev1.Container {
	var env []corev1.EnvVar
	if f.appPort.ContainerPort != 0 {
		env = append(env, patch.Literal(appPortEnv, fmt.Sprint(f.appPort.ContainerPort)))
	}
	env = append(env, patch.Literal(inboundPortEnv, fmt.Sprint(s.Config.Proxy.InboundProxyPort)))
	env = append(env, patch.Literal(openPortsEnv, alwaysOpen.String()))
	if excluded := s.ExcludedPorts.Value; len(excluded) > 0 {
		env = append(env, patch.Literal(excludedPortsEnv, excluded.String()))
	}
	if command := s.Config.Proxy.IptablesCmd; command != "" {
		env = append(env, patch.Literal("IPTABLES_CMD", command))
	}

	// This is the least that can change the Pod's iptables: root, with two capabilities.
	context := restrictedContext()
	context.RunAsUser = new(int64(0))
	context.RunAsGroup = new(int64(0))
	context.RunAsNonRoot = new(false)
	context.Capabilities.Add = []corev1.Capability{"NET_ADMIN", "NET_RAW"}

	return corev1.Container{
		Name:            names.RedirectContainer,
		Command:         []string{"sh", "-c", redirectScript},
		Env:             env,
		VolumeMounts:    []corev1.VolumeMount{noTokenMount},
		SecurityContext: context,
	}
}

func (f form) proxy(s *settings.Settings) corev1.Container {
	container := corev1.Container{
		Name:         names.ProxyContainer,
		Args:         []string{"--config", path.Join(proxyConfigMount.MountPath, configFile)},
		VolumeMounts: f.proxyMounts(),
		// It opens no port until SPIRE answers, which can take a while for a new Pod.
		StartupProbe: &corev1.Probe{
			ProbeHandler:     healthHandler("/readyz"),
			PeriodSeconds:    1,
			TimeoutSeconds:   5,
			FailureThreshold: 300,
		},
		LivenessProbe:   &corev1.Probe{ProbeHandler: healthHandler("/healthz"), TimeoutSeconds: 5},
		SecurityContext: restrictedContext(),
	}
	container.SecurityContext.ReadOnlyRootFilesystem = new(true)
	if f.namesUID {
		container.SecurityContext.RunAsUser = new(int64(proxyImageUID))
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
	if s.Config.Auth.Issuer == "" {
		for _, key := range platformKeys {
			selector := &corev1.ConfigMapKeySelector{Key: key}
			selector.Name = names.PlatformConfigMap
			source := &corev1.EnvVarSource{ConfigMapKeyRef: selector}
			container.Env = append(container.Env, corev1.EnvVar{Name: key, ValueFrom: source})
		}
	}
	return container
}

func healthHandler(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(names.HealthPort)}}
}

// restrictedContext passes the restricted Pod Security level.
func restrictedContext() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
