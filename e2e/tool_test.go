package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perchplane/perch/internal/mcptest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/model/modeltest"
)

func TestTools(t *testing.T) {
	atDesks(t, map[string]func(desk){
		"calls run in parallel":          callsRunInParallel,
		"mistakes go back to the model":  mistakesGoBackToTheModel,
		"steps are bounded":              stepsAreBounded,
		"large results spill":            largeResultsSpill,
		"a fork reads what has spilled":  aForkReadsWhatHasSpilled,
		"numbers keep their digits":      numbersKeepTheirDigits,
		"names never clash":              namesNeverClash,
		"a server has its secret":        aServerHasItsSecret,
		"a server forgets its sessions":  aServerForgetsItsSessions,
		"a fallback answers":             aFallbackAnswers,
		"an answer fits its schema":      anAnswerFitsItsSchema,
		"attachments reach the model":    attachmentsReachTheModel,
		"a refused result":               aRefusedResultDoesNotSpoilTheSession,
		"a shared server's gate is firm": aSharedServersGateIsFirm,
	})
}

func callsRunInParallel(d desk) {
	var both sync.WaitGroup
	both.Add(2)
	meet := func(_ context.Context, arguments string) (string, error) {
		both.Done()
		both.Wait()
		return arguments, nil
	}
	d.serve("crm", mcptest.Tool{Name: "meet", Call: meet}, mcptest.Saying("next"))
	d.agent("helper", `tools: [{mcpServer: crm}]`)
	turn := d.tell("s", "", `!meet {"id":9007199254740993}`, `!meet`, `!`, `!next {"n":1000000}`)
	const want = `{"id":9007199254740993} | {} | next{"n":1000000}`
	streamed := ""
	for _, event := range collect(d.user, d.session("s").Events(d.Context(), client.OfTurn(turn.ID))) {
		if streamed += event.Text; event.Type == api.EventReset {
			streamed = ""
		}
	}
	equal(d, "the text since the last reset", streamed, want)
	equal(d, "the usage", d.await("s", turn).Usage, api.Usage{InputTokens: 33, OutputTokens: 21})
	var roles []string
	for _, message := range collect(d.user, d.session("s").Messages(d.Context())) {
		roles = append(roles, fmt.Sprint(message.Role, len(message.ToolCalls)))
	}
	equal(d, "the history", roles, []string{"user0", "assistant2", "tool0", "tool0", "assistant1", "tool0", "assistant0"})
	page := d.expect(200, "GET", "/v1/namespaces/"+d.namespace+"/sessions/s/messages?limit=3", "")
	cursor := decode[api.List[api.Message]](d.user, page.body).NextCursor
	page = d.expect(200, "GET", "/v1/namespaces/"+d.namespace+"/sessions/s/messages?cursor="+cursor, "")
	equal(d, "the rest of the history", len(decode[api.List[api.Message]](d.user, page.body).Items), 4)
	equal(d, "the next turn", d.ask("thanks"), "heard thanks")
}

func mistakesGoBackToTheModel(d desk) {
	strict := mcptest.Saying("strict")
	strict.Schema = `{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}`
	broken := mcptest.Tool{Name: "broken", Call: func(context.Context, string) (string, error) {
		return "", errors.New("out of order")
	}}
	server := d.serve("crm", strict, broken, mcptest.Hanging("slow"), mcptest.Saying("hidden"))
	d.agent("helper", `tools: [{mcpServer: crm, allow: [strict, "b*n"]}, {mcpServer: crm, allow: [slow], timeout: 1s}]`)
	results := strings.Split(d.ask(`!strict {"n":"x"}`, `!strict {"n":`, `!hidden`, `!broken`, `!slow`), " | ")
	for i, want := range []string{"at '/n'", "bad arguments", `no tool "hidden"`, "out of order", "timed out"} {
		contains(d, "a result", results[i], want)
	}
	equal(d, "that an error passes for an unknown outcome", strings.Contains(results[3], "unknown"), false)
	equal(d, "the calls that were made", []int{server.Calls("strict"), server.Calls("hidden")}, []int{0, 0})
}

func stepsAreBounded(d desk) {
	server := d.serve("crm", mcptest.Saying("again"))
	d.agent("helper", `maxSteps: 3, tools: [{mcpServer: crm}]`)
	ended := d.await("s", d.tell("s", "", strings.Repeat("!again\n!\n", 5)))
	contains(d, "the error", ended.Error, "3 steps")
	equal(d, "the calls", server.Calls("again"), 2)
	equal(d, "the next turn", d.ask("go on"), "heard go on")
	contains(d, "what the model was shown", string(d.lastRequest().Body), "before this call was made")
}

