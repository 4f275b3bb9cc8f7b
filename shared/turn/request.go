package turn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/schema"
)

const (
	defaultMaxSteps = 25
	// maxMisfits is how often a model is asked to mend an answer that does not fit its schema.
	maxMisfits = 2
	// maxTranscriptBytes bounds what one turn keeps.
	maxTranscriptBytes = 16 << 20
)

// frame returns a request with no messages yet.
func (r *run) frame() model.Request {
	spec := r.setting.Agent.Spec
	request := model.Request{OutputSchema: spec.OutputSchema}
	instructions := []string{spec.Instructions, r.turn.Instructions}
	for _, offer := range r.box {
		request.Tools = append(request.Tools,
			model.Tool{Name: offer.Alias, Description: offer.Description, Schema: offer.Schema})
		instructions = append(instructions, offer.Instructions)
	}
	instructions = slices.DeleteFunc(instructions, func(text string) bool { return text == "" })
	request.Instructions = strings.Join(instructions, "\n\n")
	return request
}

// request returns the next call, without its binding. That is for a summary if it also returns a compaction.
func (r *run) request() (model.Request, *compaction) {
	spec := r.setting.Agent.Spec
	request := r.frame()
	current := slices.Concat(r.turn.opening(), r.transcript(r.turn.Steering))
	room := roomFor(request, spec)
	past := r.past.with(r.summary)
	if r.summary == nil {
		if summing := past.planCompaction(room, weightOf(current)); summing != nil {
			return summing.request(), summing
		}
	}
	request.Messages = clearOldResults(slices.Concat(past.messages(), current), room)
	return request, nil
}

// judge makes a reply a step of the turn, and the last if it breaks a limit.
func (r *run) judge(made *attempt, reply model.Reply) {
	spec := r.setting.Agent.Spec
	made.Reply, made.Steered = &reply, len(r.turn.Steering)
	for _, call := range reply.ToolCalls {
		var id string
		if offer, known := r.box.Called(call.Name); known {
			id = offer.ID()
		}
		made.Tools = append(made.Tools, id)
	}
	if spec.OutputSchema != nil && len(reply.ToolCalls) == 0 {
		wanted, err := schema.CompileObject(spec.OutputSchema)
		if err == nil {
			err = wanted.Check([]byte(reply.Text))
		}
		if err != nil {
			made.Misfit = err.Error()
		}
	}
	misfits := len(slices.DeleteFunc(slices.Clone(r.steps), func(taken step) bool { return taken.Misfit == "" }))
	switch limit := cmp.Or(spec.MaxSteps, defaultMaxSteps); {
	case made.Misfit != "" && misfits == maxMisfits:
		made.Failure = "the answer does not fit spec.outputSchema: " + made.Misfit
	case len(reply.ToolCalls) == 0:
	case len(r.steps)+1 >= limit:
		made.Failure = fmt.Sprintf("the model has not answered in %d steps, which is the Agent's maxSteps", limit)
	case bytesOf(r.transcript(r.turn.Steering)) > maxTranscriptBytes:
		made.Failure = fmt.Sprintf("the turn's calls and results are over the limit of %d bytes", maxTranscriptBytes)
	}
	made.Final = made.Failure != ""
}
