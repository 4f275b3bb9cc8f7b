package turn

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/layout"
)

const (
	liveLifetime = 10 * time.Minute
	// maxBatchBytes keeps a batch out of the blobs, which do not expire.
	maxBatchBytes = backend.MaxInlineBytes / 2
)

// batch is a piece of a turn's uncommitted text, stored as "START:TEXT" under the offset at which it ends.
type batch struct {
	start int
	text  string
}

func (b batch) end() int { return b.start + len(b.text) }

func decodeBatch(item backend.Item) (batch, error) {
	digits, text, _ := strings.Cut(string(item.Data), ":")
	start, err := strconv.Atoi(digits)
	if err != nil {
		return batch{}, fmt.Errorf("decode item %q: %w", item.Key, err)
	}
	return batch{start: start, text: text}, nil
}

// liveWriter stores text in the background, so that a slow table never slows the model's stream.
// Nothing depends on it: whatever a viewer has not had by the commit, it gets from the turn's output.
type liveWriter struct {
	flusher  *errand.Errand
	interval time.Duration

	mu      sync.Mutex
	start   int
	pending []byte
	// planned says that a flush is to come, or is under way. Otherwise none may begin before notBefore.
	planned   bool
	notBefore time.Time
}

// startLive returns a writer that stores until ctx ends. Then end its flusher.
func (r *run) startLive(ctx context.Context) *liveWriter {
	number, epoch := r.turn.Number, r.turn.Epoch
	store := func(next batch) error {
		return r.Service.table.Write(ctx, backend.Put(backend.Item{
			Key:       layout.LiveText(r.Session.UID, number, epoch, next.end()),
			Data:      fmt.Appendf(nil, "%d:%s", next.start, next.text),
			ExpiresAt: time.Now().Add(liveLifetime),
		}))
	}
	writer := &liveWriter{interval: r.LiveInterval}
	writer.flusher = r.flushers.Errand(func() {
		writer.flush(store)
		writer.rest()
	})
	return writer
}

func (w *liveWriter) add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.pending = append(w.pending, text...); !w.planned {
		w.planned = true
		w.flusher.AskAfter(time.Until(w.notBefore))
	}
}

func (w *liveWriter) rest() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notBefore = time.Now().Add(w.interval)
	if w.planned = len(w.pending) > 0; w.planned {
		w.flusher.AskAfter(w.interval)
	}
}

// flush stores one batch, and more while they come out full. A batch that
// failed may be stored all the same; the next one overlaps it, which readers allow for.
func (w *liveWriter) flush(store func(batch) error) {
	for {
		next, more := w.peek()
		if next.text == "" || store(next) != nil {
			return
		}
		w.mu.Lock()
		w.start, w.pending = next.end(), w.pending[len(next.text):]
		w.mu.Unlock()
		if !more {
			return
		}
	}
}

func (w *liveWriter) peek() (next batch, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := min(len(w.pending), maxBatchBytes)
	for size > 0 && size < len(w.pending) && !utf8.RuneStart(w.pending[size]) {
		size--
	}
	return batch{start: w.start, text: string(w.pending[:size])}, size < len(w.pending)
}
