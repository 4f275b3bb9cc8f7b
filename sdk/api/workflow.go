package api

import "encoding/json"

// Workflow is a graph of steps, which Perch itself runs.
type Workflow = Resource[WorkflowSpec, Status]

// Workflows is the kind of Workflow.
var Workflows = Kind[WorkflowSpec, Status]{Name: "Workflow", Plural: "workflows"}

// WorkflowSpec declares a Workflow. Its texts can hold ${{ CEL }} expressions over params, steps, errors and run.
type WorkflowSpec struct {
	Description string          `json:"description,omitempty" maxLength:"1024" doc:"What it does. Agents that can start it are told this."`
	Params      json.RawMessage `json:"params,omitempty" doc:"A JSON Schema of an object, which a run's params must fit. The defaults of its properties are filled in."`
	Steps       []WorkflowStep  `json:"steps" minItems:"1" maxItems:"200" doc:"Each starts when those that it comes after, and those whose results it reads, have ended."`
	Result      json.RawMessage `json:"result,omitempty" doc:"What a run that succeeds returns: at most 1 MiB."`
	Timeout     Duration        `json:"timeout,omitzero" format:"go-duration" doc:"How long a run may take, waits included. By default there is no limit."`
}

// WorkflowStep is one step. It has exactly one of value, agent, tool, http, workflow, pipeline and wait.
type WorkflowStep struct {
	ID    string          `json:"id" doc:"Names its result, as in steps.ID."`
	After []string        `json:"after,omitempty" maxItems:"200" doc:"The steps that it waits for. It is skipped if all of them were."`
	When  json.RawMessage `json:"when,omitempty" doc:"An expression that gives true or false. False skips the step."`

	ForEach     json.RawMessage `json:"forEach,omitempty" doc:"A list of at most 10,000 items, or an expression that gives one. The step is done for each, as item and index, and its result is the list of theirs."`
	Parallelism int             `json:"parallelism,omitempty" minimum:"1" maximum:"100" doc:"With forEach: how many items are under way at once. Default: 10."`

	Value    json.RawMessage `json:"value,omitempty" null:"kept" doc:"The step's result, which may be null."`
	Agent    *AgentStep      `json:"agent,omitempty" doc:"Ask an Agent. The result has output, and json if that is JSON."`
	Tool     *ToolStep       `json:"tool,omitempty" doc:"Call a tool of an McpServer. The result has output, and json if that is JSON."`
	HTTP     *HTTPStep       `json:"http,omitempty" doc:"Make a request. The result has status, headers and body."`
	Workflow *RunStep        `json:"workflow,omitempty" doc:"Run another Workflow. The result is that of its run."`
	Pipeline *RunStep        `json:"pipeline,omitempty" doc:"Run a pipeline. The result is that of its run."`
	Wait     *WaitStep       `json:"wait,omitempty" doc:"Wait for a time, or for a signal, whose value is the result."`

	Retry     *StepRetry `json:"retry,omitempty" doc:"Try again after a failure, even if that may have had an effect."`
	Timeout   Duration   `json:"timeout,omitzero" format:"go-duration" doc:"How long one attempt may take: 5m for a request or a tool, and otherwise no limit."`
	OnFailure OnFailure  `json:"onFailure,omitempty" enum:"fail,continue" doc:"fail, the default, fails the run. continue goes on with null as the result and the message as errors.ID."`
}

// AgentStep is one turn in a session of its own.
type AgentStep struct {
	Name  string `json:"name" doc:"The Agent."`
	Input string `json:"input" minLength:"1" doc:"What it is told."`
}

// ToolStep is one call of a tool.
type ToolStep struct {
	McpServer string          `json:"mcpServer" doc:"An McpServer with a url, in this namespace or shared by an ancestor."`
	Name      string          `json:"name" minLength:"1" doc:"The server's name for the tool."`
	Arguments json.RawMessage `json:"arguments,omitempty" doc:"Its arguments."`
}

// HTTPStep is one request. Any status but 2xx fails it.
type HTTPStep struct {
	Method  string            `json:"method,omitempty" doc:"GET by default, and POST if there is a body."`
	URL     string            `json:"url" maxLength:"2048" doc:"An http or https address."`
	Query   map[string]string `json:"query,omitempty" maxProperties:"64" doc:"Parameters that are escaped and added to the url."`
	Headers []NamedValue      `json:"headers,omitempty" maxItems:"16" doc:"Its headers."`
	Body    json.RawMessage   `json:"body,omitempty" doc:"Text is sent as it is, and any other value as JSON."`
}

// RunStep starts a child run.
type RunStep struct {
	Name   string          `json:"name" doc:"The Workflow or pipeline."`
	Params json.RawMessage `json:"params,omitempty" doc:"Its params."`
}

// WaitStep has either a duration or a signal.
type WaitStep struct {
	Duration string `json:"duration,omitempty" doc:"How long to wait, such as 10m."`
	Signal   string `json:"signal,omitempty" doc:"The name of the signal to wait for."`
}

// StepRetry says how often a step is tried.
type StepRetry struct {
	Attempts   int      `json:"attempts" minimum:"1" maximum:"100" doc:"How many times in all."`
	Backoff    Duration `json:"backoff,omitzero" format:"go-duration" doc:"The first pause, which doubles with each failure: 1s by default."`
	MaxBackoff Duration `json:"maxBackoff,omitzero" format:"go-duration" doc:"The longest pause: by default 5m, or backoff if that is longer."`
}

// OnFailure says what becomes of a run when a step has failed for good.
type OnFailure string

// The values of OnFailure.
const (
	OnFailureFail     OnFailure = "fail"
	OnFailureContinue OnFailure = "continue"
)
