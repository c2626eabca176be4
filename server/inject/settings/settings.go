// Package settings resolves what one Pod is to get: layers in, each value with its source out.
//
// From low to high, the layers are: the built-in default, config.yaml, its overrides,
// the AgentRuntime, and the Pod's labels and annotations.
package settings

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Setting is one resolved value.
type Setting[T any] struct {
	Value  T
	Source Source
}

// Layers is everything that can set a value for one Pod.
type Layers struct {
	// Config has the overrides that select the Pod.
	Config    *config.Config
	Namespace string
	Workload  owner.Workload
	Runtimes  owner.RuntimeIndex
	// Keys includes the annotations of Addons.
	Keys   Keys
	Addons addon.Selected
	// Guaranteed says whether the Pod has that QoS class before we add anything.
	Guaranteed bool
}

// Settings is what one Pod is to get. What no Pod can change is read from Config.
type Settings struct {
	Layers

	// Proxy says whether the Pod gets the proxy. Without it, the Pod gets only add-ons and the mirror.
	Proxy Setting[bool]
	// Native says whether sidecars are init containers that keep running, or ordinary containers.
	Native Setting[bool]
	// KeepGuaranteed says whether what we add to a Guaranteed Pod requests as much as its limits.
	KeepGuaranteed Setting[bool]

	// The rest is resolved only for a Pod that gets the proxy.

	// Runtime is the name of the AgentRuntime that applies, or empty.
	Runtime string
	// SPIREAllowed is false for a Pod that opts out of SPIRE.
	SPIREAllowed Setting[bool]
	// CredentialsSecret names the Secret with the client's ID and secret, or is empty.
	CredentialsSecret Setting[string]
	// ExcludedPorts are the app's ports that need no token.
	ExcludedPorts Setting[parse.Ports]
	// BypassPaths need no token, whatever the method. They come beside the configuration's OpenPaths.
	BypassPaths Setting[proxyconfig.Paths]
	// Capture is how the app's inbound traffic reaches the proxy.
	Capture Setting[config.Capture]
	// InboundPort is the app's port, or 0 to take it from the ports that the Pod declares.
	InboundPort Setting[int32]
	// Audience is what a token must be meant for. With credentials, the built-in proxy
	// accepts the client ID too, and upstream's accepts only that.
	Audience string
	// Auth is the configuration's, with each field that the AgentRuntime replaces.
	Auth config.Auth
	// RuntimeRoutes are tried before the routes in Auth.
	RuntimeRoutes []proxyconfig.Route
	// EncodedRuntimeAuth tells apart the AgentRuntimes that give different values to those two.
	EncodedRuntimeAuth string
	// RequiresAuth says whether the Pod may start only with an AgentRuntime's auth.
	RequiresAuth Setting[bool]
	// AppEnv is the variables for the app's containers. See ConflictingVariable.
	AppEnv []Entry

	// runtimeKeys are the keys of Auth that the AgentRuntime has set.
	runtimeKeys []string
	// annotatedQuantities is indexed by annotation. Nearly every Pod has none.
	annotatedQuantities map[string]Setting[resource.Quantity]
}

const boolFix = `use "true" or "false"`

// Resolve applies every layer. What it finds wrong with them goes to notices.
func Resolve(layers Layers, notices *notice.List) *Settings {
	s := &Settings{Layers: layers}
	s.Proxy = s.Keys.Switch(names.ProxyLabel)
	s.Native = annotated(s, names.NativeAnnotation, s.Config.NativeSidecars, parse.Bool, boolFix, notices)
	s.KeepGuaranteed = annotated(s, names.KeepGuaranteedAnnotation, s.Config.KeepGuaranteedQoS, parse.Bool, boolFix, notices)
	if s.Proxy.Value {
		s.resolveProxy(notices)
	} else if s.Keys.RequiresAuth() {
		notices.Refuse(notice.Notice{
			Code:  codes.AuthMissing,
			Cause: "annotation " + names.RequireAuthAnnotation + " is set, and " + s.Proxy.Source.String() + " turns off the proxy that applies the rules",
			Fix:   "remove one of the two",
		})
	}
	return s
}

