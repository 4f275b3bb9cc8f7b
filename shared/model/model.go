// Package model calls language models. Each type of provider has a package below this one.
package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/problem"
)

const (
	// MaxReplyBytes bounds the text of one reply.
	MaxReplyBytes = 4 << 20
	// MaxToolCalls bounds the calls of one reply.
	MaxToolCalls = 64
	// MaxArgumentBytes bounds their arguments together.
	MaxArgumentBytes = 4 << 20
	// MaxCarryBytes bounds what one reply has to be sent back with.
	MaxCarryBytes = 4 << 20
	// maxCallDuration ends a call whose server keeps the line busy without ever finishing.
	maxCallDuration = time.Hour
	maxErrorBytes   = 1000
)

// Request is one call to a model.
type Request struct {
	Binding
	Instructions string
	// Messages begin with the user's, and end with the user's or a tool's. Each call of an assistant's message
	// has one result right after it. Several of the user's may stand in a row, and after results.
	Messages []Message
	// Tools may be empty though Messages hold calls, as when an Agent has lost its tools.
	Tools []Tool
	// OutputSchema, unless nil, is the JSON Schema of the object that the answer is to be.
	OutputSchema json.RawMessage
}

// Message is one entry of a conversation, as it is stored.
type Message struct {
	api.Message
	// Carry is that of the Reply which an assistant's message was.
	Carry *Carry `json:"carry,omitempty"`
}

// Carry is what a provider must be sent back with its own reply, such as reasoning and its signatures.
type Carry struct {
	// Origin stands for the provider and the model. No other is sent Data.
	Origin string          `json:"origin"`
	Data   json.RawMessage `json:"data"`
}

// Tool is something that a model may call.
type Tool struct {
	// Name has 1 to 64 letters, digits, '_' and '-', and begins with a letter.
	Name, Description string
	// Schema is the JSON Schema of the arguments, whose type is object.
	Schema json.RawMessage
}

// Reply is a model's whole answer.
type Reply struct {
	Text string `json:"text"`
	// ToolCalls have ids that differ, and arguments that are a JSON object.
	ToolCalls []api.ToolCall `json:"toolCalls,omitempty"`
	// Malformed says, by the id of a call, why its arguments could not be read. They are then {}.
	Malformed  map[string]string `json:"malformed,omitempty"`
	Carry      *Carry            `json:"carry,omitempty"`
	StopReason string            `json:"stopReason,omitempty"`
	Usage      api.Usage         `json:"usage"`
}

// Provider speaks the protocol of one type of ModelProvider.
type Provider interface {
	// Stream makes one attempt. It passes each piece of text to emit, and stops if that returns an error.
	// It succeeds only if the model finished, and leaves Reply.Text empty.
	// Calls have their ids and arguments as the model wrote them, and a Carry needs no Origin.
	Stream(ctx context.Context, request *Request, emit func(text string) error) (Reply, error)
}

// Failure is an attempt that did not give a whole answer.
type Failure struct {
	Message string `json:"message"`
	// Permanent means that the same request would fail again.
	Permanent bool `json:"permanent,omitempty"`
	// RetryAfter is how long the provider asked us to stay away.
	RetryAfter time.Duration `json:"retryAfter,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// Permanentf returns a Failure that is not worth another attempt.
func Permanentf(format string, args ...any) error {
	return &Failure{Message: fmt.Sprintf(format, args...), Permanent: true}
}

// Providers holds a Provider for each type.
type Providers map[api.ProviderType]Provider

// Call makes one attempt, and shows its text to onText as it comes.
// Its error is a *Failure, with no secret in it, or the cause that ctx ended with.
// In the second case the Reply has an estimate of what was used until then.
func (p Providers) Call(ctx context.Context, request *Request, onText func(string)) (Reply, error) {
	provider, known := p[request.Provider.Spec.Type]
	if !known {
		return Reply{}, Permanentf("no provider of type %q", request.Provider.Spec.Type)
	}
	request = request.prepared()
	attempt, cancel := context.WithTimeoutCause(ctx, maxCallDuration,
		fmt.Errorf("the model did not finish within %s", maxCallDuration))
	defer cancel()
	var text strings.Builder
	reply, err := provider.Stream(attempt, request, func(piece string) error {
		if size := text.Len() + len(piece); size > MaxReplyBytes {
			return Permanentf("the reply has reached %d bytes; the limit is %d", size, MaxReplyBytes)
		}
		text.WriteString(piece)
		onText(piece)
		return nil
	})
	if err != nil && ctx.Err() != nil {
		return Reply{Usage: completeUsage(request, Reply{Text: text.String()})}, context.Cause(ctx)
	}
	if err != nil {
		return Reply{}, request.failure(err)
	}
	reply.Text = text.String()
	reply.Usage = completeUsage(request, reply)
	if err := reply.settle(request); err != nil {
		return Reply{}, request.failure(err)
	}
	return reply, nil
}

// failure masks the key, because servers quote the one that they refuse.
func (r *Request) failure(err error) *Failure {
	var failure Failure
	if typed, ok := errors.AsType[*Failure](err); ok {
		failure = *typed
	}
	message := err.Error()
	if r.APIKey != "" {
		inJSON := strings.ReplaceAll(r.APIKey, "/", `\/`) // as some encoders write it
		message = strings.NewReplacer(r.APIKey, "[redacted]", inJSON, "[redacted]").Replace(message)
	}
	failure.Message = fmt.Sprintf("%s: %s", r.Provider.Ref(), problem.Clip(message, maxErrorBytes))
	return &failure
}
