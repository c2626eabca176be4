package admission

import (
	"context"
	"log/slog"
	"time"

	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/internal/metrics"
)

type logEntry struct {
	start   time.Time
	request request
	pod     string
	result  inject.Result
	problem string
	// patchBuffer is lent to the engine until the answer is written.
	patchBuffer []byte
}

// record counts the admission and writes its one log line.
func (h *Handler) record(ctx context.Context, entry *logEntry) {
	result, elapsed, code := &entry.result, time.Since(entry.start), ""
	if len(result.Reasons) > 0 {
		code = string(result.Reasons[0].Code)
	}
	metrics.Admissions.WithLabelValues(string(result.Outcome), code).Inc()
	metrics.AdmissionSeconds.Observe(elapsed.Seconds())

	warnings := ""
	for _, warning := range result.Status.Warnings {
		warnings += "," + string(warning)
		// The second call repeats the warnings of the first.
		if result.Outcome == inject.Injected {
			metrics.AdmissionWarnings.WithLabelValues(string(warning)).Inc()
		}
	}

	level := slog.LevelInfo
	switch result.Outcome {
	case inject.Refused, badRequest:
		level = slog.LevelWarn
	case failed:
		level = slog.LevelError
	}
	if !h.log.Enabled(ctx, level) {
		return
	}
	// Built by hand, since Logger.Log would also look up the caller on every admission.
	line := slog.NewRecord(entry.start, level, "admission", 0)
	attrs := append(make([]slog.Attr, 0, 12), slog.String("uid", entry.request.UID), slog.String("result", string(result.Outcome)))
	for _, field := range [...][2]string{
		{"code", code}, {"namespace", entry.request.Namespace}, {"pod", entry.pod},
		{"workload", result.Status.Workload}, {"agentRuntime", result.Status.AgentRuntime},
		{"warnings", warnings[min(1, len(warnings)):]}, {"error", entry.problem},
	} {
		if field[1] != "" {
			attrs = append(attrs, slog.String(field[0], field[1]))
		}
	}
	if entry.request.DryRun {
		attrs = append(attrs, slog.Bool("dryRun", true))
	}
	line.AddAttrs(append(attrs, slog.Int64("microseconds", elapsed.Microseconds()))...)
	_ = h.log.Handler().Handle(ctx, line) // there is nowhere to report a failed log write
}
