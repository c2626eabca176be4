// Package sidecar knows the proxy of each profile: its containers, volumes and configuration,
// how to recognise it in a Pod, what makes a Pod unfit for it, and what it needs in the cluster.
package sidecar

import (
	"crypto/sha256"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Plan is the sidecars that one Pod is to have.
type Plan struct {
	form
	pod      *patch.Builder
	settings *settings.Settings
	existing Existing
	// app is empty if the proxy protects every port.
	app appPort
	// excluded are the ports that need no token.
	excluded parse.Ports
	// reserved are the ports that the app cannot use for itself. The name of each says why.
	reserved []corev1.ContainerPort
	// protected and calls come from ReadContainers.
	protected []corev1.ContainerPort
	calls     []kubeletCall
	// changedProbers is nil until a probe that goes through Istio's agent has changed.
	changedProbers map[string]corev1.Probe
	// rendering is empty for a Pod that does not get the proxy.
	rendering

	// Fingerprint changes when a new Pod would get other containers, or another configuration for its proxy.
	// It leaves out what Apply takes from the Pod's spec, since a mesh makes that differ from the workload's template.
	Fingerprint []byte
}

// form is what the containers and the proxy's configuration depend on, besides the settings.
type form struct {
	// profile says whose proxy it is.
	profile    string
	capture    config.Capture
	native     bool
	healthPort int32
	// inboundPort is where the redirect sends the app's requests.
	inboundPort int32
	// outboundPort is where the app sends its own calls, if hasOutbound is set.
	outboundPort int32
	// appPort is that of a proxy that protects only one. Its number is 0 if there is none.
	appPort        corev1.ContainerPort
	hasCredentials bool
	// hasOutbound says whether the app's own calls go through the proxy.
	hasOutbound bool
	usesSPIRE   bool
	// namesUID is set when the proxy would inherit root from the Pod.
	// Otherwise it names no user, since OpenShift assigns its own.
	namesUID bool
}

// NewPlan decides which sidecars the Pod is to have. It does not edit the Pod.
func NewPlan(pod *patch.Builder, existing Existing, s *settings.Settings, cache *Cache) *Plan {
	plan := &Plan{pod: pod, settings: s, existing: existing}
	plan.app = plan.findAppPort()
	plan.excluded = plan.findExcludedPorts()
	wanted := form{
		profile:        s.Config.Profile,
		healthPort:     names.AuthBridgeHealthPort,
		inboundPort:    s.Config.Proxy.InboundProxyPort,
		outboundPort:   s.Config.Proxy.Port,
		capture:        s.Capture.Value,
		native:         s.Native.Value,
		appPort:        plan.app.ContainerPort,
		hasCredentials: s.HasCredentials(),
		hasOutbound:    needsOutbound(s.Config.Profile, s),
		usesSPIRE:      s.SPIREAllowed.Value && asksForSPIRE(s),
		namesUID:       pod.Spec.SecurityContext.RunsAsRoot(),
	}
	if wanted.isBuiltin() {
		wanted.healthPort = s.Config.Proxy.HealthPort
	}
	plan.form = wanted.following(existing, s)
	if wanted.protectsEveryPort() {
		wanted.appPort = corev1.ContainerPort{}
	}
	if plan.protectsEveryPort() {
		plan.app = appPort{}
		plan.appPort = corev1.ContainerPort{}
	}
	plan.reserved = plan.findReservedPorts()
	if !s.Proxy.Value {
		noContainers := sha256.Sum256(nil)
		plan.Fingerprint = noContainers[:]
		return plan
	}

	plan.rendering = *cache.render(wanted, s)
	plan.Fingerprint = append(slices.Clip(plan.hashed), plan.app.disagreement(s)...)
	if plan.form != wanted {
		plan.rendering = *cache.render(plan.form, s)
	}
	return plan
}

// following adapts the form to the sidecars that a restored Pod has, so that it never gets a mix of forms.
func (f form) following(existing Existing, s *settings.Settings) form {
	if existing.Any() {
		f.capture = config.CaptureIptables
	}
	if existing.redirect != nil {
		if port, err := parse.PortNumber(existing.redirect.Env.Value(proxyconfig.InboundPortVariable)); err == nil {
			f.inboundPort = port
		}
	}
	if existing.proxy != nil {
		f.profile = profileOf(existing.proxy.Env)
		f.healthPort = healthPortOf(existing.proxy.Env, existing.proxy.Ports, f.healthPort)
		f.usesSPIRE = f.usesSPIRE && !f.isBuiltin()
		f.hasOutbound = needsOutbound(f.profile, s)
		// An app that was told to call through the proxy still will.
		if earlier, err := proxyconfig.Decode(existing.proxy.Env.Value(proxyconfig.Variable)); err == nil && earlier.Outbound != nil {
			f.hasOutbound = true
			f.outboundPort = earlier.Outbound.Port
		}
		f.native = existing.proxy.IsInit()
		if takesPort(existing.proxy.Env) {
			f.capture = config.CapturePort
		}
	}
	return f
}

func (f form) isBuiltin() bool {
	return f.profile == names.BuiltinProfile
}

// takesAppPort reports whether the proxy listens on the app's own port.
func (f form) takesAppPort() bool {
	return f.capture == config.CapturePort && f.appPort.ContainerPort != 0
}

// Profile is that of the Pod's proxy. A restored Pod keeps its own.
func (p *Plan) Profile() string {
	return p.profile
}

// Native says whether the sidecars are native ones. The sidecars of add-ons follow it.
func (p *Plan) Native() bool {
	return p.native
}

// UsesSPIRE says whether the Pod gets an identity that follows from its ServiceAccount.
func (p *Plan) UsesSPIRE() bool {
	return p.usesSPIRE
}

// Containers names the sidecars, in start order.
func (p *Plan) Containers() []string {
	var list []string
	for i := range p.containers {
		list = append(list, p.containers[i].Name)
	}
	return list
}

// asksForSPIRE reports whether the proxy would talk to SPIRE. It needs an identity only to exchange tokens.
func asksForSPIRE(s *settings.Settings) bool {
	return usesSPIFFEIdentity(s) || s.Config.Auth.MTLS != config.MTLSDisabled
}

func usesSPIFFEIdentity(s *settings.Settings) bool {
	return s.Config.Auth.Identity == config.IdentitySPIFFE && s.HasCredentials()
}

// ReadContainers finds the ports, probes and hooks. It comes after the add-ons, which can have those too.
func (p *Plan) ReadContainers() {
	if !p.settings.Proxy.Value {
		return
	}
	p.protected = p.findProtectedPorts()
	p.calls = p.findKubeletCalls()
	p.planHooks()
}

// Apply adds what the Pod lacks of the plan, and returns how many containers that was. Check must have passed.
func (p *Plan) Apply() int {
	added := 0
	for _, container := range p.containers {
		switch existing := p.pod.Container(container.Name); {
		case existing != nil:
			p.addMissingMounts(existing, container.VolumeMounts...)
		case container.Name == names.RedirectContainer || p.native:
			p.pod.AddInitContainer(container)
			added++
		default:
			p.pod.AddContainer(container)
			added++
		}
	}
	for _, volume := range p.volumes {
		if p.ownsVolume(volume.Name) {
			p.pod.SetVolume(volume)
		} else {
			p.pod.AddMissingVolume(volume)
		}
	}
	for _, secret := range p.settings.Config.Images.PullSecrets {
		p.pod.AddMissingPullSecret(secret)
	}

	p.writeProxyConfig()
	if p.capture == config.CaptureIptables {
		p.completeRedirect(p.pod.Container(names.RedirectContainer))
	}
	if p.isBuiltin() {
		p.startBeforeNativeSidecars()
		p.describeApp()
	}
	p.probeThroughAgent()
	p.saveProbers()
	if p.movesApp() {
		p.moveApp()
	}
	if p.hasCredentials {
		p.shareCredentials()
	}
	if p.hasOutbound {
		p.useForwardProxy()
	}
	return added
}

// writeProxyConfig never keeps a configuration that the Pod arrived with, since that could turn the checks off.
func (p *Plan) writeProxyConfig() {
	if !p.isBuiltin() && p.pod.Metadata.Annotations[names.ProxyConfigAnnotation] != p.proxyConfig {
		p.pod.SetAnnotation(names.ProxyConfigAnnotation, p.proxyConfig)
	}
	proxy := p.existing.proxy
	if proxy == nil {
		return
	}
	if p.isBuiltin() {
		p.pod.SetEnv(proxy, corev1.EnvVar{Name: proxyconfig.Variable, Value: p.proxyConfig})
	}
	// The proxy may have been made for another issuer.
	for _, variable := range namespaceIssuerEnv(p.settings) {
		p.pod.AddMissingEnv(proxy, patch.EncodeVariable(variable))
	}
}

func (p *Plan) addMissingMounts(container *patch.Container, mounts ...corev1.VolumeMount) {
	for _, mount := range mounts {
		// In a container that the Pod brings, the API server has decided on the token before we see it.
		if mount.Name != names.NoTokenVolume && container.MountAt(mount.MountPath) == nil {
			p.pod.AddMount(container, mount)
		}
	}
}
