package models

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/perchplane/perch/internal/devtest"
	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/localstack"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/sdk/client"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/model/modeltest"
)

func TestATurnOnPerchDev(t *testing.T) {
	t.Parallel()
	programs, remove := devtest.Build()
	t.Cleanup(remove)
	amazon := modeltest.Start(t, func(call modeltest.Call) { call.Raw(modeltest.BedrockAnswer("from bedrock")) })
	environment := []string{
		"AWS_ENDPOINT_URL=" + amazon.Root, "AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
	}
	dev := devtest.Start(t, filepath.Join(programs, "perch"), environment,
		"--bedrock-grant", "default="+localstack.GrantedModel+"@us-east-1")
	converse(t, dev.URL, dev.Token)
}

func TestATurnOnAWS(t *testing.T) {
	t.Parallel()
	deployed := localstack.Deploy(t, localstack.Options{Bedrock: func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, modeltest.BedrockAnswer("from bedrock")) // the turn shows a failure
	}})
	converse(t, deployed.URL, deployed.Token)
}

func converse(t *testing.T, url, token string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	perch, err := client.New(url, token)
	must(err)
	anthropic := modeltest.Start(t, func(call modeltest.Call) { call.Raw(modeltest.AnthropicAnswer("from anthropic")) })
	for _, test := range []struct {
		name     string
		provider api.ModelProviderSpec
		model    string
		want     string
	}{
		{"claude", api.ModelProviderSpec{Type: api.ProviderAnthropic, BaseURL: anthropic.Root}, "claude", "from anthropic"},
		{"granted", api.ModelProviderSpec{Type: api.ProviderBedrock}, localstack.GrantedModel, "from bedrock"},
		{"refused", api.ModelProviderSpec{Type: api.ProviderBedrock}, "amazon.other", "not granted to namespace default"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), eventually.Patience)
		t.Cleanup(cancel)
		named := api.Metadata{Name: test.name}
		_, _, err = client.For(perch, api.ModelProviders, api.DefaultNamespace).
			Put(ctx, api.ModelProvider{Metadata: named, Spec: test.provider})
		must(err)
		_, _, err = client.For(perch, api.Agents, api.DefaultNamespace).
			Put(ctx, api.Agent{Metadata: named, Spec: api.AgentSpec{Model: api.Model{Provider: test.name, Name: test.model}}})
		must(err)
		session := perch.Session(api.DefaultNamespace, test.name)
		turn, err := session.Send(ctx, api.TurnRequest{Agent: test.name, Input: "hi"})
		must(err)
		turn, err = session.Wait(ctx, turn.ID)
		must(err)
		if !strings.Contains(turn.Output+turn.Error, test.want) || turn.Error == "" && turn.Usage.InputTokens != 11 {
			t.Errorf("%s: got %+v", test.name, turn)
		}
	}

	_, _, err = client.For(perch, api.Namespaces, "").Put(t.Context(), api.Namespace{Metadata: api.Metadata{Name: "poor"}})
	must(err)
	_, _, err = client.For(perch, api.ModelProviders, "poor").Put(t.Context(),
		api.ModelProvider{Metadata: api.Metadata{Name: "amazon"}, Spec: api.ModelProviderSpec{Type: api.ProviderBedrock}})
	must(err)
	for ref, want := range map[api.Ref]string{
		api.ModelProviders.Ref(api.DefaultNamespace, "granted"): "True Resolved",
		api.Agents.Ref(api.DefaultNamespace, "granted"):         "True Resolved",
		api.ModelProviders.Ref("poor", "amazon"):                "False NotGranted",
		api.Agents.Ref(api.DefaultNamespace, "refused"):         "False NotGranted",
	} {
		of := api.Kind[json.RawMessage, api.Status]{Name: ref.Kind, Plural: kind.Named(ref.Kind).Plural}
		var ready api.Condition
		eventually.Succeeds(t, func() error {
			found, err := client.For(perch, of, ref.Namespace).Get(t.Context(), ref.Name)
			if ready = found.Status.Condition(api.ConditionReady); err == nil && found.Status.ObservedGeneration == 0 {
				return fmt.Errorf("%s has not been observed", ref)
			}
			return err
		})
		if got := fmt.Sprint(ready.Status, " ", ready.Reason); got != want {
			t.Errorf("%s is %+v, want %s", ref, ready, want)
		}
	}
}
