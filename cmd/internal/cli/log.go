package cli

import (
	"context"
	"fmt"
	"log/slog"
)

// noteHandler prints what libraries log as notes of the program, with no time stamp.
type noteHandler struct {
	call  *Call
	attrs string
}

func (h noteHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo
}
func (h noteHandler) WithGroup(string) slog.Handler { return h }

func (h noteHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		h.attrs += " " + attr.String()
	}
	return h
}

func (h noteHandler) Handle(_ context.Context, record slog.Record) error {
	text := record.Message + h.attrs
	if record.Level >= slog.LevelWarn {
		text = "warning: " + text
	}
	for attr := range record.Attrs {
		text += fmt.Sprint(" ", attr)
	}
	h.call.Notef("%s", text)
	return nil
}
