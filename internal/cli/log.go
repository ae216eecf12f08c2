package cli

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"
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

// Every returns a function that is true once in each period, counted from its first call.
func Every(period time.Duration) func() bool {
	var mutex sync.Mutex
	var last time.Time
	return func() bool {
		mutex.Lock()
		defer mutex.Unlock()
		due := !last.IsZero() && time.Since(last) >= period
		if due || last.IsZero() {
			last = time.Now()
		}
		return due
	}
}

// Countdown reports work that takes more than a few seconds, with the time left at its pace so far.
func (c *Call) Countdown(units string) func(done, total int) {
	began, sometimes := time.Now(), Every(3*time.Second)
	return func(done, total int) {
		if done < total && sometimes() {
			left := time.Since(began) / time.Duration(done) * time.Duration(total-done)
			c.Notef("%d of %d %s; about %v left", done, total, units, left.Round(time.Second))
		}
	}
}
