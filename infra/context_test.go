package infra

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perchplane/perch/sdk/api"
)

const (
	ada = "arn:aws:iam::123456789012:user/ada"
	ops = "arn:aws:iam::123456789012:role/ops"
)

func from(context map[string]any) (Settings, error) {
	return FromContext(func(key string) any { return context[key] })
}

func TestValuesMayBeTextOrJSON(t *testing.T) {
	want := Defaults()
	want.Admins, want.Workers.Min, want.Data.Retain = []api.Subject{{IAM: ada}, {IAM: ops}, {IAM: ada}}, 2, false
	for _, context := range []map[string]any{
		{"admins": `[{"iam":"` + ada + `"}]`, "admin": ops + ", " + ada, "minWorkers": "2", "retainData": "false"},
		{"admins": []any{map[string]any{"iam": ada}}, "admin": []any{ops, ada}, "minWorkers": 2.0, "retainData": false},
	} {
		got, err := from(context)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%v: %v (-want +got):\n%s", context, err, diff)
		}
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for _, test := range []struct {
		key   string
		value any
		want  string
	}{
		{"admin", "ada", "must be the ARN of an IAM role or user"},
		{"admin", "arn:aws:sts::123456789012:assumed-role/ops/ada", "name the role: " + ops},
		{"admin", strings.Repeat(ada+",", 60), "must fit in 2048 bytes"},
		{"admins", `[{"arn":"x"}]`, `unknown field "arn"`},
		{"admins", `[{"oidc":{"issuer":"https://issuer.test","audience":"a"}}]`, "at least one claim"},
		{"bedrockGrants", `[{"namespace":"acme","models":["a.` + strings.Repeat("b", 2600) + `"]}]`, "must fit in 2600"},
		{"bedrockGrants", `[{"namespace":"acme","models":["anthropic.*"]}]`, "is not the id of a model"},
		{"minWorkers", "17", "minWorkers must be from 0 to maxWorkers (16)"},
		{"gatewayMemory", "128", "gatewayMemory must be from 256"},
		{"maxWorkers", 1.5, "maxWorkers: must be a whole number"},
		{"maxWorkers", "2 3", "maxWorkers: must be a whole number"},
		{"leaseSeconds", "0", "leaseSeconds must be from 3"},
		{"spread", "0", "spread must be from 1 to 16"},
		{"retainData", "no", "retainData: must be true or false"},
		{"binaries", true, "binaries: must be a string"},
		{"logRetentionDays", "31", "must be one of [1 3 7"},
		{"tableName", "restored", "go together"},
		{"keyArn", "alias/perch", "not of an alias"},
		{"vpcId", "vpc-0a", "go together"},
		{"publicIp", false, "has no NAT"},
		{"domainName", "perch.example.com", "go together"},
		{"hostedZoneId", "Z1", "needs domainName"},
		{"accessLogsRole", true, "needs accessLogs"},
		{"oidcIssuer", "https://issuer.test", "go together"},
		{"oidcIssuer", "http://issuer.test", "oidcIssuer must use https"},
		{"oidcClientId", "my client", "without spaces"},
		{"oidcScopes", "groups", "needs oidcIssuer"},
		{"oidcScopes", strings.Repeat("groups,", 80), "must fit in 512 bytes"},
		{"alarmTopicArn", "pager", "SNS topic"},
	} {
		if _, err := from(map[string]any{test.key: test.value}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s=%v: got %v, want %q", test.key, test.value, err, test.want)
		}
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../docs/aws.md")
	if err != nil {
		t.Fatal(err)
	}
	for key := range contextFields(new(Settings)) {
		if !strings.Contains(string(manual), "`"+key+"`") {
			t.Errorf("docs/aws.md does not mention %s", key)
		}
	}
}
