package infra

import (
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/jsii-runtime-go"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend/aws"
	"github.com/perchplane/perch/shared/backend/aws/stack"
)

const (
	streamTimeout    = time.Minute
	reconcileTimeout = 150 * time.Second
	// sweepTimeout keeps one sweep from overlapping the next.
	sweepTimeout     = stack.SweepInterval - 5*time.Second
	finalizerTimeout = 30 * time.Second

	lambdaService = "lambda.amazonaws.com"
	// taskPrefix begins the partition key of the only items that the stream function acts on.
	taskPrefix = "task#"
)

// Function is a Lambda function with its own role and log group.
type Function struct {
	Lambda awslambda.Function
	Role   awsiam.Role
	Logs   awslogs.LogGroup
}

// asFunction reserves no concurrency, which would fail the deployment in a new account.
func (g *program) asFunction(props awslambda.FunctionProps) awslambda.Function {
	logs := g.plane.newLogGroup(g.scope)
	allowLogging(g.role, logs)
	props.Description = new("Perch " + g.name)
	props.Runtime, props.Architecture = awslambda.Runtime_PROVIDED_AL2023(), awslambda.Architecture_ARM_64()
	props.Code, props.Handler = awslambda.Code_FromAsset(new(g.plane.assets.programs[g.name]), nil), new(bootstrap)
	props.Role, props.Environment = g.role, &g.env
	props.LogGroup, props.LoggingFormat = logs, awslambda.LoggingFormat_JSON
	function := awslambda.NewFunction(g.scope, new("Function"), &props)
	g.plane.Functions[g.name] = &Function{Lambda: function, Role: g.role, Logs: logs}
	return function
}

func (p *ControlPlane) addGateway() {
	g := p.newProgram("Gateway", stack.Gateway, lambdaService)
	g.changesData()
	g.queriesIndex(aws.IndexChanged)
	g.queriesIndex(aws.IndexDue) // to measure the backlog
	g.sealsAndSigns()
	g.servesAgents()
	g.startsWork()
	g.scalesWorkers()
	g.dialsForTenants()
	g.env[stack.EnvAdmins] = new(encode(append([]api.Subject{}, p.settings.Admins...)))
	if p.settings.Console.Issuer != "" {
		g.env[stack.EnvConsoleOIDC] = new(encode(p.settings.Console))
	}
	s := p.settings.API
	g.env[stack.EnvBacklogLimit] = new(strconv.Itoa(s.BacklogLimit))
	g.env[stack.EnvBacklogSeconds] = new(strconv.Itoa(s.BacklogSeconds))
	// Go does not see Lambda's limit. The rest is for the program's own pages.
	g.env["GOMEMLIMIT"] = new(fmt.Sprintf("%dMiB", s.MemoryMB-96))
	g.asFunction(awslambda.FunctionProps{MemorySize: number(s.MemoryMB), Timeout: duration(stack.GatewayTimeout)})
}

