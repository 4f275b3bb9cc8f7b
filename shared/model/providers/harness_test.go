package providers_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/go-cmp/cmp"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/bedrock"
	"github.com/perchplane/perch/shared/model/modeltest"
	"github.com/perchplane/perch/shared/model/providers"
)

const (
	secret = "hunter2-secret"

	claude = "eu.anthropic.claude-sonnet-5"
	nova   = "amazon.nova-pro-v1:0"
	llama  = "meta.llama3-3-70b-instruct-v1:0"
)

var (
	picture = api.Attachment{MediaType: "image/png", Data: []byte("png")}
	paper   = api.Attachment{Name: "a.pdf", MediaType: model.PDF, Data: []byte("pdf")}
	adder   = model.Tool{Name: "add", Description: "Adds.", Schema: json.RawMessage(
		`{"type":"object","properties":{"n":{"maximum":9007199254740993}}}`)}
)

// dialect writes the events of one wire format.
type dialect struct {
	text, reasoning func(index int, text string) string
	call            func(index int, id, name string) string
	arguments       func(index int, piece string) string
	// end reports 10 tokens of input, of which 6 were read from the cache, and 7 of output.
	end                func(reason string) string
	failure, outOfRoom string
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always has a JSON form
	return quoted
}

func anthropicBlock(index int, block string) string {
	return modeltest.Anthropic("content_block_start", fmt.Sprintf(`"index":%d,"content_block":{%s}`, index, block))
}

func anthropicDelta(index int, kind, field, text string) string {
	return modeltest.Anthropic("content_block_delta",
		fmt.Sprintf(`"index":%d,"delta":{"type":%q,%q:%s}`, index, kind, field, quote(text)))
}

func bedrockDelta(index int, format, text string) string {
	return modeltest.Bedrock("contentBlockDelta",
		fmt.Sprintf(`"contentBlockIndex":%d,"delta":{`+format+`}`, index, quote(text)))
}

var dialects = map[api.ProviderType]dialect{
	api.ProviderOpenAI: {
		text: func(_ int, text string) string { return modeltest.Delta(text) },
		reasoning: func(_ int, text string) string {
			return fmt.Sprintf(`data: {"choices":[{"delta":{"reasoning_content":%q}}]}`+"\n\n", text)
		},
		call: func(index int, id, name string) string {
			return modeltest.CallDelta(index, modeltest.ToolCall{ID: id, Name: name})
		},
		arguments: func(index int, piece string) string {
			return modeltest.CallDelta(index, modeltest.ToolCall{Arguments: piece})
		},
		end: func(reason string) string {
			return fmt.Sprintf(`data: {"choices":[{"finish_reason":%q}]}`+"\n\n", reason) + `data: {"choices":[],"usage":` +
				`{"prompt_tokens":10,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":6}}}` + "\n\n" + modeltest.Done
		},
		failure: `data: {"error":{"message":"overloaded"}}` + "\n\n", outOfRoom: "length",
	},
	api.ProviderAnthropic: {
		text: func(index int, text string) string {
			return modeltest.Anthropic("ping", "") + anthropicDelta(index, "text_delta", "text", text)
		},
		reasoning: func(index int, text string) string {
			return anthropicBlock(index, `"type":"thinking","thinking":""`) +
				anthropicDelta(index, "thinking_delta", "thinking", text) +
				anthropicDelta(index, "signature_delta", "signature", "signed")
		},
		call: func(index int, id, name string) string {
			return anthropicBlock(index, fmt.Sprintf(`"type":"tool_use","id":%q,"name":%q,"input":{}`, id, name))
		},
		arguments: func(index int, piece string) string {
			return anthropicDelta(index, "input_json_delta", "partial_json", piece)
		},
		end: func(reason string) string {
			return modeltest.Anthropic("message_delta", fmt.Sprintf(`"delta":{"stop_reason":%q},"usage":{"input_tokens":1,`+
				`"cache_creation_input_tokens":3,"cache_read_input_tokens":6,"output_tokens":7}`, reason)) +
				modeltest.Anthropic("message_stop", "")
		},
		failure:   modeltest.Anthropic("error", `"error":{"type":"overloaded_error","message":"overloaded"}`),
		outOfRoom: "max_tokens",
	},
	api.ProviderBedrock: {
		text: func(index int, text string) string { return bedrockDelta(index, `"text":%s`, text) },
		reasoning: func(index int, text string) string {
			return bedrockDelta(index, `"reasoningContent":{"text":%s}`, text) +
				bedrockDelta(index, `"reasoningContent":{"signature":%s}`, "signed")
		},
		call: func(index int, id, name string) string {
			return modeltest.Bedrock("contentBlockStart",
				fmt.Sprintf(`"contentBlockIndex":%d,"start":{"toolUse":{"toolUseId":%q,"name":%q}}`, index, id, name))
		},
		arguments: func(index int, piece string) string { return bedrockDelta(index, `"toolUse":{"input":%s}`, piece) },
		end: func(reason string) string {
			return modeltest.Bedrock("messageStop", fmt.Sprintf(`"stopReason":%q`, reason)) + modeltest.Bedrock("metadata",
				`"usage":{"inputTokens":1,"cacheWriteInputTokens":3,"cacheReadInputTokens":6,"outputTokens":7}`)
		},
		failure: modeltest.Bedrock("modelStreamErrorException", `"message":"overloaded"`), outOfRoom: "max_tokens",
	},
}

