package pyserver

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// collectOften keeps the garbage of planning to a few megabytes. Go would let it grow as large as the model's weights,
// although those hold no pointers and cost a collection nothing.
func collectOften() {
	const garbageBytes = 16 << 20
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	debug.SetGCPercent(int(min(max(100*garbageBytes/stats.HeapAlloc, 2), 75)))
}

// collectSeldom is for once runs wait for plans: collecting during each of those would double its time. It is called
// after every plan, because Go takes a share of the live heap, and that shrinks a hundredfold when packed weights go.
func collectSeldom() {
	const garbageBytes, smallestHeap = 32 << 20, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(100*garbageBytes/max(live[0].Value.Uint64(), smallestHeap), 2)))
}
