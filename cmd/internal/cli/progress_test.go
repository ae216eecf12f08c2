package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestHeartbeatFillsOnlySilences(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notes strings.Builder
		heard, stop := (&Call{Stderr: &notes, program: "nnc"}).Heartbeat(10*time.Second, "working")
		time.Sleep(9 * time.Second)
		heard()
		time.Sleep(25 * time.Second)
		stop()
		time.Sleep(time.Minute)
		assert.Equal(t, "nnc: working, after 19s\nnnc: working, after 29s\n", notes.String())
	})
}
