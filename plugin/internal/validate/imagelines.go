package validate

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/values"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// The series of AuthBridge images that expect something else of an injector than this chart gives them.
const (
	earlyLine        = "AuthBridge before v0.6"
	envoySidecarLine = "the envoy-sidecar mode of AuthBridge"
)

// upstreamNames are the last elements of the paths of AuthBridge's images.
var upstreamNames = []string{
	"authbridge", "authbridge-lite", "authbridge-light", "authbridge-envoy", "envoy-with-processor", "proxy-init",
}

// checkOwnImage finds an image of AuthBridge where one of this project belongs.
func (c *checker) checkOwnImage(image string) {
	if !slices.Contains(upstreamNames, path.Base(repositoryOf(image))) {
		return
	}
	c.findings.Add(finding.New(codes.InvalidValue, c.subject(ownImageKey),
		"it is an image of AuthBridge, which lacks "+proxyconfig.Program+", so no agent Pod would start").
		WithFix("leave it empty to use the chart's image, or name another image built from this project"))
}

// checkAuthBridgeImage finds an image that cannot be the proxy of the proxy-sidecar profile.
func (c *checker) checkAuthBridgeImage(image string) {
	defaultImage, _ := values.Get(c.values.Chart.Values, strings.Split(authBridgeImageKey, "."))
	f := finding.Finding{
		Severity: finding.Error,
		Subject:  c.subject(authBridgeImageKey),
		Fix:      fmt.Sprintf("use %v, or a copy of it", defaultImage),
	}
	switch line := otherLineOf(image); {
	case slices.Contains([]string{"proxy-init", "kagenti-webhook"}, path.Base(repositoryOf(image))):
		f.Code = codes.InvalidValue
		f.Message = "it is not an image of AuthBridge's proxy, so no agent Pod would start"
	case line != "":
		f.Code = codes.ImageOfOtherLine
		f.Message = "it is an image of " + line + ", which this chart does not support"
	default:
		return
	}
	c.findings.Add(f)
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
	case "authbridge":
		if tagged, ok := name.(reference.Tagged); ok && earlyTag.MatchString(tagged.Tag()) {
			return earlyLine
		}
	}
	return ""
}
