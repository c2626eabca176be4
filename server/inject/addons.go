package inject

import (
	stdjson "encoding/json"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// addons are those that select one Pod, in the configuration's order.
type addons []*addon

func (in *Injector) addonsFor(pod *Pod, namespace string) (selected addons) {
	for i := range in.config.Addons {
		a := &in.config.Addons[i]
		if (len(a.Namespaces) == 0 || slices.Contains(a.Namespaces, namespace)) && a.selector.Matches(labels.Set(pod.fields.Metadata.Labels)) {
			selected = append(selected, a)
		}
	}
	return selected
}

// annotate comes first of all, so that an add-on can set the annotations that AuthBridge reads.
func (selected addons) annotate(d *draft) {
	for _, a := range selected {
		d.defaultEntries("/metadata/annotations", &d.meta.Annotations, a.Annotations)
	}
}

// extendPod adds what belongs to the Pod as a whole, and returns how many containers that was.
func (selected addons) extendPod(d *draft, native bool) (added int) {
	add := func(fragments []containerFragment, list *containerList, at func() int) {
		for _, f := range fragments {
			if d.container(f.view.Name) == nil {
				f.view.sidecar, f.view.afterAuthBridge = notOurs, !list.init || f.view.RestartPolicy != ""
				d.insertContainer(list, at(), f)
				added++
			}
			d.container(f.view.Name).fromAddon = true
		}
	}
	for _, a := range selected {
		// Before the redirect, as there may be no proxy yet to take their traffic.
		add(a.encoded.initContainers, &d.initContainers, func() int {
			return d.initContainers.indexOr(func(c *container) bool { return c.sidecar != notOurs || c.afterAuthBridge })
		})
		list, sidecars := &d.containers, a.encoded.ordinarySidecars
		if native {
			list, sidecars = &d.initContainers, a.encoded.nativeSidecars
		}
		add(sidecars, list, func() int { return len(list.items) })
		for _, f := range a.encoded.volumes {
			if d.volume(f.view.Name) == nil {
				d.addVolume(f)
			}
		}
		d.defaultEntries("/spec/nodeSelector", &d.spec.NodeSelector, a.NodeSelector)
	}
	selected.addTolerations(d)
	return added
}

func (selected addons) addTolerations(d *draft) {
	var have []corev1.Toleration
	for _, a := range selected {
		for _, wanted := range a.Tolerations {
			if have == nil {
				_ = stdjson.Unmarshal(d.spec.Tolerations, &have) // absent means none
			}
			if !slices.ContainsFunc(have, func(t corev1.Toleration) bool {
				return t.Key == wanted.Key && (t.Effect == "" || t.Effect == wanted.Effect)
			}) {
				d.insert("/spec/tolerations", len(have), len(have), encode(wanted))
				have = append(have, wanted)
			}
		}
	}
}

// extendContainers also reaches those that a later webhook added, when we are called again.
func (selected addons) extendContainers(d *draft) {
	if len(selected) == 0 {
		return
	}
	for c := range d.all() {
		defaults := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
		for _, a := range selected {
			if c.sidecar != notOurs || !slices.Contains(a.Containers, c.Name) && (len(a.Containers) > 0 || c.fromAddon) {
				continue
			}
			d.addEnv(c, a.encoded.env)
			for _, f := range a.encoded.mounts {
				if c.mountAt(path.Clean(f.view.MountPath)) < 0 && !slices.Contains(c.VolumeDevices, named{f.view.Name}) {
					d.addMount(c, f)
				}
			}
			maps.Copy(defaults.Requests, a.DefaultResources.Requests)
			maps.Copy(defaults.Limits, a.DefaultResources.Limits)
		}
		defaultResources(d, c, defaults)
	}
}

// defaultResources fills in what the container leaves out, and bends a default to what it sets.
func defaultResources(d *draft, c *container, defaults corev1.ResourceRequirements) {
	if len(defaults.Requests)+len(defaults.Limits) == 0 {
		return
	}
	own, podLevel := decodeRequirements(c.Resources), decodeRequirements(d.spec.Resources)
	requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
	for _, list := range []corev1.ResourceList{defaults.Requests, defaults.Limits} {
		for name := range list {
			if _, set := podLevel.Requests[name]; set || !podLevel.Limits.Name(name, "").IsZero() {
				continue // the Pod has its own budget for it
			}
			request, requested := own.Requests[name]
			limit, limited := own.Limits[name]
			if fallback, has := defaults.Limits[name]; has && !limited {
				if requested && (request.Cmp(fallback) > 0 || !overcommittable(name)) {
					fallback = request
				}
				limit, limited, limits[name] = fallback, true, fallback
			}
			// With a limit and no request, the API server would make the two equal as well.
			fallback, has := defaults.Requests[name]
			if limited && (!has || fallback.Cmp(limit) > 0 || !overcommittable(name)) {
				fallback = limit
			}
			if !requested {
				requests[name] = fallback
			}
		}
	}
	d.addResources(c, own, requests, limits)
}
