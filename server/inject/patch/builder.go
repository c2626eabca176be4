package patch

import (
	stdjson "encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Builder edits a Pod without modifying it. Each edit appends to the patch and updates the
// Builder's own view, so that later edits see earlier ones and indexes stay right.
type Builder struct {
	// Metadata and Spec are for reading. Containers are read through the methods,
	// since Spec holds them as they arrived.
	Metadata Metadata
	Spec     Spec

	initContainers containerList
	containers     containerList
	// patch is the RFC 6902 patch without its closing bracket.
	patch []byte
	edits int
}

type containerList struct {
	pointer string
	init    bool
	items   []*Container
}

// NewBuilder starts an empty patch.
func NewBuilder(pod *Pod) *Builder {
	b := &Builder{
		Metadata:       pod.Metadata,
		Spec:           pod.Spec,
		initContainers: containerList{pointer: "/spec/initContainers", init: true},
		containers:     containerList{pointer: "/spec/containers"},
	}
	b.Metadata.Annotations = maps.Clone(b.Metadata.Annotations)
	b.Spec.NodeSelector = maps.Clone(b.Spec.NodeSelector)
	// Clipping makes an append copy the slice, and so leave the Pod's array alone.
	b.Spec.Volumes = slices.Clip(b.Spec.Volumes)
	b.Spec.Tolerations = slices.Clip(b.Spec.Tolerations)
	b.Spec.ImagePullSecrets = slices.Clip(b.Spec.ImagePullSecrets)

	for i, container := range pod.Spec.InitContainers {
		b.initContainers.insertCopy(i, container)
	}
	for i, container := range pod.Spec.Containers {
		b.containers.insertCopy(i, container)
	}
	return b
}

func (l *containerList) insertCopy(index int, container Container) {
	container.list = l
	container.VolumeMounts = slices.Clip(container.VolumeMounts)
	container.EnvFrom = slices.Clip(container.EnvFrom)
	l.items = slices.Insert(l.items, index, &container)
}

// Edits counts the operations so far.
func (b *Builder) Edits() int {
	return b.edits
}

// Patch returns the RFC 6902 patch, or nil when there has been no edit.
func (b *Builder) Patch() []byte {
	if b.edits == 0 {
		return nil
	}
	return append(b.patch, ']')
}

// Marshal encodes one of our own plain values, which cannot fail. A Pod's revision
// is a hash of such encodings, so they must stay the same from release to release.
func Marshal(value any) []byte {
	encoded, err := stdjson.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// SetField adds or replaces a field, or inserts into a list.
func (b *Builder) SetField(pointer string, value any) {
	b.appendOperation("add", pointer, "value", value)
}

// RemoveField removes a field, which must exist.
func (b *Builder) RemoveField(pointer string) {
	b.appendOperation("remove", pointer, "value", nil) // RFC 6902 has the receiver ignore this value
}

func (b *Builder) replaceItem(listPointer string, index int, item any) {
	b.appendOperation("replace", listPointer+"/"+strconv.Itoa(index), "value", item)
}

// Room for the sidecars with their configuration, and for the variables of one of the app's containers.
const (
	usualPatchSize        = 6 << 10
	usualSizePerContainer = 768
)

// appendOperation writes the JSON by hand, because encoding a list of operations adds over a tenth to the CPU of an admission.
func (b *Builder) appendOperation(op, pointer, member string, value any) {
	if b.edits == 0 {
		b.patch = append(make([]byte, 0, usualPatchSize+usualSizePerContainer*len(b.containers.items)), '[')
	} else {
		b.patch = append(b.patch, ',')
	}
	b.edits++
	b.patch = append(b.patch, `{"op":"`...)
	b.patch = append(b.patch, op...)
	b.patch = append(b.patch, `","path":`...)
	b.patch, _ = jsontext.AppendQuote(b.patch, pointer) // it replaces invalid UTF-8, as Marshal does
	b.patch = append(b.patch, `,"`...)
	b.patch = append(b.patch, member...)
	b.patch = append(b.patch, `":`...)
	if encoded, isEncoded := value.(jsontext.Value); isEncoded {
		b.patch = append(b.patch, encoded...)
	} else {
		b.patch = append(b.patch, Encode(value)...)
	}
	b.patch = append(b.patch, '}')
}

// encodeOptions make the faster encoder follow the rules that the Kubernetes types are tagged for.
var encodeOptions = json.JoinOptions(
	jsonv1.OmitEmptyWithLegacySemantics(true),
	json.Deterministic(true),
	jsontext.AllowInvalidUTF8(true),
)

// Encode is a faster Marshal, which does not escape HTML.
func Encode(value any) jsontext.Value {
	encoded, err := json.Marshal(value, encodeOptions)
	if err != nil {
		panic(err)
	}
	return encoded
}

// appendItem adds to a list that has length items so far.
func (b *Builder) appendItem(listPointer string, length int, item any) {
	if length == 0 {
		// A Pod's JSON omits an empty list, so there is nothing to append to.
		b.SetField(listPointer, jsontext.Value("[]"))
	}
	b.SetField(listPointer+"/-", item)
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// setKey adds or replaces an entry of an object that exists.
func (b *Builder) setKey(objectPointer, key string, value any) {
	b.SetField(objectPointer+"/"+pointerEscaper.Replace(key), value)
}

// AllContainers yields the init containers and then the ordinary ones, which is their start order.
func (b *Builder) AllContainers() iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		for _, containers := range [...][]*Container{b.initContainers.items, b.containers.items} {
			for _, container := range containers {
				if !yield(container) {
					return
				}
			}
		}
	}
}

// AppContainers yields the ordinary containers that belong to the app.
func (b *Builder) AppContainers() iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		for _, container := range b.containers.items {
			if container.Origin == FromApp && !yield(container) {
				return
			}
		}
	}
}

// Container returns the container or init container with that name, or nil.
func (b *Builder) Container(name string) *Container {
	for container := range b.AllContainers() {
		if container.Name == name {
			return container
		}
	}
	return nil
}

// Volume returns the volume with that name, or nil.
func (b *Builder) Volume(name string) *Volume {
	for i := range b.Spec.Volumes {
		if b.Spec.Volumes[i].Name == name {
			return &b.Spec.Volumes[i]
		}
	}
	return nil
}
