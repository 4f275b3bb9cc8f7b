package runs

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perchplane/perch/sdk/api"
)

const waiting = "waiting for the signal go"

func (u user) release(id string) {
	u.Helper()
	u.must(u.Run(namespace, id).Signal(u.Context(), "go", []byte("true")))
}

func (u user) outcome(id string) api.RunStatus {
	u.Helper()
	run, err := u.Run(namespace, id).Wait(u.Context())
	u.must(err)
	return run.Status
}

func TestCtrlCCancelsAndASecondDetaches(t *testing.T) {
	onEachBackend(t, func(u user) {
		once := u.probe("once", probing{Scenario: "hold"})
		once.says(waiting)
		once.send(syscall.SIGINT)
		once.ends(130)
		u.equal("the phase", u.outcome("once").Phase, api.Cancelled)

		twice := u.probe("twice", probing{Scenario: "stubborn"})
		twice.says(waiting)
		first := time.Now()
		twice.send(syscall.SIGINT)
		u.equal("the phase", u.outcome("twice").Phase, api.Cancelled)
		twice.send(syscall.SIGINT)
		twice.ends(130)
		twice.says("Detached")
		u.equal("the first had a second to take effect", time.Since(first) >= time.Second, true)
		u.awaitResources()
	})
}

func TestOneIDHasOneDriver(t *testing.T) {
	onEachBackend(t, func(u user) {
		hold := probing{Scenario: "hold"}
		leaving := u.probe("r", hold, "--lease", "5m")
		leaving.says(waiting)
		leaving.send(syscall.SIGTERM)
		leaving.ends(143)

		stalling := u.probe("r", hold, "--lease", "1s")
		stalling.says("resumed by")
		stalling.send(syscall.SIGSTOP)
		taking := u.probe("r", hold, "--lease", "5m")
		taking.says("resumed by process " + strconv.Itoa(taking.Process.Pid))
		following := u.probe("r", hold)
		following.says("Following it")
		stalling.send(syscall.SIGCONT)
		u.release("r")
		for _, each := range []*process{stalling, taking, following, u.probe("r", hold)} {
			u.equal("the result", each.ends(0), `"second"`)
		}
		u.equal("the effects", u.effects(), []string{"first", "second"})
		u.awaitResources()
	})
}

func TestARunWhoseProcessIsGoneForGoodIsCleanedUp(t *testing.T) {
	onEachBackend(t, func(u user) {
		hold := probing{Scenario: "hold"}
		// The short terms come only once the artifact exists, so that no slowness can end the run sooner.
		first := u.probe("r", hold)
		first.says(waiting)
		first.send(syscall.SIGTERM)
		first.ends(143)
		second := u.probe("r", hold, "--lease", "1s", "--abandon-after", "2s")
		second.says("resumed by")
		_ = second.Process.Kill() // on a slow machine it may have lost the run already
		if status := u.outcome("r"); status.Phase != api.Failed || !strings.Contains(status.Error, "process is gone") {
			u.Errorf("the status is %+v", status)
		}
		u.awaitResources()
	})
}
