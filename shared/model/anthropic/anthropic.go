// Package anthropic calls Anthropic's Messages API, or a server that streams the same.
package anthropic

import (
	"cmp"
	"context"
	"net/http"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/perchplane/perch/sdk/api"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/internal/blocks"
	"github.com/perchplane/perch/shared/model/internal/link"
)

const defaultBaseURL = "https://api.anthropic.com"

// Provider implements model.Provider.
type Provider struct {
	// Client should come from an egress.Guard, since tenants choose the address.
	Client *http.Client
}

// Stream implements model.Provider.
func (p Provider) Stream(ctx context.Context, request *model.Request, emit func(string) error) (model.Reply, error) {
	conversation, err := blocks.Arrange(*request, func(api.Attachment) bool { return true })
	if err != nil {
		return model.Reply{}, err
	}
	var response *http.Response
	options := []option.RequestOption{
		option.WithBaseURL(cmp.Or(request.Provider.Spec.BaseURL, defaultBaseURL)),
		option.WithHTTPClient(link.New(p.Client, request.Provider.Spec)),
		option.WithMaxRetries(0), // the engine retries, durably and without holding a worker
		option.WithResponseInto(&response),
	}
	if request.APIKey != "" {
		options = append(options, option.WithAPIKey(request.APIKey))
	}
	// Not sdk.NewClient: it would send this process's ANTHROPIC_API_KEY to a tenant's server.
	messages := sdk.NewMessageService(options...)
	if err := messages.NewStreaming(ctx, parameters(*request, conversation)).Err(); err != nil {
		return model.Reply{}, err
	}
	defer response.Body.Close()
	return readStream(response.Body, conversation.NewDraft(emit))
}
