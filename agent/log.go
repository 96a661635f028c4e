package agent

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/tender-edge/tender/internal/base/term"
	"github.com/tender-edge/tender/internal/site/config"
)

// logStyle is the level and the format of every logger of a daemon, so both change at once.
type logStyle struct {
	level  slog.LevelVar
	isJSON atomic.Bool
}

func (s *logStyle) follow(cfg *config.Config) {
	s.level.Set(cfg.LogLevel)
	s.isJSON.Store(cfg.LogJSON)
}

func (s *logStyle) logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: &s.level}
	asJSON := slog.NewJSONHandler(term.JSONWriter{Out: out}, options)
	return slog.New(styled{slog.NewTextHandler(out, options), asJSON, s})
}

type styled struct {
	slog.Handler
	json  slog.Handler
	style *logStyle
}

func (h styled) Handle(ctx context.Context, record slog.Record) error {
	if h.style.isJSON.Load() {
		return h.json.Handle(ctx, record)
	}
	return h.Handler.Handle(ctx, record)
}

func (h styled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return styled{h.Handler.WithAttrs(attrs), h.json.WithAttrs(attrs), h.style}
}

func (h styled) WithGroup(name string) slog.Handler {
	return styled{h.Handler.WithGroup(name), h.json.WithGroup(name), h.style}
}
