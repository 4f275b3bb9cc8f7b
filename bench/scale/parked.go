package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/perchplane/perch/bench/internal/rig"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

const (
	parkedCount = 100_000
	// ownGoroutines is room for those of an idle server, and for the connections that the client keeps open.
	ownGoroutines = 300
	// restTime lets the server give back what it took for the work of parking.
	restTime = 5 * time.Second
)

func parkedRuns(ctx context.Context, perch *rig.Perch) ([]rig.Finding, error) {
	waiting := api.WorkflowSpec{Steps: []api.WorkflowStep{{ID: "wait", Wait: &api.WaitStep{Signal: "go"}}}}
	if err := rig.Declare(ctx, perch, api.Workflows, "waiting", waiting); err != nil {
		return nil, err
	}
	return parked(ctx, perch, "runs that wait for a signal", func(ctx context.Context, number int) error {
		if err := rig.Declare(ctx, perch, api.Runs, nameOf(number), api.RunSpec{Workflow: "waiting"}); err != nil {
			return err
		}
		for runs := client.For(perch.Client, api.Runs, rig.Namespace); ; time.Sleep(20 * time.Millisecond) {
			switch run, err := runs.Get(ctx, nameOf(number)); {
			case err != nil || run.Status.Phase == api.Waiting:
				return err
			case run.Status.Phase.Ended():
				return fmt.Errorf("the run is %s: %s", run.Status.Phase, run.Status.Error)
			}
		}
	})
}

func parkedTurns(ctx context.Context, perch *rig.Perch) ([]rig.Finding, error) {
	call := api.ScriptCall{Tool: "search_notes", Arguments: []byte(`{"query": "any"}`)}
	if err := declareScripted(ctx, perch, api.ScriptRule{Calls: []api.ScriptCall{call}, Reply: "Done"},
		api.AgentTool{Builtin: api.BuiltinNotes, Approval: api.ApprovalAlways}); err != nil {
		return nil, err
	}
	return parked(ctx, perch, "turns that wait for approval", func(ctx context.Context, number int) error {
		session := perch.Session(rig.Namespace, nameOf(number))
		turn, err := session.Send(ctx, api.TurnRequest{Agent: agent, Input: "Hello"})
		if err == nil {
			turn, err = session.WaitOrApprovals(ctx, turn.ID)
		}
		if err == nil && turn.Phase != api.Waiting {
			err = fmt.Errorf("the turn is %s: %s", turn.Phase, turn.Error)
		}
		return err
	})
}

func declareScripted(ctx context.Context, perch *rig.Perch, rule api.ScriptRule, tools ...api.AgentTool) error {
	provider := api.ModelProviderSpec{Type: "scripted", Script: []api.ScriptRule{rule}}
	return errors.Join(
		rig.Declare(ctx, perch, api.ModelProviders, "model", provider),
		rig.Declare(ctx, perch, api.Agents, agent, api.AgentSpec{Model: api.Model{Provider: "model"}, Tools: tools}),
	)
}

// parked looks at the server that has just done the parking, not at one that has been started again.
func parked(ctx context.Context, perch *rig.Perch, what string, park rig.Operation) ([]rig.Finding, error) {
	if _, err := rig.Times(ctx, parkedCount, inFlight, park); err != nil {
		return nil, err
	}
	what = fmt.Sprint(parkedCount, " ", what)
	busy, err := perch.Memory(rig.Resident)
	if err != nil {
		return nil, err
	}
	time.Sleep(restTime)
	resting, err := perch.Memory(rig.Resident)
	return []rig.Finding{
		{
			What: fmt.Sprintf("%s: memory after %s at rest, down from %.0f MiB", what, restTime, busy),
			Unit: " MiB", Value: resting, Bound: 100,
		},
		{What: what + ": the server's goroutines", Value: float64(perch.StopAndCountGoroutines()), Bound: ownGoroutines},
	}, err
}
