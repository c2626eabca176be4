package sidecar

import (
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// checker judges one Pod against its plan.
type checker struct {
	*Plan
	workload owner.Workload
	notices  *notice.List
}

// Fixes that several messages give.
const (
	withoutProxyFix = "label the Pod " + names.ProxyLabel + `: "false" to run it without the proxy`
	useBuiltinFix   = "use the " + names.BuiltinProfile + " profile"
	useIptablesFix  = "annotate the Pod " + names.CaptureAnnotation + ": iptables"
	useNativeFix    = "annotate the Pod " + names.NativeAnnotation + `: "true"`
)

// Check refuses a Pod in which the planned sidecars could not work, and warns about one that will surprise.
// It is for a Pod that gets the proxy, and does not edit it.
func (p *Plan) Check(workload owner.Workload, notices *notice.List) {
	c := &checker{Plan: p, workload: workload, notices: notices}
	// The ports and names of these would add refusals that only distract.
	if c.refuseRetiredSidecars() || c.refuseKnative() {
		return
	}

	c.refuseWindows()
	c.refuseHostNetwork()
	c.refuseUnsupportedSettings()
	c.refuseWithoutSPIRE()
	if c.refuseTakenNames() {
		return
	}
	c.checkMesh()
	c.checkPorts()
	c.checkCalls()
	c.checkVolumes()
	c.checkRoutes()
	c.settings.WarnAboutRulesForOtherIssuer(notices)
	c.warnAboutSandbox()
	c.warnAboutIgnoredSettings()
	c.checkCompletion()

	if p.movesApp() {
		c.checkListenArguments()
		c.refuseCommandsToTakenPort()
		c.warnIfListenAddressIsReplaced()
	}
	if p.hasCredentials {
		c.refuseReadOnlySharedData()
		c.warnAboutOperatorAccount()
	}
	if p.hasOutbound && !p.isBuiltin() {
		for container := range p.pod.AppContainers() {
			c.warnAboutOwnProxySettings(container)
		}
	}
}

// report refuses a Pod that is certain to break or to be open, and warns any other.
func (c *checker) report(isCertain bool, reason notice.Notice) {
	if isCertain {
		c.notices.Refuse(reason)
	} else {
		c.notices.Warn(reason)
	}
}

const otherInjectorFix = "if the platform's operator injected it, turn that injector off, as helm kagenti doctor shows"

func (c *checker) refuseRetiredSidecars() (refused bool) {
	retired := c.existing.retired
	// Such a script knows one port, and of the meshes only Istio.
	needsMore := c.isBuiltin() || c.existing.mesh != nil && c.existing.mesh.Mesh != mesh.Istio
	if c.existing.hasScriptedRedirect() && needsMore {
		retired = append(slices.Clip(retired), names.RedirectContainer)
	}
	if len(retired) == 0 {
		return false
	}
	c.notices.Refuse(notice.Notice{
		Code: codes.RetiredSidecars,
		Cause: "the Pod brings " + strings.Join(retired, ", ") + ", from an earlier release " +
			"or from another injector, and the proxy cannot protect the app beside that",
		Fix: "remove each such container from the Pod template; " + otherInjectorFix,
	})
	return true
}

func (c *checker) refuseTakenNames() (refused bool) {
	for _, planned := range c.containers {
		if container := c.pod.Container(planned.Name); container != nil && container.Origin != patch.FromAuthBridge {
			c.notices.Refuse(notice.Notice{
				Code:  codes.ContainerNameConflict,
				Cause: fmt.Sprintf("container %q has the name of one of our sidecars but is not one", container.Name),
				Fix:   "rename that container; " + otherInjectorFix,
			})
			refused = true
		}
	}
	return refused
}

func (c *checker) refuseWindows() {
	if runsOnWindows(c.pod) {
		c.notices.Refuse(notice.Notice{
			Code:  codes.WindowsPod,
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
		Code:  codes.HostNetwork,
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
		Code:  codes.SPIRERequired,
		Cause: needsIt + ", which needs SPIRE, and a label turns SPIRE off for the Pod",
		Fix:   "remove labels " + names.SPIRELabel + " and " + names.SpiffeHelperLabel,
	})
}

// warnAboutIgnoredSettings covers what the Pod asks for and will not get.
func (c *checker) warnAboutIgnoredSettings() {
	podKeys := c.settings.Keys
	if value, label := podKeys.Label(names.RegistrationLabel); value == "true" {
		warning := c.ignored("label " + label)
		if !c.settings.CanLogIn() {
			warning.Cause += ", so the Pod registers no client and exchanges no tokens"
			warning.Fix += "; for credentials, name a Secret in annotation " + names.CredentialsAnnotation +
				", or set defaults.auth.operatorCredentials"
		}
		c.notices.Warn(warning)
	}
	if value, label := podKeys.Label(names.SpiffeHelperLabel); value == "true" && !asksForSPIRE(c.settings) {
		c.notices.Warn(notice.Notice{
			Code:  codes.SettingIgnored,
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
			Code:  codes.SettingIgnored,
			Cause: "annotation " + names.ProxyConfigAnnotation + " has no effect, because the webhook configures the proxy",
			Fix:   "remove it, and configure the proxy under defaults.auth",
		})
	}
}

func (c *checker) ignored(setting string) notice.Notice {
	return notice.Notice{
		Code:  codes.SettingIgnored,
		Cause: setting + " has no effect in the " + c.profile + " profile",
		Fix:   "remove it",
	}
}

// checkCompletion is for a Pod that is meant to end. Another controller than a Job's may stop the sidecars itself.
func (c *checker) checkCompletion() {
	if isMeantToEnd(c.pod) && !c.native {
		c.report(c.workload.IsIn(batchv1.GroupName), notice.Notice{
			Code:  codes.NeverCompletes,
			Cause: "ordinary sidecars keep running after the app ends, so the Pod never completes",
			Fix:   useNativeFix,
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

// refuseUnsupportedSettings is for those that the Pod's proxy cannot honour, and that config.Parse cannot see.
func (c *checker) refuseUnsupportedSettings() {
	c.refuseUnsupportedAuth()
	if !c.isBuiltin() {
		c.refuseBypassOfEverything()
		return
	}
	c.refuseBypassOfNothing()
	c.refuseSmallMemoryLimit()
	c.refuseLongConfig()
}

// refuseUnsupportedAuth is for what an AgentRuntime sets, and for a restored Pod whose proxy is of another profile.
// Either would let in callers that should be kept out.
func (c *checker) refuseUnsupportedAuth() {
	s := c.settings
	subject := "the Pod gets"
	fix := "remove that field, or give the workload the other profile in defaults.overrides"
	if c.profile != s.Config.Profile {
		subject = "the Pod brings"
		fix = "create the Pod from its manifest without the sidecars, or give it that profile in defaults.overrides"
	}
	refuse := func(reason, setting string) {
		c.notices.Refuse(notice.Notice{
			Code:  codes.SettingUnsupported,
			Cause: fmt.Sprintf("%s the proxy of the %s profile, which %s, so it cannot honour %s", subject, c.profile, reason, setting),
			Fix:   fix,
		})
	}

	for _, setting := range s.Auth.UnsupportedBy(c.profile) {
		refuse(setting.Reason, s.DescribeAuthKey(setting.Key))
	}
	if !c.isBuiltin() && s.TrustsCluster() {
		refuse("cannot take the cluster as its issuer", "defaults.auth.issuer")
	}
	if !c.isBuiltin() && slices.ContainsFunc(s.RuntimeRoutes, config.NeedsBuiltin) {
		refuse("has no routes with tls, hostRegex or several audiences", "auth.outbound of AgentRuntime "+s.Runtime)
	}
}

// refuseBypassOfEverything is for the one pattern with which upstream's proxy does not start.
func (c *checker) refuseBypassOfEverything() {
	if slices.Contains(c.settings.BypassPaths.Value, "/*") {
		_, annotation := c.settings.Keys.Annotation(names.BypassPathsAnnotation)
		c.notices.Refuse(notice.Notice{
			Code:  codes.InvalidAnnotation,
			Cause: "annotation " + annotation + ` lists "/*", which the proxy rejects`,
			Fix:   "list the paths that need no token, or " + withoutProxyFix,
		})
	}
}

func (c *checker) refuseBypassOfNothing() {
	for _, pattern := range c.settings.BypassPaths.Value {
		if err := parse.CheckCanonical(pattern); err != nil {
			_, annotation := c.settings.Keys.Annotation(names.BypassPathsAnnotation)
			c.notices.Refuse(notice.Notice{
				Code:  codes.SettingUnsupported,
				Cause: fmt.Sprintf("in annotation %s, %v", annotation, err),
				Fix:   "remove that path, and serve what needs no token under a plain one",
			})
		}
	}
}

// refuseSmallMemoryLimit is for a limit from an annotation, or one that a Guaranteed Pod takes from the request.
func (c *checker) refuseSmallMemoryLimit() {
	if !c.settings.AnnotatesResources() && !c.settings.KeepsGuaranteed() {
		return
	}
	resources := c.settings.Resources(names.ProxyContainer)
	if c.existing.proxy != nil {
		resources, _ = c.settings.ResourcesSetByPod(names.ProxyContainer)
	}
	if err := config.CheckBuiltinMemory(resources); err != nil {
		c.notices.Refuse(notice.Notice{
			Code:  codes.SettingUnsupported,
			Cause: fmt.Sprintf("container %q would not start, because %v", names.ProxyContainer, err),
			Fix:   "raise it in annotation " + names.Prefix + names.ProxyContainer + "-memory-limit",
		})
	}
}

// maxConfigSize is what Linux allows for NAME=VALUE and its closing zero, less the name.
const maxConfigSize = 128<<10 - len(proxyconfig.Variable) - 2

func (c *checker) refuseLongConfig() {
	if size := len(c.proxyConfig); size > maxConfigSize {
		c.notices.Refuse(notice.Notice{
			Code: codes.OverLimit,
			Cause: fmt.Sprintf("the proxy's configuration has %d bytes, and Linux starts no program with a variable over 128 KiB",
				size),
			Fix: "shorten the AgentRuntime's auth, the values under defaults.auth, or annotation " + names.BypassPathsAnnotation,
		})
	}
}
