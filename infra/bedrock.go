package infra

import (
	"cmp"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/backend/aws/stack"
)

// maxBedrockModels keeps the worker's policy within the 10 KB that IAM allows a role.
const maxBedrockModels = 12

// Both kinds of grant share grantBytes of the 4 KB of a function's environment.
const grantBytes, bytesPerAWSGrant = 2600, 200

// BedrockGrant lets the ModelProviders of one namespace call models with the worker's role.
type BedrockGrant = awsgrant.Bedrock

func checkBedrockGrants(grants []BedrockGrant, awsGrants int) (m mistakes) {
	room := grantBytes - min(awsGrants, maxGrants)*bytesPerAWSGrant
	m.require(len(encode(grants)) <= room, "bedrockGrants: must fit in %d bytes of JSON beside %d awsGrants; "+
		"grant to a parent namespace, and share its ModelProvider", room, awsGrants)
	models := map[[2]string]bool{}
	for i, grant := range grants {
		if err := grant.Check(); err != nil {
			m = append(m, fmt.Errorf("bedrockGrants[%d]: %w", i, err))
		}
		for _, id := range grant.Models {
			models[[2]string{grant.Region, id}] = true
		}
	}
	if len(models) > maxBedrockModels {
		m = append(m, fmt.Errorf("bedrockGrants: names %d models; the limit is %d", len(models), maxBedrockModels))
	}
	return m
}

// callsGrantedModels allows all that any namespace is granted. The worker keeps each to its own.
func (g *program) callsGrantedModels() {
	const action = "bedrock:InvokeModelWithResponseStream"
	arn := func(region, account, resource string) *string {
		return new(fmt.Sprintf("arn:%s:bedrock:%s:%s:%s", *awscdk.Aws_PARTITION(), region, account, resource))
	}
	grants := g.plane.settings.BedrockGrants
	for _, grant := range grants {
		region := cmp.Or(grant.Region, *awscdk.Aws_REGION())
		for _, id := range grant.Models {
			model, isProfile := awsgrant.ModelBehind(id)
			if !isProfile {
				allow(g.role, arn(region, "", "foundation-model/"+model), action)
				continue
			}
			profile := arn(region, *awscdk.Aws_ACCOUNT_ID(), "inference-profile/"+id)
			allow(g.role, profile, action)
			// The profile picks the region, and the caller needs the right there too.
			routed := statement(arn("*", "", "foundation-model/"+model), action)
			routed.AddCondition(new("StringEquals"), map[string]*string{"bedrock:InferenceProfileArn": profile})
			g.role.AddToPolicy(routed)
		}
	}
	g.knowsBedrockGrants()
}

// knowsBedrockGrants gives no right. It lets a controller say what is not granted.
func (g *program) knowsBedrockGrants() {
	g.env[stack.EnvBedrockGrants] = new(encode(append([]BedrockGrant{}, g.plane.settings.BedrockGrants...)))
}
