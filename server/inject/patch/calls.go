package patch

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// CallKind says why the kubelet calls a container.
type CallKind string

// The kinds, as messages name them.
const (
	StartupProbe   CallKind = "startup probe"
	ReadinessProbe CallKind = "readiness probe"
	LivenessProbe  CallKind = "liveness probe"
	PostStartHook  CallKind = "postStart hook"
	PreStopHook    CallKind = "preStop hook"
)

// Call is a probe or a lifecycle hook.
type Call struct {
	corev1.ProbeHandler
	Kind CallKind
	// These two have the API server's defaults in a probe, and are 0 in a hook.
	TimeoutSeconds int32
	PeriodSeconds  int32
	// pointer is the call's JSON Pointer below its container.
	pointer string
}

// IsHook is false for a probe.
func (c Call) IsHook() bool {
	return c.Kind == PostStartHook || c.Kind == PreStopHook
}

// Calls lists the container's probes and hooks.
func (c *Container) Calls() []Call {
	var calls []Call
	addProbe := func(kind CallKind, pointer string, probe *corev1.Probe) {
		if probe != nil {
			calls = append(calls, Call{
				ProbeHandler:   probe.ProbeHandler,
				Kind:           kind,
				TimeoutSeconds: cmp.Or(probe.TimeoutSeconds, 1),
				PeriodSeconds:  cmp.Or(probe.PeriodSeconds, 10),
				pointer:        pointer,
			})
		}
	}
	addHook := func(kind CallKind, pointer string, hook *corev1.LifecycleHandler) {
		if hook != nil {
			handler := corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet, TCPSocket: hook.TCPSocket}
			calls = append(calls, Call{ProbeHandler: handler, Kind: kind, pointer: pointer})
		}
	}
	addProbe(StartupProbe, "/startupProbe", c.StartupProbe)
	addProbe(ReadinessProbe, "/readinessProbe", c.ReadinessProbe)
	addProbe(LivenessProbe, "/livenessProbe", c.LivenessProbe)
	addHook(PostStartHook, "/lifecycle/postStart", c.Lifecycle.PostStart)
	addHook(PreStopHook, "/lifecycle/preStop", c.Lifecycle.PreStop)
	return calls
}

// SetHTTPProbe replaces the handler of an HTTP, TCP or gRPC probe. Its periods and thresholds stay.
func (b *Builder) SetHTTPProbe(container *Container, call Call, action *corev1.HTTPGetAction) {
	pointer := container.pointer() + call.pointer
	switch {
	case call.HTTPGet != nil:
	case call.TCPSocket != nil:
		b.RemoveField(pointer + "/tcpSocket")
	default:
		b.RemoveField(pointer + "/grpc")
	}
	b.SetField(pointer+"/httpGet", action)

	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: action}, TimeoutSeconds: call.TimeoutSeconds, PeriodSeconds: call.PeriodSeconds}
	switch call.Kind {
	case StartupProbe:
		container.StartupProbe = probe
	case ReadinessProbe:
		container.ReadinessProbe = probe
	default:
		container.LivenessProbe = probe
	}
}

// AddMissingPostStart gives a container that hook, unless it has one.
func (b *Builder) AddMissingPostStart(container *Container, hook *corev1.LifecycleHandler) {
	if container.Lifecycle.PostStart != nil {
		return
	}
	container.Lifecycle.PostStart = hook
	if container.Lifecycle.PreStop == nil {
		b.SetField(container.pointer()+"/lifecycle", container.Lifecycle)
	} else {
		b.SetField(container.pointer()+"/lifecycle/postStart", hook)
	}
}

// SetExecHook replaces an HTTP hook with a command.
func (b *Builder) SetExecHook(container *Container, call Call, command []string) {
	hook := &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}
	pointer := container.pointer() + call.pointer
	b.RemoveField(pointer + "/httpGet")
	b.SetField(pointer+"/exec", hook.Exec)

	if call.Kind == PostStartHook {
		container.Lifecycle.PostStart = hook
	} else {
		container.Lifecycle.PreStop = hook
	}
}
