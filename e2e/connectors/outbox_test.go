package connectors

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/slacktest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/layout"
	"github.com/perchplane/perch/shared/resource"
)

func theOutboxBacksOffAndFails(n tenant) {
	n.connectSlack(`maxAttempts: 2, alerts: [{events: [runFailed], to: COPS}]`)
	attempts := make(chan time.Time, 100)
	n.slack.Front.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		attempts <- time.Now()
		w.Header().Set("Retry-After", "2")
		http.Error(w, "too fast, "+r.Header.Get("Authorization"), http.StatusTooManyRequests)
		return true
	}))
	n.finish("first", "", "it broke")
	name := awaitAll(n, api.Deliveries, "perch/phase=Failed", 1)[0].Metadata.Name
	n.delivery(name, api.DeliveryFailed, "gave up after attempt 2", "429", "too fast, Bearer ***")
	first, second := eventually.Receives(n, attempts, "an attempt"), eventually.Receives(n, attempts, "another")
	equal(n, "the pause is as long as was asked for", second.Sub(first) >= 2*time.Second, true)
	equal(n, "further attempts", len(attempts), 0)

	n.slack.Front.Store(nil)
	n.setKeys("xoxb-revoked")
	n.retry(name)
	equal(n, "the attempts at a refusal", n.delivery(name, api.DeliveryFailed, "invalid_auth").Status.Attempts, 1)

	// The first hangs up without an answer, and holds the second back until it has got through.
	n.setKeys(slacktest.Token)
	release := make(chan struct{})
	n.slack.Front.Store(new(func(http.ResponseWriter, *http.Request) bool {
		n.slack.Front.Store(nil)
		select {
		case <-release:
		case <-n.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}))
	n.retry(name)
	n.retry(name)
	n.finish("second", "", "it broke too")
	awaitAll(n, api.Deliveries, "", 2)
	close(release)
	awaitAll(n, api.Deliveries, "perch/phase=Delivered", 2)
	equal(n, "the alerts", said(n.slack.Messages("COPS")), []string{
		": Run " + n.namespace + "/first has failed: it broke", ": Run " + n.namespace + "/second has failed: it broke too",
	})
	equal(n, "the retries", n.delivery(name, api.DeliveryDelivered).Status.Retries, 2)
}

func deletingAMessageLetsTheNextPass(n tenant) {
	n.connectSlack(`alerts: [{events: [runFailed], to: COPS}]`)
	n.slack.Front.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "3600")
		http.Error(w, "too fast", http.StatusTooManyRequests)
		return true
	}))
	var names []string
	for i := range 5 {
		n.finish(fmt.Sprint("run", i), "", "it broke")
		names = append(names, awaitAll(n, api.Deliveries, "", i+1)[i].Metadata.Name)
	}
	n.delivery(names[0], api.DeliveryPending, "429")
	n.slack.Front.Store(nil)

	// Those behind a gap still wait for the first, so the third is sent only if it overtakes.
	n.delete("Delivery", names[1])
	n.delete("Delivery", names[3])
	n.tamper(api.Deliveries.Ref(n.namespace, names[2]), func(record resource.Record) resource.Record { return record })
	n.awaitAttended(api.Deliveries.Ref(n.namespace, names[2]))
	equal(n, "the alerts while the first is held up", said(n.slack.Messages("COPS")), nil)

	n.delete("Delivery", names[0])
	awaitAll(n, api.Deliveries, "perch/phase=Delivered", 2)
	equal(n, "the alerts", said(n.slack.Messages("COPS")), []string{
		": Run " + n.namespace + "/run2 has failed: it broke", ": Run " + n.namespace + "/run4 has failed: it broke",
	})
}

// awaitAttended returns once the controller of a resource has dealt with every wake-up so far.
func (n tenant) awaitAttended(ref api.Ref) {
	n.Helper()
	eventually.Succeeds(n, func() error {
		key := layout.Task(ref, string(resource.TaskReconcile))
		_, isDue, err := resource.NewStore(n.server.Backend).DueTask(n.Context(), key)
		if isDue {
			return fmt.Errorf("the task of %s is due", ref)
		}
		return err
	})
}

