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

// Heartbeat is for work whose steps can be long. It repeats the note whenever a period passes with no call of heard.
func (c *Call) Heartbeat(period time.Duration, note string) (heard, stop func()) {
	began, ticker, stopped := time.Now(), time.NewTicker(period), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				c.Notef("%s, after %v", note, time.Since(began).Round(time.Second))
			case <-stopped:
				return
			}
		}
	}()
	// The send returns only once no note is being written.
	return func() { ticker.Reset(period) }, func() { stopped <- struct{}{} }
}
