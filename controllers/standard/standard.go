// Package standard assembles the runtime with every controller and finalizer that Perch has.
package standard

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/perchplane/perch/controllers"
	"github.com/perchplane/perch/controllers/agent"
	connectorcontroller "github.com/perchplane/perch/controllers/connector"
	"github.com/perchplane/perch/controllers/deployment"
	"github.com/perchplane/perch/controllers/machineagent"
	"github.com/perchplane/perch/controllers/pipeline"
	"github.com/perchplane/perch/controllers/retention"
	runcontroller "github.com/perchplane/perch/controllers/run"
	"github.com/perchplane/perch/controllers/sandbox"
	"github.com/perchplane/perch/controllers/schedule"
	"github.com/perchplane/perch/controllers/worker"
	"github.com/perchplane/perch/controllers/workflow"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/connector"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
)

// Config is what the controllers need besides the core.
type Config struct {
	// ReportInterval is how often workers report.
	ReportInterval time.Duration
	// URL is where the API is served.
	URL string
	// Egress guards the connections to tenants' machines and servers.
	Egress egress.Guard
	// BedrockGrants are those that the workers have.
	BedrockGrants []awsgrant.Bedrock
	// Installer, unless nil, stands in for SSH.
	Installer machineagent.Installer
	// UninstallPatience defaults to machineagent.DefaultUninstallPatience.
	UninstallPatience time.Duration
	// Libraries are those that this program has.
	Libraries []controllers.Library
	Log       *slog.Logger
}

// NewRuntime returns the runtime.
func NewRuntime(services *core.Services, config Config) (*controllers.Runtime, error) {
	machines := machineagent.Keeper{
		Machines: services.Machines, Runs: services.Runs, Resources: services.Resources,
		Egress:            config.Egress,
		Installer:         cmp.Or[machineagent.Installer](config.Installer, services.Machines),
		UninstallPatience: cmp.Or(config.UninstallPatience, machineagent.DefaultUninstallPatience),
		Log:               config.Log,
	}
	usher := sandbox.Usher{Sandboxes: services.Sandboxes}
	deployments := deployment.Controllers(services.Rollouts)
	agents := agent.Controllers(config.Egress.Client(), config.BedrockGrants)
	all := slices.Concat(agents, deployments, []controllers.Controller{
		worker.Controller(config.ReportInterval), machines.Controller(), runcontroller.Controller(services.Runs),
		usher.Controller(), schedule.Controller(services.Schedules), workflow.Controller(),
		pipeline.Controller(), retention.Controller(services.Turns),
	})
	courier := connector.Courier{Service: services.Connectors, Client: config.Egress.Client()}
	all = append(all, connectorcontroller.Controllers(courier, config.URL)...)
	finalizers := map[string]controllers.Finalizer{
		kind.SessionFinalizer:  inOrder(services.Turns.Finalize, services.Sandboxes.ForgetSession),
		kind.RunFinalizer:      services.Runs.Finalize,
		kind.ArtifactFinalizer: services.Content.FreeArtifact,
		kind.MachineFinalizer:  machines.Finalize,

		kind.SandboxPolicyFinalizer: usher.Finalize,
		kind.DeploymentFinalizer:    services.Rollouts.Finalize,
	}
	for _, library := range config.Libraries {
		all, finalizers[kind.ExternalFinalizer(library.Kind())] = append(all, library.Controller), library.Finalize
	}
	runtime, err := controllers.NewRuntime(services.Resources, all, finalizers, config.Log)
	if err != nil {
		return nil, err
	}
	runtime.Alert = services.Connectors.Alert
	return runtime, nil
}

// inOrder joins finalizers under one name, which resources that an earlier release has stored have too.
func inOrder(finalizers ...controllers.Finalizer) controllers.Finalizer {
	return func(ctx context.Context, object api.Object) error {
		for _, finalize := range finalizers {
			if err := finalize(ctx, object); err != nil {
				return err
			}
		}
		return nil
	}
}

// NewRouter returns the router of all that can be due, and schedules the libraries' chores.
func NewRouter(ctx context.Context, services *core.Services, config Config) (*due.Router, error) {
	runtime, err := NewRuntime(services, config)
	if err != nil {
		return nil, err
	}
	chores := due.Chores{Table: services.Table}
	for _, library := range config.Libraries {
		chores.All = append(chores.All, library.Chores...)
	}
	return &due.Router{Log: config.Log, Handlers: map[string]due.Handler{
		layout.TaskPrefix:  runtime.Attend,
		layout.WorkPrefix:  services.Engine.Attend,
		layout.BlobPrefix:  services.Content.Attend,
		layout.ChorePrefix: chores.Attend,
	}}, chores.Schedule(ctx)
}
