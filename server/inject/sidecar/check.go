package sidecar

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

// checker judges one Pod against its plan.
type checker struct {
	*Plan
	notices *notice.List
	// reserved is the plan's reservedPorts.
	reserved []corev1.ContainerPort
}

const withoutProxyFix = "label the Pod " + names.ProxyLabel + `: "false" to run it without the proxy`

// Check refuses a Pod in which the planned sidecars could not work, and warns about one that will surprise.
// It is for a Pod that gets the proxy, and does not edit it.
func (p *Plan) Check(notices *notice.List) {
	c := &checker{Plan: p, notices: notices, reserved: p.reservedPorts()}
	if len(p.existing.retired) > 0 {
		// Their ports and names would add refusals that only distract.
		c.refuseRetiredSidecars()
		return
	}

	c.refuseWindows()
	c.refuseHostNetwork()
	c.refuseUnsupportedSettings()
	c.refuseWithoutSPIRE()
	c.refuseAppPortOfTheProxy()
	for container := range p.pod.AllContainers() {
		if container.Origin != patch.FromAuthBridge {
			c.refuseTakenName(container)
			c.checkPorts(container)
			c.checkCalls(container)
		}
	}
	c.checkVolumes()
	c.warnAboutNeighbours()
	c.warnIfNoAppPort()
	c.warnAboutIgnoredSettings()
	c.warnIfNeverCompletes()

	if p.movesApp() {
		c.warnIfPortIsInCommand()
		c.warnIfListenAddressIsReplaced()
	}
	if p.hasCredentials {
		c.refuseReadOnlySharedData()
		c.warnAboutOperatorAccount()
	}
	if p.exchangesTokens() {
		for container := range p.pod.AppContainers() {
			c.warnAboutOwnProxySettings(container)
		}
	}
}

const otherInjectorFix = "if the platform's operator injected it, turn that injector off, as helm kagenti doctor shows"

func (c *checker) refuseRetiredSidecars() {
	c.notices.Refuse(notice.Notice{
		Code: names.RetiredSidecars,
		Cause: "the Pod brings " + strings.Join(c.existing.retired, ", ") + ", from the retired classic profile " +
			"or from another injector, and the proxy cannot protect the app beside that",
		Fix: "remove each such container from the Pod template; " + otherInjectorFix,
	})
}

// refuseTakenName is for a container that is not one of our sidecars.
func (c *checker) refuseTakenName(container *patch.Container) {
	isNamesake := func(planned patch.EncodedContainer) bool { return planned.Name == container.Name }
	if slices.ContainsFunc(c.containers, isNamesake) {
		c.notices.Refuse(notice.Notice{
			Code:  names.ContainerNameConflict,
			Cause: fmt.Sprintf("container %q has the name of one of our sidecars but is not one", container.Name),
			Fix:   "rename that container; " + otherInjectorFix,
		})
	}
}

func (c *checker) refuseWindows() {
	if runsOnWindows(c.pod) {
		c.notices.Refuse(notice.Notice{
			Code:  names.WindowsPod,
			Cause: "the Pod runs on Windows, and the sidecars are Linux images",
			Fix:   "run it on Linux, or label it " + names.InjectLabel + ": disabled",
		})
	}
}

func runsOnWindows(pod *patch.Builder) bool {
	for container := range pod.AllContainers() {
		if container.SecurityContext.HostProcess() {
			return true
		}
	}
	return pod.Spec.OS.Name == corev1.Windows ||
		pod.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) ||
		pod.Spec.SecurityContext.HostProcess()
}

func (c *checker) refuseHostNetwork() {
	if !c.pod.Spec.HostNetwork {
		return
	}
	consequence := "anything on its node could reach the app, and act as it through the proxy"
	if c.capture == config.CaptureIptables {
		consequence = names.RedirectContainer + " would rewrite the node's firewall"
	}
	c.notices.Refuse(notice.Notice{
		Code:  names.HostNetwork,
		Cause: "the Pod uses hostNetwork, so " + consequence,
		Fix:   "remove hostNetwork, or " + withoutProxyFix,
	})
}

