package client_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

func TestNamesNeverChangeTheRoute(t *testing.T) {
	server := serve(t, inTurn(refuse(404), refuse(404)))
	for _, name := range []string{"", ".", ".."} {
		_, err := server.agents().Delete(t.Context(), name)
		equal(t, "status for the name "+name, client.StatusOf(err), http.StatusBadRequest)
		_, err = client.For(server.Client, api.Agents, name).Get(t.Context(), "a")
		equal(t, "status for the namespace "+name, client.StatusOf(err), http.StatusBadRequest)
	}
	_, _ = server.agents().Get(t.Context(), "../b?c#d")
	equal(t, "target", server.request(0).target, "GET /prod/v1/namespaces/acme/agents/..%2Fb%3Fc%23d")
	_, _ = client.For(server.Client, api.Namespaces, "ignored").Delete(t.Context(), "a.b", client.DryRun())
	equal(t, "target", server.request(1).target, "DELETE /prod/v1/namespaces/a.b?dryRun=true")
}

func TestPutFillsTheEnvelopeOnEveryAttempt(t *testing.T) {
	server := serve(t, inTurn(hangUp, answer(201, agent("a", "1"), api.HeaderOutcome, "created")))
	stored, outcome, err := server.agents().Put(t.Context(), agent("a", ""))
	equal(t, "error", err, nil)
	equal(t, "outcome", outcome, api.Created)
	equal(t, "version", stored.Metadata.ResourceVersion, "1")
	equal(t, "body", server.request(1).body, `{"apiVersion":"perch/v1","kind":"Agent","metadata":{"name":"a"}}`+"\n")
}

func TestGuardedPutWhoseReplyWasLost(t *testing.T) {
	dryRun := func(outcome string) http.HandlerFunc { return answer(200, agent("a", "2"), api.HeaderOutcome, outcome) }
	t.Run("it is stored", func(t *testing.T) {
		server := serve(t, inTurn(hangUp, refuse(409), dryRun("unchanged")))
		stored, outcome, err := server.agents().Put(t.Context(), agent("a", "1"))
		equal(t, "error", err, nil)
		equal(t, "outcome", outcome, api.Updated)
		equal(t, "version", stored.Metadata.ResourceVersion, "2")
		equal(t, "the check writes nothing", strings.HasSuffix(server.request(2).target, "?dryRun=true"), true)
	})
	t.Run("something else is stored", func(t *testing.T) {
		_, _, err := serve(t, inTurn(hangUp, refuse(409), dryRun("updated"))).agents().Put(t.Context(), agent("a", "1"))
		equal(t, "outcome unknown", errors.Is(err, client.ErrOutcomeUnknown), true)
		equal(t, "status", client.StatusOf(err), 0)
	})
	t.Run("nothing was lost", func(t *testing.T) {
		_, _, err := serve(t, inTurn(refuse(429), refuse(409))).agents().Put(t.Context(), agent("a", "1"))
		equal(t, "status", client.StatusOf(err), http.StatusConflict)
	})
}

func TestDeleteWhoseReplyWasLost(t *testing.T) {
	found := agent("a", "1")
	found.Metadata.UID = "u1"
	server := serve(t, inTurn(answer(202, found), hangUp, refuse(404)))
	deleted, err := server.agents().Delete(t.Context(), "a")
	equal(t, "the repeat", server.request(2).target, "DELETE /prod/v1/namespaces/acme/agents/a?uid=u1")
	equal(t, "error", err, nil)
	equal(t, "address", deleted.Ref(), api.Agents.Ref("acme", "a"))

	_, err = serve(t, inTurn(refuse(429), refuse(404))).agents().Delete(t.Context(), "a", client.IfUID("u1"))
	equal(t, "status when nothing was lost", client.StatusOf(err), http.StatusNotFound)
}

func page(cursor string, agents ...api.Agent) http.HandlerFunc {
	return answer(200, api.List[api.Agent]{Items: agents, NextCursor: cursor})
}

func TestListFollowsCursorsPastEmptyPages(t *testing.T) {
	server := serve(t, inTurn(page("x", agent("a", "")), page("y&z"), page("", agent("b", ""))))
	agents, err := collect(server.agents().List(t.Context(), client.Matching("k=v"), client.Matching("l")))
	equal(t, "error", err, nil)
	equal(t, "count", len(agents), 2)
	equal(t, "target", server.request(2).target,
		"GET /prod/v1/namespaces/acme/agents?cursor=y%26z&labelSelector=k%3Dv%2Cl")
}

func TestListFetchesOnlyWhatIsRead(t *testing.T) {
	server := serve(t, inTurn(page("x", agent("a", ""), agent("b", ""))))
	for found, err := range server.agents().List(t.Context(), client.Named("b")) {
		equal(t, "error", err, nil)
		equal(t, "name", found.Metadata.Name, "b")
		break
	}
}

func TestListRefusesToGoInCircles(t *testing.T) {
	if _, err := collect(serve(t, inTurn(page("x"), page("x"))).agents().List(t.Context())); err == nil {
		t.Error("a repeated cursor was not an error")
	}
}
