// Package backend declares the ports through which the core reaches storage,
// queues and compute.
//
// Each port is shaped like the AWS service behind it, limits included, so that
// nothing works on the embedded backend that would fail on AWS. Adapters live
// in the packages aws, embedded and inprocess; backendtest holds the suite they must pass.
package backend

import (
	"errors"
	"fmt"
)

// Backend is one implementation of every port.
type Backend struct {
	Table      Table
	Feed       Feed
	Hints      Hints
	Blobs      Blobs
	Links      Links
	Queue      Queue
	Supervisor Supervisor
	Launcher   Launcher
	Keys       Keys

	// Spread, if above 1, multiplies the shards that this process writes to. Only spread.Over sets it.
	Spread int
}

// Adapters wrap one of these around the service's own error.
var (
	// ErrNotFound means that the item, blob or process does not exist.
	ErrNotFound = errors.New("not found")
	// ErrInvalid means that the call breaks a limit or rule of the port. Repeating it cannot help.
	ErrInvalid = errors.New("invalid call to the backend")
	// ErrCondition means that a write was refused because a condition did not hold.
	// A write that the transport sent twice can meet this against its own first copy.
	ErrCondition = errors.New("the stored state has changed")
	// ErrThrottled means that the service refused the call for its rate. It had no effect.
	ErrThrottled = errors.New("the backend is throttling")
	// ErrContended means that a write met another transaction on the same item. It had no effect.
	ErrContended = errors.New("another transaction holds the item")
	// ErrUnavailable means that the call failed on the way. A write may or may not have happened.
	ErrUnavailable = errors.New("the backend is unavailable")
)

// Invalidf returns an error that wraps ErrInvalid.
func Invalidf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, fmt.Errorf(format, args...))
}
