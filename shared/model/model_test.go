package model_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/model"
)

type providerFunc func(ctx context.Context, emit func(string) error) (model.Reply, error)

func (f providerFunc) Stream(ctx context.Context, _ *model.Request, emit func(string) error) (model.Reply, error) {
	return f(ctx, emit)
}

var request = model.Request{
	Binding: model.Binding{
		APIKey: "sk/hunter2",
		Provider: api.ModelProvider{
			Kind: "ModelProvider", Metadata: api.Metadata{Namespace: "acme", Name: "p"},
			Spec: api.ModelProviderSpec{Type: "fake"},
		},
	},
	Instructions: "Be brief.",
	Messages:     []model.Message{{Message: api.Message{Role: api.RoleUser, Text: "hello"}}},
}

func call(ctx context.Context, provider providerFunc) (model.Reply, error) {
	return model.Providers{"fake": provider}.Call(ctx, &request, func(string) {})
}

func wantFailure(t *testing.T, err error, want model.Failure) {
	t.Helper()
	want.Message = "ModelProvider acme/p: " + want.Message
	got, _ := errors.AsType[*model.Failure](err)
	if diff := cmp.Diff(&want, got); diff != "" {
		t.Errorf("%v: %s", err, diff)
	}
}

func TestMissingUsageIsEstimated(t *testing.T) {
	for reported, want := range map[api.Usage]api.Usage{
		{InputTokens: 11, OutputTokens: 7}: {InputTokens: 11, OutputTokens: 7},
		{}:                                 {InputTokens: 5, OutputTokens: 2, Estimated: true},
		{InputTokens: 11}:                  {InputTokens: 11, OutputTokens: 2, Estimated: true},
		{OutputTokens: 7}:                  {InputTokens: 5, OutputTokens: 7, Estimated: true},
	} {
		got, err := call(t.Context(), func(_ context.Context, emit func(string) error) (model.Reply, error) {
			return model.Reply{Usage: reported}, errors.Join(emit("Hi "), emit("you"))
		})
		if !cmp.Equal(got, model.Reply{Text: "Hi you", Usage: want}) {
			t.Errorf("with %+v: got %+v, %v; want %+v", reported, got, err, want)
		}
	}
}

func TestAFailureHoldsNoKeyAndNoPartialText(t *testing.T) {
	padding := strings.Repeat("x", 990)
	for _, test := range []struct {
		err  error
		want model.Failure
	}{
		{errors.New(`sk/hunter2, or sk\/hunter2`), model.Failure{Message: "[redacted], or [redacted]"}},
		{errors.New(padding + "sk/hunter2 and more"), model.Failure{Message: padding + "[redact…"}},
		{
			fmt.Errorf("wrapped: %w", &model.Failure{Message: "no", Permanent: true, RetryAfter: time.Second}),
			model.Failure{Message: "wrapped: no", Permanent: true, RetryAfter: time.Second},
		},
	} {
		reply, err := call(t.Context(), func(_ context.Context, emit func(string) error) (model.Reply, error) {
			return model.Reply{}, errors.Join(emit("half"), test.err)
		})
		wantFailure(t, err, test.want)
		if !cmp.Equal(reply, model.Reply{}) {
			t.Errorf("got the reply %+v", reply)
		}
	}
}

func TestAReplyOverTheLimitIsNotRetried(t *testing.T) {
	_, err := call(t.Context(), func(_ context.Context, emit func(string) error) (model.Reply, error) {
		return model.Reply{}, errors.Join(emit(strings.Repeat("x", model.MaxReplyBytes)), emit("x"))
	})
	wantFailure(t, err,
		model.Failure{Message: "the reply has reached 4194305 bytes; the limit is 4194304", Permanent: true})
}

func hang(ctx context.Context, _ func(string) error) (model.Reply, error) {
	<-ctx.Done()
	return model.Reply{}, context.Cause(ctx)
}

func TestACallEndsAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := call(t.Context(), hang)
		wantFailure(t, err, model.Failure{Message: "the model did not finish within 1h0m0s"})
	})
}

func TestCancellingIsNotAFailure(t *testing.T) {
	cause := errors.New("the turn was cancelled")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	if _, err := call(ctx, hang); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownTypeIsNotRetried(t *testing.T) {
	_, err := model.Providers{}.Call(t.Context(), &request, nil)
	if diff := cmp.Diff(error(&model.Failure{Message: `no provider of type "fake"`, Permanent: true}), err); diff != "" {
		t.Error(diff)
	}
}
