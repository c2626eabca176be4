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
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// checkImages checks the images of the server, the sidecars and the add-ons.
func (c *checker) checkImages() {
	c.checkServerImage()

	c.checkSidecarImages()
	for i, addon := range c.settings.Defaults.Addons {
		for j, container := range addon.InitContainers {
			c.checkPinned(fmt.Sprintf("defaults.addons.%d.initContainers.%d.image", i, j), container.Image)
		}
		for j, container := range addon.Sidecars {
			c.checkPinned(fmt.Sprintf("defaults.addons.%d.sidecars.%d.image", i, j), container.Image)
		}
	}
}

const (
	ownImageKey        = "defaults.images." + names.OwnImageKey
	authBridgeImageKey = "defaults.images." + names.AuthBridgeImageKey
)

// checkSidecarImages looks only at the images that the profile pulls.
func (c *checker) checkSidecarImages() {
	images := c.settings.Defaults.Images
	c.checkPinned(ownImageKey, images.Proxy)
	c.checkEarlierImage(ownImageKey, images.Proxy)
	c.checkOwnImage(images.Proxy)
	c.checkPullSecrets()
	if c.settings.Defaults.isProxySidecar() {
		c.checkPinned(authBridgeImageKey, images.AuthbridgeProxy)
		c.checkAuthBridgeImage(images.AuthbridgeProxy)
	}
}

// checkPullSecrets finds agents that are to pull the server's private image without a Secret.
func (c *checker) checkPullSecrets() {
	defaults := c.settings.Defaults
	own := defaults.Images.Proxy
	isServerImage := own == "" || repositoryOf(own) == repositoryOf(c.settings.Image.Repository)
	hasSecrets := len(defaults.Images.PullSecrets) > 0 || len(defaults.Mirror.PullSecrets) > 0
	key, isCause := c.keyFor("defaults.images.pullSecrets", ownImageKey)
	if len(c.settings.ImagePullSecrets) == 0 || !isServerImage || hasSecrets || !isCause {
		return
	}
	c.findings.Add(finding.New(codes.PullSecretsMissing, c.subject(key),
		"it is empty, and the server needs imagePullSecrets, so agents probably cannot pull its image for their sidecars").
		WithFix("copy the pull Secret into each agent namespace and name it here, unless the agents have one of their own"))
}

// repositoryOf returns an image's name without its tag or digest, or "" if it is not the name of an image.
func repositoryOf(image string) string {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return name.Name()
}

func (c *checker) checkEarlierImage(key, image string) {
	if strings.HasSuffix(repositoryOf(image), "kagenti-extensions/kagenti-webhook") {
		c.findings.Add(finding.New(codes.EarlierImage, c.subject(key),
			"the earlier webhook is published under this name, and has neither this chart's server nor its proxy").
			WithFix("name an image built from this project; ignore this if you pushed one under that name"))
	}
}

func (c *checker) checkServerImage() {
	image := c.settings.Image
	c.checkEarlierImage("image.repository", image.Repository)

	tag := strings.Trim(string(image.Tag), `"`)
	if tag != "" && image.Digest == "" {
		c.checkPinned("image.tag", image.Repository+":"+tag)
	}
}

// floatingTag matches the tags that publishers usually move: a channel, or a version without its patch number.
var floatingTag = regexp.MustCompile(`^(latest|stable|main|master|edge|nightly|dev|canary|v?\d{1,3}(\.\d{1,3})?)$`)

// checkPinned warns of an image that has a floating tag and no digest.
func (c *checker) checkPinned(key, image string) {
	name, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return
	}
	if _, ok := name.(reference.Digested); ok {
		return
	}

	tag := "latest"
	if tagged, ok := name.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	if floatingTag.MatchString(tag) {
		c.findings.Add(finding.New(codes.FloatingImageTag, c.subject(key),
			fmt.Sprintf("tag %s can move to another image, so nodes may run different builds", tag)).
			WithFix("pin a full version or a digest"))
	}
}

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
