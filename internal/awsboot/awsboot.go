// Package awsboot is what every program of the AWS stack does first.
//
// It links only the clients that all of them use. Each program adds the rest, and wires itself.
package awsboot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/perchplane/perch/shared/awsbody"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/aws"
	"github.com/perchplane/perch/shared/backend/aws/sqsqueue"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/spread"
	"github.com/perchplane/perch/shared/telemetry"
)

// Program is one process of the stack.
type Program struct {
	AWS awssdk.Config
	Log *slog.Logger
	// Ports has the table, its hints and the queue.
	Ports backend.Backend

	mistakes []error
}

// Main calls run, and ends the process if that fails.
func Main(run func(context.Context, *Program) error) {
	ctx := context.Background()
	program := &Program{
		Log: telemetry.NewLogger(slog.NewJSONHandler(os.Stderr, nil)).With("program", os.Getenv(stack.EnvProgram)),
	}
	var err error
	if program.AWS, err = config.LoadDefaultConfig(ctx, config.WithHTTPClient(pooling())); err == nil {
		program.AWS.APIOptions = append(program.AWS.APIOptions, awsbody.Guard)
		err = program.openPorts(ctx)
	}
	if err == nil {
		err = run(ctx, program)
	}
	if err != nil {
		program.Log.ErrorContext(ctx, "the program cannot run", "error", err)
		os.Exit(1)
	}
}

// openPorts refuses a table of a later format.
func (p *Program) openPorts(ctx context.Context) (err error) {
	ports := backend.Backend{
		Table: aws.NewTable(dynamodb.NewFromConfig(p.AWS, giveUpOnSilence), p.Text(stack.EnvTable)),
		Hints: aws.NewHints(),
		Queue: sqsqueue.New(p.AWS, p.Text(stack.EnvReminderQueue)),
	}
	factor := 1
	if os.Getenv(stack.EnvSpread) != "" {
		factor = p.Number(stack.EnvSpread)
	}
	if err = p.Check(); err == nil {
		p.Ports, err = spread.Over(ctx, ports, factor)
	}
	return err
}

// pooling keeps more than the SDK's ten connections to a service, since each of a worker's turns makes its own calls.
func pooling() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, 256
	})
}

// giveUpOnSilence has a call that gets no answer repeated well within a lease, and within API Gateway's patience.
func giveUpOnSilence(options *dynamodb.Options) {
	if client, buildable := options.HTTPClient.(*awshttp.BuildableClient); buildable {
		options.HTTPClient = client.WithTimeout(10 * time.Second)
	}
}

// Text returns a setting. If it is missing, Check says so.
func (p *Program) Text(name string) string {
	value := os.Getenv(name)
	if value == "" {
		p.mistakes = append(p.mistakes, fmt.Errorf("%s is not set", name))
	}
	return value
}

// Number is Text for a whole number.
func (p *Program) Number(name string) int {
	value, err := strconv.Atoi(os.Getenv(name))
	if err != nil {
		p.mistakes = append(p.mistakes, fmt.Errorf("%s: %w", name, err))
	}
	return value
}

// Seconds is Text for a duration in whole seconds.
func (p *Program) Seconds(name string) time.Duration {
	return time.Duration(p.Number(name)) * time.Second
}

// Egress returns the guard on connections to addresses that tenants name.
func (p *Program) Egress() egress.Guard {
	// Lambda's Runtime API listens on loopback, and hands out other callers' events.
	_, runtimePort, _ := net.SplitHostPort(os.Getenv("AWS_LAMBDA_RUNTIME_API"))
	return egress.Guard{AllowPrivate: os.Getenv(stack.EnvAllowPrivateEgress) == "true", RefusedPort: runtimePort}
}

// Check reports the mistakes in the settings read so far.
func (p *Program) Check() error { return errors.Join(p.mistakes...) }

// Scheduler returns the scheduler of the stack's reminders.
func (p *Program) Scheduler() *due.Scheduler {
	return &due.Scheduler{
		Table:         backend.WithRetries(p.Ports.Table),
		Queue:         p.Ports.Queue,
		SweepInterval: stack.SweepInterval,
		Log:           p.Log,
	}
}
