// Package agent reconciles Agents, ModelProviders and McpServers: each says what it lacks, if anything.
package agent

import (
	"context"
	"fmt"
	"net/http"

	"github.com/perchplane/perch/controllers"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/resource"
)

// Controllers returns the controllers of this family. It reaches tenants' servers through client.
func Controllers(client *http.Client, bedrock []awsgrant.Bedrock) []controllers.Controller {
	return []controllers.Controller{
		controllers.For(api.Agents, grants(bedrock).reconcileAgent),
		controllers.For(api.ModelProviders, grants(bedrock).reconcileProvider),
		controllers.For(api.McpServers, prober{client}.reconcile),
	}
}

func (g grants) reconcileAgent(
	ctx context.Context, pass *controllers.Pass, agent *api.Agent,
) (controllers.Result, error) {
	resolver, in := model.Resolver{Store: pass.Store, Lookup: pass.Lookup}, agent.Metadata.Namespace
	binding, err := resolver.Bind(ctx, *agent)
	if err != nil {
		return controllers.Result{}, err
	}
	bindings := []model.Binding{binding}
	for _, fallback := range agent.Spec.Fallbacks {
		other, err := resolver.BindModel(ctx, in, fallback)
		if err != nil {
			return controllers.Result{}, fmt.Errorf("a fallback: %w", err)
		}
		bindings = append(bindings, other)
	}
	for _, ref := range referencesOf(*agent) {
		found, err := resource.Resolve(ctx, pass.Lookup, ref)
		if err == nil && ref.Kind == api.McpServers.Name {
			err = checkSandboxFor(*agent, found.Object)
		}
		if err != nil {
			return controllers.Result{}, err
		}
	}
	return g.qualify(resolved(binding.Provider), bindings...), nil
}

// referencesOf lists what an Agent's tools need. A Pipeline is not among that: a person's process can run one.
func referencesOf(agent api.Agent) (refs []api.Ref) {
	add := func(kindName, name string) {
		if name != "" {
			refs = append(refs, api.Ref{Kind: kindName, Namespace: agent.Metadata.Namespace, Name: name})
		}
	}
	for _, entry := range agent.Spec.Tools {
		add(api.McpServers.Name, entry.McpServer)
		add(api.Agents.Name, entry.Agent)
		add(api.Workflows.Name, entry.Workflow)
		add(api.MachineAgents.Name, entry.Machine)
	}
	for _, name := range agent.Spec.Skills {
		add(api.Skills.Name, name)
	}
	add(api.SandboxPolicies.Name, agent.Spec.SandboxPolicy)
	return refs
}

func checkSandboxFor(agent api.Agent, object api.Object) error {
	server, err := kind.Typed(api.McpServers, object)
	if err == nil && server.Spec.URL == "" && agent.Spec.SandboxPolicy == "" {
		return resource.Unmetf("NoSandbox", "%s has a command, which needs a sandbox: set spec.sandboxPolicy", server.Ref())
	}
	return err
}

func (g grants) reconcileProvider(
	ctx context.Context, pass *controllers.Pass, provider *api.ModelProvider,
) (controllers.Result, error) {
	_, err := model.Resolver{Store: pass.Store, Lookup: pass.Lookup}.APIKey(ctx, *provider)
	return g.qualify(resolved(*provider), model.Binding{Provider: *provider}), err
}

func resolved(provider api.ModelProvider) controllers.Result {
	result := controllers.Result{Ready: true, Reason: "Resolved"}
	if provider.Spec.Type == api.ProviderScripted {
		result.Message = "answers come from a scripted stand-in, not a language model"
	}
	return result
}