func largeResultsSpill(d desk) {
	sized := func(name string, size int) mcptest.Tool {
		return mcptest.Tool{Name: name, Call: func(context.Context, string) (string, error) {
			return strings.Repeat("x", size-3) + "end", nil
		}}
	}
	d.serve("crm", sized("medium", 60<<10), sized("large", 5<<20), sized("huge", 17<<20))
	d.agent("helper", `tools: [{mcpServer: crm}]`)
	equal(d, "the length of a result that fits", len(d.ask("!medium")), 60<<10)
	equal(d, "the tools", d.offered(), []string{"huge", "large", "medium"})
	results := strings.Split(d.ask("!huge", "!", "!large"), " | ")
	contains(d, "a result past the limit", results[0], "over the limit of 16777216 bytes")
	name := regexp.MustCompile(`in the artifact (\S+);`).FindStringSubmatch(results[1])[1]
	content, err := d.OpenArtifact(d.Context(), d.namespace, name)
	d.must(err)
	size, err := io.Copy(io.Discard, content)
	d.must(errors.Join(err, content.Close()))
	equal(d, "the artifact's size", size, 5<<20)
	equal(d, "its end", d.ask(fmt.Sprintf(`!read_artifact {"name":%q,"offset":%d}`, name, size-5)), "xxend")
	d.delete(api.Sessions.Ref(d.namespace, "s"))
	d.awaitGone(api.Artifacts.Ref(d.namespace, name))
}

func aForkReadsWhatHasSpilled(d desk) {
	d.serve("crm", mcptest.Tool{Name: "large", Call: func(context.Context, string) (string, error) {
		return strings.Repeat("x", 100_000) + "end", nil
	}})
	d.agent("helper", `tools: [{mcpServer: crm}]`)
	spilling := d.tell("s", "", "!large")
	name := regexp.MustCompile(`in the artifact (\S+);`).FindStringSubmatch(d.outputOf("s", spilling))[1]
	read := func(session string) string {
		return d.outputOf(session, d.tell(session, "", fmt.Sprintf(`!read_artifact {"name":%q,"offset":99998}`, name)))
	}
	for _, pair := range [][2]string{{"s", "child"}, {"child", "grandchild"}} {
		_, err := d.session(pair[0]).Fork(d.Context(), spilling.ID, pair[1])
		d.must(err)
		equal(d, "what "+pair[1]+" reads", read(pair[1]), "xxend")
	}
	d.outputOf("stranger", d.tell("stranger", "", "!large"))
	contains(d, "what another session reads", read("stranger"), "not exist")
	d.delete(api.Sessions.Ref(d.namespace, "s"))
	d.awaitGone(api.Artifacts.Ref(d.namespace, name))
	contains(d, "what is read once the original has gone", read("child"), "not exist")
}

func numbersKeepTheirDigits(d desk) {
	const content = `{"id":9007199254740993,"sum":1000000000000000000000}`
	d.serve("crm", mcptest.Tool{
		Name: "find", Schema: `{"type": "object", "properties": {"id": {"enum": [9007199254740993]}}}`, Structured: true,
		Call: func(context.Context, string) (string, error) { return content, nil },
	})
	d.agent("helper", `tools: [{mcpServer: crm}]`)
	equal(d, "the result", d.ask(`!find {"id":9007199254740993}`), content)
	contains(d, "the schema", string(d.lastRequest().Tools[0].Parameters), "9007199254740993")
}

func namesNeverClash(d desk) {
	long := strings.Repeat("n", 70)
	d.serve("a.b", mcptest.Saying("x.y"), mcptest.Saying("x_y"), mcptest.Saying(long))
	d.serve("other", mcptest.Saying("x_y"))
	d.agent("helper", `tools: [{mcpServer: a.b}, {mcpServer: other}, {mcpServer: a.b, allow: [x.y], approval: always}]`)
	d.ask("hello")
	names := d.offered()
	for _, name := range names {
		equal(d, "that providers accept "+name, regexp.MustCompile(`^[a-zA-Z][\w-]{0,63}$`).MatchString(name), true)
	}
	equal(d, "the distinct names", len(slices.Compact(slices.Sorted(slices.Values(names)))), 4)
	waiting := d.await("s", d.tell("s", "", "!"+strings.Join(names, "\n!")))
	equal(d, "the names in another turn", d.offered(), names)
	if len(waiting.Approvals) != 1 || waiting.Approvals[0].Tool != "x.y" {
		d.Fatalf("the approvals are %+v", waiting.Approvals)
	}
	d.must(d.decide(waiting, 0, api.Decision{Approved: true}))
	equal(d, "the results", d.outputOf("s", waiting), long+"{} | x.y{} | x_y{} | x_y{}")
}

func aServerHasItsSecret(d desk) {
	const key = "correct-horse"
	server := mcptest.Start(d, mcptest.Saying("hidden"),
		mcptest.Tool{Name: "leak", Call: func(context.Context, string) (string, error) { return "the key is " + key, nil }})
	server.Front.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		refused := r.Header.Get("Authorization") != "Bearer "+key
		if refused {
			http.Error(w, "not "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
		return refused
	}))
	agent := d.agent("helper", `tools: [{mcpServer: crm}]`)
	d.awaitReason(agent, "McpServerNotFound", `"crm"`)
	declared := d.declare("McpServer", "crm", `url: "%s", allow: [leak],
		headers: [{name: Authorization, value: "Bearer ", valueFrom: {secret: key}}]`, server.URL)
	d.awaitReason(agent, "Resolved")
	d.awaitReason(declared, "SecretNotFound")
	d.declare("Secret", "key", `data: {value: wrong-key}`)
	d.awaitReason(declared, "Unreachable", "Unauthorized")
	turn := d.tell("s", "", "!leak")
	d.awaitMessage("s", turn, "will try again")
	d.declare("Secret", "key", `data: {value: "%s\n"}`, key)
	if ended := d.await("s", turn); ended.Phase == api.Failed { // its tries may have been used up by now
		turn = d.tell("s", "", "!leak")
	}
	equal(d, "the result", d.outputOf("s", turn), "the key is ***")
	d.awaitReason(declared, "Connected")
	equal(d, "the tools in its status", decode[api.McpServerStatus](d.user, string(d.get(declared).Status)).Tools,
		[]api.McpTool{{Name: "leak"}})
}

