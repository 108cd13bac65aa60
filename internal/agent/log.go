package agent

import (
	"context"
	"errors"
	"log/slog"

	"github.com/hashicorp/go-hclog"

	"github.com/postlude-dev/postlude/api"
	"github.com/postlude-dev/postlude/sdk"
)

// logReport leaves out what the command said, which may quote its transcript.
func logReport(logger hclog.Logger, report sdk.Report) {
	level, message := hclog.Debug, "claim "+string(report.Ending)
	if report.Ending == sdk.Failed {
		level = hclog.Warn
		if report.State == api.StateDead {
			message = "claim failed for good"
		}
	}
	details := []any{"consumer", report.Claim.ConsumerID, "session", report.Claim.SessionID, "attempt", report.Claim.AttemptCount}
	if failed, ok := errors.AsType[*failure](report.Err); ok {
		details = append(details, "reason", failed.reason)
	} else if report.Err != nil {
		details = append(details, "reason", report.Err)
	}
	logger.Log(level, message, details...)
}

// logHandler passes the SDK's messages to hclog.
type logHandler struct{ to hclog.Logger }

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	var details []any
	for attr := range record.Attrs {
		details = append(details, attr.Key, attr.Value.Any())
	}
	h.to.Log(hclog.LevelFromString(record.Level.String()), record.Message, details...)
	return nil
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.to = h.to.With(attr.Key, attr.Value.Any())
	}
	return h
}

func (h logHandler) WithGroup(name string) slog.Handler { return logHandler{h.to.Named(name)} }
