package graph

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/expr"
	"github.com/perchplane/perch/shared/problem"
)

const (
	// MaxItems bounds a forEach.
	MaxItems = 10_000
	// MaxResultBytes bounds the result of a step, with all its items.
	MaxResultBytes = 16 << 20

	opening, closing              = "${{", "}}"
	stepsVariable, errorsVariable = "steps", "errors"
)

// An expression can afford to read the largest result a few times.
var (
	limits  = expr.Limits{Cost: 2_000_000, OutputBytes: 2 * MaxResultBytes}
	objects = []string{"params", stepsVariable, errorsVariable, "run"}

	dialect     = expr.New(expr.Options{Opening: opening, Closing: closing, Objects: objects, Limits: limits})
	itemDialect = expr.New(expr.Options{
		Opening: opening, Closing: closing, Objects: objects, Values: []string{"item", "index"}, Limits: limits,
	})
)

// IsLiteral reports whether a text holds no expression.
func IsLiteral(text string) bool { return !strings.Contains(text, opening) }

// IsExpression reports whether a when or a forEach is one expression and nothing else.
func IsExpression(field json.RawMessage) bool {
	text, _ := trimmed(field).(string)
	return dialect.IsWhole(text)
}

// trimmed parses a field that cannot be text, without the line end that a YAML block gives an expression.
func trimmed(field json.RawMessage) any {
	value := document.ParseValid(field)
	if text, isText := value.(string); isText {
		return strings.TrimSpace(text)
	}
	return value
}

// part is a piece of a Workflow in one dialect.
type part struct {
	place   string
	value   any
	dialect *expr.Dialect
}

func resultPart(spec api.WorkflowSpec) part {
	return part{"spec", map[string]any{"result": document.ParseValid(spec.Result)}, dialect}
}

// parts sets apart the fields that are evaluated before there is an item.
func (s *Step) parts() []part {
	action := s.WorkflowStep
	action.When, action.ForEach = nil, nil
	return []part{
		{s.place, parsed(api.WorkflowStep{When: s.When, ForEach: s.ForEach}), dialect},
		{s.place, parsed(action), s.dialect()},
	}
}

func (s *Step) dialect() *expr.Dialect {
	if s.ForEach != nil {
		return itemDialect
	}
	return dialect
}

func parsed(value any) any { return document.ParseValid(document.Marshal(value)) }

// Scope is what expressions can read. Each value comes from expr.Value.
type Scope struct {
	Params, Run   any
	Steps, Errors map[string]any
	Item          any
	Index         int
}

// evaluation substitutes in several fields on one budget, and keeps the first mistake.
type evaluation struct {
	dialect   *expr.Dialect
	variables expr.Variables
	budget    expr.Budget
	err       error
}

func (s Scope) evaluation(in *expr.Dialect) *evaluation {
	return &evaluation{dialect: in, variables: expr.Variables{
		"params": s.Params, "run": s.Run, stepsVariable: s.Steps, errorsVariable: s.Errors, "item": s.Item, "index": s.Index,
	}}
}

func (e *evaluation) value(field string, source any) any {
	if e.err != nil {
		return nil
	}
	result, err := e.dialect.Substitute(source, e.variables, &e.budget)
	var mistakes problem.Fields
	mistakes.Check(field, err)
	e.err = mistakes.Err()
	return result
}

func (e *evaluation) json(field string, source json.RawMessage) json.RawMessage {
	if source == nil {
		return nil
	}
	return document.Marshal(e.value(field, document.ParseValid(source)))
}

// text gives a value of any other type as JSON.
func (e *evaluation) text(field, source string) string {
	result := e.value(field, source)
	if text, isText := result.(string); isText {
		return text
	}
	return string(document.Marshal(result))
}

// Result evaluates the result of a run.
func (s Scope) Result(spec api.WorkflowSpec) (json.RawMessage, error) {
	e := s.evaluation(dialect)
	result := e.json("result", spec.Result)
	return result, e.err
}

// Wanted evaluates a step's when.
func (s Scope) Wanted(step *Step) (bool, error) {
	if step.When == nil {
		return true, nil
	}
	e := s.evaluation(dialect)
	result := e.value("when", trimmed(step.When))
	wanted, isBool := result.(bool)
	if !isBool {
		return false, cmp.Or(e.err, fmt.Errorf("when: gives %.40s, not true or false", document.Marshal(result)))
	}
	return wanted, nil
}

// Items evaluates a step's forEach. Null, as from a step that was skipped, has no items.
func (s Scope) Items(step *Step) ([]any, error) {
	e := s.evaluation(dialect)
	result := e.value("forEach", trimmed(step.ForEach))
	items, isList := result.([]any)
	switch {
	case result != nil && !isList:
		return nil, fmt.Errorf("forEach: gives %.40s, not a list", document.Marshal(result))
	case len(items) > MaxItems:
		return nil, fmt.Errorf("forEach: has %d items; the limit is %d", len(items), MaxItems)
	}
	return items, e.err
}

// Action returns a step with the expressions in its action evaluated.
func (s Scope) Action(step *Step) (api.WorkflowStep, error) {
	e, done := s.evaluation(step.dialect()), step.WorkflowStep
	switch {
	case step.Agent != nil:
		done.Agent = &api.AgentStep{
			Name: e.text("agent.name", step.Agent.Name), Input: e.text("agent.input", step.Agent.Input),
		}
	case step.Tool != nil:
		done.Tool = &api.ToolStep{
			McpServer: e.text("tool.mcpServer", step.Tool.McpServer), Name: e.text("tool.name", step.Tool.Name),
			Arguments: e.json("tool.arguments", step.Tool.Arguments),
		}
	case step.HTTP != nil:
		done.HTTP = e.request(*step.HTTP)
	case step.Workflow != nil:
		done.Workflow = e.run("workflow", *step.Workflow)
	case step.Pipeline != nil:
		done.Pipeline = e.run("pipeline", *step.Pipeline)
	case step.Wait != nil:
		done.Wait = &api.WaitStep{
			Duration: e.text("wait.duration", step.Wait.Duration), Signal: e.text("wait.signal", step.Wait.Signal),
		}
	default:
		done.Value = e.json("value", step.Value)
	}
	return done, e.err
}

func (e *evaluation) run(field string, source api.RunStep) *api.RunStep {
	return &api.RunStep{Name: e.text(field+".name", source.Name), Params: e.json(field+".params", source.Params)}
}

func (e *evaluation) request(source api.HTTPStep) *api.HTTPStep {
	done := &api.HTTPStep{
		Method: e.text("http.method", source.Method), URL: e.text("http.url", source.URL),
		Query: map[string]string{}, Headers: slices.Clone(source.Headers), Body: e.json("http.body", source.Body),
	}
	for _, name := range slices.Sorted(maps.Keys(source.Query)) {
		done.Query[name] = e.text(document.At("http", "query", name).String(), source.Query[name])
	}
	for i, header := range source.Headers {
		done.Headers[i].Value = e.text(fmt.Sprintf("http.headers[%d].value", i), header.Value)
	}
	return done
}
