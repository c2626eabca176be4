package sidecar

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// appPort is the one port of the app that the proxy protects.
type appPort struct {
	// ContainerPort is its declaration. The number is 0 if there is no such port.
	corev1.ContainerPort
	// container listens on it. It is nil in a Pod that has its sidecars already.
	container *patch.Container
	// index is the declaration's place in that container's ports, or -1 if only the annotation names the port.
	index int
}

// findAppPort keeps to the port that the Pod's sidecars were given, if it has any.
// A later webhook may have put a container with other ports ahead of the app.
func (p *Plan) findAppPort() appPort {
	if proxy := p.existing.proxy; proxy != nil && takesPort(proxy.Env) {
		return appPort{ContainerPort: takenPortOf(proxy.Ports)}
	}
	if redirect := p.existing.redirect; redirect != nil {
		number, _ := parse.PortNumber(redirect.Env.Value(proxyconfig.AppPortVariable)) // without a port, it closes them all
		return appPort{ContainerPort: tcpPort("", number)}
	}
	return p.chooseAppPort()
}

// chooseAppPort takes the annotation's port, or else the first TCP port that an app container
// declares. It passes over the ports that are excluded.
func (p *Plan) chooseAppPort() appPort {
	annotated := p.settings.InboundPort.Value
	excluded := p.settings.ExcludedPorts.Value
	if excluded.Contains(annotated) {
		return appPort{}
	}
	var first *patch.Container
	for container := range p.pod.AppContainers() {
		if first == nil {
			first = container
		}
		index := slices.IndexFunc(container.Ports, func(port corev1.ContainerPort) bool {
			wanted := annotated == 0 || port.ContainerPort == annotated
			return isTCP(port) && wanted && !excluded.Contains(port.ContainerPort)
		})
		if index >= 0 {
			declared := container.Ports[index]
			declared.Protocol = corev1.ProtocolTCP
			return appPort{ContainerPort: declared, container: container, index: index}
		}
	}
	if annotated == 0 || first == nil {
		return appPort{}
	}
	return appPort{ContainerPort: tcpPort("", annotated), container: first, index: -1}
}

func (a appPort) number() int32 {
	return a.ContainerPort.ContainerPort
}

// disagreement is empty unless the settings call for another port, as they can in a Pod that has its sidecars.
// It is part of the revision, which would otherwise follow those sidecars and hide the change.
func (a appPort) disagreement(s *settings.Settings) string {
	annotated := s.InboundPort.Value
	isOverruled := annotated != 0 && annotated != a.number()
	if isOverruled || s.ExcludedPorts.Value.Contains(a.number()) {
		return fmt.Sprintf("port %d without %s", annotated, s.ExcludedPorts.Value)
	}
	return ""
}

// Entries shows the protected port in explain, where no annotation does.
func (p *Plan) Entries() []settings.Entry {
	if p.app.number() == 0 || p.settings.InboundPort.Value != 0 || !p.settings.Proxy.Value {
		return nil
	}
	return []settings.Entry{{Name: "inbound port", Value: strconv.Itoa(int(p.app.number())), Source: settings.FromPod}}
}

// listenAddress is how the platform's agents and tools are told where to listen.
var listenAddress = []corev1.EnvVar{
	{Name: names.PortVariable, Value: strconv.Itoa(names.MovedAppPort)},
	{Name: names.HostVariable, Value: "127.0.0.1"},
}

// movesApp is false if the proxy was in the Pod already, since the app was moved with it.
func (p *Plan) movesApp() bool {
	return p.takesAppPort() && p.existing.proxy == nil && p.app.container != nil
}

// moveApp tells the app to listen on loopback, behind the proxy that takes its port.
// The port's name goes to the proxy too, or a Service with a named targetPort would skip the check.
func (p *Plan) moveApp() {
	if p.app.index >= 0 {
		p.pod.ReplacePort(p.app.container, p.app.index, tcpPort("", names.MovedAppPort))
	}
	for _, variable := range listenAddress {
		p.pod.SetEnv(p.app.container, variable)
	}
}

