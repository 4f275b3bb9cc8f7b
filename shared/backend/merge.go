package backend

import "slices"

// Merge joins writes that were planned apart into one, which may name each item only once.
//
// A put or a delete takes the place of anything earlier on its item, and of any check. So where a part
// checks an item, the part that changes it must be conditional on a reading that passed that check.
func Merge(parts ...[]Op) []Op {
	count := 0
	for _, part := range parts {
		count += len(part)
	}
	merged := slices.Grow([]Op(nil), count)
	position := map[Key]int{}
	for _, part := range parts {
		for _, op := range part {
			at, seen := position[op.Item.Key]
			switch {
			case !seen:
				position[op.Item.Key] = len(merged)
				merged = append(merged, op)
			case op.Action != ActionCheck:
				merged[at] = op
			case merged[at].Action == ActionCheck && op.Condition.Test == TestVersion:
				merged[at] = op // the version covers the guard too
			}
		}
	}
	return merged
}