// session talks to one type of provider, with a new server for each call.
type session struct {
	*testing.T
	dialect
	request model.Request
	// sent has the requests of the last call.
	sent []modeltest.Request
}

func newSession(t *testing.T, providerType api.ProviderType) *session {
	s := &session{T: t, dialect: dialects[providerType]}
	s.request = model.Request{
		Instructions: "Be brief.", Messages: []model.Message{modeltest.User("hi")}, Tools: []model.Tool{adder},
	}
	s.request.Model.Name, s.request.Provider.Spec.Type = claude, providerType
	s.request.Provider.Metadata = api.Metadata{Namespace: "acme", UID: "uid"}
	if providerType != api.ProviderBedrock {
		s.request.APIKey = secret
	}
	return s
}

func onEach(t *testing.T, test func(*session), types ...api.ProviderType) {
	if len(types) == 0 {
		types = []api.ProviderType{api.ProviderOpenAI, api.ProviderAnthropic, api.ProviderBedrock}
	}
	for _, providerType := range types {
		t.Run(string(providerType), func(t *testing.T) { test(newSession(t, providerType)) })
	}
}

func (s *session) try(answer func(modeltest.Call)) (model.Reply, model.Failure) {
	s.Helper()
	server, client := modeltest.Start(s, answer), egress.Guard{AllowPrivate: true}.Client()
	defer client.CloseIdleConnections()
	own := aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.Root,
		Credentials: credentials.NewStaticCredentialsProvider("id", "key", secret),
	}
	grants := []awsgrant.Bedrock{
		{Namespace: "acme", Models: []string{claude, llama}},
		{Namespace: "acme", Models: []string{nova}, Region: "eu-north-1"},
	}
	request := s.request
	if request.Provider.Spec.Type != api.ProviderBedrock {
		request.Provider.Spec.BaseURL = server.Root
	}
	reply, err := providers.All(client, bedrock.New(own, grants)).Call(s.Context(), &request, func(string) {})
	if s.sent = server.Requests(); len(s.sent) > 1 {
		s.Errorf("the server got %d requests; retrying is the engine's job", len(s.sent))
	}
	if err == nil {
		return reply, model.Failure{}
	}
	failure, ok := errors.AsType[*model.Failure](err)
	if !ok {
		s.Fatalf("not a Failure: %v", err)
	}
	return reply, *failure
}

func stream(events ...string) func(modeltest.Call) {
	return func(call modeltest.Call) { call.Raw(strings.Join(events, "")) }
}

// ask makes a call that is answered with the events and a regular end.
func (s *session) ask(events ...string) model.Reply {
	s.Helper()
	reply, failure := s.try(stream(append(events, s.end("stop"))...))
	if failure.Message != "" {
		s.Fatal(failure.Message)
	}
	return reply
}

// add extends the history through JSON, as a restart would.
func (s *session) add(messages ...model.Message) {
	s.Helper()
	stored, err := json.Marshal(append(s.request.Messages, messages...))
	s.request.Messages = nil
	if err := errors.Join(err, json.Unmarshal(stored, &s.request.Messages)); err != nil {
		s.Fatal(err)
	}
}

func (s *session) equal(what string, got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.Errorf("%s (-want +got):\n%.3000s", what, diff)
	}
}

// wantSent compares members of the last request's body. null stands for one that is absent.
func (s *session) wantSent(members string) {
	s.Helper()
	decode := func(text []byte) (value map[string]any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			s.Fatalf("%s: %v", text, err)
		}
		return value
	}
	got := decode(s.sent[0].Body)
	for name, want := range decode([]byte("{" + members + "}")) {
		s.equal(name, got[name], want)
	}
}

func (s *session) wasSent(text string) bool { return bytes.Contains(s.sent[0].Body, []byte(text)) }

func calling(id string) model.Message {
	return modeltest.Assistant(model.Reply{ToolCalls: []api.ToolCall{{ID: id, Name: "add", Arguments: []byte("{}")}}})
}

// playEverything ends with a request that holds every sort of block.
func (s *session) playEverything(moreEvents ...string) {
	s.Helper()
	s.request.Messages = []model.Message{modeltest.User("hi", picture, paper)}
	s.request.Model.Reasoning, s.request.Model.MaxOutputTokens = "high", 5000
	reply := s.ask(append([]string{
		s.reasoning(0, "hmm"), s.text(1, "Adding."), s.call(2, "a", "add"), s.arguments(2, `{"n":9007199254740993}`),
	}, append(moreEvents, s.call(4, "b", "add"))...)...)
	failed := modeltest.Result("b", "no", picture)
	failed.IsError = true
	s.add(modeltest.Assistant(reply), modeltest.Result("a", "", picture, paper), failed, modeltest.User("hurry"))
	s.ask()
}
