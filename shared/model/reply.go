package model

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/perchplane/perch/shared/problem"
)

const (
	// maxLabelBytes bounds the id and the name of a call.
	maxLabelBytes = 128
	// maxArgumentDepth leaves room for the records that arguments are stored in.
	maxArgumentDepth = 100
)

// cutShort has the reasons, in each provider's words, for which a model stops wherever it happens to be.
var cutShort = []string{
	"length", "max_tokens", "model_context_window_exceeded",
	"content_filter", "refusal", "content_filtered", "guardrail_intervened",
}

// CheckSize refuses a reply whose calls or Carry are too large. A provider calls it as the reply grows,
// with the bytes of reasoning that it holds, so that no server can fill a worker's memory.
func (r *Reply) CheckSize(carried int) error {
	arguments := 0
	for _, call := range r.ToolCalls {
		arguments += len(call.ID) + len(call.Name) + len(call.Arguments)
	}
	switch {
	case len(r.ToolCalls) > MaxToolCalls:
		return Permanentf("the reply has reached %d tool calls; the limit is %d", len(r.ToolCalls), MaxToolCalls)
	case arguments > MaxArgumentBytes:
		return Permanentf("the reply's tool calls have reached %d bytes; the limit is %d", arguments, MaxArgumentBytes)
	case carried > MaxCarryBytes:
		return Permanentf("the reply's reasoning has reached %d bytes; the limit is %d", carried, MaxCarryBytes)
	}
	return nil
}

// NewCarry returns the Carry that holds a provider's value.
func NewCarry(value any) (*Carry, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("keep the model's reasoning: %w", err)
	}
	return &Carry{Data: data}, nil
}

// Read fills in the value that NewCarry was given. A nil Carry leaves it alone.
func (c *Carry) Read(value any) error {
	if c == nil {
		return nil
	}
	if err := json.Unmarshal(c.Data, value); err != nil {
		return Permanentf("the stored reasoning of an earlier reply cannot be read: %v", err)
	}
	return nil
}

// settle turns what a provider returned into what Reply promises.
func (r *Reply) settle(request *Request) error {
	carried := 0
	if r.Carry != nil {
		r.Carry = &Carry{Origin: request.origin(), Data: r.Carry.Data}
		carried = len(r.Carry.Data)
	}
	if err := r.CheckSize(carried); err != nil {
		return err
	}
	r.StopReason = problem.Clip(r.StopReason, 64)
	// Some servers number the calls of each reply from 0, and others refuse an id that is in a history twice.
	taken := map[string]bool{"": true}
	for _, message := range request.Messages {
		for _, call := range message.ToolCalls {
			taken[call.ID] = true
		}
	}
	r.ToolCalls = slices.Clone(r.ToolCalls)
	for i := range r.ToolCalls {
		call := &r.ToolCalls[i]
		if taken[call.ID] || len(call.ID) > maxLabelBytes {
			call.ID = "call_" + rand.Text()
		}
		taken[call.ID] = true
		call.Name = problem.Clip(call.Name, maxLabelBytes)
		arguments, err := readArguments(call.Arguments)
		if i == len(r.ToolCalls)-1 && slices.Contains(cutShort, r.StopReason) {
			err = fmt.Errorf("the reply was cut off (%s) before the call was complete", r.StopReason)
		}
		if err != nil {
			if r.Malformed == nil {
				r.Malformed = map[string]string{}
			}
			r.Malformed[call.ID], arguments = problem.Clip(err.Error(), maxErrorBytes), json.RawMessage("{}")
		}
		call.Arguments = arguments
	}
	return nil
}

// readArguments decodes no number, so each keeps its digits. It refuses a repeated
// key, of which the person who approves a call and the tool might each read another.
func readArguments(written []byte) (json.RawMessage, error) {
	written = bytes.TrimSpace(written)
	if len(written) == 0 || string(written) == "null" {
		return json.RawMessage("{}"), nil
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, written); err != nil {
		return nil, fmt.Errorf("the arguments are not JSON: %w", err)
	}
	if written[0] != '{' {
		return nil, errors.New("the arguments are not a JSON object")
	}
	for decoder := jsontext.NewDecoder(bytes.NewReader(written)); decoder.StackDepth() <= maxArgumentDepth; {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return compact.Bytes(), nil
		} else if err != nil {
			return nil, fmt.Errorf("the arguments cannot be read: %w", err)
		}
	}
	return nil, fmt.Errorf("the arguments are nested more than %d deep", maxArgumentDepth)
}
