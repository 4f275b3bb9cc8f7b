package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

// deleteTimeout outlasts the five minutes for which a machine that is out of reach holds a deletion up.
const deleteTimeout = 7 * time.Minute

type deleteOptions struct {
	*app
	paths                                      []string
	selector                                   string
	dryRun, ignoreNotFound, wait, all, abandon bool
	timeout                                    time.Duration
	// uids are those of the resources that were chosen for what they were seen to be, and not by name alone.
	uids map[api.Ref]string
}

func (a *app) deleteCommand() *cobra.Command {
	o := &deleteOptions{app: a, uids: map[api.Ref]string{}}
	command := &cobra.Command{
		Use:   "delete (KIND NAME... | KIND/NAME... | KIND -l SELECTOR | -f FILE|FOLDER|-)",
		Short: "Delete resources and all that they own",
		Example: `  perch delete agent helper
  perch delete sessions -l purpose=test --wait=false
  perch delete -f tenants/ --ignore-not-found`,
		ValidArgsFunction: a.completeTargets,
		RunE:              runs(o.run),
	}
	addFilesFlag(command, &o.paths)
	addSelectorFlag(command, &o.selector)
	addDryRunFlag(command, &o.dryRun)
	command.Flags().BoolVar(&o.all, "all", false, "delete every resource of the kind in the namespace")
	command.Flags().BoolVar(&o.abandon, "abandon", false,
		"forget a KubernetesObject or an EC2Instance without deleting what it stands for")
	command.Flags().BoolVar(&o.ignoreNotFound, "ignore-not-found", false, "pass over what does not exist")
	command.Flags().BoolVar(&o.wait, "wait", true, "return only when the resources are gone")
	command.Flags().DurationVar(&o.timeout, "timeout", deleteTimeout, "how long to wait")
	return a.withServerFlags(command)
}

func (o *deleteOptions) run(ctx context.Context, args []string) error {
	if o.timeout <= 0 {
		return usagef("--timeout must be positive; to return at once, give --wait=false")
	}
	perch, refs, err := o.choose(ctx, args)
	if err != nil {
		return err
	}
	// What refers to others goes first, and a namespace after all that is in it.
	slices.SortStableFunc(refs, func(a, b api.Ref) int { return writeOrder(b, a) })
	deleted, failure := o.begin(ctx, perch, refs)
	deadline := time.Now().Add(o.timeout)
	for _, object := range deleted {
		if !o.wait && !o.dryRun {
			o.results.Linef("%s is being deleted", shortName(object.Ref()))
			continue
		}
		if !o.dryRun {
			gone := waiter{server: perch, ref: object.Ref(), goal: goal{gone: true, uid: object.Metadata.UID}}
			if _, err := gone.wait(ctx, deadline); err != nil {
				return errors.Join(failure, fmt.Errorf("the deletion goes on, but the wait ended: %w", err))
			}
		}
		o.results.Linef("%s deleted%s", shortName(object.Ref()), dryRunRemark(o.dryRun))
	}
	return failure
}

// choose returns what the arguments or the files name.
func (o *deleteOptions) choose(ctx context.Context, args []string) (*server, []api.Ref, error) {
	targets, err := o.targetsOf(ctx, args, o.paths, o.selector)
	if err != nil {
		return nil, nil, err
	}
	switch unbounded := targets[0].name == "" && targets[0].selector == ""; {
	case unbounded && !o.all:
		return nil, nil, usagef("say which %s to delete, by name, with --selector or with --all", targets[0].kind.Plural)
	case !unbounded && o.all:
		return nil, nil, usagef("--all goes with a kind alone")
	}
	perch, err := o.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	var refs []api.Ref
	for _, each := range targets {
		if each.name != "" {
			refs = append(refs, o.refOf(perch, each))
			continue
		}
		matches, err := o.find(ctx, perch, []target{each})
		if err != nil && (!o.ignoreNotFound || !isNotFound(err)) {
			return nil, nil, err
		}
		if len(matches) == 0 {
			o.notes.Linef("Found no %s.", o.describeTarget(perch, each))
		}
		for _, match := range matches {
			refs, o.uids[match.Ref()] = append(refs, match.Ref()), match.Metadata.UID
		}
	}
	return perch, refs, nil
}

// begin asks for each deletion, and returns the resources whose deletion has begun.
func (o *deleteOptions) begin(ctx context.Context, perch *server, refs []api.Ref) ([]api.Object, error) {
	var options []client.WriteOption
	if o.dryRun {
		options = append(options, client.DryRun())
	}
	if o.abandon {
		options = append(options, client.Abandon())
	}
	var deleted []api.Object
	var failures []error
	for _, ref := range refs {
		object, err := perch.holding(ref).Delete(ctx, ref.Name, append(options, client.IfUID(o.uids[ref]))...)
		switch {
		case err == nil:
			deleted = append(deleted, object)
		case isNotFound(err) && (o.ignoreNotFound || o.selector != "" || o.all):
		case isRefusal(err):
			failures = append(failures, err)
		default:
			return deleted, errors.Join(append(failures, err)...)
		}
	}
	return deleted, errors.Join(failures...)
}
