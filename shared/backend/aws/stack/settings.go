// Package stack holds what the CDK app and the programs that it deploys agree on. It links no AWS client.
package stack

import "time"

// The programs, by the names of their folders under functions and cmd.
const (
	Gateway   = "gateway"
	Stream    = "stream"
	Reconcile = "reconcile"
	Sweep     = "sweep"
	Finalizer = "finalizer"
	Worker    = "perch-worker"
	Agent     = "perch-agent"
)

// AgentArchitectures are those for which the agent is built, all for Linux.
func AgentArchitectures() []string { return []string{"amd64", "arm64"} }

// AgentFile names the build for one of them.
func AgentFile(arch string) string { return Agent + "-linux-" + arch }

// The environment variables through which the stack configures its programs.
const (
	// EnvProgram is the program's name, for its logs.
	EnvProgram = "PERCH_PROGRAM"

	EnvTable         = "PERCH_TABLE"
	EnvBucket        = "PERCH_BUCKET"
	EnvKey           = "PERCH_KEY_ARN"
	EnvReminderQueue = "PERCH_REMINDER_QUEUE_URL"
	EnvWorkQueue     = "PERCH_WORK_QUEUE_URL"
	EnvTurnMachine   = "PERCH_TURN_MACHINE_ARN"
	EnvRunMachine    = "PERCH_RUN_MACHINE_ARN"

	// EnvSpread is the factor for spread.Over. A program that only reads the table has none.
	EnvSpread = "PERCH_SPREAD"

	EnvCluster        = "PERCH_CLUSTER"
	EnvWorkerService  = "PERCH_WORKER_SERVICE"
	EnvMinWorkers     = "PERCH_MIN_WORKERS"
	EnvMaxWorkers     = "PERCH_MAX_WORKERS"
	EnvWorkerCapacity = "PERCH_WORKER_CAPACITY"
	// EnvWorkerIdleSeconds is how long workers stay after the last turn.
	EnvWorkerIdleSeconds = "PERCH_WORKER_IDLE_SECONDS"
	// EnvLeaseSeconds is a worker's lease on a turn. The state machines wait a third longer for a heartbeat.
	EnvLeaseSeconds = "PERCH_LEASE_SECONDS"
	// EnvBacklogLimit and EnvBacklogSeconds are the Backlog and BacklogAge of overload.Limits.
	EnvBacklogLimit   = "PERCH_BACKLOG_LIMIT"
	EnvBacklogSeconds = "PERCH_BACKLOG_SECONDS"

	// EnvAdmins is a JSON list of api.Subject, who are admin over the root.
	EnvAdmins = "PERCH_ADMINS"
	// EnvConsoleOIDC, unless empty, is a console.OIDC in JSON.
	EnvConsoleOIDC = "PERCH_CONSOLE_OIDC"
	// EnvAWSGrants is a JSON list of awsgrant.Grant.
	EnvAWSGrants = "PERCH_AWS_GRANTS"
	// EnvBedrockGrants is a JSON list of awsgrant.Bedrock.
	EnvBedrockGrants = "PERCH_BEDROCK_GRANTS"
	// EnvAgents is a JSON list of AgentAsset.
	EnvAgents = "PERCH_AGENTS"
	// EnvURL is the API's address, at which sandboxes and the events of Connectors reach it.
	EnvURL = "PERCH_URL"
	// EnvSandboxes is a Sandboxes in JSON.
	EnvSandboxes = "PERCH_SANDBOXES"
	// EnvAllowPrivateEgress, if "true", lets tenants' URLs lead to private addresses.
	EnvAllowPrivateEgress = "PERCH_ALLOW_PRIVATE_EGRESS"
)

// AgentAsset is a build of perch-agent that was uploaded with the stack.
type AgentAsset struct {
	OS     string `json:"os"`
	Arch   string `json:"arch"`
	SHA256 string `json:"sha256"`
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
}

// Sandboxes says where and as what sandboxes are launched.
type Sandboxes struct {
	Cluster       string `json:"cluster"`
	SecurityGroup string `json:"securityGroup"`
	// Subnets are separated by commas.
	Subnets  string `json:"subnets"`
	PublicIP bool   `json:"publicIp"`
	// Images has the task definition for each name that a SandboxPolicy can give.
	Images map[string]string `json:"images"`
}

// The containers of a sandbox's task. The first runs the installer, which leaves the agent for the second.
const (
	FetchContainer   = "fetch"
	SandboxContainer = "sandbox"
)

// OutputURL is the stack output that holds the API's address, stage included.
const OutputURL = "Url"

const (
	// SweepInterval is the schedule of the sweep function.
	SweepInterval = time.Minute
	// ReportInterval is how often a worker reports itself.
	ReportInterval = 20 * time.Second
	// MaxStreamAge ends an event stream, since Lambda bills on after the client has left.
	MaxStreamAge = time.Minute
	// GatewayTimeout outlasts the longest request, so that the gateway is the one to end it.
	GatewayTimeout = 5 * time.Minute
	// IdlePause is how often the agent of a machine that no run uses polls, since Lambda bills for a held call.
	IdlePause = 15 * time.Second
)

// IAMPrefix goes before /v1 in the routes that take SigV4.
const IAMPrefix = "/iam"

// ConsolePath is where the console is. It takes no signature, and so is not under IAMPrefix.
const ConsolePath = "/console"

// StreamedResources maps API Gateway resources to the method that has a streamed response.
// Those of the API are also under IAMPrefix.
func StreamedResources() map[string]string {
	const namespace = "/v1/namespaces/{namespace}"
	return map[string]string{
		ConsolePath + "/events/{namespace}/{name}": "GET",
		"/v1/watch/namespaces":                     "GET",
		namespace + "/watch/{plural}":              "GET",
		namespace + "/sessions/{name}/events":      "GET",
		namespace + "/runs/{name}/events":          "GET",
		namespace + "/openai/v1/chat/completions":  "POST",
		namespace + "/mcp":                         "POST",
	}
}
