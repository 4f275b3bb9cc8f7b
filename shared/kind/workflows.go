package kind

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/label"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/schema"
	"github.com/perchplane/perch/shared/workflow/graph"
)

func workflows() *Kind {
	return define(api.Workflows, definition[api.WorkflowSpec, api.Status]{
		Traits: Traits{
			Description: "A graph of steps, which Perch itself runs. A run keeps the definition that it started with.",
			Reconciled:  true, Referenced: true, Renderable: true,
		},
		tidy:     dropUnusedValues,
		validate: validateWorkflow,
		columns: []column[api.WorkflowSpec, api.Status]{
			{"STEPS", func(workflow api.Workflow) any { return len(workflow.Spec.Steps) }},
		},
	})
}

func validateWorkflow(mistakes *problem.Fields, _ api.Metadata, spec api.WorkflowSpec) {
	if spec.Params != nil {
		_, err := schema.CompileObject(spec.Params)
		mistakes.Check("spec.params", err)
	}
	for i, step := range spec.Steps {
		mistakes.Check(fmt.Sprintf("spec.steps[%d]", i), checkStep(step))
	}
	mistakes.Check("", graph.Check(spec))
}

// dropUnusedValues reads value: null beside another action as no value, which is how some clients write that.
func dropUnusedValues(spec *api.WorkflowSpec) {
	for i, step := range spec.Steps {
		if string(step.Value) == "null" && actionsOf(step) > 1 {
			spec.Steps[i].Value = nil
		}
	}
}

func actionsOf(step api.WorkflowStep) int {
	actions := []bool{
		step.Value != nil, step.Agent != nil, step.Tool != nil, step.HTTP != nil,
		step.Workflow != nil, step.Pipeline != nil, step.Wait != nil,
	}
	return len(slices.DeleteFunc(actions, func(given bool) bool { return !given }))
}

func checkStep(step api.WorkflowStep) error {
	var mistakes problem.Fields
	if actionsOf(step) != 1 {
		return errors.New("must have exactly one of value, agent, tool, http, workflow, pipeline and wait")
	}
	if step.When != nil && !isOrGives[bool](step.When) {
		mistakes.Add("when", "must be true, false or an expression such as ${{ params.size > 10 }}")
	}
	if step.ForEach != nil && !isOrGives[[]any](step.ForEach) {
		mistakes.Add("forEach", "must be a list, or an expression such as ${{ params.hosts }}")
	}
	if step.ForEach == nil && step.Parallelism != 0 {
		mistakes.Add("parallelism", "applies only with forEach")
	}
	if step.Value != nil && (step.Retry != nil || step.Timeout != 0) {
		mistakes.Add("", "a value takes no retry or timeout")
	}
	mistakes.Check("", checkAction(step, graph.IsLiteral))
	return mistakes.Err()
}

// isOrGives reports whether a field is of a type, or is one expression.
func isOrGives[T any](field []byte) bool {
	_, fits := document.ParseValid(field).(T)
	return fits || graph.IsExpression(field)
}

// CheckAction says what is wrong with a step whose expressions have been evaluated.
func CheckAction(step api.WorkflowStep) error {
	return checkAction(step, func(string) bool { return true })
}

// checkAction checks those texts of a step's action that are known.
func checkAction(step api.WorkflowStep, known func(string) bool) error {
	var mistakes problem.Fields
	check := func(field, text string, rule func(string) error) {
		if known(text) {
			mistakes.Check(field, rule(text))
		}
	}
	switch {
	case step.Agent != nil:
		check("agent.name", step.Agent.Name, CheckName)
	case step.Tool != nil:
		check("tool.mcpServer", step.Tool.McpServer, CheckName)
	case step.Workflow != nil:
		check("workflow.name", step.Workflow.Name, CheckName)
	case step.Pipeline != nil:
		check("pipeline.name", step.Pipeline.Name, CheckName)
	case step.HTTP != nil:
		check("http.url", step.HTTP.URL, checkEndpoint)
		check("http.method", step.HTTP.Method, checkMethod)
		for i, header := range step.HTTP.Headers {
			if !known(header.Value) {
				header.Value = ""
			}
			checkHeader(&mistakes, fmt.Sprintf("http.headers[%d]", i), header)
		}
	case step.Wait == nil:
	case (step.Wait.Duration == "") == (step.Wait.Signal == ""):
		mistakes.Add("wait", "must have either duration or signal")
	case step.Wait.Signal != "":
		check("wait.signal", step.Wait.Signal, CheckSignalName)
	default:
		check("wait.duration", step.Wait.Duration, checkDuration)
	}
	return mistakes.Err()
}

func checkHeader(mistakes *problem.Fields, field string, header api.NamedValue) {
	if !httpguts.ValidHeaderFieldName(header.Name) || !httpguts.ValidHeaderFieldValue(header.Value) {
		mistakes.Add(field, "cannot be an HTTP header")
	}
	if header.ValueFrom != nil {
		checkSecretKeyRef(mistakes, field+".valueFrom", *header.ValueFrom)
	}
}

func checkMethod(method string) error {
	methods := []string{
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
	}
	if method != "" && !slices.Contains(methods, strings.ToUpper(method)) {
		return errors.New("must be one of " + strings.Join(methods, ", "))
	}
	return nil
}

func checkDuration(text string) error {
	if new(api.Duration).UnmarshalText([]byte(text)) != nil {
		return errors.New(`must be a duration with a unit, such as "90s", "1h30m" or "7d"`)
	}
	return nil
}

// CheckSignalName says what is wrong with the name of a signal.
func CheckSignalName(name string) error {
	if label.CheckKey(name) != nil || strings.Contains(name, "/") {
		return errors.New(`a signal's name is 1 to 63 letters, digits, "-", "_" and ".", with a letter or digit at each end`)
	}
	return nil
}
