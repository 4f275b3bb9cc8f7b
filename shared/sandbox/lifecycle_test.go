package sandbox_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/localstack"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/engine"
	"github.com/perchplane/perch/shared/layout"
)

func anIdleOneIsReclaimed(r *rig) {
	r.policy(1, api.SandboxTerms{IdleTimeout: api.Duration(time.Second)})
	u := r.newTurn()
	r.want(u.sh("touch old; sleep 2; ls"), "old\n")
	r.awaitNone(api.Sandboxes.Name, api.MachineAgents.Name)
	r.policy(1, api.SandboxTerms{})
	r.wantIn(u.sh("ls"), false, "a fresh sandbox", "idle for 1s", "gone.\n\n[exit code 0]")
	r.want(u.sh("ls"), "[exit code 0]")
}

func anApprovalKeepsIt(r *rig) {
	r.policy(2, api.SandboxTerms{IdleTimeout: api.Duration(time.Second)})
	rule := api.ScriptRule{Reply: "$results", Calls: []api.ScriptCall{
		{Tool: "write_file", Arguments: []byte(`{"path": "draft", "content": "kept"}`)},
		{Tool: "run_command", Arguments: []byte(`{"command": "cat draft"}`)},
	}}
	put(r, api.ModelProviders, "script", api.ModelProviderSpec{Type: api.ProviderScripted, Script: []api.ScriptRule{rule}})
	put(r, api.Agents, "helper", api.AgentSpec{
		Model: api.Model{Provider: "script"}, SandboxPolicy: policyName, Tools: []api.AgentTool{
			{Builtin: api.BuiltinShell},
			{Builtin: api.BuiltinShell, Allow: []string{"run_command"}, Approval: api.ApprovalAlways},
		},
	})
	ctx, session := r.t.Context(), r.client.Session(r.namespace, "asking")
	asked, err := session.Send(ctx, api.TurnRequest{Agent: "helper", Input: "go"})
	r.must(err)
	r.slowly(func() error {
		var all api.List[api.Transcript]
		r.must(r.client.Call(ctx, http.MethodGet, "namespaces/"+r.namespace+"/sessions/asking/transcript", nil, &all))
		seen := all.Items[0]
		if asked = seen.Turn; len(asked.Approvals) == 0 || len(seen.Messages) < 3 {
			return fmt.Errorf("the file is not written, or nothing is asked: %+v", seen)
		}
		return nil
	})

	// A sandbox that was used later shows when the timeout has passed.
	r.newTurn().sh("sleep 1")
	r.slowly(func() error {
		for _, left := range r.list(api.Sandboxes.Name) {
			if left.Object.Metadata.Owner.Name != "asking" {
				return fmt.Errorf("%s is left", left.Object.Ref())
			}
		}
		return nil
	})
	_, err = session.Decide(ctx, asked.ID, asked.Approvals[0].ID, api.Decision{Approved: true})
	r.must(err)
	asked, err = session.Wait(ctx, asked.ID)
	if r.must(err); !strings.Contains(asked.Output, "kept") {
		r.t.Errorf("the command that was approved gave %q", asked.Output+asked.Error)
	}
	r.awaitNone(api.Sandboxes.Name)
}

func orphansAreReclaimed(r *rig) {
	policy := r.policy(1, api.SandboxTerms{})
	first, second := r.newTurn(), r.newTurn()
	first.sh("touch secret")
	r.delete(first.in.Session.Ref)
	r.want(second.sh("ls"), "[exit code 0]")
	r.delete(policy.Ref())
	r.awaitNone(api.SandboxPolicies.Name, api.Sandboxes.Name, api.MachineAgents.Name)
	for _, partition := range []string{
		layout.Pool(policy.Metadata.UID), layout.SandboxLease(first.in.Session.UID).Partition,
	} {
		r.slowly(func() error {
			if left := r.count(partition, ""); left > 0 {
				return fmt.Errorf("%s has %d items", partition, left)
			}
			return nil
		})
	}
}

func aDeadOneIsReclaimed(r *rig) {
	r.policy(1, api.SandboxTerms{})
	u := r.newTurn()
	r.wantIn(u.sh("kill -KILL $PPID; sleep 600"), true, "outcome unknown", "its process ended with code 137")
	r.wantIn(u.sh("ls"), false, "a fresh sandbox")
}

func anUnknownImageIsRefused(r *rig) {
	r.policy(2, api.SandboxTerms{Image: "gpu"})
	u := r.newTurn()
	r.wantIn(u.sh("true"), true, "there is no sandbox", `has no image "gpu"`)
	r.slowly(func() error {
		if status := string(r.list(api.Sandboxes.Name)[0].Object.Status); !strings.Contains(status, `"reason":"Failed"`) {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
	r.policy(2, api.SandboxTerms{})
	r.want(u.next().sh("echo mended"), "mended\n")
}

func thoseWhoLeaveHoldUpNobody(r *rig) {
	r.policy(1, api.SandboxTerms{})
	holder, aborted, ended, early, late := r.newTurn(), r.newTurn(), r.newTurn(), r.newTurn(), r.newTurn()
	holder.sh("true")
	call := command("echo served")
	for _, each := range []*turn{aborted, ended, early, late} {
		each.asks(call)
	}
	r.must(aborted.tool("run_command").Abort(r.t.Context(), call))
	r.must(r.Engine.Abort(r.t.Context(), ended.in.Work, func() (engine.Ending, error) { return engine.Ending{}, nil }))
	r.delete(holder.in.Session.Ref)
	r.slowly(func() error {
		if r.count(layout.Work(early.in.Work).Partition, layout.NewsPrefix) == 0 {
			return errors.New("the first in the queue has not been woken")
		}
		return nil
	})
	if why := late.asks(call); !strings.Contains(why, "are taken") {
		r.t.Errorf("the turn that came later is %s", why)
	}
	r.want(early.use("run_command", call), "served\n")
}

func twentySessionsNeverHoldFourSandboxes(r *rig) {
	const sessions, slots = 20, 3
	policy, call := r.policy(slots, api.SandboxTerms{}), command("ls; touch used")
	// The number rises only in a call, and no session gives up its sandbox before it has counted.
	count := func(r *rig) int {
		found := len(r.list(api.Sandboxes.Name))
		if found > slots {
			r.t.Errorf("there are %d sandboxes", found)
		}
		return found
	}
	turns := make([]*turn, sessions)
	// More race for the slots than there are, but no more than the emulator can answer in time.
	const racing = slots + 2
	r.sideBySide(racing, func(r *rig, first int) {
		for i := first; i < sessions; i += racing {
			turns[i] = r.newTurn()
			turns[i].asks(call)
		}
	})
	queue := r.items(layout.Pool(policy.Metadata.UID), layout.TicketPrefix)
	if r.t.Failed() || count(r)+len(queue) != sessions {
		r.t.Fatalf("%d sessions have a sandbox, and %d wait", count(r), len(queue))
	}

	// Only those at the front go on, so a slot that went to any other would hold up the test.
	placeOf := func(u *turn) int {
		return slices.IndexFunc(queue, func(ticket backend.Item) bool {
			return strings.HasSuffix(ticket.Key.Sort, u.in.Session.UID)
		})
	}
	slices.SortFunc(turns, func(a, b *turn) int { return placeOf(a) - placeOf(b) })
	var served atomic.Int64
	r.sideBySide(slots, func(r *rig, _ int) {
		for next := served.Add(1); next <= sessions; next = served.Add(1) {
			u := turns[next-1]
			u.rig = r
			r.want(u.use("run_command", call), "[exit code 0]")
			count(r)
			r.delete(u.in.Session.Ref)
		}
	})
}

func TestASandboxEndsWithItsLifetime(t *testing.T) {
	t.Parallel()
	r := newRig(t, planetest.Start(t))
	r.policy(1, api.SandboxTerms{MaxLifetime: api.Duration(4 * time.Second)})
	r.wantIn(r.newTurn().sh("sleep 600"), true, "its lifetime of 4s")
	r.awaitNone(api.Sandboxes.Name)
}

func TestACommandThatADeadSandboxNeverReadGoesToTheNext(t *testing.T) {
	t.Parallel()
	ports := planetest.Embedded(t)
	r := newRig(t, planetest.StartWith(t, plane.Config{Backend: ports}))
	r.policy(1, api.SandboxTerms{})
	u := r.newTurn()
	u.sh("touch old")

	// A new server has none of its predecessor's processes.
	r.server.Stop()
	ports.Launcher = planetest.Embedded(t).Launcher
	r.server = planetest.StartWith(t, plane.Config{Backend: ports})
	r.wantIn(u.sh("ls"), false, "a fresh sandbox", "a restart of Perch", "[exit code 0]")
}

func TestATurnThatAUsagePolicyHoldsUpLetsOthersPass(t *testing.T) {
	t.Parallel()
	parent := newRig(t, planetest.Start(t))
	put(parent, api.SandboxPolicies, policyName, api.SandboxPolicySpec{Shared: true, MaxConcurrent: 1})
	child := *parent
	child.namespace += ".tenant"
	parent.must(parent.Resources.EnsureNamespaces(t.Context(), child.namespace))
	none := []api.UsageLimit{{Metric: api.MetricMachines, Max: 0}}
	limit := put(&child, api.UsagePolicies, "none", api.UsagePolicySpec{Limits: none})

	capped, other, call := child.newTurn(), parent.newTurn(), command("echo served")
	if why := capped.asks(call); !strings.Contains(why, "UsagePolicy") {
		t.Errorf("the turn is %s", why)
	}
	parent.want(other.use("run_command", call), "served\n")
	parent.delete(limit.Ref())
	parent.delete(other.in.Session.Ref)
	child.want(capped.use("run_command", call), "served\n")
}

func TestWithoutBubblewrapASandboxIsRefused(t *testing.T) {
	r := newRig(t, planetest.Start(t))
	r.policy(3, api.SandboxTerms{})
	r.newTurn().sh("true") // the agent is built while Go is in the PATH

	path := t.TempDir()
	t.Setenv("PATH", path)
	r.wantIn(r.newTurn().sh("true"), true, "cannot isolate a sandbox", "no bwrap")

	const refusal = "bwrap: No permissions to create a new namespace"
	r.must(os.WriteFile(filepath.Join(path, "bwrap"), []byte("#!/bin/sh\necho "+refusal+" >&2; exit 1\n"), 0o700))
	r.wantIn(r.newTurn().sh("true"), true, refusal, "must be allowed to create user namespaces")
}

func TestAFullQuotaOnAWSMeansWaiting(t *testing.T) {
	t.Parallel()
	stack := localstack.Deploy(t, localstack.Options{})
	r := newRig(t, &planetest.Server{
		URL: stack.URL, Token: stack.Token, Backend: stack.Backend, IAMCredentials: stack.IAMCredentials,
	})
	stack.Sandboxes.Full.Store(true)
	r.policy(1, api.SandboxTerms{})
	u, call := r.newTurn(), command("echo at last")
	u.asks(call)
	r.slowly(func() error {
		if status := string(r.list(api.Sandboxes.Name)[0].Object.Status); !strings.Contains(status, "reached the limit") {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})
	stack.Sandboxes.Full.Store(false)
	r.want(u.use("run_command", call), "at last\n")

	asked := fmt.Sprint(stack.Sandboxes.Requests())
	tokens, toJoin := strings.Count(asked, "perch_"), strings.Count(asked, "perch_join_")
	if tokens != 2 || toJoin != 2 || strings.Contains(asked, "X-Amz") {
		t.Errorf("RunTask should have had one join token for each container, and had %s", asked)
	}
}
