// Command sweep is the Lambda function that, each minute, sizes the service of workers and reminds of all that is due.
package main

import (
	"context"
	"errors"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/perchplane/perch/internal/awsboot"
	"github.com/perchplane/perch/internal/awsboot/scaling"
	"github.com/perchplane/perch/shared/fleet"
	"github.com/perchplane/perch/shared/resource"
)

func main() { awsboot.Main(run) }

func run(_ context.Context, program *awsboot.Program) error {
	workers := scaling.Fleet(program)
	if err := program.Check(); err != nil {
		return err
	}
	resources, scheduler := resource.NewStore(program.Ports), program.Scheduler()
	lambda.Start(func(ctx context.Context) error {
		// Scaling comes first: a backlog is when it matters most, and when the sweep takes longest.
		census, err := fleet.Count(ctx, resources)
		if err == nil {
			err = workers.Scale(ctx, census.Active, census.LastBusy)
		}
		return errors.Join(err, scheduler.Sweep(ctx))
	})
	return nil
}
