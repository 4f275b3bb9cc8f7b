package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
)

// table reads from memory and on a pool of connections, and hands all writes to one goroutine.
type table struct {
	*readers
	memory *memory
	// writes has no buffer: a write is either still its caller's to abandon, or sure to be answered.
	writes  chan *pendingWrite
	closed  chan struct{}
	writer  *writer
	writing sync.WaitGroup
}

// openTable calls committed with the changes of each commit, before it acknowledges them.
func openTable(path string, committed func([]backend.Change)) (*table, error) {
	conn, err := openDatabase(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", databaseFile, err)
	}
	t := &table{memory: newMemory(), writes: make(chan *pendingWrite), closed: make(chan struct{})}
	if err = conn.replay(t.memory); err == nil {
		t.readers, err = openReaders(path, t.closed)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", databaseFile, err), conn.close())
	}
	t.writer = &writer{conn: conn, memory: t.memory, committed: committed}
	_ = t.writer.fold() // a full disk must not keep the data from being read
	t.writing.Go(func() { t.writer.run(t.writes, t.closed) })
	return t, nil
}

// close closes the writer's connection last, which moves the write-ahead log into the database file.
func (t *table) close() error {
	close(t.closed)
	t.writing.Wait()
	return errors.Join(t.readers.close(), t.writer.conn.close())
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
