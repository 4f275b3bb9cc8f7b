package dev

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/perchplane/perch/shared/due"
)

// By default the heap doubles between collections. A busy server with a small heap then collects a hundred times a
// second, and one with thousands of streams takes twice the memory that it needs. With these the room for garbage is
// 25 MiB and a tenth of what is live.
const (
	growthPercent = 10
	ballastBytes  = 250 << 20
)

// quietFor is how long a server goes without a collection before it gives that room back to the system.
const quietFor = 2 * time.Second

// paceCollector holds until ctx ends. It leaves a pace that the user has set.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	// It counts as live, but is never touched, and so takes no memory.
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	defer debug.SetGCPercent(debug.SetGCPercent(growthPercent))
	var seen, released uint64
	for due.Sleep(ctx, quietFor) {
		before := seen
		if seen = collections(); seen == before && seen != released {
			debug.FreeOSMemory()
			released = seen
		}
	}
}

// collections leaves out those that FreeOSMemory makes.
func collections() uint64 {
	samples := []metrics.Sample{{Name: "/gc/cycles/automatic:gc-cycles"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()
}
