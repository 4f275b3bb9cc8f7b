package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
)

// readerCount is small because reads take microseconds and each connection has a cache of its own.
const readerCount = 4

// table hands reads to a few goroutines and all writes to one, each with a connection of its own.
// SQLite needs a deep stack, which thousands of callers would otherwise each grow and keep.
type table struct {
	memory *memory
	// Neither has a buffer: a call is either still its caller's to abandon, or sure to be answered.
	reads  chan *pendingRead
	writes chan *pendingWrite
	closed chan struct{}

	// connections end with the writer's.
	connections []*connection
	serving     sync.WaitGroup
}

type pendingRead struct {
	work     func(*connection) error
	answered chan error
}

// openTable calls committed with the changes of each commit, before it acknowledges them.
func openTable(path string, committed func([]backend.Change)) (*table, error) {
	conn, err := openDatabase(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", databaseFile, err)
	}
	t := &table{
		reads: make(chan *pendingRead), writes: make(chan *pendingWrite), closed: make(chan struct{}),
		memory: newMemory(), connections: []*connection{conn},
	}
	if err := conn.replay(t.memory); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", databaseFile, err), t.close())
	}
	for range readerCount {
		reader, err := connect(path)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", databaseFile, err), t.close())
		}
		t.connections = slices.Insert(t.connections, 0, reader)
		t.serving.Go(func() { t.serveReads(reader) })
	}
	writing := &writer{conn: conn, memory: t.memory, committed: committed}
	_ = writing.fold() // a full disk must not keep the data from being read
	t.serving.Go(func() { writing.run(t.writes, t.closed) })
	return t, nil
}

// close closes the writer's connection last, which moves the write-ahead log into the database file.
func (t *table) close() (err error) {
	close(t.closed)
	t.serving.Wait()
	for _, conn := range t.connections {
		err = errors.Join(err, conn.close())
	}
	return err
}

func (t *table) serveReads(conn *connection) {
	for {
		select {
		case read := <-t.reads:
			read.answered <- read.work(conn)
		case <-t.closed:
			return
		}
	}
}

func (t *table) read(ctx context.Context, work func(*connection) error) error {
	if err := inprocess.Usable(ctx, t.closed); err != nil {
		return err
	}
	read := &pendingRead{work: work, answered: make(chan error, 1)}
	select {
	case t.reads <- read:
		if err := <-read.answered; err != nil {
			return unavailable(err)
		}
		return nil
	case <-t.closed:
		return inprocess.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *table) Get(ctx context.Context, key backend.Key) (backend.Item, error) {
	if err := cmp.Or(key.Validate(), inprocess.Usable(ctx, t.closed)); err != nil {
		return backend.Item{}, err
	}
	item, since := t.memory.find(key)
	if item == nil {
		item = new(backend.Item)
		if err := t.read(ctx, func(conn *connection) (err error) {
			*item, err = conn.get(key, time.Now())
			return err
		}); err != nil {
			return backend.Item{}, err
		}
		item.Key = key
		t.memory.offer(item, since)
	}
	if !isLive(item, time.Now()) {
		return backend.Item{}, nil
	}
	return copyOf(item), nil
}

func (t *table) GetMany(ctx context.Context, keys []backend.Key) (items []backend.Item, err error) {
	if err := inprocess.Usable(ctx, t.closed); err != nil {
		return nil, err
	}
	items = make([]backend.Item, len(keys))
	for i, key := range keys {
		if items[i], err = t.Get(ctx, key); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// Write heeds ctx only until the writer takes the write, so an error from ctx means that nothing was written.
func (t *table) Write(ctx context.Context, ops ...backend.Op) error {
	if err := backend.ValidateWrite(ops); err != nil {
		return err
	}
	if err := inprocess.Usable(ctx, t.closed); err != nil {
		return err
	}
	write := &pendingWrite{ops: ops, answered: make(chan struct{})}
	select {
	case t.writes <- write:
		<-write.answered
		return write.err
	case <-t.closed:
		return inprocess.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}
