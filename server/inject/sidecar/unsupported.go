package sidecar

import (
	"fmt"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file refuses the settings that the Pod's proxy cannot honour, and that config.Parse cannot see.

func (c *checker) refuseUnsupportedSettings() {
	c.refuseUnsupportedAuth()
	if !c.isBuiltin() {
		c.refuseBypassOfEverything()
		return
	}
	c.refuseBypassOfNothing()
	c.refuseSmallMemoryLimit()
	c.refuseLongConfig()
}

// refuseUnsupportedAuth is for what an AgentRuntime sets, and for a restored Pod whose proxy is of another profile.
// Either would let in callers that should be kept out.
func (c *checker) refuseUnsupportedAuth() {
	s := c.settings
	subject := "the Pod gets"
	fix := "remove that field, or give the workload the other profile in defaults.overrides"
	if c.profile != s.Config.Profile {
		subject = "the Pod brings"
		fix = "create the Pod from its manifest without the sidecars, or give it that profile in defaults.overrides"
	}
	refuse := func(reason, setting string) {
		c.notices.Refuse(notice.Notice{
			Code:  codes.SettingUnsupported,
			Cause: fmt.Sprintf("%s the proxy of the %s profile, which %s, so it cannot honour %s", subject, c.profile, reason, setting),
			Fix:   fix,
		})
	}

	for _, setting := range s.Auth.UnsupportedBy(c.profile) {
		refuse(setting.Reason, s.DescribeAuthKey(setting.Key))
	}
	if !c.isBuiltin() && s.TrustsCluster() {
		refuse("cannot take the cluster as its issuer", "defaults.auth.issuer")
	}
	if !c.isBuiltin() && slices.ContainsFunc(s.RuntimeRoutes, config.NeedsBuiltin) {
		refuse("has no routes with tls, hostRegex or several audiences", "auth.outbound of AgentRuntime "+s.Runtime)
	}
}

// refuseBypassOfEverything is for the one pattern with which upstream's proxy does not start.
func (c *checker) refuseBypassOfEverything() {
	if slices.Contains(c.settings.BypassPaths.Value, "/*") {
		_, annotation := c.settings.Keys.Annotation(names.BypassPathsAnnotation)
		c.notices.Refuse(notice.Notice{
			Code:  codes.InvalidAnnotation,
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
				Code:  codes.SettingUnsupported,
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
			Code:  codes.SettingUnsupported,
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
			Code: codes.OverLimit,
			Cause: fmt.Sprintf("the proxy's configuration has %d bytes, and Linux starts no program with a variable over 128 KiB",
				size),
			Fix: "shorten the AgentRuntime's auth, the values under defaults.auth, or annotation " + names.BypassPathsAnnotation,
		})
	}
}
