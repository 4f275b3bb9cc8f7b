package pipelinetest

import (
	"context"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/model"
)

// AgentFunc stands in for a language model. Its error fails the turn.
type AgentFunc func(ctx context.Context, input string) (answer string, err error)

// FakeAgent creates an Agent for [pipeline.Ask], whose answers come from fake.
func (w *World) FakeAgent(name string, fake AgentFunc) {
	w.t.Helper()
	const provider = "pipelinetest"
	w.agents.add(name, fake)
	put(w, api.ModelProviders, provider, nil, api.ModelProviderSpec{Type: api.ProviderOpenAI, BaseURL: serverURL})
	put(w, api.Agents, name, nil, api.AgentSpec{Model: api.Model{Provider: provider, Name: name}})
}

// fakeModel knows an Agent by the name of its model.
type fakeModel struct{ world *World }

func (m fakeModel) Stream(ctx context.Context, request *model.Request, emit func(string) error) (model.Reply, error) {
	fake, found := m.world.agents.find(request.Model.Name)
	if !found {
		return model.Reply{}, model.Permanentf("a test calls no model: create the Agent with FakeAgent")
	}
	answer, err := fake(ctx, request.Messages[len(request.Messages)-1].Text)
	if err != nil {
		return model.Reply{}, model.Permanentf("%v", err)
	}
	return model.Reply{}, emit(answer)
}
