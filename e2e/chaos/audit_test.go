package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/kind"
)

// judge reads what the server holds once its users have stopped, and returns the violations that do not pass.
func (w *world) judge() []history.Violation {
	for _, name := range slices.Collect(maps.Keys(w.seen.Registers)) {
		r, err := w.register(name)
		must(w, err)
		_, err = r.read()
		must(w, err)
	}
	isFinal := func(v history.Violation) bool { return v.Rule != history.Settled }
	for deadline := time.Now().Add(2 * eventually.Patience); ; time.Sleep(time.Second) {
		must(w, w.readAll())
		found := w.seen.Check()
		if len(found) == 0 || slices.ContainsFunc(found, isFinal) || time.Now().After(deadline) {
			return found
		}
	}
}

func (w *world) readAll() (err error) {
	for i := range w.seen.Sessions {
		err = errors.Join(err, w.readSession(&w.seen.Sessions[i]))
	}
	for i, conversation := range w.seen.Conversations {
		w.seen.Conversations[i].Replies = w.outside.repliesTo(conversation.Name)
	}
	for i := range w.seen.Runs {
		err = errors.Join(err, w.readRun(&w.seen.Runs[i]))
	}
	// Effects are read after the work that has had them.
	w.seen.Effects = w.outside.effects(w)
	return errors.Join(err, w.readBill(), w.readResources())
}

func (w *world) readBill() error {
	rows, err := fetchAll(w, func(ctx context.Context) iter.Seq2[api.UsageRow, error] {
		return w.perch.Usage(ctx, namespace, origin.Add(-24*time.Hour))
	})
	w.seen.Billed = api.UsageRow{}
	for _, row := range rows {
		if row.Agent == "helper" {
			w.seen.Billed.Turns += row.Turns
			w.seen.Billed.Usage = w.seen.Billed.Usage.Plus(row.Usage)
		}
	}
	return err
}

func (w *world) readResources() error {
	namespaces, err := list(w, untyped(api.Namespaces.Name), "")
	if err != nil {
		return err
	}
	w.seen.Resources, w.seen.Rendered = slices.Clone(namespaces), map[string]string{}
	for _, within := range namespaces {
		for _, name := range []string{
			api.Agents.Name, api.Artifacts.Name, api.Deployments.Name, api.DeploymentReplicas.Name,
			api.Runs.Name, api.Sessions.Name,
		} {
			objects, err := list(w, untyped(name), within.Metadata.Name)
			if unlessMissing(err) != nil {
				return fmt.Errorf("list the kind %s in %s: %w", name, within.Metadata.Name, err)
			}
			w.seen.Resources = append(w.seen.Resources, objects...)
		}
	}
	for _, object := range w.seen.Resources {
		if object.Kind == api.Agents.Name && object.Metadata.Namespace != namespace {
			agent, err := kind.Typed(api.Agents, object)
			if err != nil {
				return err
			}
			w.seen.Rendered[object.Metadata.Namespace] = agent.Spec.Instructions
		}
	}
	return nil
}

func untyped(name string) api.Kind[json.RawMessage, json.RawMessage] {
	return api.Kind[json.RawMessage, json.RawMessage]{Name: name, Plural: kind.Named(name).Plural}
}

func (w *world) objects(kindName, within string) client.Collection[json.RawMessage, json.RawMessage] {
	return client.For(w.perch, untyped(kindName), within)
}

func get[Spec, Status any](w *world, of api.Kind[Spec, Status], name string) (api.Resource[Spec, Status], error) {
	return fetch(w, func() (api.Resource[Spec, Status], error) {
		return client.For(w.perch, of, namespace).Get(w.ctx, name)
	})
}

func list[Spec, Status any](
	w *world, of api.Kind[Spec, Status], within string, options ...client.ListOption,
) ([]api.Resource[Spec, Status], error) {
	return fetchAll(w, func(ctx context.Context) iter.Seq2[api.Resource[Spec, Status], error] {
		return client.For(w.perch, of, within).List(ctx, options...)
	})
}
