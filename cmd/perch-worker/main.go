// Command perch-worker runs turns and workflows as a task of the stack's ECS service.
package main

import (
	"context"
	"log/slog"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/perchplane/perch/controllers/worker"
	"github.com/perchplane/perch/internal/awsboot"
	"github.com/perchplane/perch/internal/awsboot/supervision"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/aws/kmskeys"
	"github.com/perchplane/perch/shared/backend/aws/s3blobs"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/backend/aws/taskprotection"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/model/bedrock"
	"github.com/perchplane/perch/shared/model/providers"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/run"
	"github.com/perchplane/perch/shared/telemetry"
	"github.com/perchplane/perch/shared/tool/standard"
	"github.com/perchplane/perch/shared/turn"
	"github.com/perchplane/perch/shared/workflow"
)

const (
	// liveInterval weighs how smoothly text appears against a write unit for each batch.
	liveInterval = 500 * time.Millisecond
	// agentVariable is set by ECS.
	agentVariable = "ECS_AGENT_URI"
)

func main() { awsboot.Main(work) }

func work(ctx context.Context, program *awsboot.Program) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	self := &engine.Worker{
		Name:          "worker-" + resource.NewID(10),
		Capacity:      program.Number(stack.EnvWorkerCapacity),
		LeaseDuration: program.Seconds(stack.EnvLeaseSeconds),
	}
	log := program.Log
	protector := taskprotection.New(program.Text(agentVariable), self.Active, log)
	ports := program.Ports
	ports.Blobs = s3blobs.New(program.AWS, program.Text(stack.EnvBucket))
	ports.Keys = kmskeys.New(program.AWS, program.Text(stack.EnvKey), ports.Table)
	ports.Supervisor = protector.Guard(supervision.Supervisor(program))
	if err := program.Check(); err != nil {
		return err
	}
	grants, err := program.BedrockGrants()
	if err != nil {
		return err
	}
	services := core.New(ports, program.Scheduler(), log)
	if err := services.Resources.Prepare(ctx); err != nil {
		return err
	}
	self.Engine = services.Engine
	client := program.Egress().Client()
	turns := &turn.Runner{
		Service:      services.Turns,
		Models:       providers.All(client, bedrock.New(program.AWS, grants)),
		Tools:        standard.Tools(services, client),
		Tracer:       telemetry.NewTracer(log, slog.LevelInfo),
		LiveInterval: liveInterval,
		RetryPause:   turn.DefaultRetryPause,
	}
	self.Runners = map[string]engine.Runner{
		backend.TurnType: turns,
		run.WorkflowType: workflow.Runner{Services: services, Client: client, Tools: turns.Tools.Source},
	}

	log.InfoContext(ctx, "the worker is taking turns", "worker", self.Name, "capacity", self.Capacity)
	var running sync.WaitGroup
	running.Go(func() { protector.Run(ctx) })
	running.Go(func() { worker.Report(ctx, services.Resources, self, stack.ReportInterval, log) })
	self.Run(ctx)
	running.Wait()
	log.InfoContext(ctx, "the worker has handed its turns on", "worker", self.Name)
	return nil
}
