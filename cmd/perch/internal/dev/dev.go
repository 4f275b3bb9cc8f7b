// Package dev is "perch dev": the whole control plane in one process, on the embedded backend.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/perchplane/perch/controllers"
	"github.com/perchplane/perch/controllers/libraries"
	"github.com/perchplane/perch/internal/plane"
	"github.com/perchplane/perch/internal/settings"
	"github.com/perchplane/perch/shared/backend/embedded"
	"github.com/perchplane/perch/shared/console"
	"github.com/perchplane/perch/shared/core"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/egress"
	"github.com/perchplane/perch/shared/model/providers"
)

const (
	// workerName is the same in every life, which the folder's lock makes safe.
	// That is how a restart takes back its turns without waiting for their leases.
	workerName = "dev"
	// lockPatience covers a predecessor that has been killed and is not quite gone.
	lockPatience    = time.Second
	shutdownTimeout = 5 * time.Second
)

type options struct {
	data, listen string
	awsGrants    []string
	// sandboxFolders are the only way for a path of this host to get into a sandbox.
	sandboxFolders []string
	bedrock        []string
	oidc           console.OIDC
}

// Command returns the command.
func Command() *cobra.Command {
	var opts options
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run the whole control plane in this process",
		Long: "Run the gateway, the controllers and a worker in this process, with their state in one folder.\n" +
			"The server's URL goes to stdout, and the admin token is kept in the folder as " + settings.DevTokenFile + ".",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return run(command.Context(), opts, command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	addDataFlag(command, &opts.data)
	command.Flags().StringVar(&opts.listen, "listen", settings.DevAddress, "address to listen on; port 0 picks a free one")
	command.Flags().StringArrayVar(&opts.awsGrants, "aws-grant", nil,
		"let a namespace use EC2 and EKS through a role, as NAMESPACE=ROLE_ARN@REGION; may be repeated")
	command.Flags().StringArrayVar(&opts.sandboxFolders, "sandbox-folder", nil,
		"show a folder to every sandbox, read-only, with its bin in the PATH; may be repeated")
	command.Flags().StringArrayVar(&opts.bedrock, "bedrock-grant", nil,
		"let a namespace call Bedrock with your credentials, as NAMESPACE=MODEL[,MODEL...][@REGION]; may be repeated")
	command.Flags().StringVar(&opts.oidc.Issuer, "oidc-issuer", "", "an OpenID provider to offer on the console")
	command.Flags().StringVar(&opts.oidc.ClientID, "oidc-client-id", "", "the console's public client at that provider")
	command.Flags().StringArrayVar(&opts.oidc.Scopes, "oidc-scope", nil,
		"a scope to ask for besides openid (default: email and profile); may be repeated")
	return command
}

func addDataFlag(command *cobra.Command, folder *string) {
	command.Flags().StringVar(folder, "data", "", "folder for the state (default: perch/dev in the user's config folder)")
}

func dataFolder(flag string) (string, error) {
	if flag != "" {
		return flag, nil
	}
	return settings.DevDataDir()
}

func run(ctx context.Context, opts options, stdout, stderr io.Writer) (err error) {
	if err := checkOIDC(opts.oidc); err != nil {
		return err
	}
	roles, err := rolesOf(ctx, opts.awsGrants)
	if err != nil {
		return err
	}
	amazon, err := bedrockOf(ctx, opts.bedrock)
	if err != nil {
		return err
	}
	if opts.data, err = dataFolder(opts.data); err != nil {
		return err
	}
	shown, err := sandboxFoldersOf(opts.sandboxFolders)
	if err != nil {
		return err
	}
	instance, err := open(ctx, opts.data, embedded.Options{Agents: AgentFiles, SandboxFolders: shown})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, instance.Close()) }()
	tokenPath := filepath.Join(opts.data, settings.DevTokenFile)
	token, err := ensureAdminToken(tokenPath)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}

	go paceCollector(ctx)
	log := slog.New(slog.NewTextHandler(stderr, nil))
	guard := egress.Guard{AllowPrivate: true}
	running, err := plane.Start(ctx, plane.Config{
		Backend:     instance.Backend,
		AdminToken:  token,
		ConsoleOIDC: opts.oidc,
		URL:         localURL(listener),
		WorkerName:  workerName,
		Egress:      guard,
		Models:      providers.All(guard.Client(), amazon),
		Libraries: func(services *core.Services) []controllers.Library {
			return libraries.All(services, roles, guard, log)
		},
		BedrockGrants: amazon.Grants(), Log: log,
	})
	if err != nil {
		return errors.Join(fmt.Errorf("start on %s: %w", opts.data, err), listener.Close())
	}
	defer running.Stop()
	url := "http://" + listener.Addr().String()
	fmt.Fprintln(stdout, url)
	fmt.Fprintf(stderr, "Perch is ready at %s, with its admin token in %s. Ctrl-C stops it.\n", url, tokenPath)
	return serve(ctx, listener, running.Handler, log, func() { offerConsole(ctx, localURL(listener), token, stderr) })
}

func open(ctx context.Context, folder string, options embedded.Options) (*embedded.Instance, error) {
	deadline := time.Now().Add(lockPatience)
	for {
		instance, err := embedded.Open(folder, options)
		if !errors.Is(err, embedded.ErrLocked) || time.Now().After(deadline) || !due.Sleep(ctx, lockPatience/50) {
			return instance, err
		}
	}
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger, serving func()) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    20 << 10, // API Gateway's limit
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	serving()
	select {
	case err := <-failed:
		return fmt.Errorf("serve: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
