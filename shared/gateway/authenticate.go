package gateway

import (
	"context"
	"net/http"
	"strings"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/auth"
	"github.com/perchplane/perch/shared/problem"
	"github.com/perchplane/perch/shared/token"
)

// iamPrefix goes before the path of a route to call it with SigV4.
const iamPrefix = "/iam"

type iamCallerKey struct{}

// WithIAMCaller says whose signature API Gateway has verified on a request.
// It travels in the context because nothing that a client sends can get there.
func WithIAMCaller(ctx context.Context, arn string) context.Context {
	return context.WithValue(ctx, iamCallerKey{}, arn)
}

func (g *gateway) authenticate(c *call, to *route) (err error) {
	r := c.request
	if strings.HasPrefix(r.URL.Path, iamPrefix+"/") {
		arn, _ := r.Context().Value(iamCallerKey{}).(string)
		if arn == "" {
			return problem.New(http.StatusUnauthorized,
				"the routes under %s take a SigV4 signature that API Gateway has verified", iamPrefix)
		}
		c.caller, err = g.Auth.IAM(r.Context(), arn)
		return err
	}
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if bearer = strings.TrimSpace(bearer); !strings.EqualFold(scheme, "Bearer") || bearer == "" {
		return problem.New(http.StatusUnauthorized, `this takes the header "Authorization: Bearer TOKEN"`)
	}
	c.bearer = bearer
	if auth.IsLink(bearer) || auth.IsSignIn(bearer) {
		return g.authenticatePass(c, to)
	}
	if token.PurposeOf(bearer) == "" {
		c.caller, err = g.Auth.Bearer(r.Context(), bearer)
		c.temporary = auth.IsTemporary(c.caller)
		return err
	}
	c.claims, err = g.Tokens.Verify(r.Context(), bearer)
	subject := c.claims.Subject
	c.caller = api.Identity{Method: api.Method(c.claims.Purpose), Name: subject.Namespace + "/" + subject.Name}
	return err
}

// authorize keeps people and the programs that work for Perch apart: no role opens
// the routes of a run or a machine, and no token of theirs any other.
func authorize(c *call, to *route) error {
	switch {
	case to.signed:
		return nil
	case to.mintsCredentials && auth.IsSignIn(c.bearer):
		return problem.Forbidden("a sign-in cannot make a link or an API key, which would outlast it; use the CLI")
	case to.bearer == "" && c.claims.Purpose == "":
		return auth.Require(c.caller, to.role, to.scope.namespace(c))
	case to.bearer == "":
		return problem.Forbidden("a %s token has no role", c.claims.Purpose)
	case to.bearer != c.claims.Purpose:
		return problem.Forbidden("this takes a %s token", to.bearer)
	}
	return nil
}