func (p *ControlPlane) addStream() {
	g := p.newProgram("Stream", stack.Stream, lambdaService)
	g.changesData()
	g.sealsAndSigns()
	g.dialsForTenants()
	g.knowsBedrockGrants()
	changes, failures := p.Data.Table.TableStreamArn(), p.Queues.StreamFailures.QueueArn()
	allow(g.role, changes, "dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator")
	allow(g.role, new("*"), "dynamodb:ListStreams")
	allow(g.role, failures, "sqs:SendMessage")
	function := g.asFunction(awslambda.FunctionProps{MemorySize: number(512), Timeout: duration(streamTimeout)})

	filter := fmt.Sprintf(`{"eventName":["INSERT","MODIFY"],"dynamodb":{"Keys":{%q:{"S":[{"prefix":%q}]}}}}`,
		aws.AttrPartition, taskPrefix)
	awslambda.NewCfnEventSourceMapping(g.scope, new("Changes"), &awslambda.CfnEventSourceMappingProps{
		FunctionName:   function.FunctionName(),
		EventSourceArn: changes,
		// LATEST would miss what is written while the mapping is being created or updated.
		StartingPosition: new("TRIM_HORIZON"),
		BatchSize:        number(50),
		FilterCriteria: &awslambda.CfnEventSourceMapping_FilterCriteriaProperty{
			Filters: []any{&awslambda.CfnEventSourceMapping_FilterProperty{Pattern: &filter}},
		},
		FunctionResponseTypes: jsii.Strings("ReportBatchItemFailures"),
		// Giving up on a record only delays its task until the sweep, while holding on to it blocks the shard.
		BisectBatchOnFunctionError: true,
		MaximumRetryAttempts:       number(3),
		MaximumRecordAgeInSeconds:  number(900),
		DestinationConfig: &awslambda.CfnEventSourceMapping_DestinationConfigProperty{
			OnFailure: &awslambda.CfnEventSourceMapping_OnFailureProperty{Destination: failures},
		},
	})
}

func (p *ControlPlane) addReconcile() {
	g := p.newProgram("Reconcile", stack.Reconcile, lambdaService)
	g.changesData()
	g.sealsAndSigns()
	g.dialsForTenants()
	g.assumesGrantedRoles()
	g.knowsBedrockGrants()
	g.startsWork()
	g.scalesWorkers()
	reminders := p.Queues.Reminders.QueueArn()
	allow(g.role, reminders, "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
	function := g.asFunction(awslambda.FunctionProps{
		MemorySize: number(512), Timeout: duration(reconcileTimeout),
		// It feeds its own queue, and Lambda would cut that chain after 16 rounds. Perch's backoff is the brake.
		RecursiveLoop: awslambda.RecursiveLoop_ALLOW,
	})
	awslambda.NewCfnEventSourceMapping(g.scope, new("Reminders"), &awslambda.CfnEventSourceMappingProps{
		FunctionName:   function.FunctionName(),
		EventSourceArn: reminders,
		BatchSize:      number(10),
		ScalingConfig: &awslambda.CfnEventSourceMapping_ScalingConfigProperty{
			MaximumConcurrency: number(p.settings.ReconcileConcurrency),
		},
		FunctionResponseTypes: jsii.Strings("ReportBatchItemFailures"),
	})
}

func (p *ControlPlane) addSweep() {
	g := p.newProgram("Sweep", stack.Sweep, lambdaService)
	g.queriesIndex(aws.IndexDue)
	g.scalesWorkers()
	allow(g.role, p.Queues.Work.QueueArn(), "sqs:GetQueueAttributes")
	function := g.asFunction(awslambda.FunctionProps{
		// It sends a reminder for every running turn, and its share of a CPU goes with its memory.
		MemorySize: number(256 * p.settings.Data.Spread), Timeout: duration(sweepTimeout),
		// The next sweep is the retry.
		RetryAttempts: number(0), MaxEventAge: duration(stack.SweepInterval),
	})
	schedule := awsevents.NewCfnRule(g.scope, new("Schedule"), &awsevents.CfnRuleProps{
		ScheduleExpression: awsevents.Schedule_Rate(duration(stack.SweepInterval)).ExpressionString(),
		Targets:            []any{&awsevents.CfnRule_TargetProperty{Id: &g.name, Arn: function.FunctionArn()}},
	})
	function.AddPermission(new("Schedule"), &awslambda.Permission{
		Principal: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil), SourceArn: schedule.AttrArn(),
	})
}

// addFinalizer cannot let the function start work: the machines refer to it, so that would be a cycle.
func (p *ControlPlane) addFinalizer() {
	g := p.newProgram("Finalizer", stack.Finalizer, lambdaService)
	g.changesData()
	g.asFunction(awslambda.FunctionProps{MemorySize: number(256), Timeout: duration(finalizerTimeout)})
}
