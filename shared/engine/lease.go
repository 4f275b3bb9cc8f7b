package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/layout"
)

var (
	// ErrFenced means that the lease is over: the work has ended or passed to another worker.
	ErrFenced = errors.New("the lease is no longer held")

	errStaleOffer = errors.New("the stretch is over")
)

// Lease is a worker's right to write on behalf of one piece of work.
type Lease struct {
	engine   *Engine
	work     Work
	stretch  backend.Stretch
	epoch    int64
	holder   string
	claim    string
	duration time.Duration
	// failures and wakeSeq are as they were at the claim.
	failures int
	wakeSeq  int64

	// writing keeps renewals from colliding with the holder's other writes, which DynamoDB would cancel.
	// It holds a token, since a wait for a mutex would stop a test's virtual clock.
	writing chan struct{}
	stored  record
	// latest is the last version of the record that this lease has written, or is writing.
	latest atomic.Pointer[revision]
	// outrun is set once another worker is seen to have the epoch that this one was about to take.
	outrun atomic.Bool
	// committing, unless nil, is the Worker's.
	committing chan struct{}
	// refreshing holds a token, as writing does.
	refreshing chan struct{}

	Journal
	news    newsboard
	wakeups chan Wakeup
}

type revision struct {
	version string
	wakeSeq int64
}

// claim takes the lease on the work of a stretch. It returns errStaleOffer or ErrLeased when there is none to take.
func (e *Engine) claim(
	ctx context.Context, offer backend.Stretch, holder string, duration time.Duration,
) (*Lease, error) {
	l := &Lease{
		engine: e, stretch: offer, holder: holder, claim: rand.Text(), duration: duration,
		writing: make(chan struct{}, 1), refreshing: make(chan struct{}, 1), wakeups: make(chan Wakeup, 1),
	}
	if err := backend.Retry(ctx, func() error { return l.tryClaim(ctx) }); err != nil {
		return nil, err
	}
	l.work, l.failures, l.wakeSeq = l.stored.Work, l.stored.Failures, l.stored.WakeSeq
	l.latest.Store(&revision{l.stored.item.Version, l.wakeSeq})
	return l, nil
}

func (l *Lease) tryClaim(ctx context.Context) (err error) {
	stored := &l.stored
	*stored, err = l.engine.read(ctx, l.stretch.Work)
	switch {
	case err != nil:
		return err
	case !stored.exists() || stored.Stretch != l.stretch.Number || stored.State == parked:
		return errStaleOffer
	case stored.Claim == l.claim:
		return nil
	case stored.State == leased && !due.Now(stored.item):
		return ErrLeased
	case stored.State == leased:
		stored.countFailure()
	}
	l.epoch = stored.Epoch + 1
	// Work that has waited long, or has outlived a stretch, may be failing before it writes.
	// Only a stored lease counts that.
	if stored.WritesFirst && stored.isNew() && time.Since(stored.DueAt) < l.duration {
		return nil
	}
	l.take(stored)
	return l.engine.table.Write(ctx, stored.save())
}

func (l *Lease) take(stored *record) {
	stored.State, stored.DueAt, stored.Progressed = leased, time.Now().Add(l.duration), false
	stored.Epoch, stored.Holder, stored.Claim = l.epoch, l.holder, l.claim
}

// Work returns what the lease is on.
func (l *Lease) Work() Work { return l.work }

// Execution is where this stretch is supervised, in the words of backend.Supervisor.
func (l *Lease) Execution() string { return l.engine.supervisor.Execution(l.stretch) }

// load reads the journal and the news.
func (l *Lease) load(ctx context.Context) error {
	return errors.Join(l.loadJournal(ctx), l.refresh(ctx))
}

// holds also reports true of a lease that is still to be taken with its first write.
func (l *Lease) holds(stored record) bool {
	switch {
	case stored.State == queued:
		return stored.Epoch == l.epoch-1 && stored.Stretch == l.stretch.Number
	case stored.State != leased || stored.Epoch != l.epoch:
		return false
	case stored.Claim != l.claim:
		l.outrun.Store(true)
		return false
	}
	return true
}

