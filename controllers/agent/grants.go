package agent

import (
	"fmt"
	"slices"
	"time"

	"github.com/perchplane/perch/controllers"
	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/model"
)

// Grants are settings, so a change to them wakes nobody. These are how long a condition can lag behind one.
const (
	recheckRefused = time.Minute
	recheckGranted = time.Hour
)

// grants are those with which the workers call Bedrock.
type grants []awsgrant.Bedrock

// qualify returns what to say of a resource that is otherwise ready, given the models that it calls.
func (g grants) qualify(ready controllers.Result, bindings ...model.Binding) controllers.Result {
	for _, binding := range bindings {
		if binding.Provider.Spec.Type != api.ProviderBedrock {
			continue
		}
		if err := g.check(binding.Provider.Metadata.Namespace, binding.Model.Name); err != nil {
			return controllers.Result{Reason: "NotGranted", Message: err.Error(), After: recheckRefused}
		}
		ready.After = recheckGranted
	}
	return ready
}

// check takes the empty name for any model.
func (g grants) check(namespace, name string) error {
	if name != "" {
		_, err := awsgrant.FindBedrock(g, namespace, name)
		return err
	}
	if !slices.ContainsFunc(g, func(grant awsgrant.Bedrock) bool { return grant.Namespace == namespace }) {
		return fmt.Errorf("no Bedrock model is granted to namespace %s; whoever runs Perch can grant one", namespace)
	}
	return nil
}
