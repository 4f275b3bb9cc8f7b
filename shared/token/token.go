// Package token signs the bearer tokens of runs and machines.
//
// A token is derived from what it names and is never stored. It proves only that Perch
// issued it: whether its run or machine still exists is for the stored state to say.
package token

import (
	"bytes"
	"context"
	"crypto/hmac"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/backend"
	"github.com/perchplane/perch/shared/document"
	"github.com/perchplane/perch/shared/problem"
)

// Purpose says which routes a token opens.
type Purpose string

// The purposes of tokens.
const (
	// Run is for the process that holds one lease on a run.
	Run Purpose = "run"
	// Join is for a machine that is being installed, and Machine for its agent from then on.
	Join    Purpose = "join"
	Machine Purpose = "machine"
)

func (p Purpose) prefix() string { return "perch_" + string(p) + "_" }

// Claims is what a token says.
type Claims struct {
	Purpose Purpose
	// Subject is the Run or the MachineAgent.
	Subject api.Owner
	// Epoch is that of a run's lease.
	Epoch int64
	// Server is the URL at which a joining machine reaches Perch.
	Server string
}

// payload is short because people paste join tokens.
type payload struct {
	Namespace string `json:"s"`
	Name      string `json:"n"`
	UID       string `json:"u"`
	Epoch     int64  `json:"e,omitempty"`
	Server    string `json:"h,omitempty"`
}

const signatureBytes = 16

// Signer issues and verifies tokens.
type Signer struct{ Keys backend.Keys }

// Issue returns the same token for the same claims, for as long as the installation lives.
func (s Signer) Issue(ctx context.Context, claims Claims) (string, error) {
	subject := claims.Subject
	signed := document.Marshal(payload{subject.Namespace, subject.Name, subject.UID, claims.Epoch, claims.Server})
	signature, err := s.sign(ctx, claims.Purpose, signed)
	if err != nil {
		return "", err
	}
	return claims.Purpose.prefix() + base64.RawURLEncoding.EncodeToString(append(signature, signed...)), nil
}

func (s Signer) sign(ctx context.Context, purpose Purpose, signed []byte) ([]byte, error) {
	signature, err := s.Keys.Sign(ctx, "token/"+string(purpose), signed)
	if err != nil {
		return nil, fmt.Errorf("sign a %s token: %w", purpose, err)
	}
	return signature[:signatureBytes], nil
}

// PurposeOf returns what a token looks to be for, or "" for a token that is not of this package.
func PurposeOf(token string) Purpose {
	for _, purpose := range []Purpose{Run, Join, Machine} {
		if strings.HasPrefix(token, purpose.prefix()) {
			return purpose
		}
	}
	return ""
}

// Verify returns the claims of a token that Issue made.
func (s Signer) Verify(ctx context.Context, token string) (Claims, error) {
	purpose := PurposeOf(token)
	foreign := problem.New(http.StatusUnauthorized, "this server did not issue the %s token; was it cut short?", purpose)
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, purpose.prefix()))
	if err != nil || len(raw) <= signatureBytes {
		return Claims{}, foreign
	}
	expected, err := s.sign(ctx, purpose, raw[signatureBytes:])
	if err != nil {
		return Claims{}, err
	}
	var said payload
	if !hmac.Equal(raw[:signatureBytes], expected) || document.Unmarshal(raw[signatureBytes:], &said) != nil {
		return Claims{}, foreign
	}
	subject := api.Owner{Ref: api.MachineAgents.Ref(said.Namespace, said.Name), UID: said.UID}
	if purpose == Run {
		subject.Kind = api.Runs.Name
	}
	return Claims{Purpose: purpose, Subject: subject, Epoch: said.Epoch, Server: said.Server}, nil
}

var joinToken = regexp.MustCompile(Join.prefix() + `[\w-]+`)

// Redact hides join tokens, which pipelines put into user data and so into other resources and logs.
func Redact[Text ~string | ~[]byte](text Text) Text {
	if !bytes.Contains([]byte(text), []byte(Join.prefix())) {
		return text
	}
	return Text(joinToken.ReplaceAllLiteral([]byte(text), []byte(Join.prefix()+"***")))
}
