package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/connector/protocol"
	"github.com/perchplane/perch/shared/due"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/resource"
)

const (
	defaultAttempts          = 30
	firstPause, longestPause = time.Second, 10 * time.Minute
	// longestAskedPause bounds what a Retry-After can hold a Delivery up for.
	longestAskedPause = time.Hour
	// recheck is only a backstop: whatever a Delivery waits for wakes it.
	recheck = 5 * time.Minute

	keptFor, keptAfterFailureFor = 7 * 24 * time.Hour, memory
)

// Courier takes Deliveries forward.
type Courier struct {
	*Service
	// Client guards the connections to tenants' addresses.
	Client *http.Client
}

// Advance does all that can be done about a Delivery now, and returns when to be called again, or zero for never.
func (c Courier) Advance(ctx context.Context, ref api.Ref) (time.Time, error) {
	for {
		d, err := c.read(ctx, ref.Namespace, ref.Name)
		if err != nil || !d.record.Exists() {
			return time.Time{}, err
		}
		if next, err := c.advance(ctx, &d); !errors.Is(err, errOvertaken) {
			return next, err
		}
	}
}

func (c Courier) advance(ctx context.Context, d *delivery) (time.Time, error) {
	if d.Status.Phase == api.DeliveryPending && !d.Status.NextAttemptAt.After(time.Now()) {
		switch ahead, err := c.ahead(ctx, *d); {
		case err != nil:
			return time.Time{}, err
		case ahead.Status.Phase == api.DeliveryPending:
			return time.Now().Add(recheck), nil
		}
		if err := c.attempt(ctx, d); err != nil {
			return time.Time{}, err
		}
	}
	if d.Status.Phase == api.DeliveryPending {
		return d.Status.NextAttemptAt, nil
	}
	if d.Status.Phase == api.DeliveryWaiting {
		if err := c.follow(ctx, d); err != nil {
			return time.Time{}, err
		}
	}
	if err := c.wakeFollower(ctx, *d); err != nil || d.Status.Phase == api.DeliveryWaiting {
		return time.Now().Add(recheck), err
	}
	return c.retire(ctx, d)
}

func (c Courier) attempt(ctx context.Context, d *delivery) error {
	by, err := c.find(ctx, d.Metadata.Namespace, d.Spec.Connector)
	if err == nil && d.Spec.Message != nil {
		return c.send(ctx, by, d)
	}
	d.Status.Attempts++
	if err == nil && d.Spec.Event.Press != nil {
		err = c.decide(ctx, by, d)
	} else if err == nil {
		err = c.start(ctx, d)
	}
	if isOwnTrouble(err) {
		return err
	}
	if err != nil {
		d.setBack(by, err)
	}
	return c.save(ctx, d)
}

// isOwnTrouble tells an error of Perch's, which costs a Delivery no attempt, from one that its owner has to see.
func isOwnTrouble(err error) bool {
	_, unmet := errors.AsType[*resource.Unmet](err)
	return err != nil && !unmet && problem.Status(err) == 0
}

// setBack notes an attempt that has failed, and either sets the next or gives up.
func (d *delivery) setBack(by api.Connector, failure error) {
	asked, mayPass := patienceFor(failure)
	switch {
	case !mayPass:
		d.enter(api.DeliveryFailed, failure.Error())
	case d.Status.Attempts >= attemptsOf(by):
		d.enter(api.DeliveryFailed, fmt.Sprintf("gave up after attempt %d: %v", d.Status.Attempts, failure))
	default:
		d.enter(api.DeliveryPending, failure.Error())
		pause := max(due.Backoff(d.Status.Attempts, firstPause, longestPause), min(asked, longestAskedPause))
		d.Status.NextAttemptAt = time.Now().Add(pause).UTC()
	}
}

func attemptsOf(by api.Connector) int { return cmp.Or(by.Spec.MaxAttempts, defaultAttempts) }

// patienceFor reports whether a failure may pass by itself, and the pause that its source has asked for.
func patienceFor(failure error) (asked time.Duration, mayPass bool) {
	if setback, ok := errors.AsType[*protocol.Setback](failure); ok {
		return setback.Pause, true
	}
	if refused, ok := errors.AsType[*api.Problem](failure); ok {
		busy := refused.Status == http.StatusTooManyRequests || refused.Status == http.StatusConflict
		return time.Duration(refused.RetryAfter) * time.Second, busy
	}
	_, refused := errors.AsType[*protocol.Refusal](failure)
	_, unmet := errors.AsType[*resource.Unmet](failure)
	return 0, !refused && !unmet
}

// retire deletes a Delivery that has ended once it has been kept long enough, and until then returns that time.
func (s *Service) retire(ctx context.Context, d *delivery) (time.Time, error) {
	until := d.Status.EndedAt.Add(keptFor)
	if d.Status.Phase == api.DeliveryFailed {
		until = d.Status.EndedAt.Add(keptAfterFailureFor)
	}
	// Its buttons lead to it for as long as they can be pressed.
	if message := d.Spec.Message; message != nil && message.Approval != nil && message.Approval.ExpiresAt.After(until) {
		until = message.Approval.ExpiresAt
	}
	if until.After(time.Now()) {
		if d.Status.Condition(api.ConditionReady).Reason != string(d.Status.Phase) {
			return until, s.save(ctx, d) // the runtime has noted an error there, which is over
		}
		return until, nil
	}
	return time.Time{}, s.resources.DeleteIf(ctx, d.Ref(), func(current resource.Record) bool {
		return current.Observation == d.record.Observation
	})
}
