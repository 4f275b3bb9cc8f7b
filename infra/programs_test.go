package infra_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perchplane/perch/shared/backend/aws/stack"
)

// rights returns "action resource" for all that the policy of a role allows, besides logging.
func rights(from *template, role text) []string {
	var allowed []string
	for _, policy := range all[struct {
		Roles          texts
		PolicyDocument struct {
			Statement []struct{ Action, Resource texts }
		}
	}](from, "AWS::IAM::Policy") {
		for _, statement := range policy.PolicyDocument.Statement {
			for _, action := range statement.Action {
				for _, resource := range statement.Resource {
					if slices.Contains(policy.Roles, role) && !strings.HasPrefix(string(action), "logs:") {
						resource, _, _ := strings.Cut(string(resource), "-assets-")
						allowed = append(allowed, string(action)+" "+resource)
					}
				}
			}
		}
	}
	slices.Sort(allowed)
	return allowed
}

func on(resource, service, actions string) []string {
	var allowed []string
	for action := range strings.FieldsSeq(actions) {
		allowed = append(allowed, service+":"+action+" "+resource)
	}
	return allowed
}

// The suite on the emulator shows that these rights are enough. This shows that none is added unnoticed.
func TestEachProgramHasExactlyItsRights(t *testing.T) {
	const table, reminders, work = "<DataTable.Arn>", "<QueuesReminders.Arn>", "<QueuesWork.Arn>"
	onMachines := func(actions string) []string {
		return append(on("<MachinesTurns>", "states", actions), on("<MachinesRuns>", "states", actions)...)
	}
	reads := append(on(table, "dynamodb", "GetItem Query"), on(reminders, "sqs", "SendMessage")...)
	writes := slices.Concat(reads, on(table, "dynamodb", "BatchGetItem PutItem DeleteItem ConditionCheckItem"),
		on("<DataBucket.Arn>/*", "s3", "GetObject PutObject DeleteObject AbortMultipartUpload"),
		on("<DataBucket.Arn>", "s3", "ListBucket"))
	decrypts, starts := on("<DataKey.Arn>", "kms", "Decrypt"), onMachines("StartExecution")
	seals := append(on("<DataKey.Arn>", "kms", "GenerateDataKey"), decrypts...)
	readsAsset := on("arn:<AWS::Partition>:s3:::cdk-hnb659fds", "s3", "GetObject")
	scales := on("<WorkersService>", "ecs", "DescribeServices UpdateService")

	for role, parts := range map[text][][]string{
		"<GatewayRole>": {writes, seals, starts, scales, readsAsset, readsAsset,
			on(table+"/index/changed", "dynamodb", "Query"), on(table+"/index/due", "dynamodb", "Query")},
		"<StreamRole>": {writes, seals, on("<QueuesStreamFailures.Arn>", "sqs", "SendMessage"),
			on("<DataTable.StreamArn>", "dynamodb", "DescribeStream GetRecords GetShardIterator"),
			on("*", "dynamodb", "ListStreams")},
		"<ReconcileRole>": {writes, seals, starts, scales,
			on(reminders, "sqs", "ReceiveMessage DeleteMessage GetQueueAttributes"),
			on("<SandboxesTaskdefault>", "ecs", "RunTask"), on("<SandboxesExecutionRole.Arn>", "iam", "PassRole"),
			on("arn:<AWS::Partition>:ecs:<AWS::Region>:<AWS::AccountId>:task/<SandboxesCluster>/*",
				"ecs", "DescribeTasks StopTask")},
		"<SandboxesExecutionRole>": nil,
		"<SweepRole>": {reads, scales, on(table+"/index/due", "dynamodb", "Query"),
			on(work, "sqs", "GetQueueAttributes")},
		"<FinalizerRole>": {writes},
		"<WorkersRole>": {writes, decrypts, starts, onMachines("SendTaskHeartbeat SendTaskSuccess SendTaskFailure"),
			on(work, "sqs", "ReceiveMessage DeleteMessage ChangeMessageVisibility"),
			on("arn:<AWS::Partition>:ecs:<AWS::Region>:<AWS::AccountId>:task/<WorkersCluster>/*",
				"ecs", "UpdateTaskProtection GetTaskProtection"),
			readsAsset},
		"<WorkersExecutionRole>": nil,
		"<MachinesRole>":         {on(work, "sqs", "SendMessage"), on("<FinalizerFunction.Arn>", "lambda", "InvokeFunction")},
	} {
		want := slices.Sorted(slices.Values(slices.Concat(parts...)))
		if diff := cmp.Diff(want, rights(synthesize(t, "Default"), role)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", role, diff)
		}
	}
}

