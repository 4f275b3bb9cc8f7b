package backendtest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// Faults gives the chance, from 0 to 1, of each way to misbehave. The zero value injects nothing.
type Faults struct {
	// Throttled refuses a read or write of the table with ErrThrottled.
	Throttled float64
	// Contended refuses a write with ErrContended.
	Contended float64
	// WriteLost fails a write with ErrUnavailable, without effect.
	WriteLost float64
	// ReplyLost applies a write, and reports ErrUnavailable.
	ReplyLost float64
	// WriteLate fails a write with ErrUnavailable, and applies it just before the next write to any of its items.
	WriteLate float64
	// WriteResent applies a write that has a condition, and reports ErrCondition.
	WriteResent float64
	// ShortPage ends a page early, perhaps before its first entry, and names a successor.
	ShortPage float64
	// IndexLag has the indexes go on showing a written item as it was before.
	IndexLag float64

	// ChangeLost keeps a change from a follower of the feed.
	ChangeLost float64
	// ChangeDuplicated delivers a change again, later.
	ChangeDuplicated float64
	// ChangeReordered holds a change back while others pass it.
	ChangeReordered float64

	// MessageLost drops a message that Send has accepted.
	MessageLost float64
	// MessageDuplicated sends a message twice.
	MessageDuplicated float64

	// StartLost fails Supervisor.Start with ErrUnavailable, without effect.
	StartLost float64
	// AssignmentDuplicated hands an assignment to the following caller of Next as well.
	AssignmentDuplicated float64

	// BlobUnavailable fails a call on the blobs with ErrUnavailable, without effect.
	BlobUnavailable float64

	// MaxLag bounds how long an index lags and a change is held back. The default is 150 ms.
	MaxLag time.Duration
}

// AWSLike returns every fault at a rate far above AWS's, yet low enough for retries to get through quickly.
func AWSLike() Faults {
	return Faults{
		Throttled: 0.03, Contended: 0.03, WriteLost: 0.02, ReplyLost: 0.02, WriteLate: 0.01, WriteResent: 0.02,
		ShortPage: 0.05, IndexLag: 0.05,
		ChangeLost: 0.02, ChangeDuplicated: 0.03, ChangeReordered: 0.03,
		MessageLost: 0.02, MessageDuplicated: 0.03,
		StartLost: 0.03, AssignmentDuplicated: 0.03,
		BlobUnavailable: 0.03,
	}
}

// WithFaults returns b with faults injected into its table, feed, queue, supervisor and blobs.
//
// The result is safe for concurrent use and needs no closing. One seed gives
// the same faults to the same sequence of calls.
func WithFaults(b backend.Backend, seed uint64, faults Faults) backend.Backend {
	faults.MaxLag = cmp.Or(faults.MaxLag, 150*time.Millisecond)
	in := &injector{Faults: faults, random: rand.New(rand.NewPCG(seed, 0))}
	b.Table = &faultyTable{inner: b.Table, in: in, lagging: map[backend.Key]laggingItem{}}
	b.Feed = faultyFeed{inner: b.Feed, in: in}
	b.Queue = faultyQueue{Queue: b.Queue, in: in}
	b.Supervisor = &faultySupervisor{inner: b.Supervisor, in: in, duplicates: make(chan backend.Assignment, 1)}
	b.Blobs = faultyBlobs{inner: b.Blobs, in: in}
	return b
}

// injector decides when a fault strikes.
type injector struct {
	Faults

	mu     sync.Mutex
	random *rand.Rand
}

func (in *injector) strikes(chance float64) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.random.Float64() < chance
}

func (in *injector) below(n int) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.random.IntN(n)
}

// lag returns between a tenth of MaxLag and all of it.
func (in *injector) lag() time.Duration { return in.MaxLag / 10 * time.Duration(1+in.below(10)) }

func injected(kind error) error { return fmt.Errorf("%w (injected)", kind) }
