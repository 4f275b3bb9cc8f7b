package resource_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/backendtest"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

func agent(namespace, name, instructions string) api.Object {
	return kind.NewObject(api.Agents, namespace, name, api.AgentSpec{Instructions: instructions})
}

// expected is what the envelope's rules say of one resource.
type expected struct {
	instructions, label string
	generation          int64
	version, uid        string
}

// machine checks the store against those rules, one random call at a time.
type machine struct {
	ctx       context.Context
	store     *resource.Store
	namespace string
	state     map[string]expected
	// seen holds every resourceVersion and uid so far; none may come again.
	seen map[string]bool
}

var (
	someName = rapid.SampledFrom([]string{"a", "a.b", "b"})
	someText = rapid.SampledFrom([]string{"x", "y"})
)

func (m *machine) fresh(t *rapid.T, id string) string {
	if m.seen[id] || id == "" {
		t.Fatalf("%q is not new", id)
	}
	m.seen[id] = true
	return id
}

func (m *machine) Put(t *rapid.T) {
	name, instructions, label := someName.Draw(t, "name"), someText.Draw(t, "instructions"), someText.Draw(t, "label")
	before, existed := m.state[name]
	object := agent(m.namespace, name, instructions)
	object.Metadata.Labels = map[string]string{"l": label}
	object.Metadata.ResourceVersion = rapid.SampledFrom([]string{"", "", before.version, "stale"}).Draw(t, "version")
	record, outcome, err := m.store.Put(m.ctx, object, resource.PutOptions{})
	if object.Metadata.ResourceVersion == "stale" {
		if problem.Status(err) != http.StatusConflict {
			t.Fatalf("a stale write gave %v", err)
		}
		return
	}
	after, want := before, api.Updated
	after.instructions, after.label = instructions, label
	if instructions != before.instructions {
		after.generation++
	}
	if !existed {
		after.uid, want = m.fresh(t, record.Object.Metadata.UID), api.Created
	}
	if after == before {
		want = api.Unchanged
	} else {
		after.version = m.fresh(t, record.Object.Metadata.ResourceVersion)
	}
	if m.state[name] = after; err != nil || outcome != want {
		t.Fatalf("got %s, %v; want %s", outcome, err, want)
	}
}

func (m *machine) Delete(t *rapid.T) {
	name := someName.Draw(t, "name")
	_, existed := m.state[name]
	delete(m.state, name)
	_, err := m.store.Delete(m.ctx, api.Agents.Ref(m.namespace, name), resource.DeleteOptions{})
	if existed && err != nil || !existed && problem.Status(err) != http.StatusNotFound {
		t.Fatalf("existed %t, got %v", existed, err)
	}
}

func (m *machine) Check(t *rapid.T) {
	page, err := m.store.List(m.ctx, resource.Collection{Kind: api.Agents.Name, Namespace: m.namespace}, "", 3)
	if err != nil || len(page.Records) != len(m.state) || page.Next != "" {
		t.Fatalf("listed %d and then %q, %v; want %d", len(page.Records), page.Next, err, len(m.state))
	}
	for _, record := range page.Records {
		typed, _ := kind.Typed(api.Agents, record.Object)
		metadata := typed.Metadata
		got := expected{
			typed.Spec.Instructions, metadata.Labels["l"], metadata.Generation, metadata.ResourceVersion, metadata.UID,
		}
		if got != m.state[metadata.Name] {
			t.Fatalf("%s is %+v, want %+v", metadata.Name, got, m.state[metadata.Name])
		}
	}
}

