package patch

import (
	"cmp"
	"path"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Origin says who a container belongs to.
type Origin int

// The origins. Whoever recognises or adds a container sets it.
const (
	// FromApp is a container of the workload, or of another webhook.
	FromApp Origin = iota
	// FromAuthBridge is the proxy or its redirect.
	FromAuthBridge
	FromAddon
	// FromMesh is a container of a service mesh.
	FromMesh
)

// Container is part of corev1.Container, with its place in a Builder.
type Container struct {
	Name            string                        `json:"name"`
	Image           string                        `json:"image"`
	Env             Env                           `json:"env"`
	EnvFrom         []corev1.EnvFromSource        `json:"envFrom"`
	Ports           []corev1.ContainerPort        `json:"ports"`
	VolumeMounts    []corev1.VolumeMount          `json:"volumeMounts"`
	VolumeDevices   []corev1.VolumeDevice         `json:"volumeDevices"`
	RestartPolicy   corev1.ContainerRestartPolicy `json:"restartPolicy"`
	SecurityContext *SecurityContext              `json:"securityContext"`
	StartupProbe    *corev1.Probe                 `json:"startupProbe"`
	ReadinessProbe  *corev1.Probe                 `json:"readinessProbe"`
	LivenessProbe   *corev1.Probe                 `json:"livenessProbe"`
	Lifecycle       corev1.Lifecycle              `json:"lifecycle"`
	Resources       Resources                     `json:"resources"`
	// Command and Args stay encoded, because few Pods need them read.
	Command jsontext.Value `json:"command"`
	Args    jsontext.Value `json:"args"`

	Origin Origin `json:"-"`
	// Rank keeps the start order: a new container goes ahead of the first one with a higher rank.
	Rank int `json:"-"`

	list *containerList
}

// EncodedContainer is a container that is encoded once, and added to many Pods.
type EncodedContainer struct {
	Container
	JSON jsontext.Value
}

// EncodeContainer prepares a container for Builder.AddContainer.
func EncodeContainer(container corev1.Container, origin Origin, rank int) EncodedContainer {
	encoded := EncodedContainer{JSON: Marshal(container)}
	encoded.Container = decodeOwn[Container](encoded.JSON)
	encoded.Origin = origin
	encoded.Rank = rank
	return encoded
}

// IsInjected reports whether the container is one of those that this webhook adds.
func (c *Container) IsInjected() bool {
	return c.Origin == FromAuthBridge || c.Origin == FromAddon
}

// IsInit reports whether the container is in initContainers, as a native sidecar is too.
func (c *Container) IsInit() bool {
	return c.list.init
}

// RunsOnce reports whether it is an init container that ends before the app starts.
func (c *Container) RunsOnce() bool {
	return c.IsInit() && c.RestartPolicy != corev1.ContainerRestartPolicyAlways
}

// Uses reports whether the container mounts the volume, or takes it as a device.
func (c *Container) Uses(volume string) bool {
	mounted := slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.Name == volume
	})
	return mounted || c.UsesAsDevice(volume)
}

// UsesAsDevice reports whether the container takes the volume as a block device.
func (c *Container) UsesAsDevice(volume string) bool {
	return slices.ContainsFunc(c.VolumeDevices, func(device corev1.VolumeDevice) bool {
		return device.Name == volume
	})
}

// MountAt returns the mount at a clean, absolute path, or nil.
func (c *Container) MountAt(mountPath string) *corev1.VolumeMount {
	for i := range c.VolumeMounts {
		if path.Join("/", c.VolumeMounts[i].MountPath) == mountPath {
			return &c.VolumeMounts[i]
		}
	}
	return nil
}

// PortNumber resolves a probe's port. It returns 0 for a name that none of the container's ports has.
func (c *Container) PortNumber(port intstr.IntOrString) int32 {
	if port.Type == intstr.Int {
		return port.IntVal
	}
	for _, declared := range c.Ports {
		if declared.Name == port.StrVal {
			return declared.ContainerPort
		}
	}
	return 0
}

// pointer is the container's JSON Pointer, as of the edits so far.
func (c *Container) pointer() string {
	return c.list.pointer + "/" + strconv.Itoa(slices.Index(c.list.items, c))
}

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
