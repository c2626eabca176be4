package inject

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

const withoutProxy = "label the Pod " + labelProxy + `: "false" to run it without the proxy`

// refuseUnfit finds what in the Pod itself would keep AuthBridge from working.
func (in *Injector) refuseUnfit(d *draft, p plan, wanted *rendering, notes *notices) {
	if runsOnWindows(d) {
		notes.refuse(codeWindowsPod, "run it on Linux, or label it "+labelInject+": disabled",
			"the Pod runs on Windows, and the AuthBridge sidecars are Linux images")
	}
	if p.proxy && d.spec.HostNetwork {
		notes.refuse(codeHostNetwork, "remove hostNetwork, or "+withoutProxy,
			"the Pod uses hostNetwork, so proxy-init would rewrite the node's iptables")
	}
	for c := range d.all() {
		if c.sidecar != notOurs {
			continue
		}
		// Both of the proxy's names are taken with either form, so that neither can be faked.
		id := sidecarID(slices.Index(sidecarNames[:], c.Name))
		if wanted.has(id) || p.proxy && (id == envoyProxy || id == authbridge) {
			notes.refuse(codeContainerNameConflict, "rename that container",
				"container %q has the name of an AuthBridge sidecar but is not one", c.Name)
		}
		if p.proxy {
			in.refuseProxyClashes(d, c, notes)
		}
	}
}

func runsOnWindows(d *draft) bool {
	for c := range d.all() {
		if c.SecurityContext.hostProcess() {
			return true
		}
	}
	return d.spec.OS.Name == corev1.Windows || d.spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) ||
		d.spec.SecurityContext.hostProcess()
}

func (in *Injector) refuseProxyClashes(d *draft, c *container, notes *notices) {
	proxy := &in.config.Proxy
	uid, set := c.SecurityContext.user()
	if !set {
		uid, set = d.spec.SecurityContext.user()
	}
	if set && uid == proxy.UID {
		notes.refuse(codeProxyUID, "set its runAsUser to anything but "+strconv.FormatInt(uid, 10),
			"%s runs as the proxy's UID %d, so its traffic would skip the proxy", c.title(), uid)
	}
	if c.runsOnce() {
		return
	}
	for _, port := range c.Ports {
		if port.Protocol != "" && port.Protocol != corev1.ProtocolTCP {
			continue
		}
		for _, taken := range proxy.ports() {
			if port.ContainerPort == taken.ContainerPort {
				notes.refuse(codePortConflict, "move the container to another port, or "+withoutProxy,
					"%s uses TCP port %d, which the proxy binds as %s", c.title(), port.ContainerPort, taken.Name)
			}
		}
	}
}

// title says so when the container is not in the Pod's own manifest.
func (c *container) title() string {
	if c.fromAddon {
		return "add-on container " + strconv.Quote(c.Name)
	}
	return "container " + strconv.Quote(c.Name)
}
