package validate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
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

func (c *checker) checkSidecarImages() {
	for name, image := range c.settings.Defaults.Images {
		if name != "pullPolicy" {
			c.checkPinned("defaults.images."+name, image)
			c.checkImageLine(name, image)
			c.checkSwappedImage(name, image)
		}
	}
}

func (c *checker) checkServerImage() {
	image := c.settings.Image
	if strings.HasSuffix(image.Repository, "kagenti-extensions/kagenti-webhook") {
		c.findings.Add(finding.Finding{
			Code:     finding.EarlierImage,
			Severity: finding.Warning,
			Subject:  c.subject("image.repository"),
			Message:  "the earlier webhook is published under this name, and does not understand this chart's flags",
			Fix:      "name an image built from this project; ignore this if you pushed one under that name",
		})
	}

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
		c.findings.Add(finding.Finding{
			Code:     finding.FloatingImageTag,
			Severity: finding.Warning,
			Subject:  c.subject(key),
			Message:  fmt.Sprintf("tag %s can move to another image, so nodes may run different builds", tag),
			Fix:      "pin a full version or a digest",
		})
	}
}