func (s *Settings) resolveProxy(notices *notice.List) {
	runtime := cmp.Or(owner.FindRuntime(s.Workload, s.Runtimes, notices), noRuntime)
	s.Runtime = runtime.Name
	s.resolveAuth(runtime, notices)
	s.resolveAppEnv(withValidTrace(runtime, notices))

	s.SPIREAllowed = s.Keys.Switch(names.SpiffeHelperLabel)
	if value, spelled := s.Keys.Label(names.SPIRELabel); value == names.Disabled {
		s.SPIREAllowed = Setting[bool]{Value: false, Source: fromLabel(spelled)}
	}

	s.CredentialsSecret = annotated(s, names.CredentialsAnnotation, s.operatorSecret(), parse.SecretName,
		"name a Secret in the Pod's namespace", notices)

	s.ExcludedPorts = annotated(s, names.ExcludedPortsAnnotation, nil, parse.PortList,
		`list ports and ranges, as in "5432,8000-8010"`, notices)
	s.ExcludedPorts.Value = parse.Union(s.Config.Proxy.ExcludedInbound, s.ExcludedPorts.Value)

	s.BypassPaths = annotated(s, names.BypassPathsAnnotation, nil, parse.PathList,
		`list paths, as in "/metrics,/public/*"`, notices)

	s.Capture = annotated(s, names.CaptureAnnotation, s.Config.Proxy.Capture, config.ParseCapture,
		`use "iptables" or "port"`, notices)
	s.InboundPort = annotated(s, names.InboundPortAnnotation, 0, parse.PortNumber,
		`give the number of the app's port, as in "8000"`, notices)

	s.resolveResources(notices)
}

// noRuntime sets nothing.
var noRuntime = &v1alpha1.AgentRuntime{}

// withValidTrace validates the spec again, because a CRD that someone else owns may check less than ours.
func withValidTrace(runtime *v1alpha1.AgentRuntime, notices *notice.List) v1alpha1.AgentRuntimeSpec {
	spec := runtime.Spec
	var problems problem.Problems
	config.ValidateTrace(spec.Trace, problem.Root(&problems).Child("spec.trace"))
	if len(problems) > 0 {
		notices.Warn(notice.Notice{
			Code:  codes.InvalidRuntime,
			Cause: fmt.Sprintf("the trace settings of AgentRuntime %s are ignored: %s", runtime.Name, problems[0]),
			Fix:   "correct that field",
		})
		spec.Trace = v1alpha1.Trace{}
	}
	return spec
}

// operatorSecret names the Secret that the platform's operator is sure to make, or returns "".
func (s *Settings) operatorSecret() string {
	if !s.Config.Auth.OperatorCredentials {
		return ""
	}
	// The operator registers tools only under a setting of its own, which we cannot see.
	// If it does, it names the Secret in the tool's Pod template.
	if podType, _ := s.Keys.Label(names.TypeLabel); podType == names.Tool {
		return ""
	}
	// The workload of a Pod that another Pod made need not be an agent.
	if s.Workload.PassesThroughPod() {
		return ""
	}
	if s.Keys.Rossoctl && s.Keys.HasRossoctlType() {
		return owner.OperatorSecret("rossoctl", s.Namespace, s.Workload.Top())
	}
	// Kagenti's operator leaves a workload with this label to register itself.
	if s.Keys.Labels[names.RegistrationLabel] == "true" {
		return ""
	}
	return owner.OperatorSecret("kagenti", s.Namespace, s.Workload.Top())
}

// HasCredentials reports whether the Pod has a Secret with client credentials.
func (s *Settings) HasCredentials() bool {
	return s.CredentialsSecret.Value != ""
}

// IsBuiltin reports whether a new Pod gets our own proxy.
func (s *Settings) IsBuiltin() bool {
	return s.Config.Profile == names.BuiltinProfile
}

// TrustsCluster reports whether the cluster is the issuer. With no issuer in the configuration,
// every other Pod takes it from the ConfigMap names.PlatformConfigMap.
func (s *Settings) TrustsCluster() bool {
	return s.Config.Auth.Issuer == "" && s.IsBuiltin() && !s.HasCredentials()
}