func TestEnvelopeRulesHoldWhenRepliesAreLost(t *testing.T) {
	ports, runs := planetest.Embedded(t), 0
	rapid.Check(t, func(check *rapid.T) {
		faults := backendtest.AWSLike()
		faults.ReplyLost, faults.WriteResent = 0.2, 0.2
		runs++
		m := &machine{
			ctx:       t.Context(),
			store:     resource.NewStore(backendtest.WithFaults(ports, rapid.Uint64().Draw(check, "seed"), faults)),
			namespace: fmt.Sprint("run", runs),
			state:     map[string]expected{},
			seen:      map[string]bool{},
		}
		if err := m.store.EnsureNamespaces(m.ctx, m.namespace); err != nil {
			check.Fatal(err)
		}
		check.Repeat(rapid.StateMachineActions(m))
	})
}

// meddling lets another caller act just before, or just after, the next write. In the second case its reply is lost.
type meddling struct {
	backend.Table
	before, after func()
}

func (m *meddling) Write(ctx context.Context, ops ...backend.Op) error {
	before, after := m.before, m.after
	if m.before, m.after = nil, nil; before != nil {
		before()
	}
	if err := m.Table.Write(ctx, ops...); err != nil || after == nil {
		return err
	}
	after()
	return backend.ErrUnavailable
}

type race struct {
	*testing.T
	table       *meddling
	mine, other *resource.Store
}

func newRace(t *testing.T) race {
	ports := planetest.Embedded(t)
	r := race{T: t, table: &meddling{Table: ports.Table}, other: resource.NewStore(ports)}
	ports.Table = r.table
	r.mine = resource.NewStore(ports)
	if err := r.other.EnsureNamespaces(t.Context(), "acme"); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r race) otherPuts(object api.Object) resource.Record {
	record, _, err := r.other.Put(r.Context(), object, resource.PutOptions{})
	if err != nil {
		r.Fatal(err)
	}
	return record
}

func (r race) otherDeletes(ref api.Ref) {
	if _, err := r.other.Delete(r.Context(), ref, resource.DeleteOptions{}); err != nil {
		r.Fatal(err)
	}
}

func (r race) expect(instructions string) {
	r.Helper()
	record, _ := r.other.Find(r.Context(), api.Agents.Ref("acme", "a"))
	if typed, _ := kind.Typed(api.Agents, record.Object); typed.Spec.Instructions != instructions {
		r.Errorf("the instructions are %q, want %q", typed.Spec.Instructions, instructions)
	}
}

func TestAWriteWhoseReplyWasLostIsNotRepeatedOverALaterOne(t *testing.T) {
	ref := api.Agents.Ref("acme", "a")
	for later, act := range map[string]func(race){
		"edited": func(r race) { r.otherPuts(agent("acme", "a", "edited")) },
		"":       func(r race) { r.otherDeletes(ref) },
	} {
		r := newRace(t)
		r.table.after = func() { act(r) }
		_, outcome, err := r.mine.Put(t.Context(), agent("acme", "a", "mine"), resource.PutOptions{})
		if outcome != api.Created {
			t.Errorf("got %q, %v", outcome, err)
		}
		r.expect(later)
	}
}

func TestACreationThatLandsLateReturnsWhatItHasStored(t *testing.T) {
	ports := planetest.Embedded(t)
	store := resource.NewStore(backendtest.WithFaults(ports, 1, backendtest.Faults{WriteLate: 1}))
	if err := resource.NewStore(ports).EnsureNamespaces(t.Context(), "acme"); err != nil {
		t.Fatal(err)
	}
	for name, options := range map[string]resource.PutOptions{"a": {}, "b": {Actor: "me"}, "c": {LikelyNew: true}} {
		created, outcome, err := store.Put(t.Context(), agent("acme", name, "mine"), options)
		if outcome != api.Created {
			t.Fatalf("got %q, %v", outcome, err)
		}
		if live, err := store.IsLive(t.Context(), created.Self()); !live {
			t.Errorf("with %+v it has returned a uid that is not stored: %v", options, err)
		}
	}
}

func TestADeletionWhoseReplyWasLostSparesASuccessor(t *testing.T) {
	r := newRace(t)
	ref := r.otherPuts(agent("acme", "a", "old")).Object.Ref()
	r.table.after = func() { r.otherPuts(agent("acme", "a", "successor")) }
	if _, err := r.mine.Delete(t.Context(), ref, resource.DeleteOptions{}); err != nil {
		t.Error(err)
	}
	r.expect("successor")
}

