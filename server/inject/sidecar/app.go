package sidecar

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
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
