// Package bedrock calls Amazon Bedrock's ConverseStream with this process's own AWS credentials.
package bedrock

import (
	"cmp"
	"context"
	"errors"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/bedrockruntime"

	"github.com/perchplane/perch/shared/awsbody"
	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/model"
	"github.com/perchplane/perch/shared/model/internal/blocks"
	"github.com/perchplane/perch/shared/model/internal/link"
)

// Provider implements model.Provider. The zero Provider has no grants.
type Provider struct {
	client *sdk.Client
	grants []awsgrant.Bedrock
}

// New returns a Provider whose credentials and endpoint come from own alone. It needs no
// egress.Guard, which would refuse a VPC endpoint: nothing that a tenant writes bears on the address.
func New(own aws.Config, grants []awsgrant.Bedrock) Provider {
	client := sdk.NewFromConfig(own, sdk.WithAPIOptions(awsbody.Guard), func(options *sdk.Options) {
		// The engine retries, durably and without holding a worker.
		options.Retryer, options.RetryMaxAttempts = aws.NopRetryer{}, 0
	})
	return Provider{grants: grants, client: client}
}

// Grants returns what it was given.
func (p Provider) Grants() []awsgrant.Bedrock { return p.grants }

// Stream implements model.Provider.
func (p Provider) Stream(ctx context.Context, request *model.Request, emit func(string) error) (model.Reply, error) {
	grant, err := awsgrant.FindBedrock(p.grants, request.Provider.Metadata.Namespace, request.Model.Name)
	if err != nil {
		return model.Reply{}, model.Permanentf("%v", err)
	}
	family := familyOf(request.Model.Name)
	sent := *request
	sent.Messages = withLatestDocuments(sent.Messages)
	conversation, err := blocks.Arrange(sent, family.resultHolds)
	if err != nil {
		return model.Reply{}, err
	}
	output, err := p.client.ConverseStream(ctx, input(sent, conversation, family), func(options *sdk.Options) {
		options.Region = cmp.Or(grant.Region, options.Region)
		options.HTTPClient = link.New(options.HTTPClient, request.Provider.Spec)
	})
	if failure, ok := errors.AsType[*model.Failure](err); ok {
		return model.Reply{}, failure // the SDK's words around it say that the request was never sent
	}
	if err != nil {
		return model.Reply{}, err
	}
	stream := output.GetStream()
	defer func() { _ = stream.Close() }() // it only repeats the error of the stream
	return readStream(stream, conversation.NewDraft(emit))
}
