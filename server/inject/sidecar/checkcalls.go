package sidecar

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file refuses a Pod whose probes or hooks would not work.

func (c *checker) checkCalls() {
	for _, call := range c.calls {
		switch {
		case !call.isRelayed && c.isReserved(call.target.Port):
			c.refuseCallToTheProxy(call)
		case !c.blocksKubelet(call.target.Port):
		case c.isBuiltin():
			c.checkRelayed(call)
		default:
			c.refuseWithoutRelay(call)
		}
	}
	c.checkTLS()

	if c.isBuiltin() {
		c.refuseLongCalls()
	} else {
		c.refuseScrapes()
	}
}

func (c *checker) refuseCallToTheProxy(call kubeletCall) {
	c.notices.Refuse(notice.Notice{
		Code:  codes.PortConflict,
		Cause: fmt.Sprintf("%s uses port %d, which is the proxy's, so it would never reach the app", call, call.target.Port),
		Fix:   "move the app and the " + string(call.Kind) + " to another port",
	})
}

// checkRelayed finds the two calls that the built-in proxy cannot keep working.
func (c *checker) checkRelayed(call kubeletCall) {
	mount := call.container.MountAt(hooksMount.MountPath)
	switch {
	case call.IsHook() && mount != nil && mount.Name != hooksMount.Name:
		c.notices.Refuse(notice.Notice{
			Code:  codes.VolumeConflict,
			Cause: fmt.Sprintf("%s needs our program in %s, where that container has a volume of its own", call, hooksMount.MountPath),
			Fix:   "mount your volume elsewhere",
		})
	case !c.native && call.container.IsInit() && (call.Kind == patch.StartupProbe || call.Kind == patch.LivenessProbe):
		c.notices.Refuse(notice.Notice{
			Code:  codes.ProbeUnsupported,
			Cause: fmt.Sprintf("%s needs the proxy, which as an ordinary container starts only after the init containers", call),
			Fix:   useNativeFix,
		})
	}
}

// refuseWithoutRelay judges a call to a port that upstream's proxy protects, or that the redirect closes.
func (c *checker) refuseWithoutRelay(call kubeletCall) {
	refuse := func(code codes.Code, cause, otherFix string) {
		c.notices.Refuse(notice.Notice{Code: code, Cause: call.String() + " " + cause, Fix: useBuiltinFix + ", or " + otherFix})
	}
	const useExec = "run a command with exec instead"
	isPostStart := call.Kind == patch.PostStartHook

	switch target := call.target; {
	case isPostStart && call.container.IsInit() && call.container.Origin == patch.FromApp:
		// It runs before the redirect and the proxy.
	case target.Port != c.app.number():
		refuse(codes.ProbePortClosed, fmt.Sprintf("uses port %d, which would be closed", target.Port),
			"name the app's port in annotation "+names.InboundPortAnnotation+", or exclude that one in "+names.ExcludedPortsAnnotation)
	case target.Protocol == proxyconfig.TCP:
		refuse(codes.ProbeUnsupported, "only opens a connection, which the proxy accepts even when the app is dead", useExec)
	case c.settings.Config.Auth.MTLS == config.MTLSStrict:
		refuse(codes.ProbeNeedsCertificate, "would always fail, because the kubelet has no certificate for strict mTLS", useExec)
	case target.Protocol == proxyconfig.GRPC || target.Protocol == proxyconfig.H2C:
		refuse(codes.ProbeUnsupported, "uses gRPC or HTTP/2, which the proxy passes on for no caller", "serve HTTP/1 on that port")
	case isPostStart && !c.native:
		refuse(codes.ProbeUnsupported, "goes through the proxy, which as an ordinary container starts later", useExec)
	case target.Protocol == proxyconfig.HTTP && c.needsToken(target.Path):
		fix := openPathFix
		if call.IsHook() {
			// Opening a hook's path would let any caller drain the app.
			fix = useExec
		}
		refuse(codes.ProbeNeedsToken, fmt.Sprintf("has no token, so the proxy would reject %.60q", withoutQuery(target.Path)), fix)
	}
}

// refuseScrapes is for upstream's proxy, which cannot open a path to Istio's agent alone.
func (c *checker) refuseScrapes() {
	for _, scrape := range c.existing.mesh.Agent().Scrapes {
		subject := fmt.Sprintf("Istio's scrape of %.60q on port %d", scrape.Path, scrape.Port)
		switch {
		case !c.blocksKubelet(scrape.Port) || c.isReserved(scrape.Port):
		case scrape.Port == c.app.number() && c.needsToken(scrape.Path):
			c.notices.Refuse(notice.Notice{
				Code:  codes.ProbeNeedsToken,
				Cause: subject + " has no token, so the proxy would reject it",
				Fix:   useBuiltinFix + ", or " + openPathFix,
			})
		case scrape.Port != c.app.number() && c.capture == config.CaptureIptables:
			c.notices.Refuse(notice.Notice{
				Code:  codes.ProbePortClosed,
				Cause: subject + " would find that port closed",
				Fix:   useBuiltinFix + "; or, if anyone may call that port, " + excludeFix,
			})
		}
	}
}

