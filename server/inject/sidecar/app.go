package sidecar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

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
			Code:  names.PortUnprotected,
			Cause: fmt.Sprintf("%s listens on all addresses, so port %d would answer callers without a token", subject, names.MovedAppPort),
			Fix:   fix,
		})
	}
	if slices.Contains(words, number) {
		c.report(isFixed, notice.Notice{
			Code:  names.PortInCommand,
			Cause: subject + " names port " + number + ", which the proxy takes, so the app cannot listen there",
			Fix:   fix,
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
