package sidecar

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// kubeletCall is a probe or a lifecycle hook of a container.
type kubeletCall struct {
	patch.Call
	container *patch.Container
}

// checkCalls judges the probes and hooks of a container that is not a sidecar.
func (c *checker) checkCalls(container *patch.Container) {
	for _, each := range container.Calls() {
		call := kubeletCall{Call: each, container: container}
		// The kubelet cannot make a call whose port does not resolve, with or without us.
		if port := call.port(); port != 0 && call.happensBehindTheProxy() {
			c.checkCall(call, port)
		}
	}
}

func (c *checker) checkCall(call kubeletCall, port int32) {
	if port == c.app.number() {
		c.checkCallToAppPort(call, port)
		return
	}
	if c.warnIfCallsTheProxy(call, port) {
		return
	}

	isOpen := c.settings.ExcludedPorts.Value.Contains(port) || c.alwaysOpen().Contains(port)
	if c.capture == config.CaptureIptables && !isOpen {
		c.reportFailingCall(call, notice.Notice{
			Code:  names.ProbePortClosed,
			Cause: fmt.Sprintf("%s uses port %d, which would be closed", call, port),
			Fix: fmt.Sprintf("if that is the app's port, name it in annotation %s; otherwise add it to annotation %s",
				names.InboundPortAnnotation, names.ExcludedPortsAnnotation),
		})
	}
}

func (c *checker) checkCallToAppPort(call kubeletCall, port int32) {
	switch {
	case call.TCPSocket == nil && c.settings.Config.Auth.MTLS == config.MTLSStrict:
		c.reportFailingCall(call, notice.Notice{
			Code:  names.ProbeNeedsCertificate,
			Cause: fmt.Sprintf("%s would always fail, because the kubelet has no certificate for strict mTLS", call),
			Fix:   "run a command with exec instead, or " + useAnotherPortFix,
		})
	case call.usesTLS():
		c.notices.Refuse(notice.Notice{
			Code:  names.AppServesTLS,
			Cause: fmt.Sprintf("%s uses HTTPS on port %d, and the proxy speaks only plain HTTP to the app", call, port),
			Fix:   "serve plain HTTP on that port, or " + withoutProxyFix,
		})
	case call.GRPC != nil && c.isBuiltin():
		c.warnAboutGRPCProbe(call)
	case call.GRPC != nil:
		// Excluding this port would turn the token check off.
		c.notices.Warn(notice.Notice{
			Code:  names.ProbeNeedsToken,
			Cause: fmt.Sprintf("%s uses gRPC, which the proxy does not pass on", call),
			Fix:   "use an HTTP probe on /healthz, or " + useAnotherPortFix,
		})
	default:
		c.warnAboutProxiedCall(call)
	}
}

const grpcHealthPath = "/grpc.health.v1.Health/Check"

func (c *checker) warnAboutGRPCProbe(call kubeletCall) {
	if !c.settings.BypassPaths.Value.Match(grpcHealthPath) {
		c.notices.Warn(notice.Notice{
			Code:  names.ProbeNeedsToken,
			Cause: fmt.Sprintf("%s uses gRPC and has no token, so the proxy rejects it", call),
			Fix:   "add " + grpcHealthPath + " to annotation " + names.BypassPathsAnnotation,
		})
	}
}

// reportFailingCall refuses the Pod, unless the call is a preStop hook, whose failure does not keep it from running.
func (c *checker) reportFailingCall(call kubeletCall, reason notice.Notice) {
	if call.Kind == patch.PreStopHook {
		c.notices.Warn(reason)
		return
	}
	c.notices.Refuse(reason)
}

// happensBehindTheProxy is false for a hook that the proxy cannot affect.
func (c kubeletCall) happensBehindTheProxy() bool {
	if c.Kind == patch.PostStartHook && c.startsBeforeTheProxy() {
		return false
	}
	// The kubelet runs no hook over plain TCP.
	return !c.isHook() || c.HTTPGet != nil
}

// startsBeforeTheProxy is true of the Pod's own native sidecars, which therefore also stop after it.
func (c kubeletCall) startsBeforeTheProxy() bool {
	return c.container.IsInit() && c.container.Origin == patch.FromApp
}

func (c kubeletCall) isHook() bool {
	return c.Kind == patch.PostStartHook || c.Kind == patch.PreStopHook
}

