package infra

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/subject"
)

// Settings configure a ControlPlane. Start from Defaults. Errors name a field by its context key; see FromContext.
type Settings struct {
	// Admins are admin over the root namespace. A stack without any synthesizes, but does not deploy.
	Admins []api.Subject
	// AWSGrants say which namespaces may launch instances and reach EKS clusters.
	AWSGrants []Grant
	// SandboxImages are what a SandboxPolicy can launch, by name. Without any, the stack refuses sandboxes.
	SandboxImages map[string]SandboxImage
	// BedrockGrants say which namespaces may call which models.
	BedrockGrants []BedrockGrant
	// Binaries is a folder of programs built for linux/arm64. If it is empty, they are compiled at synthesis.
	Binaries string
	// AllowPrivateEgress lets tenants' URLs lead to private addresses.
	AllowPrivateEgress bool
	LogRetentionDays   int
	// ReconcileConcurrency keeps a backlog of reminders from taking the gateway's share of Lambda's quota.
	ReconcileConcurrency int

	Data       DataSettings
	Workers    WorkerSettings
	Network    NetworkSettings
	API        APISettings
	Console    ConsoleSettings
	Monitoring MonitoringSettings
}

// DataSettings configure what outlives a deployment.
type DataSettings struct {
	// Retain keeps the table, the bucket, the key and the logs when the stack is deleted.
	Retain    bool
	RotateKey bool
	// Spread multiplies the partitions that the busiest writes go to. Above 1, the busiest reads go to copies.
	Spread int
	// TableName and TableStreamARN adopt a table, such as a restored one, in place of creating one.
	TableName, TableStreamARN string
	// BucketName and KeyARN adopt what an earlier stack left behind.
	BucketName, KeyARN string
}

// WorkerSettings configure the Fargate service.
type WorkerSettings struct {
	// Min and Max bound the number of workers, each of which runs Capacity turns at once.
	Min, Max, Capacity        int
	IdleSeconds, LeaseSeconds int
	// Image must have sh, curl, the AWS CLI and CA certificates for arm64.
	Image string
}

// NetworkSettings place the workers. Without a VPCID, the stack makes a VPC of public subnets.
type NetworkSettings struct {
	VPCID     string
	SubnetIDs []string
	// PublicIP can be off only in subnets that have another way out.
	PublicIP bool
}

// APISettings configure the REST API.
type APISettings struct {
	// RateLimit is in requests a second. Bursts may be twice as large.
	RateLimit int
	// MemoryMB is the gateway function's. It sets its share of a CPU, and the price of each second of a stream.
	MemoryMB int
	// New work is refused while BacklogLimit pieces have waited BacklogSeconds, to the namespaces that they belong to.
	BacklogLimit, BacklogSeconds int
	// AccessLogs need a role that is set once per account and region. AccessLogsRole sets it.
	AccessLogs, AccessLogsRole bool
	// DomainName is served with CertificateARN, and entered in HostedZoneID if there is one.
	DomainName, CertificateARN, HostedZoneID string
}

// MonitoringSettings configure what is added to the alarms.
type MonitoringSettings struct {
	Dashboard bool
	// AlarmTopicARN is an SNS topic that hears when an alarm goes off and when it clears.
	AlarmTopicARN string
}

// Defaults deploy within the quotas of a new account, and run nothing while idle.
func Defaults() Settings {
	return Settings{
		LogRetentionDays: 30,
		Data:             DataSettings{Retain: true, Spread: 1},
		Workers: WorkerSettings{
			Max: 16, Capacity: 64, IdleSeconds: 300, LeaseSeconds: 45, Image: "public.ecr.aws/aws-cli/aws-cli:2.37.11",
		},
		Network: NetworkSettings{PublicIP: true},
		API:     APISettings{RateLimit: 500, MemoryMB: 256, BacklogLimit: 1000, BacklogSeconds: 30},

		ReconcileConcurrency: 4,
		SandboxImages:        defaultSandboxImages(),
	}
}

// maxAdminsBytes leaves half of a function's 4 KB of environment to the other variables.
const maxAdminsBytes = 2048

// Validate reports every mistake in the settings.
func (s Settings) Validate() error {
	var m mistakes
	for i, admin := range s.Admins {
		if err := checkAdmin(admin); err != nil {
			m = append(m, fmt.Errorf("admin %d (%s): %w", i+1, encode(admin), err))
		}
	}
	m.require(len(encode(s.Admins)) <= maxAdminsBytes,
		"admins must fit in %d bytes of JSON; grant the rest with an AccessPolicy", maxAdminsBytes)
	m.require(retentions[s.LogRetentionDays] != "",
		"logRetentionDays must be one of %v", slices.Sorted(maps.Keys(retentions)))
	m.match("alarmTopicArn", s.Monitoring.AlarmTopicARN, arnOf("sns", `[\w-]+`), "the ARN of a standard SNS topic")
	m.within("reconcileConcurrency", s.ReconcileConcurrency, 2, 1000)
	m = append(m, checkGrants(s.AWSGrants)...)
	checkSandboxImages(&m, s.SandboxImages)
	m = append(m, checkBedrockGrants(s.BedrockGrants, len(s.AWSGrants))...)
	s.Data.check(&m)
	s.Workers.check(&m)
	s.Network.check(&m)
	s.API.check(&m)
	s.Console.check(&m)
	return errors.Join(m...)
}

