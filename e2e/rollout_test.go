package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/perchplane/perch/internal/eventually"
	"github.com/perchplane/perch/internal/plane/planetest"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/layout"
)

func deploymentWith(fields string) string {
	return `kind: Deployment, metadata: {name: support, namespace: acme},
		spec: {templates: [support], namespaceSelector: {}, ` + fields + `}`
}

// brokenTemplate renders well, and names a provider that does not exist.
func brokenTemplate(instructions string) string {
	return strings.Replace(supportTemplate(instructions), "provider: local", "provider: typo", 1)
}

func (u user) awaitRollout(phase api.Phase, words ...string) (progress api.Rollout) {
	u.Helper()
	eventually.Succeeds(u, func() (err error) {
		progress, err = u.Rollout(u.Context(), "acme", "support")
		lacking := func(word string) bool { return !strings.Contains(progress.Message, word) }
		if err == nil && (progress.Phase != phase || slices.ContainsFunc(words, lacking)) {
			return fmt.Errorf("the rollout is %+v, want %s with %q", progress, phase, words)
		}
		return err
	})
	return progress
}

func (u user) undo(to string) {
	u.Helper()
	_, err := u.UndoRollout(u.Context(), "acme", "support", to)
	u.must(err)
}

// agentsOf counts the rendered Agents of that many tenants, as INSTRUCTIONS@GENERATION.
func (u user) agentsOf(tenants int) map[string]int {
	u.Helper()
	counts := map[string]int{}
	for number := range tenants {
		agent, err := kind.Typed(api.Agents, u.get(supportIn(tenantName(number))))
		u.must(err)
		counts[fmt.Sprintf("%s@%d", agent.Spec.Instructions, agent.Metadata.Generation)]++
	}
	return counts
}

func TestABrokenEditReachesOneBatchAndIsUndone(t *testing.T) {
	t.Parallel()
	planetest.OnEachBackend(t, func(t *testing.T, server *planetest.Server) {
		admin, count := adminOf(t, server), 200
		if server.IAMCredentials != nil {
			count = emulatedTenants
		}
		admin.tenants(count)
		admin.apply(supportTemplate("good"), deploymentWith(`rollout: {batchSize: 5, minReady: 0s, timeout: 1s}`))
		good := admin.awaitRollout(api.Succeeded)
		admin.expect(409, "POST", "/v1/namespaces/acme/deployments/support/undo", "{}", "no earlier revision")

		admin.apply(brokenTemplate("broken"))
		admin.awaitRollout(api.Failed, "batch 1", "5 changed but not Ready", `ModelProvider "typo"`)
		admin.awaitReason(supportRef, "Halted")
		history := decode[api.DeploymentStatus](admin, string(admin.get(supportRef).Status)).History
		equal(t, "the state of the revision", history[0].State, "Halted")
		admin.namespaces(tenantName(count))
		admin.awaitInstructions(supportIn(tenantName(count)), "good")
		equal(t, "the agents", admin.agentsOf(count), map[string]int{"broken@2": 5, "good@1": count - 5})

		admin.undo("")
		equal(t, "the revision", admin.awaitRollout(api.Succeeded, "is undone").Revision, good.Revision)
		equal(t, "the agents", admin.agentsOf(count), map[string]int{"good@3": 5, "good@1": count - 5})

		uid := admin.get(supportRef).Metadata.UID
		admin.apply(supportDeployment("{matchLabels: {no: one}}", ""))
		admin.awaitRollout(api.Succeeded, "no descendant", "is undone")
		admin.delete(supportRef)
		admin.awaitGone(supportRef)
		revisions := backend.Query{Partition: layout.Revisions(uid)}
		for item, err := range backend.Items(t.Context(), server.Backend.Core(), revisions) {
			t.Fatalf("revision %s is left: %v", item.Key, err)
		}
	})
}

// emulatedTenants is few, because the emulator answers one call at a time.
const emulatedTenants = 8

