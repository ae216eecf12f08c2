package cli

import (
	"sync"
	"time"
)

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
