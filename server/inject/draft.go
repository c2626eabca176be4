package inject

import (
	"iter"
	"slices"
)

// draft is a Pod being edited. Each edit appends one patch operation and updates
// the draft's view, so later edits see earlier ones and indexes stay right.
type draft struct {
	meta           podMeta
	spec           podSpec
	initContainers containerList
	containers     containerList
	volumes        []volume
	// copied are the maps that no longer belong to the Pod.
	copied     []*map[string]string
	operations []byte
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
			if c.sidecar == notOurs && !c.fromAddon && !yield(c) {
				return
			}
		}
	}
}

// indexOr finds the first match, or else the end.
func (l *containerList) indexOr(match func(*container) bool) int {
	if at := slices.IndexFunc(l.items, match); at >= 0 {
		return at
	}
	return len(l.items)
}

// hold puts a copy of c in the list. Clipping keeps appends off the original's arrays.
func (l *containerList) hold(at int, c container) {
	c.list, c.VolumeMounts = l, slices.Clip(c.VolumeMounts)
	l.items = slices.Insert(l.items, at, &c)
}

func newDraft(pod *Pod) *draft {
	d := &draft{
		meta:           pod.fields.Metadata,
		spec:           pod.fields.Spec,
		initContainers: containerList{path: "/spec/initContainers", init: true},
		containers:     containerList{path: "/spec/containers"},
		volumes:        slices.Clip(pod.fields.Spec.Volumes),
	}
	d.initContainers.items = make([]*container, 0, len(d.spec.InitContainers)+int(sidecarCount))
	d.containers.items = make([]*container, 0, len(d.spec.Containers))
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

func (d *draft) find(match func(*container) bool) *container {
	for c := range d.all() {
		if match(c) {
			return c
		}
	}
	return nil
}

func (d *draft) sidecar(id sidecarID) *container {
	return d.find(func(c *container) bool { return c.sidecar == id })
}

func (d *draft) container(name string) *container {
	return d.find(func(c *container) bool { return c.Name == name })
}

func (d *draft) hasSidecars() bool {
	return d.find(func(c *container) bool { return c.sidecar != notOurs }) != nil
}

func (d *draft) sidecarNames() []string {
	names := make([]string, 0, sidecarCount)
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
