package inject

import (
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/go-json-experiment/json"
)

// OriginalImagesAnnotation is a JSON object from each rewritten container, or "volume/NAME", to its image.
const OriginalImagesAnnotation = keyPrefix + "original-images"

// imagesKept bounds the memory for rewritten names. Parsing one costs as much as a whole admission.
const imagesKept = 1024

// Image is an image with its place in the mirror.
type Image struct {
	// Source is the full name, with its registry.
	Source string `json:"source"`
	// Target is empty when the image is left alone.
	Target string `json:"target,omitempty"`
	// Internal is true when the source is in the mirror already, or is one to keep.
	Internal bool `json:"-"`

	// inMirror is true when the Pod will pull it from the mirror.
	inMirror bool
	err      error
}

// MirrorOf says what the mirror's rules make of an image.
func (in *Injector) MirrorOf(image string) Image {
	if known, ok := in.images.Get(image); ok {
		return known.(Image)
	}
	result := in.config.Mirror.rewrite(image)
	if len(image) <= 2*reference.RepositoryNameTotalLengthMax {
		in.images.Add(image, result)
	}
	return result
}

// Images lists those of the sidecars and the add-ons.
func (in *Injector) Images() (images []string) {
	for id := range sidecarIDs() {
		images = append(images, *in.config.Images.of(id))
	}
	for _, a := range in.config.Addons {
		for _, c := range slices.Concat(a.InitContainers, a.Sidecars) {
			images = append(images, c.Image)
		}
		for _, v := range a.Volumes {
			if v.Image != nil {
				images = append(images, v.Image.Reference)
			}
		}
	}
	return images
}

func (m *mirrorConfig) rewrite(image string) Image {
	source, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return Image{Source: image, err: err}
	}
	result, name := Image{Source: source.String()}, source.Name()
	holds := func(prefix string) bool { return under(name, prefix) }
	result.inMirror = slices.ContainsFunc(m.targets, holds)
	if result.Internal = result.inMirror || slices.ContainsFunc(m.Keep, holds); result.Internal {
		return result
	}
	target, matched := apply(m.Rules, name)
	if !matched && m.Registry == "" {
		return result
	} else if !matched {
		target = m.Registry + "/" + folderFor(reference.Domain(source)) + "/" + reference.Path(source)
	}
	// Too long a name fails here, and so does a target that is a bare registry.
	if _, result.err = reference.ParseNamed(target); result.err == nil {
		result.Target, result.inMirror = target+strings.TrimPrefix(result.Source, name), true
	}
	return result
}

// mirrorsWholePod is false when only what we add is rewritten.
func (m *mirrorConfig) mirrorsWholePod(namespace string) bool {
	return m.active() && (m.Scope == scopePod || slices.Contains(m.Namespaces, namespace))
}

// Mirror rewrites the images of any Pod in one of the mirror's namespaces, and does nothing else.
func (in *Injector) Mirror(pod *Pod, namespace string) Result {
	if reason, skip := in.skipsMirror(namespace); skip {
		return Result{Outcome: Skipped, Reasons: []Notice{reason}}
	}
	if pod.static() {
		return Result{Outcome: Skipped, Reasons: []Notice{staticPod}}
	}
	var notes notices
	d := newDraft(pod)
	in.mirrorImages(d, namespace, nil, &notes)
	return d.result(Mirrored, &notes)
}

func (in *Injector) skipsMirror(namespace string) (reason Notice, skip bool) {
	if !in.gates.GlobalEnabled {
		return injectionDisabled, true
	}
	return Notice{codeNotMirrored, "the namespace is not one of the mirror's", "add it to defaults.mirror.namespaces"}, !slices.Contains(in.config.Mirror.Namespaces, namespace)
}

func (in *Injector) mirrorImages(d *draft, namespace string, selected addons, notes *notices) {
	m := &in.config.Mirror
	if !m.active() {
		return
	}
	whole, pulls, rewritten := m.mirrorsWholePod(namespace), false, map[string]string{}
	rewrite := func(key, path, image string) {
		result := in.MirrorOf(image)
		if pulls = pulls || result.inMirror; result.Target != "" {
			d.set(path, encode(result.Target))
			rewritten[key] = image
		} else if result.err != nil && image != "" {
			notes.warn(codeImageNotMirrored, "correct its name, or the mirror's rules", "image %.80q is left as it is: %v", image, result.err)
		}
	}
	for c := range d.all() {
		if whole || c.sidecar != notOurs || c.fromAddon {
			rewrite(c.Name, c.path()+"/image", c.Image)
		}
	}
	for i, v := range d.volumes {
		if v.Image.Reference != "" && (whole || selected.haveVolume(v.Name)) {
			rewrite("volume/"+v.Name, "/spec/volumes/"+strconv.Itoa(i)+"/image/reference", v.Image.Reference)
		}
	}
	for _, secret := range m.PullSecrets {
		if have := d.spec.ImagePullSecrets; pulls && !slices.Contains(have, named{secret}) {
			d.insert("/spec/imagePullSecrets", len(have), len(have), encode(named{secret}))
			d.spec.ImagePullSecrets = append(slices.Clip(have), named{secret})
		}
	}
	if len(rewritten) > 0 {
		var earlier map[string]string
		_ = json.Unmarshal([]byte(d.meta.Annotations[OriginalImagesAnnotation]), &earlier) // what cannot be read is replaced
		for key, image := range earlier {
			if rewritten[key] == "" {
				rewritten[key] = image
			}
		}
		d.annotate(OriginalImagesAnnotation, string(encode(rewritten)))
	}
}

func (selected addons) haveVolume(name string) bool {
	return slices.ContainsFunc(selected, func(a *addon) bool {
		return slices.ContainsFunc(a.encoded.volumes, func(f volumeFragment) bool { return f.view.Name == name })
	})
}
