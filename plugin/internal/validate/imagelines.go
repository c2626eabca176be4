package validate

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/distribution/reference"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// The series of AuthBridge images that expect something else of an injector than this chart gives them.
const (
	earlyLine        = "AuthBridge before v0.6"
	envoySidecarLine = "the envoy-sidecar mode of AuthBridge"
)

// checkImageLine finds an image of one of those series under a key of defaults.images.
func (c *checker) checkImageLine(sidecar, image string) {
	line := otherLineOf(image)
	if line == "" {
		return
	}
	// That proxy cannot read the configuration that it would get. The other image only has to hold iptables.
	severity := finding.Warning
	if sidecar == names.AuthBridgeImageKey {
		severity = finding.Error
	}
	c.findings.Add(finding.Finding{
		Code:     finding.ImageOfOtherLine,
		Severity: severity,
		Subject:  c.subject("defaults.images." + sidecar),
		Message:  "it is an image of " + line + ", which this chart does not support",
		Fix:      c.defaultImageFix(sidecar),
	})
}

// swappedNames holds, for each key of defaults.images, the names of the images that belong under the other key.
var swappedNames = map[string][]string{
	names.AuthBridgeImageKey: {"proxy-init"},
	names.OwnImageKey:        {"authbridge", "authbridge-lite"},
}

// checkSwappedImage finds the proxy's image under the redirect's key, and the reverse.
func (c *checker) checkSwappedImage(sidecar, image string) {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil || !slices.Contains(swappedNames[sidecar], path.Base(reference.Path(name))) {
		return
	}
	c.findings.Add(finding.Finding{
		Code:     finding.InvalidValue,
		Severity: finding.Error,
		Subject:  c.subject("defaults.images." + sidecar),
		Message:  "it is the image of the other sidecar, so no agent Pod would start",
		Fix:      c.defaultImageFix(sidecar),
	})
}

func (c *checker) defaultImageFix(sidecar string) string {
	defaultImage, _ := values.Get(c.values.Chart.Values, []string{"defaults", "images", sidecar})
	return fmt.Sprintf("use %v, or a copy of it", defaultImage)
}

// earlyTag matches AuthBridge's own tags before v0.6. Any other may follow the numbering of whoever rebuilt the image.
var earlyTag = regexp.MustCompile(`^v0\.[0-5](\.|$)`)

// otherLineOf returns "" unless the image is known to be of one of those series.
// It goes by the last element of the image's path and by its tag, which a mirror usually keeps.
func otherLineOf(image string) string {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	switch path.Base(reference.Path(name)) {
	case "envoy-with-processor", "authbridge-light":
		return earlyLine
	case "authbridge-envoy":
		return envoySidecarLine
	case "authbridge", "proxy-init":
		if tagged, ok := name.(reference.Tagged); ok && earlyTag.MatchString(tagged.Tag()) {
			return earlyLine
		}
	}
	return ""
}
