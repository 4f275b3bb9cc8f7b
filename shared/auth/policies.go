package auth

import (
	"context"
	"sync"
	"time"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/kind"
	"github.com/perchplane/perch/shared/resource"
	"github.com/perchplane/perch/shared/subject"
)

// settling bounds the life of a stamp's first copy, which may have been read while a transaction was half visible.
// The second is kept, or each of a busy stack's gateways would read the one directory every minute.
const settling = time.Minute

// binding is one subject of one AccessPolicy.
type binding struct {
	subject api.Subject
	grant   api.Grant
}

type bindings struct {
	iam      []binding
	byIssuer map[string][]binding

	stamp   string
	loaded  time.Time
	settled bool
}

func newBindings() bindings { return bindings{byIssuer: map[string][]binding{}} }

func (b *bindings) add(subjects []api.Subject, grant api.Grant) {
	for _, declared := range subjects {
		if bound := (binding{subject: declared, grant: grant}); declared.OIDC == nil {
			b.iam = append(b.iam, bound)
		} else {
			b.byIssuer[declared.OIDC.Issuer] = append(b.byIssuer[declared.OIDC.Issuer], bound)
		}
	}
}

func (b *bindings) forIAM(arn string) (grants []api.Grant) {
	for _, bound := range b.iam {
		if subject.MatchesIAM(bound.subject.IAM, arn) {
			grants = append(grants, bound.grant)
		}
	}
	return grants
}

// forToken also reports whether any subject names the token's issuer and audience.
func (b *bindings) forToken(claims subject.Claims) (grants []api.Grant, named bool) {
	for _, bound := range b.byIssuer[claims.Text("iss")] {
		named = named || claims.AreFor(*bound.subject.OIDC)
		if claims.Match(*bound.subject.OIDC) {
			grants = append(grants, bound.grant)
		}
	}
	return grants, named
}

// policies keeps a copy of every AccessPolicy. Each use reads the stamp that
// their edits change, so a revocation holds from the next request on.
type policies struct {
	resources *resource.Store

	mu   sync.Mutex
	copy bindings
}

func (p *policies) current(ctx context.Context) (bindings, error) {
	stamp, err := p.resources.Stamp(ctx, api.AccessPolicies.Name)
	if err != nil {
		return bindings{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	again := p.copy.stamp == stamp && !p.copy.loaded.IsZero()
	if again && (p.copy.settled || time.Since(p.copy.loaded) < settling) {
		return p.copy, nil
	}
	records, err := p.resources.Everywhere(ctx, api.AccessPolicies.Name)
	if err != nil {
		return bindings{}, err
	}
	fresh := newBindings()
	fresh.stamp, fresh.loaded, fresh.settled = stamp, time.Now(), again
	for _, record := range records {
		policy, err := kind.Typed(api.AccessPolicies, record.Object)
		if err != nil {
			return bindings{}, err
		}
		fresh.add(policy.Spec.Subjects, api.Grant{Namespace: policy.Metadata.Namespace, Role: policy.Spec.Role})
	}
	p.copy = fresh
	return fresh, nil
}
