package infra

import (
	"strconv"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/perchplane/perch/shared/backend/aws/stack"
)

// program gathers the environment and the rights of one binary. Each method gives both for one thing that it uses.
// Statements are written out, because CDK's grants allow more than Perch calls, Scan for one.
type program struct {
	plane *ControlPlane
	name  string
	scope constructs.Construct
	role  awsiam.Role
	env   map[string]*string
}

// newProgram starts with what all programs do: read the table, and send reminders.
func (p *ControlPlane) newProgram(id, name, service string) *program {
	scope := p.group(id)
	g := &program{plane: p, name: name, scope: scope, role: newRole(scope, "Role", service), env: map[string]*string{
		stack.EnvProgram:       &name,
		stack.EnvTable:         p.Data.Table.TableName(),
		stack.EnvReminderQueue: p.Queues.Reminders.QueueUrl(),
	}}
	allow(g.role, p.Data.Table.TableArn(), "dynamodb:GetItem", "dynamodb:Query")
	allow(g.role, p.Queues.Reminders.QueueArn(), "sqs:SendMessage")
	return g
}

func newRole(scope constructs.Construct, id, service string) awsiam.Role {
	return awsiam.NewRole(scope, &id, &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(&service, nil)})
}

func allow(role awsiam.Role, resource *string, actions ...string) {
	role.AddToPolicy(statement(resource, actions...))
}

func statement(resource *string, actions ...string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Actions: jsii.Strings(actions...), Resources: &[]*string{resource},
	})
}

func (g *program) setNumber(variable string, value int) { g.env[variable] = new(strconv.Itoa(value)) }

func (g *program) changesData() {
	data := g.plane.Data
	// IAM knows no TransactWriteItems: it authorizes each of a transaction's actions.
	allow(g.role, data.Table.TableArn(),
		"dynamodb:BatchGetItem", "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem")
	g.setNumber(stack.EnvSpread, g.plane.settings.Data.Spread)

	g.env[stack.EnvBucket] = data.Bucket.BucketName()
	allow(g.role, data.Bucket.ArnForObjects(new("*")),
		"s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload")
	// Without it, a missing object answers 403.
	allow(g.role, data.Bucket.BucketArn(), "s3:ListBucket")
}

func (g *program) queriesIndex(name string) {
	allow(g.role, new(*g.plane.Data.Table.TableArn()+"/index/"+name), "dynamodb:Query")
}

func (g *program) opensSecrets() {
	g.env[stack.EnvKey] = g.plane.Data.Key.KeyArn()
	allow(g.role, g.plane.Data.Key.KeyArn(), "kms:Decrypt")
}

// sealsAndSigns covers the signing key too, which whoever needs it first has to make.
func (g *program) sealsAndSigns() {
	g.opensSecrets()
	allow(g.role, g.plane.Data.Key.KeyArn(), "kms:GenerateDataKey")
}

func (g *program) startsWork() {
	machines := g.plane.Machines
	g.env[stack.EnvTurnMachine] = machines.Turns.StateMachineArn()
	g.env[stack.EnvRunMachine] = machines.Runs.StateMachineArn()
	g.env[stack.EnvWorkQueue] = g.plane.Queues.Work.QueueUrl()
	g.allowOnMachines("states:StartExecution")
}

func (g *program) allowOnMachines(actions ...string) {
	allow(g.role, g.plane.Machines.Turns.StateMachineArn(), actions...)
	allow(g.role, g.plane.Machines.Runs.StateMachineArn(), actions...)
}

func (g *program) scalesWorkers() {
	workers, s := g.plane.Workers, g.plane.settings.Workers
	g.env[stack.EnvCluster] = workers.Cluster.Ref()
	g.env[stack.EnvWorkerService] = workers.Service.AttrName()
	g.env[stack.EnvWorkQueue] = g.plane.Queues.Work.QueueUrl()
	g.setNumber(stack.EnvMinWorkers, s.Min)
	g.setNumber(stack.EnvMaxWorkers, s.Max)
	g.setNumber(stack.EnvWorkerCapacity, s.Capacity)
	g.setNumber(stack.EnvWorkerIdleSeconds, s.IdleSeconds)
	allow(g.role, workers.Service.Ref(), "ecs:DescribeServices", "ecs:UpdateService")
}

func (g *program) dialsForTenants() {
	g.env[stack.EnvAllowPrivateEgress] = new(strconv.FormatBool(g.plane.settings.AllowPrivateEgress))
}
