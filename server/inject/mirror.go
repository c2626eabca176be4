package inject

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject/mirror"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// MirrorOf says what the mirror's rules make of an image.
func (in *Injector) MirrorOf(image string) mirror.Image {
	return in.mirror.Locate(image)
}

// Images lists those of the sidecars, under every override, and those of the add-ons.
func (in *Injector) Images() []string {
	var images []string
	for _, variant := range in.config.Variants() {
		for _, container := range names.Containers {
			if image := variant.Sidecar(container).Image; !slices.Contains(images, image) {
				images = append(images, image)
			}
		}
	}
	for i := range in.config.Addons {
		images = append(images, in.config.Addons[i].Images()...)
	}
	return images
}

// Mirror rewrites the images of any Pod in one of the mirror's namespaces, and does nothing else.
func (in *Injector) Mirror(pod *patch.Pod, namespace string) Result {
	if reason, skip := in.skipsMirror(namespace); skip {
		return skipped(reason)
	}
	if isStatic(pod) {
		return skipped(staticPod)
	}
	if reason, exceeds := exceedsLimits(pod); exceeds {
		return refused(reason)
	}

	var notices notice.List
	edits := patch.NewBuilder(pod)
	noVolumeIsAdded := func(string) bool { return false }
	in.mirror.RewritePod(edits, namespace, noVolumeIsAdded, &notices)
	return resultOf(edits, Mirrored, &notices)
}

// MirrorGit points a Flux GitRepository, given as JSON, at the internal Git server.
func (in *Injector) MirrorGit(object []byte, namespace string) (Result, error) {
	if reason, skip := in.skipsMirror(namespace); skip {
		return skipped(reason), nil
	}
	edits, err := in.mirror.RewriteGitRepository(object)
	if err != nil {
		return Result{}, err
	}
	return resultOf(edits, Mirrored, new(notice.List)), nil
}
