package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/perchplane/perch/internal/mask"
	"github.com/perchplane/perch/shared/problem"
)

const (
	// MaxListedTools bounds a server's list, which an allow-list may then narrow.
	MaxListedTools = 1000
	listTimeout    = 20 * time.Second
)

// Failure is a call that gave no result. Its message holds no secret.
type Failure struct {
	Message string
	// Unknown means that the server may have carried the call out.
	Unknown bool
}

func (f *Failure) Error() string { return f.Message }

// Client has at most one session with a server. It opens that when it is needed, and again if it is lost.
type Client struct {
	Endpoint
	http   *http.Client
	hidden mask.Set
	// current holds the session, or nil. Taking it is the right to replace it.
	current chan *mcp.ClientSession
}

// New returns a Client. through should come from an egress.Guard, since tenants choose the address.
func New(endpoint Endpoint, through *http.Client) *Client {
	wrapped := *through
	wrapped.Transport = transport{next: through.Transport, header: endpoint.header}
	c := &Client{Endpoint: endpoint, http: &wrapped, current: make(chan *mcp.ClientSession, 1)}
	for _, secret := range endpoint.secrets {
		c.hidden.Add(secret)
	}
	c.current <- nil
	return c
}

// Hide masks the server's secrets, which some servers quote.
func (c *Client) Hide(text string) string { return c.hidden.Hide(text) }

// Close ends the session, if there is one.
func (c *Client) Close() {
	session := <-c.current
	c.current <- nil
	if session != nil {
		_ = session.Close() // the server forgets it in time
	}
}

func (c *Client) session(ctx context.Context) (session *mcp.ClientSession, err error) {
	select {
	case session = <-c.current:
		defer func() { c.current <- session }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if session != nil {
		return session, nil
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "perch", Version: "1"},
		&mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	return client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: c.server.Spec.URL, HTTPClient: c.http, DisableStandaloneSSE: true, MaxRetries: 2,
		MaxEventSize: -1, // the transport bounds the whole answer, and says so
	}, nil)
}

// drop has the next call open another session. Calls that are under way on this one go on.
func (c *Client) drop(broken *mcp.ClientSession) {
	session := <-c.current
	if session == broken {
		session = nil
		go func() { _ = broken.Close() }()
	}
	c.current <- session
}

// do makes a call, and once more if the server has forgotten the session. Its error is a *Failure.
func do[A Answer](
	ctx context.Context, c *Client, call func(context.Context, *mcp.ClientSession) (*A, error),
) (result *A, _ error) {
	for repeated := false; ; repeated = true {
		session, err := c.session(ctx)
		if err != nil {
			return result, c.failure(false, "cannot connect: %v", err)
		}
		traced, observed := newTrip(ctx)
		if result, err = call(traced, session); err == nil {
			if sent := resultIn(observed.body.Load().bytes()); sent != nil {
				if err := restoreDigits(result, sent); err != nil {
					return nil, c.failure(false, "%v", err)
				}
			}
			return result, nil
		}
		_, answered := errors.AsType[*jsonrpc.Error](err)
		if answered = answered && isServersOwn(err) && !observed.sessionIsGone(); !answered && ctx.Err() == nil {
			c.drop(session)
		}
		switch {
		case !repeated && ctx.Err() == nil && (observed.sessionIsGone() || !observed.connected.Load()):
		case observed.tooLarge.Load():
			return result, c.failure(false, "its answer is over the limit of %d bytes", MaxReplyBytes)
		default:
			return result, c.failure(!answered && !observed.hadNoEffect(), "%v", err)
		}
	}
}

// isServersOwn tells an error that the server has sent from those that the library makes up, which have this type too.
func isServersOwn(err error) bool {
	const firstOfLibrary, lastOfLibrary = -32005, -32003
	sent, _ := errors.AsType[*jsonrpc.Error](err)
	return sent.Code < firstOfLibrary || sent.Code > lastOfLibrary
}

func (c *Client) failure(unknown bool, format string, args ...any) error {
	message := problem.Clip(c.Hide(fmt.Sprintf(format, args...)), 1000)
	return &Failure{Message: fmt.Sprintf("%s: %s", c.server.Ref(), message), Unknown: unknown}
}

// List returns the server's tools.
func (c *Client) List(ctx context.Context) ([]*mcp.Tool, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return Paged(func(cursor string) (*mcp.ListToolsResult, error) {
		return do(ctx, c, func(ctx context.Context, session *mcp.ClientSession) (*mcp.ListToolsResult, error) {
			return session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		})
	})
}

// Paged joins the pages of a list of tools.
func Paged(get func(cursor string) (*mcp.ListToolsResult, error)) (tools []*mcp.Tool, _ error) {
	const maxPages = 100
	for pages, cursor := 0, ""; pages < maxPages && len(tools) <= MaxListedTools; pages++ {
		page, err := get(cursor)
		if err != nil {
			return nil, err
		}
		for _, listed := range page.Tools {
			if listed != nil {
				tools = append(tools, listed)
			}
		}
		if cursor = page.NextCursor; cursor == "" && len(tools) <= MaxListedTools {
			return tools, nil
		}
	}
	return nil, &Failure{Message: fmt.Sprintf("the server lists over %d tools, or %d pages", MaxListedTools, maxPages)}
}

// Call calls one tool.
func (c *Client) Call(ctx context.Context, name string, arguments json.RawMessage) (*mcp.CallToolResult, error) {
	return do(ctx, c, func(ctx context.Context, session *mcp.ClientSession) (*mcp.CallToolResult, error) {
		return session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	})
}
