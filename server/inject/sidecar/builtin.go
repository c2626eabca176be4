package sidecar

import (
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file has the container and the configuration of our own proxy.

const ownImageUID = 65532

func (f form) builtinProxy(s *settings.Settings, encodedConfig string) corev1.Container {
	container := f.proxy(s)
	container.Command = []string{proxyconfig.Program}
	container.Ports = append(container.Ports, tcpPort(names.HealthPortName, f.healthPort))

	// It has no startup or liveness probe. A mesh that starts after it may stand in the way of those, and of the issuer.
	container.ReadinessProbe = f.healthProbe(proxyconfig.ReadyPath)
	container.ReadinessProbe.PeriodSeconds = 2
	container.Lifecycle = preStop(proxyconfig.Program, proxyconfig.DrainCommand)

	podIPs := &corev1.ObjectFieldSelector{FieldPath: "status.podIPs"}
	container.Env = append(container.Env,
		corev1.EnvVar{Name: proxyconfig.Variable, Value: encodedConfig},
		corev1.EnvVar{Name: proxyconfig.PodIPsVariable, ValueFrom: &corev1.EnvVarSource{FieldRef: podIPs}},
		limitVariable(proxyconfig.MemoryLimitVariable, "limits.memory"),
		// Go itself runs at least two threads, which wastes CPU under a small limit.
		limitVariable("GOMAXPROCS", "limits.cpu"),
	)
	return container
}

// limitVariable holds one of the container's limits, rounded up. Without a limit, the kubelet gives what the node has.
func limitVariable(name, limit string) corev1.EnvVar {
	selector := &corev1.ResourceFieldSelector{Resource: limit, Divisor: resource.MustParse("1")}
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{ResourceFieldRef: selector}}
}

func (f form) builtinConfig(s *settings.Settings) *proxyconfig.Config {
	c := &proxyconfig.Config{
		Issuer:        builtinIssuer(s),
		Audiences:     s.Audiences(),
		Allow:         s.Auth.Allow,
		PublicURL:     s.Auth.PublicURL,
		PreserveHost:  s.Auth.PreserveHost,
		CORSPreflight: s.Auth.CORSPreflight,
		OpenPaths:     s.Auth.OpenPaths,
		BypassPaths:   s.BypassPaths.Value,
		InboundPort:   f.listenPort(),
		HealthPort:    f.healthPort,
	}
	if f.hasCredentials {
		c.ClientIDFile = clientIDFile
	}
	if f.hasOutbound {
		c.Outbound = f.builtinOutbound(s)
	}
	if s.CanLogIn() {
		c.Issuer.TokenURL = s.Auth.TokenURL
	}
	return c
}

func builtinIssuer(s *settings.Settings) proxyconfig.Issuer {
	auth := &s.Config.Auth
	issuer := proxyconfig.Issuer{URL: auth.Issuer, JWKSURL: auth.JWKSURL, CABundle: auth.CABundle}
	switch {
	case s.TrustsCluster():
		issuer.Cluster = &proxyconfig.Cluster{
			Namespace: s.Namespace,
			TokenFile: path.Join(clusterMount.MountPath, corev1.ServiceAccountTokenKey),
			CAFile:    path.Join(clusterMount.MountPath, corev1.ServiceAccountRootCAKey),
		}
	case auth.Issuer == "":
		issuer.FromNamespace = true
	}
	return issuer
}

// clusterVolumeSource lets the proxy read the API server's keys, whatever automountServiceAccountToken says.
func clusterVolumeSource() corev1.VolumeSource {
	token := &corev1.ServiceAccountTokenProjection{Path: corev1.ServiceAccountTokenKey}
	ca := &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: "kube-root-ca.crt"},
		Items:                []corev1.KeyToPath{{Key: corev1.ServiceAccountRootCAKey, Path: corev1.ServiceAccountRootCAKey}},
	}
	sources := []corev1.VolumeProjection{{ServiceAccountToken: token}, {ConfigMap: ca}}
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}
}
