package inject

import (
	stdjson "encoding/json"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
)

// draft is a Pod being edited. Each edit appends one patch operation and updates
// the draft's view, so later edits see earlier ones and indexes stay right.
type draft struct {
	meta           *podMeta
	spec           *podSpec
	initContainers containerList
	containers     containerList
	volumes        []volume
	annotated      bool
	operations     []byte
}

type containerList struct {
	path  string
	init  bool
	items []*container
}

// apps yields the containers that are not ours.
func (l *containerList) apps() iter.Seq[*container] {
	return func(yield func(*container) bool) {
		for _, c := range l.items {
			if c.sidecar == notOurs && !yield(c) {
				return
			}
		}
	}
}

// hold puts a copy of c in the list. Clipping keeps appends off the original's arrays.
func (l *containerList) hold(at int, c container) {
	c.list, c.Env, c.VolumeMounts = l, slices.Clip(c.Env), slices.Clip(c.VolumeMounts)
	l.items = slices.Insert(l.items, at, &c)
}

func newDraft(pod *Pod) *draft {
	d := &draft{
		meta:           &pod.fields.Metadata,
		spec:           &pod.fields.Spec,
		initContainers: containerList{path: "/spec/initContainers", init: true},
		containers:     containerList{path: "/spec/containers"},
		volumes:        slices.Clip(pod.fields.Spec.Volumes),
		annotated:      len(pod.fields.Metadata.Annotations) > 0,
	}
	for i, c := range d.spec.InitContainers {
		d.initContainers.hold(i, c)
	}
	for i, c := range d.spec.Containers {
		d.containers.hold(i, c)
	}
	recognizeSidecars(d)
	return d
}

// all yields every container in start order.
func (d *draft) all() iter.Seq[*container] {
	return func(yield func(*container) bool) {
		for _, list := range [...]*containerList{&d.initContainers, &d.containers} {
			for _, c := range list.items {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func (d *draft) sidecar(id sidecarID) *container {
	for c := range d.all() {
		if c.sidecar == id {
			return c
		}
	}
	return nil
}

func (d *draft) sidecarNames() []string {
	var names []string
	for c := range d.all() {
		if c.sidecar != notOurs {
			names = append(names, c.Name)
		}
	}
	return names
}

func (d *draft) volume(name string) *volume {
	if i := slices.IndexFunc(d.volumes, func(v volume) bool { return v.Name == name }); i >= 0 {
		return &d.volumes[i]
	}
	return nil
}

// fragment is a piece of a Pod, encoded ahead of time, with the draft's view of it.
type fragment[View any] struct {
	encoded []byte
	view    View
}

type (
	containerFragment = fragment[container]
	volumeFragment    = fragment[volume]
	mountFragment     = fragment[mount]
	envFragment       = fragment[named]
)

func newFragment[View any, T corev1.Container | corev1.Volume | corev1.VolumeMount | corev1.EnvVar](value T) fragment[View] {
	f := fragment[View]{encoded: encode(value)}
	if err := json.Unmarshal(f.encoded, &f.view); err != nil {
		panic(err) // a view is a subset of the type that was just encoded
	}
	return f
}

// encode uses the standard library, whose rules the Kubernetes types are tagged for.
func encode[T any](value T) []byte {
	data, err := stdjson.Marshal(value)
	if err != nil {
		panic(err) // only our own plain values are encoded
	}
	return data
}

func (d *draft) insertContainer(list *containerList, at int, f containerFragment) {
	d.insert(list.path, len(list.items), at, f.encoded)
	list.hold(at, f.view)
}

func (d *draft) addVolume(f volumeFragment) {
	d.insert("/spec/volumes", len(d.volumes), len(d.volumes), f.encoded)
	d.volumes = append(d.volumes, f.view)
}

func (d *draft) addMount(c *container, f mountFragment) {
	d.insert(c.path()+"/volumeMounts", len(c.VolumeMounts), len(c.VolumeMounts), f.encoded)
	c.VolumeMounts = append(c.VolumeMounts, f.view)
}

func (d *draft) makeWritable(c *container, mountIndex int) {
	d.set(c.path()+"/volumeMounts/"+strconv.Itoa(mountIndex)+"/readOnly", []byte("false"))
}

// addEnv adds the variables that the container does not set itself.
func (d *draft) addEnv(c *container, env []envFragment) {
	for _, f := range env {
		if !c.hasEnv(f.view.Name) {
			d.insert(c.path()+"/env", len(c.Env), len(c.Env), f.encoded)
			c.Env = append(c.Env, f.view)
		}
	}
}

func (d *draft) defaultFSGroup(group int64) {
	switch context := d.spec.SecurityContext; {
	case context == nil:
		d.set("/spec/securityContext", encode(corev1.PodSecurityContext{FSGroup: &group}))
	case context.FSGroup == nil:
		d.set("/spec/securityContext/fsGroup", encode(group))
	}
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func (d *draft) annotate(key, value string) {
	if !d.annotated {
		d.set("/metadata/annotations", []byte("{}"))
		d.annotated = true
	}
	d.set("/metadata/annotations/"+pointerEscaper.Replace(key), encode(value))
}

func (c *container) path() string {
	return c.list.path + "/" + strconv.Itoa(slices.Index(c.list.items, c))
}

// insert adds to a list, which the Pod's JSON omits while it is empty.
func (d *draft) insert(listPath string, length, at int, value []byte) {
	switch {
	case length == 0:
		d.set(listPath, []byte("["), value, []byte("]"))
	case at == length:
		d.set(listPath+"/-", value)
	default:
		d.set(listPath+"/"+strconv.Itoa(at), value)
	}
}

// set appends an "add" operation. Paths hold field names, indexes and validated
// keys, none of which needs JSON escaping.
func (d *draft) set(path string, value ...[]byte) {
	separator := byte(',')
	if d.operations == nil {
		separator, d.operations = '[', make([]byte, 0, 4096)
	}
	d.operations = append(d.operations, separator)
	d.operations = append(d.operations, `{"op":"add","path":"`...)
	d.operations = append(d.operations, path...)
	d.operations = append(d.operations, `","value":`...)
	for _, part := range value {
		d.operations = append(d.operations, part...)
	}
	d.operations = append(d.operations, '}')
}

func (d *draft) changed() bool { return d.operations != nil }

func (d *draft) patch() []byte {
	if !d.changed() {
		return nil
	}
	return append(d.operations, ']')
}
