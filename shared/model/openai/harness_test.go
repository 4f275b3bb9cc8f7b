package openai_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/modeltest"
	"github.com/perchplane/perch/shared/model/openai"
)

func requestTo(baseURL string) model.Request {
	request := model.Request{Instructions: "Be brief.", Messages: []model.Message{modeltest.User("hi")}}
	request.Model.Name = "m"
	request.Provider.Spec = api.ModelProviderSpec{Type: api.ProviderOpenAI, BaseURL: baseURL}
	return request
}

func send(t *testing.T, client *http.Client, request model.Request, onText func(string)) (model.Reply, model.Failure) {
	t.Helper()
	defer client.CloseIdleConnections()
	providers := model.Providers{api.ProviderOpenAI: openai.Provider{Client: client}}
	reply, err := providers.Call(t.Context(), &request, onText)
	if err == nil {
		return reply, model.Failure{}
	}
	failure, ok := errors.AsType[*model.Failure](err)
	if !ok {
		t.Fatalf("not a Failure: %v", err)
	}
	_, failure.Message, _ = strings.Cut(failure.Message, ": ") // the provider's name
	return reply, *failure
}

func ignore(string) {}

func loopback() *http.Client { return egress.Guard{AllowPrivate: true}.Client() }

// ask makes one call to a server of its own.
func ask(t *testing.T, answer func(modeltest.Call)) (model.Reply, model.Failure) {
	t.Helper()
	server := modeltest.Start(t, answer)
	reply, failure := send(t, loopback(), requestTo(server.URL), ignore)
	if calls := len(server.Requests()); calls != 1 {
		t.Errorf("the server got %d requests; retrying is the engine's job", calls)
	}
	return reply, failure
}

// transport answers in place of the network.
type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (f transport) client() *http.Client { return &http.Client{Transport: f} }

func streamOf(body io.Reader) *http.Response {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(body)}
}
