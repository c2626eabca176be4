package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// severityIfBroken grades a fault that makes every call to the webhook fail.
func severityIfBroken(w *cluster.Webhook) finding.Severity {
	if isNeverCalled(w) {
		return finding.Info
	}
	return finding.Error
}

// severityIfUnreachable grades a server that is down. That is only a warning if the webhook fails open,
// because its owner has allowed for it.
func severityIfUnreachable(w *cluster.Webhook) finding.Severity {
	switch {
	case isNeverCalled(w):
		return finding.Info
	case w.FailsClosed():
		return finding.Error
	default:
		return finding.Warning
	}
}

// warningIf returns Warning for a severe finding, and Info for any other.
func warningIf(severe bool) finding.Severity {
	if severe {
		return finding.Warning
	}
	return finding.Info
}
