package chaos

import (
	"math/rand/v2"
	"net/http"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

// decide approves or denies the call that a turn comes to wait with, and then tries to say the opposite.
func (w *world) decide(in history.Session, turnID string, random *rand.Rand) error {
	session := w.perch.Session(namespace, in.Name)
	turn, err := fetch(w, func() (api.Turn, error) { return session.WaitOrApprovals(w.ctx, turnID) })
	if err != nil || len(turn.Approvals) == 0 {
		return err // the checker is to say how it could end without asking
	}
	say := func(approved bool) (taken bool, _ error) {
		_, err := fetch(w, func() (api.Turn, error) {
			return session.Decide(w.ctx, turnID, turn.Approvals[0].ID, api.Decision{Approved: approved})
		})
		if client.StatusOf(err) == http.StatusConflict {
			return false, nil
		}
		return err == nil, err
	}
	// Faults strike while the turn is parked, too.
	w.think(random)
	decision := history.Decision{Approved: random.IntN(3) > 0}
	if decision.Approved {
		w.outside.approve(turn.Input)
	}
	if taken, err := say(decision.Approved); !taken {
		return err // a turn that has been given up takes none
	}
	decision.Overturned, err = say(!decision.Approved)
	in.Decisions[turnID] = decision
	return err
}
