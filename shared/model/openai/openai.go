// Package openai calls any server that streams OpenAI's Chat Completions.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/perchplane/perch/shared/errand"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/internal/link"
)

const defaultBaseURL = "https://api.openai.com/v1"

// Provider implements model.Provider.
type Provider struct {
	// Client should come from an egress.Guard, since tenants choose the address.
	Client *http.Client
}

// Stream implements model.Provider.
func (p Provider) Stream(ctx context.Context, request *model.Request, emit func(string) error) (model.Reply, error) {
	response, err := p.send(ctx, request)
	if err != nil {
		return model.Reply{}, err
	}
	defer response.Body.Close()
	return readStream(response.Body, emit)
}

// send does not go through the SDK's client, which adds nothing here but ten kilobytes to each call that is under way.
func (p Provider) send(ctx context.Context, request *model.Request) (*http.Response, error) {
	baseURL := cmp.Or(request.Provider.Spec.BaseURL, defaultBaseURL)
	var body []byte
	if err := errand.Aside(func() (err error) {
		body, err = encode(request, baseURL)
		return err
	}); err != nil {
		return nil, err
	}
	address, err := url.JoinPath(baseURL, "chat/completions")
	if err != nil {
		return nil, err
	}
	posted, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	posted.Header = http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"Perch"},
	}
	if request.APIKey != "" {
		posted.Header.Set("Authorization", "Bearer "+request.APIKey)
	}
	return link.New(p.Client, request.Provider.Spec).Do(posted)
}

func encode(request *model.Request, baseURL string) ([]byte, error) {
	params, err := parameters(*request, baseURL)
	if err != nil {
		return nil, err
	}
	params.SetExtraFields(map[string]any{"stream": true})
	return params.MarshalJSON()
}
