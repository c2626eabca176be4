// Package patch decodes part of a Pod, and builds a JSON patch against it.
//
// The Pod is never encoded again, so fields that are newer than our Go types cannot be lost.
package patch

import (
	"cmp"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pod holds only the fields that the engine reads. Decoding a whole corev1.Pod
// would add a quarter to the CPU that the admission of a large Pod takes.
type Pod struct {
	Metadata Metadata `json:"metadata"`
	Spec     Spec     `json:"spec"`
}

// DecodePod reads a Pod from JSON.
func DecodePod(data []byte) (*Pod, error) {
	pod := new(Pod)
	return pod, json.Unmarshal(data, pod)
}

// Name is the Pod's name, or its generateName while it has none.
func (p *Pod) Name() string {
	return cmp.Or(p.Metadata.Name, p.Metadata.GenerateName)
}

// Metadata is metav1.ObjectMeta without its managedFields.
type Metadata struct {
	metav1.ObjectMeta
	ManagedFields skipped `json:"managedFields"`
}

// Spec is part of corev1.PodSpec.
type Spec struct {
	InitContainers     []Container                   `json:"initContainers"`
	Containers         []Container                   `json:"containers"`
	Volumes            []Volume                      `json:"volumes"`
	HostNetwork        bool                          `json:"hostNetwork"`
	OS                 corev1.PodOS                  `json:"os"`
	NodeSelector       map[string]string             `json:"nodeSelector"`
	Tolerations        []corev1.Toleration           `json:"tolerations"`
	RestartPolicy      corev1.RestartPolicy          `json:"restartPolicy"`
	RuntimeClassName   string                        `json:"runtimeClassName"`
	ServiceAccountName string                        `json:"serviceAccountName"`
	SecurityContext    *SecurityContext              `json:"securityContext"`
	ImagePullSecrets   []corev1.LocalObjectReference `json:"imagePullSecrets"`
	Resources          Resources                     `json:"resources"`
}

// AllContainers yields the init containers and then the ordinary ones, as they arrived.
func (s *Spec) AllContainers() iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		for _, containers := range [...][]Container{s.InitContainers, s.Containers} {
			for i := range containers {
				if !yield(&containers[i]) {
					return
				}
			}
		}
	}
}

// SecurityContext is part of the security context of a Pod or of a container. Its methods accept nil.
type SecurityContext struct {
	RunAsUser      *int64 `json:"runAsUser"`
	FSGroup        *int64 `json:"fsGroup"`
	WindowsOptions struct {
		HostProcess bool `json:"hostProcess"`
	} `json:"windowsOptions"`
}

// RunsAsRoot reports whether it names user 0.
func (s *SecurityContext) RunsAsRoot() bool {
	return s != nil && s.RunAsUser != nil && *s.RunAsUser == 0
}

// UserOr returns the user that it names, or else the inherited one.
func (s *SecurityContext) UserOr(inherited *int64) *int64 {
	if s == nil || s.RunAsUser == nil {
		return inherited
	}
	return s.RunAsUser
}

// HostProcess reports whether it asks for a Windows host process.
func (s *SecurityContext) HostProcess() bool {
	return s != nil && s.WindowsOptions.HostProcess
}

// Volume is part of corev1.Volume.
type Volume struct {
	Name      string                      `json:"name"`
	EmptyDir  *struct{}                   `json:"emptyDir"`
	ConfigMap corev1.LocalObjectReference `json:"configMap"`
	CSI       struct {
		Driver string `json:"driver"`
	} `json:"csi"`
	Secret struct {
		SecretName string `json:"secretName"`
	} `json:"secret"`
	Image     corev1.ImageVolumeSource `json:"image"`
	Projected struct {
		Sources []ProjectedSource `json:"sources"`
	} `json:"projected"`
	DownwardAPI struct {
		Items []DownwardAPIFile `json:"items"`
	} `json:"downwardAPI"`
}

// ProjectedSource is part of corev1.VolumeProjection.
type ProjectedSource struct {
	ConfigMap           corev1.LocalObjectReference `json:"configMap"`
	ServiceAccountToken struct {
		Audience string `json:"audience"`
		Path     string `json:"path"`
	} `json:"serviceAccountToken"`
}

// DownwardAPIFile is part of corev1.DownwardAPIVolumeFile.
type DownwardAPIFile struct {
	Path     string `json:"path"`
	FieldRef struct {
		FieldPath string `json:"fieldPath"`
	} `json:"fieldRef"`
}

// EncodedVolume is a volume that is encoded once, and added to many Pods.
type EncodedVolume struct {
	Volume
	JSON jsontext.Value
}

// EncodeVolume prepares a volume for Builder.AddMissingVolume.
func EncodeVolume(volume corev1.Volume) EncodedVolume {
	encoded := Marshal(volume)
	return EncodedVolume{Volume: decodeOwn[Volume](encoded), JSON: encoded}
}

// SameSource reports whether both volumes are emptyDirs, or name the same ConfigMap, Secret,
// CSI driver or fields of the Pod.
func (v *Volume) SameSource(other Volume) bool {
	return (v.EmptyDir == nil) == (other.EmptyDir == nil) &&
		v.ConfigMap == other.ConfigMap &&
		v.CSI == other.CSI &&
		v.Secret == other.Secret &&
		slices.Equal(v.Projected.Sources, other.Projected.Sources) &&
		slices.Equal(v.DownwardAPI.Items, other.DownwardAPI.Items)
}

// skipped is a field that the decoder passes over.
type skipped struct{}

func (*skipped) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	_, err := decoder.ReadValue()
	return err
}

// decodeOwn reads JSON that we have just encoded from the whole type, which cannot fail.
func decodeOwn[Partial any](encoded []byte) Partial {
	var decoded Partial
	if err := json.Unmarshal(encoded, &decoded); err != nil {
		panic(err)
	}
	return decoded
}