func aSilentReceiverIsGivenUpOn(n tenant) {
	n.connectSlack(`maxAttempts: 1, alerts: [{events: [runFailed], to: COPS}]`)
	n.slack.Front.Store(new(func(http.ResponseWriter, *http.Request) bool {
		<-n.Context().Done()
		return true
	}))
	n.finish("only", "", "it broke")
	name := awaitAll(n, api.Deliveries, "", 1)[0].Metadata.Name
	failed := n.delivery(name, api.DeliveryFailed, "gave up after attempt 1", "deadline exceeded")

	// A month passes.
	failed.Status.EndedAt = failed.Status.EndedAt.AddDate(0, 0, -31)
	n.tamper(failed.Ref(), func(record resource.Record) resource.Record { return record.WithStatus(failed.Status) })
	awaitAll(n, api.Deliveries, "", 0)
}

// tamper changes a resource as no caller can, and wakes its controller.
func (n tenant) tamper(ref api.Ref, change func(resource.Record) resource.Record) {
	n.must(backend.Retry(n.Context(), func() error {
		record, err := resource.NewStore(n.server.Backend).Find(n.Context(), ref)
		if err != nil || !record.Exists() {
			return err
		}
		return n.server.Backend.Core().Write(n.Context(), change(record).Saving(), resource.Wake(ref))
	}))
}

// jam gives a resource a finalizer that no server has, so that its teardown fails.
func (n tenant) jam(ref api.Ref) {
	n.tamper(ref, func(record resource.Record) resource.Record {
		record.Object.Metadata.Finalizers = []string{"test/jammed"}
		return record
	})
}

func alertsAreSent(n tenant) {
	receiver, calls := n.listen()
	n.connect("pager", webhookSpec+`url: %q, alerts: [{events: [runFailed]}]`, receiver)
	hook := n.connectSlack(`approvers: ["*"], alerts: [{events: [runFailed], to: CRUNS, descendants: true},
		{events: [teardownFailed], to: CSTUCK, descendants: true}, {events: [approvalWaiting], to: CASK, descendants: true}]`)
	below := n.in(n.namespace + ".eu")
	below.declare("Session", "stuck", `agent: helper`)
	below.jam(api.Sessions.Ref(below.namespace, "stuck"))
	below.delete("Session", "stuck")
	below.finish("fine", "1", "")
	below.finish("theirs", "", "no <disk>")
	n.awaitText("CRUNS", 0, "Run "+below.namespace+"/theirs has failed: no &lt;disk&gt;")
	n.finish("ours", "", "no memory")
	contains(n, "the webhook", eventually.Receives(n, calls, "the alert").body, `"perch.runFailed"`, `"name":"ours"`)

	tools := below.gate()
	session := n.perch.Session(below.namespace, "s")
	turn, err := session.Send(n.Context(), api.TurnRequest{Agent: "helper", Input: "refund"})
	n.must(err)
	n.slack.Press(hook, "UANY", n.awaitText("CASK", 0, "-n "+below.namespace), "Deny")
	turn, err = session.Wait(n.Context(), turn.ID)
	n.must(err)
	contains(n, "the answer", turn.Output, "a person has denied the call")
	n.awaitText("CASK", 0, "Denied by UANY")
	equal(n, "the calls", tools.Calls("refund"), 0)

	n.awaitText("CSTUCK", 0, "Session "+below.namespace+"/stuck cannot be deleted")
	var types []string
	for _, sent := range awaitAll(n, api.Deliveries, "perch/direction=outbound,perch/phase=Delivered", 6) {
		types = append(types, sent.Spec.Connector+" "+sent.Spec.Message.Type)
	}
	for each, count := range map[string]int{"slack runFailed": 2, "pager runFailed": 1, "slack teardownFailed": 1} {
		equal(n, each, strings.Count(fmt.Sprint(types), each), count)
	}
}
