package sidecar

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file is about the sidecars that a Pod arrives with.
//
// A setting is late when it reaches a Pod after its sidecars: from a later webhook, or from a person
// who edits an injected Pod and sends it again. It is applied to those sidecars, or the Pod is refused.
// Only the Pod's labels and annotations count. A restored Pod keeps its sidecars whatever config.yaml says now.

// CheckExisting refuses a Pod that arrives with sidecars, or their remains, that cannot work.
func (p *Plan) CheckExisting(notices *notice.List) {
	if proxy := p.existing.proxy; proxy != nil && proxy.RunsOnce() {
		notices.Refuse(RestartPolicyRemoved([]string{proxy.Name}))
	}
	if p.existing.redirect != nil && !p.settings.Proxy.Value && !p.hasSomeProxy() {
		notices.Refuse(notice.Notice{
			Code: codes.RedirectWithoutProxy,
			Cause: fmt.Sprintf("container %q sends the Pod's traffic to the proxy, "+
				"and the proxy is turned off, so it would go to a closed port", names.RedirectContainer),
			Fix: "remove that container, or the label " + names.ProxyLabel,
		})
	}
}

// RestartPolicyRemoved is the refusal for native sidecars that have become plain init containers.
func RestartPolicyRemoved(containers []string) notice.Notice {
	return notice.Notice{
		Code: codes.RestartPolicyRemoved,
		Cause: "restartPolicy: Always is missing from " + strings.Join(containers, ", ") + ", so the app would never " +
			"start; a webhook that predates native sidecars drops that field",
		Fix: "upgrade that webhook, or annotate the Pod " + names.NativeAnnotation + `: "false"`,
	}
}

// hasSomeProxy also accepts a proxy that the user runs behind our redirect, by its name or by its port.
func (p *Plan) hasSomeProxy() bool {
	isInboundPort := func(port corev1.ContainerPort) bool {
		return port.ContainerPort == p.settings.Config.Proxy.InboundProxyPort
	}
	for container := range p.pod.AllContainers() {
		if container.Name == names.ProxyContainer || slices.ContainsFunc(container.Ports, isInboundPort) {
			return true
		}
	}
	return false
}

// CheckLateSettings refuses a Pod with a late setting that its sidecars cannot take up.
// injectedEarlier says that this webhook made them, and not a person.
func (p *Plan) CheckLateSettings(injectedEarlier bool, notices *notice.List) {
	c := &checker{Plan: p, notices: notices}
	s := p.settings
	if p.native != s.Native.Value {
		c.refuseLate(s.Native.Source, "they cannot switch between native and ordinary containers")
	}
	// A Pod whose sidecars were written by hand opts out so as not to get a second set.
	if injectedEarlier && p.existing.proxy != nil && !s.Proxy.Value {
		c.refuseLate(s.Proxy.Source, fmt.Sprintf("the Pod has container %q already", names.ProxyContainer))
	}
	if volume := p.pod.Volume(names.CredentialsVolume); volume != nil && s.HasCredentials() {
		if mounted := volume.Secret.SecretName; mounted != "" && mounted != s.CredentialsSecret.Value {
			c.refuseLate(s.CredentialsSecret.Source, fmt.Sprintf("they mount Secret %.253q", mounted))
		}
	}
	for _, container := range p.existing.containers() {
		c.checkLateResources(container)
	}
	if s.Proxy.Value {
		c.checkLatePorts()
	}
}

// refuseLate does nothing for a setting that is not on the Pod. fact says what the sidecars are instead.
func (c *checker) refuseLate(source settings.Source, fact string) {
	if !source.IsOnPod() {
		return
	}
	c.notices.Refuse(notice.Notice{
		Code:  codes.SettingTooLate,
		Cause: fmt.Sprintf("%s arrived after the sidecars were injected, and %s", source, fact),
		Fix: "put it in the Pod template, and remove any sidecars from the template; " +
			"a webhook that sets it must be called before this one",
	})
}

func (c *checker) checkLateResources(container *patch.Container) {
	resources, source := c.settings.ResourcesSetByPod(container.Name)
	current := patch.DecodeResources(container.Resources)
	addMissingQuantities(resources.Requests, current.Requests)
	addMissingQuantities(resources.Limits, current.Limits)
	for _, name := range parse.RequestsAboveLimits(resources) {
		c.refuseLate(source, fmt.Sprintf("it would put the %s request of %q above its limit", name, container.Name))
	}
}

func addMissingQuantities(list, more corev1.ResourceList) {
	for name, quantity := range more {
		if _, set := list[name]; !set {
			list[name] = quantity
		}
	}
}

func (c *checker) checkLatePorts() {
	s := c.settings
	if s.Capture.Value != c.capture {
		c.refuseLate(s.Capture.Source, "they use capture: "+string(c.capture))
	}

	if !c.protectsEveryPort() {
		c.checkLateAppPort()
	}
	if _, isList := c.existingExclusions(); !isList && len(s.ExcludedPorts.Value) > 0 {
		c.refuseLate(s.ExcludedPorts.Source,
			fmt.Sprintf("variable %s of %q is not a plain list to add to", proxyconfig.ExcludedPortsVariable, names.RedirectContainer))
	}
}

func (c *checker) checkLateAppPort() {
	s := c.settings
	protected := c.app.number()
	wanted := s.InboundPort.Value
	if s.ExcludedPorts.Value.Contains(wanted) {
		// Such a Pod gets no protected port.
		wanted = 0
	}
	switch {
	case s.ExcludedPorts.Source.IsOnPod() && s.ExcludedPorts.Value.Contains(protected):
		c.refuseLate(s.ExcludedPorts.Source, fmt.Sprintf("they protect port %d, which it excludes", protected))
	case wanted != protected && protected == 0:
		c.refuseLate(s.InboundPort.Source, "they protect no port")
	case wanted != protected:
		c.refuseLate(s.InboundPort.Source, fmt.Sprintf("they protect port %d", protected))
	}
}

// existingExclusions returns the ports that the Pod's redirect leaves open, if it has one.
func (p *Plan) existingExclusions() (ports parse.Ports, isList bool) {
	if p.existing.redirect == nil {
		return nil, true
	}
	variable, _ := p.existing.redirect.Env.Lookup(proxyconfig.ExcludedPortsVariable)
	ports, err := parse.PortList(variable.Value)
	return parse.Union(ports, nil), err == nil && variable.ValueFrom == nil
}

// ApplyLateSettings updates the existing sidecars. CheckLateSettings must have passed.
// It leaves out what only the proxy's configuration holds, since Apply writes that afresh.
func (p *Plan) ApplyLateSettings(injectedEarlier bool) {
	for _, container := range p.existing.containers() {
		wanted, _ := p.settings.ResourcesSetByPod(container.Name)
		p.pod.SetResources(container, wanted)
	}

	excluded := p.settings.ExcludedPorts
	if p.existing.redirect == nil || !excluded.Source.IsOnPod() || len(excluded.Value) == 0 {
		return
	}
	current, _ := p.existingExclusions()
	wanted := excluded.Value
	if !injectedEarlier {
		// A redirect that someone else made also keeps its own ports.
		wanted = parse.Union(current, wanted)
	}
	if !slices.Equal(current, wanted) {
		p.pod.SetEnv(p.existing.redirect, patch.Literal(proxyconfig.ExcludedPortsVariable, wanted.String()))
		p.excluded = wanted
		p.protected = p.findProtectedPorts()
	}
}
