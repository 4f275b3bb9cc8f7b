package openai_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/modeltest"
)

func TestWhatIsSent(t *testing.T) {
	server := modeltest.Start(t, func(call modeltest.Call) { call.Answer("fine") })
	request := requestTo(server.URL)
	request.Model.Temperature, request.Model.MaxOutputTokens = new(0.0), 1000000
	request.Messages = append(request.Messages, modeltest.Assistant(model.Reply{Text: "hello"}), modeltest.User("again"))
	if reply, failure := send(t, loopback(), request, ignore); reply.Text != "fine" {
		t.Fatalf("got %+v", failure)
	}
	got := server.Requests()[0]
	want := modeltest.Request{
		Path: "/v1/chat/completions", Header: got.Header, Body: got.Body,
		Model: "m", Stream: true, Temperature: new(0.0), MaxTokens: 1000000,
		Messages: []modeltest.Message{
			{Role: "system", Content: "Be brief."}, {Role: "user", Content: "hi"},
			{Role: "assistant", Content: "hello"}, {Role: "user", Content: "again"},
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheProviderChoosesTheAddressAndTheKey(t *testing.T) {
	for _, name := range []string{"API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"} {
		t.Setenv("OPENAI_"+name, "operator")
	}
	t.Setenv("OPENAI_BASE_URL", "https://operator.test/v1")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: operator")
	for _, test := range []struct{ baseURL, key, wantURL, wantAuthorization, wantLimit string }{
		{"http://model.test/v1", "", "http://model.test/v1/chat/completions", "", "max_tokens"},
		{"http://model.test/v1/", "k", "http://model.test/v1/chat/completions", "Bearer k", "max_tokens"},
		{"https://model.test", "k", "https://model.test/chat/completions", "Bearer k", "max_tokens"},
		{"", "", "https://api.openai.com/v1/chat/completions", "", "max_completion_tokens"},
		{"", "k", "https://api.openai.com/v1/chat/completions", "Bearer k", "max_completion_tokens"},
	} {
		var sent *http.Request
		var body []byte
		recorder := transport(func(request *http.Request) (response *http.Response, err error) {
			sent = request
			body, err = io.ReadAll(request.Body)
			return streamOf(strings.NewReader(ending)), err
		})
		request := requestTo(test.baseURL)
		request.APIKey, request.Model.MaxOutputTokens = test.key, 5
		if _, failure := send(t, recorder.client(), request, ignore); failure.Message != "" {
			t.Fatalf("%q: %s", test.baseURL, failure.Message)
		}
		if sent.URL.String() != test.wantURL || sent.Header.Get("Authorization") != test.wantAuthorization ||
			strings.Contains(fmt.Sprint(sent.Header), "operator") {
			t.Errorf("%q: sent to %s with %v", test.baseURL, sent.URL, sent.Header)
		}
		// Firewalls in front of some servers turn away the name that Go would send.
		if sent.Header.Get("User-Agent") != "Perch" || sent.Header.Get("Accept") != "application/json" {
			t.Errorf("%q: sent with %v", test.baseURL, sent.Header)
		}
		for _, member := range []string{`"` + test.wantLimit + `":5`, `"include_usage":true`} {
			if !strings.Contains(string(body), member) {
				t.Errorf("%q: %s lacks %s", test.baseURL, body, member)
			}
		}
	}
}