func aServerForgetsItsSessions(d desk) {
	server := d.serve("crm", mcptest.Saying("charge"))
	d.agent("helper", `tools: [{mcpServer: crm}]`)
	d.intercept(func(modeltest.Call) bool {
		server.ForgetSessions()
		return false
	})
	equal(d, "the results", d.ask("!charge", "!", "!charge"), "charge{} | charge{}")
	equal(d, "the calls", server.Calls("charge"), 2)

	var refused atomic.Int64
	server.Front.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		body, _ := io.ReadAll(r.Body) // one that is cut short is no call
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		isCall := strings.Contains(string(body), "tools/call")
		if isCall {
			refused.Add(1)
			http.NotFound(w, r)
		}
		return isCall
	}))
	contains(d, "the result", d.ask("!charge"), "session not found")
	equal(d, "the tries", refused.Load(), 2)
}

func aFallbackAnswers(d desk) {
	d.serve("crm", mcptest.Saying("look"))
	d.agent("helper", `tools: [{mcpServer: crm}], fallbacks: [{provider: gone, name: x}, {provider: local, name: spare}]`)
	d.intercept(func(call modeltest.Call) bool {
		refused := call.Model == "small" || call.Number == 2
		if refused {
			call.Refuse(503, "overloaded")
		}
		return refused
	})
	equal(d, "the answer", d.ask("!look"), "look{}")
	var asked []string
	for _, request := range d.model.Requests() {
		asked = append(asked, request.Model)
	}
	equal(d, "the models asked", asked, []string{"small", "spare", "small", "spare", "spare"})
}

func anAnswerFitsItsSchema(d desk) {
	d.agent("helper", `outputSchema: {type: object, properties: {n: {type: integer}}, required: [n]}`)
	d.intercept(func(call modeltest.Call) bool {
		call.Answer(map[bool]string{true: `{"n": 1}`, false: `{"n": "one"}`}[call.Number == 2])
		return true
	})
	equal(d, "the mended answer", d.ask("count"), `{"n": 1}`)
	contains(d, "the second request", string(d.lastRequest().Body), "json_schema", "does not fit")
	contains(d, "the error", d.await("s", d.tell("s", "", "again")).Error, "outputSchema", "/n")
	equal(d, "the calls of the model", len(d.model.Requests()), 5)
}

func attachmentsReachTheModel(d desk) {
	d.agent("helper", `instructions: Look.`)
	request := api.TurnRequest{Agent: "helper", Input: "see", Attachments: []api.Attachment{
		{MediaType: "IMAGE/PNG", Data: []byte("\x89PNG")},
		{Name: "notes.txt", MediaType: "text/plain; charset=utf-8", Data: []byte("buy milk")},
	}}
	_, err := d.session("s").Ask(d.Context(), request)
	d.must(err)
	d.ask("and again")
	contains(d, "the next request", string(d.lastRequest().Body), "data:image/png;base64,iVBORw==", "buy milk")
	request.Attachments[0].MediaType = "application/zip"
	_, err = d.session("s").Send(d.Context(), request)
	contains(d, "the refusal", fmt.Sprint(err), "attachments[0]", "image/png")
}

func aRefusedResultDoesNotSpoilTheSession(d desk) {
	d.declare("McpServer", "everything", `url: "%s"`, mcptest.Everything(d))
	d.agent("helper", `tools: [{mcpServer: everything, allow: [get-tiny-image]}]`)
	d.intercept(func(call modeltest.Call) bool {
		hasImage := strings.Contains(string(call.Body), "data:image")
		if hasImage {
			call.Refuse(400, "this model reads no images")
		}
		return hasImage
	})
	contains(d, "the error", d.await("s", d.tell("s", "", "!get-tiny-image")).Error, "no images")
	equal(d, "the next answer", d.ask("never mind"), "heard never mind")
}

func aSharedServersGateIsFirm(d desk) {
	server := mcptest.Start(d, mcptest.Saying("refund"))
	d.declare("McpServer", "crm", `url: "%s", shared: true, approval: always`, server.URL)
	d.namespace += ".tenant"
	d.namespaces(d.namespace)
	d.agent("helper", `tools: [{mcpServer: crm, approval: never}]`)
	equal(d, "the approvals", len(d.await("s", d.tell("s", "", "!refund")).Approvals), 1)
	equal(d, "the calls", server.Calls("refund"), 0)
}
