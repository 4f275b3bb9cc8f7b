package rollout

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/perchplane/perch/internal/property"
	"github.com/perchplane/perch/sdk/api"
)

func TestUndoFindsTheLastGoodRevisionAfterAnyHistory(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var status api.DeploymentStatus
		declared := "first"
		declare(&status, declared)
		Complete(&status)
		good := declared
		t.Repeat(map[string]func(*rapid.T){
			"edit": func(t *rapid.T) {
				if declared = strconv.Itoa(rapid.IntRange(0, 30).Draw(t, "content")); IsNew(status, declared) {
					declare(&status, declared)
				}
			},
			"complete": func(*rapid.T) {
				Complete(&status)
				good = status.Revision
			},
			"halt": func(t *rapid.T) { SetHalted(&status, rapid.Bool().Draw(t, "halted")) },
			"undo": func(t *rapid.T) {
				to, left := previous(status), status.Revision
				if left != good && good != "" && to != good {
					t.Fatalf("undo would go from %s to %q, and not to %s", left, to, good)
				}
				if to != "" {
					undo(&status, to)
					good = Stable(status)
				}
			},
			"": func(t *rapid.T) {
				ids := map[string]bool{}
				for _, revision := range status.History {
					if ids[revision.ID] || isUnderWay(revision) && revision.ID != status.Revision {
						t.Fatalf("revision %s is there twice, or rolling though it is not in use", revision.ID)
					}
					ids[revision.ID] = true
				}
				newer := status.History[:max(0, indexOf(status, status.Revision))]
				if IsNew(status, declared) || Stable(status) != good || !ids[status.Revision] ||
					len(ids) > historyLength+1 || slices.ContainsFunc(newer, isComplete) {
					t.Fatalf("with %s declared and %s good, the status is %+v", declared, good, status)
				}
			},
		})
	})
}
