package sidecar

import (
	"cmp"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// reservedPorts are those that the app cannot use for itself.
func (p *Plan) reservedPorts() []corev1.ContainerPort {
	ports := []corev1.ContainerPort{tcpPort("its health port", p.healthPort), tcpPort("its outbound port", p.settings.Config.Proxy.Port)}
	switch {
	case p.movesApp():
		ports = append(ports, tcpPort("the app's port behind it", names.MovedAppPort))
	case p.capture == config.CaptureIptables:
		ports = append(ports, tcpPort("its inbound port", p.inboundPort))
	}
	return ports
}

// refuseAppPortOfTheProxy is for a port that only the annotation names. checkPorts finds one that is declared.
func (c *checker) refuseAppPortOfTheProxy() {
	if c.app.index >= 0 {
		return
	}
	for _, reserved := range c.reserved {
		if reserved.ContainerPort == c.app.number() {
			c.notices.Refuse(notice.Notice{
				Code:  names.PortConflict,
				Cause: fmt.Sprintf("the inbound port is %d, which the proxy binds as %s", c.app.number(), reserved.Name),
				Fix:   "move the app to another port, and name that in annotation " + names.InboundPortAnnotation,
			})
		}
	}
}

// checkPorts judges each port that the container declares, apart from the one that the proxy protects.
func (c *checker) checkPorts(container *patch.Container) {
	if container.RunsOnce() {
		return
	}
	c.refusePortConflicts(container)

	excluded := c.settings.ExcludedPorts.Value
	for i, port := range container.Ports {
		isAppPort := isTCP(port) && port.ContainerPort == c.app.number()
		isMovedPort := isTCP(port) && c.takesAppPort() && port.ContainerPort == names.MovedAppPort
		isTheDeclaration := container == c.app.container && i == c.app.index
		switch {
		case isAppPort && c.takesAppPort() && !isTheDeclaration:
			c.notices.Refuse(notice.Notice{
				Code: names.PortConflict,
				Cause: fmt.Sprintf("%s also declares TCP port %d, "+
					"and the proxy can take it over from only one declaration",
					describe(container), port.ContainerPort),
				Fix: "declare that port once, on an ordinary container of the app",
			})
		case isAppPort || isMovedPort:
		case excluded.Contains(port.ContainerPort):
			c.warnIfTheWrongPortIsExcluded(container, port)
		default:
			c.warnAboutOtherPort(container, port)
		}
	}
}

// sidePortName matches the names of ports that are often meant to be open.
var sidePortName = regexp.MustCompile(`metric|prom|health|probe`)

// warnIfTheWrongPortIsExcluded is for a Pod whose protected port is only our guess. The open one may be the app's.
func (c *checker) warnIfTheWrongPortIsExcluded(container *patch.Container, port corev1.ContainerPort) {
	guessed := c.app.number() != 0 && c.settings.InboundPort.Value == 0
	if !guessed || !isTCP(port) || container.Origin != patch.FromApp || sidePortName.MatchString(port.Name) {
		return
	}
	c.notices.Warn(notice.Notice{
		Code: names.PortUnprotected,
		Cause: fmt.Sprintf("TCP port %d of %s is excluded and answers without a token, while the proxy protects port %d",
			port.ContainerPort, describe(container), c.app.number()),
		Fix: "name the app's port in annotation " + names.InboundPortAnnotation + ", and do not exclude that one",
	})
}

func (c *checker) warnAboutOtherPort(container *patch.Container, port corev1.ContainerPort) {
	protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP)
	subject := fmt.Sprintf("%s port %d of %s", protocol, port.ContainerPort, describe(container))
	exclude := "add it to annotation " + names.ExcludedPortsAnnotation

	if c.capture == config.CapturePort || isTCP(port) && c.alwaysOpen().Contains(port.ContainerPort) {
		c.notices.Warn(notice.Notice{
			Code:  names.PortUnprotected,
			Cause: subject + " answers callers without a token",
			Fix:   "stop listening there, or bind it to loopback; if it is meant to be open, " + exclude,
		})
		return
	}
	c.notices.Warn(notice.Notice{
		Code:  names.PortClosed,
		Cause: subject + " is closed to callers, because the proxy protects only one port",
		Fix: "if it is the app's port, name it in annotation " + names.InboundPortAnnotation +
			"; if anyone may call it without a token, " + exclude,
	})
}

func (c *checker) warnIfNoAppPort() {
	if c.app.number() != 0 {
		return
	}
	fix := "declare the app's port on its container, or name it in annotation " + names.InboundPortAnnotation
	switch {
	case c.namesAnExcludedPort():
		c.notices.Warn(notice.Notice{
			Code:  names.PortUnprotected,
			Cause: "the app's port is among the excluded inbound ports, so no token is checked",
			Fix: "remove it from annotation " + names.ExcludedPortsAnnotation +
				" and from defaults.proxy.inboundPortsExclude",
		})
	case c.capture == config.CapturePort:
		c.notices.Warn(notice.Notice{
			Code:  names.NoAppPort,
			Cause: "the app declares no TCP port, so any port that it opens answers callers without a token",
			Fix:   "none if it opens no port; otherwise " + fix,
		})
	case !isMeantToEnd(c.pod):
		c.notices.Warn(notice.Notice{
			Code:  names.NoAppPort,
			Cause: "the app declares no TCP port, so all of its ports are closed to callers",
			Fix:   "none if nothing calls it; otherwise " + fix,
		})
	}
}

// namesAnExcludedPort reports whether the app declares such a port, or its annotation names one.
func (c *checker) namesAnExcludedPort() bool {
	excluded := c.settings.ExcludedPorts.Value
	for container := range c.pod.AppContainers() {
		for _, port := range container.Ports {
			if isTCP(port) && excluded.Contains(port.ContainerPort) {
				return true
			}
		}
	}
	return excluded.Contains(c.settings.InboundPort.Value)
}

// refusePortConflicts finds the container's ports that the proxy binds too.
func (c *checker) refusePortConflicts(container *patch.Container) {
	for _, port := range container.Ports {
		if isHealthPort(port) {
			c.notices.Refuse(notice.Notice{
				Code:  names.PortConflict,
				Cause: fmt.Sprintf("%s has a port named %s, a name that is kept for the proxy", describe(container), port.Name),
				Fix:   "rename that port",
			})
		}
		for _, proxyPort := range c.reserved {
			if isTCP(port) && port.ContainerPort == proxyPort.ContainerPort {
				c.notices.Refuse(notice.Notice{
					Code: names.PortConflict,
					Cause: fmt.Sprintf("%s uses TCP port %d, which the proxy binds as %s",
						describe(container), port.ContainerPort, proxyPort.Name),
					Fix: "move the container to another port, or " + withoutProxyFix,
				})
			}
		}
	}
}

func isTCP(port corev1.ContainerPort) bool {
	return port.Protocol == "" || port.Protocol == corev1.ProtocolTCP
}

func tcpPort(name string, number int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP}
}
