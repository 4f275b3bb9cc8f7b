package aws

import (
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

// minHintInterval keeps a caller's mistake from becoming a busy loop of billed reads.
const minHintInterval = 10 * time.Millisecond

// NewHints returns hints that come at every interval, since DynamoDB cannot tell a reader of a write.
func NewHints() backend.Hints { return pollingHints{} }

type pollingHints struct{}

func (pollingHints) Notify(_ string, interval time.Duration, hint func()) func() {
	stopped := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for ticks := time.Tick(max(interval, minHintInterval)); ; hint() {
			select {
			case <-ticks:
			case <-stopped:
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		ticking.Wait()
	})
}