const openPathFix = "add the path to annotation " + names.BypassPathsAnnotation + " if anyone may call it"

// needsToken judges a GET of a path, which may have a query.
func (c *checker) needsToken(target string) bool {
	urlPath := withoutQuery(target)
	bypass := c.settings.BypassPaths.Value
	if c.isBuiltin() {
		return !c.settings.Config.Auth.OpenPaths.Match(urlPath) && !bypass.Match(urlPath)
	}
	// Upstream's proxy cleans the path first, and reads ** as *.
	return !slices.ContainsFunc(slices.Concat(authBridgeOpenPaths, bypass), func(pattern string) bool {
		matched, _ := path.Match(pattern, path.Join("/", urlPath))
		return matched
	})
}

func withoutQuery(target string) string {
	urlPath, _, _ := strings.Cut(target, "?")
	return urlPath
}

// localURL finds the port and the path in a command such as curl localhost:8000/health, or grpc_health_probe -addr=:8000.
var localURL = regexp.MustCompile(`(?:localhost|127\.0\.0\.1|[= ]):(\d+)(/[^\s'";|&)]*)?`)

// refuseCommandsToTakenPort is for exec probes and hooks, which under capture: port find the proxy where the app was.
func (c *checker) refuseCommandsToTakenPort() {
	for container := range c.servingContainers() {
		for _, call := range container.Calls() {
			if call.Exec != nil && c.callsTakenPort(call.Exec.Command) {
				subject := kubeletCall{Call: call, container: container}
				c.notices.Refuse(notice.Notice{
					Code:  codes.PortInCommand,
					Cause: fmt.Sprintf("%s calls port %d without a token, and the proxy takes that port", subject, c.app.number()),
					Fix:   fmt.Sprintf("call port %d, or %s", names.MovedAppPort, useIptablesFix),
				})
			}
		}
	}
}

// callsTakenPort passes over a call that needs no token.
func (c *checker) callsTakenPort(command []string) bool {
	return slices.ContainsFunc(localURL.FindAllStringSubmatch(strings.Join(command, " "), -1), func(match []string) bool {
		port, target := match[1], match[2]
		return port == fmt.Sprint(c.app.number()) && c.needsToken(target)
	})
}

// checkTLS finds a port whose callers the proxy cannot serve. Only the kubelet needs one for health or metrics.
func (c *checker) checkTLS() {
	var plain int
	var reasons []notice.Notice
	for _, port := range c.portsForCallers() {
		index := slices.IndexFunc(c.calls, func(call kubeletCall) bool {
			return call.usesTLS() && call.target.Port == port.ContainerPort
		})
		if index < 0 {
			plain++
			continue
		}
		reasons = append(reasons, notice.Notice{
			Code: codes.AppServesTLS,
			Cause: fmt.Sprintf("%s shows that port %d serves TLS, and the proxy speaks only plain HTTP, so no caller could use that port",
				c.calls[index], port.ContainerPort),
			Fix: "serve plain HTTP to callers; if only the kubelet uses that port, name it health; " +
				"if it checks its own callers, " + excludeFix,
		})
	}
	for _, reason := range reasons {
		c.report(plain == 0, reason)
	}
}

// portsForCallers are the protected ports that are not just for health or metrics.
func (c *checker) portsForCallers() []corev1.ContainerPort {
	if !c.protectsEveryPort() {
		return c.protected
	}
	return slices.DeleteFunc(slices.Clone(c.protected), isSidePort)
}

// refuseLongCalls keeps the proxy's variable under the 128 KiB that Linux allows, with room for the ports.
func (c *checker) refuseLongCalls() {
	const limit = 64 << 10
	size := 0
	for _, call := range c.calls {
		size += len(call.relayPath) + len(call.target.Encode())
	}
	for _, scrape := range c.protectedScrapes() {
		size += len(patch.Marshal(scrape))
	}
	if size > limit {
		c.notices.Refuse(notice.Notice{
			Code:  codes.OverLimit,
			Cause: fmt.Sprintf("the Pod's probes and hooks take %d bytes, and the webhook's limit is 64 KiB", size),
			Fix:   "shorten their paths and headers",
		})
	}
}
