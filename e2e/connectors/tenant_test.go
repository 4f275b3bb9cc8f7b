package connectors

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/internal/slacktest"
	"github.com/perchplane/perch/internal/wire"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/manifest"
)

func TestConnectors(t *testing.T) {
	t.Parallel()
	cases := map[string]func(tenant){
		"ten copies start one run":    tenCopiesStartOneRun,
		"a result is posted":          aWorkflowsResultIsPosted,
		"the bytes as sent":           theBytesAsSentAreVerified,
		"a comment is answered":       aCommentIsAnswered,
		"a webhook is answered":       aWebhookIsAnswered,
		"a thread is a session":       aThreadIsASession,
		"buttons decide":              buttonsDecide,
		"the outbox":                  theOutboxBacksOffAndFails,
		"deleting lets the next pass": deletingAMessageLetsTheNextPass,
		"failed events are retried":   failedEventsAreRetried,
		"a silent receiver":           aSilentReceiverIsGivenUpOn,
		"alerts":                      alertsAreSent,
		"routes are published":        routesArePublished,
		"a limit holds an event back": aLimitHoldsAnEventBack,
		"a turn is cut short":         aTurnThatIsCutShortIsToldOf,
	}
	planetest.OnEachBackend(t, func(t *testing.T, server *planetest.Server) {
		var running sync.WaitGroup
		slots := make(chan struct{}, 3)
		for name, test := range cases {
			running.Go(func() {
				slots <- struct{}{}
				defer func() { <-slots }()
				t.Run(name, func(t *testing.T) { test(newTenant(t, server)) })
			})
		}
		running.Wait()
		for _, secret := range []string{slacktest.SigningSecret, slacktest.Token, githubSecret, githubToken, webhookKey} {
			equal(t, "a secret is in the log", strings.Contains(server.Logs(), secret), false)
		}
	})
}

// tenant is a namespace with the Secret keys, and a Slack of its own.
type tenant struct {
	*testing.T
	server    *planetest.Server
	perch     *client.Client
	namespace string
	slack     *slacktest.Server
}

var tenants atomic.Int64

func newTenant(t *testing.T, server *planetest.Server) tenant {
	n := tenant{T: t, slack: slacktest.Start(t)}.on(server).in(fmt.Sprint("tenant", tenants.Add(1)))
	n.setKeys(slacktest.Token)
	return n
}

func (n tenant) on(server *planetest.Server) tenant {
	var err error
	n.server = server
	n.perch, err = client.New(server.URL, server.Token, client.WithRetryFor(eventually.Patience))
	n.must(err)
	return n
}

func (n tenant) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func contains(t testing.TB, what, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%s is %.800q, which lacks %q", what, got, want)
		}
	}
}

func (n tenant) objects(kindName string) client.Collection[json.RawMessage, json.RawMessage] {
	untyped := api.Kind[json.RawMessage, json.RawMessage]{Name: kindName, Plural: kind.Named(kindName).Plural}
	return client.For(n.perch, untyped, n.namespace)
}

// declare puts a resource whose spec is a YAML flow mapping without its braces.
func (n tenant) declare(kindName, name, spec string, values ...any) {
	n.Helper()
	text := fmt.Sprintf("{apiVersion: perch/v1, kind: %s, metadata: {name: %s}, spec: {%s}}",
		kindName, name, strings.Join(strings.Fields(fmt.Sprintf(spec, values...)), " "))
	read, err := manifest.Read("test", strings.NewReader(text))
	n.must(err)
	_, _, err = n.objects(kindName).Put(n.Context(), read[0].Object)
	n.must(err)
}

// in creates a namespace, and returns the tenant as it is there.
func (n tenant) in(namespace string) tenant {
	n.Helper()
	_, _, err := client.For(n.perch, api.Namespaces, "").Put(n.Context(),
		api.Namespace{Metadata: api.Metadata{Name: namespace}})
	n.must(err)
	n.namespace = namespace
	return n
}

func (n tenant) delete(kindName, name string) {
	n.Helper()
	_, err := n.objects(kindName).Delete(n.Context(), name)
	n.must(err)
}

func (n tenant) setKeys(slackToken string) {
	n.Helper()
	n.declare("Secret", "keys", `data: {slack: %q, bot: %q, github: %q, pat: %q, webhook: "whsec_%s"}`,
		slacktest.SigningSecret+"\n", slackToken, githubSecret, githubToken, webhookKey)
}

