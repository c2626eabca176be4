package settings

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/patch"
)

const trustDomainEnv = "SPIFFE_TRUST_DOMAIN"

// AppVariables names every variable that AppEnv can have.
var AppVariables = []string{names.EndpointVariable, protocolEnv, samplerEnv, samplerArgumentEnv, serviceNameEnv, trustDomainEnv}

// resolveAppEnv fills in AppEnv, from the configuration and the AgentRuntime.
func (s *Settings) resolveAppEnv(runtime v1alpha1.AgentRuntimeSpec) {
	addTraceVariable := func(name string, valueOf func(v1alpha1.Trace) string) {
		s.addAppVariable(name, valueOf(runtime.Trace), func(c *config.Config) string { return valueOf(c.Trace) })
	}
	addTraceVariable(names.EndpointVariable, otlpEndpoint)
	addTraceVariable(protocolEnv, otlpProtocol)
	addTraceVariable(samplerEnv, sampler)
	addTraceVariable(samplerArgumentEnv, samplerArgument)
	addTraceVariable(serviceNameEnv, s.serviceName)

	trustDomainIn := func(c *config.Config) string { return c.SPIFFE.TrustDomain }
	s.addAppVariable(trustDomainEnv, runtime.Identity.SPIFFE.TrustDomain, trustDomainIn)
}

// addAppVariable adds nothing if neither the AgentRuntime nor the configuration has a value.
func (s *Settings) addAppVariable(name, inRuntime string, configuredIn func(*config.Config) string) {
	configured := configuredIn(s.Config)
	switch {
	case inRuntime != "" && inRuntime != configured:
		s.AppEnv = append(s.AppEnv, Entry{Name: name, Value: inRuntime, Source: fromRuntime(s.Runtime)})
	case configured != "":
		s.AppEnv = append(s.AppEnv, Entry{Name: name, Value: configured, Source: s.sourceInConfig(configuredIn)})
	}
}

// appVariable returns the entry of AppEnv with that name, or an empty one.
func (s *Settings) appVariable(name string) Entry {
	for _, variable := range s.AppEnv {
		if variable.Name == name {
			return variable
		}
	}
	return Entry{}
}

func otlpEndpoint(trace v1alpha1.Trace) string {
	return trace.Endpoint
}

func otlpProtocol(trace v1alpha1.Trace) string {
	if trace.Protocol == "http" {
		return "http/protobuf"
	}
	return trace.Protocol
}

func sampler(trace v1alpha1.Trace) string {
	if trace.Sampling.Rate == nil {
		return ""
	}
	return "parentbased_traceidratio"
}

func samplerArgument(trace v1alpha1.Trace) string {
	if trace.Sampling.Rate == nil {
		return ""
	}
	return strconv.FormatFloat(*trace.Sampling.Rate, 'f', -1, 64)
}

// serviceName is the workload's name, if anything is traced.
func (s *Settings) serviceName(trace v1alpha1.Trace) string {
	if trace == (v1alpha1.Trace{}) {
		return ""
	}
	return s.Workload.Top().Name
}

// The other variables of OpenTelemetry. One for traces overrides the one for all signals.
const (
	protocolEnv           = "OTEL_EXPORTER_OTLP_PROTOCOL"
	tracesProtocolEnv     = "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
	samplerEnv            = "OTEL_TRACES_SAMPLER"
	samplerArgumentEnv    = "OTEL_TRACES_SAMPLER_ARG"
	serviceNameEnv        = "OTEL_SERVICE_NAME"
	resourceAttributesEnv = "OTEL_RESOURCE_ATTRIBUTES"
)

// ConflictingVariable returns the container's variable that one of AppEnv would override or not fit with, or "".
// An endpoint and its protocol are a pair, and so are a sampler and its argument.
func (s *Settings) ConflictingVariable(name string, container *patch.Container) string {
	env := container.Env
	switch name {
	case names.EndpointVariable, protocolEnv:
		if own := firstSet(env, names.TracesEndpointVariable, names.EndpointVariable); own != "" {
			return own
		}
		return s.conflictingProtocol(container)
	case samplerEnv, samplerArgumentEnv:
		return conflictingSampler(env)
	case serviceNameEnv:
		if mayNameService(env) {
			return resourceAttributesEnv
		}
	}
	return ""
}

