// Package logging gives a plugin slog loggers that never show its secrets.
package logging

import (
	"context"
	"io"
	"log/slog"
	"math"
	"os"
	"strings"
)

// The levels that POSTLUDE_LOG_LEVEL may name beside slog's own.
var extraLevels = map[string]slog.Level{"trace": slog.LevelDebug - 4, "fatal": slog.LevelError + 4, "silent": math.MaxInt32}

// New returns a logger of redacted JSON lines, at the level in
// POSTLUDE_LOG_LEVEL or else info. It counts POSTLUDE_TOKEN as a secret.
func New(to io.Writer) *slog.Logger {
	_ = AddSecret(strings.TrimSpace(os.Getenv("POSTLUDE_TOKEN"))) // there may be none
	name := strings.ToLower(strings.TrimSpace(os.Getenv("POSTLUDE_LOG_LEVEL")))
	level, known := extraLevels[name]
	known = known || name == "" || level.UnmarshalText([]byte(name)) == nil
	logger := slog.New(leveled{slog.NewJSONHandler(Redacting(to), nil), level})
	if !known {
		logger.Warn("POSTLUDE_LOG_LEVEL is unknown: use silent, fatal, error, warn, info, debug or trace", "value", name)
	}
	return logger
}

// Child is parent.With for a logger that has a level of its own, above or below its parent's.
func Child(parent *slog.Logger, level slog.Leveler, bindings ...any) *slog.Logger {
	return slog.New(leveled{parent.Handler(), level}).With(bindings...)
}

// Verbose reports whether the logger writes debug lines.
func Verbose(logger *slog.Logger) bool { return logger.Enabled(context.Background(), slog.LevelDebug) }

type leveled struct {
	slog.Handler
	level slog.Leveler
}

func (h leveled) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level.Level() }

func (h leveled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return leveled{h.Handler.WithAttrs(attrs), h.level}
}

func (h leveled) WithGroup(name string) slog.Handler {
	return leveled{h.Handler.WithGroup(name), h.level}
}
