package sidecar

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// This file judges the ports that would clash with a proxy's, stay open, or be closed.

const excludeFix = "add it to annotation " + names.ExcludedPortsAnnotation

func (c *checker) checkPorts() {
	if c.refuseTakenPort("annotation "+names.InboundPortAnnotation+" names", c.settings.InboundPort.Value) {
		return
	}
	for container := range c.servingContainers() {
		for index, port := range container.Ports {
			if !c.refusePortConflict(container, port) {
				c.checkPort(container, index)
			}
		}
	}
	c.refuseLostHostPort()
	c.warnIfNoAppPort()
}

func (c *checker) refusePortConflict(container *patch.Container, port corev1.ContainerPort) (refused bool) {
	if isHealthPort(port) {
		c.notices.Refuse(notice.Notice{
			Code:  codes.PortConflict,
			Cause: fmt.Sprintf("%s has a port named %s, a name that is kept for the proxy", describe(container), port.Name),
			Fix:   "rename that port",
		})
		return true
	}
	return isTCP(port) && c.refuseTakenPort(describe(container)+" uses", port.ContainerPort)
}

// refuseTakenPort takes the start of the message, up to its verb.
func (c *checker) refuseTakenPort(subject string, port int32) (refused bool) {
	var owner string
	index := slices.IndexFunc(c.reserved, func(reserved corev1.ContainerPort) bool { return reserved.ContainerPort == port })
	switch {
	case index >= 0:
		owner = "the proxy binds as " + c.reserved[index].Name
	case c.existing.mesh.Listens(port):
		owner = c.existing.mesh.Name + "'s sidecar binds"
	case port == mesh.AmbientPort && c.capture == config.CaptureIptables:
		owner = "stays open for Istio's ambient mode"
	default:
		return false
	}
	c.notices.Refuse(notice.Notice{
		Code:  codes.PortConflict,
		Cause: fmt.Sprintf("%s TCP port %d, which %s", subject, port, owner),
		Fix:   "move the app to another port, or " + withoutProxyFix,
	})
	return true
}

func (c *checker) checkPort(container *patch.Container, index int) {
	port := container.Ports[index]
	isAppPort := isTCP(port) && port.ContainerPort == c.app.number()
	isMovedPort := isTCP(port) && c.takesAppPort() && port.ContainerPort == names.MovedAppPort
	isTheDeclaration := container == c.app.container && index == c.app.index
	switch {
	case isTCP(port) && c.protectsEveryPort():
	case isAppPort && c.takesAppPort() && !isTheDeclaration:
		c.notices.Refuse(notice.Notice{
			Code: codes.PortConflict,
			Cause: fmt.Sprintf("%s also declares TCP port %d, and the proxy can take it over from only one declaration",
				describe(container), port.ContainerPort),
			Fix: "declare that port once, on an ordinary container of the app",
		})
	case isAppPort || isMovedPort:
	case c.excluded.Contains(port.ContainerPort):
		c.warnIfTheWrongPortIsExcluded(container, port)
	default:
		c.reportOtherPort(container, port)
	}
}

// warnIfTheWrongPortIsExcluded is for a Pod whose protected port is only our guess. The open one may be the app's.
func (c *checker) warnIfTheWrongPortIsExcluded(container *patch.Container, port corev1.ContainerPort) {
	guessed := c.app.number() != 0 && c.settings.InboundPort.Value == 0
	if !guessed || !isTCP(port) || container.Origin != patch.FromApp || isSidePort(port) {
		return
	}
	c.notices.Warn(notice.Notice{
		Code: codes.PortUnprotected,
		Cause: fmt.Sprintf("TCP port %d of %s is excluded and answers without a token, while the proxy protects port %d",
			port.ContainerPort, describe(container), c.app.number()),
		Fix: "name the app's port in annotation " + names.InboundPortAnnotation + ", and do not exclude that one",
	})
}

// reportOtherPort only warns about UDP and about an add-on's port, which are often for the Pod's own containers.
func (c *checker) reportOtherPort(container *patch.Container, port corev1.ContainerPort) {
	subject := fmt.Sprintf("%s port %d of %s", cmp.Or(port.Protocol, corev1.ProtocolTCP), port.ContainerPort, describe(container))
	isForCallers := isTCP(port) && container.Origin == patch.FromApp
	fix := "if anyone may call it without a token, " + excludeFix + "; if only the Pod uses it, on loopback, do not declare it"
	if isTCP(port) {
		fix = "if it is the app's port, name it in annotation " + names.InboundPortAnnotation + "; " + fix
	}
	if isTCP(port) && c.app.number() != 0 {
		subject = fmt.Sprintf("the proxy protects only port %d, so %s", c.app.number(), subject)
		fix += "; to protect every port, " + useBuiltinFix + " with capture: iptables"
	}

	if c.capture == config.CaptureIptables {
		c.report(isForCallers, notice.Notice{Code: codes.PortClosed, Cause: subject + " would be closed to callers", Fix: fix})
		return
	}
	// Metrics and health may be open, once another port is known to be the app's.
	mayBeOpen := isSidePort(port) && c.app.number() != 0
	c.report(isForCallers && !mayBeOpen, notice.Notice{
		Code:  codes.PortUnprotected,
		Cause: subject + " would answer callers without a token",
		Fix:   fix,
	})
}

// refuseLostHostPort is needed because the declaration moves to the proxy.
func (c *checker) refuseLostHostPort() {
	if c.movesApp() && c.native && c.app.HostPort != 0 {
		c.notices.Refuse(notice.Notice{
			Code: codes.PortConflict,
			Cause: fmt.Sprintf("the proxy would take over hostPort %d, and the kubelet ignores that on a native sidecar",
				c.app.HostPort),
			Fix: useIptablesFix + ", or " + names.NativeAnnotation + `: "false"`,
		})
	}
}

func (c *checker) warnIfNoAppPort() {
	if len(c.protected) > 0 && !c.excluded.Contains(c.settings.InboundPort.Value) {
		return
	}
	fix := "declare the app's port on its container, or name it in annotation " + names.InboundPortAnnotation
	switch {
	case c.namesAnExcludedPort():
		c.notices.Warn(notice.Notice{
			Code:  codes.PortUnprotected,
			Cause: "the app's port is among the excluded inbound ports, so no token is checked",
			Fix: "remove it from annotation " + names.ExcludedPortsAnnotation +
				" and from defaults.proxy.inboundPortsExclude",
		})
	case c.capture == config.CapturePort:
		c.notices.Warn(notice.Notice{
			Code:  codes.NoAppPort,
			Cause: "the app declares no TCP port, so any port that it opens answers callers without a token",
			Fix:   "none if it opens no port; otherwise " + fix,
		})
	case !isMeantToEnd(c.pod):
		c.notices.Warn(notice.Notice{
			Code:  codes.NoAppPort,
			Cause: "the app declares no TCP port, so all of its ports are closed to callers",
			Fix:   "none if nothing calls it; otherwise " + fix,
		})
	}
}

// namesAnExcludedPort reports whether the app declares such a port, or its annotation names one.
func (c *checker) namesAnExcludedPort() bool {
	for container := range c.pod.AppContainers() {
		for _, port := range container.Ports {
			if isTCP(port) && c.excluded.Contains(port.ContainerPort) {
				return true
			}
		}
	}
	return c.excluded.Contains(c.settings.InboundPort.Value)
}