// refuseWithoutSPIRE is for a Pod that may not use SPIRE. Permissive mTLS can do without; the other two cannot.
func (c *checker) refuseWithoutSPIRE() {
	if c.settings.SPIREAllowed.Value {
		return
	}
	var needsIt string
	switch {
	case c.settings.Config.Auth.MTLS == config.MTLSStrict:
		needsIt = "defaults.auth.mtls is strict"
	case usesSPIFFEIdentity(c.settings):
		needsIt = "defaults.auth.identity is spiffe"
	default:
		return
	}
	c.notices.Refuse(notice.Notice{
		Code:  names.SPIRERequired,
		Cause: needsIt + ", which needs SPIRE, and a label turns SPIRE off for the Pod",
		Fix:   "remove labels " + names.SPIRELabel + " and " + names.SpiffeHelperLabel,
	})
}

// warnAboutIgnoredSettings covers what the Pod asks for and will not get.
func (c *checker) warnAboutIgnoredSettings() {
	podKeys := c.settings.Keys
	if value, label := podKeys.Label(names.RegistrationLabel); value == "true" {
		warning := c.ignored("label " + label)
		if !c.hasCredentials {
			warning.Cause += ", so the Pod registers no client and exchanges no tokens"
			warning.Fix += "; for credentials, name a Secret in annotation " + names.CredentialsAnnotation +
				", or set defaults.auth.operatorCredentials"
		}
		c.notices.Warn(warning)
	}
	if value, label := podKeys.Label(names.SpiffeHelperLabel); value == "true" && !asksForSPIRE(c.settings) {
		c.notices.Warn(notice.Notice{
			Code:  names.SettingIgnored,
			Cause: "label " + label + " has no effect, because SPIRE is used only for mTLS or to exchange tokens",
			Fix:   "remove it, or use the proxy-sidecar profile with defaults.auth.mtls or defaults.auth.identity",
		})
	}
	if value, annotation := podKeys.Annotation(names.OutboundPortsAnnotation); value != "" {
		c.notices.Warn(c.ignored("annotation " + annotation))
	}
	mayBeOurs := c.existing.proxy != nil && !c.isBuiltin()
	if _, brought := c.pod.Metadata.Annotations[names.ProxyConfigAnnotation]; brought && !mayBeOurs {
		c.notices.Warn(notice.Notice{
			Code:  names.SettingIgnored,
			Cause: "annotation " + names.ProxyConfigAnnotation + " has no effect, because the webhook configures the proxy",
			Fix:   "remove it, and configure the proxy under defaults.auth",
		})
	}
	if !c.hasCredentials && len(c.settings.Config.Auth.Routes) > 0 {
		c.notices.Warn(notice.Notice{
			Code:  names.NoCredentials,
			Cause: "the proxy has no client credentials, so it checks tokens but exchanges none for defaults.auth.routes",
			Fix: "none if the app calls no routed host; otherwise name a Secret in annotation " +
				names.CredentialsAnnotation,
		})
	}
}

func (c *checker) ignored(setting string) notice.Notice {
	return notice.Notice{
		Code:  names.SettingIgnored,
		Cause: setting + " has no effect in the " + c.profile + " profile",
		Fix:   "remove it",
	}
}

// warnIfNeverCompletes is for a Pod that is meant to end, such as that of a Job.
func (c *checker) warnIfNeverCompletes() {
	if isMeantToEnd(c.pod) && !c.native {
		c.notices.Warn(notice.Notice{
			Code:  names.NeverCompletes,
			Cause: "ordinary sidecars keep running after the app ends, so the Pod never completes",
			Fix:   "annotate the Pod " + names.NativeAnnotation + `: "true"`,
		})
	}
}

func isMeantToEnd(pod *patch.Builder) bool {
	policy := pod.Spec.RestartPolicy
	return policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure
}

// describe names a container, and says so when it is not in the Pod's own manifest.
func describe(container *patch.Container) string {
	if container.Origin == patch.FromAddon {
		return fmt.Sprintf("add-on container %.63q", container.Name)
	}
	return fmt.Sprintf("container %.63q", container.Name)
}
