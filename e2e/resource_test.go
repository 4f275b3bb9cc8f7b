package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/perchplane/perch/internal/keepalive"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
)

const agentsPath = "/v1/namespaces/default/agents"

func agentBody(metadata, instructions string) string {
	return fmt.Sprintf(`{"metadata": {%s}, "spec": {"instructions": %q, "model": {"provider": "p"}}}`,
		metadata, instructions)
}

func TestEnvelope(t *testing.T) {
	everywhere(t, func(admin user) {
		put := func(status int, outcome api.Outcome, body string) api.Metadata {
			admin.Helper()
			got := admin.expect(status, "PUT", agentsPath+"/a", body)
			equal(admin, "outcome", got.header.Get(api.HeaderOutcome), string(outcome))
			return decode[api.Agent](admin, got.body).Metadata
		}
		ref := api.Agents.Ref("default", "a")
		created := put(201, api.Created, agentBody(`"uid": "mine", "generation": 7`, "one"))
		if created.Generation != 1 || created.UID == "mine" || created.CreationTimestamp.IsZero() {
			admin.Errorf("created with metadata %+v", created)
		}
		admin.awaitReason(ref, "ModelProviderNotFound")
		equal(admin, "an unchanged apply", put(200, api.Unchanged, agentBody("", "one")), created)

		since := `"resourceVersion": "` + created.ResourceVersion + `"`
		labelled := put(200, api.Updated, agentBody(since+`, "labels": {"a": "b"}`, "one"))
		equal(admin, "generation after a label, and a status write, since the read", labelled.Generation, 1)
		admin.expect(409, "PUT", agentsPath+"/a", agentBody(since, "lost update"), "resourceVersion")

		edited := put(200, api.Updated, `{"spec": {"instructions": "two", "model": {"provider": "p"}},
			"status": {"observedGeneration": 99, "anything": true}}`)
		equal(admin, "generation after an edit of spec", edited.Generation, 2)
		equal(admin, "labels after a PUT without them", len(edited.Labels), 0)
		admin.awaitReason(ref, "ModelProviderNotFound")
		put(200, api.Unchanged, admin.expect(200, "GET", agentsPath+"/a", "").body)

		admin.expect(202, "DELETE", agentsPath+"/a", "")
		admin.awaitGone(ref)
		admin.expect(404, "DELETE", agentsPath+"/a", "")
		admin.expect(409, "PUT", agentsPath+"/a", agentBody(since, "back from the dead"))
		if again := put(201, api.Created, agentBody("", "two")); again.UID == created.UID || again.Generation != 1 {
			admin.Errorf("recreated with metadata %+v", again)
		}
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	everywhere(t, func(admin user) {
		admin.expect(201, "PUT", agentsPath+"/a?dryRun=true", agentBody("", "one"))
		admin.expect(422, "PUT", agentsPath+"/a?dryrun=true", agentBody("", "one"), `did you mean \"dryRun\"`)
		admin.expect(404, "GET", agentsPath+"/a", "")
		admin.expect(201, "PUT", agentsPath+"/a", agentBody("", "one"))
		admin.expect(200, "PUT", agentsPath+"/a?dryRun=true", agentBody("", "two"), `"generation":2`)
		admin.expect(202, "DELETE", agentsPath+"/a?dryRun=true", "")
		admin.expect(200, "GET", agentsPath+"/a", "", `"one"`, `"generation":1`)
	})
}

func TestConcurrentEditsLoseNothing(t *testing.T) {
	everywhere(t, func(admin user) {
		const editors, editsEach = 3, 4
		admin.expect(201, "PUT", agentsPath+"/counter", agentBody("", "0"))
		agents := client.For(admin.Client, api.Agents, "default")
		var group sync.WaitGroup
		for range editors {
			group.Go(func() {
				for done := 0; done < editsEach; {
					agent, err := agents.Get(admin.Context(), "counter")
					if err == nil {
						count, _ := strconv.Atoi(agent.Spec.Instructions)
						agent.Spec.Instructions = strconv.Itoa(count + 1)
						_, _, err = agents.Put(admin.Context(), agent)
					}
					if err == nil {
						done++
					} else if client.StatusOf(err) != http.StatusConflict {
						admin.Error(err)
						return
					}
				}
			})
		}
		group.Wait()
		admin.expect(200, "GET", agentsPath+"/counter", "", `"instructions":"12"`, `"generation":13`)
	})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	manyLabels := make([]string, 65)
	for i := range manyLabels {
		manyLabels[i] = fmt.Sprintf(`"l%d": "v"`, i)
	}
	everywhere(t, func(admin user) {
		for _, bad := range []struct {
			status                    int
			method, path, body, words string
		}{
			{422, "PUT", "/a", `{"spec": {"instrutions": "x", "model": {"provider": "p"}}}`, `"field":"spec.instrutions"`},
			{422, "PUT", "/a", `{"spec": {"Model": {"provider": "p"}}}`, `did you mean \"model\"`},
			{422, "PUT", "/a", `{"spec": {"model": {}}}`, `spec.model.provider: is required`},
			{422, "PUT", "/a", `{"spec": {"model": {"provider": "p", "provider": "q"}}}`, "given twice"},
			{422, "PUT", "/a", `{"kind": "Secret", "spec": {"model": {"provider": "p"}}}`, "must be Agent"},
			{422, "PUT", "/a", agentBody(`"name": "b"`, ""), "metadata.name"},
			{422, "PUT", "/a", agentBody(`"namespace": "other"`, ""), "metadata.namespace"},
			{422, "PUT", "/a", agentBody(`"labels": {`+strings.Join(manyLabels, ",")+`}`, ""), "the limit is 64"},
			{422, "PUT", "/a", strings.Repeat("[", 100_000), "more than 32 levels"},
			{422, "PUT", "/a", `[]`, "must be a mapping"},
			{422, "PUT", "/Upper", agentBody("", ""), "lower-case"},
			{422, "PUT", "/a%23b", agentBody("", ""), "not a name"},
			{400, "PUT", "/a", `{"spec": `, "not valid JSON"},
			{400, "PUT", "/a", agentBody("", "") + "{}", "more follows"},
			{400, "PUT", "/a", "{\"a\": \"\xff\"}", "UTF-8"},
			{413, "PUT", "/a", agentBody("", strings.Repeat("x", 4<<20)), "4194304"},
			{422, "GET", "?labelSelector=a%3D%3D%3Db", "", "labelSelector"},
			{422, "GET", "?limit=0", "", "limit"},
			{422, "GET", "?cursor=%2A", "", "cursor"},
			{405, "POST", "/a", "", "GET, PUT, DELETE"},
			{404, "GET", "/a/nonsense", "", "no route"},
		} {
			got := admin.expect(bad.status, bad.method, agentsPath+bad.path, bad.body, bad.words)
			equal(admin, "content type", got.header.Get("Content-Type"), "application/problem+json")
		}
		admin.expect(200, "GET", agentsPath, "", `{"items":[]}`)
		admin.expect(404, "GET", "/v1/namespaces/nowhere/agents", "", "Namespace nowhere")
		admin.expect(404, "PUT", "/v1/namespaces/nowhere/agents/a", agentBody("", ""), "Namespace nowhere")
		admin.expect(405, "PUT", "/v1/namespaces/default/workers/w", "{}")
		admin.expect(201, "PUT", agentsPath+"/bom", "\ufeff"+agentBody("", "x")+"\r\n")
	})
}

func TestListsPageAndSelect(t *testing.T) {
	everywhere(t, func(admin user) {
		for i := range 9 {
			admin.expect(201, "PUT", fmt.Sprintf("/v1/namespaces/default/secrets/s%d", i),
				fmt.Sprintf(`{"metadata": {"labels": {"third": "%d"}}, "spec": {"data": {"k": "v"}}}`, i%3))
		}
		pages := func(query string) (names [][]string) {
			for cursor := ""; ; {
				path := "/v1/namespaces/default/secrets?" + query + "&cursor=" + cursor
				list := decode[api.List[api.Secret]](admin, admin.expect(200, "GET", path, "").body)
				var page []string
				for _, secret := range list.Items {
					page = append(page, secret.Metadata.Name)
				}
				if names, cursor = append(names, page), list.NextCursor; cursor == "" {
					return names
				}
			}
		}
		equal(admin, "all", pages("limit=3"), [][]string{{"s0", "s1", "s2"}, {"s3", "s4", "s5"}, {"s6", "s7", "s8"}})
		equal(admin, "selected", pages("limit=2&labelSelector=third%3D1"), [][]string{{"s1", "s4"}, {"s7"}})
		equal(admin, "none", pages("labelSelector=!third"), [][]string{nil})
	})
}

func TestLargeResourcesRoundTrip(t *testing.T) {
	everywhere(t, func(admin user) {
		agents := client.For(admin.Client, api.Agents, "default")
		for _, size := range []int{300 << 10, 500 << 10, 3 << 20} {
			name, text := fmt.Sprintf("a%d", size), strings.Repeat("<é", size/3)
			admin.expect(201, "PUT", agentsPath+"/"+name, agentBody("", text))
			admin.awaitReason(api.Agents.Ref("default", name), "ModelProviderNotFound")
			agent, err := agents.Get(admin.Context(), name)
			admin.must(err)
			equal(admin, "instructions", agent.Spec.Instructions, text)
		}
		equal(admin, "agents listed", len(collect(admin, agents.List(admin.Context()))), 3)
	})
}

// roundTripper is an http.RoundTripper.
type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestADeletionSparesANamesake(t *testing.T) {
	everywhere(t, func(admin user) {
		ref := api.Agents.Ref("default", "a")
		create := func() string {
			return decode[api.Agent](admin, admin.expect(201, "PUT", agentsPath+"/a", agentBody("", "")).body).Metadata.UID
		}
		first, second := create(), ""
		losing := roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := keepalive.Client.Do(request)
			if err != nil || second != "" || response.StatusCode != http.StatusAccepted || request.URL.Query().Has("dryRun") {
				return response, err
			}
			admin.awaitGone(ref)
			second = create()
			return nil, errors.Join(io.ErrUnexpectedEOF, response.Body.Close())
		})
		unlucky, err := client.New(admin.url, admin.token, client.WithHTTPClient(&http.Client{Transport: losing}))
		admin.must(err)
		_, err = client.For(unlucky, api.Agents, "default").Delete(admin.Context(), "a")
		admin.must(err)
		equal(admin, "what is there after a repeated deletion", admin.get(ref).Metadata.UID, second)

		admin.expect(404, "DELETE", agentsPath+"/a?uid="+first, "", "has been created anew")
		admin.expect(202, "DELETE", agentsPath+"/a?uid="+second, "")
		admin.awaitGone(ref)
	})
}
