package layout_test

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
)

func TestTheKeyOfASignIn(t *testing.T) {
	const want = "signin#ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad token"
	if got := layout.SignIn("abc").String(); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Stored data depends on every one of these. Changing one takes a new FormatVersion and a migration.
func TestKeysOfFormat1(t *testing.T) {
	agent := api.Agents.Ref("acme.eu", "helper")
	at := time.Date(2030, 1, 2, 4, 4, 5, 6, time.FixedZone("", 3600))
	for want, got := range map[string]backend.Key{
		"res#acme.eu#Agent helper":                                 layout.Resource(agent),
		"res##Namespace acme.eu":                                   layout.Resource(api.Namespaces.Ref("", "acme.eu")),
		"gone#acme.eu#Agent helper":                                layout.Tombstone(agent),
		"all#Agent acme.eu#Agent#helper":                           layout.DirectoryEntry(agent),
		"stamp#Agent#3 stamp":                                      layout.Stamp("Agent", 3),
		"audit#acme 2030-01-02T03:04:05.000000006Z#v":              layout.AuditEntry("acme", at, "v"),
		"own#uid acme.eu#Agent#helper":                             layout.Child("uid", agent),
		"dep#acme.eu#Agent#helper uid":                             layout.Dependent(agent, "uid"),
		"task#acme.eu#Agent#helper reconcile":                      layout.Task(agent, "reconcile"),
		"work#id record":                                           layout.Work("id"),
		"work#id journal#model/1":                                  layout.WorkEntry("id", layout.JournalPrefix, "model/1"),
		"work#id news#cancel":                                      layout.WorkEntry("id", layout.NewsPrefix, "cancel"),
		"ses#uid head":                                             layout.Head("uid"),
		"ses#uid turn#0000000012":                                  layout.Turn("uid", 12),
		"ses#uid key#digest":                                       layout.Idempotency("uid", "digest"),
		"live#uid 0000000012#000002#0000000345":                    layout.LiveText("uid", 12, 2, 345),
		"run#uid entry#build":                                      layout.RunItem("uid", layout.EntryPrefix, "build"),
		"run#uid signal#go":                                        layout.RunItem("uid", layout.SignalPrefix, "go"),
		"run#uid command#id":                                       layout.RunItem("uid", layout.CommandPrefix, "id"),
		"run#uid result#id":                                        layout.RunItem("uid", layout.ResultPrefix, "id"),
		"run#uid blob#sum":                                         layout.RunItem("uid", layout.BlobPrefix, "sum"),
		"run#uid definition":                                       layout.Definition("uid"),
		"run#uid state":                                            layout.WorkflowState("uid"),
		"run#uid output#build#0000000012":                          layout.Output("uid", "build", 12),
		"run#uid launch":                                           layout.Launch("uid"),
		"line#acme#ship front":                                     layout.LineFront("acme", "ship"),
		"line#acme#ship ticket#2030-01-02T03:04:05.000000006Z#uid": layout.PlaceInLine("acme", "ship", at, "uid"),
		"blob#b pin#res#acme.eu#Agent#helper":                      layout.Pin("b", layout.Resource(agent)),
		"copy#03#res#acme.eu#Agent#helper copy":                    layout.Copy(layout.Resource(agent), 3),
		"door#uid#03 closed":                                       layout.Door("uid", 3),
		"chore#name next":                                          layout.Chore("name"),
		"log#uid head":                                             layout.LogHead("uid"),
		"log#uid events#0000000012":                                layout.Events("uid", 12),
		"log#uid steps#0000000012":                                 layout.Steps("uid", 12),
		"active#acme.eu#Agent#5 helper":                            layout.Active(agent),
		"machine#uid contact":                                      layout.Contact("uid"),
		"machine#uid demand":                                       layout.Demand("uid"),
		"machine#uid installation":                                 layout.Installation("uid"),
		"machine#uid command#id":                                   layout.Assignment("uid", "id"),
		"blob#artifacts/uid/sum expiry":                            layout.BlobExpiry(layout.ArtifactBlob("uid", "sum")),
		"blob#programs/acme/sum expiry":                            layout.BlobExpiry(layout.ProgramBlob("acme", "sum")),
		"blob#results/uid/sum expiry":                              layout.BlobExpiry(layout.ResultBlob("uid", "sum")),
		"acme.eu#Agent 2030-01-02T03:04:05.000000006Z":             layout.Changed("acme.eu", "Agent", at),
		"due#12 2030-01-02T03:04:05.000000006Z":                    layout.Due(layout.Work("id"), at),
	} {
		if got.String() != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	planetest.OnEachConfig(t, func(t *testing.T, config plane.Config) {
		table, key := config.Backend.Core(), backend.Key{Partition: "format", Sort: "version"}
		for range 2 {
			if err := layout.EnsureFormat(t.Context(), table); err != nil {
				t.Fatal(err)
			}
		}
		if stamp, err := table.Get(t.Context(), key); err != nil || string(stamp.Data) != `{"version":1}` {
			t.Errorf("the stamp is %s, %v", stamp.Data, err)
		}
		newer := backend.Put(backend.Item{Key: key, Data: []byte(`{"version":2}`)})
		if err := backend.WriteBlind(t.Context(), table, newer); err != nil {
			t.Fatal(err)
		}
		config.Log = slog.New(slog.DiscardHandler)
		if _, err := plane.Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "format 2") {
			t.Errorf("started with error %v", err)
		}
	})
}
