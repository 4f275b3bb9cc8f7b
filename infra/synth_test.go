package infra_test

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/jsii-runtime-go"

	"github.com/perchplane/perch/infra"
	"github.com/perchplane/perch/shared/backend/aws/stack"
)

const (
	adminARN  = "arn:aws:iam::123456789012:role/Admin"
	streamARN = "arn:aws:dynamodb:us-east-1:123456789012:table/restored/stream/2026-01-01T00:00:00.000"
	keyARN    = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555"
	topicARN  = "arn:aws:sns:us-east-1:123456789012:pager"
)

var programs = []string{stack.Gateway, stack.Stream, stack.Reconcile, stack.Sweep, stack.Finalizer, stack.Worker}

// variants are contexts that together use every setting.
var variants = map[string]map[string]any{
	"Default": {"admin": adminARN},
	"Everything": {
		"admins":     `[{"oidc":{"issuer":"https://issuer.test","audience":"perch","claims":{"groups":"ops"}}}]`,
		"minWorkers": "1", "maxWorkers": 6.0, "workerCapacity": "7", "workerIdleSeconds": "99", "leaseSeconds": "30",
		"workerImage": "registry.test/cli:1", "allowPrivateEgress": "true", "retainData": false, "rotateKey": true,
		"awsGrants": `[{"namespace":"acme.eu","instanceTypes":["t4g.*"],"subnetIds":["subnet-0123abcd"],` +
			`"eksClusters":["shop"]},{"namespace":"lab","region":"eu-north-1","role":"` + adminARN + `"}]`,
		"sandboxImages": `{"default":{"image":"registry.test/tools:1"},` +
			`"large":{"image":"registry.test/tools:2","cpu":2048,"memory":8192}}`,
		"bedrockGrants": `[{"namespace":"acme","models":["eu.amazon.nova-pro-v1:0"]},` +
			`{"namespace":"lab","models":["openai.gpt-oss-20b-1:0"],"region":"eu-north-1"}]`,
		"logRetentionDays": "7", "dashboard": true, "alarmTopicArn": topicARN,
		"vpcId": "vpc-0123abcd", "subnetIds": "subnet-0123abcd,subnet-4567abcd", "publicIp": "false",
		"oidcIssuer": "https://issuer.test", "oidcClientId": "perch", "oidcScopes": "email,groups",
		"apiRateLimit": "40", "accessLogs": true, "accessLogsRole": true,
		"gatewayMemory": "1024", "backlogLimit": "50", "backlogSeconds": "70", "spread": "8",
		"domainName": "perch.example.com", "hostedZoneId": "Z0123456789",
		"certificateArn": "arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555",
	},
	"Restored": {
		"admin": adminARN, "tableName": "restored", "tableStreamArn": streamARN, "bucketName": "kept", "keyArn": keyARN,
		"sandboxImages": "{}",
	},
}

// scratch holds stand-ins for the binaries, and the assemblies.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "perch-infra"); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	defer jsii.Close()
	for _, name := range append(programs, stack.AgentFile("amd64"), stack.AgentFile("arm64")) {
		if err := os.WriteFile(filepath.Join(scratch, name), []byte(name), 0o600); err != nil {
			log.Panic(err)
		}
	}
	m.Run()
}

type resource struct {
	Type, DeletionPolicy, UpdateReplacePolicy string
	Properties                                json.RawMessage
}

type template struct {
	Resources map[string]resource
	Outputs   map[string]json.RawMessage

	artifact cxapi.CloudFormationStackArtifact
}

var synthesized = map[string]*template{}

// synthesize does so once for each variant. The CDK's runtime is not safe for parallel tests.
func synthesize(t testing.TB, variant string) *template {
	t.Helper()
	if synthesized[variant] == nil {
		settings := must(infra.FromContext(func(key string) any { return variants[variant][key] }))
		settings.Binaries = scratch
		app := awscdk.NewApp(&awscdk.AppProps{Outdir: new(filepath.Join(scratch, "assembly"+variant))})
		addNag(must(infra.NewStack(app, variant, settings)))
		synthesized[variant] = load(app, variant)
	}
	return synthesized[variant]
}

func load(app awscdk.App, name string) *template {
	artifact := app.Synth(nil).GetStackByName(&name)
	loaded := decode[template](must(os.ReadFile(*artifact.TemplateFullPath())))
	loaded.artifact = artifact
	return &loaded
}

// messages returns the errors, warnings and notes that the CLI would print.
func (t *template) messages() (lines string) {
	for _, m := range *t.artifact.Messages() {
		lines += fmt.Sprintln(m.Level, m.Entry.Data, *m.Id) //nolint:staticcheck // the type's successor has no Go binding
	}
	return lines
}

// all returns the properties of each resource of a type, by logical id.
func all[Properties any](from *template, resourceType string) map[string]Properties {
	found := map[string]Properties{}
	for id, r := range from.Resources {
		if r.Type == resourceType {
			found[id] = decode[Properties](r.Properties)
		}
	}
	return found
}

func only[Properties any](t testing.TB, from *template, resourceType string) Properties {
	t.Helper()
	found := all[Properties](from, resourceType)
	if len(found) != 1 {
		t.Fatalf("there are %d of %s, want 1", len(found), resourceType)
	}
	return slices.Collect(maps.Values(found))[0]
}

// text is a string of a template, with each reference written as <LogicalId>, less its hash.
type text string

var idHash = regexp.MustCompile(`[0-9A-F]{8}$`)

func (s *text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	switch call := decode[struct {
		Ref    string
		Sub    text              `json:"Fn::Sub"`
		GetAtt []string          `json:"Fn::GetAtt"`
		Join   []json.RawMessage `json:"Fn::Join"`
	}](data); {
	case call.Join != nil:
		for _, part := range decode[[]text](call.Join[1]) {
			*s += part
		}
	case call.GetAtt != nil:
		*s = text("<" + idHash.ReplaceAllString(call.GetAtt[0], "") + "." + call.GetAtt[1] + ">")
	case call.Sub != "":
		*s = call.Sub
	default:
		*s = text("<" + idHash.ReplaceAllString(call.Ref, "") + ">")
	}
	return nil
}

// texts is one text or a list of them, as policies allow.
type texts []text

func (s *texts) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		*s = texts{decode[text](data)}
		return nil
	}
	return json.Unmarshal(data, (*[]text)(s))
}

func decode[T any](data []byte) T {
	var value T
	if len(data) > 0 {
		if err := json.Unmarshal(data, &value); err != nil {
			panic(err)
		}
	}
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