// UsesOperatorSecret reports whether CredentialsSecret is the one that the operator is expected to make.
func (s *Settings) UsesOperatorSecret() bool {
	return s.HasCredentials() && s.CredentialsSecret.Source == fromConfiguration
}

// KeepsGuaranteed reports whether the Pod has the Guaranteed QoS class, and is to keep it.
func (s *Settings) KeepsGuaranteed() bool {
	return s.Guaranteed && s.KeepGuaranteed.Value
}

// maxAnnotationSize bounds each annotation that holds a setting. It has room for hundreds of paths or ports.
const maxAnnotationSize = 8 << 10

// annotated returns the value of an annotation, or the configured one if the annotation is absent or blank.
// One that does not parse refuses the Pod, since a dropped setting would break traffic silently.
// It is still given as the source, so that explain points at it.
func annotated[T any](
	s *Settings, key string, configured T, parse func(string) (T, error), fix string, notices *notice.List,
) Setting[T] {
	written, spelled := s.Keys.Annotation(key)
	text := strings.TrimSpace(written)
	if text == "" {
		return Setting[T]{Value: configured, Source: fromConfiguration}
	}

	setting := Setting[T]{Value: configured, Source: fromAnnotation(spelled)}
	if name := s.Addons.Annotating(spelled, written); name != "" {
		setting.Source = FromAddon(name)
	}
	if len(text) > maxAnnotationSize {
		notices.Refuse(notice.Notice{
			Code:  codes.OverLimit,
			Cause: fmt.Sprintf("annotation %s has %d bytes, and its limit is 8 KiB (8192 bytes)", spelled, len(text)),
			Fix:   "shorten it; a range or a pattern can stand for many ports or paths",
		})
		return setting
	}
	parsed, err := parse(text)
	if err != nil {
		notices.Refuse(notice.Notice{
			Code:  codes.InvalidAnnotation,
			Cause: fmt.Sprintf("annotation %s is %.80q: %v", spelled, written, err),
			Fix:   fix,
		})
		return setting
	}
	setting.Value = parsed
	return setting
}

// Source is the layer that decided a value.
type Source struct {
	layer string
	// name says which label, annotation, add-on, override or AgentRuntime, in a layer that has several.
	name string
}

const (
	labelLayer      = "label"
	annotationLayer = "annotation"
)

// The sources that have no name.
var (
	// FromConfigFile is config.yaml without its overrides.
	FromConfigFile = Source{layer: "config.yaml"}
	// FromPod is the Pod's spec.
	FromPod = Source{layer: "the Pod"}
	// FromBuiltIn is the built-in default.
	FromBuiltIn = Source{layer: "built-in default"}
	// fromConfiguration is the built-in default, config.yaml or an override. sourceInConfig tells them apart.
	fromConfiguration = Source{}
)

func fromRuntime(name string) Source   { return Source{layer: "AgentRuntime", name: name} }
func fromLabel(key string) Source      { return Source{layer: labelLayer, name: key} }
func fromAnnotation(key string) Source { return Source{layer: annotationLayer, name: key} }

// FromAddon is the source of what an add-on sets.
func FromAddon(name string) Source {
	return Source{layer: "add-on", name: name}
}

// IsOnPod reports whether the source is a label or an annotation that the Pod's author, or another webhook, set.
func (s Source) IsOnPod() bool {
	return s.layer == labelLayer || s.layer == annotationLayer
}

// String is what explain prints.
func (s Source) String() string {
	if s.name == "" {
		return s.layer
	}
	return s.layer + " " + s.name
}

// sourceInConfig returns the layer of the configuration that last changed a value.
// The chart writes every default into config.yaml, so that file counts as the source only where it differs.
func (s *Settings) sourceInConfig(textIn func(*config.Config) string) Source {
	configured := s.Config
	for ; configured.Variant.Below != nil; configured = configured.Variant.Below {
		if textIn(configured) != textIn(configured.Variant.Below) {
			applied := configured.Variant.Applied
			return Source{layer: "override", name: applied[len(applied)-1]}
		}
	}
	if textIn(configured) == textIn(config.BuiltIn()) {
		return FromBuiltIn
	}
	return FromConfigFile
}
