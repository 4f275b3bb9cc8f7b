package embedded

import (
	"bytes"
	"fmt"
	"time"

	"github.com/perchplane/perch/shared/backend"
)

const (
	// A batch ends with the write that brings it to either of these, which bound how long its first waits for its last.
	maxBatchWrites = 4096
	maxBatchBytes  = 4 << 20

	// The redo log is folded once it has reached either of these. Writes wait meanwhile, for a time that is in
	// proportion to that of the commits.
	maxRedoCommits = 32
	maxRedoBytes   = 256 << 10

	sweepInterval = time.Minute
	// sweepBatchItems bounds how long a sweep holds up writes.
	sweepBatchItems = 500
)

type pendingWrite struct {
	ops      []backend.Op
	err      error
	answered chan struct{}
}

// writer commits together all the writes that arrived during the previous
// commit, so they share one fsync and a lone write waits for nobody.
type writer struct {
	conn      *connection
	memory    *memory
	committed func([]backend.Change)

	redoCommits, redoBytes int
}

func (w *writer) run(writes <-chan *pendingWrite, closed <-chan struct{}) {
	sweep := time.NewTimer(sweepInterval)
	defer sweep.Stop()
	for {
		select {
		case first := <-writes:
			w.commit(gather(first, writes))
			_ = w.makeRoom() // now is the best time, and the next commit tries again
		case <-sweep.C:
			sweep.Reset(w.sweep())
		case <-closed:
			_ = w.fold() // or else the next start finds the log
			return
		}
	}
}

func gather(first *pendingWrite, waiting <-chan *pendingWrite) []*pendingWrite {
	batch := []*pendingWrite{first}
	for size := first.size(); len(batch) < maxBatchWrites && size < maxBatchBytes; {
		select {
		case write := <-waiting:
			batch, size = append(batch, write), size+write.size()
		default:
			return batch
		}
	}
	return batch
}

func (p *pendingWrite) size() (size int) {
	for i := range p.ops {
		size += p.ops[i].Item.Size()
	}
	return size
}

// commit answers even refused writes only at the end, because a refusal may
// rest on an earlier write of the batch, which is not yet durable.
func (w *writer) commit(batch []*pendingWrite) {
	open := &transaction{writer: w, now: time.Now(), latest: make(map[backend.Key]*backend.Item, 4*len(batch))}
	err := w.makeRoom()
	if err == nil {
		err = w.conn.transact(func() error { return open.record(batch) })
	}
	if err == nil {
		w.publish(open.items)
	}
	for _, write := range batch {
		if err != nil {
			write.err = unavailable(err)
		}
		close(write.answered)
	}
}

func (w *writer) publish(items []*backend.Item) {
	w.memory.add(items)
	changes := make([]backend.Change, len(items))
	for i, item := range items {
		if changes[i].Key = item.Key; item.Exists() {
			changes[i].Item = *item
		}
	}
	w.committed(changes)
}

func (w *writer) makeRoom() error {
	if w.redoCommits < maxRedoCommits && w.redoBytes < maxRedoBytes {
		return nil
	}
	return w.fold()
}

func (w *writer) fold() error {
	if items := w.memory.all(); len(items) > 0 {
		if err := w.conn.fold(items); err != nil {
			return err
		}
		w.memory.folded()
	}
	w.redoCommits, w.redoBytes = 0, 0
	return nil
}

// sweep clears some expired items, and returns the pause before the next sweep.
// A failure only leaves garbage, which reads do not show, for that one.
func (w *writer) sweep() time.Duration {
	if w.fold() != nil {
		return sweepInterval
	}
	removed, err := w.conn.removeExpired(time.Now(), sweepBatchItems)
	if err != nil {
		return sweepInterval
	}
	w.committed(removed)
	if len(removed) == sweepBatchItems {
		return 0
	}
	return sweepInterval
}

// transaction is a batch on its way into the redo log.
type transaction struct {
	*writer
	now time.Time
	// items are what it has written and deleted so far, and latest has the last of them for each key.
	items  []*backend.Item
	latest map[backend.Key]*backend.Item
}

func (t *transaction) record(batch []*pendingWrite) error {
	for _, write := range batch {
		if err := t.apply(write); err != nil {
			return err
		}
	}
	if len(t.items) == 0 {
		return nil
	}
	size := 0
	for _, item := range t.items {
		size += item.Size()
	}
	row := make([]byte, 0, size)
	for _, item := range t.items {
		row = appendItem(row, item)
	}
	t.redoCommits, t.redoBytes = t.redoCommits+1, t.redoBytes+len(row)
	return t.conn.exec(appendRedo, row)
}

// apply tests every condition before it changes anything, so a refused write has nothing to undo.
func (t *transaction) apply(write *pendingWrite) error {
	var changed []*backend.Item
	for i := range write.ops {
		op := &write.ops[i]
		var stored backend.Item
		if op.Condition.Test != backend.TestNothing || op.Action == backend.ActionDelete {
			var err error
			if stored, err = t.stamps(op.Item.Key); err != nil {
				return err
			}
		}
		switch {
		case !op.Condition.Holds(stored):
			write.err = fmt.Errorf("%w: item %q", backend.ErrCondition, op.Item.Key)
			return nil
		case op.Action == backend.ActionPut:
			changed = append(changed, asStored(op.Item))
		case op.Action == backend.ActionDelete && stored.Exists():
			changed = append(changed, &backend.Item{Key: op.Item.Key})
		}
	}
	for _, item := range changed {
		t.items, t.latest[item.Key] = append(t.items, item), item
	}
	return nil
}

// stamps returns at least as much of an item as conditions test.
func (t *transaction) stamps(key backend.Key) (backend.Item, error) {
	item := t.latest[key]
	if item == nil {
		item, _ = t.memory.find(key)
	}
	if item == nil {
		return t.conn.stamps(key, t.now)
	}
	if !isLive(item, t.now) {
		return backend.Item{}, nil
	}
	return *item, nil
}

// asStored returns an item as a read would. The caller of Write may reuse its buffer.
func asStored(item backend.Item) *backend.Item {
	item.Data = bytes.Clone(item.Data)
	if !item.ExpiresAt.IsZero() {
		item.ExpiresAt = time.Unix(item.ExpiresAt.Unix(), 0).UTC()
	}
	return &item
}
