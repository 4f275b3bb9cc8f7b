// Command gateway is the Lambda function behind API Gateway.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/perchplane/perch/functions/internal/apigateway"
	"github.com/perchplane/perch/internal/awsboot"
	"github.com/perchplane/perch/internal/awsboot/scaling"
	"github.com/perchplane/perch/internal/awsboot/supervision"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/audit"
	"github.com/perchplane/perch/shared/auth"
	"github.com/perchplane/perch/shared/backend/aws/kmskeys"
	"github.com/perchplane/perch/shared/backend/aws/s3blobs"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/console"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/gateway"
	"github.com/perchplane/perch/shared/overload"
	"github.com/perchplane/perch/shared/telemetry"
)

func main() { awsboot.Main(run) }

func run(ctx context.Context, program *awsboot.Program) error {
	ports := program.Ports
	ports.Blobs = s3blobs.New(program.AWS, program.Text(stack.EnvBucket))
	ports.Keys = kmskeys.New(program.AWS, program.Text(stack.EnvKey), ports.Table)
	ports.Supervisor = scaling.Waking(program, supervision.Supervisor(program))
	admins, err := document.Decode[[]api.Subject]([]byte(cmp.Or(os.Getenv(stack.EnvAdmins), "[]")))
	if err != nil {
		return fmt.Errorf("%s: %w", stack.EnvAdmins, err)
	}
	agents, err := document.Decode[[]stack.AgentAsset]([]byte(cmp.Or(os.Getenv(stack.EnvAgents), "[]")))
	if err != nil {
		return fmt.Errorf("%s: %w", stack.EnvAgents, err)
	}
	var oidc console.OIDC
	if text := os.Getenv(stack.EnvConsoleOIDC); text != "" {
		if oidc, err = document.Decode[console.OIDC]([]byte(text)); err != nil {
			return fmt.Errorf("%s: %w", stack.EnvConsoleOIDC, err)
		}
	}
	ports.Links = s3blobs.NewLinks(program.AWS, program.Text(stack.EnvBucket), agents)
	limits := overload.Limits{
		Backlog: program.Number(stack.EnvBacklogLimit), BacklogAge: program.Seconds(stack.EnvBacklogSeconds),
		Spread: ports.Spread,
	}
	if err := program.Check(); err != nil {
		return err
	}
	services := core.New(ports, program.Scheduler(), program.Log)
	if err := services.Resources.Prepare(ctx); err != nil {
		return err
	}
	client := program.Egress().Client()
	routes := gateway.New(gateway.Config{
		Services:     services,
		Auth:         auth.New(services.Resources, auth.Config{Admins: admins, Client: client}),
		IdlePause:    stack.IdlePause,
		Audit:        audit.Trail{Table: ports.Core()},
		MaxStreamAge: stack.MaxStreamAge,
		Overload:     limits,
		Log:          program.Log,
		Tracer:       telemetry.NewTracer(program.Log, slog.LevelInfo),
	})
	site := console.New(console.Config{API: routes, OIDC: oidc, Client: client, Log: program.Log})
	lambda.Start(apigateway.Adapt(site))
	return nil
}
