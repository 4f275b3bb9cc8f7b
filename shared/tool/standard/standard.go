// Package standard assembles every source of tools that Perch has. Only workers link it.
package standard

import (
	"context"
	"net/http"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/tool"
	"github.com/perchplane/perch/shared/tool/artifacts"
	"github.com/perchplane/perch/shared/tool/delegate"
	"github.com/perchplane/perch/shared/tool/mcp"
	"github.com/perchplane/perch/shared/tool/notes"
	"github.com/perchplane/perch/shared/tool/runs"
	"github.com/perchplane/perch/shared/tool/shell"
	"github.com/perchplane/perch/shared/tool/skills"
	"github.com/perchplane/perch/shared/turn"
)

// Tools returns what a turn.Runner needs. It reaches tenants' servers through client.
func Tools(services *core.Services, client *http.Client) turn.Tools {
	keeper := artifacts.Keeper{
		Table: services.Table, Resources: services.Resources, Content: services.Content, Turns: services.Turns,
	}
	sourceOf := func(entry api.AgentTool) tool.Source {
		switch {
		case entry.McpServer != "":
			return mcp.Source(services, client)
		case entry.Agent != "":
			return delegate.Source(services.Resources, services.Turns)
		case entry.Workflow != "", entry.Pipeline != "":
			return runs.Source(services.Resources, services.Runs)
		case entry.Builtin == api.BuiltinNotes:
			return notes.Source(services.Resources)
		case entry.Builtin == api.BuiltinArtifacts:
			return keeper.Source
		case entry.Builtin == tool.SkillsEntry.Builtin:
			return skills.Source(services.Resources)
		default:
			return shell.Source(services)
		}
	}
	return turn.Tools{
		Source: func(ctx context.Context, in tool.Setting, entry api.AgentTool) ([]tool.Tool, error) {
			return sourceOf(entry)(ctx, in, entry)
		},
		Spill: keeper.Spill,
	}
}
