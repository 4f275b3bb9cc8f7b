package localstack

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/perchplane/perch/internal/keepalive"
	"github.com/perchplane/perch/localstack/internal/cfn"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/model/modeltest"
)

// A plain turn is the fourth of its session, sent with an API key and watched to its end by one viewer.
// It has an input of 200 bytes, and an answer of 1,000 that comes in 50 pieces.
const (
	plainDuration = 10 * time.Second
	plainPieces   = 50
	earlierTurns  = 3
	plainRequests = 2
	// plainTransitions are the start, the one task and the end.
	plainTransitions = 3
)

// usage is calls, and the units of DynamoDB that they take.
type usage struct{ calls, reads, writes float64 }

func (u usage) plus(times float64, more usage) usage {
	return usage{u.calls + times*more.calls, u.reads + times*more.reads, u.writes + times*more.writes}
}

// allowance is what a turn takes of one kind of call.
type allowance struct {
	usage
	// every, unless zero, is the pace at which it is repeated while the turn lasts.
	every time.Duration
	// remembered says that a process which has made the call lately does without.
	remembered bool
}

func (a allowance) most(lasting time.Duration) usage {
	if a.every == 0 {
		return a.usage
	}
	return a.plus(float64(lasting/a.every)/a.calls, a.usage)
}

func reading(calls, units float64) usage { return usage{calls: calls, reads: units} }
func writing(units float64) usage        { return usage{calls: 1, writes: units} }

// plainTurn is by caller, operation and the kind of the first item. docs/aws.md has its sums.
var plainTurn = map[string]allowance{
	"gateway dynamodb:GetItem APIKey":         {usage: reading(2, 2)},
	"gateway dynamodb:GetItem Session":        {usage: reading(2, 2)},
	"gateway dynamodb:GetItem head":           {usage: reading(2, 2)},
	"gateway dynamodb:GetItem key":            {usage: reading(1, 1)},
	"gateway dynamodb:GetItem Agent":          {usage: reading(1, 1)},
	"gateway dynamodb:Query UsagePolicy":      {usage: reading(2, 2)},
	"gateway dynamodb:Query due":              {usage: reading(1, 0.5), remembered: true},
	"gateway dynamodb:Query Worker":           {usage: reading(3, 3), remembered: true},
	"gateway dynamodb:TransactWriteItems key": {usage: writing(10)},
	"gateway states:StartExecution":           {usage: usage{calls: 1}},
	"gateway dynamodb:GetItem turn":           {usage: reading(2, 2), every: 250 * time.Millisecond},
	"gateway dynamodb:Query live":             {usage: reading(1, 1), every: 250 * time.Millisecond},

	"machine sqs:SendMessage": {usage: usage{calls: 1}},

	"worker sqs:ReceiveMessage":                  {usage: usage{calls: 1}, every: 20 * time.Second},
	"worker sqs:ChangeMessageVisibility":         {usage: usage{calls: 1}},
	"worker states:SendTaskHeartbeat":            {usage: usage{calls: 1}},
	"worker dynamodb:GetItem work":               {usage: reading(2, 2), every: 500 * time.Millisecond},
	"worker dynamodb:GetItem turn":               {usage: reading(2, 2)},
	"worker dynamodb:TransactWriteItems turn":    {usage: writing(6)},
	"worker dynamodb:Query UsagePolicy":          {usage: reading(2, 2)},
	"worker dynamodb:BatchGetItem Agent":         {usage: reading(1, 1)},
	"worker dynamodb:BatchGetItem ModelProvider": {usage: reading(1, 2)},
	"worker dynamodb:GetItem head":               {usage: reading(2, 2)},
	"worker dynamodb:Query ses":                  {usage: reading(1, 2)},
	"worker dynamodb:PutItem live":               {usage: writing(1), every: 500 * time.Millisecond},
	"worker dynamodb:Query work":                 {usage: reading(1, 1)},
	"worker dynamodb:TransactWriteItems work":    {usage: writing(12)},
	"worker states:SendTaskSuccess":              {usage: usage{calls: 1}},
	"worker sqs:DeleteMessage":                   {usage: usage{calls: 1}},
}

