package sandbox

import (
	"context"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

// firstUsePatience is how long a sandbox that has started is kept for the turn that asked for it, which on AWS may
// be waiting for a worker. With a shorter idleTimeout it would otherwise lose one sandbox after another.
const firstUsePatience = 5 * time.Minute

// lease ties a session to its sandbox. Each command rewrites it, and so does the end of the sandbox,
// so no command is given to a sandbox that has been found idle.
type lease struct {
	Sandbox api.Owner `json:"sandbox,omitzero"`
	// Work is the last turn to have waited for the sandbox to start.
	Work string `json:"work,omitempty"`
	// Used is set with the sandbox's first command.
	Used bool `json:"used,omitempty"`
	// Ended says why the sandbox takes no more commands, and Failed that Work is not to try another.
	Ended  string `json:"ended,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Lost says why the last sandbox with anything in it has gone, and Told is the call that tells the model.
	Lost string `json:"lost,omitempty"`
	Told string `json:"told,omitempty"`
	// Queued is set while the session waits for a slot.
	Queued *place `json:"queued,omitempty"`

	sessionUID string
	item       backend.Item
}

func (s *Service) readLease(ctx context.Context, sessionUID string) (lease, error) {
	held, item, err := layout.Get[lease](ctx, s.table, layout.SandboxLease(sessionUID))
	held.sessionUID, held.item = sessionUID, item
	return held, err
}

func (l lease) saving() backend.Op {
	return backend.Put(layout.Item(layout.SandboxLease(l.sessionUID), l)).If(backend.Unchanged(l.item))
}

// succeeded returns the lease on the session's next sandbox.
func (l lease) succeeded(by api.Owner, work string) lease {
	next := lease{Sandbox: by, Work: work, sessionUID: l.sessionUID, item: l.item}
	switch {
	case l.Used:
		next.Lost = l.Ended
	case l.Told == "":
		next.Lost = l.Lost
	}
	return next
}

// leaseOn returns the lease of a sandbox's session, and whether that is on this sandbox.
func (s *Service) leaseOn(ctx context.Context, sandbox api.Sandbox) (lease, bool, error) {
	held, err := s.readLease(ctx, sandbox.Metadata.Owner.UID)
	return held, held.Sandbox == selfOf(sandbox), err
}

// Started wakes the turn that waits for a sandbox.
func (s *Service) Started(ctx context.Context, sandbox api.Sandbox) error {
	held, current, err := s.leaseOn(ctx, sandbox)
	if err != nil || !current || held.Used {
		return err
	}
	return s.wake(ctx, held.Work)
}

// End takes a sandbox from its session, whose next command gets a fresh one and is told why.
func (s *Service) End(ctx context.Context, sandbox api.Sandbox, why string) error {
	return s.end(ctx, sandbox, why, false)
}

// Fail is End for a sandbox that could not be had. The turn that waits for it is told why, and tries no other.
func (s *Service) Fail(ctx context.Context, sandbox api.Sandbox, why string) error {
	return s.end(ctx, sandbox, why, true)
}

func (s *Service) end(ctx context.Context, sandbox api.Sandbox, why string, failed bool) error {
	err := s.write(ctx, func() ([]backend.Op, error) {
		held, current, err := s.leaseOn(ctx, sandbox)
		if err != nil || !current || held.Ended != "" {
			return nil, err
		}
		held.Ended, held.Failed = why, failed && !held.Used
		return []backend.Op{held.saving()}, nil
	})
	if err != nil {
		return err
	}
	return s.Started(ctx, sandbox)
}

// EndIfIdle returns how long a running sandbox can stay without another command.
// That is zero once it is no longer its session's, for this reason or any other.
func (s *Service) EndIfIdle(
	ctx context.Context, sandbox api.Sandbox, agent api.MachineAgent,
) (left time.Duration, err error) {
	timeout := time.Duration(sandbox.Spec.IdleTimeout)
	err = s.write(ctx, func() ([]backend.Op, error) {
		held, current, err := s.leaseOn(ctx, sandbox)
		if left = 0; err != nil || !current || held.Ended != "" {
			return nil, err
		}
		if left, err = s.idleLeft(ctx, held, agent, timeout); err != nil || left > 0 {
			return nil, err
		}
		// A turn that waits for other work keeps no sandbox, since that work may be waiting for its slot.
		if needed, err := s.turns.IsAtWork(ctx, *sandbox.Metadata.Owner); err != nil || needed {
			left = timeout
			return nil, err
		}
		held.Ended = "it had been idle for " + timeout.String()
		return []backend.Op{held.saving()}, nil
	})
	return max(left, 0), err
}

func (s *Service) idleLeft(
	ctx context.Context, held lease, agent api.MachineAgent, timeout time.Duration,
) (time.Duration, error) {
	if held.Used {
		last, err := s.runs.LastUse(ctx, agent.Metadata.UID)
		return timeout - time.Since(last), err
	}
	awaited, err := s.engine.Unfinished(ctx, held.Work)
	if awaited {
		timeout = max(timeout, firstUsePatience)
	}
	return timeout - time.Since(agent.Status.JoinedAt), err
}
