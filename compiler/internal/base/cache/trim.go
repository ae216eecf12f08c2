package cache

import (
	"os"
	"strings"
	"time"
)

// Trimming is housekeeping: if any of it fails, entries are only kept longer or built again.

const (
	day             = 24 * time.Hour
	keepUnused      = 30 * day
	temporaryPrefix = "tmp-" // what a killed process leaves goes after a day
)

// Touch records that a file of the cache was used. It seldom writes.
func Touch(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Hour {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
}

func (c *Cache) trimDaily() {
	stamp := c.Path("trimmed")
	if info, err := os.Stat(stamp); err == nil && time.Since(info.ModTime()) < day {
		return
	}
	if os.WriteFile(stamp, []byte(time.Now().Format(time.RFC3339)), 0o644) != nil {
		return
	}
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		limit := keepUnused
		if strings.HasPrefix(entry.Name(), temporaryPrefix) {
			limit = day
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > limit {
			_ = os.RemoveAll(c.Path(entry.Name()))
		}
	}
}
