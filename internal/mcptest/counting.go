package mcptest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Tool is a tool of a Server. Its text is the result, and its error that of the protocol.
type Tool struct {
	Name string
	// Schema defaults to any object.
	Schema   string
	ReadOnly bool
	// Structured makes the text, which is JSON, the structured content of a result that has no other.
	Structured bool
	Call       func(ctx context.Context, arguments string) (string, error)
}

// Server serves tools over streamable HTTP, and counts their calls.
type Server struct {
	URL string
	// Front, unless nil, sees each request first, and says whether it has answered it.
	Front atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]

	protocol *mcp.Server
	mu       sync.Mutex
	calls    map[string]int
}

// Start runs a Server until the test ends.
func Start(t testing.TB, tools ...Tool) *Server {
	s := &Server{protocol: mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil), calls: map[string]int{}}
	for _, each := range tools {
		s.add(t, each)
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.protocol }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if front := s.Front.Load(); front == nil || !(*front)(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
		s.ForgetSessions()
	})
	s.URL = listener.URL
	return s
}

func (s *Server) add(t testing.TB, tool Tool) {
	if tool.Schema == "" {
		tool.Schema = `{"type": "object"}`
	}
	declared := &mcp.Tool{
		Name: tool.Name, InputSchema: json.RawMessage(tool.Schema),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly},
	}
	s.protocol.AddTool(declared, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.mu.Lock()
		s.calls[tool.Name]++
		s.mu.Unlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.Context(), cancel)()
		text, err := tool.Call(ctx, string(request.Params.Arguments))
		if tool.Structured {
			return &mcp.CallToolResult{StructuredContent: json.RawMessage(text)}, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, err
	})
}

// Calls is how often a tool has been called.
func (s *Server) Calls(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[name]
}

// ForgetSessions does what a restart would.
func (s *Server) ForgetSessions() {
	for session := range s.protocol.Sessions() {
		_ = session.Close() // its client may have gone
	}
}

// Saying returns a tool that answers with its name and its arguments.
func Saying(name string) Tool {
	return Tool{Name: name, Call: func(_ context.Context, arguments string) (string, error) {
		return name + arguments, nil
	}}
}

// Hanging returns a tool that never answers.
func Hanging(name string) Tool {
	return Tool{Name: name, Call: func(ctx context.Context, _ string) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}}
}
