// Package sandbox gives each session a machine of its own when it first needs one, and runs the commands of its tools.
//
// The workers take sandboxes and queue for them here. Launching and reclaiming them is for the controller.
package sandbox

import (
	"cmp"
	"context"
	"time"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/run"
	"github.com/perchplane/perch/shared/turn"
)

// The defaults of a SandboxPolicy's spec.
const (
	defaultMaxConcurrent = 4
	defaultIdleTimeout   = api.Duration(10 * time.Minute)
	defaultMaxLifetime   = api.Duration(4 * time.Hour)
)

// Service is the sandboxes of one backend. It does not authorize.
type Service struct {
	table     backend.Table
	resources *resource.Store
	engine    *engine.Engine
	runs      *run.Service
	turns     *turn.Service
}

// NewService returns a Service.
func NewService(
	ports backend.Backend, resources *resource.Store, work *engine.Engine, turns *turn.Service, runs *run.Service,
) *Service {
	return &Service{table: ports.Core(), resources: resources, engine: work, turns: turns, runs: runs}
}

// Failure is what a model should be told in place of a result.
type Failure struct {
	Message string
	// Unknown says that the call was cut off, and may have had its effect in full, in part or not at all.
	Unknown bool
	// Output has what the command wrote before it was stopped.
	Output wire.Result
}

func (f *Failure) Error() string { return f.Message }

// Policy returns the SandboxPolicy of an Agent, or a *resource.Unmet.
func (s *Service) Policy(ctx context.Context, agent api.Agent) (api.SandboxPolicy, error) {
	if agent.Spec.SandboxPolicy == "" {
		return api.SandboxPolicy{}, resource.Unmetf("SandboxPolicyNotNamed",
			"%s has tools that need a sandbox: set its spec.sandboxPolicy", agent.Ref())
	}
	return resource.ResolveTyped(ctx, s.resources.FindAll, api.SandboxPolicies,
		agent.Metadata.Namespace, agent.Spec.SandboxPolicy)
}

// SpecOf returns the spec of a new sandbox of a policy, with the defaults filled in.
func SpecOf(policy api.SandboxPolicy) api.SandboxSpec {
	return api.SandboxSpec{Policy: selfOf(policy), SandboxTerms: api.SandboxTerms{
		Image:       cmp.Or(policy.Spec.Image, api.DefaultSandboxImage),
		Network:     cmp.Or(policy.Spec.Network, api.NetworkNone),
		IdleTimeout: cmp.Or(policy.Spec.IdleTimeout, defaultIdleTimeout),
		MaxLifetime: cmp.Or(policy.Spec.MaxLifetime, defaultMaxLifetime),
	}}
}

// Outdated is why a sandbox that no longer Fits is reclaimed.
const Outdated = "its policy has changed"

// Fits reports whether a policy still allows a sandbox. Other times are no reason to lose its files.
func Fits(sandbox api.SandboxSpec, policy api.SandboxPolicy) bool {
	wanted := SpecOf(policy)
	return sandbox.Policy == wanted.Policy && sandbox.Image == wanted.Image && sandbox.Network == wanted.Network
}

// ForgetSession deletes what is kept for a Session that is being deleted, and stops its commands on other machines.
func (s *Service) ForgetSession(ctx context.Context, session api.Object) error {
	uid := session.Metadata.UID
	if err := s.runs.ForgetSession(ctx, uid); err != nil {
		return err
	}
	return s.write(ctx, func() ([]backend.Op, error) {
		held, err := s.readLease(ctx, uid)
		if err != nil || !held.item.Exists() {
			return nil, err
		}
		return append(held.leavingQueue(), backend.Delete(layout.SandboxLease(uid))), nil
	})
}

func (s *Service) write(ctx context.Context, plan func() ([]backend.Op, error)) error {
	return backend.Retry(ctx, func() error {
		ops, err := plan()
		if err != nil || len(ops) == 0 {
			return err
		}
		return s.table.Write(ctx, backend.Merge(ops)...)
	})
}

// wake has a turn look again. The engine tells each piece of news only once, so each is a new one.
func (s *Service) wake(ctx context.Context, work string) error {
	return s.engine.Wake(ctx, work, "sandbox-"+resource.NewID(12))
}

func selfOf[Spec, Status any](of api.Resource[Spec, Status]) api.Owner {
	return api.Owner{Ref: of.Ref(), UID: of.Metadata.UID}
}
