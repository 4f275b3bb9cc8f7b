package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/perchplane/perch/shared/layout"
)

// newsboard holds a context for each name that was told or asked about; it ends when the news is told.
type newsboard struct {
	mu      sync.Mutex
	notices map[string]notice
	// wakeSeq is the record's when the news was last read.
	wakeSeq int64
}

type notice struct {
	told context.Context
	tell context.CancelFunc
}

func (n *newsboard) notice(name string) notice {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.notices == nil {
		n.notices = map[string]notice{}
	}
	if _, found := n.notices[name]; !found {
		told, tell := context.WithCancel(context.Background())
		n.notices[name] = notice{told: told, tell: tell}
	}
	return n.notices[name]
}

// Heard reports whether the work has been woken with this news.
func (l *Lease) Heard(news string) bool { return l.news.notice(news).told.Err() != nil }

// Until returns a context that also ends when the work is woken with this news.
func (l *Lease) Until(ctx context.Context, news string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.news.notice(news).told, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

func (l *Lease) loadNews(ctx context.Context, wakeSeq int64) error {
	if wakeSeq == l.news.wakeSeq {
		return nil
	}
	if l.work.LooksAround {
		l.news.wakeSeq = wakeSeq
		l.tellWakeup(wakeSeq)
		return nil
	}
	err := l.engine.eachEntry(ctx, l.work.ID, layout.NewsPrefix, func(name string, _ json.RawMessage) {
		l.news.notice(name).tell()
	})
	if err == nil {
		l.news.wakeSeq = wakeSeq
	}
	return err
}

// refresh picks up news, and returns ErrFenced if the lease is over.
func (l *Lease) refresh(ctx context.Context) error {
	l.refreshing <- struct{}{}
	defer func() { <-l.refreshing }()
	item, err := l.engine.table.Get(ctx, layout.Work(l.work.ID))
	if err != nil {
		return fmt.Errorf("read the record of work %s: %w", l.work.ID, err)
	}
	if own := l.latest.Load(); own.version == item.Version {
		return l.loadNews(ctx, own.wakeSeq)
	}
	stored, err := layout.Decode[record](item)
	if err != nil {
		return err
	}
	if !l.holds(stored) {
		return ErrFenced
	}
	return l.loadNews(ctx, stored.WakeSeq)
}
