package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/perchplane/perch/internal/keepalive"
	"github.com/perchplane/perch/internal/progress"
	"github.com/perchplane/perch/internal/settings"
	"github.com/perchplane/perch/internal/terminal"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

// secondSignalPause lets the first signal take effect. Programs such as timeout send each signal twice.
const secondSignalPause = time.Second

// launch is one use of the "run" command.
type launch struct {
	pursuit
	flags  flags
	server settings.Settings
	// executable is the program as the user typed it.
	executable string
	view       *progress.View

	// followed is closed when the run's log has been shown to its end. It is nil until the log is followed.
	followed chan struct{}
}

// launch returns the exit code.
func (p program) launch(c console, given flags) int {
	life, exit := context.WithCancel(context.Background())
	defer exit()
	l, err := p.newLaunch(life, c, given)
	if err != nil {
		return report(c, api.Run{}, err)
	}
	ctx, interrupt := context.WithCancelCause(life)
	defer interrupt(nil)
	var ended api.Run
	done := make(chan error, 1)
	go func() {
		var err error
		ended, err = l.complete(ctx)
		done <- err
	}()
	var settled <-chan time.Time
	for signals := c.signals; ; {
		select {
		case <-settled:
			signals = c.signals
		case err := <-done:
			l.view.Close()
			code := report(c, ended, err)
			if code != 0 && errors.Is(context.Cause(ctx), errInterrupted) {
				return exitInterrupted
			}
			return code
		case received := <-signals:
			signals, settled = nil, time.After(secondSignalPause)
			switch {
			case ctx.Err() != nil:
				l.view.Notef("Detached. Follow the run with: perch logs run/%s -n %s", l.id, l.namespace)
				l.view.Close()
				return exitInterrupted
			case received == os.Interrupt:
				interrupt(errInterrupted)
				l.view.Notef("Stopping. Press Ctrl-C again to exit without waiting.")
			default:
				interrupt(errLeaving)
			}
		}
	}
}

func (p program) newLaunch(life context.Context, c console, given flags) (*launch, error) {
	server, err := settings.Resolve(given.server)
	if err != nil {
		return nil, err
	}
	return &launch{
		pursuit: pursuit{
			process: &process{
				life: life, url: server.URL, machineURL: cmp.Or(given.machineURL, server.URL),
				http: keepalive.Client, openBuild: openBuild, terms: termsOfThisProcess(given.lease, given.abandonAfter),
			},
			program: p, params: given.params,
			id: cmp.Or(given.id, newRunID(p.name)), namespace: cmp.Or(server.Namespace, api.DefaultNamespace),
		},
		flags: given, server: server, executable: c.args[0],
		view: progress.New(c.stderr, terminal.Is(c.stderr) && os.Getenv("TERM") != "dumb"),
	}, nil
}

func newRunID(pipeline string) string {
	const maxPrefix, randomLetters = 40, 8
	return pipeline[:min(len(pipeline), maxPrefix)] + "-" + strings.ToLower(rand.Text()[:randomLetters])
}

// complete returns the run once it has ended and been cleaned up. The cause of ctx says how the user interrupted.
func (l *launch) complete(ctx context.Context) (api.Run, error) {
	var err error
	if l.user, err = l.program.dial(ctx, l.server, l.patience()); err != nil {
		return api.Run{}, cmp.Or(context.Cause(ctx), err)
	}
	ended, err := l.driveOrFollow(ctx, l.show)
	if cause := context.Cause(ctx); err != nil && cause != nil {
		if err = cause; errors.Is(cause, errInterrupted) {
			ended, err = l.user.Run(l.namespace, l.id).Cancel(l.life)
		}
	}
	if err != nil {
		if l.followed != nil && client.StatusOf(err) != http.StatusNotFound {
			err = fmt.Errorf("%w\nResume the run with: %s", err, l.resumeCommand())
		}
		return api.Run{}, err
	}
	if errors.Is(context.Cause(ctx), errInterrupted) {
		ctx = l.life // that Ctrl-C was for the run, and it takes another to skip the clean-up
	}
	l.awaitLog(ctx)
	l.awaitCleanUp(ctx, ended)
	return ended, nil
}

func (l *launch) show(run api.Run, newlyFollowing bool) {
	l.follow()
	if newlyFollowing {
		l.view.Notef("Run %s is driven by %s. Following it, to take over if that stops.", l.id, run.Status.Driver)
	}
}

func (l *launch) resumeCommand() string {
	command := l.executable + " run --id " + l.id
	for _, flag := range [][2]string{
		{"--url", l.flags.server.URL}, {"--context", l.flags.server.Context}, {"-n", l.flags.server.Namespace},
	} {
		if flag[1] != "" {
			command += " " + flag[0] + " " + flag[1]
		}
	}
	return command
}
