package kind

import (
	"fmt"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/label"
	"github.com/perchplane/perch/shared/problem"
)

// minRetention keeps a zero, by which people also mean "for ever", from deleting everything.
const minRetention = time.Second

func retentionPolicies() *Kind {
	return define(api.RetentionPolicies, definition[api.RetentionPolicySpec, api.RetentionPolicyStatus]{
		Traits: Traits{
			Description: "Deletes the finished Runs and idle Sessions of its namespace after a time, with all that they hold.",
			Reconciled:  true, Renderable: true,
		},
		validate: validateRetentionPolicy,
		columns: []column[api.RetentionPolicySpec, api.RetentionPolicyStatus]{
			{"RUNS", func(policy api.RetentionPolicy) any { return describePeriod(policy.Spec.Runs) }},
			{"SESSIONS", func(policy api.RetentionPolicy) any { return describePeriod(policy.Spec.Sessions) }},
		},
	})
}

func describePeriod(period *api.Duration) string {
	if period == nil {
		return "kept"
	}
	const day = 24 * time.Hour
	if length := time.Duration(*period); length%day != 0 {
		return withoutZeroUnits.Replace(length.String())
	}
	return fmt.Sprintf("%dd", time.Duration(*period)/day)
}

func validateRetentionPolicy(mistakes *problem.Fields, _ api.Metadata, spec api.RetentionPolicySpec) {
	if spec.Runs == nil && spec.Sessions == nil {
		mistakes.Add("spec", "needs runs, sessions or both")
	}
	checkPeriod := func(field string, period *api.Duration) {
		if period != nil && time.Duration(*period) < minRetention {
			mistakes.Add(field, "must be at least %s; leave it out to keep them", minRetention)
		}
	}
	checkPeriod("spec.runs", spec.Runs)
	checkPeriod("spec.sessions", spec.Sessions)
	label.CheckSelector(mistakes, document.At("spec", "selector"), spec.Selector)
}
