package inject

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// settings are a Pod's configuration once every layer is applied: built-in
// defaults, config.yaml, the AgentRuntime, then the Pod's own annotations.
type settings struct {
	plan              plan
	runtime           string
	appEnv            []envFragment
	credentialsSecret string
	inboundExclude    []portRange
	bypassPaths       []string
}

// plan is all that the sidecars depend on besides the configuration.
// It is comparable, so that Pods with the same plan share one rendering.
type plan struct {
	features
	combined            bool
	native              bool
	operatorCredentials bool
	// namesUID is set when the helpers would inherit root, or the proxy's UID, from the Pod.
	namesUID        bool
	clientName      string
	outboundExclude string
	inboundExclude  string
	bypassPaths     string
	resources       [sidecarCount]resourceOverrides
}

// keycloakPort never goes through the proxy, which calls Keycloak itself.
var keycloakPort = portRange{8080, 8080}

// openPaths are the proxy's built-in paths that need no token.
var openPaths = []string{"/.well-known/*", "/healthz", "/readyz", "/livez"}

func (in *Injector) resolve(req Request, meta *podMeta, notes *notices) settings {
	native := readAnnotation(meta, annotationNative, parseBool, `use "true" or "false"`, notes)
	wanted, proxy := plan{features: in.features(meta), native: *cmp.Or(native, &in.config.NativeSidecars)}, &in.config.Proxy
	if wanted.features == (features{}) {
		return settings{plan: wanted} // the Pod gets only add-ons or the mirror
	}
	s := settings{credentialsSecret: credentialsSecret(meta)}
	if s.credentialsSecret != "" && len(validation.IsDNS1123Subdomain(s.credentialsSecret)) > 0 {
		refuseAnnotation(meta, annotationCredentials, "it is not a Secret's name", "name a Secret in the Pod's namespace", notes)
	}

	const portsFix = `list ports and ranges, as in "5432,8000-8010"`
	outbound := readAnnotation(meta, annotationOutboundExclude, parsePorts, portsFix, notes)
	inbound := readAnnotation(meta, annotationInboundExclude, parsePorts, portsFix, notes)
	paths := readAnnotation(meta, annotationBypassPaths, parsePaths, `list paths, as in "/metrics,/public/*"`, notes)
	s.inboundExclude = union(proxy.inboundExclude, inbound)
	s.bypassPaths = union(openPaths, paths)

	podUID, podNamesUID := req.Pod.fields.Spec.SecurityContext.user()
	s.plan = plan{
		features:            wanted.features,
		native:              wanted.native,
		operatorCredentials: s.credentialsSecret != "",
		namesUID:            podNamesUID && (podUID == 0 || podUID == proxy.UID),
		outboundExclude:     formatPorts(union([]portRange{keycloakPort}, proxy.outboundExclude, outbound)),
		inboundExclude:      formatPorts(s.inboundExclude),
		resources:           in.readResourceAnnotations(meta, notes),
	}
	s.plan.combined = in.gates.CombinedSidecar && s.plan.proxy
	if s.plan.combined || s.plan.registration {
		s.plan.clientName = req.Namespace + "/" + req.Workload.Top().Name
	}
	if len(paths) > 0 {
		s.plan.bypassPaths = strings.Join(s.bypassPaths, ",")
	}

	var spec v1alpha1.AgentRuntimeSpec
	if runtime := matchRuntime(req, notes); runtime != nil {
		s.runtime, spec = runtime.Name, runtime.Spec
		// A CRD that someone else owns may check less than ours.
		if problems := checkTrace("spec.trace", spec.Trace); len(problems) > 0 {
			notes.warn(codeInvalidRuntime, "correct that field", "the trace settings of AgentRuntime %s are ignored: %s", runtime.Name, problems[0])
			spec.Trace = v1alpha1.Trace{}
		}
	}
	s.appEnv = in.appEnv(req.Workload.Top().Name, spec)
	return s
}

// following adapts the plan to sidecars that the Pod already has, so that a
// restored or hand-baked Pod never gets a second proxy or a mix of forms.
func (p plan) following(d *draft) plan {
	for c := range d.all() {
		if c.sidecar != notOurs && c.sidecar != proxyInit {
			p.combined, p.native = c.sidecar == authbridge, c.list.init
		}
	}
	return p
}

func (in *Injector) appEnv(workload string, runtime v1alpha1.AgentRuntimeSpec) []envFragment {
	env, encoded := make([]envFragment, 0, 6), make([]byte, 0, 512)
	add := func(name, value string) {
		if start := len(encoded); value != "" {
			encoded = quote(append(encoded, `{"name":`...), name)
			encoded = append(quote(append(encoded, `,"value":`...), literal(name, value).Value), '}')
			env = append(env, envFragment{encoded[start:], named{name}})
		}
	}
	trace, defaults := runtime.Trace, in.config.Trace
	add("OTEL_EXPORTER_OTLP_ENDPOINT", cmp.Or(trace.Endpoint, defaults.Endpoint))
	add("OTEL_EXPORTER_OTLP_PROTOCOL", otlpProtocols[cmp.Or(trace.Protocol, defaults.Protocol)])
	if rate := cmp.Or(trace.Sampling.Rate, defaults.Sampling.Rate); rate != nil {
		add("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
		add("OTEL_TRACES_SAMPLER_ARG", strconv.FormatFloat(*rate, 'f', -1, 64))
	}
	if len(env) > 0 {
		add("OTEL_SERVICE_NAME", workload)
	}
	add("SPIFFE_TRUST_DOMAIN", cmp.Or(runtime.Identity.SPIFFE.TrustDomain, in.config.SPIFFE.TrustDomain))
	return env
}

var otlpProtocols = map[string]string{"grpc": "grpc", "http": "http/protobuf"}

// literal is a variable whose value Kubernetes will not expand as $(NAME).
func literal(name, value string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, Value: strings.ReplaceAll(value, "$", "$$")}
}

func credentialsSecret(meta *podMeta) string {
	return strings.TrimSpace(meta.Annotations[annotationCredentials])
}

// union joins lists in order, without repeats.
func union[T comparable](first []T, rest ...[]T) []T {
	added := slices.Concat(rest...)
	if len(added) == 0 {
		return first
	}
	seen := make(map[T]bool)
	return slices.DeleteFunc(slices.Concat(first, added), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
