// Package scripted is a stand-in for a model: it answers from the rules in its ModelProvider.
package scripted

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/model"
)

// Notice begins the answer to an input that no rule matches.
const Notice = "[scripted stand-in, not a language model] You said: "

const (
	// maxSearchedBytes bounds matching, which nothing can interrupt.
	maxSearchedBytes = 8 << 10
	resultsMark      = "$results"
	stopReason       = "scripted"
)

// Provider implements model.Provider.
type Provider struct{}

// Stream implements model.Provider.
func (Provider) Stream(ctx context.Context, request *model.Request, emit func(string) error) (model.Reply, error) {
	input, results := lastExchange(request.Messages)
	rule, err := choose(request.Provider.Spec.Script, input)
	if err != nil {
		return model.Reply{}, err
	}
	if len(rule.Calls) > 0 {
		if len(results) == 0 {
			return model.Reply{ToolCalls: callsOf(rule), StopReason: stopReason}, nil
		}
		rule.Reply = strings.Replace(rule.Reply, resultsMark, strings.Join(results, "\n"), 1)
	}
	for word := range strings.SplitAfterSeq(rule.Reply, " ") {
		if word == "" {
			continue
		}
		if !due.Sleep(ctx, time.Duration(rule.WordDelay)) {
			return model.Reply{}, context.Cause(ctx)
		}
		if err := emit(word); err != nil {
			return model.Reply{}, err
		}
	}
	return model.Reply{StopReason: stopReason}, nil
}

// lastExchange returns what the user said last, and what tools have returned since.
func lastExchange(messages []model.Message) (input string, results []string) {
	for _, message := range messages {
		switch message.Role {
		case api.RoleUser:
			input, results = message.Text, nil
		case api.RoleTool:
			results = append(results, message.Text)
		}
	}
	return input, results
}

func callsOf(rule api.ScriptRule) (calls []api.ToolCall) {
	for _, call := range rule.Calls {
		calls = append(calls, api.ToolCall{Name: call.Tool, Arguments: call.Arguments})
	}
	return calls
}

func choose(rules []api.ScriptRule, input string) (api.ScriptRule, error) {
	searched := input[:min(len(input), maxSearchedBytes)]
	for _, rule := range rules {
		matched, err := regexp.MatchString(rule.Match, searched)
		if err != nil {
			return rule, model.Permanentf("a rule cannot be used: %v", err)
		}
		if matched {
			return rule, nil
		}
	}
	return api.ScriptRule{Reply: Notice + input}, nil
}