func (c kubeletCall) usesTLS() bool {
	return c.HTTPGet != nil && c.HTTPGet.Scheme == corev1.URISchemeHTTPS
}

// String is the subject of a message.
func (c kubeletCall) String() string {
	return "the " + string(c.Kind) + " of " + describe(c.container)
}

// port returns the port of the Pod that the kubelet connects to, or 0 for a command or a call to another host.
func (c kubeletCall) port() int32 {
	switch {
	case c.HTTPGet != nil && c.HTTPGet.Host == "":
		return c.container.PortNumber(c.HTTPGet.Port)
	case c.TCPSocket != nil && c.TCPSocket.Host == "":
		return c.container.PortNumber(c.TCPSocket.Port)
	case c.GRPC != nil:
		return c.GRPC.Port
	}
	return 0
}

const useAnotherPortFix = "serve it on another port, and add that to annotation " + names.ExcludedPortsAnnotation

// warnIfCallsTheProxy is for a call to a port that the proxy binds. No conflict shows if the app does not declare it.
func (c *checker) warnIfCallsTheProxy(call kubeletCall, port int32) (warned bool) {
	for _, proxyPort := range c.reserved {
		if proxyPort.ContainerPort == port {
			c.notices.Warn(notice.Notice{
				Code: names.ProbeReachesProxy,
				Cause: fmt.Sprintf("%s uses port %d, which the proxy binds as %s, so it never reaches the app",
					call, port, proxyPort.Name),
				Fix: "move the app and the " + string(call.Kind) + " to another port",
			})
			return true
		}
	}
	return false
}

// warnAboutProxiedCall is for a call that connects to the proxy in place of the app.
func (c *checker) warnAboutProxiedCall(call kubeletCall) {
	name := call.container.Name
	switch {
	case call.isHook():
		c.warnAboutProxiedHook(call)
	case call.TCPSocket != nil:
		c.notices.Warn(notice.Notice{
			Code: names.TCPProbe,
			Cause: fmt.Sprintf("the %s of container %.63q only opens a connection, "+
				"which the proxy accepts even when the app is dead", call.Kind, name),
			Fix: "use an HTTP probe on /healthz, /readyz or /livez",
		})
	case c.needsToken(call.urlPath()):
		c.notices.Warn(notice.Notice{
			Code: names.ProbeNeedsToken,
			Cause: fmt.Sprintf("the %s of container %.63q has no token, so the proxy rejects %.60q",
				call.Kind, name, call.urlPath()),
			Fix: "add the path to annotation " + names.BypassPathsAnnotation,
		})
	}
}

// execHookFix comes first, because opening a hook's path would let any caller drain the app.
const execHookFix = "use an exec hook that calls the app on localhost"

// warnAboutProxiedHook matters because the kubelet takes any answer to a hook for success, a 401 included.
func (c *checker) warnAboutProxiedHook(hook kubeletCall) {
	switch {
	case !c.native || hook.startsBeforeTheProxy():
		c.notices.Warn(notice.Notice{
			Code:  names.HookWithoutProxy,
			Cause: fmt.Sprintf("%s goes through the proxy, which may not be running at that moment", hook),
			Fix:   execHookFix,
		})
	case c.needsToken(hook.urlPath()):
		c.notices.Warn(notice.Notice{
			Code:  names.ProbeNeedsToken,
			Cause: fmt.Sprintf("%s has no token, so the proxy rejects %.60q", hook, hook.urlPath()),
			Fix:   execHookFix + "; if anyone may call the path, add it to annotation " + names.BypassPathsAnnotation,
		})
	}
}

// needsToken judges a GET of the path.
func (c *checker) needsToken(urlPath string) bool {
	bypass := c.settings.BypassPaths.Value
	if c.isBuiltin() {
		return !c.settings.Config.Auth.OpenPaths.Match(urlPath) && !bypass.Match(urlPath)
	}
	// Upstream's proxy cleans the path first, and reads ** as *.
	return !slices.ContainsFunc(slices.Concat(authBridgeOpenPaths, bypass), func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Clean(urlPath))
		return matched
	})
}

// urlPath is the path of an HTTP call, as the kubelet sends it.
func (c kubeletCall) urlPath() string {
	withoutQuery, _, _ := strings.Cut(c.HTTPGet.Path, "?")
	return "/" + strings.TrimPrefix(withoutQuery, "/")
}
