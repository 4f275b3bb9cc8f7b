package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	protocol "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/mcpclient"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/sandbox"
	"github.com/perchplane/perch/shared/tool"
)

// listTimeout includes the start of the server, which may have to download itself.
const listTimeout = 3 * time.Minute

// inSandbox is a server that has a command, as one session has it.
type inSandbox struct {
	*core.Services
	in     tool.Setting
	server api.McpServer
}

func (s inSandbox) tools(ctx context.Context) ([]tool.Tool, error) {
	listed, err := s.list(ctx)
	return offered(s.server, listed, func(offer *tool.Tool) {
		// The sandbox's agent knows a call by its key, and so makes it only once.
		offer.Repeatable, offer.Call = true, s.caller(offer.Name)
		offer.Abort = func(ctx context.Context, call tool.Call) error { return s.Sandboxes.AbortMCP(ctx, s.in, call) }
	}), err
}

// list asks once for each session, so that a turn which calls no tool needs no sandbox. It does not
// share the answer among sessions, because whatever runs in one sandbox could have written it.
func (s inSandbox) list(ctx context.Context) ([]*protocol.Tool, error) {
	key := layout.ToolList(s.in.Session.UID, s.server.Metadata.UID, s.server.Metadata.Generation)
	item, err := s.Table.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if item.Exists() {
		return mcpclient.DecodeTools(item.Data)
	}
	listed, err := mcpclient.Paged(func(cursor string) (*protocol.ListToolsResult, error) {
		params := document.Marshal(protocol.ListToolsParams{Cursor: cursor})
		call := tool.Call{Key: resource.NewID(26), Arguments: params, Timeout: listTimeout}
		return ask[protocol.ListToolsResult](ctx, s, call, "tools/list")
	})
	if _, failed := errors.AsType[*mcpclient.Failure](err); failed {
		return nil, &tool.Unavailable{Cause: err}
	}
	if err != nil {
		return nil, err
	}
	err = s.Table.Write(ctx, backend.Put(layout.Item(key, listed)).If(backend.Absent()),
		resource.StillLive(s.in.Session.Ref, s.in.Session.UID))
	if backend.Transient(err) {
		err = nil // the next turn asks again
	}
	return listed, err
}

func (s inSandbox) caller(name string) func(context.Context, tool.Call) (tool.Result, error) {
	return func(ctx context.Context, call tool.Call) (tool.Result, error) {
		call.Arguments = document.Marshal(protocol.CallToolParams{Name: name, Arguments: call.Arguments})
		answer, err := ask[protocol.CallToolResult](ctx, s, call, "tools/call")
		if failure, failed := errors.AsType[*mcpclient.Failure](err); failed {
			return failedWith(failure.Message, failure.Unknown), nil
		}
		if err != nil {
			return tool.Result{}, err
		}
		return resultOf(answer), nil
	}
}

func ask[Answer mcpclient.Answer](ctx context.Context, s inSandbox, call tool.Call, method string) (*Answer, error) {
	data, err := s.Sandboxes.CallMCP(ctx, s.in, s.server, call, method)
	if failure, failed := errors.AsType[*sandbox.Failure](err); failed {
		return nil, &mcpclient.Failure{Message: failure.Message, Unknown: failure.Unknown}
	}
	if err != nil {
		return nil, err
	}
	answer, err := mcpclient.Decode[Answer](data)
	if err != nil {
		return nil, &mcpclient.Failure{Message: fmt.Sprintf("%s: its answer to %s: %v", s.server.Ref(), method, err)}
	}
	return answer, nil
}
