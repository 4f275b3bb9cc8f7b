// Command finalizer is the Lambda function that a state machine calls when it has used up its offers of a stretch.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/perchplane/perch/internal/awsboot"
	"github.com/perchplane/perch/shared/backend/aws/s3blobs"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/core"
)

func main() { awsboot.Main(run) }

func run(_ context.Context, program *awsboot.Program) error {
	// It has no supervisor, because the state machines refer to it. A new stretch is started by way of the queue.
	ports := program.Ports
	ports.Blobs = s3blobs.New(program.AWS, program.Text(stack.EnvBucket))
	if err := program.Check(); err != nil {
		return err
	}
	work := core.New(ports, program.Scheduler(), program.Log).Engine
	lambda.Start(func(ctx context.Context, execution stack.Execution) error {
		program.Log.InfoContext(ctx, "finalizing a stretch", "stretch", execution.Stretch.Name())
		return work.Finalize(ctx, execution.Stretch)
	})
	return nil
}
