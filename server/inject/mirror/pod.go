package mirror

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// RewritePod rewrites the images that are in scope, and adds the pull secrets if the Pod needs
// them. isAddedVolume says whether an image volume is one that the webhook adds.
func (m *Mirror) RewritePod(
	pod *patch.Builder, namespace string, isAddedVolume func(name string) bool, notices *notice.List,
) {
	if !m.Enabled() {
		return
	}
	wholePod := m.CoversWholePod(namespace)
	rewriter := podRewriter{mirror: m, notices: notices, originals: map[string]string{}}

	for container := range pod.AllContainers() {
		if !wholePod && !container.IsInjected() {
			continue
		}
		if target := rewriter.targetOf(container.Name, container.Image); target != "" {
			pod.SetImage(container, target)
		}
	}
	for i, volume := range pod.Spec.Volumes {
		if volume.Image.Reference == "" || !wholePod && !isAddedVolume(volume.Name) {
			continue
		}
		if target := rewriter.targetOf("volume/"+volume.Name, volume.Image.Reference); target != "" {
			pod.SetVolumeImage(i, target)
		}
	}

	if rewriter.pullsFromMirror {
		for _, secret := range m.PullSecrets {
			pod.AddMissingPullSecret(secret)
		}
	}
	if len(rewriter.originals) > 0 {
		recordOriginals(pod, rewriter.originals)
	}
}

// podRewriter keeps track of what happens to the images of one Pod.
type podRewriter struct {
	mirror  *Mirror
	notices *notice.List
	// originals maps a container's name, or "volume/NAME", to the image that it had.
	originals       map[string]string
	pullsFromMirror bool
}

// targetOf returns the image's name in the mirror, or "" to leave it alone.
func (r *podRewriter) targetOf(user, name string) string {
	image := r.mirror.Locate(name)
	if image.pulledFromMirror {
		r.pullsFromMirror = true
	}
	if image.Target != "" {
		r.originals[user] = name
	}
	// The API server has its own error for a container with no image.
	if image.err != nil && name != "" {
		r.notices.Warn(notice.Notice{
			Code:  codes.ImageNotMirrored,
			Cause: fmt.Sprintf("image %.80q is left as it is: %v", name, image.err),
			Fix:   "correct its name, or the mirror's rules",
		})
	}
	return image.Target
}

// recordOriginals adds to what an earlier call recorded.
func recordOriginals(pod *patch.Builder, originals map[string]string) {
	var earlier map[string]string
	recorded := pod.Metadata.Annotations[names.OriginalImagesAnnotation]
	_ = json.Unmarshal([]byte(recorded), &earlier) // what cannot be read is replaced

	for user, image := range earlier {
		if originals[user] == "" {
			originals[user] = image
		}
	}
	pod.SetAnnotation(names.OriginalImagesAnnotation, string(patch.Marshal(originals)))
}
