package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/readiness"
)

type standOptions struct {
	*app
	keepFor lifetime
	forever bool
}

func (a *app) standCommand() *cobra.Command {
	o := &standOptions{app: a}
	list := &cobra.Command{
		Use:               "list [PIPELINE]",
		Aliases:           []string{"ls"},
		Short:             "List what stands hold, and until when",
		Args:              takes(0, 1),
		ValidArgsFunction: firstArgument(a.completeNamesOf(api.Stands.Name)),
		RunE:              runs(o.list),
	}
	extend := &cobra.Command{
		Use:               "extend KIND/NAME... (--for DURATION | --forever)",
		Short:             "Set how long from now a stand keeps a resource",
		Example:           "  perch stand extend artifact/report --for 7d",
		Args:              takes(1, unlimited),
		ValidArgsFunction: a.completeTargets,
		RunE:              runs(o.extend),
	}
	extend.Flags().Var(&o.keepFor, "for", "how long, such as 12h or 7d")
	extend.Flags().BoolVar(&o.forever, "forever", false, "keep it until it is deleted")
	remove := &cobra.Command{
		Use:               "delete KIND/NAME...",
		Short:             `Delete what a stand holds; "perch delete stand/PIPELINE" empties a stand`,
		Args:              takes(1, unlimited),
		ValidArgsFunction: a.completeTargets,
		RunE:              runs(o.delete),
	}
	command := &cobra.Command{Use: "stand", Short: "List, extend and delete what runs have left on stands"}
	command.AddCommand(a.withServerFlags(list), a.withServerFlags(extend), a.withServerFlags(remove))
	return command
}

func (o *standOptions) list(ctx context.Context, args []string) error {
	perch, err := o.connect(ctx)
	if err != nil {
		return err
	}
	stands, err := o.chooseStands(ctx, perch, args)
	if err != nil {
		return err
	}
	var rows table
	rows.add("STAND", "RESOURCE", "PHASE", "EXPIRES", "AGE")
	for _, stand := range stands {
		held, err := childrenOf(ctx, perch, stand.Ref())
		if err != nil {
			return err
		}
		for _, ref := range held {
			switch object, err := perch.get(ctx, ref); {
			case err == nil:
				rows.add(stand.Metadata.Name, shortName(ref), readiness.ProgressOf(object).Phase,
					expiry(object.Metadata.ExpiresAt), age(object.Metadata.CreationTimestamp))
			case !isNotFound(err):
				return err
			}
		}
	}
	if len(rows.pending) == 1 {
		o.notes.Linef("The stands in namespace %s hold nothing.", perch.namespace())
		return nil
	}
	o.results.Print(rows.flush())
	return nil
}

func (o *standOptions) chooseStands(ctx context.Context, perch *server, args []string) ([]api.Stand, error) {
	stands := client.For(perch.Client, api.Stands, perch.namespace())
	if len(args) == 0 {
		return collect(stands.List(ctx))
	}
	name, err := nameOf(api.Stands.Name, args[0])
	if err != nil {
		return nil, err
	}
	stand, err := stands.Get(ctx, name)
	return []api.Stand{stand}, err
}

// held returns the resources that the arguments name, each of which a stand must hold itself.
func (o *standOptions) held(ctx context.Context, args []string) (*server, []api.Object, error) {
	targets, err := parseTargets(args, "")
	if err != nil {
		return nil, nil, err
	}
	if targets[0].name == "" {
		return nil, nil, usagef("name each resource, as KIND/NAME")
	}
	perch, err := o.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	objects := make([]api.Object, len(targets))
	for i, named := range targets {
		if objects[i], err = perch.get(ctx, o.refOf(perch, named)); err != nil {
			return nil, nil, err
		}
		switch name, owner := shortName(objects[i].Ref()), objects[i].Metadata.Owner; {
		case owner == nil:
			return nil, nil, fmt.Errorf("%s is on no stand: it has no owner", name)
		case owner.Kind != api.Stands.Name:
			return nil, nil, fmt.Errorf("%s belongs to %s, and stays as long as that does", name, shortName(owner.Ref))
		}
	}
	return perch, objects, nil
}

func (o *standOptions) extend(ctx context.Context, args []string) error {
	if o.forever == (o.keepFor != 0) {
		return usagef("give either --for or --forever")
	}
	perch, objects, err := o.held(ctx, args)
	if err != nil {
		return err
	}
	for _, object := range objects {
		stay := api.Stay{Kind: object.Kind, Name: object.Metadata.Name}
		if !o.forever {
			stay.KeepFor = new(api.Duration(o.keepFor))
		}
		kept, err := perch.Keep(ctx, object.Metadata.Namespace, object.Metadata.Owner.Name, stay)
		if err != nil {
			return err
		}
		o.results.Linef("%s expires %s", shortName(kept.Ref()), expiry(kept.Metadata.ExpiresAt))
	}
	return nil
}

func (o *standOptions) delete(ctx context.Context, args []string) error {
	_, objects, err := o.held(ctx, args)
	if err != nil {
		return err
	}
	uids := map[api.Ref]string{}
	for _, object := range objects {
		uids[object.Ref()] = object.Metadata.UID
	}
	return (&deleteOptions{app: o.app, uids: uids, wait: true, timeout: deleteTimeout}).run(ctx, args)
}
