package config

import "github.com/kagenti/kagenti-webhook/server/inject/internal/problem"

// Gates is a valid feature-gates.yaml. Nothing overrides a gate.
type Gates struct {
	GlobalEnabled      bool `json:"globalEnabled"`
	InjectTools        bool `json:"injectTools"`
	EnvoyProxy         bool `json:"envoyProxy"`
	SpiffeHelper       bool `json:"spiffeHelper"`
	ClientRegistration bool `json:"clientRegistration"`
	CombinedSidecar    bool `json:"combinedSidecar"`
	// PerWorkloadConfigResolution is accepted for the earlier webhook's files. An AgentRuntime always applies.
	PerWorkloadConfigResolution bool `json:"perWorkloadConfigResolution"`
}

// ParseGates reads feature-gates.yaml over the built-in defaults.
func ParseGates(data []byte) (Gates, problem.Problems) {
	gates := Gates{
		GlobalEnabled:      true,
		EnvoyProxy:         true,
		SpiffeHelper:       true,
		ClientRegistration: true,
	}
	var problems problem.Problems
	file := readFile(data, problem.Root(&problems))
	if file == nil {
		return Gates{}, problems
	}
	file.decode("", file.encoded, &gates)
	return gates, file.problems(func(string) bool { return false })
}
