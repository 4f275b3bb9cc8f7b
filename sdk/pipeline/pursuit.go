package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

// pursuit sees a run to its end, by driving it or by following another process.
type pursuit struct {
	*process
	program       program
	params        json.RawMessage
	id, namespace string

	// user is the user's own client. driver has the token of the last lease, if this process has had one.
	user, driver *client.Client
}

var thisProcess = sync.OnceValue(func() string {
	host, _ := os.Hostname() // only to be shown
	return fmt.Sprintf("process %d on %s", os.Getpid(), host)
})

func termsOfThisProcess(lease, abandonAfter time.Duration) wire.Terms {
	return wire.Terms{Driver: thisProcess(), Lease: api.Duration(lease), AbandonAfter: api.Duration(abandonAfter)}
}

// driveOrFollow returns the run once it has ended. It calls found each time that it finds the run unfinished.
func (p *pursuit) driveOrFollow(ctx context.Context, found func(run api.Run, newlyFollowing bool)) (api.Run, error) {
	request := wire.ClaimRequest{Pipeline: p.program.name, Params: p.params}
	for following := false; ; {
		request.Terms = p.newTerms()
		asked := time.Now()
		claimed, err := wire.Claim(p.namespace, p.id).Do(ctx, p.user, request)
		if err != nil || claimed.Run.Status.Phase.Ended() {
			return claimed.Run, err
		}
		found(claimed.Run, claimed.Token == "" && !following)
		if claimed.Token == "" {
			p.pause(ctx)
		} else if ended, err := p.drive(ctx, claimed, asked); !errors.Is(err, errRevoked) {
			return ended, err
		}
		following = claimed.Token == ""

		// To claim a run that has been deleted would be to start it anew.
		current, err := p.reread(ctx, claimed.Run)
		if err != nil || current.Status.Phase.Ended() {
			return current, err
		}
	}
}

func (p *pursuit) drive(ctx context.Context, claimed wire.Claimed, asked time.Time) (api.Run, error) {
	r, err := p.newRun(claimed, asked)
	if err != nil {
		return api.Run{}, err
	}
	p.driver = r.server
	fn, err := p.program.bind(claimed.Run.Spec.Params)
	if err != nil {
		// This may be the wrong build of the program, which is no reason to tear the run down.
		r.release()
		return api.Run{}, fmt.Errorf("this program cannot read the run's %w", err)
	}
	defer context.AfterFunc(ctx, func() { r.stop(context.Cause(ctx)) })()
	return r.drive(fn)
}

// pause waits until it is worth asking for the lease again.
func (p *pursuit) pause(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(p.terms.Lease)/4, 2*time.Second))
	defer cancel()
	_, _ = p.user.Run(p.namespace, p.id).Wait(ctx) // only to wake early; the next read reports any error
}

func (p *pursuit) reread(ctx context.Context, known api.Run) (api.Run, error) {
	current, err := client.For(p.user, api.Runs, p.namespace).Get(ctx, p.id)
	doomed := current.Metadata.Deleting() && !current.Status.Phase.Ended()
	replaced := err == nil && current.Metadata.UID != known.Metadata.UID
	if doomed || replaced || client.StatusOf(err) == http.StatusNotFound {
		return current, &api.Problem{Status: http.StatusNotFound, Detail: "run " + p.id + " has been deleted"}
	}
	return current, err
}
