// Package amazon gets credentials for Amazon's services, and signs requests with them.
package amazon

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/bellows-autoscaler/bellows/internal/source/cloud"
)

// Settings are the block aws of a connection. Without keys, the credentials are the pod's own, from the SDK's default
// chain: IRSA, EKS Pod Identity, or else the node's role.
type Settings struct {
	// Region defaults to $AWS_REGION.
	Region string `json:"region,omitempty"`
	// RoleARN is a role to assume with those credentials.
	RoleARN    string `json:"roleARN,omitempty"`
	ExternalID string `json:"externalID,omitempty"`

	AccessKeyIDFile     string `json:"accessKeyIDFile,omitempty"`
	SecretAccessKeyFile string `json:"secretAccessKeyFile,omitempty"`
	SessionTokenFile    string `json:"sessionTokenFile,omitempty"`
}

// Validate implements connection.Settings.
func (s Settings) Validate() error {
	switch {
	case (s.AccessKeyIDFile == "") != (s.SecretAccessKeyFile == ""),
		s.SessionTokenFile != "" && s.AccessKeyIDFile == "":
		return errors.New("keys need both aws.accessKeyIDFile and aws.secretAccessKeyFile")
	case s.RoleARN != "" && !strings.HasPrefix(s.RoleARN, "arn:"):
		return errors.New("aws.roleARN must be a role's whole ARN, such as arn:aws:iam::123456789012:role/bellows")
	case s.ExternalID != "" && s.RoleARN == "":
		return errors.New("aws.externalID is for assuming a role: add aws.roleARN, or remove it")
	}
	return nil
}

type loadOption = func(*config.LoadOptions) error

// Identity holds credentials, and renews them before they expire. It is safe for concurrent use.
type Identity struct {
	// Region is empty if neither the settings nor the environment give one.
	Region string

	credentials aws.CredentialsProvider
}

// Open returns an identity that has its first credentials. Its errors, and those of the identity, are safe to show.
func Open(ctx context.Context, settings Settings, access cloud.Access) (*Identity, error) {
	options := []loadOption{config.WithRegion(settings.Region)}
	if settings.AccessKeyIDFile != "" {
		keys, err := readKeys(ctx, settings, access)
		if err != nil {
			return nil, err
		}
		options = append(options, config.WithCredentialsProvider(keys))
	}
	role := stscreds.AssumeRoleOptions{RoleARN: settings.RoleARN, RoleSessionName: "bellows"}
	if settings.ExternalID != "" {
		role.ExternalID = &settings.ExternalID
	}
	return open(ctx, access, role, options)
}

func readKeys(ctx context.Context, settings Settings, access cloud.Access) (aws.CredentialsProvider, error) {
	id, idErr := cloud.ReadLine(ctx, access, settings.AccessKeyIDFile)
	secret, secretErr := cloud.ReadLine(ctx, access, settings.SecretAccessKeyFile)
	token, tokenErr := cloud.ReadLine(ctx, access, settings.SessionTokenFile)
	if err := cmp.Or(idErr, secretErr, tokenErr); err != nil {
		return nil, err
	}
	keys := credentials.NewStaticCredentialsProvider(id, secret, token)
	if _, err := keys.Retrieve(ctx); err != nil {
		return nil, cloud.Fail(err, "a file with one of its keys is empty: check the Secret")
	}
	return keys, nil
}

// open loads the SDK's configuration, and assumes the role if that has an ARN.
func open(
	ctx context.Context, access cloud.Access, role stscreds.AssumeRoleOptions, options []loadOption,
) (*Identity, error) {
	loaded, err := config.LoadDefaultConfig(ctx, append(networkOptions(access), options...)...)
	if err != nil {
		return nil, cloud.Fail(err, "Amazon's settings cannot be loaded: check the profile, and the AWS_ variables")
	}
	identity := &Identity{Region: loaded.Region, credentials: loaded.Credentials}
	if role.RoleARN != "" {
		if loaded.Region == "" {
			return nil, ErrNoRegion
		}
		client := sts.NewFromConfig(loaded)
		assumed := stscreds.NewAssumeRoleProvider(client, role.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = role.RoleSessionName
			o.ExternalID = role.ExternalID
			o.Tags = role.Tags
		})
		identity.credentials = aws.NewCredentialsCache(assumed, renewEarly)
	}
	if _, err := identity.Retrieve(ctx); err != nil {
		return nil, err
	}
	return identity, nil
}

func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

// networkOptions make each of the SDK's providers dial with access, and keep it from logging.
func networkOptions(access cloud.Access) []loadOption {
	return []loadOption{
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly),
		// The SDK can add $AWS_CA_BUNDLE only to this kind of client.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(cloud.Timeout).WithTransportOptions(
			func(transport *http.Transport) { cloud.ConfigureTransport(transport, access) })),
		// In any other mode the SDK would replace the dialer.
		config.WithDefaultsMode(aws.DefaultsModeLegacy),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) {
			o.HTTPClient = cloud.HTTPClient(access)
		}),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = metadataClient(access) }),
	}
}

// metadataClient returns a client for EC2's metadata service. The SDK's own would replace the dialer.
func metadataClient(access cloud.Access) *imds.Client {
	client := cloud.HTTPClient(access)
	// Where pods are kept from the service, it does not answer at all.
	client.Timeout = time.Second
	// LoadDefaultConfig has already accepted the environment.
	environment, _ := config.NewEnvConfig()
	return imds.NewFromConfig(aws.Config{HTTPClient: client, Logger: logging.Nop{}, ConfigSources: []any{environment}})
}

// Retrieve implements aws.CredentialsProvider.
func (i *Identity) Retrieve(ctx context.Context) (aws.Credentials, error) {
	retrieved, err := i.credentials.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, explain(err)
	}
	return retrieved, nil
}
