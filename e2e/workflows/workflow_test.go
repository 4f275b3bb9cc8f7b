package workflows

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/mcptest"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

func TestWorkflows(t *testing.T) {
	t.Parallel()
	planetest.OnEachBackend(t, func(t *testing.T, server *planetest.Server) {
		for name, test := range map[string]func(user){
			"triage": triage, "starts": starts, "requests": requests, "failures": failures, "retry": retryARun,
			"children": childRuns, "tools": tools, "large": large, "items": items, "agents": agentsStartWorkflows,
			"nothing":  aValueIsNull,
			"complete": completes, "random": randomGraphs, "kept": aChildThatEndsWhileARunFailsIsKept,
		} {
			t.Run(name, func(t *testing.T) { test(newUser(t, server.URL, server.Token, name)) })
		}
	})
}

func (u user) scriptedAgent(script, more string) {
	u.declare("ModelProvider", "script", "type: scripted, script: ["+script+"]")
	u.declare("Agent", "helper", "model: {provider: script, name: any}, "+more)
}

func completes(u user) {
	u.declare("Workflow", "double", `steps: [{id: twice, value: "${{ params.n * 2 }}"}], result: "${{ steps.twice }}"`)
	spec := api.RunSpec{Workflow: "double", Params: []byte(`{"n": 21}`)}
	for range 2 {
		ended, err := u.run("once").Complete(u.Context(), spec)
		if err != nil || string(ended.Status.Result) != "42" {
			u.Errorf("got %+v, %v; want the result 42", ended.Status, err)
		}
	}
	spec.Params = []byte(`{"n": 1}`)
	if _, err := u.run("once").Complete(u.Context(), spec); client.StatusOf(err) != http.StatusConflict {
		u.Errorf("with other params: got %v, want a conflict", err)
	}
}

func aValueIsNull(u user) {
	// Beside another action, null still means that there is no value.
	u.start("nothing", `steps: [{id: none, value: null}, {id: each, forEach: [1, 2], value: null},
		{id: pause, after: [none], value: null, wait: {duration: 1ms}}, {id: last, after: [pause], value: ran}],
		result: ["${{ steps.none }}", "${{ steps.each }}", "${{ steps.last }}"]`, `{}`)
	u.succeeds("nothing", `[null,[null,null],"ran"]`)
}

func triage(u user) {
	const spec = `steps: [
		{id: size, value: "${{ params.lines * 2 }}"},
		{id: draft, after: [size], when: "${{ steps.size > 10 }}", agent: {name: helper, input: "Sum up ${{ params.text }}"}},
		{id: ok, after: [draft], wait: {signal: go}},
		{id: pause, after: [ok, size], wait: {duration: 100ms}}],
		result: {summary: "${{ steps.?draft.?output.orValue(null) }}", ok: "${{ steps.ok }}", size: "${{ steps.size }}"}`
	u.declare("Workflow", "long", spec)
	eventually.Succeeds(u, func() error {
		workflow, err := client.For(u.perch, api.Workflows, u.in).Get(u.Context(), "long")
		if ready := workflow.Status.Condition(api.ConditionReady); !strings.Contains(ready.Message, `draft: Agent "helper"`) {
			return fmt.Errorf("the condition is %+v, error %w", ready, err)
		}
		return nil
	})
	u.scriptedAgent("{reply: brief}", "")

	u.start("long", spec, `{"lines": 8, "text": "hello"}`)
	u.awaitWaiting("long", "ok: waiting for the signal go")
	u.declare("Workflow", "long", "steps: [{id: other, value: 1}]")
	u.signal("long", "go", "9007199254740993")
	u.succeeds("long", `{"ok":9007199254740993,"size":16,"summary":"brief"}`)
	u.await("long", func(status api.RunStatus) bool { return status.CleanedUp })
	if left := u.children("long", "Session"); len(left) > 0 {
		u.Errorf("the run has left %v", left)
	}

	u.start("short", spec, `{"lines": 1}`)
	u.succeeds("short", `{"ok":null,"size":2,"summary":null}`)
	u.contains(u.log("short"), "draft Succeeded skipped", "ok Succeeded skipped")
	u.start("patient", `steps: [{id: pause, wait: {duration: 7d}}]`, "")
	u.awaitWaiting("patient", "pause: waiting until")

	u.start("early", `steps: [{id: a, wait: {signal: first}}, {id: b, after: [a], wait: {signal: second}}],
		result: "${{ steps }}"`, "")
	u.signal("early", "second", "2")
	u.signal("early", "first", "1")
	u.succeeds("early", `{"a":1,"b":2}`)

	u.start("blocks", `steps: [{id: a, when: "${{ 1 < 2 }}\n", forEach: "${{ [1, 2] }}\n", value: "${{ item }}"}],
		result: "${{ steps.a }}"`, "")
	u.succeeds("blocks", "[1,2]")
}

