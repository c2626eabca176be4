package sidecar

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// rendering is what the Pods of one workload get. They share it, so it is never modified.
type rendering struct {
	// containers are in start order.
	containers  []patch.EncodedContainer
	volumes     []patch.EncodedVolume
	proxyConfig string
	// hashed is what a Pod's revision covers of the rendering.
	hashed []byte
}

func (f form) render(s *settings.Settings) *rendering {
	rendered := &rendering{}
	var proxy corev1.Container
	if f.isBuiltin() {
		rendered.proxyConfig = f.builtinConfig(s).Encode()
		proxy = f.builtinProxy(s, rendered.proxyConfig)
	} else {
		rendered.proxyConfig = f.authBridgeConfig(s)
		proxy = f.authBridgeProxy(s)
	}
	containers := []corev1.Container{proxy}
	if f.capture == config.CaptureIptables {
		containers = slices.Insert(containers, 0, f.redirect(s))
	}

	digest := sha256.New()
	for _, container := range containers {
		encoded := f.encode(container, s)
		rendered.containers = append(rendered.containers, encoded)
		digest.Write(encoded.JSON)
	}
	for _, volume := range f.proxyVolumes(s) {
		rendered.volumes = append(rendered.volumes, patch.EncodeVolume(volume))
	}
	digest.Write([]byte(rendered.proxyConfig))
	digest.Write([]byte(strings.Join(s.Config.Images.PullSecrets, ",")))
	rendered.hashed = digest.Sum(nil)
	return rendered
}

// encode gives one of our containers its image and resources.
func (f form) encode(container corev1.Container, s *settings.Settings) patch.EncodedContainer {
	container.Image = s.Config.SidecarIn(f.profile, container.Name).Image
	container.ImagePullPolicy = s.Config.Images.PullPolicy
	container.Resources = s.Resources(container.Name)
	container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	return patch.EncodeContainer(container, patch.FromAuthBridge, rank(container.Name))
}

// Together these bound a Cache to 4 MiB of text. A usual rendering has about 6 KB.
const (
	cachedRenderings  = 256
	maxCachedByteSize = 16 << 10
)

// Cache holds renderings, since making one adds a third to an admission. It is safe for concurrent use.
type Cache struct {
	renderings *lru.Cache // cacheKey -> *rendering
}

// cacheKey is all that a rendering depends on, for a Pod that has no annotation for the sidecars' resources.
type cacheKey struct {
	form
	config          *config.Config
	namespace       string
	audience        string
	runtimeAuth     string
	secret          string
	excludedPorts   string
	bypassPaths     string
	keepsGuaranteed bool
}

// NewCache returns an empty Cache.
func NewCache() *Cache {
	return &Cache{renderings: lru.New(cachedRenderings)}
}

func (c *Cache) render(f form, s *settings.Settings) *rendering {
	if s.AnnotatesResources() {
		return f.render(s)
	}
	key := cacheKey{
		form:            f,
		config:          s.Config,
		namespace:       s.Namespace,
		audience:        s.Audience,
		runtimeAuth:     s.EncodedRuntimeAuth,
		secret:          s.CredentialsSecret.Value,
		excludedPorts:   s.ExcludedPorts.Value.String(),
		bypassPaths:     s.BypassPaths.Value.String(),
		keepsGuaranteed: s.KeepsGuaranteed(),
	}
	if cached, found := c.renderings.Get(key); found {
		return cached.(*rendering)
	}

	rendered := f.render(s)
	// Nothing has validated the Pod yet, so the text that comes from it can be long.
	size := f.appPort.Size() + len(key.audience) + len(key.excludedPorts) + len(key.bypassPaths)
	size += len(key.runtimeAuth) + len(rendered.proxyConfig)
	for i := range rendered.containers {
		size += len(rendered.containers[i].JSON)
	}
	if size <= maxCachedByteSize {
		c.renderings.Add(key, rendered)
	}
	return rendered
}

// portCaptureEnv marks a proxy that needs no redirect. Only the engine and the guard read it.
const portCaptureEnv = "KAGENTI_PORT_CAPTURE"

// rank orders the sidecars after the Pod's own containers, whose rank is 0.
func rank(container string) int {
	return slices.Index(names.Containers, container) + 1
}

// alwaysOpen are the TCP ports that the redirect leaves open, besides the proxy's inbound port.
func (f form) alwaysOpen() parse.Ports {
	return parse.Ports{parse.Port(uint16(f.healthPort)), parse.Port(mesh.AmbientPort)}
}

