package sidecar

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/mesh"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Exposure is how callers can reach a Pod, as its spec shows. It does not depend on any configuration.
type Exposure struct {
	// Sidecars names the proxy and its redirect, if the Pod has them.
	Sidecars []string
	// Profile is that of the proxy among them, or empty.
	Profile string
	// ProxyConfig is that proxy's configuration, as JSON.
	ProxyConfig string
	// Builtin is the same, decoded. It is nil for another proxy, and for a configuration with which ours does not start.
	Builtin *proxyconfig.Config
	// Mesh is the sidecar of a service mesh, or nil.
	Mesh *mesh.Sidecar
	// HasRedirect says whether proxy-init writes firewall rules, for which it needs privileges.
	HasRedirect bool
	// Retired names the Pod's sidecars of the classic profile.
	Retired []string
	// HasRetiredProxy says whether one of those checks tokens. Proxy is then nil.
	HasRetiredProxy bool
	// Proxy is the sidecar that checks tokens. It is nil if there is none, or if no traffic is sent to it.
	// The fields below it are then empty.
	Proxy *corev1.Container

	// ProtectedPorts are those on which the proxy answers for the app. The first is most likely the app's own.
	ProtectedPorts []int32
	// UncheckedMesh names a mesh whose sidecar may deliver past the proxy, or is empty.
	UncheckedMesh string
	// MovedPort is where the app is told to listen behind a proxy that has taken its port, or 0.
	// Only the app's own care keeps callers out of that one.
	MovedPort int32
	// ExcludedPorts are those that a setting leaves open, such as "8000" or "9000-9100".
	ExcludedPorts []string
	// ExcludedAppPorts are those of them that the app declares.
	ExcludedAppPorts []string
	// OpenPorts are those of the app that the proxy cannot cover, such as "5353/UDP".
	OpenPorts []string
	// OpenPaths are the patterns that need no token, and the pages that Istio's agent shows among its metrics.
	OpenPaths proxyconfig.Paths
	// MeshPaths are those pages, which are open whatever the proxy does.
	MeshPaths proxyconfig.Paths
	// OpensEveryPath is true if the paths without a token include the root, or all that lie directly under it.
	OpensEveryPath bool
}

// ExposureOf reads the spec of an admitted Pod, since its status annotation can be copied or lost.
func ExposureOf(pod *corev1.Pod) Exposure {
	found := sidecarsOf(pod)
	exposure := Exposure{Sidecars: found.names, HasRetiredProxy: found.hasRetiredProxy, HasRedirect: found.redirect != nil, Mesh: found.mesh}
	// A redirect alone may be anyone's.
	if !slices.Equal(found.retired, []string{names.RedirectContainer}) {
		exposure.Retired = found.retired
	}
	if found.proxy == nil || found.hasRetiredProxy {
		return exposure
	}
	exposure.Profile = profileOf(envOf(found.proxy))
	exposure.ProxyConfig = pod.Annotations[names.ProxyConfigAnnotation]
	if exposure.Profile == names.BuiltinProfile {
		exposure.ProxyConfig = envOf(found.proxy).Value(proxyconfig.Variable)
		exposure.Builtin, _ = proxyconfig.Decode(exposure.ProxyConfig)
	}
	if !takesPort(envOf(found.proxy)) && !writesRules(found.redirect) {
		return exposure
	}
	openPaths, checksTokens := exposure.configuredPaths()
	if !checksTokens {
		return exposure
	}

	for _, scrape := range found.mesh.Agent().Scrapes {
		page := withoutQuery(scrape.Path)
		exposure.MeshPaths = append(exposure.MeshPaths, page)
		openPaths = parse.Union(openPaths, proxyconfig.Paths{page})
	}
	if !found.checksMesh() {
		exposure.UncheckedMesh = found.mesh.Name
	}
	exposure.Proxy = found.proxy
	exposure.OpenPaths = openPaths
	exposure.OpensEveryPath = OpensEveryPath(openPaths)
	if takesPort(envOf(found.proxy)) {
		exposeTakenPort(pod, found, &exposure)
	} else {
		exposeRedirect(found, &exposure)
	}
	return exposure
}

