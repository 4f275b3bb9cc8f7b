package sandbox_test

import (
	"sync"
	"testing"

	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
)

// runCases runs them side by side on one server, since most of their time is spent waiting.
func runCases(t *testing.T, server *planetest.Server, cases map[string]func(*rig)) {
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := newRig(t, server)
				test(r)
				r.delete(api.SandboxPolicies.Ref(r.namespace, policyName))
			})
		})
	}
	running.Wait()
}

func TestOnEachBackend(t *testing.T) {
	t.Parallel()
	planetest.OnEachBackend(t, func(t *testing.T, server *planetest.Server) {
		runCases(t, server, map[string]func(*rig){
			"isolation":                   isolation,
			"the filesystem server":       theFilesystemServer,
			"a server that is unruly":     anUnrulyServer,
			"an idle one is reclaimed":    anIdleOneIsReclaimed,
			"an approval keeps it":        anApprovalKeepsIt,
			"orphans are reclaimed":       orphansAreReclaimed,
			"a dead one is reclaimed":     aDeadOneIsReclaimed,
			"an unknown image is refused": anUnknownImageIsRefused,
		})
		// On its own, since the agents that poll beside it would take the emulator's time.
		t.Run("twenty sessions", func(t *testing.T) { twentySessionsNeverHoldFourSandboxes(newRig(t, server)) })
	})
}

// These take no way through AWS that the others do not, and each sandbox costs the emulator seconds.
func TestWithAndWithoutFaults(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*rig){
		"commands and files":             commandsAndFiles,
		"a call is made once":            aCallIsMadeOnce,
		"no pipeline gets a sandbox":     noPipelineGetsASandbox,
		"on a machine":                   onAMachine,
		"those who leave hold up nobody": thoseWhoLeaveHoldUpNobody,
	}
	t.Run("embedded", func(t *testing.T) { runCases(t, planetest.Start(t), cases) })
	t.Run("faults", func(t *testing.T) { runCases(t, planetest.StartWith(t, planetest.Faulty(t)), cases) })
}