func starts(u user) {
	u.start("greet", `params: {type: object, required: [name], additionalProperties: false,
			properties: {name: {type: string}, times: {type: integer, default: 2}}},
		steps: [{id: a, value: "${{ params.times }} for ${{ params.name }} in ${{ run.name }}"}], result: "${{ steps.a }}"`,
		`{"name": "${{ 1 }}"}`)
	u.succeeds("greet", `"2 for ${{ 1 }} in greet"`)
	for want, spec := range map[string]api.RunSpec{
		"missing property 'name'":         {Workflow: "greet"},
		"/times":                          {Workflow: "greet", Params: []byte(`{"name": "a", "times": "x"}`)},
		"must be a mapping":               {Workflow: "greet", Params: []byte(`[1]`)},
		`Workflow "other" does not exist`: {Workflow: "other"},
		"either workflow or pipeline":     {},
	} {
		err := u.put("refused", spec)
		if client.StatusOf(err) != http.StatusUnprocessableEntity || !strings.Contains(err.Error(), want) {
			u.Errorf("got %v, want a refusal that says %s", err, want)
		}
	}
	_, err := u.objects("Workflow").Delete(u.Context(), "greet")
	u.must(err)
	u.must(u.put("greet", api.RunSpec{Workflow: "greet", Params: []byte(`{"name": "${{ 1 }}"}`)}))
	if err := u.put("greet", api.RunSpec{Workflow: "greet"}); client.StatusOf(err) != http.StatusConflict {
		u.Errorf("another spec gave %v, want a conflict", err)
	}
}

func requests(u user) {
	var both sync.WaitGroup
	both.Add(2)
	web := u.serve(func(w http.ResponseWriter, r *http.Request, body string, hit int) {
		switch r.URL.Path {
		case "/meet":
			both.Done()
			both.Wait()
		case "/flaky":
			if hit < 3 {
				w.WriteHeader(http.StatusBadGateway)
			}
		case "/latin":
			u.contains(r.Host, "named.test")
			w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
			_, _ = io.WriteString(w, "caf\xe9")
		case "/packed":
			w.Header().Set("Content-Type", "application/json; charset=binary")
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			_, _ = io.WriteString(packer, `"thé"`)
			_ = packer.Close()
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode([]string{r.Method, r.URL.Query().Get("q"), r.Header.Get("Authorization"), body})
		}
	})
	u.declare("Secret", "site", "data: {key: hunter2-hunter2}")
	u.start("calls", `steps: [
		{id: left, http: {url: "${{ params.site }}/meet"}},
		{id: right, http: {url: "${{ params.site }}/meet"}},
		{id: flaky, http: {url: "${{ params.site }}/flaky"}, retry: {attempts: 3, backoff: 10ms}},
		{id: latin, http: {url: "${{ params.site }}/latin", headers: [{name: host, value: named.test}]}},
		{id: packed, http: {url: "${{ params.site }}/packed", headers: [{name: accept-encoding, value: "gzip, br"}]}},
		{id: echo, http: {url: "${{ params.site }}/echo?x=1", query: {q: "${{ params.q }}"}, body: {n: "${{ params.n }}"},
			headers: [{name: Authorization, value: "Bearer ", valueFrom: {secret: site}}]}}],
		result: "${{ [steps.flaky.status, steps.latin.body, steps.packed.body] + steps.echo.body }}"`,
		`{"site": "`+web.URL+`", "q": "a=b#c d", "n": 9007199254740993}`)
	u.succeeds("calls", `[200,"café","thé","POST","a=b#c d","Bearer ***","{\"n\":9007199254740993}"]`)
	u.hits(web, map[string]int{"/meet": 2, "/flaky": 3, "/echo": 1})
	u.contains(u.log("calls"), "flaky Waiting attempt 2 of 3 failed: status 502")
}

