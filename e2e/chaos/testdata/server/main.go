// Server is "perch dev" on a backend that misbehaves as AWS may, with a lease short enough to wait for.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/settings"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/auth"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/backend/backendtest"
	"github.com/perchplane/perch/shared/backend/embedded"
	"github.com/perchplane/perch/shared/backend/inprocess"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/openai"
)

var (
	data   = flag.String("data", "", "folder for the state")
	listen = flag.String("listen", "", "address to listen on")
	lease  = flag.Duration("lease", 0, "how long work waits for a silent worker")
	seed   = flag.Uint64("seed", 0, "picks the faults")
	fence  = flag.Bool("fence", true, "store leases, and keep the conditions of their writes")
	rivals = flag.Bool("rivals", false, "offer all work twice, and inject no other fault")
)

func main() {
	// The first argument is "dev".
	if err := flag.CommandLine.Parse(os.Args[2:]); err != nil {
		log.Fatal(err)
	}
	log.Fatal(serve())
}

func serve() error {
	instance, err := embedded.Open(*data, embedded.Options{
		Agents: agentFiles, Timings: inprocess.Timings{HeartbeatTimeout: 2 * *lease, VisibilityTimeout: 2 * *lease},
	})
	if err != nil {
		return err
	}
	token, err := adminToken(filepath.Join(*data, settings.DevTokenFile))
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	ports, faults := instance.Backend, backendtest.AWSLike()
	if *rivals {
		faults = backendtest.Faults{AssignmentDuplicated: 1}
	}
	if !*fence {
		ports.Table = unfenced{ports.Table}
	}
	guard, url := egress.Guard{AllowPrivate: true}, "http://"+listener.Addr().String()
	running, err := plane.Start(context.Background(), plane.Config{
		// With one seed, every life would meet the same faults as it starts.
		Backend:    backendtest.WithFaults(ports, *seed+uint64(os.Getpid()), faults),
		AdminToken: token, URL: url, WorkerName: "chaos", Egress: guard,
		Models:        model.Providers{api.ProviderOpenAI: openai.Provider{Client: guard.Client()}},
		Log:           slog.Default(),
		LeaseDuration: *lease, SweepInterval: 250 * time.Millisecond, RetryPause: 50 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	fmt.Println(url)
	return http.Serve(listener, running.Handler)
}

func adminToken(path string) (string, error) {
	if token, err := settings.ReadToken(path); err == nil {
		return token, nil
	}
	token := auth.NewAdminToken()
	return token, os.WriteFile(path, []byte(token), 0o600)
}

func agentFiles() ([]inprocess.AgentFile, error) {
	self, err := os.Executable()
	path := filepath.Join(filepath.Dir(self), stack.AgentFile(runtime.GOARCH))
	return []inprocess.AgentFile{{OS: runtime.GOOS, Arch: runtime.GOARCH, Path: path}}, err
}
