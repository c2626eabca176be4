package validate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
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
