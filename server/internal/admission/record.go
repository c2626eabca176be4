package admission

import (
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// maxLogFields is at least the number of fields in a log line, so that they fit on the stack.
const maxLogFields = 13

// initMetrics exports the series that alerts and dashboards take rates of.
func initMetrics() {
	for _, outcome := range []inject.Outcome{inject.Injected, inject.Unchanged} {
		metrics.InitCounter(metrics.Admissions, string(outcome), "")
	}
	errorCodes := []names.Code{codeOwnerUnreadable, codeAccountFailed, codeStarting, codeOverloaded, codeInternalError}
	for _, code := range errorCodes {
		metrics.InitCounter(metrics.Admissions, string(outcomeError), string(code))
	}
}

// record counts a finished admission and writes its one log line.
func (h *Handler) record(ctx context.Context, call *admission) {
	elapsed := time.Since(call.start)
	recordMetrics(&call.result, elapsed)
	h.writeLog(ctx, call, elapsed)
}

func recordMetrics(result *inject.Result, elapsed time.Duration) {
	metrics.Admissions.WithLabelValues(string(result.Outcome), firstReasonCode(result)).Inc()
	metrics.AdmissionSeconds.Observe(elapsed.Seconds())

	// The API server's second call for a Pod repeats the warnings of the first.
	if result.Outcome != inject.Injected {
		return
	}
	for _, code := range result.Status.Warnings {
		metrics.AdmissionWarnings.WithLabelValues(string(code)).Inc()
	}
}

func (h *Handler) writeLog(ctx context.Context, call *admission, elapsed time.Duration) {
	result := &call.result
	level := logLevel(result.Outcome)
	if !h.options.Log.Enabled(ctx, level) {
		return
	}

	fields := make([]slog.Attr, 0, maxLogFields)
	fields = append(fields, slog.String("uid", truncate(call.request.UID, maxLogNameLength)))
	fields = append(fields, slog.String("result", string(result.Outcome)))
	fields = appendIfSet(fields, "code", firstReasonCode(result))
	fields = appendIfSet(fields, "namespace", truncate(call.request.Namespace, maxLogNameLength))
	fields = appendIfSet(fields, "pod", truncate(call.podName, maxLogNameLength))
	fields = appendIfSet(fields, "workload", truncate(result.Status.Workload, maxLogNameLength))
	fields = appendIfSet(fields, "agentRuntime", truncate(result.Status.AgentRuntime, maxLogNameLength))
	fields = appendIfSet(fields, "warnings", truncate(joinCodes(result.Status.Warnings), maxLogMessageLength))
	fields = appendIfSet(fields, "error", truncate(call.errorMessage, maxLogMessageLength))
	fields = appendIfSet(fields, "panic", truncate(call.panicValue, maxLogMessageLength))
	fields = appendIfSet(fields, "stack", call.stack)
	if call.request.DryRun {
		fields = append(fields, slog.Bool("dryRun", true))
	}
	fields = append(fields, slog.Int64("microseconds", elapsed.Microseconds()))

	// The record is built by hand, since Logger.Log would also look up the caller on every admission.
	line := slog.NewRecord(call.start, level, "admission", 0)
	line.AddAttrs(fields...)
	_ = h.options.Log.Handler().Handle(ctx, line) // There is nowhere to report a failed log write.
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

func firstReasonCode(result *inject.Result) string {
	if len(result.Reasons) == 0 {
		return ""
	}
	return string(result.Reasons[0].Code)
}

func appendIfSet(fields []slog.Attr, key, value string) []slog.Attr {
	if value == "" {
		return fields
	}
	return append(fields, slog.String(key, value))
}

// truncate shortens text from a request to the limit in bytes, and marks the cut.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// The cut may have split a character.
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// httpErrorLog logs the messages of net/http, which can quote a client's handshake.
type httpErrorLog struct{}

func (httpErrorLog) Write(message []byte) (int, error) {
	text := strings.TrimSuffix(string(message), "\n")
	if strings.HasSuffix(text, errEvicted.Error()) {
		// A metric counts these. An evicted handshake would keep its memory while it waited for the log.
		return len(message), nil
	}
	slog.Warn(truncate(text, maxLogMessageLength))
	return len(message), nil
}

// joinCodes separates codes with commas. It does not allocate in the usual case of one code or none.
func joinCodes(codes []names.Code) string {
	if len(codes) == 1 {
		return string(codes[0])
	}
	var joined strings.Builder
	for i, code := range codes {
		if i > 0 {
			joined.WriteByte(',')
		}
		joined.WriteString(string(code))
	}
	return joined.String()
}
