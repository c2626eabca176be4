package inject

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod holds only the fields that injection reads. It is never encoded again,
// so the fields it skips cannot be lost.
type Pod struct {
	fields struct {
		Metadata podMeta `json:"metadata"`
		Spec     podSpec `json:"spec"`
	}
}

// DecodePod reads a Pod from JSON.
func DecodePod(data []byte) (*Pod, error) {
	pod := new(Pod)
	return pod, json.Unmarshal(data, pod)
}

// UnmarshalJSONFrom lets a Pod be read in the same pass as the document around it.
func (p *Pod) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return json.UnmarshalDecode(dec, &p.fields)
}

// Name is the Pod's name, or its generateName while it has none.
func (p *Pod) Name() string {
	if p.fields.Metadata.Name != "" {
		return p.fields.Metadata.Name
	}
	return p.fields.Metadata.GenerateName
}

// static is true for the API's copy of a Pod that runs from a file on a node.
func (p *Pod) static() bool {
	_, static := p.fields.Metadata.Annotations[corev1.MirrorPodAnnotationKey]
	return static
}

type podMeta struct {
	Name            string                  `json:"name"`
	GenerateName    string                  `json:"generateName"`
	Labels          map[string]string       `json:"labels"`
	Annotations     map[string]string       `json:"annotations"`
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	ManagedFields   unread                  `json:"managedFields"`
}

type podSpec struct {
	InitContainers     []container          `json:"initContainers"`
	Containers         []container          `json:"containers"`
	Volumes            []volume             `json:"volumes"`
	HostNetwork        bool                 `json:"hostNetwork"`
	OS                 corev1.PodOS         `json:"os"`
	NodeSelector       map[string]string    `json:"nodeSelector"`
	RestartPolicy      corev1.RestartPolicy `json:"restartPolicy"`
	ServiceAccountName string               `json:"serviceAccountName"`
	SecurityContext    *securityContext     `json:"securityContext"`
	ImagePullSecrets   []named              `json:"imagePullSecrets"`
	// These stay encoded, as few Pods need them read.
	Resources   jsontext.Value `json:"resources"`
	Tolerations jsontext.Value `json:"tolerations"`
	Affinity    unread         `json:"affinity"`
}

type securityContext struct {
	RunAsUser      *int64 `json:"runAsUser"`
	FSGroup        *int64 `json:"fsGroup"`
	WindowsOptions struct {
		HostProcess bool `json:"hostProcess"`
	} `json:"windowsOptions"`
	Capabilities   unread `json:"capabilities"`
	SeccompProfile unread `json:"seccompProfile"`
}

func (s *securityContext) user() (uid int64, set bool) {
	if s == nil || s.RunAsUser == nil {
		return 0, false
	}
	return *s.RunAsUser, true
}

func (s *securityContext) hostProcess() bool {
	return s != nil && s.WindowsOptions.HostProcess
}

type container struct {
	Name            string                        `json:"name"`
	Image           string                        `json:"image"`
	Env             envNames                      `json:"env"`
	Ports           []corev1.ContainerPort        `json:"ports"`
	VolumeMounts    []mount                       `json:"volumeMounts"`
	VolumeDevices   []named                       `json:"volumeDevices"`
	RestartPolicy   corev1.ContainerRestartPolicy `json:"restartPolicy"`
	SecurityContext *securityContext              `json:"securityContext"`
	StartupProbe    *probe                        `json:"startupProbe"`
	ReadinessProbe  *probe                        `json:"readinessProbe"`
	LivenessProbe   *probe                        `json:"livenessProbe"`
	// Resources stay encoded, as few Pods need them read.
	Resources jsontext.Value `json:"resources"`
	Command   unread         `json:"command"`
	Args      unread         `json:"args"`

	// Set by the draft that holds this container.
	sidecar   sidecarID
	fromAddon bool
	// afterAuthBridge marks an add-on's sidecar that this call adds, so that its traffic finds the proxy.
	afterAuthBridge bool
	list            *containerList
}

func (c *container) uses(volume string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(m mount) bool { return m.Name == volume }) ||
		slices.Contains(c.VolumeDevices, named{volume})
}

// runsOnce is true for an init container that ends before the app starts.
func (c *container) runsOnce() bool {
	return c.list.init && c.RestartPolicy != corev1.ContainerRestartPolicyAlways
}

type named struct {
	Name string `json:"name"`
}

type mount struct {
	Name      string `json:"name"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
}

type probe struct {
	HTTPGet   *probeTarget `json:"httpGet"`
	TCPSocket *probeTarget `json:"tcpSocket"`
	GRPC      *probeTarget `json:"grpc"`
	Exec      unread       `json:"exec"`
}

type probeTarget struct {
	Host string `json:"host"`
	// Port is a number, or a name in quotes.
	Port jsontext.Value `json:"port"`
	Path string         `json:"path"`
}

type volume struct {
	Name      string    `json:"name"`
	EmptyDir  *struct{} `json:"emptyDir"`
	ConfigMap named     `json:"configMap"`
	CSI       struct {
		Driver string `json:"driver"`
	} `json:"csi"`
	Secret struct {
		SecretName string `json:"secretName"`
	} `json:"secret"`
	Image struct {
		Reference string `json:"reference"`
	} `json:"image"`
	Projected unread `json:"projected"`
}

func (v *volume) sameSource(other *volume) bool {
	return (v.EmptyDir == nil) == (other.EmptyDir == nil) &&
		v.ConfigMap == other.ConfigMap && v.CSI == other.CSI && v.Secret == other.Secret
}

// unread is a field that we have no use for. The decoder passes over a declared one
// in a single step, and over an unknown one token by token, at several times the cost.
type unread struct{}

func (*unread) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	_, err := dec.ReadValue()
	return err
}
