package admission

import (
	"context"
	"log/slog"
	"time"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

// maxLogFields is at least the number of fields in a log line, so that they fit on the stack.
const maxLogFields = 12

// initMetrics exports the series that alerts and dashboards take rates of.
func initMetrics() {
	for _, outcome := range []inject.Outcome{inject.Injected, inject.Unchanged} {
		metrics.InitCounter(metrics.Admissions, string(outcome), "")
	}
	for _, code := range []inject.Code{codeOwnerUnreadable, codeAccountFailed, codeStarting, codeOverloaded} {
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
	fields = append(fields, slog.String("uid", call.request.UID))
	fields = append(fields, slog.String("result", string(result.Outcome)))
	fields = appendIfSet(fields, "code", firstReasonCode(result))
	fields = appendIfSet(fields, "namespace", call.request.Namespace)
	fields = appendIfSet(fields, "pod", call.podName)
	fields = appendIfSet(fields, "workload", result.Status.Workload)
	fields = appendIfSet(fields, "agentRuntime", result.Status.AgentRuntime)
	fields = appendIfSet(fields, "warnings", joinCodes(result.Status.Warnings))
	fields = appendIfSet(fields, "error", call.errorMessage)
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

// joinCodes separates codes with commas. It does not allocate in the usual case of one code or none.
func joinCodes(codes []inject.Code) string {
	if len(codes) == 0 {
		return ""
	}
	joined := string(codes[0])
	for _, code := range codes[1:] {
		joined += "," + string(code)
	}
	return joined
}