// firstSet returns the first of the variables that the container has, or "".
func firstSet(env patch.Env, variables ...string) string {
	for _, name := range variables {
		if env.Has(name) {
			return name
		}
	}
	return ""
}

// conflictingProtocol returns the variable by which the container asks for a protocol that our endpoint may not speak.
func (s *Settings) conflictingProtocol(container *patch.Container) string {
	ours := s.appVariable(protocolEnv).Value
	variable := firstSet(container.Env, tracesProtocolEnv, protocolEnv)
	// An add-on comes from the same values as the endpoint, so its protocol is taken to fit.
	if ours == "" || variable == "" || container.Env.WasAdded(variable) {
		return ""
	}
	// One port serves both http/protobuf and http/json.
	own := container.Env.Value(variable)
	ownTransport, _, _ := strings.Cut(own, "/")
	ourTransport, _, _ := strings.Cut(ours, "/")
	if ownTransport == ourTransport {
		return ""
	}
	return variable
}

// conflictingSampler allows an argument on its own if it is a rate, which has an effect only with our sampler.
func conflictingSampler(env patch.Env) string {
	own := firstSet(env, samplerEnv, samplerArgumentEnv)
	if own != samplerArgumentEnv {
		return own
	}
	argument := env.Value(samplerArgumentEnv)
	rate, err := strconv.ParseFloat(argument, 64)
	if err == nil && rate >= 0 && rate <= 1 {
		return ""
	}
	return own
}

// mayNameService reports whether the container's resource attributes have a service.name, or cannot be read.
func mayNameService(env patch.Env) bool {
	attributes, _ := env.Lookup(resourceAttributesEnv)
	if attributes.ValueFrom != nil {
		return true
	}
	for attribute := range strings.SplitSeq(attributes.Value, ",") {
		key, _, _ := strings.Cut(attribute, "=")
		if strings.TrimSpace(key) == "service.name" || strings.Contains(key, "$(") {
			return true
		}
	}
	return false
}

// WarnAboutTracing finds the reasons for which the app's traces may not reach a collector.
func (s *Settings) WarnAboutTracing(pod *patch.Builder, notices *notice.List) {
	ours := s.appVariable(names.EndpointVariable)
	if lacksScheme(ours.Value) {
		notices.Warn(endpointWithoutScheme(ours.Value, "from "+ours.Source.String()))
	}

	for container := range pod.AppContainers() {
		if variable := firstSet(container.Env, names.TracesEndpointVariable, names.EndpointVariable); variable != "" {
			own := container.Env.Value(variable)
			// A reference at the start may expand to a scheme.
			isKnown := !strings.HasPrefix(own, "$(")
			if isKnown && lacksScheme(own) && own != patch.EscapeReferences(ours.Value) {
				notices.Warn(endpointWithoutScheme(own, "of container "+container.Name))
			}
			continue
		}
		if variable := s.conflictingProtocol(container); variable != "" && ours.Value != "" {
			notices.Warn(notice.Notice{
				Code: codes.TraceProtocolConflict,
				Cause: fmt.Sprintf("container %s gets no OTLP endpoint, because it sets %s and the collector takes %s",
					container.Name, variable, s.appVariable(protocolEnv).Value),
				Fix: "remove that variable, or set " + names.EndpointVariable + " too",
			})
		}
	}
}

// lacksScheme is false for no endpoint, and for gRPC's unix:PATH.
func lacksScheme(endpoint string) bool {
	return endpoint != "" && !strings.Contains(endpoint, "://") && !strings.HasPrefix(endpoint, "unix:")
}

func endpointWithoutScheme(endpoint, origin string) notice.Notice {
	return notice.Notice{
		Code:  codes.EndpointWithoutScheme,
		Cause: fmt.Sprintf("the OTLP endpoint %.60q %s has no scheme, so exporters may reject it", endpoint, origin),
		Fix:   "start it with http:// or https://",
	}
}
