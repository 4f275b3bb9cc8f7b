// Command stream is the Lambda function that carries tasks out as the table's stream reports them.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/perchplane/perch/controllers/standard"
	"github.com/perchplane/perch/internal/awsboot"
	"github.com/perchplane/perch/shared/backend/aws/kmskeys"
	"github.com/perchplane/perch/shared/backend/aws/s3blobs"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/core"
)

func main() { awsboot.Main(run) }

func run(_ context.Context, program *awsboot.Program) error {
	ports := program.Ports
	ports.Blobs = s3blobs.New(program.AWS, program.Text(stack.EnvBucket))
	ports.Keys = kmskeys.New(program.AWS, program.Text(stack.EnvKey), ports.Table)
	url := program.Text(stack.EnvURL)
	bedrock, err := program.BedrockGrants()
	if err != nil {
		return err
	}
	if err := program.Check(); err != nil {
		return err
	}
	scheduler := program.Scheduler()
	services := core.New(ports, scheduler, program.Log)
	runtime, err := standard.NewRuntime(services, standard.Config{
		ReportInterval: stack.ReportInterval, URL: url, Egress: program.Egress(), Log: program.Log,
		BedrockGrants: bedrock,
	})
	if err != nil {
		return err
	}
	tasks := consumer{attend: runtime.Attend, remind: scheduler.Send, patience: batchPatience, log: program.Log}
	lambda.Start(tasks.handle)
	return nil
}
