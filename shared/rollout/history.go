package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

// historyLength is how many revisions are kept, besides a stable one that is older.
const historyLength = 10

// IsNew reports whether a Deployment has yet to come upon the revision that is declared.
func IsNew(status api.DeploymentStatus, declared string) bool {
	return declared != cmp.Or(status.UndoneRevision, status.Revision) || indexOf(status, declared) < 0
}

// Stable returns the newest revision that is complete, or "".
func Stable(status api.DeploymentStatus) string {
	if i := slices.IndexFunc(status.History, isComplete); i >= 0 {
		return status.History[i].ID
	}
	return ""
}

// Complete ends the rollout of the present revision.
func Complete(status *api.DeploymentStatus) {
	if i := indexOf(*status, status.Revision); i >= 0 {
		status.History[i].State, status.Batch = api.RevisionComplete, nil
	}
}

// SetHalted notes whether the rollout of the present revision is stuck, unless it is over.
func SetHalted(status *api.DeploymentStatus, halted bool) {
	i := indexOf(*status, status.Revision)
	if i < 0 || !isUnderWay(status.History[i]) {
		return
	}
	if status.History[i].State = api.RevisionRolling; halted {
		status.History[i].State = api.RevisionHalted
	}
}

// IsStuck reports whether the reason of a Deployment's Ready condition stands until something is changed.
func IsStuck(reason string) bool { return reason == Halted || reason == ReplicasFailing }

func isUnderWay(revision api.Revision) bool {
	return revision.State == api.RevisionRolling || revision.State == api.RevisionHalted
}

func isComplete(revision api.Revision) bool { return revision.State == api.RevisionComplete }

func indexOf(status api.DeploymentStatus, id string) int {
	return slices.IndexFunc(status.History, func(revision api.Revision) bool { return revision.ID == id })
}

// previous returns the last complete revision before the present one; failing that, the one before; or "".
func previous(status api.DeploymentStatus) string {
	older := status.History[indexOf(status, status.Revision)+1:]
	if len(older) == 0 {
		return ""
	}
	return older[max(0, slices.IndexFunc(older, isComplete))].ID
}

// pick returns the revision whose id begins as typed.
func pick(status api.DeploymentStatus, typed string) (string, error) {
	var all, matching []string
	for _, revision := range status.History {
		if all = append(all, revision.ID); strings.HasPrefix(revision.ID, strings.ToLower(strings.TrimSpace(typed))) {
			matching = append(matching, revision.ID)
		}
	}
	if len(matching) != 1 {
		return "", problem.Invalid("to", "%q must pick one of the revisions that are kept: %s",
			typed, strings.Join(all, ", "))
	}
	return matching[0], nil
}

// declare makes a revision the newest, and the one to roll out.
func declare(status *api.DeploymentStatus, id string) {
	newest, stable := api.Revision{ID: id, DeclaredAt: resource.Timestamp(), State: api.RevisionRolling}, Stable(*status)
	if id == stable {
		newest.State = api.RevisionComplete
	}
	history := []api.Revision{newest}
	for _, earlier := range status.History {
		if earlier.ID != id && (len(history) < historyLength || earlier.ID == stable) {
			history = append(history, earlier)
		}
	}
	status.History, status.UndoneRevision = history, ""
	turnTo(status, id)
}

// undo makes a revision that is kept the one to roll out. The newest is the one that is declared.
func undo(status *api.DeploymentStatus, to string) {
	index := indexOf(*status, to)
	for i := range status.History[:index] {
		status.History[i].State = api.RevisionUndone
	}
	if !isComplete(status.History[index]) {
		status.History[index].State = api.RevisionRolling
	}
	if status.UndoneRevision = ""; index > 0 {
		status.UndoneRevision = status.History[0].ID
	}
	turnTo(status, to)
}

func turnTo(status *api.DeploymentStatus, id string) {
	for i, other := range status.History {
		if other.ID != id && isUnderWay(other) {
			status.History[i].State = api.RevisionSuperseded
		}
	}
	status.Revision, status.ReadyReplicas = id, 0
	status.Batch = &api.Batch{Since: time.Now().UTC().Truncate(time.Millisecond)}
	status.Conditions = resource.Conditions(status.Status, false, Progressing, Beginning)
}
