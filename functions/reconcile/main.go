// Command reconcile is the Lambda function that attends to the reminders on the queue: timers, retries and slow tasks.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/perchplane/perch/controllers/awsrole"
	"github.com/perchplane/perch/controllers/libraries"
	"github.com/perchplane/perch/controllers/pipeline"
	"github.com/perchplane/perch/controllers/standard"
	"github.com/perchplane/perch/internal/awsboot"
	"github.com/perchplane/perch/internal/awsboot/scaling"
	"github.com/perchplane/perch/internal/awsboot/supervision"
	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/backend/aws/kmskeys"
	"github.com/perchplane/perch/shared/backend/aws/s3blobs"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/document"
)

func main() { awsboot.Main(run) }

func run(ctx context.Context, program *awsboot.Program) error {
	ports := program.Ports
	ports.Blobs = s3blobs.New(program.AWS, program.Text(stack.EnvBucket))
	ports.Keys = kmskeys.New(program.AWS, program.Text(stack.EnvKey), ports.Table)
	ports.Supervisor = scaling.Waking(program, supervision.Supervisor(program))
	grants, err := document.Decode[[]awsgrant.Grant]([]byte(cmp.Or(os.Getenv(stack.EnvAWSGrants), "[]")))
	if err != nil {
		return fmt.Errorf("%s: %w", stack.EnvAWSGrants, err)
	}
	bedrock, err := program.BedrockGrants()
	if err != nil {
		return err
	}
	keeper, err := sandboxKeeper(program)
	if err != nil {
		return err
	}
	if err := program.Check(); err != nil {
		return err
	}
	services := core.New(ports, program.Scheduler(), program.Log)
	keeper.Services = services
	outside := libraries.All(services, awsrole.New(program.AWS, grants), program.Egress(), program.Log)
	router, err := standard.NewRouter(ctx, services, standard.Config{
		ReportInterval: stack.ReportInterval, URL: keeper.Server, Egress: program.Egress(), Log: program.Log,
		BedrockGrants: bedrock, Libraries: append(outside, keeper.Library(), pipeline.Keeper(keeper).Library()),
	})
	if err != nil {
		return err
	}
	lambda.Start(consumer{deliver: router.Deliver, log: program.Log}.handle)
	return nil
}