func TestARolloutGoesOnOnceItsBatchIsReady(t *testing.T) {
	everywhere(t, func(admin user) {
		admin.tenants(3)
		const policy = `rollout: {batchSize: 1, minReady: 100ms, timeout: 1s}`
		const text = "$[[ values.tone.word ]] $[[ values.tone.mark ]]$[[ target.labels.?extra.orValue('') ]]"
		values := `values: {tone: {word: brief, mark: "."}}, overrides: [
			{namespaceSelector: {}, values: {tone: {mark: "!"}}}, {namespace: acme.t1, values: {tone: {word: formal}}}], `
		admin.apply(supportTemplate(text), deploymentWith(values+policy))
		admin.awaitRollout(api.Succeeded)
		equal(admin, "the agents", admin.agentsOf(3), map[string]int{"brief !@1": 2, "formal !@1": 1})

		admin.apply(brokenTemplate("new"))
		admin.awaitRollout(api.Failed, "batch 1", "acme.t0")
		admin.apply(namespaceWith("acme.t2", "extra: x"))
		admin.awaitInstructions(supportIn("acme.t2"), "brief !x")
		admin.apply(`kind: ModelProvider, metadata: {name: typo, namespace: acme.t0}, spec: {type: scripted}`)
		admin.awaitRollout(api.Failed, "batch 2", "acme.t1")
		equal(admin, "the agents", admin.agentsOf(3), map[string]int{"new@2": 2, "brief !x@2": 1})
		admin.apply(`kind: ModelProvider, metadata: {name: typo, namespace: acme}, spec: {type: scripted, shared: true}`)
		admin.awaitRollout(api.Succeeded, "3 of 3")
	})
}

func TestANewOverrideTakesAHaltedEditNoFurther(t *testing.T) {
	everywhere(t, func(admin user) {
		admin.tenants(3)
		const policy = `rollout: {batchSize: 1, minReady: 0s, timeout: 1s}`
		admin.apply(supportTemplate("good"), deploymentWith(policy))
		admin.awaitRollout(api.Succeeded)
		admin.apply(brokenTemplate("broken"))
		admin.awaitRollout(api.Failed, "batch 1")

		admin.apply(deploymentWith(`overrides: [{namespace: acme.t2, values: {tone: formal}}], ` + policy))
		admin.awaitRollout(api.Failed, "batch 1", "acme.t0")
		equal(admin, "the agents", admin.agentsOf(3), map[string]int{"broken@2": 1, "good@1": 2})
	})
}

func TestUndoReturnsToAFirstRevisionThatOneNamespaceFails(t *testing.T) {
	everywhere(t, func(admin user) {
		admin.tenants(3)
		admin.apply(`kind: ModelProvider, metadata: {name: local, namespace: acme.t2},
			spec: {type: openai, baseURL: "http://127.0.0.1:1", apiKey: {secret: missing}}`)
		admin.apply(supportTemplate("good"), deploymentWith(`rollout: {batchSize: 1, minReady: 0s, timeout: 1s}`))
		admin.awaitRollout(api.Failed, "2 of 3", "acme.t2")
		admin.apply(brokenTemplate("broken"))
		admin.awaitInstructions(supportIn("acme.t0"), "broken")

		admin.undo("")
		admin.awaitRollout(api.Failed, "2 of 3", "acme.t2", "is undone")
		equal(admin, "the agents", admin.agentsOf(3), map[string]int{"good@3": 1, "good@1": 2})
	})
}

func TestARolloutSurvivesRestartsAndToleratesWhatItIsToldTo(t *testing.T) {
	t.Parallel()
	config := planetest.Faulty(t)
	server := planetest.StartWith(t, config)
	admin := adminOf(t, server)
	restart := func() {
		server.Stop()
		server = planetest.StartWith(t, config)
		admin = adminOf(t, server)
	}
	admin.tenants(12)
	const policy = `rollout: {batchSize: 3, maxUnready: 1, minReady: 300ms, timeout: 1s}`
	admin.apply(supportTemplate("one"), deploymentWith(policy))
	admin.awaitRollout(api.Succeeded)
	admin.apply(`kind: ModelProvider, metadata: {name: local, namespace: acme.t0},
		spec: {type: openai, baseURL: "http://127.0.0.1:1", apiKey: {secret: missing}}`, supportTemplate("two"))
	admin.awaitInstructions(supportIn("acme.t0"), "two")
	restart()
	admin.awaitReason(supportRef, "ReplicasFailing", "11 of 12")

	admin.apply(brokenTemplate("three"))
	admin.awaitInstructions(supportIn("acme.t0"), "three")
	restart()
	admin.awaitRollout(api.Failed, "batch 1", "3 changed but not Ready")
	equal(t, "the agents", admin.agentsOf(12), map[string]int{"three@3": 3, "two@2": 9})
	admin.undo("")
	restart()
	admin.awaitReason(supportRef, "ReplicasFailing", "11 of 12", "is undone")
	equal(t, "the agents", admin.agentsOf(12), map[string]int{"two@4": 3, "two@2": 9})
}