func failures(u user) {
	web := u.serve(func(w http.ResponseWriter, r *http.Request, _ string, _ int) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
		http.Error(w, "no such thing", http.StatusNotFound)
	})
	u.start("handled", `steps: [
		{id: missing, http: {url: "`+web.URL+`/missing"}, retry: {attempts: 5}, onFailure: continue},
		{id: slow, http: {url: "`+web.URL+`/hang"}, timeout: 200ms, onFailure: continue},
		{id: nobody, wait: {signal: never}, timeout: 200ms, onFailure: continue},
		{id: some, forEach: [1, 0, 2], value: "${{ 4 / item }}", onFailure: continue},
		{id: rescue, when: "${{ errors.missing != null }}", value: "${{ [errors.missing, errors.slow, errors.nobody] }}"}],
		result: "${{ [steps.missing, steps.some] + steps.rescue }}"`, "")
	u.succeeds("handled", `[null,[4,null,2],"status 404: no such thing",`+
		`"timed out after 200ms; it may have taken effect","timed out after 200ms, waiting for the signal never"]`)
	u.hits(web, map[string]int{"/missing": 1})

	for name, c := range map[string]struct{ spec, want string }{
		"key":    {`steps: [{id: a, value: "${{ params.nope }}"}]`, `step a: value: in the expression "params.nope"`},
		"when":   {`steps: [{id: a, when: "${{ run.name }}", value: 1}]`, `step a: when: gives "when", not true or false`},
		"late":   {`timeout: 300ms, steps: [{id: a, wait: {duration: 1h}}]`, "timed out after 300ms"},
		"agent":  {`steps: [{id: a, agent: {name: nobody, input: hi}}]`, "nobody"},
		"result": {`steps: [{id: a, value: 0}], result: "${{ 1 / steps.a }}"`, "result: in the expression"},
	} {
		u.start(name, c.spec, "")
		u.fails(name, c.want)
	}
}

func retryARun(u user) {
	var mended atomic.Bool
	web := u.serve(func(w http.ResponseWriter, r *http.Request, _ string, _ int) {
		if r.URL.Path == "/b" && !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, r.URL.Path)
	})
	u.declare("Workflow", "inner", `steps: [{id: nap, wait: {duration: "${{ params.nap }}"}}]`)
	u.start("release", `steps: [
		{id: first, http: {method: post, url: "`+web.URL+`/first"}},
		{id: child, after: [first], workflow: {name: inner, params: {nap: 10ms}}},
		{id: ok, wait: {signal: ok}},
		{id: each, after: [child], forEach: [a, b, c], parallelism: 1, http: {url: "`+web.URL+`/${{ item }}", body: ""}}],
		result: "${{ [steps.first.body, steps.ok] + steps.each.map(r, r.body) }}"`, "")
	for range 2 {
		u.fails("release", "step each[1]: status 500")
		u.hits(web, map[string]int{"/c": 0})
		mended.Store(web.count("/b") == 2)
		_, err := u.run("release").Retry(u.Context())
		u.must(err)
	}
	u.signal("release", "ok", "true")
	var last api.RunEvent
	for event, err := range u.run("release").Events(u.Context()) {
		u.must(err)
		last = event
	}
	if last.Phase != api.Succeeded {
		u.Errorf("the stream ended with %+v", last)
	}
	u.succeeds("release", `["/first",true,"/a","/b","/c"]`)
	u.hits(web, map[string]int{"/first": 1, "/a": 1, "/b": 3, "/c": 1})
	if _, err := u.run("release").Retry(u.Context()); client.StatusOf(err) != http.StatusConflict {
		u.Errorf("the retry of a success gave %v, want a conflict", err)
	}
}

