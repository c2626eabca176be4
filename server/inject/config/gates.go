package config

// Gates is a valid feature-gates.yaml. Nothing overrides a gate.
type Gates struct {
	GlobalEnabled bool `json:"globalEnabled"`
	InjectTools   bool `json:"injectTools"`
}

// ParseGates reads feature-gates.yaml over the built-in defaults. Its error is problem.Problems.
func ParseGates(data []byte) (*Gates, error) {
	encoded, problems := toJSON(data)
	if len(problems) > 0 {
		return nil, problems
	}
	gates := &Gates{GlobalEnabled: true, InjectTools: true}
	problems = decode(encoded, gates, func(string) bool { return false })
	if len(problems) > 0 {
		return nil, problems
	}
	return gates, nil
}
