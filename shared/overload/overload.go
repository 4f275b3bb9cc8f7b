// Package overload decides whom to turn away when there is more to do than can be done.
//
// A Gate shares one process among the requests that it is serving. A Backlog goes by the table, so it holds
// across any number of processes. Both refuse only the tenants that have more than their share.
package overload

import (
	"cmp"
	"net/http"
	"time"

	"github.com/perchplane/perch/shared/problem"
)

// queueTime is less than the 45 s of silence after which the Go client takes a connection for broken.
const queueTime = 30 * time.Second

// Limits say what counts as overload. Zero takes the default.
type Limits struct {
	// Busy is how many requests a process works on at once. Each tenant may have Queued more wait, for QueueTime.
	Busy, Queued int
	QueueTime    time.Duration
	// Backlog is how much work may have been due for longer than BacklogAge.
	Backlog    int
	BacklogAge time.Duration
	// Spread is as in backend.Backend, and tells how much of the backlog one shard holds.
	Spread int
}

func (l Limits) withDefaults() Limits {
	l.Busy, l.Queued, l.QueueTime = cmp.Or(l.Busy, 256), cmp.Or(l.Queued, 8192), cmp.Or(l.QueueTime, queueTime)
	l.Backlog, l.BacklogAge = cmp.Or(l.Backlog, 1000), cmp.Or(l.BacklogAge, 30*time.Second)
	l.Spread = max(1, l.Spread)
	return l
}

func refusal(pause time.Duration, format string, args ...any) error {
	refused := problem.New(http.StatusTooManyRequests, "the server is overloaded: "+format, args...)
	refused.RetryAfter = max(1, int64(pause/time.Second))
	return refused
}
