package embedded

import (
	"context"
	"errors"
	"sync"

	"github.com/perchplane/perch/shared/backend/inprocess"
	"github.com/perchplane/perch/shared/errand"
)

// readerCount is small because reads take microseconds and each connection has a cache of its own.
const readerCount = 4

// readers lends out the connections that only read.
type readers struct {
	closed <-chan struct{}
	// lent holds a token for each connection that is in use.
	lent chan struct{}

	mu sync.Mutex
	// idle is a stack, since the connection that was used last is likely to have the pages that are wanted next.
	idle []*connection
}

func openReaders(path string, closed <-chan struct{}) (*readers, error) {
	r := &readers{closed: closed, lent: make(chan struct{}, readerCount)}
	for range readerCount {
		conn, err := connect(path)
		if err != nil {
			return nil, errors.Join(err, r.close())
		}
		r.idle = append(r.idle, conn)
	}
	return r, nil
}

// close waits for the reads that are under way.
func (r *readers) close() (err error) {
	for range readerCount {
		r.lent <- struct{}{}
	}
	for _, conn := range r.idle {
		err = errors.Join(err, conn.close())
	}
	return err
}

func (r *readers) read(ctx context.Context, work func(*connection) error) error {
	if err := inprocess.Usable(ctx, r.closed); err != nil {
		return err
	}
	select {
	case r.lent <- struct{}{}:
	case <-r.closed:
		return inprocess.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	conn := r.take()
	defer r.giveBack(conn)
	if err := work(conn); err != nil {
		return unavailable(err)
	}
	return nil
}

// readAside is read for what each of thousands of streams does, which would all keep the deep stack that SQLite needs.
func (r *readers) readAside(ctx context.Context, work func(*connection) error) error {
	return r.read(ctx, func(conn *connection) error { return errand.Aside(func() error { return work(conn) }) })
}

func (r *readers) take() (conn *connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := len(r.idle) - 1
	conn, r.idle = r.idle[last], r.idle[:last]
	return conn
}

func (r *readers) giveBack(conn *connection) {
	r.mu.Lock()
	r.idle = append(r.idle, conn)
	r.mu.Unlock()
	<-r.lent
}
