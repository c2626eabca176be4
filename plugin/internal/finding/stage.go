package finding

import "github.com/kagenti/kagenti-webhook/server/inject/codes"

// stage orders the findings of one severity, so that a reader meets the cause of an outage first.
type stage int

const (
	// serverIsDown comes first, because a server that is gone also fails every check of its certificate.
	serverIsDown stage = iota
	cause
	// symptom is a failure that was seen, and whose cause may be another finding.
	symptom
	// risk breaks nothing yet.
	risk
)

// stage is the same for all findings in a file, where nothing is down yet and the order of the lines helps more.
func (f Finding) stage() stage {
	if f.File != "" {
		return cause
	}
	return stageOf(f.Code)
}

// stageOf takes a code without a stage in the registry for a cause.
func stageOf(code codes.Code) stage {
	switch entry, _ := codes.Lookup(code); entry.Stage {
	case "server-down":
		return serverIsDown
	case "symptom":
		return symptom
	case "risk":
		return risk
	default:
		return cause
	}
}

// IsOutage reports whether the finding is an error about something that is broken now, and not about a risk.
func (f Finding) IsOutage() bool {
	return f.Severity == Error && stageOf(f.Code) != risk
}
