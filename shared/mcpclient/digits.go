package mcpclient

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Answer is what a server is asked for.
type Answer interface {
	mcp.CallToolResult | mcp.ListToolsResult
}

// Decode reads the result of a request, with every digit of its numbers.
func Decode[A Answer](result json.RawMessage) (*A, error) {
	answer := new(A)
	if err := json.Unmarshal(result, answer); err != nil {
		return nil, err
	}
	return answer, restoreDigits(answer, result)
}

// DecodeTools is Decode for a list of tools that Perch has stored.
func DecodeTools(stored json.RawMessage) (tools []*mcp.Tool, err error) {
	err = decodeExactly(stored, &tools)
	return tools, err
}

func decodeExactly(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// restoreDigits replaces the free-form parts of an answer, whose numbers the protocol's library has made floats.
func restoreDigits[A Answer](answer *A, result json.RawMessage) error {
	var exact struct {
		StructuredContent json.RawMessage `json:"structuredContent"`
		Tools             []*mcp.Tool     `json:"tools"`
	}
	if err := decodeExactly(result, &exact); err != nil {
		return fmt.Errorf("read the numbers of an answer: %w", err)
	}
	switch typed := any(answer).(type) {
	case *mcp.CallToolResult:
		if typed.StructuredContent != nil {
			typed.StructuredContent = nil
			// Decoded, so that a secret which the server has escaped is written in the way that it is looked for.
			return decodeExactly(exact.StructuredContent, &typed.StructuredContent)
		}
	case *mcp.ListToolsResult:
		// The library leaves out those that it finds invalid.
		for i, kept := range typed.Tools {
			same := func(sent *mcp.Tool) bool { return sent != nil && kept != nil && sent.Name == kept.Name }
			if at := slices.IndexFunc(exact.Tools, same); at >= 0 {
				typed.Tools[i] = exact.Tools[at]
			}
		}
	}
	return nil
}

// resultIn returns the result of the last response in a body, which is one message or a stream of events, or nil.
func resultIn(body []byte) (result json.RawMessage) {
	take := func(message []byte) {
		var response struct{ Result json.RawMessage }
		if json.Unmarshal(message, &response) == nil && response.Result != nil {
			result = response.Result
		}
	}
	take(body)
	var event []byte
	for line := range bytes.Lines(body) {
		if data, isData := bytes.CutPrefix(line, []byte("data:")); isData {
			event = append(event, data...)
		} else if len(bytes.TrimSpace(line)) == 0 {
			take(event)
			event = nil
		}
	}
	take(event)
	return result
}
