// Package run keeps Runs: their start and end, their leases, signals and logs, what they own,
// and the commands that they give to machines. Package workflow drives those of Workflows.
//
// A pipeline's own process does the replaying. Each of its writes is a transaction
// under the engine's lease, so a process that has lost the run can change nothing.
package run

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/content"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/machine"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/token"
	"github.com/perchplane/perch/shared/turn"
)

// The names of runs to the engine.
const (
	PipelineType = "pipeline"
	WorkflowType = "workflow"
)

const (
	// lookInterval is how often a held call looks, on a backend that has to poll.
	lookInterval = 500 * time.Millisecond
)

// Service is the runs of one backend. It does not authorize.
type Service struct {
	table     backend.Table
	hints     backend.Hints
	signer    token.Signer
	content   *content.Store
	machines  *machine.Service
	resources *resource.Store
	engine    *engine.Engine
	turns     *turn.Service
}

// NewService returns a Service.
func NewService(ports backend.Backend, resources *resource.Store, work *engine.Engine, turns *turn.Service) *Service {
	return &Service{
		table: ports.Core(), hints: ports.Hints, signer: token.Signer{Keys: ports.Keys},
		content: content.NewStore(ports), machines: machine.NewService(ports, resources),
		resources: resources, engine: work, turns: turns,
	}
}

// stored is a Run as it was read. The zero value stands for none.
type stored struct {
	resource.Record
	api.Run
}

func decode(record resource.Record, err error) (stored, error) {
	if err != nil {
		return stored{}, err
	}
	run, err := kind.Typed(api.Runs, record.Object)
	return stored{Record: record, Run: run}, err
}

func (s *Service) get(ctx context.Context, ref api.Ref) (stored, error) {
	return decode(s.resources.Get(ctx, ref))
}

func (s *Service) findSelf(ctx context.Context, self api.Owner) (stored, error) {
	return decode(s.resources.FindSelf(ctx, self))
}

// saving returns the write of the run's Status.
func (r stored) saving() backend.Op { return r.WithStatus(conclusive(r.Status)).Saving() }

// conclusive makes the Ready condition follow the phase, so that "perch wait" waits for success.
func conclusive(status api.RunStatus) api.RunStatus {
	status.ObservedGeneration = 1
	succeeded := status.Phase == api.Succeeded
	status.Conditions = resource.Conditions(status.Status, succeeded, string(status.Phase), status.Error)
	return status
}

func workOf(run api.Owner) engine.Work {
	return engine.Work{ID: run.UID, Type: PipelineType, Tenant: run.Namespace, Subject: document.Marshal(run.Name)}
}

func workflowWork(run api.Owner, retries int64) engine.Work {
	work := workOf(run)
	work.Type, work.Round, work.LooksAround, work.WritesFirst = WorkflowType, retries, true, true
	return work
}

func subjectOf(work engine.Work) (api.Owner, error) {
	var name string
	if err := json.Unmarshal(work.Subject, &name); err != nil {
		return api.Owner{}, fmt.Errorf("decode the subject of work %s: %w", work.ID, err)
	}
	return api.Owner{Ref: api.Runs.Ref(work.Tenant, name), UID: work.ID}, nil
}

// derivedID is the same for the same parts, and for no others.
func derivedID(parts ...any) string {
	sum := sha256.Sum256(document.Marshal(parts))
	return hex.EncodeToString(sum[:16])
}

// derivedName is a resource's name that begins like base.
func derivedName(base, infix string, parts ...any) string {
	return base[:min(len(base), 210-max(len(infix), 10))] + infix + derivedID(parts...)[:10]
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }
