package controllers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perchplane/perch/controllers"
	"github.com/perchplane/perch/controllers/agent"
	"github.com/perchplane/perch/controllers/deployment"
	"github.com/perchplane/perch/controllers/worker"
	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/rollout"
)

const reportInterval = 50 * time.Millisecond

// rig runs the runtime on sweeps alone, as if every change and message of the feed were lost.
type rig struct {
	*testing.T
	table backend.Table
	store *resource.Store
}

type agentController = func(context.Context, *controllers.Pass, *api.Agent) (controllers.Result, error)

// idle stands in for the controller of a kind that these tests do not use.
func idle[Spec, Status any](of api.Kind[Spec, Status]) controllers.Controller {
	return controllers.For(of, func(
		context.Context, *controllers.Pass, *api.Resource[Spec, Status],
	) (controllers.Result, error) {
		return controllers.Result{}, nil
	})
}

func start(t *testing.T, ports backend.Backend, agents agentController, finalize controllers.Finalizer) rig {
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	r := rig{T: t, table: ports.Core(), store: resource.NewStore(ports)}
	rollouts := rollout.Service{Table: r.table, Resources: r.store}
	all := slices.Concat(agent.Controllers(nil, nil), deployment.Controllers(rollouts),
		[]controllers.Controller{worker.Controller(reportInterval)},
		[]controllers.Controller{idle(api.SandboxPolicies), idle(api.MachineAgents), idle(api.Runs), idle(api.Schedules)},
		[]controllers.Controller{idle(api.Workflows), idle(api.Pipelines), idle(api.Connectors), idle(api.Deliveries)},
		[]controllers.Controller{idle(api.RetentionPolicies)})
	if agents != nil {
		all = append(all, controllers.For(api.Agents, agents))
	}
	if finalize == nil {
		finalize = func(context.Context, api.Object) error { return nil }
	}
	finalizers := map[string]controllers.Finalizer{}
	for _, of := range kind.All() {
		for _, name := range of.Finalizers {
			finalizers[name] = finalize
		}
	}
	runtime, err := controllers.NewRuntime(r.store, all, finalizers, log)
	r.must(err)
	scheduler := &due.Scheduler{Table: r.table, Queue: ports.Queue, SweepInterval: 20 * time.Millisecond, Log: log}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for due.Sleep(t.Context(), scheduler.SweepInterval) {
			_ = scheduler.Sweep(t.Context()) // the next sweep makes up for a failed one
		}
	})
	for range 4 {
		// A router each, like separate functions, so one resource can be reconciled twice at once.
		router := &due.Router{Log: log, Handlers: map[string]due.Handler{layout.TaskPrefix: runtime.Attend}}
		running.Go(func() { router.Consume(t.Context(), ports.Queue) })
	}
	r.must(r.store.EnsureNamespaces(t.Context(), "acme"))
	return r
}

func startFaulty(t *testing.T, agents agentController, finalize controllers.Finalizer) rig {
	t.Parallel()
	return start(t, planetest.Faulty(t).Backend, agents, finalize)
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) put(object api.Object) api.Ref {
	r.Helper()
	_, _, err := r.store.Put(r.Context(), object, resource.PutOptions{})
	r.must(err)
	return object.Ref()
}

func (r rig) putAgent(name, instructions string) api.Ref {
	r.Helper()
	return r.put(agentIn("acme", name, instructions))
}

func agentIn(namespace, name, instructions string) api.Object {
	return kind.NewObject(api.Agents, namespace, name,
		api.AgentSpec{Instructions: instructions, Model: api.Model{Provider: "p"}})
}

func (r rig) delete(ref api.Ref) {
	r.Helper()
	_, err := r.store.Delete(r.Context(), ref, resource.DeleteOptions{})
	r.must(err)
}

// await waits until the Ready condition of the current generation begins with "REASON: MESSAGE", or for "gone".
func (r rig) await(ref api.Ref, want string) {
	r.Helper()
	eventually.Succeeds(r, func() error {
		record, err := r.store.Find(r.Context(), ref)
		got := "gone"
		if record.Exists() {
			var status api.Status
			_ = json.Unmarshal(record.Object.Status, &status) // there is none at first
			ready := status.Condition(api.ConditionReady)
			if got = ready.Reason + ": " + ready.Message; status.ObservedGeneration != record.Object.Metadata.Generation {
				got = "not observed"
			}
		}
		if err == nil && !strings.HasPrefix(got, want) {
			err = fmt.Errorf("%s is %q, want %q", ref, got, want)
		}
		return err
	})
}

// awaitQuiet waits until no task is left, now or later.
func (r rig) awaitQuiet() {
	r.Helper()
	eventually.Succeeds(r, func() error {
		return due.Scan(r.Context(), r.table, time.Now().Add(24*time.Hour), func(key backend.Key, _ time.Time) error {
			return fmt.Errorf("%s is still to be done", key)
		})
	})
}

func done(message string) (controllers.Result, error) {
	return controllers.Result{Ready: true, Reason: "Done", Message: message}, nil
}

