package gateway

import (
	"net/http"
	"reflect"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/auth"
	"github.com/perchplane/perch/shared/token"
)

// These tokens are stored, where those of runs and machines are signed.
const (
	linkToken   token.Purpose = "link"
	signInToken token.Purpose = "sign-in"
)

func (g *gateway) signIns() auth.SignIns { return auth.SignIns{Table: g.Table, Auth: g.Auth} }

func (g *gateway) signInRoutes() []route {
	return []route{{
		id: "createSignInLink", method: http.MethodPost, path: "/v1/signins",
		summary: "Make a one-time token with which a browser signs in as the caller",
		role:    api.Viewer, scope: callersOwn, mintsCredentials: true,
		response: reflect.TypeFor[api.SignIn](), statuses: []int{http.StatusCreated},
		handle: g.createSignInLink,
	}, {
		id: "redeemSignInLink", method: http.MethodPost, path: "/v1/signins/redeem",
		summary:  "Spend a link's token on a sign-in token",
		bearer:   linkToken,
		response: reflect.TypeFor[api.SignIn](), statuses: []int{http.StatusOK},
		handle: g.redeemSignInLink,
	}, {
		id: "signOut", method: http.MethodDelete, path: "/v1/signins/current",
		summary:  "Revoke the sign-in token of this request",
		bearer:   signInToken,
		response: reflect.TypeFor[api.None](), statuses: []int{http.StatusOK},
		handle: g.signOut,
	}}
}

// authenticatePass identifies the holder of a link's or a sign-in's token.
func (g *gateway) authenticatePass(c *call, to *route) (err error) {
	if c.pass, err = g.signIns().Find(c.context(), c.bearer); err != nil {
		return err
	}
	c.caller = c.pass.Holder()
	signedIn := auth.IsSignIn(c.bearer)
	if signedIn && to.bearer == signInToken {
		// Signing out takes no rights, so that a sign-in can be ended before its origin gets them back.
		c.claims.Purpose = signInToken
		return nil
	}
	origin, err := g.signIns().Origin(c.context(), c.pass)
	if err != nil {
		return err
	}
	if !signedIn {
		c.claims.Purpose = linkToken
		return nil
	}
	c.temporary = auth.IsTemporary(origin)
	origin.ExpiresAt = c.caller.ExpiresAt
	c.caller = origin
	return nil
}

func (g *gateway) createSignInLink(c *call) error {
	link, err := g.signIns().Link(c.context(), c.caller, c.bearer)
	if err != nil {
		return err
	}
	return c.respond(http.StatusCreated, link)
}

func (g *gateway) redeemSignInLink(c *call) error {
	signIn, err := g.signIns().Redeem(c.context(), c.pass)
	if err != nil {
		return err
	}
	return c.respond(http.StatusOK, signIn)
}

func (g *gateway) signOut(c *call) error {
	if err := g.signIns().Revoke(c.context(), c.pass); err != nil {
		return err
	}
	return c.respond(http.StatusOK, api.None{})
}
