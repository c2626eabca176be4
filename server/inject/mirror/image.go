package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/go-json-experiment/json"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

const (
	// maxImageLength is more than the longest host, path, tag and digest together.
	maxImageLength = 1024
	// cachedImages is the size of the cache of rewritten names, since parsing one costs as much as
	// a whole admission. An entry holds three forms of a name, so the cache stays under 2 MiB.
	cachedImages = 512
)

var errImageTooLong = fmt.Errorf("its name is longer than the limit of %d bytes", maxImageLength)

// Mirror applies a valid Config. It is safe for concurrent use.
type Mirror struct {
	*Config
	digest [sha256.Size]byte
	images *lru.Cache // string -> Image
}

// New returns a Mirror with an empty cache.
func New(config *Config) *Mirror {
	return &Mirror{Config: config, digest: config.digest(), images: lru.New(cachedImages)}
}

// Digest changes when an image would be rewritten or pulled in another way.
func (m *Mirror) Digest() []byte {
	return m.digest[:]
}

// Image is an image with its place in the mirror.
type Image struct {
	// Source is the full name, with its registry.
	Source string `json:"source"`
	// Target is empty when the image is left alone.
	Target string `json:"target,omitempty"`
	// Internal is true when the source is in the mirror already, or is one to keep.
	Internal bool `json:"-"`

	pulledFromMirror bool
	// err says why the image cannot be rewritten.
	err error
}

// Locate says what the rules make of an image.
func (m *Mirror) Locate(name string) Image {
	// A longer name is neither parsed nor cached. The parser is slow on it, and repeats it in its errors.
	if len(name) > maxImageLength {
		return m.malformed(name, errImageTooLong)
	}
	if cached, ok := m.images.Get(name); ok {
		return cached.(Image)
	}
	image := m.locate(name)
	m.images.Add(name, image)
	return image
}

func (m *Mirror) locate(name string) Image {
	source, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return m.malformed(name, err)
	}
	repository := source.Name()
	image := Image{Source: source.String(), pulledFromMirror: m.holds(repository)}

	kept := slices.ContainsFunc(m.Keep, func(prefix string) bool {
		return isUnder(repository, prefix)
	})
	if image.pulledFromMirror || kept {
		image.Internal = true
		return image
	}

	target, matched := applyRules(m.Rules, repository)
	if !matched {
		if m.Registry == "" {
			return image
		}
		target = m.Registry + "/" + pathSegmentFor(reference.Domain(source)) + "/" + reference.Path(source)
	}
	// Too long a name fails here, and so does a target that is a bare registry.
	if _, err := reference.ParseNamed(target); err != nil {
		image.err = err
		return image
	}
	tagAndDigest := strings.TrimPrefix(image.Source, repository)
	image.Target = target + tagAndDigest
	image.pulledFromMirror = true
	return image
}

// pathSegmentFor turns a registry's address into one part of a path. No host has an
// underscore, so two registries never get the same one.
func pathSegmentFor(registry string) string {
	if strings.HasPrefix(registry, "[") {
		return "ipv6_" + hex.EncodeToString([]byte(registry))
	}
	return strings.ReplaceAll(strings.ToLower(registry), ":", "_")
}

// malformed describes an image whose name cannot be rewritten. The guard does not check
// that a name is valid, so such an image is internal if the start of its name is.
func (m *Mirror) malformed(name string, err error) Image {
	prefixes := slices.Clone(m.Keep)
	if m.Registry != "" {
		prefixes = append(prefixes, m.Registry)
	}
	for _, rule := range m.Rules {
		prefixes = append(prefixes, rule.To)
	}

	registry, path := splitRegistry(name)
	if tagOrDigest := strings.IndexAny(path, ":@"); tagOrDigest >= 0 {
		path = path[:tagOrDigest]
	}
	repository := registry + "/" + path
	internal := slices.ContainsFunc(prefixes, func(prefix string) bool {
		return isUnder(repository, prefix)
	})
	return Image{Source: name, Internal: internal, err: err}
}

// splitRegistry fills in what a name on Docker Hub may leave out, whether or not the name is valid.
func splitRegistry(name string) (registry, path string) {
	const (
		dockerHub = "docker.io"
		// onlyInHosts are the characters that make the first part of a name a registry.
		onlyInHosts = ".:ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	)
	registry, path, hasSlash := strings.Cut(name, "/")
	namesRegistry := hasSlash && (registry == "localhost" || strings.ContainsAny(registry, onlyInHosts))
	if !namesRegistry {
		registry = dockerHub
		path = name
	}
	if registry == "index."+dockerHub {
		registry = dockerHub
	}
	if registry == dockerHub && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	return registry, path
}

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
