package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"k8s.io/utils/lru"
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