// redirect sends the app's ports to the proxy, and closes the others. Plan.completeRedirect adds to its variables.
func (f form) redirect(s *settings.Settings) corev1.Container {
	var env []corev1.EnvVar
	if f.appPort.ContainerPort != 0 {
		env = append(env, patch.Literal(proxyconfig.AppPortVariable, fmt.Sprint(f.appPort.ContainerPort)))
	}
	env = append(env, patch.Literal(proxyconfig.InboundPortVariable, fmt.Sprint(f.inboundPort)))
	env = append(env, patch.Literal(proxyconfig.OpenPortsVariable, f.alwaysOpen().String()))
	env = append(env, patch.Literal(proxyconfig.HealthPortVariable, fmt.Sprint(f.healthPort)))
	if excluded := s.ExcludedPorts.Value; len(excluded) > 0 {
		env = append(env, patch.Literal(proxyconfig.ExcludedPortsVariable, excluded.String()))
	}

	// This is the least that can change the Pod's firewall: root, with one capability.
	context := restrictedContext()
	context.RunAsUser = new(int64(0))
	context.RunAsGroup = new(int64(0))
	context.RunAsNonRoot = new(false)
	context.Capabilities.Add = []corev1.Capability{"NET_ADMIN"}

	return corev1.Container{
		Name:            names.RedirectContainer,
		Command:         []string{proxyconfig.Program, proxyconfig.RedirectCommand},
		Env:             env,
		VolumeMounts:    []corev1.VolumeMount{noTokenMount},
		SecurityContext: context,
	}
}

// completeRedirect gives the redirect what follows from the Pod's other containers, to which later webhooks can add.
func (p *Plan) completeRedirect(redirect *patch.Container) {
	set := func(name, value string) { p.pod.SetEnv(redirect, patch.Literal(name, value)) }

	appPorts := numbersOf(p.protected).String()
	if p.protectsEveryPort() && appPorts != redirect.Env.Value(proxyconfig.AppPortVariable) {
		set(proxyconfig.AppPortVariable, appPorts)
	}

	var kept parse.Ports
	if p.existing.proxy != nil {
		kept, _ = parse.PortList(redirect.Env.Value(proxyconfig.OpenPortsVariable))
	} else {
		// A redirect that came alone may have been made for a proxy with another health port.
		set(proxyconfig.HealthPortVariable, fmt.Sprint(p.healthPort))
	}
	needed := p.alwaysOpen()
	if sidecar := p.existing.mesh; sidecar != nil {
		needed = append(needed, sidecar.Ports...)
		p.pod.SetEnv(redirect, sidecar.UserVariable())
	}
	set(proxyconfig.OpenPortsVariable, parse.Union(kept, needed).String())
}

// hookInstaller stands in for the redirect under capture: port, in a Pod with an HTTP hook.
func (f form) hookInstaller() corev1.Container {
	return corev1.Container{
		Name:            names.RedirectContainer,
		Command:         []string{proxyconfig.Program, proxyconfig.InstallCommand},
		VolumeMounts:    []corev1.VolumeMount{noTokenMount},
		SecurityContext: f.unprivilegedContext(),
	}
}

// imageUID is the user that the proxy's image names.
func (f form) imageUID() int64 {
	if f.isBuiltin() {
		return ownImageUID
	}
	return authBridgeImageUID
}

func (f form) unprivilegedContext() *corev1.SecurityContext {
	context := restrictedContext()
	if f.namesUID {
		context.RunAsUser = new(f.imageUID())
	}
	return context
}

// proxy is what the proxy's container has in both profiles.
func (f form) proxy(s *settings.Settings) corev1.Container {
	container := corev1.Container{
		Name:            names.ProxyContainer,
		VolumeMounts:    f.proxyMounts(s),
		SecurityContext: f.unprivilegedContext(),
	}
	if f.native {
		container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	if f.takesAppPort() {
		container.Ports = []corev1.ContainerPort{f.appPort}
	}
	if f.capture == config.CapturePort {
		container.Env = append(container.Env, patch.Literal(portCaptureEnv, "true"))
	}
	container.Env = append(container.Env, namespaceIssuerEnv(s)...)
	return container
}

// namespaceIssuerEnv is empty unless the Pod takes its issuer from the namespace's ConfigMap.
func namespaceIssuerEnv(s *settings.Settings) []corev1.EnvVar {
	if s.Config.Auth.Issuer != "" || s.TrustsCluster() {
		return nil
	}
	var env []corev1.EnvVar
	for _, key := range proxyconfig.NamespaceKeys {
		selector := &corev1.ConfigMapKeySelector{Key: key}
		selector.Name = names.PlatformConfigMap
		env = append(env, corev1.EnvVar{Name: key, ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: selector}})
	}
	return env
}

// listenPort is where the proxy takes the app's requests.
func (f form) listenPort() int32 {
	if f.takesAppPort() {
		return f.appPort.ContainerPort
	}
	return f.inboundPort
}

// healthProbe calls the proxy's health port.
func (f form) healthProbe(path string) *corev1.Probe {
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: httpGet(path, f.healthPort)}, TimeoutSeconds: 5}
}

func preStop(command ...string) *corev1.Lifecycle {
	return &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: command}}}
}

// restrictedContext passes the restricted Pod Security level.
func restrictedContext() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}
