package admission

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// The limits on the fields of a log line, in bytes. maxLogNameLength holds any valid name, with its kind.
const (
	maxLogNameLength    = 320
	maxLogMessageLength = 2 << 10
)

// initMetrics exports the series that alerts and dashboards take rates of.
func initMetrics() {
	for _, outcome := range []inject.Outcome{inject.Injected, inject.Unchanged} {
		metrics.InitCounter(metrics.Admissions, string(outcome), "")
	}
	errorCodes := []codes.Code{codes.OwnerUnreadable, codes.AccountFailed, codes.Starting, codes.Overloaded, codes.InternalError}
	for _, code := range errorCodes {
		metrics.InitCounter(metrics.Admissions, string(outcomeError), string(code))
	}
}

// record counts a finished admission and writes its one log line.
func (h *Handler) record(ctx context.Context, call *admission, elapsed time.Duration) {
	result := call.result
	var code string
	if len(result.Reasons) > 0 {
		code = string(result.Reasons[0].Code)
	}
	metrics.Admissions.WithLabelValues(string(result.Outcome), code).Inc()
	metrics.AdmissionSeconds.Observe(elapsed.Seconds())

	var warnings []string
	for _, warning := range result.Status.Warnings {
		warnings = append(warnings, string(warning))
		// The API server's second call for a Pod repeats the warnings of the first.
		if result.Outcome == inject.Injected {
			metrics.AdmissionWarnings.WithLabelValues(string(warning)).Inc()
		}
	}

	var dryRun slog.Attr
	if call.request.DryRun {
		dryRun = slog.Bool("dryRun", true)
	}
	h.options.Log.LogAttrs(ctx, logLevel(result.Outcome), "admission",
		slog.String("uid", notice.Truncate(call.request.UID, maxLogNameLength)),
		slog.String("result", string(result.Outcome)),
		optionalField("code", code),
		optionalField("namespace", notice.Truncate(call.request.Namespace, maxLogNameLength)),
		optionalField("pod", notice.Truncate(call.podName, maxLogNameLength)),
		optionalField("workload", notice.Truncate(result.Status.Workload, maxLogNameLength)),
		optionalField("agentRuntime", notice.Truncate(result.Status.AgentRuntime, maxLogNameLength)),
		optionalField("warnings", notice.Truncate(strings.Join(warnings, ","), maxLogMessageLength)),
		optionalField("error", notice.Truncate(call.errorMessage, maxLogMessageLength)),
		optionalField("panic", notice.Truncate(call.panicValue, maxLogMessageLength)),
		optionalField("stack", call.stack),
		dryRun,
		slog.Int64("microseconds", elapsed.Microseconds()))
}

func logLevel(outcome inject.Outcome) slog.Level {
	switch outcome {
	case outcomeError:
		return slog.LevelError
	case inject.Refused, outcomeBadRequest:
		return slog.LevelWarn
	default:
		return slog.LevelInfo
	}
}

// optionalField returns the zero Attr, which slog leaves out, for an empty value.
func optionalField(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}

// httpErrorLog logs the messages of net/http, which can quote a client's handshake.
type httpErrorLog struct{}

func (httpErrorLog) Write(message []byte) (int, error) {
	text := strings.TrimSuffix(string(message), "\n")
	if strings.HasSuffix(text, net.ErrClosed.Error()) {
		// The connection was evicted, which a metric counts. It would keep its memory while it waited for the log.
		return len(message), nil
	}
	slog.Warn(notice.Truncate(text, maxLogMessageLength))
	return len(message), nil
}
