// Package deployment reconciles Deployments and their replicas.
//
// A Deployment's controller only renders: it keeps one DeploymentReplica for
// each selected namespace. The replica's controller writes to that namespace.
// So each namespace fails, backs off and heals by itself.
package deployment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/perchplane/perch/controllers"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/rollout"
)

// Controllers returns the controllers of this family.
func Controllers(rollouts rollout.Service) []controllers.Controller {
	return []controllers.Controller{
		controllers.For(api.Deployments, deployer{rollouts}.reconcile),
		controllers.For(api.DeploymentReplicas, reconcileReplica),
	}
}

const (
	// writeRetryPause is how long a replica that could not be written waits for the next round.
	writeRetryPause = 2 * time.Second
	// maxExamples is how many troubled namespaces the condition names.
	maxExamples = 3
)

// round is the checkpoint of one walk over the namespaces, which takes a page for each call.
type round struct {
	// Revision is that of the Deployment and its Templates. When it changes, the walk starts over.
	Revision string `json:"revision"`
	After    string `json:"after,omitempty"`
	// Stale means that a namespace or replica changed during the walk, so another must follow.
	// Starting over at once would let steady changes keep the last namespaces waiting for ever.
	Stale bool `json:"stale,omitempty"`

	Selected int      `json:"selected,omitempty"`
	Ready    int      `json:"ready,omitempty"`
	Leaving  int      `json:"leaving,omitempty"`
	Troubled int      `json:"troubled,omitempty"`
	Examples []string `json:"examples,omitempty"`
	Retry    bool     `json:"retry,omitempty"`

	// Unready counts the namespaces that this revision has changed and that are not Ready.
	// Broken counts those of them for which it cannot be rendered.
	Unready int `json:"unready,omitempty"`
	Broken  int `json:"broken,omitempty"`
	// NextBatch is the first of the namespaces that wait for one.
	NextBatch []string `json:"nextBatch,omitempty"`
}

type deployer struct{ rollouts rollout.Service }

func (d deployer) reconcile(
	ctx context.Context, pass *controllers.Pass, deployment *api.Deployment,
) (controllers.Result, error) {
	if err := pass.Depend(ctx, resource.Descendants(deployment.Metadata.Namespace)); err != nil {
		return controllers.Result{}, err
	}
	declared, err := rollout.Declared(ctx, pass.Lookup, *deployment)
	// This comes before any other write, so that nobody takes the last revision's Ready for this one's.
	if err == nil && rollout.IsNew(deployment.Status, declared.ID()) {
		return controllers.Result{Checkpoint: round{}}, d.rollouts.Begin(ctx, *deployment, declared)
	}
	source, err := d.choose(ctx, *deployment, declared, err)
	if err != nil {
		return controllers.Result{}, err
	}
	var progress round
	if err := pass.Restore(&progress); err != nil {
		return controllers.Result{}, err
	}
	revision := rollout.Digest(deployment.Metadata.Generation, source.id, fmt.Sprint(source.unmet),
		deployment.Status.Batch)
	if progress.Revision != revision {
		progress = round{Revision: revision}
	}
	progress.Stale = progress.After != "" && (progress.Stale || pass.Woken())

	walk := fanOut{pass: pass, deployment: *deployment, source: source, gate: newGate(d.rollouts, *deployment)}
	if err := walk.page(ctx, &progress); err != nil {
		return controllers.Result{}, err
	}
	if progress.After != "" {
		behind := progress.Ready < progress.Selected || progress.Leaving > 0
		if behind && deployment.Status.Condition(api.ConditionReady).Status == api.True {
			return progressing(progress), nil
		}
		return controllers.Result{Checkpoint: progress}, nil
	}
	deployment.Status.Replicas, deployment.Status.ReadyReplicas = progress.Selected, progress.Ready
	result := progress.conclude(source.unmet)
	if source.unmet == nil {
		result = steer(deployment, progress, result, time.Now().UTC().Truncate(time.Millisecond))
	}
	rollout.SetHalted(&deployment.Status, source.unmet != nil || rollout.IsStuck(result.Reason))
	if undone := deployment.Status.UndoneRevision; undone != "" {
		result.Message += fmt.Sprintf("; revision %s is undone, until a Template or a value changes", undone)
	}
	return result, nil
}

// choose returns what to render from, given how reading the declared revision went.
func (d deployer) choose(
	ctx context.Context, deployment api.Deployment, declared rollout.Source, failure error,
) (source, error) {
	_, lacking := errors.AsType[*resource.Unmet](failure)
	switch {
	case failure != nil && !lacking:
		return source{}, failure
	case deployment.Status.UndoneRevision != "":
		stored, kept, err := d.rollouts.Stored(ctx, deployment.Metadata.UID, deployment.Status.Revision)
		if err != nil || !kept {
			return source{}, cmp.Or(err, fmt.Errorf("revision %s is no longer kept", deployment.Status.Revision))
		}
		return prepare(stored)
	case lacking:
		return source{unmet: failure}, nil
	}
	return prepare(declared)
}

func progressing(from round) controllers.Result {
	return controllers.Result{Reason: rollout.Progressing, Message: rollout.Beginning, Checkpoint: from}
}

func (r *round) conclude(unmet error) controllers.Result {
	result := controllers.Result{
		Reason:  rollout.Progressing,
		Message: fmt.Sprintf("%d of %d namespaces are up to date", r.Ready, r.Selected),
	}
	missing, isMissing := errors.AsType[*resource.Unmet](unmet)
	switch {
	case isMissing:
		result.Reason, result.Message = missing.Reason, missing.Message+"; what was rendered before stays as it is"
	case r.Troubled > 0:
		result.Reason = rollout.ReplicasFailing
		result.Message += fmt.Sprintf(" and %d failing: %s", r.Troubled, strings.Join(r.Examples, "; "))
	case r.Leaving > 0:
		result.Message += fmt.Sprintf(", and %d being cleared", r.Leaving)
	case r.Selected == 0:
		result.Ready, result.Reason, result.Message = true, "NothingSelected", "no descendant namespace matches the selector"
	case r.Ready == r.Selected:
		result.Ready, result.Reason = true, "Converged"
	}
	if r.Stale {
		result.Checkpoint = round{Revision: r.Revision}
	} else if r.Retry {
		result.After = writeRetryPause
	}
	return result
}