// connect declares a Connector, and returns its URL once it has one.
func (n tenant) connect(name, spec string, values ...any) string {
	n.Helper()
	n.declare("Connector", name, spec, values...)
	return n.connector(name, "").Status.URL
}

func (n tenant) connectSlack(fields string) string {
	n.Helper()
	return n.connect("slack", `type: slack, signingSecret: {secret: keys, key: slack}, token: {secret: keys, key: bot},
		baseURL: %q, %s`, n.slack.URL, fields)
}

// connector returns one once its spec has been observed, with that reason unless it is empty.
func (n tenant) connector(name, reason string) (found api.Connector) {
	n.Helper()
	eventually.Succeeds(n, func() (err error) {
		found, err = client.For(n.perch, api.Connectors, n.namespace).Get(n.Context(), name)
		ready := found.Status.Condition(api.ConditionReady)
		observed := found.Status.ObservedGeneration == found.Metadata.Generation
		if err == nil && (!observed || reason != "" && ready.Reason != reason) {
			err = fmt.Errorf("its status is %+v", found.Status)
		}
		return err
	})
	return found
}

// echo declares the Agent helper, which repeats what it is told unless a rule matches.
func (n tenant) echo(rules, fields string) {
	n.Helper()
	n.declare("ModelProvider", "scripted", `type: scripted, script: [%s]`, rules)
	n.declare("Agent", "helper", `model: {provider: scripted, name: any}, %s`, fields)
}

func list[Spec, Status any](n tenant, of api.Kind[Spec, Status], selector string) (all []api.Resource[Spec, Status]) {
	n.Helper()
	for each, err := range client.For(n.perch, of, n.namespace).List(n.Context(), client.Matching(selector)) {
		n.must(err)
		all = append(all, each)
	}
	return all
}

// awaitAll returns the resources that a selector matches, oldest first for Deliveries, once there are exactly so many.
func awaitAll[Spec, Status any](
	n tenant, of api.Kind[Spec, Status], selector string, count int,
) (all []api.Resource[Spec, Status]) {
	n.Helper()
	eventually.Succeeds(n, func() error {
		if all = list(n, of, selector); len(all) != count {
			return fmt.Errorf("%d %s match %q, want %d, of %+v", len(all), of.Plural, selector, count, list(n, of, ""))
		}
		return nil
	})
	return all
}

// delivery returns one once it is in a phase, and its message has some words.
func (n tenant) delivery(name string, phase api.DeliveryPhase, words ...string) (found api.Delivery) {
	n.Helper()
	eventually.Succeeds(n, func() (err error) {
		found, err = client.For(n.perch, api.Deliveries, n.namespace).Get(n.Context(), name)
		lacking := func(word string) bool { return !strings.Contains(found.Status.Message, word) }
		if err == nil && (found.Status.Phase != phase || slices.ContainsFunc(words, lacking)) {
			err = fmt.Errorf("its status is %+v, want %s with %q", found.Status, phase, words)
		}
		return err
	})
	return found
}

func (n tenant) retry(name string) {
	n.Helper()
	_, err := n.perch.RetryDelivery(n.Context(), n.namespace, name)
	n.must(err)
}

// finish plays the process of the pipeline build, and ends its run. An empty failure is a success.
func (n tenant) finish(run, result, failure string) {
	n.Helper()
	var claimed wire.Claimed
	terms := wire.Terms{Claimant: "test", Lease: api.Duration(time.Minute), AbandonAfter: api.Duration(time.Minute)}
	n.must(n.perch.Call(n.Context(), http.MethodPost, wire.Claim(n.namespace, run).Path,
		wire.ClaimRequest{Terms: terms, Pipeline: "build"}, &claimed))
	driver, err := client.New(n.server.URL, claimed.Token)
	n.must(err)
	end := wire.FinishRequest{Phase: api.Succeeded, Result: json.RawMessage(result)}
	if failure != "" {
		end = wire.FinishRequest{Phase: api.Failed, Error: failure}
	}
	// A finish that got through in spite of an error is repeated, and then finds the run ended.
	err = driver.Call(n.Context(), http.MethodPost, wire.Finish.Path, end, new(api.Run))
	if client.StatusOf(err) != wire.StatusRevoked {
		n.must(err)
	}
}