// checkAdmin adds what an AccessPolicy's schema would have checked.
func checkAdmin(admin api.Subject) error {
	if oidc := admin.OIDC; oidc != nil && (oidc.Audience == "" || len(oidc.Claims) == 0) {
		return errors.New("oidc needs an audience and at least one claim")
	}
	return subject.Check(admin)
}

func (s DataSettings) check(m *mistakes) {
	m.within("spread", s.Spread, 1, 16)
	m.match("tableName", s.TableName, `[\w.-]{3,255}`, "the name of a DynamoDB table")
	m.require((s.TableName == "") == (s.TableStreamARN == ""), "tableName and tableStreamArn go together")
	m.match("tableStreamArn", s.TableStreamARN, arnOf("dynamodb", "table/"+regexp.QuoteMeta(s.TableName)+"/stream/.+"),
		"the ARN of the stream of tableName")
	m.match("bucketName", s.BucketName, `[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]`, "the name of an S3 bucket")
	m.match("keyArn", s.KeyARN, arnOf("kms", `key/[\w-]+`), "the ARN of a KMS key, not of an alias")
	m.require(!s.RotateKey || s.KeyARN == "", "rotateKey cannot change a key adopted with keyArn")
}

func (s WorkerSettings) check(m *mistakes) {
	m.within("maxWorkers", s.Max, 1, 5000)
	m.require(s.Min >= 0 && s.Min <= s.Max, "minWorkers must be from 0 to maxWorkers (%d), not %d", s.Max, s.Min)
	m.within("workerCapacity", s.Capacity, 1, 10000)
	m.within("workerIdleSeconds", s.IdleSeconds, 1, 86400)
	m.within("leaseSeconds", s.LeaseSeconds, 3, 900)
	m.require(s.Image != "", "workerImage must not be empty")
}

func (s NetworkSettings) check(m *mistakes) {
	m.match("vpcId", s.VPCID, `vpc-[0-9a-f]+`, "the id of a VPC")
	for _, id := range s.SubnetIDs {
		m.match("subnetIds", id, `subnet-[0-9a-f]+`, "ids of subnets")
	}
	m.require((s.VPCID == "") == (len(s.SubnetIDs) == 0), "vpcId and subnetIds go together")
	m.require(s.PublicIP || s.VPCID != "", "publicIp can be false only with vpcId: the stack's own VPC has no NAT")
}

func (s APISettings) check(m *mistakes) {
	m.within("apiRateLimit", s.RateLimit, 1, 1000000)
	m.within("gatewayMemory", s.MemoryMB, 256, 10240)
	m.within("backlogLimit", s.BacklogLimit, 1, 100000)
	m.within("backlogSeconds", s.BacklogSeconds, 1, 86400)
	m.require(s.AccessLogs || !s.AccessLogsRole, "accessLogsRole needs accessLogs")
	m.match("domainName", s.DomainName, `([a-z0-9-]+\.)+[a-z0-9-]+`, "a host name in lower case")
	m.match("certificateArn", s.CertificateARN, arnOf("acm", `certificate/[\w-]+`), "the ARN of an ACM certificate")
	m.match("hostedZoneId", s.HostedZoneID, `[A-Z0-9]+`, "the id of a Route 53 zone")
	m.require((s.DomainName == "") == (s.CertificateARN == ""), "domainName and certificateArn go together")
	m.require(s.HostedZoneID == "" || s.DomainName != "", "hostedZoneId needs domainName")
}

type mistakes []error

func (m *mistakes) require(holds bool, format string, args ...any) {
	if !holds {
		*m = append(*m, fmt.Errorf(format, args...))
	}
}

func (m *mistakes) within(key string, value, least, most int) {
	m.require(value >= least && value <= most, "%s must be from %d to %d, not %d", key, least, most, value)
}

// match passes an empty value, and a CDK token, which an embedding app may give and only CloudFormation resolves.
func (m *mistakes) match(key, value, pattern, meaning string) {
	unknown := value == "" || isUnresolved(value)
	m.require(unknown || regexp.MustCompile("^"+pattern+"$").MatchString(value),
		"%s must be %s, not %q", key, meaning, value)
}

func arnOf(service, resource string) string {
	return `arn:aws[a-z-]*:` + service + `:[a-z0-9-]+:\d{12}:` + resource
}

// encode is for values of strings, maps and slices, which always have a JSON form.
func encode(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}
