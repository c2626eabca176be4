package sidecar

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file refuses the settings that the Pod's proxy cannot honour, and that config.Parse cannot see.

func (c *checker) refuseUnsupportedSettings() {
	if c.profile != c.settings.Config.Profile {
		c.refuseProxyOfOtherProfile()
	}
	if !c.isBuiltin() {
		c.refuseBypassOfEverything()
		return
	}
	c.refuseBypassOfNothing()
	c.refuseSmallMemoryLimit()
	c.refuseLongConfig()
}

// refuseProxyOfOtherProfile keeps a restored Pod from letting in callers that a new Pod would keep out.
func (c *checker) refuseProxyOfOtherProfile() {
	unsupported := c.settings.Config.Auth.UnsupportedBy(c.profile)
	if c.settings.TrustsCluster() {
		unsupported = append(unsupported, config.Unsupported{Key: "issuer", Reason: "cannot take the cluster as its issuer"})
	}
	for _, setting := range unsupported {
		c.notices.Refuse(notice.Notice{
			Code: names.SettingUnsupported,
			Cause: fmt.Sprintf("the Pod brings the proxy of the %s profile, which %s, so it cannot honour defaults.auth.%s",
				c.profile, setting.Reason, setting.Key),
			Fix: "create the Pod from its manifest without the sidecars, or give it that profile in defaults.overrides",
		})
	}
}

// refuseBypassOfEverything is for the one pattern with which upstream's proxy does not start.
func (c *checker) refuseBypassOfEverything() {
	if slices.Contains(c.settings.BypassPaths.Value, "/*") {
		_, annotation := c.settings.Keys.Annotation(names.BypassPathsAnnotation)
		c.notices.Refuse(notice.Notice{
			Code:  names.InvalidAnnotation,
			Cause: "annotation " + annotation + ` lists "/*", which the proxy rejects`,
			Fix:   "list the paths that need no token, or " + withoutProxyFix,
		})
	}
}

func (c *checker) refuseBypassOfNothing() {
	for _, pattern := range c.settings.BypassPaths.Value {
		if err := parse.CheckCanonical(pattern); err != nil {
			_, annotation := c.settings.Keys.Annotation(names.BypassPathsAnnotation)
			c.notices.Refuse(notice.Notice{
				Code:  names.SettingUnsupported,
				Cause: fmt.Sprintf("in annotation %s, %v", annotation, err),
				Fix:   "remove that path, and serve what needs no token under a plain one",
			})
		}
	}
}

// refuseSmallMemoryLimit is for a limit from an annotation, or one that a Guaranteed Pod takes from the request.
func (c *checker) refuseSmallMemoryLimit() {
	if !c.settings.AnnotatesResources() && !c.settings.KeepsGuaranteed() {
		return
	}
	resources := c.settings.Resources(names.ProxyContainer)
	if c.existing.proxy != nil {
		resources, _ = c.settings.ResourcesSetByPod(names.ProxyContainer)
	}
	if err := config.CheckBuiltinMemory(resources); err != nil {
		c.notices.Refuse(notice.Notice{
			Code:  names.SettingUnsupported,
			Cause: fmt.Sprintf("container %q would not start, because %v", names.ProxyContainer, err),
			Fix:   "raise it in annotation " + names.Prefix + names.ProxyContainer + "-memory-limit",
		})
	}
}

// maxConfigSize is what Linux allows for NAME=VALUE and its closing zero, less the name.
const maxConfigSize = 128<<10 - len(proxyconfig.Variable) - 2

func (c *checker) refuseLongConfig() {
	if size := len(c.proxyConfig); size > maxConfigSize {
		c.notices.Refuse(notice.Notice{
			Code: names.OverLimit,
			Cause: fmt.Sprintf("the proxy's configuration has %d bytes, and Linux starts no program with a variable over 128 KiB",
				size),
			Fix: "shorten the values under defaults.auth, or annotation " + names.BypassPathsAnnotation,
		})
	}
}
