package embedded

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzDecodeItems(f *testing.F) {
	f.Add([]byte(storedRow))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, row []byte) {
		items, err := decodeItems(row)
		if errors.Is(err, errDamagedRedo) {
			return
		}
		var again []byte
		for _, item := range items {
			again = appendItem(again, item)
		}
		if back, err := decodeItems(again); err != nil || !cmp.Equal(back, items) {
			t.Fatalf("%v came back as %v: %v", items, back, err)
		}
	})
}
