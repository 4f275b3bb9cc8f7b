package client

import "net/url"

// WriteOption changes a Put or a Delete.
type WriteOption func(*writeSettings)

type writeSettings struct {
	dryRun, abandon bool
	uid             string
}

// DryRun makes the server do every check and write nothing.
func DryRun() WriteOption { return func(s *writeSettings) { s.dryRun = true } }

// Abandon makes a Delete forget a resource of a library, such as a KubernetesObject, and leave what it stands for
// where it is. That ends a deletion which can never succeed.
func Abandon() WriteOption { return func(s *writeSettings) { s.abandon = true } }

// IfUID makes a Delete fail with status 404 unless the resource has this uid. The empty uid sets no condition.
func IfUID(uid string) WriteOption { return func(s *writeSettings) { s.uid = uid } }

func (s writeSettings) query() url.Values {
	query := url.Values{}
	if s.dryRun {
		query.Set("dryRun", "true")
	}
	if s.abandon {
		query.Set("abandon", "true")
	}
	if s.uid != "" {
		query.Set("uid", s.uid)
	}
	return query
}

// ListOption narrows a List or a Watch.
type ListOption func(*listSettings)

type listSettings struct{ selector, name string }

// Matching keeps the resources whose labels meet a selector, such as "tier=gold,region in (eu,us)".
// The empty selector keeps all. Of several, each must hold.
func Matching(selector string) ListOption {
	return func(s *listSettings) {
		if s.selector != "" && selector != "" {
			s.selector += ","
		}
		s.selector += selector
	}
}

// Named keeps the resource of this name, which need not exist yet. The empty name keeps all.
func Named(name string) ListOption { return func(s *listSettings) { s.name = name } }

func (s listSettings) query() url.Values {
	query := url.Values{}
	if s.selector != "" {
		query.Set("labelSelector", s.selector)
	}
	return query
}

// SendOption changes a Send, an Ask or a TriggerSchedule.
type SendOption func(*sendSettings)

type sendSettings struct{ idempotencyKey string }

// IdempotencyKey makes every request with this key and the same body one turn, even across restarts of the caller.
func IdempotencyKey(key string) SendOption { return func(s *sendSettings) { s.idempotencyKey = key } }

// EventsOption narrows a session's Events.
type EventsOption func(*eventsSettings)

type eventsSettings struct{ turn string }

// OfTurn streams one turn from its start, even if it has ended, and stops after its last event.
func OfTurn(id string) EventsOption { return func(s *eventsSettings) { s.turn = id } }

func apply[Settings any, Option ~func(*Settings)](options []Option) Settings {
	var settings Settings
	for _, option := range options {
		option(&settings)
	}
	return settings
}
