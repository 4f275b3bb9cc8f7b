package awsboot

import (
	"fmt"
	"os"

	"github.com/perchplane/perch/shared/awsgrant"
	"github.com/perchplane/perch/shared/backend/aws/stack"
	"github.com/perchplane/perch/shared/document"
)

// BedrockGrants returns the stack's.
func (*Program) BedrockGrants() ([]awsgrant.Bedrock, error) {
	grants, err := document.Decode[[]awsgrant.Bedrock]([]byte(os.Getenv(stack.EnvBedrockGrants)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stack.EnvBedrockGrants, err)
	}
	return grants, nil
}