func (c *checker) warnIfListenAddressIsReplaced() {
	replaced := setAmong(c.app.container, []string{names.PortVariable, names.HostVariable})
	if len(replaced) > 0 {
		c.notices.Warn(notice.Notice{
			Code: names.ListenAddressReplaced,
			Cause: fmt.Sprintf("the proxy takes port %d, so %s gets PORT=%d and HOST=127.0.0.1 in place of its own %s",
				c.app.number(), describe(c.app.container), names.MovedAppPort, strings.Join(replaced, " and ")),
			Fix: "none if the app listens where PORT and HOST say; otherwise annotate the Pod " +
				names.CaptureAnnotation + ": iptables",
		})
	}
}

// warnIfPortIsInCommand is for an app that will probably ignore PORT, and fail to bind the port that the proxy holds.
func (c *checker) warnIfPortIsInCommand() {
	a := c.app
	command := string(a.container.Command) + string(a.container.Args)
	words := strings.FieldsFunc(command, func(r rune) bool {
		return !unicode.IsDigit(r) && !unicode.IsLetter(r)
	})
	if slices.Contains(words, strconv.Itoa(int(a.number()))) {
		c.notices.Warn(notice.Notice{
			Code: names.PortInCommand,
			Cause: fmt.Sprintf("the command of %s names port %d, which the proxy takes, so the app cannot listen there",
				describe(a.container), a.number()),
			Fix: "write $(PORT) and $(HOST) in the command, or annotate the Pod " +
				names.CaptureAnnotation + ": iptables",
		})
	}
}

// Programs differ in which letter case of these they read, so the app gets both.
var (
	proxyVariables   = []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"}
	noProxyVariables = []string{"NO_PROXY", "no_proxy"}
)

// AppVariables names every variable that the proxy's plan can give to the app.
var AppVariables = slices.Concat([]string{names.PortVariable, names.HostVariable}, proxyVariables, noProxyVariables)

// directHosts keeps the Pod itself and the API server out of the proxy. The kubelet expands the reference.
const directHosts = "localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST)," +
	"kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local"

func (p *Plan) forwardProxyURL() string {
	return "http://127.0.0.1:" + strconv.Itoa(int(p.settings.Config.Proxy.Port))
}

// useForwardProxy sends the app's HTTP calls through the proxy, in each container that names no proxy of its own.
func (p *Plan) useForwardProxy() {
	for container := range p.pod.AppContainers() {
		if len(setAmong(container, proxyVariables)) > 0 {
			continue
		}
		noProxy := directHosts
		if own := setAmong(container, noProxyVariables); len(own) > 0 {
			// The other letter case must say the same, or it would override the container's own in some programs.
			noProxy = "$(" + own[0] + ")"
		}
		for _, name := range proxyVariables {
			p.pod.AddMissingEnv(container, patch.EncodeVariable(corev1.EnvVar{Name: name, Value: p.forwardProxyURL()}))
		}
		for _, name := range noProxyVariables {
			p.pod.AddMissingEnv(container, patch.EncodeVariable(corev1.EnvVar{Name: name, Value: noProxy}))
		}
	}
}

func (c *checker) warnAboutOwnProxySettings(container *patch.Container) {
	ownProxy := setAmong(container, proxyVariables)
	ownNoProxy := setAmong(container, noProxyVariables)
	switch {
	case c.existing.proxy != nil && len(ownProxy) == len(proxyVariables) && len(ownNoProxy) == len(noProxyVariables):
		// An earlier call set them.
	case len(ownProxy) > 0:
		c.notices.Warn(notice.Notice{
			Code: names.OwnProxySettings,
			Cause: fmt.Sprintf("%s sets %s itself, so its calls do not go through AuthBridge and no token is exchanged",
				describe(container), ownProxy[0]),
			Fix: "remove its proxy variables, or point them at " + c.forwardProxyURL(),
		})
	case len(ownNoProxy) > 0:
		c.notices.Warn(notice.Notice{
			Code: names.OwnProxySettings,
			Cause: fmt.Sprintf("%s sets %s itself, so its calls to the API server may go through the proxy",
				describe(container), ownNoProxy[0]),
			Fix: "remove that variable, or make sure that it lists " + directHosts,
		})
	}
}

// setAmong returns those of the variables that the container sets.
func setAmong(container *patch.Container, variables []string) []string {
	var set []string
	for _, name := range variables {
		if container.Env.Has(name) {
			set = append(set, name)
		}
	}
	return set
}
