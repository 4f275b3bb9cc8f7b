package auth_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/auth"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/inprocess"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/resource"
)

// lagging counts the readings of the directory, and can show it empty, as in the middle of a transaction.
type lagging struct {
	backend.Table
	queries int
	behind  bool
}

func (l *lagging) Query(ctx context.Context, query backend.Query) (backend.Page, error) {
	if l.queries++; l.behind {
		return backend.Page{}, nil
	}
	return l.Table.Query(ctx, query)
}

func TestPoliciesAreReadTwiceAfterAChangeAndThenNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		ports, closeAll, err := inprocess.Open()
		must(err)
		defer func() { must(closeAll()) }()
		const ada = "arn:aws:iam::123456789012:user/ada"
		store, table := resource.NewStore(ports), &lagging{Table: ports.Table, behind: true}
		ports.Table = table
		authenticator := auth.New(resource.NewStore(ports), auth.Config{})
		expect := func(admitted bool, queries int) {
			t.Helper()
			caller, err := authenticator.IAM(t.Context(), ada)
			must(err)
			if err := auth.Require(caller, api.Viewer, "acme"); (err == nil) != admitted || table.queries != queries {
				t.Errorf("got %v after %d readings, want %t after %d", err, table.queries, admitted, queries)
			}
		}
		must(store.EnsureNamespaces(t.Context(), "acme"))
		policy := kind.NewObject(api.AccessPolicies, "acme", "p",
			api.AccessPolicySpec{Role: api.Viewer, Subjects: []api.Subject{{IAM: ada}}})
		_, _, err = store.Put(t.Context(), policy, resource.PutOptions{})
		must(err)

		expect(false, 1)
		table.behind = false
		for range 3 {
			time.Sleep(time.Minute)
			expect(true, 2)
		}
		_, err = store.Delete(t.Context(), policy.Ref(), resource.DeleteOptions{})
		must(err)
		expect(false, 3)
	})
}
