package run_test

import (
	"testing"
	"time"

	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend/backendtest"
)

func TestADriverIsToldOfWhatWasStoredWhenWritesLandLate(t *testing.T) {
	t.Parallel()
	ports := backendtest.WithFaults(planetest.Embedded(t), 1, backendtest.Faults{WriteLate: 1})
	server := planetest.StartWith(t, plane.Config{Backend: ports})
	admin := caller{TB: t, server: server}.with(server.Token)
	driver := admin.drive("parent")

	declared := driver.declare(artifact("a"))
	admin.equal("the uid of the artifact", declared.UID, admin.get(declared.Ref).Metadata.UID)

	child := do(driver, wire.Child, wire.ChildRequest{Step: "s", ClaimRequest: claimOf("nightly", time.Minute, time.Hour)})
	stored := admin.get(api.Runs.Ref(namespace, child.Run.Metadata.Name))
	admin.equal("the uid of the child", child.Run.Metadata.UID, stored.Metadata.UID)
	do(admin.with(child.Token), wire.Progress, wire.ProgressRequest{Sequence: 1})
}
