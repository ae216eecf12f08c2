package pyserver

import (
	"runtime"
	"runtime/debug"
)

// collectOften keeps the garbage of planning to a few megabytes. Go would let it grow as large as the model's weights,
// although those hold no pointers and cost a collection nothing.
func collectOften() {
	const garbageBytes = 16 << 20
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	debug.SetGCPercent(int(min(max(100*garbageBytes/stats.HeapAlloc, 2), 75)))
}

// rest gives the system what making a plan has left over. The server may now wait for as long as the session lasts.
func rest() {
	debug.FreeOSMemory()
	collectOften()
}
