// Package artifacts keeps the Artifacts of sessions: what Agents save, and results that are too large to show.
package artifacts

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/content"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/tool"
	"github.com/perchplane/perch/shared/turn"
)

// readBytes is how much one call reads.
const readBytes = 32 << 10

// Keeper stores Artifacts that sessions own.
type Keeper struct {
	Table     backend.Table
	Resources *resource.Store
	Content   *content.Store
	Turns     *turn.Service
}

type saved struct{ Name, Content string }

type excerpt struct {
	Name   string
	Offset int64
}

// Source serves the builtin "artifacts". It is a tool.Source.
func (k Keeper) Source(_ context.Context, in tool.Setting, _ api.AgentTool) ([]tool.Tool, error) {
	return []tool.Tool{{
		Name: "save_artifact", Description: "Save text as a file that people can download. A name can be used once.",
		Schema: json.RawMessage(`{"type": "object", "required": ["name", "content"], "properties": {
			"name": {"type": "string", "pattern": "^[a-z0-9]([a-z0-9._-]*[a-z0-9])?$", "maxLength": 60},
			"content": {"type": "string"}}}`),
		Repeatable: true,
		Call: tool.Typed(func(ctx context.Context, _ string, given saved) (tool.Result, error) {
			name, err := k.save(ctx, in, given.Name, []byte(given.Content))
			return tool.Outcome("saved as the artifact "+name, err)
		}),
	}, {
		Name: "read_artifact", Description: "Read 32 KiB of an artifact of this conversation, from an offset in bytes.",
		Schema: json.RawMessage(`{"type": "object", "required": ["name"], "properties": {
			"name": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}}}`),
		Repeatable: true,
		Call: tool.Typed(func(ctx context.Context, _ string, wanted excerpt) (tool.Result, error) {
			return tool.Outcome(k.read(ctx, in, wanted))
		}),
	}}, nil
}

// save returns the Artifact's name. Saving the same again does nothing.
func (k Keeper) save(ctx context.Context, in tool.Setting, suffix string, data []byte) (string, error) {
	name, sum := tool.NameWithin(in.Session, suffix), fmt.Sprintf("%x", sha256.Sum256(data))
	object := kind.NewObject(api.Artifacts, in.Session.Namespace, name, api.ArtifactSpec{})
	status := api.ArtifactStatus{Size: int64(len(data)), SHA256: sum}
	status.Phase, status.ObservedGeneration = api.Ready, 1
	status.Conditions = resource.Conditions(api.Status{}, true, "Stored", "")
	return name, backend.Retry(ctx, func() error {
		existing, err := k.Resources.Find(ctx, object.Ref())
		switch {
		case err != nil || existing.OwnedBy(in.Session.UID) && bytes.Contains(existing.Object.Status, []byte(sum)):
			return err
		case existing.Exists():
			return problem.Conflict("the artifact %s exists already; choose another name", name)
		}
		created, ops, err := k.Resources.PlanCreate(ctx, object, resource.PutOptions{Actor: in.Actor, Owner: &in.Session})
		if err != nil {
			return err
		}
		blob := layout.ArtifactBlob(created.Object.Metadata.UID, sum)
		if err := k.Content.Put(ctx, blob, data); err != nil {
			return err
		}
		ready := []backend.Op{created.WithStatus(status).Saving(), content.Claiming(blob)}
		return k.Table.Write(ctx, backend.Merge(ops, ready)...)
	})
}

func (k Keeper) mayRead(ctx context.Context, session api.Owner, artifact resource.Record) (bool, error) {
	switch owner := artifact.Object.Metadata.Owner; {
	case !artifact.Live() || owner == nil:
		return false, nil
	case owner.UID == session.UID:
		return true, nil
	default:
		return k.Turns.IsForkOf(ctx, session, owner.UID)
	}
}

func (k Keeper) read(ctx context.Context, in tool.Setting, wanted excerpt) (string, error) {
	missing := problem.NotFound(api.Artifacts.Ref(in.Session.Namespace, problem.Clip(wanted.Name, 300)))
	if kind.CheckName(wanted.Name) != nil {
		return "", missing
	}
	record, err := k.Resources.Find(ctx, api.Artifacts.Ref(in.Session.Namespace, wanted.Name))
	if err != nil {
		return "", err
	}
	if readable, err := k.mayRead(ctx, in.Session, record); err != nil || !readable {
		return "", cmp.Or(err, missing)
	}
	artifact, err := kind.Typed(api.Artifacts, record.Object)
	if err != nil {
		return "", err
	}
	stored, err := k.Content.Open(ctx, layout.ArtifactBlob(artifact.Metadata.UID, artifact.Status.SHA256))
	if err != nil {
		return "", err
	}
	start := min(wanted.Offset, artifact.Status.Size)
	_, skipErr := io.CopyN(io.Discard, stored, start)
	data, readErr := io.ReadAll(io.LimitReader(stored, readBytes))
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	if next := start + int64(len(data)); next < artifact.Status.Size {
		text += fmt.Sprintf("\n[it goes on at offset %d of %d]", next, artifact.Status.Size)
	}
	return text, errors.Join(skipErr, readErr, stored.Close())
}