// Prices are those of us-east-1, in dollars for a million.
const (
	priceOfReads       = 0.125
	priceOfWrites      = 0.625
	priceOfTransitions = 25
	priceOfFairQueue   = 0.5
	priceOfAPIRequests = 3.5 + 0.2 // API Gateway's and Lambda's
	priceOfGBSeconds   = 13.3334
	// uncounted is what docs/aws.md assumes for a worker's month and for logs, storage, traffic and the sweep.
	uncounted = 18 + 6
	// overhead is what it assumes that accepting, dispatching and committing add to the model's time.
	overhead = 500 * time.Millisecond
)

func TestAPlainTurnCostsUnder200DollarsAMillion(t *testing.T) {
	s := newScenario(t, Options{ManualSweep: true, Edit: withoutRenewals, meter: new(meter)})
	var pace atomic.Int64
	s.deployAgent(func(call modeltest.Call) {
		for range plainPieces {
			call.Say("nineteen characters ")
			time.Sleep(time.Duration(pace.Load()))
		}
		call.Answer()
	})
	key, err := s.admin.CreateAPIKey(t.Context(), "acme.eu", api.APIKeyRequest{Name: "app", Role: api.Operator})
	check(t, err, nil)
	var requests countingTransport
	caller, err := client.New(s.URL, key.Token, client.WithHTTPClient(&http.Client{Transport: &requests}))
	check(t, err, nil)

	// On a machine that stalls, a call times out and is made again. A change to Perch shows in every try.
	var differences []string
	for try := range 3 {
		session := caller.Session("acme.eu", fmt.Sprint("session-", try))
		pace.Store(0)
		for range earlierTurns {
			s.watchPlainTurn(session)
		}
		pace.Store(int64(plainDuration / plainPieces))
		requests.Store(0)
		before, began := len(s.meter.since(0)), time.Now()
		turn := s.watchPlainTurn(session)
		differences = compare(tally(s.meter.since(before)), time.Since(began))
		if made := requests.Load(); made != plainRequests {
			differences = append(differences, fmt.Sprintf("%d requests, want %d", made, plainRequests))
		}
		if len(differences) == 0 {
			s.wantHistory(turn.Execution, succeeded)
			break
		}
	}
	if len(differences) > 0 {
		t.Errorf("a plain turn has changed; mend that, or plainTurn and docs/aws.md:\n%s", strings.Join(differences, "\n"))
	}
	if dollars := s.pricePlainTurn(); dollars >= 200 {
		t.Errorf("a million plain turns cost $%.0f", dollars)
	}
}

// withoutRenewals gives the count what a turn has with the default lease: no renewal. Here it may take far longer.
func withoutRenewals(template string) string {
	template = setting(stack.EnvLeaseSeconds, "900")(template)
	return regexp.MustCompile(`(HeartbeatSeconds\\":)\d+`).ReplaceAllString(template, "${1}1200")
}

type countingTransport struct{ atomic.Int64 }

func (c *countingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	c.Add(1)
	return keepalive.Client.Transport.RoundTrip(request)
}

// watchPlainTurn returns once the worker has made its last call for the turn.
func (s scenario) watchPlainTurn(session client.Session) api.Turn {
	s.t.Helper()
	before := len(s.meter.since(0))
	turn, err := session.Send(s.t.Context(), api.TurnRequest{Agent: "support", Input: strings.Repeat("why? ", 40)})
	check(s.t, err, nil)
	for event, err := range session.Events(s.t.Context(), client.OfTurn(turn.ID)) {
		if check(s.t, err, nil); event.Type == api.EventTurn {
			turn = event.Turn
		}
	}
	if turn.Phase != api.Succeeded || len(turn.Output) != 1000 {
		s.t.Fatalf("the turn ended as %+v", turn)
	}
	s.await("the deletion of the offer", func() bool {
		return tally(s.meter.since(before))["worker sqs:DeleteMessage"].calls > 0
	})
	return turn
}

