package profile

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
)

// restrictedContext passes the restricted Pod Security level.
// A nil user or group leaves the choice to the Pod or the image.
func restrictedContext(user, group *int64) *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser:                user,
		RunAsGroup:               group,
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// iptablesContext is the least that can change the Pod's iptables: root, with two capabilities.
func iptablesContext() *corev1.SecurityContext {
	const root int64 = 0
	context := restrictedContext(new(root), new(root))
	context.RunAsNonRoot = new(false)
	context.Capabilities.Add = []corev1.Capability{"NET_ADMIN", "NET_RAW"}
	return context
}

// restartPolicy makes an init container a native sidecar.
func restartPolicy(native bool) *corev1.ContainerRestartPolicy {
	if !native {
		return nil
	}
	return new(corev1.ContainerRestartPolicyAlways)
}

// startupProbe tries once a second, for that many seconds.
func startupProbe(seconds int32, handler corev1.ProbeHandler) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     handler,
		PeriodSeconds:    1,
		TimeoutSeconds:   5,
		FailureThreshold: seconds,
	}
}

func execHandler(command ...string) corev1.ProbeHandler {
	return corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: command}}
}

func tcpPort(name string, number int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP}
}

// environment builds a container's env. A later variable replaces an earlier one of its name.
type environment []corev1.EnvVar

func (e *environment) add(variable corev1.EnvVar) {
	*e = slices.DeleteFunc(*e, func(earlier corev1.EnvVar) bool {
		return earlier.Name == variable.Name
	})
	*e = append(*e, variable)
}

// set adds a variable that Kubernetes will not expand, unless its value is empty.
func (e *environment) set(name, value string) {
	if value != "" {
		e.add(corev1.EnvVar{Name: name, Value: podpatch.EscapeReferences(value)})
	}
}

func (e *environment) fromField(name, fieldPath string) {
	field := &corev1.ObjectFieldSelector{FieldPath: fieldPath}
	e.add(corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: field}})
}

// requiredFromConfigMap adds a variable for each key. The container does not start without them.
func (e *environment) requiredFromConfigMap(configMap string, keys ...string) {
	e.fromConfigMap(configMap, nil, keys)
}

// optionalFromConfigMap adds a variable for each key that the ConfigMap has.
func (e *environment) optionalFromConfigMap(configMap string, keys ...string) {
	e.fromConfigMap(configMap, new(true), keys)
}

func (e *environment) fromConfigMap(configMap string, optional *bool, keys []string) {
	for _, key := range keys {
		selector := &corev1.ConfigMapKeySelector{Key: key, Optional: optional}
		selector.Name = configMap
		e.add(corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: selector}})
	}
}

// requiredFromSecret adds a variable for each key. The container does not start without them.
func (e *environment) requiredFromSecret(secret string, keys ...string) {
	for _, key := range keys {
		selector := &corev1.SecretKeySelector{Key: key}
		selector.Name = secret
		e.add(corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: selector}})
	}
}
