package sidecar

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file decides which of the app's ports need a token, and moves an app whose port the proxy takes.

// protectsEveryPort is false if the proxy can stand before only one port.
func (f form) protectsEveryPort() bool {
	return f.isBuiltin() && f.capture == config.CaptureIptables
}

// servingContainers yields the containers of the app and of the add-ons that keep running, in start order.
func (p *Plan) servingContainers() iter.Seq[*patch.Container] {
	return func(yield func(*patch.Container) bool) {
		for container := range p.pod.AllContainers() {
			isProxy := container.Origin == patch.FromAuthBridge || container.Origin == patch.FromMesh
			if !isProxy && !container.RunsOnce() && !yield(container) {
				return
			}
		}
	}
}

// findExcludedPorts follows the redirect of a restored Pod, whatever config.yaml says now.
func (p *Plan) findExcludedPorts() parse.Ports {
	setting := p.settings.ExcludedPorts
	if p.existing.redirect == nil {
		return setting.Value
	}
	ports, _ := p.existingExclusions()
	if setting.Source.IsOnPod() {
		return parse.Union(ports, setting.Value)
	}
	return ports
}

// findProtectedPorts returns those at which callers reach the proxy. The one that is most likely the app's comes first.
func (p *Plan) findProtectedPorts() []corev1.ContainerPort {
	if !p.protectsEveryPort() {
		if p.app.number() == 0 {
			return nil
		}
		return []corev1.ContainerPort{p.app.ContainerPort}
	}

	var ordinary, others []corev1.ContainerPort
	seen := map[int32]bool{0: true}
	add := func(list *[]corev1.ContainerPort, port corev1.ContainerPort) {
		if isTCP(port) && !seen[port.ContainerPort] && !p.excluded.Contains(port.ContainerPort) {
			seen[port.ContainerPort] = true
			*list = append(*list, port)
		}
	}
	add(&ordinary, tcpPort("", p.settings.InboundPort.Value))
	for container := range p.servingContainers() {
		for _, port := range container.Ports {
			if container.Origin == patch.FromApp && !container.IsInit() && !isSidePort(port) {
				add(&ordinary, port)
			} else {
				add(&others, port)
			}
		}
	}
	for _, scrape := range p.existing.mesh.Agent().Scrapes {
		if !p.isReserved(scrape.Port) && !p.existing.mesh.Listens(scrape.Port) {
			add(&others, tcpPort("metrics", scrape.Port))
		}
	}
	return append(ordinary, others...)
}

// protectedScrapes are those of Istio's agent that go through the proxy.
func (p *Plan) protectedScrapes() []proxyconfig.Scrape {
	scrapes := p.existing.mesh.Agent().Scrapes
	if len(scrapes) == 0 {
		return nil
	}
	protected := numbersOf(p.protected)
	return slices.DeleteFunc(slices.Clone(scrapes), func(scrape proxyconfig.Scrape) bool {
		return !protected.Contains(scrape.Port)
	})
}

// sidePortName matches the usual names of a port for metrics or health, such as http-metrics.
var sidePortName = regexp.MustCompile(`metric|monitor|health|probe|(^|-)prom(etheus)?($|-)`)

func isSidePort(port corev1.ContainerPort) bool {
	return sidePortName.MatchString(port.Name)
}