// write changes the record and applies what change returns, if the lease is still held. That also renews it.
func (l *Lease) write(ctx context.Context, change func(*record) ([]backend.Op, error)) (record, error) {
	l.writing <- struct{}{}
	defer func() { <-l.writing }()
	writeID := rand.Text()
	stored, firstTry := l.stored, true
	// inDoubt is the version of the record over which a try may yet land.
	var inDoubt string
	err := backend.Retry(ctx, func() (err error) {
		if !firstTry {
			if stored, err = l.engine.read(ctx, l.work.ID); err != nil || stored.LastWrite == writeID {
				return err
			}
		}
		if firstTry = false; !l.holds(stored) {
			return ErrFenced
		}
		over := stored.item.Version
		if over == inDoubt {
			// A new version turns that try away, or it could land in place of the next, which may make other uids.
			if err := l.engine.table.Write(ctx, stored.save()); err != nil {
				return err
			}
			over = stored.item.Version
		}
		if stored.State == queued {
			l.take(&stored)
		}
		stored.DueAt, stored.LastWrite = time.Now().Add(l.duration), writeID
		ops, err := change(&stored)
		if err != nil {
			return err
		}
		if ops = append(ops, stored.save()); l.holds(stored) {
			l.latest.Store(&revision{stored.item.Version, stored.WakeSeq})
		}
		if err = l.engine.table.Write(ctx, ops...); errors.Is(err, backend.ErrUnavailable) {
			inDoubt = over
		}
		return err
	})
	if err == nil {
		l.stored = stored
	}
	return stored, err
}

// Update reads what it needs and returns writes to apply under a lease. It is called again if they meet a change.
// After a success, those of its last call are the ones that were applied.
type Update func() ([]backend.Op, error)

// Write applies an update if the lease is still held, and otherwise returns ErrFenced.
func (l *Lease) Write(ctx context.Context, update Update) error {
	_, err := l.write(ctx, func(*record) ([]backend.Op, error) { return update() })
	return err
}

// Renew moves the end of the lease on.
func (l *Lease) Renew(ctx context.Context) error { return l.Write(ctx, noUpdate) }

func noUpdate() ([]backend.Op, error) { return nil, nil }

// Park applies an update and gives the lease up until a time, or with the zero
// time until the work is woken. If news has come since the claim, the Runner
// may have missed it, so the work runs again at once.
func (l *Lease) Park(ctx context.Context, until time.Time, update Update) error {
	return l.park(ctx, until, func(*record) ([]backend.Op, error) { return update() })
}

func (l *Lease) park(ctx context.Context, until time.Time, change func(*record) ([]backend.Op, error)) error {
	stored, err := l.write(ctx, func(stored *record) ([]backend.Op, error) {
		stored.State, stored.DueAt, stored.Holder = parked, until, ""
		if stored.WakeSeq != l.wakeSeq {
			stored.requeue()
		}
		return change(stored)
	})
	// The context ends with the lease, and a write that reports an error may have got through.
	ctx = context.WithoutCancel(ctx)
	switch {
	case err == nil && stored.State == queued:
		l.engine.supervise(ctx, stored)
	case !stored.DueAt.IsZero():
		l.engine.scheduler.Remind(ctx, layout.Work(l.work.ID), stored.DueAt)
	}
	return err
}

// retryLater ends a lease whose Runner failed, and has the work tried again after a pause.
func (l *Lease) retryLater(ctx context.Context, pause time.Duration) error {
	return l.park(ctx, time.Now().Add(pause), func(stored *record) ([]backend.Op, error) {
		stored.countFailure()
		return nil, nil
	})
}

// handOn ends a lease through no fault of the work, which stays in the same stretch.
func (l *Lease) handOn(ctx context.Context) error {
	_, err := l.write(ctx, func(stored *record) ([]backend.Op, error) {
		stored.State, stored.DueAt, stored.Holder = queued, time.Now(), ""
		return nil, nil
	})
	return err
}