// writesRules is false for no redirect, and for one that has been given another command than ours or an earlier release's script.
func writesRules(redirect *corev1.Container) bool {
	if redirect == nil {
		return false
	}
	command := slices.Concat(redirect.Command, redirect.Args)
	isScript := len(command) == 3 && command[0] == "sh" && strings.Contains(command[2], proxyconfig.AppPortVariable)
	return isScript || slices.Equal(command, []string{proxyconfig.Program, proxyconfig.RedirectCommand})
}

// podSidecars are the containers of an admitted Pod, sorted by their role.
type podSidecars struct {
	names           []string
	retired         []string
	hasRetiredProxy bool
	proxy           *corev1.Container
	redirect        *corev1.Container
	mesh            *mesh.Sidecar
	// otherPorts are those that the containers of the app and of the add-ons declare.
	otherPorts []corev1.ContainerPort
}

func sidecarsOf(pod *corev1.Pod) podSidecars {
	found := podSidecars{mesh: MeshOf(pod)}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		found.add(container, ptr.Deref(container.RestartPolicy, "") != corev1.ContainerRestartPolicyAlways)
	}
	for i := range pod.Spec.Containers {
		found.add(&pod.Spec.Containers[i], false)
	}
	found.addAnnotatedPort(pod.Annotations)
	return found
}

// addAnnotatedPort counts the port that an annotation names as one that the app declares.
func (p *podSidecars) addAnnotatedPort(annotations map[string]string) {
	text := cmp.Or(annotations[names.InboundPortAnnotation], annotations[names.AsRossoctl(names.InboundPortAnnotation)])
	number, err := parse.PortNumber(strings.TrimSpace(text))
	isDeclared := func(port corev1.ContainerPort) bool { return isTCP(port) && port.ContainerPort == number }
	if err == nil && !slices.ContainsFunc(p.otherPorts, isDeclared) {
		p.otherPorts = append(p.otherPorts, tcpPort("", number))
	}
}