func environments(from *template) map[string]map[string]text {
	byProgram := map[string]map[string]text{}
	for _, function := range all[struct {
		Environment struct{ Variables map[string]text }
	}](from, "AWS::Lambda::Function") {
		byProgram[string(function.Environment.Variables[stack.EnvProgram])] = function.Environment.Variables
	}
	for _, task := range all[struct {
		ContainerDefinitions []struct {
			Name        string
			Environment []struct{ Name, Value text }
		}
	}](from, "AWS::ECS::TaskDefinition") {
		for _, container := range task.ContainerDefinitions {
			for _, variable := range container.Environment {
				put(byProgram, container.Name, string(variable.Name), variable.Value)
			}
		}
	}
	return byProgram
}

func TestSettingsReachThePrograms(t *testing.T) {
	got := environments(synthesize(t, "Everything"))
	fleet := map[string]text{
		stack.EnvMinWorkers: "1", stack.EnvMaxWorkers: "6", stack.EnvWorkerCapacity: "7", stack.EnvWorkerIdleSeconds: "99",
	}
	gateway := maps.Clone(fleet)
	gateway[stack.EnvAdmins] = text(variants["Everything"]["admins"].(string))
	gateway[stack.EnvAllowPrivateEgress] = "true"
	gateway[stack.EnvBacklogLimit], gateway[stack.EnvBacklogSeconds], gateway["GOMEMLIMIT"] = "50", "70", "928MiB"
	for program, want := range map[string]map[string]text{
		stack.Gateway: gateway, stack.Reconcile: fleet, stack.Sweep: fleet,
		stack.Finalizer: {}, stack.Stream: {stack.EnvAllowPrivateEgress: "true"},
		stack.Worker: {stack.EnvWorkerCapacity: "7", stack.EnvLeaseSeconds: "30", stack.EnvAllowPrivateEgress: "true"},
	} {
		if program != stack.Sweep {
			want = maps.Clone(want)
			want[stack.EnvSpread] = "8"
		}
		for variable, value := range want {
			if got[program][variable] != value {
				t.Errorf("%s has %s=%q, want %q", program, variable, got[program][variable], value)
			}
		}
	}
}

func TestWorkersMayCallOnlyGrantedModels(t *testing.T) {
	allowed := slices.DeleteFunc(rights(synthesize(t, "Everything"), "<WorkersRole>"), func(right string) bool {
		return !strings.HasPrefix(right, "bedrock:")
	})
	const call = "bedrock:InvokeModelWithResponseStream arn:<AWS::Partition>:bedrock:"
	want := []string{
		call + "*::foundation-model/amazon.nova-pro-v1:0",
		call + "<AWS::Region>:<AWS::AccountId>:inference-profile/eu.amazon.nova-pro-v1:0",
		call + "eu-north-1::foundation-model/openai.gpt-oss-20b-1:0",
	}
	if diff := cmp.Diff(want, allowed); diff != "" {
		t.Errorf("the workers (-want +got):\n%s", diff)
	}
}

func TestOnlyAGrantedRoleHasRightsInEC2(t *testing.T) {
	everything := synthesize(t, "Everything")
	var assumed []string
	for _, right := range rights(everything, "<ReconcileRole>") {
		if service, _, _ := strings.Cut(right, ":"); slices.Contains([]string{"ec2", "eks", "sts"}, service) {
			assumed = append(assumed, right)
		}
	}
	granting := []string{"sts:AssumeRole <Grantacmeeuhome.Arn>", "sts:AssumeRole " + adminARN}
	if diff := cmp.Diff(granting, assumed); diff != "" {
		t.Errorf("the reconcile function (-want +got):\n%s", diff)
	}
	granted := strings.Join(rights(everything, "<Grantacmeeuhome>"), "\n")
	if !strings.Contains(granted, "subnet/subnet-0123abcd") || strings.Contains(granted, "subnet/*") ||
		!strings.Contains(granted, "cluster/shop") || strings.Contains(granted, "PassRole") {
		t.Errorf("the granted role may:\n%s", granted)
	}
	want := `{"namespace":"lab","role":"` + adminARN + `","region":"eu-north-1"}`
	if got := environments(everything)[stack.Reconcile][stack.EnvAWSGrants]; !strings.Contains(string(got), want) {
		t.Errorf("the grants are %s", got)
	}
}
