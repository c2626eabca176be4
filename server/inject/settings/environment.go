package settings

import (
	"strconv"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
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
