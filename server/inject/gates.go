package inject

// Gates is a valid feature-gates.yaml. No later layer overrides a gate.
type Gates struct{ file gatesFile }

type gatesFile struct {
	GlobalEnabled      bool `json:"globalEnabled"`
	InjectTools        bool `json:"injectTools"`
	EnvoyProxy         bool `json:"envoyProxy"`
	SpiffeHelper       bool `json:"spiffeHelper"`
	ClientRegistration bool `json:"clientRegistration"`
	CombinedSidecar    bool `json:"combinedSidecar"`
	// Accepted for the earlier webhook's files; an AgentRuntime always applies.
	PerWorkloadConfigResolution bool `json:"perWorkloadConfigResolution"`
}

// ParseGates reads feature-gates.yaml over the built-in defaults. Its error is Problems.
func ParseGates(data []byte) (*Gates, error) {
	file := gatesFile{GlobalEnabled: true, EnvoyProxy: true, SpiffeHelper: true, ClientRegistration: true}
	if problems := decodeOver(data, &file, func(string) bool { return false }); len(problems) > 0 {
		return nil, problems
	}
	return &Gates{file}, nil
}