func aChildThatEndsWhileARunFailsIsKept(u user) {
	release := make(chan struct{})
	web := u.serve(func(w http.ResponseWriter, r *http.Request, _ string, hit int) {
		if r.URL.Path == "/slow" {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		} else if r.URL.Path == "/bad" && hit == 1 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	u.declare("Workflow", "pay", `steps: [{id: paid, http: {method: post, url: "`+web.URL+`/pay"}},
		{id: done, after: [paid], wait: {signal: done}}]`)
	u.start("order", `steps: [{id: child, workflow: {name: pay}}, {id: slow, http: {url: "`+web.URL+`/slow"}},
		{id: go, wait: {signal: go}}, {id: bad, after: [go], http: {url: "`+web.URL+`/bad"}}]`, "")
	logged := func(words string) {
		eventually.Succeeds(u, func() error {
			if log := u.log("order"); !strings.Contains(log, words) {
				return fmt.Errorf("the log lacks %q:\n%s", words, log)
			}
			return nil
		})
	}
	logged("child Waiting")
	u.signal("order", "go", "true")
	logged("bad Failed")
	u.signal(u.children("order", "Run")[0], "done", "true")
	logged("child Succeeded")
	close(release)
	u.fails("order", "step bad: status 404")
	_, err := u.run("order").Retry(u.Context())
	u.must(err)
	u.succeeds("order", "")
	u.hits(web, map[string]int{"/pay": 1, "/slow": 1, "/bad": 2})
}

func childRuns(u user) {
	u.scriptedAgent("{reply: never in time, wordDelay: 1h}", "")
	u.declare("Workflow", "double", `steps: [{id: a, value: "${{ params.n * 2 }}"}], result: "${{ steps.a }}"`)
	u.declare("Workflow", "stuck", `steps: [{id: think, agent: {name: helper, input: hm}}]`)
	u.start("parent", `steps: [{id: Doubled, forEach: [1, 2, 3], workflow: {name: double, params: {n: "${{ item }}"}}},
		{id: late, workflow: {name: stuck}, timeout: 1s, onFailure: continue}], result: "${{ steps.Doubled }}"`, "")
	u.succeeds("parent", "[2,4,6]")
	u.contains(u.log("parent"), "late Failed timed out after 1s, waiting for run/parent.late-")

	u.start("cancelled", `steps: [{id: below, workflow: {name: stuck}}]`, "")
	u.awaitWaiting("cancelled", "waiting for run/")
	child := u.children("cancelled", "Run")[0]
	u.awaitWaiting(child, "waiting for helper")
	_, err := u.run("cancelled").Cancel(u.Context())
	u.must(err)
	u.await("cancelled", func(status api.RunStatus) bool { return status.CleanedUp })
	if ended, left := u.finish(child), u.children(child, "Session"); ended.Phase != api.Cancelled || len(left) > 0 {
		u.Errorf("the child is %s and owns %v", ended.Phase, left)
	}

	u.start("endless", `steps: [{id: again, workflow: {name: endless}}]`, "")
	u.fails("endless", "step again: run/endless.again-")
	eventually.Succeeds(u, func() error {
		for run, err := range u.runs().List(u.Context()) {
			if u.must(err); strings.HasPrefix(run.Status.Error, "step again: runs and sessions are nested more than 8 deep") {
				return nil
			}
		}
		return io.EOF
	})
}

func tools(u user) {
	server := mcptest.Start(u, mcptest.Saying("find"), mcptest.Saying("pay"))
	u.declare("McpServer", "open", `url: "`+server.URL+`", allow: [find]`)
	u.declare("McpServer", "gated", `url: "`+server.URL+`", approval: always`)
	u.start("pay", `steps: [{id: find, tool: {mcpServer: open, name: find, arguments: {n: 9007199254740993}}},
		{id: hidden, tool: {mcpServer: open, name: pay}, onFailure: continue},
		{id: pay, after: [find], forEach: [1, 2], onFailure: continue,
			tool: {mcpServer: gated, name: pay, arguments: {sum: "${{ item }}"}}}],
		result: "${{ [steps.find.output, steps.pay, errors.pay, errors.hidden] }}"`, "")
	u.awaitWaiting("pay", `the signal pay.0.approved to be true before it calls pay with {"sum":1}`)
	if calls := server.Calls("pay"); calls != 0 {
		u.Errorf("pay was called %d times before any approval", calls)
	}
	u.signal("pay", "pay.0.approved", "false")
	u.signal("pay", "pay.1.approved", "true")
	u.succeeds("pay", `["find{\"n\":9007199254740993}",[null,{"output":"pay{\"sum\":2}"}],`+
		`"the call was denied: the signal pay.0.approved is false, not true",`+
		`"McpServer open has no tool \"pay\", or does not allow it"]`)
	if calls := server.Calls("pay"); calls != 1 {
		u.Errorf("pay was called %d times, want once", calls)
	}
}

func large(u user) {
	web := u.serve(func(w http.ResponseWriter, r *http.Request, body string, _ int) {
		sizes := map[string]int{"/large": 10 << 20, "/huge": 17 << 20}
		_, _ = io.WriteString(w, strings.Repeat("x", sizes[r.URL.Path])+fmt.Sprint(len(body)))
	})
	u.start("large", `steps: [{id: get, http: {url: "`+web.URL+`/large"}}, {id: rest, after: [get], wait: {signal: go}},
		{id: copy, after: [rest], value: "${{ steps.get.body }}!"},
		{id: send, http: {url: "`+web.URL+`/count", body: "${{ steps.copy }}"}}],
		result: "${{ [size(steps.get.body), steps.send.body] }}"`, "")
	u.awaitWaiting("large", "the signal go")
	u.signal("large", "go", "null")
	u.succeeds("large", `[10485761,"10485762"]`)

	u.start("huge", `steps: [{id: get, http: {url: "`+web.URL+`/huge"}, retry: {attempts: 3}}]`, "")
	u.fails("huge", "over the limit of 16777216 bytes")
	u.hits(web, map[string]int{"/large": 1, "/huge": 1})
}

func items(u user) {
	const count, parallelism = 1000, 50
	var inFlight, most atomic.Int64
	web := u.serve(func(w http.ResponseWriter, _ *http.Request, body string, _ int) {
		most.Store(max(most.Load(), inFlight.Add(1)))
		defer inFlight.Add(-1)
		_, _ = io.WriteString(w, body)
	})
	numbers, doubled := make([]int, count), make([]int, count)
	for i := range numbers {
		numbers[i], doubled[i] = i, 2*i
	}
	given, _ := json.Marshal(numbers)
	want, _ := json.Marshal(doubled)
	u.start("many", `steps: [{id: twice, forEach: "${{ params.numbers }}", value: "${{ item + index }}"},
		{id: none, forEach: [], value: 1},
		{id: echo, after: [none], forEach: "${{ steps.twice }}", parallelism: `+fmt.Sprint(parallelism)+`,
			http: {url: "`+web.URL+`/echo", body: "${{ item }}"}}],
		result: "${{ steps.none + steps.echo.map(r, int(r.body)) }}"`, `{"numbers": `+string(given)+`}`)
	u.succeeds("many", string(want))
	u.hits(web, map[string]int{"/echo": count})
	u.contains(u.log("many"), "echo Running 500 of 1000 done")
	if most.Load() > parallelism {
		u.Errorf("%d requests were under way at once", most.Load())
	}
}

func agentsStartWorkflows(u user) {
	u.declare("Workflow", "double", `params: {type: object, properties: {n: {type: integer}}},
		steps: [{id: a, value: "${{ params.n * 2 }}"}], result: "${{ steps.a }}"`)
	u.scriptedAgent(`{calls: [{tool: run_double, arguments: {params: {n: 21}}}], reply: $results}`,
		"tools: [{workflow: double, approval: always}]")
	u.start("outer", `steps: [{id: ask, agent: {name: helper, input: go}}], result: "${{ steps.ask.json }}"`, "")
	message := u.awaitWaiting("outer", "approval of run_double")
	session := u.perch.Session(u.in, regexp.MustCompile(`session/(\S+)`).FindStringSubmatch(message)[1])
	for turn, err := range session.Turns(u.Context()) {
		u.must(err)
		_, err = session.Decide(u.Context(), turn.ID, turn.Approvals[0].ID, api.Decision{Approved: true})
		u.must(err)
	}
	u.succeeds("outer", "42")
}