func TestACallersWriteIsNotRepeatedWhateverHasFollowedIt(t *testing.T) {
	for later, act := range map[string]func(race){
		"successor": func(r race) {
			r.otherDeletes(api.Agents.Ref("acme", "a"))
			r.otherPuts(agent("acme", "a", "successor"))
		},
		"19": func(r race) {
			for i := range 20 {
				r.otherPuts(agent("acme", "a", fmt.Sprint(i)))
			}
		},
	} {
		r := newRace(t)
		r.table.after = func() { act(r) }
		_, outcome, err := r.mine.Put(t.Context(), agent("acme", "a", "mine"), resource.PutOptions{Actor: "me"})
		if outcome != api.Created {
			t.Errorf("got %q, %v", outcome, err)
		}
		r.expect(later)
	}
}

func TestOfTwoDeletionsOneSucceeds(t *testing.T) {
	r, mine := newRace(t), resource.DeleteOptions{Actor: "me"}
	ref := r.otherPuts(agent("acme", "a", "old")).Object.Ref()
	r.table.before = func() { r.otherDeletes(ref) }
	if _, err := r.mine.Delete(t.Context(), ref, mine); problem.Status(err) != http.StatusNotFound {
		t.Errorf("the second gave %v", err)
	}
	r.otherPuts(agent("acme", "a", "old"))
	r.table.after = func() { r.otherPuts(agent("acme", "a", "successor")) }
	if _, err := r.mine.Delete(t.Context(), ref, mine); err != nil {
		t.Errorf("the first, whose reply was lost, gave %v", err)
	}
	r.expect("successor")
}

func TestNothingIsCreatedUnderAHolderThatHasJustBeenDeleted(t *testing.T) {
	for _, holder := range []api.Ref{resource.NamespaceRef("acme"), api.Deployments.Ref("acme", "d")} {
		r := newRace(t)
		owner := r.otherPuts(kind.NewObject(api.Deployments, "acme", "d", api.DeploymentSpec{})).Object
		r.table.before = func() { r.otherDeletes(holder) }
		options := resource.PutOptions{Owner: &api.Owner{Ref: owner.Ref(), UID: owner.Metadata.UID}}
		_, _, err := r.mine.Put(t.Context(), agent("acme", "a", "orphan"), options)
		if problem.Status(err) != http.StatusConflict {
			t.Errorf("under %s: %v", holder, err)
		}
		r.expect("")
	}
}

func TestATenantsPoliciesAreBounded(t *testing.T) {
	r := newRace(t)
	if err := r.mine.EnsureNamespaces(t.Context(), "acme.eu", "acme-rival"); err != nil {
		t.Fatal(err)
	}
	policy := func(namespace string, number int) api.Object {
		return kind.NewObject(api.AccessPolicies, namespace, fmt.Sprint("p", number), api.AccessPolicySpec{})
	}
	for batch := range slices.Chunk(make([]int, resource.MaxListed-1), backend.MaxWriteOps) {
		var entries []backend.Op
		for range batch {
			ref := api.AccessPolicies.Ref("acme.eu", resource.NewID(20))
			entries = append(entries, backend.Put(layout.Item(layout.DirectoryEntry(ref), ref)))
		}
		if err := r.table.Write(t.Context(), entries...); err != nil {
			t.Fatal(err)
		}
	}
	r.otherPuts(policy("acme", 1))
	_, _, err := r.mine.Put(t.Context(), policy("acme.eu", 2), resource.PutOptions{})
	if problem.Status(err) != http.StatusConflict {
		t.Errorf("past the limit: %v", err)
	}
	r.otherPuts(policy("acme", 1))
	r.otherPuts(policy("acme-rival", 1))
}
