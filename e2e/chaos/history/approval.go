package history

import (
	"strings"

	"github.com/perchplane/perch/sdk/api"
)

// Decision is one that the server has acknowledged.
type Decision struct {
	Approved bool
	// Overturned is set if it has then acknowledged the opposite too.
	Overturned bool
}

// checkDecisions holds what the model was told to what was decided. An approved call may still have been cut off.
func (v *verdict) checkDecisions(s Session) {
	for turn, decision := range s.Decisions {
		if decision.Overturned {
			v.add(CommitsOnce, "the call of turn %s of %s was decided both ways", turn, s.Name)
		}
	}
	for _, message := range s.Messages {
		decision, decided := s.Decisions[message.Turn]
		if !decided || message.Role != api.RoleTool || strings.Contains(message.Text, "the turn ended") {
			continue
		}
		if denied := strings.Contains(message.Text, "denied"); denied == decision.Approved {
			v.add(NothingLost, "after the decision %+v, turn %s of %s has the result %q",
				decision, message.Turn, s.Name, message.Text)
		}
	}
}
