package backend

import (
	"context"
	"time"
)

// Subscribe is Hints.Notify for a reader that waits on a channel. Hints that it has not taken are merged.
func Subscribe(hints Hints, partition string, interval time.Duration) (written <-chan struct{}, stop func()) {
	hinted := make(chan struct{}, 1)
	return hinted, hints.Notify(partition, interval, func() {
		select {
		case hinted <- struct{}{}:
		default:
		}
	})
}

// Await calls look until it reports that it is done, or patience is closed: at once,
// and then after each write to a partition. A backend that has to poll does so at interval.
func Await(
	ctx context.Context, hints Hints, partition string, interval time.Duration, patience <-chan struct{},
	look func() (done bool, err error),
) error {
	written, stop := Subscribe(hints, partition, interval)
	defer stop()
	for {
		if done, err := look(); err != nil || done {
			return err
		}
		select {
		case <-written:
		case <-patience:
			return context.Cause(ctx)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
