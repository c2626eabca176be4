package podpatch

import (
	"iter"
	"path"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Origin says who a container belongs to.
type Origin int

// The origins. Whoever recognises or adds a container sets it.
const (
	// FromApp is a container of the workload, or of another webhook.
	FromApp Origin = iota
	FromProfile
	FromAddon
)

// Container is part of corev1.Container, with its place in a Builder.
type Container struct {
	Name            string                        `json:"name"`
	Image           string                        `json:"image"`
	Env             EnvNames                      `json:"env"`
	Ports           []corev1.ContainerPort        `json:"ports"`
	VolumeMounts    []VolumeMount                 `json:"volumeMounts"`
	VolumeDevices   []Reference                   `json:"volumeDevices"`
	RestartPolicy   corev1.ContainerRestartPolicy `json:"restartPolicy"`
	SecurityContext *SecurityContext              `json:"securityContext"`
	StartupProbe    *Probe                        `json:"startupProbe"`
	ReadinessProbe  *Probe                        `json:"readinessProbe"`
	LivenessProbe   *Probe                        `json:"livenessProbe"`
	Lifecycle       *Lifecycle                    `json:"lifecycle"`
	Resources       Resources                     `json:"resources"`
	// Command and Args stay encoded, because few Pods need them read.
	Command jsontext.Value `json:"command"`
	Args    jsontext.Value `json:"args"`

	Origin Origin `json:"-"`
	// Rank keeps the start order: a new container goes ahead of the first one with a higher rank.
	Rank int `json:"-"`

	list *containerList
}

// VolumeMount is part of corev1.VolumeMount.
type VolumeMount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
}

// Probe is part of corev1.Probe.
type Probe struct {
	HTTPGet   *ProbeTarget `json:"httpGet"`
	TCPSocket *ProbeTarget `json:"tcpSocket"`
	GRPC      *ProbeTarget `json:"grpc"`
	Exec      skipped      `json:"exec"`
}

// Lifecycle is part of corev1.Lifecycle. A hook has the fields of a probe.
type Lifecycle struct {
	PostStart *Probe `json:"postStart"`
	PreStop   *Probe `json:"preStop"`
}

// ProbeTarget is what the kubelet connects to.
type ProbeTarget struct {
	Host string `json:"host"`
	// Port is a number, or a name in quotes.
	Port   jsontext.Value   `json:"port"`
	Path   string           `json:"path"`
	Scheme corev1.URIScheme `json:"scheme"`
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
	mounted := slices.ContainsFunc(c.VolumeMounts, func(mount VolumeMount) bool {
		return mount.Name == volume
	})
	return mounted || c.UsesAsDevice(volume)
}

// UsesAsDevice reports whether the container takes the volume as a block device.
func (c *Container) UsesAsDevice(volume string) bool {
	return slices.Contains(c.VolumeDevices, Reference{Name: volume})
}

// MountIndex returns the index of the mount at a clean, absolute path, or -1.
func (c *Container) MountIndex(mountPath string) int {
	return slices.IndexFunc(c.VolumeMounts, func(mount VolumeMount) bool {
		return path.Join("/", mount.MountPath) == mountPath
	})
}

// PortNumber resolves a probe's port. It returns 0 for a name that none of the container's ports has.
func (c *Container) PortNumber(port jsontext.Value) int32 {
	if port.Kind() == '"' {
		for _, declared := range c.Ports {
			if string(port) == `"`+declared.Name+`"` {
				return declared.ContainerPort
			}
		}
		return 0
	}
	number, _ := strconv.ParseInt(string(port), 10, 32) // an absent port is 0 as well
	return int32(number)
}

// kubeletTargets yields what each probe and hook connects to, with its JSON Pointer below the container.
// It leaves out gRPC, whose port cannot be a name.
func (c *Container) kubeletTargets() iter.Seq2[string, *ProbeTarget] {
	lifecycle := ptr.Deref(c.Lifecycle, Lifecycle{})
	handlers := []struct {
		pointer string
		*Probe
	}{
		{pointer: "/startupProbe", Probe: c.StartupProbe},
		{pointer: "/readinessProbe", Probe: c.ReadinessProbe},
		{pointer: "/livenessProbe", Probe: c.LivenessProbe},
		{pointer: "/lifecycle/postStart", Probe: lifecycle.PostStart},
		{pointer: "/lifecycle/preStop", Probe: lifecycle.PreStop},
	}
	return func(yield func(string, *ProbeTarget) bool) {
		for _, handler := range handlers {
			if handler.Probe == nil {
				continue
			}
			if handler.HTTPGet != nil && !yield(handler.pointer+"/httpGet", handler.HTTPGet) {
				return
			}
			if handler.TCPSocket != nil && !yield(handler.pointer+"/tcpSocket", handler.TCPSocket) {
				return
			}
		}
	}
}

// pointer is the container's JSON Pointer, as of the edits so far.
func (c *Container) pointer() string {
	return c.list.pointer + "/" + strconv.Itoa(slices.Index(c.list.items, c))
}