// ContainersOf lists a Pod's containers in start order. An edit of one changes the Pod.
func ContainersOf(pod *corev1.Pod) []*corev1.Container {
	var all []*corev1.Container
	for _, list := range [...][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// MeshOf returns the sidecar of a mesh in an admitted Pod, or nil.
func MeshOf(pod *corev1.Pod) *mesh.Sidecar {
	var containers []*patch.Container
	for _, c := range ContainersOf(pod) {
		context := &patch.SecurityContext{RunAsUser: ptr.Deref(c.SecurityContext, corev1.SecurityContext{}).RunAsUser}
		containers = append(containers, &patch.Container{Name: c.Name, Image: c.Image, Env: envOf(c), Ports: c.Ports, SecurityContext: context})
	}
	podUser := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{}).RunAsUser
	return mesh.Find(slices.Values(containers), pod.Annotations, podUser)
}

// checksMesh is false if the Pod has a mesh that the webhook would refuse, or of which the redirect was never told.
func (p *podSidecars) checksMesh() bool {
	redirected := !takesPort(envOf(p.proxy))
	if cause, _ := p.mesh.WhyUnsafe(redirected); cause != "" {
		return false
	}
	if p.mesh == nil || !redirected {
		return true
	}
	wanted := p.mesh.UserVariable()
	return envOf(p.redirect).Value(wanted.Name) == wanted.Value
}

func (p *podSidecars) add(container *corev1.Container, runsOnce bool) {
	switch role := roleOf(container.Name, runsOnce, envOf(container), container.VolumeMounts); {
	case role == proxyRole && !runsOnce:
		p.proxy = container
		p.names = append(p.names, container.Name)
	case role == redirectRole:
		p.redirect = container
		p.names = append(p.names, container.Name)
	case role == installerRole:
		p.names = append(p.names, container.Name)
	case role == retiredProxyRole:
		p.hasRetiredProxy = true
		p.retired = append(p.retired, container.Name)
	case role == retiredHelperRole:
		p.retired = append(p.retired, container.Name)
	case !runsOnce && !p.mesh.Owns(container.Name):
		p.otherPorts = append(p.otherPorts, container.Ports...)
	}
}

func envOf(container *corev1.Container) patch.Env {
	return patch.Env{Own: container.Env}
}

// OpensEveryPath reports whether the patterns cover the root, where an agent takes its calls, or all that is directly under it.
func OpensEveryPath(paths proxyconfig.Paths) bool {
	return paths.Match("/") || paths.Match("/any-path")
}

func (e *Exposure) configuredPaths() (open proxyconfig.Paths, checksTokens bool) {
	if e.Profile != names.BuiltinProfile {
		return openPathsOfAuthBridge(e.ProxyConfig)
	}
	if e.Builtin == nil {
		return nil, false
	}
	return slices.Concat(e.Builtin.OpenPaths, e.Builtin.BypassPaths), true
}

// openPathsOfAuthBridge reads the proxy's file. checksTokens is false unless the file has the token check that we write,
// with an audience. The proxy runs without one, and then checks nothing.
func openPathsOfAuthBridge(proxyConfig string) (open proxyconfig.Paths, checksTokens bool) {
	var file proxyFile
	err := json.Unmarshal([]byte(proxyConfig), &file)
	plugin := file.Pipeline.Inbound.Plugins[0]
	for _, encoded := range plugin.Config.BypassPaths {
		var pattern string
		_ = json.Unmarshal(encoded, &pattern) // The proxy does not start with anything but text.
		open = append(open, pattern)
	}
	hasAudience := plugin.Config.Audience != nil || plugin.Config.AudienceFile != ""
	return open, err == nil && plugin.Name == validationPlugin && hasAudience
}

// exposeRedirect counts no port that the redirect closes, since nobody reaches it.
func exposeRedirect(found podSidecars, exposure *Exposure) {
	env := envOf(found.redirect)
	protected, _ := parse.PortList(env.Value(proxyconfig.AppPortVariable)) // without a port, it closes them all
	for _, port := range protected {
		exposure.ProtectedPorts = append(exposure.ProtectedPorts, int32(port.First))
	}
	excluded, _ := parse.PortList(env.Value(proxyconfig.ExcludedPortsVariable)) // the redirect itself fails on a malformed list
	alwaysOpen, _ := parse.PortList(env.Value(proxyconfig.OpenPortsVariable))
	exposure.addExcluded(excluded, found.otherPorts)
	for _, port := range found.otherPorts {
		if isTCP(port) && alwaysOpen.Contains(port.ContainerPort) {
			exposure.OpenPorts = append(exposure.OpenPorts, portText(port))
		}
	}
}

// exposeTakenPort counts every other port as open, since nothing closes it.
func exposeTakenPort(pod *corev1.Pod, found podSidecars, exposure *Exposure) {
	if taken := takenPortOf(found.proxy.Ports); taken.ContainerPort != 0 {
		exposure.ProtectedPorts = []int32{taken.ContainerPort}
		exposure.MovedPort = names.MovedAppPort
	}
	excluded, _ := parse.PortList(pod.Annotations[names.ExcludedPortsAnnotation])
	exposure.addExcluded(excluded, found.otherPorts)
	for _, port := range found.otherPorts {
		isTaken := isTCP(port) && slices.Contains(exposure.ProtectedPorts, port.ContainerPort)
		if !isTaken && port.ContainerPort != exposure.MovedPort && !excluded.Contains(port.ContainerPort) {
			exposure.OpenPorts = append(exposure.OpenPorts, portText(port))
		}
	}
	if len(exposure.ProtectedPorts) == 0 && len(found.otherPorts) == 0 {
		exposure.OpenPorts = []string{"any that it opens"}
	}
}

// addExcluded lists the declared ports that are excluded, and then the other exclusions, since an app may listen on any port.
func (e *Exposure) addExcluded(excluded parse.Ports, declared []corev1.ContainerPort) {
	for _, port := range declared {
		if excluded.Contains(port.ContainerPort) {
			e.ExcludedAppPorts = append(e.ExcludedAppPorts, portText(port))
		}
	}
	e.ExcludedPorts = slices.Clone(e.ExcludedAppPorts)
	for _, ports := range excluded {
		isThisPort := func(port corev1.ContainerPort) bool {
			return port.ContainerPort == int32(ports.First) && ports.First == ports.Last
		}
		if !slices.ContainsFunc(declared, isThisPort) {
			e.ExcludedPorts = append(e.ExcludedPorts, parse.Ports{ports}.String())
		}
	}
}

func portText(port corev1.ContainerPort) string {
	if isTCP(port) {
		return fmt.Sprint(port.ContainerPort)
	}
	return fmt.Sprintf("%d/%s", port.ContainerPort, port.Protocol)
}

// Need is an object, or one key of it, without which a Pod's sidecars cannot start.
type Need struct {
	// Kind is ConfigMap or Secret, in the Pod's namespace, or CSIDriver.
	Kind string
	Name string
	// Key is empty when any content will do.
	Key string
	// Fix says what to do when the object does not exist.
	Fix string
}

// CheckPlatformConfigMap finds data with which the proxy cannot check tokens. Upstream's pastes these values
// into its file, and is ready whatever they are. agents names those that read it, for the message.
func CheckPlatformConfigMap(data map[string]string, agents string) (problem notice.Notice, found bool) {
	for _, key := range proxyconfig.NamespaceKeys {
		value, exists := data[key]
		if exists && !proxyconfig.IsValidNamespaceValue(key, value) {
			return notice.Notice{
				Code:  codes.InvalidIssuer,
				Cause: fmt.Sprintf("its %s is %.80q, with which the proxy of %s cannot check tokens", key, value, agents),
				Fix:   "make ISSUER and KEYCLOAK_URL plain http or https URLs and KEYCLOAK_REALM a name, and restart the agents",
			}, true
		}
	}
	return notice.Notice{}, false
}

// Needs lists what the cluster must hold for the proxy of an admitted Pod.
// It reads the Pod's spec, so that the list follows every setting.
func Needs(pod *corev1.Pod) []Need {
	proxy := sidecarsOf(pod).proxy
	if proxy == nil {
		return nil
	}

	var needs []Need
	for _, variable := range proxy.Env {
		selector := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{}).ConfigMapKeyRef
		if selector != nil && selector.Name == names.PlatformConfigMap && !ptr.Deref(selector.Optional, false) {
			const fix = "set defaults.auth.issuer, so that the namespace needs nothing; or " +
				"add the namespace to the Kagenti platform chart, or copy the ConfigMap from one that works"
			needs = append(needs, Need{Kind: "ConfigMap", Name: selector.Name, Key: selector.Key, Fix: fix})
		}
	}
	for _, volume := range pod.Spec.Volumes {
		isMounted := slices.ContainsFunc(proxy.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.Name == volume.Name
		})
		if isMounted && volume.Secret != nil && !ptr.Deref(volume.Secret.Optional, false) {
			// The proxy stays unready without the client's ID. With a SPIFFE identity it needs no more.
			const fix = "create it, or check the chart or operator that should create it"
			needs = append(needs, Need{Kind: "Secret", Name: volume.Secret.SecretName, Key: clientIDKey, Fix: fix})
		}
		if volume.CSI != nil && volume.CSI.Driver == spiffeDriver {
			const fix = "install SPIRE with its CSI driver, or " +
				"set defaults.auth.mtls to disabled and defaults.auth.identity to client-secret"
			needs = append(needs, Need{Kind: "CSIDriver", Name: spiffeDriver, Fix: fix})
		}
	}
	return needs
}
