package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/readiness"
)

// remark sums a resource up in a few words, or in none if there is nothing to say.
func remark(object api.Object) string {
	found, ready := readiness.ProgressOf(object), readiness.Of(object)
	switch {
	case found.Phase == "" && ready.Status != api.True:
		return ready.Reason
	case found.Phase == "" && kindNamed(object.Kind).Reconciled:
		return "Ready"
	case object.Kind == api.Runs.Name && object.Metadata.Deleting():
		found.Phase = ready.Reason
	}
	words := found.Phase
	message := cmp.Or(found.Message, readiness.Status(object).Condition(api.ConditionReady).Message)
	if line, _, _ := strings.Cut(message, "\n"); line != "" && words != "" {
		words += ": " + line
	}
	if at := object.Metadata.ExpiresAt; !at.IsZero() {
		// With a little slack, a stay of 7d that has just begun does not read as 6d.
		left := time.Until(at)
		words += ", expires in " + span(left+min(left/50, 10*time.Minute))
	}
	return words
}
