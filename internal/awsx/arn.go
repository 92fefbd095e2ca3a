package awsx

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// ParseARN returns the zero ARN for text that is not one.
func ParseARN(s string) arn.ARN {
	parsed, _ := arn.Parse(s) // Callers test the fields that they need.
	return parsed
}

// Name shortens the ARN of a queue, topic, function, bus or rule to its name.
// Anything else is returned as it is.
func Name(s string) string {
	parsed, err := arn.Parse(s)
	if err != nil {
		return s
	}
	switch parsed.Service {
	case "sns":
		topic, _, _ := strings.Cut(parsed.Resource, ":")
		return topic
	case "lambda":
		return strings.TrimPrefix(parsed.Resource, "function:")
	default:
		return parsed.Resource[strings.LastIndexByte(parsed.Resource, '/')+1:]
	}
}

// IsFIFO reports whether a queue's or topic's name, URL or ARN is that of a FIFO one.
func IsFIFO(s string) bool { return strings.HasSuffix(s, ".fifo") }