var callerOfRole = regexp.MustCompile(`Gateway|Worker|Machine`)

// tally sums up the calls that have to do with turns.
func tally(calls []meteredCall) map[string]usage {
	sums := map[string]usage{}
	for _, call := range calls {
		caller, item := strings.ToLower(callerOfRole.FindString(call.role)), kindOfItem(call)
		startsUp := item == "format" || item == "Namespace" && call.Sort != "acme" && call.Sort != "acme.eu"
		reportsItself := caller == "worker" && strings.Contains(call.Partition, api.SystemNamespace)
		// The other functions only look after the Worker: a turn that set them a task would show in its writes.
		if caller == "" || startsUp || reportsItself {
			continue
		}
		name := strings.TrimSpace(fmt.Sprintf("%s %s:%s %s", caller, call.service, call.operation, item))
		sums[name] = sums[name].plus(1, usage{1, call.Reads, call.Writes})
	}
	return sums
}

func kindOfItem(call meteredCall) string {
	parts := strings.Split(call.Partition, "#")
	switch sort, _, _ := strings.Cut(call.Sort, "#"); {
	case parts[0] == "res":
		return parts[2]
	case parts[0] == "ses" && sort != "":
		return sort
	default:
		return parts[0]
	}
}

func compare(counted map[string]usage, lasting time.Duration) (differences []string) {
	for name := range plainTurn {
		counted[name] = counted[name].plus(0, usage{})
	}
	for _, name := range slices.Sorted(maps.Keys(counted)) {
		got, least, most := counted[name], plainTurn[name].usage, plainTurn[name].most(lasting)
		if plainTurn[name].remembered {
			least = usage{}
		}
		if !least.isWithin(got) || !got.isWithin(most) {
			differences = append(differences, fmt.Sprintf("%s: %+v, want from %+v to %+v", name, got, least, most))
		}
	}
	return differences
}

func (u usage) isWithin(limit usage) bool {
	const rounding = 1e-6
	return max(u.calls-limit.calls, u.reads-limit.reads, u.writes-limit.writes) < rounding
}

// pricePlainTurn returns the dollars for a million turns that each take all that they are allowed.
func (s scenario) pricePlainTurn() (total float64) {
	byService := map[string]usage{}
	for name, allowed := range plainTurn {
		service, _, _ := strings.Cut(strings.Fields(name)[1], ":")
		byService[service] = byService[service].plus(1, allowed.most(plainDuration+overhead))
	}
	var gigabytes float64
	check(s.t, cfn.Each(s.template, "AWS::Lambda::Function", func(id string, p struct{ MemorySize float64 }) error {
		if strings.Contains(id, "Gateway") {
			gigabytes = p.MemorySize / 1024
		}
		return nil
	}), nil)
	if gigabytes == 0 {
		s.t.Fatal("the template has no gateway function")
	}
	for _, charge := range []struct {
		what         string
		count, price float64
	}{
		{"transitions", plainTransitions, priceOfTransitions},
		{"write units", byService["dynamodb"].writes, priceOfWrites},
		{"read units", byService["dynamodb"].reads, priceOfReads},
		{"GB-seconds", gigabytes * (plainDuration + overhead).Seconds(), priceOfGBSeconds},
		{"requests", plainRequests, priceOfAPIRequests},
		{"calls of SQS", byService["sqs"].calls, priceOfFairQueue},
		{"assumed", 1, uncounted},
	} {
		total += charge.count * charge.price
		s.t.Logf("%6.1f %-12s $%5.1f", charge.count, charge.what, charge.count*charge.price)
	}
	s.t.Logf("$%.1f a million turns, each with %.0f calls of DynamoDB", total, byService["dynamodb"].calls)
	return total
}
