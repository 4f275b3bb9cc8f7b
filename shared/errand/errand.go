// Package errand does the small recurring jobs of many pieces of work on a few goroutines.
//
// A goroutine for each job would mostly wait, and its stack would be much of what the work costs.
package errand

import (
	"sync"
	"time"
)

// crewSize is how many errands of a Crew run at once. On a server that is short of CPU, each waits for its write behind
// thousands of other goroutines, so far fewer could not renew all leases in time.
const crewSize = 1024

// Crew runs errands in the order in which they are asked for. It has no goroutine while there are none.
// The zero Crew is ready for use.
type Crew struct {
	mu      sync.Mutex
	waiting []*Errand
	hands   int
}

// Errand is a job that runs when it is asked for, and never beside itself.
type Errand struct {
	crew *Crew
	do   func()

	// These are guarded by the lock of the crew.
	asked, running, ended bool
	timer                 *time.Timer
	// returned, unless nil, is closed when the run that is under way is over.
	returned chan struct{}
}

// Errand returns an Errand that has not been asked for.
func (c *Crew) Errand(do func()) *Errand { return &Errand{crew: c, do: do} }

// Ask has a run begin after this call. It never waits, and all asking before a run begins is for that one.
func (e *Errand) Ask() {
	c := e.crew
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.asked || e.ended {
		return
	}
	if e.asked = true; e.running {
		return
	}
	if c.hands == crewSize {
		c.waiting = append(c.waiting, e)
		return
	}
	c.hands++
	go c.work(e)
}

// AskAfter is Ask after a pause. It takes the place of an earlier AskAfter that is still to come.
func (e *Errand) AskAfter(pause time.Duration) {
	e.crew.mu.Lock()
	defer e.crew.mu.Unlock()
	switch {
	case e.ended:
	case e.timer == nil:
		e.timer = time.AfterFunc(pause, e.Ask)
	default:
		e.timer.Reset(pause)
	}
}

// End waits for a run that is under way, and lets no other begin. Call it once, and not from the errand itself.
func (e *Errand) End() {
	e.crew.mu.Lock()
	if e.ended = true; e.timer != nil {
		e.timer.Stop()
	}
	if !e.running {
		e.crew.mu.Unlock()
		return
	}
	e.returned = make(chan struct{})
	e.crew.mu.Unlock()
	<-e.returned
}

func (c *Crew) work(next *Errand) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if !next.ended {
			c.run(next)
		}
		if len(c.waiting) == 0 {
			c.hands--
			return
		}
		next, c.waiting[0], c.waiting = c.waiting[0], nil, c.waiting[1:]
	}
}

// run needs the lock, and lets go of it meanwhile.
func (c *Crew) run(e *Errand) {
	e.asked, e.running = false, true
	func() {
		c.mu.Unlock()
		defer c.mu.Lock()
		e.do()
	}()
	switch e.running = false; {
	case e.returned != nil:
		close(e.returned)
	case e.asked:
		c.waiting = append(c.waiting, e)
	}
}
