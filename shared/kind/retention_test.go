package kind_test

import (
	"testing"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/kind"
)

func TestAPeriodIsShownAsPeopleWriteIt(t *testing.T) {
	for _, written := range []string{"30d", "36h", "1h30m", "10m", "45s"} {
		var period api.Duration
		if err := period.UnmarshalText([]byte(written)); err != nil {
			t.Fatal(err)
		}
		policy := kind.NewObject(api.RetentionPolicies, "acme", "p", api.RetentionPolicySpec{Runs: &period})
		if shown := kind.Named(policy.Kind).Columns[0].Cell(policy); shown != written {
			t.Errorf("%s is shown as %s", written, shown)
		}
	}
}