func TestAFailingResourceBacksOffAlone(t *testing.T) {
	attempts := make(chan time.Time, 1000)
	r := startFaulty(t, func(_ context.Context, _ *controllers.Pass, agent *api.Agent) (controllers.Result, error) {
		switch agent.Spec.Instructions {
		case "fail":
			attempts <- time.Now()
			return controllers.Result{}, errors.New("the disk is on fire")
		case "panic":
			panic("a bug")
		}
		return done(agent.Spec.Instructions)
	}, nil)
	r.await(r.putAgent("failing", "fail"), "Retrying: the disk is on fire")
	r.await(r.putAgent("panicking", "panic"), "Retrying: the controller panicked: a bug")
	r.await(r.putAgent("healthy", "fine"), "Done: fine")
	for last := <-attempts; ; {
		next := eventually.Receives(t, attempts, "the pauses to grow")
		if next.Sub(last) > time.Second {
			break
		}
		last = next
	}
	r.await(r.putAgent("failing", "mended"), "Done: mended")
}

func TestTimersFireAndStatusWritesDoNot(t *testing.T) {
	var deadline atomic.Int64
	r := startFaulty(t, func(context.Context, *controllers.Pass, *api.Agent) (controllers.Result, error) {
		deadline.CompareAndSwap(0, time.Now().Add(200*time.Millisecond).UnixNano())
		if left := time.Until(time.Unix(0, deadline.Load())); left > 0 {
			return controllers.Result{Reason: "Waiting", After: left}, nil
		}
		return done(time.Now().String()) // a new status each time
	}, nil)
	r.await(r.putAgent("a", ""), "Done")
	r.awaitQuiet()
}

func TestAnEditDuringAPassIsObserved(t *testing.T) {
	reading, edited := make(chan struct{}, 100), make(chan struct{})
	r := startFaulty(t, func(ctx context.Context, _ *controllers.Pass, agent *api.Agent) (controllers.Result, error) {
		if agent.Spec.Instructions == "old" {
			reading <- struct{}{}
			select {
			case <-edited:
			case <-ctx.Done():
			}
		}
		return done(agent.Spec.Instructions)
	}, nil)
	ref := r.putAgent("a", "old")
	eventually.Receives(t, reading, "the first pass")
	r.putAgent("a", "new")
	close(edited)
	r.await(ref, "Done: new")
	r.awaitQuiet()
	r.await(ref, "Done: new")
}

func TestDependenciesAreWithdrawn(t *testing.T) {
	r := startFaulty(t, nil, nil)
	ref := r.put(kind.NewObject(api.Agents, "acme", "a", api.AgentSpec{Model: api.Model{Provider: "first"}}))
	r.await(ref, `ModelProviderNotFound: ModelProvider "first"`)
	r.put(kind.NewObject(api.Agents, "acme", "a", api.AgentSpec{Model: api.Model{Provider: "second"}}))
	r.await(ref, `ModelProviderNotFound: ModelProvider "second"`)
	r.awaitQuiet()
	r.delete(ref)
	eventually.Succeeds(t, func() error {
		query := backend.Query{Partition: layout.Dependents(api.ModelProviders.Ref("acme", "second"))}
		for entry, err := range backend.Items(t.Context(), r.table, query) {
			return errors.Join(err, fmt.Errorf("%s is left", entry.Key))
		}
		return nil
	})
}

func TestAFailedTeardownStaysVisibleAndHoldsItsAncestors(t *testing.T) {
	var mended atomic.Bool
	r := startFaulty(t, nil, func(_ context.Context, session api.Object) error {
		if session.Metadata.Name == "stuck" && !mended.Load() {
			return errors.New("cannot reach the machine")
		}
		return nil
	})
	r.must(r.store.EnsureNamespaces(t.Context(), "acme.eu"))
	session := func(name string) api.Ref {
		return r.put(kind.NewObject(api.Sessions, "acme.eu", name, api.SessionSpec{Agent: "a"}))
	}
	stuck, other, used := session("stuck"), session("unrelated"), r.putAgent("used-by-descendants", "")
	r.delete(resource.NamespaceRef("acme"))

	r.await(stuck, "DeleteFailed: finalizer perch/turns: cannot reach the machine")
	r.await(other, "gone")
	r.await(resource.NamespaceRef("acme.eu"), "Deleting: waiting for Session acme.eu/stuck")
	r.await(resource.NamespaceRef("acme"), "Deleting: waiting for Namespace acme.eu")
	r.await(used, "ModelProviderNotFound")

	mended.Store(true)
	r.await(resource.NamespaceRef("acme"), "gone")
	r.await(used, "gone")
}

func TestASilentWorkerIsMarkedAndThenDeleted(t *testing.T) {
	r := startFaulty(t, nil, nil)
	ref := r.put(kind.NewObject(api.Workers, "acme", "w", api.WorkerSpec{}))
	r.must(r.store.Report(t.Context(), ref, func(api.Object) (json.RawMessage, error) {
		return json.Marshal(api.WorkerStatus{LastSeenAt: time.Now().Add(time.Second)})
	}))
	r.await(ref, "Silent")
	r.await(ref, "gone")
}

func TestAMissingControllerIsCaughtAtTheStart(t *testing.T) {
	_, err := controllers.NewRuntime(nil, agent.Controllers(nil, nil), nil, nil)
	if err == nil || !strings.Contains(err.Error(), "SandboxPolicy") {
		t.Errorf("got %v", err)
	}
}
