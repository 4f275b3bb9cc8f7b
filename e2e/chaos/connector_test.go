package chaos

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/perchplane/perch/e2e/chaos/history"
	"github.com/perchplane/perch/internal/keepalive"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

const signingKey = "stand-in-key-of-thirty-two-bytes"

func (w *world) declareConnector() {
	must(w, w.apply(fmt.Sprintf(`
kind: Secret
metadata: {name: inbox, namespace: default}
spec: {data: {key: whsec_%s}}
`, base64.StdEncoding.EncodeToString([]byte(signingKey))), fmt.Sprintf(`
kind: Connector
metadata: {name: inbox, namespace: default}
spec:
  type: webhook
  signingSecret: {secret: inbox}
  url: %q
  routes:
    - name: all
      target: {agent: helper, input: "${{ event.id }}", conversation: &chat "${{ event.payload.chat }}"}
      reply: {to: *chat}
`, w.outside.replyURL)))
}

// post sends the Connector a burst of events of one conversation, some of them twice, and attends their turns.
func (w *world) post(name string, random *rand.Rand) error {
	seen := history.Conversation{Name: name}
	send := func(event *history.Event) error {
		receipt, err := fetch(w, func() (api.Receipt, error) { return w.emit(name, event.ID) })
		if event.Deliveries = append(event.Deliveries, receipt.Delivery); err != nil {
			return fmt.Errorf("post %s: %w", event.ID, err)
		}
		return nil
	}
	for i := range 2 + random.IntN(3) {
		seen.Events = append(seen.Events, history.Event{ID: newInput(name, i, random)})
		if err := send(&seen.Events[i]); err != nil {
			return err
		}
		if random.IntN(3) == 0 {
			if err := send(&seen.Events[random.IntN(i+1)]); err != nil {
				return err
			}
		}
	}
	session := newSession("")
	defer w.note(func(all *history.History) {
		if all.Conversations = append(all.Conversations, seen); session.Name != "" {
			all.Sessions = append(all.Sessions, session)
		}
	})
	for _, event := range seen.Events {
		started, err := w.awaitTurnOf(event.Deliveries[0])
		if err != nil {
			return fmt.Errorf("event %s: %w", event.ID, err)
		}
		turn := api.Turn{ID: started.Turn, Input: event.ID}
		seen.Session, session.Name = started.Session, started.Session
		session.Acknowledged = append(session.Acknowledged, turn)
		if err := w.attend(session, turn, random); err != nil {
			return err
		}
	}
	return nil
}

// emit posts a Standard Webhook once.
func (w *world) emit(chat, id string) (receipt api.Receipt, _ error) {
	body, stamp := fmt.Sprintf(`{"chat": %q}`, chat), strconv.FormatInt(time.Now().Unix(), 10)
	signature := hmac.New(sha256.New, []byte(signingKey))
	signature.Write([]byte(id + "." + stamp + "." + body))
	hook := w.front + "/hooks/" + namespace + "/inbox"
	request, err := http.NewRequestWithContext(w.ctx, http.MethodPost, hook, strings.NewReader(body))
	if err != nil {
		return receipt, err
	}
	request.Header = http.Header{
		"Webhook-Id": {id}, "Webhook-Timestamp": {stamp},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(signature.Sum(nil))},
	}
	response, err := keepalive.Client.Do(request)
	if err != nil {
		return receipt, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return receipt, &api.Problem{Status: response.StatusCode, Detail: "the hook answers " + response.Status}
	}
	err = json.NewDecoder(response.Body).Decode(&receipt)
	return receipt, err
}

func (w *world) awaitTurnOf(name string) (api.DeliveryStatus, error) {
	delivery, err := fetch(w, func() (api.Delivery, error) {
		found, err := client.For(w.perch, api.Deliveries, namespace).Get(w.ctx, name)
		if err == nil && found.Status.Phase == api.DeliveryPending {
			w.think(w.random(name))
			err = errors.New("its Delivery is pending: " + found.Status.Message) // without a status, it is tried again
		}
		return found, err
	})
	if err == nil && delivery.Status.Turn == "" {
		err = fmt.Errorf("its Delivery has started no turn: %+v", delivery.Status)
	}
	return delivery.Status, err
}
