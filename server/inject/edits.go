package inject

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func (d *draft) insertContainer(list *containerList, at int, f containerFragment) {
	d.insert(list.path, len(list.items), at, f.encoded)
	list.hold(at, f.view)
}

func (d *draft) addVolume(f volumeFragment) {
	d.insert("/spec/volumes", len(d.volumes), len(d.volumes), f.encoded)
	if len(d.volumes) == cap(d.volumes) {
		d.volumes = slices.Grow(d.volumes, len(podVolumes)) // one seldom comes alone
	}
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
	path := ""
	for _, f := range env {
		if !c.Env.has(f.view.Name) {
			if path == "" {
				path = c.path() + "/env"
			}
			d.insert(path, c.Env.count, c.Env.count, f.encoded)
			c.Env.add(f.view.Name)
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
	d.setEntry("/metadata/annotations", &d.meta.Annotations, key, value)
}

// defaultEntries adds the entries that a map of the Pod lacks.
func (d *draft) defaultEntries(mapPath string, view *map[string]string, entries map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, set := (*view)[key]; !set {
			d.setEntry(mapPath, view, key, entries[key])
		}
	}
}

// setEntry replaces the view with a copy, since the Pod's own map is not ours to change.
func (d *draft) setEntry(mapPath string, view *map[string]string, key, value string) {
	if len(*view) == 0 {
		d.set(mapPath, []byte("{}"))
	}
	d.set(mapPath+"/"+pointerEscaper.Replace(key), quote(nil, value))
	if !slices.Contains(d.copied, view) {
		copied := make(map[string]string, len(*view)+2)
		maps.Copy(copied, *view)
		*view, d.copied = copied, append(d.copied, view)
	}
	(*view)[key] = value
}

// addResources adds requests and limits to those that the container has.
func (d *draft) addResources(c *container, own corev1.ResourceRequirements, requests, limits corev1.ResourceList) {
	if len(requests)+len(limits) > 0 && (c.Resources == nil || c.Resources.Kind() == 'n') {
		d.set(c.path()+"/resources", []byte("{}"))
	}
	merge := func(field string, have, more corev1.ResourceList) corev1.ResourceList {
		if len(have) == 0 && len(more) > 0 {
			d.set(c.path()+field, encode(more))
			return more
		}
		for _, name := range slices.Sorted(maps.Keys(more)) {
			d.set(c.path()+field+"/"+pointerEscaper.Replace(string(name)), encode(more[name]))
			have[name] = more[name]
		}
		return have
	}
	own.Requests, own.Limits = merge("/resources/requests", own.Requests, requests), merge("/resources/limits", own.Limits, limits)
	c.Resources = encode(own)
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
	if !d.changed() {
		separator = '['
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

func (d *draft) changed() bool { return len(d.operations) > 0 }

func (d *draft) patch() []byte {
	if !d.changed() {
		return nil
	}
	return append(d.operations, ']')
}
