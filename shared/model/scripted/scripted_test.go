package scripted_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/modeltest"
	"github.com/perchplane/perch/shared/model/scripted"
)

// ask returns the pieces of the answer, with "|" between them.
func ask(ctx context.Context, input string, rules ...api.ScriptRule) (string, error) {
	request := model.Request{Messages: []model.Message{modeltest.User("hello"), modeltest.User(input)}}
	request.Provider.Spec.Script = rules
	var pieces []string
	_, err := scripted.Provider{}.Stream(ctx, &request, func(piece string) error {
		pieces = append(pieces, piece)
		return nil
	})
	return strings.Join(pieces, "|"), err
}

func TestTheFirstRuleThatMatchesAnswers(t *testing.T) {
	rules := []api.ScriptRule{{Match: "(?i)hello", Reply: "Hi there "}, {Match: "^x|llo", Reply: "second"}}
	for input, want := range map[string]string{
		"oh, HELLO":                          "Hi |there ",
		"yellow":                             "second",
		strings.Repeat("x", 8<<10) + "hello": "second",
		"bye":                                "[scripted |stand-in, |not |a |language |model] |You |said: |bye",
	} {
		if got, err := ask(t.Context(), input, rules...); got != want || err != nil {
			t.Errorf("%.20s: got %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestWordsArePacedAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
		defer cancel()
		got, err := ask(ctx, "go", api.ScriptRule{Reply: "one two three", WordDelay: api.Duration(time.Minute)})
		if got != "one |two " || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestABrokenRuleIsNotRetried(t *testing.T) {
	_, err := ask(t.Context(), "go", api.ScriptRule{Match: "("})
	if failure, ok := errors.AsType[*model.Failure](err); !ok || !failure.Permanent {
		t.Errorf("got %#v", err)
	}
}

func TestARuleCallsToolsAndThenQuotesThem(t *testing.T) {
	request := model.Request{Messages: []model.Message{modeltest.Result("old", "stale"), modeltest.User("add")}}
	request.Provider.Spec = api.ModelProviderSpec{Type: api.ProviderScripted, Script: []api.ScriptRule{{
		Match: "add", Calls: []api.ScriptCall{{Tool: "sum", Arguments: []byte(`{"n":1}`)}, {Tool: "now"}},
		Reply: "Got $results.",
	}}}
	providers := model.Providers{api.ProviderScripted: scripted.Provider{}}
	first, err := providers.Call(t.Context(), &request, func(string) {})
	if err != nil || len(first.ToolCalls) != 2 || string(first.ToolCalls[0].Arguments) != `{"n":1}` {
		t.Fatalf("got %+v, %v", first, err)
	}
	request.Messages = append(request.Messages, modeltest.Assistant(first),
		modeltest.Result(first.ToolCalls[0].ID, "2"), modeltest.Result(first.ToolCalls[1].ID, "noon"))
	second, err := providers.Call(t.Context(), &request, func(string) {})
	if second.Text != "Got 2\nnoon." || second.ToolCalls != nil {
		t.Errorf("got %+v, %v", second, err)
	}
}
