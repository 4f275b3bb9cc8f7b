package localstack

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/layout"
)

func TestASpreadStackSweepsItsNewShardsAndRevokesAtOnce(t *testing.T) {
	s := newScenario(t, Options{ManualSweep: true, Edit: setting(stack.EnvSpread, "4"), meter: new(meter)})
	// Copies are made only once a table has been spread for a minute.
	earlier := backend.Item{
		Key:  backend.Key{Partition: "format", Sort: "version"},
		Data: []byte(`{"version":1,"spread":{"factor":2,"since":"1999-01-01T00:00:00Z"}}`),
	}
	check(t, s.Backend.Table.Write(t.Context(), backend.Put(earlier)), nil)
	s.deployAgent(echo)
	if stored, err := layout.ReadSpread(t.Context(), s.Backend.Table); err != nil || stored.Factor != 4 {
		t.Fatalf("the table has the spread %+v, %v", stored, err)
	}

	const turns = 4
	s.LoseStarts(true)
	for i := range turns {
		session := s.admin.Session("acme.eu", fmt.Sprint("s", i))
		_, err := session.Send(t.Context(), api.TurnRequest{Agent: "support", Input: "hi"})
		check(t, err, nil)
	}
	s.LoseStarts(false)
	check(t, s.Sweep(), nil)
	eventually.Succeeds(t, func() error {
		var ended int64
		for row, err := range s.admin.Usage(t.Context(), "acme.eu", time.Now().Add(-time.Hour)) {
			check(t, err, nil)
			ended += row.Turns
		}
		if ended != turns {
			return fmt.Errorf("%d of %d turns are in the ledger", ended, turns)
		}
		return nil
	})

	key, err := s.admin.CreateAPIKey(t.Context(), "acme.eu", api.APIKeyRequest{Name: "app", Role: api.Viewer})
	check(t, err, nil)
	caller, err := client.New(s.URL, key.Token)
	check(t, err, nil)
	call := func() error {
		_, err := client.For(caller, api.Agents, "acme.eu").Get(t.Context(), "support")
		return err
	}
	s.await("a copy of the key", func() bool {
		check(t, call(), nil)
		return slices.ContainsFunc(s.meter.since(0), func(call meteredCall) bool {
			return call.operation == "PutItem" && strings.HasPrefix(call.Partition, "copy#") &&
				strings.Contains(call.Partition, api.APIKeys.Name)
		})
	})
	_, err = client.For(s.admin, api.APIKeys, "acme.eu").Delete(t.Context(), "app")
	check(t, err, nil)
	for range 3 * layout.Copies {
		if err := call(); client.StatusOf(err) != http.StatusUnauthorized {
			t.Fatalf("with a revoked key: %v", err)
		}
	}
}