// appPort is the port of a proxy that protects only one.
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
// declares. It passes over the ports that are excluded, and those for metrics or health.
func (p *Plan) chooseAppPort() appPort {
	annotated := p.settings.InboundPort.Value
	excluded := p.settings.ExcludedPorts.Value
	if excluded.Contains(annotated) {
		return appPort{}
	}
	isWanted := func(port corev1.ContainerPort) bool {
		if annotated != 0 {
			return isTCP(port) && port.ContainerPort == annotated
		}
		return isTCP(port) && !isSidePort(port) && !excluded.Contains(port.ContainerPort)
	}

	var first *patch.Container
	for container := range p.pod.AppContainers() {
		if first == nil {
			first = container
		}
		if index := slices.IndexFunc(container.Ports, isWanted); index >= 0 {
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

// Entries shows the protected ports in explain, unless the annotation names the only one.
func (p *Plan) Entries() []settings.Entry {
	var numbers []string
	for _, port := range p.protected {
		if port.ContainerPort != p.settings.InboundPort.Value {
			numbers = append(numbers, strconv.Itoa(int(port.ContainerPort)))
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	return []settings.Entry{{Name: "inbound port", Value: strings.Join(numbers, ", "), Source: settings.FromPod}}
}

func numbersOf(ports []corev1.ContainerPort) parse.Ports {
	numbers := make(parse.Ports, len(ports))
	for i, port := range ports {
		numbers[i] = parse.Port(uint16(port.ContainerPort))
	}
	return numbers
}

func isTCP(port corev1.ContainerPort) bool {
	return port.Protocol == "" || port.Protocol == corev1.ProtocolTCP
}

func tcpPort(name string, number int32) corev1.ContainerPort {
	return corev1.ContainerPort{Name: name, ContainerPort: number, Protocol: corev1.ProtocolTCP}
}

func (p *Plan) findReservedPorts() []corev1.ContainerPort {
	ports := []corev1.ContainerPort{tcpPort("its health port", p.healthPort), tcpPort("its outbound port", p.outboundPort)}
	if p.capture == config.CaptureIptables {
		ports = append(ports, tcpPort("its inbound port", p.inboundPort))
	}
	if p.movesApp() {
		ports = append(ports, tcpPort("the app's port behind it", names.MovedAppPort))
	}
	return ports
}

// isReserved is false for the port behind the proxy, where it is the app that listens.
func (p *Plan) isReserved(port int32) bool {
	hasNumber := func(reserved corev1.ContainerPort) bool { return reserved.ContainerPort == port }
	return port != names.MovedAppPort && slices.ContainsFunc(p.reserved, hasNumber)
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
			Code: codes.ListenAddressReplaced,
			Cause: fmt.Sprintf("the proxy takes port %d, so %s gets PORT=%d and HOST=127.0.0.1 in place of its own %s",
				c.app.number(), describe(c.app.container), names.MovedAppPort, strings.Join(replaced, " and ")),
			Fix: "none if the app listens where PORT and HOST say; otherwise " + useIptablesFix,
		})
	}
}

// These find an app that ignores PORT or HOST, in its encoded command.
var (
	// fixedPort finds the number in --port=8000, "--port","8000" and 0.0.0.0:8000.
	fixedPort = regexp.MustCompile(`(?:--port[=", ]+|0\.0\.0\.0:)(\d+)`)
	// fixedHost finds --host=0.0.0.0, "--host","::" and 0.0.0.0:$(PORT).
	fixedHost = regexp.MustCompile(`--host[=", ]+(?:0\.0\.0\.0|::)[" ]|0\.0\.0\.0:\$\W?PORT`)
)

// checkListenArguments is for an app that would fail to bind the port that the proxy holds,
// or that would let callers reach the moved one. A bare number may mean something else.
func (c *checker) checkListenArguments() {
	const fix = "write $(PORT) and $(HOST) in the command, or " + useIptablesFix
	subject := "the command of " + describe(c.app.container)
	number := strconv.Itoa(int(c.app.number()))
	command := string(c.app.container.Command) + string(c.app.container.Args)

	words := strings.FieldsFunc(command, func(r rune) bool { return !unicode.IsDigit(r) && !unicode.IsLetter(r) })
	isFixed := slices.ContainsFunc(fixedPort.FindAllStringSubmatch(command, -1), func(match []string) bool { return match[1] == number })
	if !isFixed && fixedHost.MatchString(command) {
		c.notices.Refuse(notice.Notice{
			Code:  codes.PortUnprotected,
			Cause: fmt.Sprintf("%s listens on all addresses, so port %d would answer callers without a token", subject, names.MovedAppPort),
			Fix:   fix,
		})
	}
	if slices.Contains(words, number) {
		c.report(isFixed, notice.Notice{
			Code:  codes.PortInCommand,
			Cause: subject + " names port " + number + ", which the proxy takes, so the app cannot listen there",
			Fix:   fix,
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
