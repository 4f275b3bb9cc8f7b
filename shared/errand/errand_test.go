package errand

import (
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// held returns an errand each of whose runs lasts until it is let go.
func held(crew *Crew) (job *Errand, begun *atomic.Int64, letGo chan<- struct{}) {
	begun, release := new(atomic.Int64), make(chan struct{})
	return crew.Errand(func() {
		begun.Add(1)
		<-release
	}), begun, release
}

func expect(t *testing.T, when string, runs *atomic.Int64, want int64) {
	t.Helper()
	if synctest.Wait(); runs.Load() != want {
		t.Fatalf("%s: %d runs, want %d", when, runs.Load(), want)
	}
}

func TestAskingDuringARunGivesOneMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, begun, letGo := held(new(Crew))
		job.Ask()
		expect(t, "at first", begun, 1)
		job.Ask()
		job.Ask()
		expect(t, "during the first run", begun, 1)
		close(letGo)
		expect(t, "after it", begun, 2)
	})
}

func TestEndWaitsForTheRunAndAllowsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, begun, letGo := held(new(Crew))
		job.Ask()
		expect(t, "at first", begun, 1)
		job.Ask()
		job.AskAfter(time.Second)
		var ends atomic.Int64
		go func() {
			job.End()
			ends.Add(1)
		}()
		expect(t, "End during the run", &ends, 0)
		close(letGo)
		expect(t, "End after the run", &ends, 1)
		job.Ask()
		job.AskAfter(time.Second)
		time.Sleep(time.Hour)
		expect(t, "after the end", begun, 1)
	})
}

func TestALaterAskAfterTakesThePlaceOfAnEarlier(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, begun, letGo := held(new(Crew))
		close(letGo)
		job.AskAfter(time.Second)
		job.AskAfter(time.Minute)
		time.Sleep(time.Minute - 1)
		expect(t, "before its time", begun, 0)
		time.Sleep(time.Hour)
		expect(t, "after it", begun, 1)
	})
}

func TestErrandsBeyondTheCrewWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var crew Crew
		var begun atomic.Int64
		release := make(chan struct{})
		var last *Errand
		for range 3 * crewSize {
			last = crew.Errand(func() {
				begun.Add(1)
				<-release
			})
			last.Ask()
		}
		expect(t, "at first", &begun, crewSize)
		last.End() // it has not begun, so there is nothing to wait for
		close(release)
		expect(t, "in the end", &begun, 3*crewSize-1)
	})
}

func TestAsideReturnsAnErrorOrAPanic(t *testing.T) {
	if err := Aside(func() error { return io.EOF }); !errors.Is(err, io.EOF) {
		t.Errorf("an error came back as %v", err)
	}
	if err := Aside(func() error { panic("a mistake") }); err == nil || !strings.Contains(err.Error(), "a mistake") {
		t.Errorf("a panic came back as %v", err)
	}
}
