package infra_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"

	"github.com/perchplane/perch/infra"
	"github.com/perchplane/perch/shared/backend/aws"
	"github.com/perchplane/perch/shared/backend/aws/stack"
)

func TestTheTableIsTheOneThatTheAdapterExpects(t *testing.T) {
	got := only[dynamodb.CreateTableInput](t, synthesize(t, "Default"), "AWS::DynamoDB::Table")
	got.StreamSpecification.StreamEnabled = new(true) // CloudFormation implies it.
	want := aws.TableDefinition("")
	want.TableName, want.DeletionProtectionEnabled = nil, new(true)
	asText := func(v any) string { return string(must(json.MarshalIndent(v, "", " "))) }
	if diff := cmp.Diff(asText(want), asText(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDataIsRetainedUnlessAskedOtherwise(t *testing.T) {
	for variant, want := range map[string]string{"Default": "Retain", "Everything": "Delete"} {
		stores := 0
		for id, r := range synthesize(t, variant).Resources {
			if r.Type == "AWS::DynamoDB::Table" || r.Type == "AWS::S3::Bucket" || r.Type == "AWS::KMS::Key" {
				if stores++; r.DeletionPolicy != want || r.UpdateReplacePolicy != want {
					t.Errorf("%s of %s has %s and %s", id, variant, r.DeletionPolicy, r.UpdateReplacePolicy)
				}
			}
		}
		if stores != 3 {
			t.Errorf("%s has %d stores", variant, stores)
		}
	}
}

func TestCounts(t *testing.T) {
	for resourceType, want := range map[string][3]int{ // in Default, Everything and Restored
		"EC2::NatGateway": {}, "EC2::EIP": {}, "EC2::VPCEndpoint": {}, "EC2::SecurityGroupIngress": {},
		"EC2::VPC": {1, 0, 1}, "DynamoDB::Table": {1, 1, 0}, "S3::Bucket": {1, 1, 0}, "KMS::Key": {1, 1, 0},
		"ApiGateway::Account": {0, 1, 0}, "ApiGateway::BasePathMapping": {0, 1, 0}, "Route53::RecordSet": {0, 1, 0},
		"CloudWatch::Dashboard": {0, 1, 0}, "CloudWatch::Alarm": {8, 8, 8}, "Lambda::Permission": {2, 2, 2},
	} {
		for i, variant := range []string{"Default", "Everything", "Restored"} {
			if got := len(all[struct{}](synthesize(t, variant), "AWS::"+resourceType)); got != want[i] {
				t.Errorf("%s has %d of %s, want %d", variant, got, resourceType, want[i])
			}
		}
	}
}

func TestProperties(t *testing.T) {
	for _, want := range []struct{ variant, resourceType, fragment string }{
		{"Default", "DynamoDB::Table", `"AttributeName":"` + aws.AttrExpires + `","Enabled":true`},
		{"Default", "DynamoDB::Table", `"PointInTimeRecoveryEnabled":true`},
		{"Default", "ApiGateway::RestApi", `"BinaryMediaTypes":["*/*"]`},
		{"Default", "ApiGateway::RestApi", `"Types":["REGIONAL"]`},
		{"Default", "ECS::Service", `"DesiredCount":0`},
		{"Default", "ECS::Service", `"AssignPublicIp":"ENABLED"`},
		{"Default", "Lambda::Function", `"RecursiveLoop":"Allow"`},
		{"Default", "Events::Rule", `"rate(1 minute)"`},
		{"Everything", "ECS::Service", `"AssignPublicIp":"DISABLED"`},
		{"Everything", "ECS::Service", `["subnet-0123abcd","subnet-4567abcd"]`},
		{"Everything", "EC2::SecurityGroup", `"VpcId":"vpc-0123abcd"`},
		{"Everything", "ECS::TaskDefinition", `"Image":"registry.test/cli:1"`},
		{"Everything", "KMS::Key", `"EnableKeyRotation":true`},
		{"Everything", "Logs::LogGroup", `"RetentionInDays":7`},
		{"Everything", "Lambda::EventSourceMapping", `"MaximumConcurrency":4`},
		{"Everything", "ApiGateway::Stage", `"ThrottlingRateLimit":40`},
		{"Everything", "ApiGateway::Stage", `"AccessLogSetting"`},
		{"Everything", "Lambda::Function", `"MemorySize":1024`},
		{"Everything", "Lambda::Function", `"MemorySize":2048`},
		{"Default", "ApiGateway::GatewayResponse", `"gatewayresponse.header.Retry-After"`},
		{"Everything", "CloudWatch::Alarm", `"AlarmActions":["` + topicARN},
		{"Restored", "Lambda::EventSourceMapping", streamARN},
		{"Restored", "Lambda::Function", `"` + stack.EnvTable + `":"restored"`},
		{"Restored", "Lambda::Function", `"` + stack.EnvBucket + `":"kept"`},
		{"Restored", "Lambda::Function", keyARN},
	} {
		var compact bytes.Buffer
		found := must(json.Marshal(all[json.RawMessage](synthesize(t, want.variant), "AWS::"+want.resourceType)))
		if err := json.Compact(&compact, found); err != nil || !strings.Contains(compact.String(), want.fragment) {
			t.Errorf("no %s of %s has %s", want.resourceType, want.variant, want.fragment)
		}
	}
}

func TestNothingHasAFixedNameOrAReservation(t *testing.T) {
	// These are not names of the resource itself, or are names only within a parent.
	allowed := map[string]bool{
		"Lambda::Permission FunctionName": true, "Lambda::EventSourceMapping FunctionName": true,
		"Lambda::EventInvokeConfig FunctionName": true, "IAM::Policy PolicyName": true,
		"ApiGateway::Stage StageName": true, "CloudWatch::Alarm MetricName": true,
	}
	for id, r := range synthesize(t, "Default").Resources {
		for property, value := range decode[map[string]json.RawMessage](r.Properties) {
			names := strings.HasSuffix(property, "Name") && !allowed[strings.TrimPrefix(r.Type, "AWS::")+" "+property]
			if names && !bytes.Contains(value, []byte("AWS::StackName")) || property == "ReservedConcurrentExecutions" {
				t.Errorf("%s has the %s %s", id, property, value)
			}
		}
	}
}

func TestTheURLIsWhereLoginLooks(t *testing.T) {
	got := decode[struct{ Value text }](synthesize(t, "Default").Outputs[stack.OutputURL]).Value
	const want = "https://<ApiRest>.execute-api.<AWS::Region>.<AWS::URLSuffix>/<ApiRestDeploymentStageprod>"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// The CLI passes this context for bootstrap and destroy, which go on despite a stack's errors.
func TestWithoutAdminOrProgramsAStackSynthesizesButCannotDeploy(t *testing.T) {
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: new(t.TempDir()), Context: &map[string]any{"aws:cdk:bundling-stacks": []any{}},
	})
	must(infra.NewStack(app, "Perch", infra.Defaults()))
	messages := load(app, "Perch").messages()
	for _, want := range []string{"ERROR Nobody could use", "ERROR This assembly was synthesized without"} {
		if !strings.Contains(messages, want) {
			t.Errorf("%q is not among:\n%s", want, messages)
		}
	}
}

func TestTwoControlPlanesFitInAnotherStack(t *testing.T) {
	app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(t.TempDir())})
	host, settings := awscdk.NewStack(app, new("Host"), nil), infra.Defaults()
	settings.Binaries = scratch
	settings.Monitoring.AlarmTopicARN = *awscdk.NewCfnParameter(host, new("Topic"), nil).ValueAsString()
	must(infra.NewControlPlane(host, "Blue", settings))
	must(infra.NewControlPlane(host, "Green", settings))
	names := map[text]bool{}
	for _, api := range all[struct{ Name text }](load(app, "Host"), "AWS::ApiGateway::RestApi") {
		names[api.Name] = true
	}
	if len(names) != 2 {
		t.Errorf("the APIs are named %v", names)
	}
}
