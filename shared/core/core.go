// Package core puts the services of one backend together, the same way for every program.
package core

import (
	"log/slog"

	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/connector"
	"github.com/perchplane/perch/shared/content"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/machine"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/rollout"
	"github.com/perchplane/perch/shared/run"
	"github.com/perchplane/perch/shared/sandbox"
	"github.com/perchplane/perch/shared/schedule"
	"github.com/perchplane/perch/shared/token"
	"github.com/perchplane/perch/shared/turn"
	"github.com/perchplane/perch/shared/usage"
)

// Services hold no state of their own. A program needs only the ports of those that it calls.
type Services struct {
	Table      backend.Table
	Resources  *resource.Store
	Engine     *engine.Engine
	Turns      *turn.Service
	Runs       *run.Service
	Machines   *machine.Service
	Sandboxes  *sandbox.Service
	Schedules  *schedule.Service
	Rollouts   rollout.Service
	Connectors *connector.Service
	Content    *content.Store
	Tokens     token.Signer
	Usage      usage.Meter
}

// New returns the Services on a backend.
func New(ports backend.Backend, scheduler *due.Scheduler, log *slog.Logger) *Services {
	resources, work := resource.NewStore(ports), engine.New(ports, scheduler, log)
	meter := usage.Meter{Table: ports.Core(), Resources: resources, Spread: ports.Spread}
	resources.Admission = meter
	turns := turn.NewService(ports, resources, work)
	runs := run.NewService(ports, resources, work, turns)
	work.OnExhausted(backend.TurnType, turns.GiveUp)
	work.OnExhausted(run.PipelineType, runs.GiveUp)
	work.OnExhausted(run.WorkflowType, runs.GiveUp)
	connectors := connector.NewService(ports, resources, turns, runs)
	resources.OnRemoval = connectors.LeaveLane
	return &Services{
		Table: ports.Core(), Resources: resources, Engine: work, Turns: turns, Runs: runs,
		Machines: machine.NewService(ports, resources), Content: content.NewStore(ports),
		Sandboxes:  sandbox.NewService(ports, resources, work, turns, runs),
		Schedules:  &schedule.Service{Table: ports.Core(), Resources: resources, Turns: turns, Runs: runs},
		Rollouts:   rollout.Service{Table: ports.Core(), Resources: resources},
		Connectors: connectors,
		Tokens:     token.Signer{Keys: ports.Keys}, Usage: meter,
	}
}
