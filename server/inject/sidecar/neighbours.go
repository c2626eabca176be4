package sidecar

import (
	"fmt"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
)

// This file judges what else runs in or around the Pod: a mesh, Knative or a sandbox.

func (c *checker) checkMesh() {
	sidecar := c.existing.mesh
	if sidecar == nil {
		return
	}
	redirected := c.capture == config.CaptureIptables
	if cause, fix := sidecar.WhyUnsafe(redirected); cause != "" {
		c.refuseMesh(cause+", so requests could skip the token check", fix)
		return
	}
	if redirected {
		c.refuseUserOfMesh(*sidecar.User, sidecar.Name)
	}
	if c.startWaitsForMesh() {
		c.refuseMesh("the proxy's startup probe goes through "+sidecar.Name+"'s sidecar, which starts only after that probe has passed",
			useBuiltinFix+", or run "+sidecar.Name+"'s proxy as a native sidecar")
	}
}

func (c *checker) refuseMesh(cause, fix string) {
	c.notices.Refuse(notice.Notice{Code: codes.MeshUnsupported, Cause: cause, Fix: fix})
}

// refuseUserOfMesh is needed because the redirect takes whatever that user sends for a delivery.
func (c *checker) refuseUserOfMesh(user int64, meshName string) {
	asMesh := fmt.Sprintf("as user %d, as %s's proxy does", user, meshName)
	if c.proxyUser() == user {
		c.refuseMesh("the proxy would run "+asMesh+", so its calls to the app would come back to it",
			"set another runAsUser in the Pod's securityContext")
		return
	}
	podUser := c.pod.Spec.SecurityContext.UserOr(nil)
	for container := range c.servingContainers() {
		if ptr.Equal(container.SecurityContext.UserOr(podUser), &user) {
			c.refuseMesh(describe(container)+" runs "+asMesh+", so its calls within the Pod would need a token",
				"give that container another runAsUser")
		}
	}
}

// proxyUser is the ID as which our proxy runs, as far as the Pod's spec shows.
func (c *checker) proxyUser() int64 {
	user := new(c.imageUID())
	if !c.namesUID {
		user = c.pod.Spec.SecurityContext.UserOr(user)
	}
	if proxy := c.existing.proxy; proxy != nil {
		user = proxy.SecurityContext.UserOr(user)
	}
	return *user
}

// startWaitsForMesh is for upstream's proxy, which holds the Pod's start until it is ready.
func (c *checker) startWaitsForMesh() bool {
	if c.isBuiltin() || !c.native || c.existing.mesh.Proxy.IsInit() {
		return false
	}
	if c.capture == config.CapturePort {
		return true
	}
	// The redirect keeps the mesh off the health port, but Istio takes our probes if it injects after us.
	proxy := c.existing.proxy
	if proxy == nil || proxy.StartupProbe == nil || proxy.StartupProbe.HTTPGet == nil {
		return false
	}
	_, isTaken := c.existing.mesh.Agent().Probers[proxy.StartupProbe.HTTPGet.Path]
	return isTaken
}

const knativeGroup = "serving.knative.dev"

// refuseKnative looks at the workload too, since a Knative Service's template does not show what its Pods will get.
func (c *checker) refuseKnative() (refused bool) {
	if c.pod.Metadata.Labels[knativeGroup+"/revision"] == "" && !c.workload.IsIn(knativeGroup) {
		return false
	}
	c.notices.Refuse(notice.Notice{
		Code:  codes.KnativePod,
		Cause: "the Pod is Knative's, whose activator and autoscaler call it without a token, so it would never get traffic",
		Fix:   "run the agent as a Deployment, or " + withoutProxyFix,
	})
	return true
}

// warnAboutSandbox goes by the name of the RuntimeClass, which is all that we can see of a sandbox.
func (c *checker) warnAboutSandbox() {
	class := c.pod.Spec.RuntimeClassName
	isGVisor := strings.Contains(class, "gvisor") || strings.Contains(class, "runsc")
	if isGVisor && c.capture == config.CaptureIptables {
		c.notices.Warn(notice.Notice{
			Code: codes.SandboxLacksIptables,
			Cause: fmt.Sprintf("RuntimeClass %.63q is gVisor, which has only part of nftables, "+
				"so proxy-init will probably fail", class),
			Fix: "annotate the Pod " + names.CaptureAnnotation + ": port",
		})
	}
}
