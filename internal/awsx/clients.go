// Package awsx sets up AWS clients, describes queues, and explains AWS's errors.
package awsx

import (
	"cmp"
	"reflect"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// Clients makes each service's client on first use, once per region.
// In every method an empty region means the configured one.
type Clients struct {
	config aws.Config
	mu     sync.Mutex
	made   map[clientKey]any
}

type clientKey struct {
	service reflect.Type
	region  string
}

// New calls nothing.
func New(config aws.Config) *Clients {
	return &Clients{config: Bounded(config), made: map[clientKey]any{}}
}

// Config is the configuration that the clients are made from.
func (c *Clients) Config() aws.Config { return c.config }

// Region is the configured region.
func (c *Clients) Region() string { return c.config.Region }

// SQS returns the SQS client.
func (c *Clients) SQS(region string) *sqs.Client { return client(c, region, sqs.NewFromConfig) }

// SNS returns the SNS client.
func (c *Clients) SNS(region string) *sns.Client { return client(c, region, sns.NewFromConfig) }

// S3 returns the S3 client. Stores behind a custom endpoint have no DNS name
// per bucket, so there it uses path-style addresses.
func (c *Clients) S3(region string) *s3.Client {
	return client(c, region, s3.NewFromConfig, func(o *s3.Options) {
		o.UsePathStyle = o.UsePathStyle || o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true
	})
}

// STS returns the STS client.
func (c *Clients) STS(region string) *sts.Client { return client(c, region, sts.NewFromConfig) }

// Lambda returns the Lambda client.
func (c *Clients) Lambda(region string) *lambda.Client {
	return client(c, region, lambda.NewFromConfig)
}

// Logs returns the CloudWatch Logs client.
func (c *Clients) Logs(region string) *cloudwatchlogs.Client {
	return client(c, region, cloudwatchlogs.NewFromConfig)
}

// CloudWatch returns the client for metrics and alarms.
func (c *Clients) CloudWatch(region string) *cloudwatch.Client {
	return client(c, region, cloudwatch.NewFromConfig)
}

// Events returns the EventBridge client.
func (c *Clients) Events(region string) *eventbridge.Client {
	return client(c, region, eventbridge.NewFromConfig)
}

// KMS returns the KMS client.
func (c *Clients) KMS(region string) *kms.Client { return client(c, region, kms.NewFromConfig) }

// IAM returns the IAM client.
func (c *Clients) IAM(region string) *iam.Client { return client(c, region, iam.NewFromConfig) }

// ECS returns the ECS client.
func (c *Clients) ECS(region string) *ecs.Client { return client(c, region, ecs.NewFromConfig) }

func client[Client, Options any](c *Clients, region string, build func(aws.Config, ...func(*Options)) *Client, options ...func(*Options)) *Client {
	key := clientKey{reflect.TypeFor[Client](), cmp.Or(region, c.config.Region)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made[key] == nil {
		config := c.config.Copy()
		config.Region = key.region
		c.made[key] = build(config, options...)
	}
	return c.made[key].(*Client)
}
