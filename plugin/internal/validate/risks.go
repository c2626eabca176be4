package validate

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// checkRisks finds values that work today and fail on a bad day.
func (c *checker) checkRisks() {
	switch {
	case !c.Webhook.Enabled:
	case c.Webhook.FailurePolicy == "Ignore" && (!c.Guard.Enabled || c.Guard.Action != "deny"):
		c.add(finding.FailsOpen, finding.Warning, "webhook.failurePolicy", "use Fail, or set guard.enabled", "while the server is unreachable, agents start without AuthBridge")
	case c.ReplicaCount == 1 && c.Webhook.URL == "":
		c.add(finding.SingleReplica, finding.Warning, "replicaCount", "run at least 2", "no agent Pod can start while the only server restarts")
	}

	if strings.HasSuffix(c.Image.Repository, "kagenti-extensions/kagenti-webhook") {
		c.add(finding.EarlierImage, finding.Warning, "image.repository", "name an image built from this project, unless this is one",
			"the earlier webhook is published under this name, and does not understand this chart's flags")
	}
	if tag := strings.Trim(string(c.Image.Tag), `"`); tag != "" && c.Image.Digest == "" {
		c.checkPinned("image.tag", c.Image.Repository+":"+tag)
	}
	for name, image := range c.Defaults.Images {
		if name != "pullPolicy" {
			c.checkPinned("defaults.images."+name, image)
		}
	}
	for i, addon := range c.Defaults.Addons {
		for j, container := range addon.InitContainers {
			c.checkPinned(fmt.Sprintf("defaults.addons.%d.initContainers.%d.image", i, j), container.Image)
		}
		for j, container := range addon.Sidecars {
			c.checkPinned(fmt.Sprintf("defaults.addons.%d.sidecars.%d.image", i, j), container.Image)
		}
	}
}

// floatingTag is a tag that is moved by custom: a channel, or a version without its patch number.
var floatingTag = regexp.MustCompile(`^(latest|stable|main|master|edge|nightly|dev|canary|v?\d{1,3}(\.\d{1,3})?)$`)

func (c *checker) checkPinned(key, image string) {
	name, err := reference.ParseNormalizedNamed(image)
	if _, pinned := name.(reference.Digested); err != nil || pinned {
		return
	}
	if tag := reference.TagNameOnly(name).(reference.Tagged).Tag(); floatingTag.MatchString(tag) {
		c.add(finding.FloatingImageTag, finding.Warning, key, "pin a full version or a digest", "tag %s can change under you, and from node to node", tag)
	}
}
