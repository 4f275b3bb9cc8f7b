package infra

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/perchplane/perch/sdk/api"
)

// FromContext reads settings from CDK context, over the Defaults, and validates them.
// lookup returns nil for a key that is not set.
func FromContext(lookup func(key string) any) (Settings, error) {
	s := Defaults()
	var adminARNs []string
	fields := contextFields(&s)
	fields["admin"] = &adminARNs

	var m mistakes
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if value := lookup(key); value != nil {
			if err := assign(fields[key], value); err != nil {
				m = append(m, fmt.Errorf("%s: %w", key, err))
			}
		}
	}
	if len(m) > 0 {
		return Settings{}, errors.Join(m...)
	}
	for _, arn := range adminARNs {
		s.Admins = append(s.Admins, api.Subject{IAM: arn})
	}
	return s, s.Validate()
}

func contextFields(s *Settings) map[string]any {
	return map[string]any{
		"admins":               &s.Admins,
		"awsGrants":            &s.AWSGrants,
		"bedrockGrants":        &s.BedrockGrants,
		"binaries":             &s.Binaries,
		"allowPrivateEgress":   &s.AllowPrivateEgress,
		"logRetentionDays":     &s.LogRetentionDays,
		"retainData":           &s.Data.Retain,
		"rotateKey":            &s.Data.RotateKey,
		"spread":               &s.Data.Spread,
		"tableName":            &s.Data.TableName,
		"tableStreamArn":       &s.Data.TableStreamARN,
		"bucketName":           &s.Data.BucketName,
		"keyArn":               &s.Data.KeyARN,
		"minWorkers":           &s.Workers.Min,
		"maxWorkers":           &s.Workers.Max,
		"workerCapacity":       &s.Workers.Capacity,
		"workerIdleSeconds":    &s.Workers.IdleSeconds,
		"leaseSeconds":         &s.Workers.LeaseSeconds,
		"workerImage":          &s.Workers.Image,
		"sandboxImages":        &s.SandboxImages,
		"vpcId":                &s.Network.VPCID,
		"subnetIds":            &s.Network.SubnetIDs,
		"publicIp":             &s.Network.PublicIP,
		"reconcileConcurrency": &s.ReconcileConcurrency,
		"apiRateLimit":         &s.API.RateLimit,
		"gatewayMemory":        &s.API.MemoryMB,
		"backlogLimit":         &s.API.BacklogLimit,
		"backlogSeconds":       &s.API.BacklogSeconds,
		"accessLogs":           &s.API.AccessLogs,
		"accessLogsRole":       &s.API.AccessLogsRole,
		"domainName":           &s.API.DomainName,
		"certificateArn":       &s.API.CertificateARN,
		"hostedZoneId":         &s.API.HostedZoneID,
		"oidcIssuer":           &s.Console.Issuer,
		"oidcClientId":         &s.Console.ClientID,
		"oidcScopes":           &s.Console.Scopes,
		"dashboard":            &s.Monitoring.Dashboard,
		"alarmTopicArn":        &s.Monitoring.AlarmTopicARN,
	}
}

// assign takes a JSON value, as cdk.json gives it, or its text, as --context does.
func assign(field, value any) error {
	text, isText := value.(string)
	if !isText {
		text = encode(value)
	}
	expected := "a JSON list of subjects"
	switch field := field.(type) {
	case *string:
		if !isText {
			return fmt.Errorf("must be a string, not %s", text)
		}
		*field = text
		return nil
	case *[]string:
		if !strings.HasPrefix(text, "[") && isText {
			*field = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
			return nil
		}
		expected = "a list of strings"
	case *[]Grant, *[]BedrockGrant:
		expected = "a JSON list of grants"
	case *map[string]SandboxImage:
		*field, expected = nil, "a JSON object of images" // the decoder would add to the defaults
	case *int:
		expected = "a whole number"
	case *bool:
		expected = "true or false"
	}
	if !json.Valid([]byte(text)) {
		return fmt.Errorf("must be %s, not %q", expected, text)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(field); err != nil {
		return fmt.Errorf("must be %s, not %s: %w", expected, text, err)
	}
	return nil
}
