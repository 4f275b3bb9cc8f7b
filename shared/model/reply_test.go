package model_test

import (
	"context"
	"strings"
	"testing"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/modeltest"
)

func settled(t *testing.T, request model.Request, calls ...api.ToolCall) model.Reply {
	t.Helper()
	provider := providerFunc(func(context.Context, func(string) error) (model.Reply, error) {
		return model.Reply{ToolCalls: calls}, nil
	})
	reply, err := model.Providers{"fake": provider}.Call(t.Context(), &request, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestArgumentsAreAlwaysAnObject(t *testing.T) {
	for _, test := range []struct{ written, want, malformed string }{
		{"", "{}", ""},
		{" null ", "{}", ""},
		{`{"n": 9007199254740993, "m": 1e400}`, `{"n":9007199254740993,"m":1e400}`, ""},
		{`{"n":`, "{}", "not JSON"},
		{`{}{}`, "{}", "not JSON"},
		{`[1]`, "{}", "not a JSON object"},
		{`{"path":"a","path":"b"}`, "{}", "duplicate"},
		{`{"n":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + "}", "{}", "more than 100 deep"},
	} {
		reply := settled(t, request, api.ToolCall{ID: "a", Arguments: []byte(test.written)})
		got, why := string(reply.ToolCalls[0].Arguments), reply.Malformed["a"]
		if got != test.want || !strings.Contains(why, test.malformed) || (why == "") != (test.malformed == "") {
			t.Errorf("%.40s: got %s, %q", test.written, got, why)
		}
	}
}

func TestNoIDIsUsedTwiceInAHistory(t *testing.T) {
	later := request
	later.Messages = []model.Message{
		modeltest.User("hi"), modeltest.Assistant(settled(t, request, api.ToolCall{ID: "0"})), modeltest.Result("0", "ok"),
	}
	long := strings.Repeat("x", 200)
	reply := settled(t, later, []api.ToolCall{{ID: "1"}, {ID: "1"}, {ID: "0"}, {}, {}, {ID: long}}...)
	taken := map[string]bool{"": true, "0": true, long: true}
	for _, call := range reply.ToolCalls {
		if taken[call.ID] || reply.ToolCalls[0].ID != "1" {
			t.Fatalf("got %s", reply.ToolCalls)
		}
		taken[call.ID] = true
	}
}

func TestEstimatesCountToolsCallsAndFiles(t *testing.T) {
	full := model.Request{Binding: request.Binding, Tools: []model.Tool{{Name: "tool", Schema: []byte("{  }")}}}
	full.Messages = []model.Message{modeltest.User("", api.Attachment{MediaType: "image/png", Data: []byte("png")})}
	got := settled(t, full, api.ToolCall{Name: "tool", Arguments: []byte(`{"n":10}`)}).Usage
	if want := (api.Usage{InputTokens: 1602, OutputTokens: 3, Estimated: true}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
