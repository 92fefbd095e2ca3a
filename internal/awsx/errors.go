package awsx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// CallError is a failed AWS call, with what a responder needs to act on it.
type CallError struct {
	// Permission is the IAM action, such as "sqs:ReceiveMessage".
	Permission string
	Resource   string
	Region     string
	Err        error
	// Advice replaces the usual next step.
	Advice string
}

// Fail wraps the error of a call. An ARN's region outranks the configured one.
// Nil stays nil.
func (c *Clients) Fail(err error, permission, resource string) error {
	if err == nil {
		return nil
	}
	region := cmp.Or(ParseARN(resource).Region, c.config.Region)
	return &CallError{Permission: permission, Resource: resource, Region: region, Err: err}
}

func (e *CallError) Unwrap() error { return e.Err }

func (e *CallError) Error() string {
	text := e.Permission
	if e.Resource != "" {
		text += " on " + e.Resource
	}
	if e.Region != "" {
		text += " in " + e.Region
	}
	text += " failed: " + brief(e.Err)
	step := cmp.Or(e.Advice, e.nextStep())
	if known, ok := e.explanation(); ok {
		// The catalogue says what is wrong with a key; elsewhere the step names our own flags.
		if step == "" || IsKeyError(e.Err) {
			step = strings.TrimSuffix(known.Fix, ".")
		}
		return text + ". " + known.Meaning + " " + step + ". To check: " + e.fillIn(known.Check)
	}
	if step != "" {
		text += ". " + step
	}
	return text
}

func (e *CallError) nextStep() string {
	var noRegion *aws.MissingRegionError
	switch {
	case errors.As(e.Err, &noRegion), strings.Contains(e.Err.Error(), "Missing Region"):
		return "Pass --region, or set AWS_REGION"
	case IsLoginError(e.Err):
		return "Check --profile and log in again (for SSO: aws sso login)"
	case IsKeyError(e.Err):
		return "Check that the KMS key is enabled and that you have kms:Decrypt and kms:GenerateDataKey on it; a dead letter needs its source queue's key too"
	case IsDenied(e.Err):
		return "Ask for " + e.Permission + "; `undlq iam` prints the policy"
	case e.Permission == "sqs:GetQueueUrl" && MayBeDenied(e.Err):
		return "Check the name, --region and --profile; without " + e.Permission + ", give the queue's URL or ARN"
	case IsNotFound(e.Err):
		return "Check the name, --region and --profile"
	case IsThrottle(e.Err):
		return "Try again, with a lower --rate if it was a send"
	case IsUnreachable(e.Err):
		return "AWS cannot be reached: check the network, any proxy or VPN, and the endpoint if you set one"
	}
	return ""
}

// brief drops the SDK's preamble, which repeats what CallError says better.
func brief(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return strings.TrimRight(api.ErrorCode()+": "+api.ErrorMessage(), ":. ")
	}
	if _, ok := errors.AsType[*smithy.DeserializationError](err); ok && Status(err) >= 400 && !IsLoginError(err) {
		return fmt.Sprintf("HTTP %d in a form that is not AWS's, as from a proxy or an emulator that lacks the call", Status(err))
	}
	if dial, ok := errors.AsType[*net.OpError](err); ok && !IsLoginError(err) {
		return dial.Error()
	}
	if request, ok := errors.AsType[*url.Error](err); ok && IsUnreachable(err) {
		return request.Err.Error()
	}
	if timeout, ok := errors.AsType[timeoutError](err); ok && !IsLoginError(err) {
		return timeout.Error()
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		return operation.Err.Error()
	}
	return err.Error()
}

// EntryError turns a batch's failed entry into an error like that of a whole call.
func EntryError(code, text *string) error {
	return &smithy.GenericAPIError{Code: aws.ToString(code), Message: aws.ToString(text)}
}

// Code is AWS's code for the error, or empty if AWS did not answer.
func Code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// codeHas matches every spelling: AWS varies the case, prefix and suffix by protocol.
func codeHas(err error, parts ...string) bool {
	code := strings.ToLower(Code(err))
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(code, part) })
}

// IsThrottle reports a refusal that asks the caller to slow down.
func IsThrottle(err error) bool {
	return codeHas(err, "throttl", "toomanyrequests", "slowdown", "requestlimitexceeded", "throughputexceeded")
}

// IsDenied reports a missing permission.
func IsDenied(err error) bool {
	return codeHas(err, "accessdenied", "authorizationerror", "unauthorized", "forbidden")
}

// MayBeDenied is IsDenied for sqs:GetQueueUrl, which tells a caller without the
// permission that the queue "does not exist or you do not have access to it".
func MayBeDenied(err error) bool {
	return IsDenied(err) || IsNotFound(err) && strings.Contains(brief(err), "do not have access")
}

// IsNotFound reports a missing resource.
func IsNotFound(err error) bool {
	return !IsKeyError(err) && codeHas(err, "notfound", "nonexistent", "doesnotexist", "nosuch")
}

// IsKeyError reports that a KMS key was refused, disabled or missing.
func IsKeyError(err error) bool { return codeHas(err, "kms") && !IsThrottle(err) }

// IsLoginError reports credentials that are missing, wrong or expired.
func IsLoginError(err error) bool {
	if err == nil {
		return false
	}
	if _, ok := errors.AsType[*signer.SigningError](err); ok {
		return true
	}
	// The SDK gives a provider's failure no type of its own.
	return strings.Contains(err.Error(), "get identity:") ||
		codeHas(err, "expiredtoken", "invalidclienttokenid", "unrecognizedclient", "invalidaccesskeyid",
			"signaturedoesnotmatch", "invalidsecurity", "invalidsignature", "missingauthenticationtoken")
}

// Status is the HTTP status behind an error, or zero if AWS did not answer.
func Status(err error) int {
	status, _ := reply(err)
	return status
}

// BucketRegion is the region that S3 named when it refused a call, or empty.
func BucketRegion(err error) string {
	_, header := reply(err)
	return header.Get("X-Amz-Bucket-Region")
}

func reply(err error) (status int, header http.Header) {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil {
		return failed.Response.StatusCode, failed.Response.Header
	}
	return 0, nil
}

// NeverConnected marks the error of a request that got no connection, and so never left this machine.
func NeverConnected(err error) error { return connectError{err} }

type connectError struct{ error }

func (e connectError) Unwrap() error { return e.error }

// IsUnreachable reports a call that got no connection: a name that does not resolve,
// a refused dial, a failed TLS handshake. Its Fate is Busy.
func IsUnreachable(err error) bool {
	return neverConnected(err) && !IsLoginError(err) && !errors.Is(err, context.Canceled)
}

func neverConnected(err error) bool {
	if _, ok := errors.AsType[connectError](err); ok {
		return true
	}
	// An HTTP client that is not net/http's tells no trace.
	dial, ok := errors.AsType[*net.OpError](err)
	return ok && (dial.Op == "dial" || dial.Op == "proxyconnect")
}

// Fate is what a failed send says about its message.
type Fate int

const (
	// Unknown means that the message may have arrived: a timeout, a broken connection, a 5xx.
	Unknown Fate = iota
	// Busy means that it did not arrive, and a later try may work.
	Busy
	// Rejected means that it did not arrive, for a reason in this message.
	Rejected
	// Barred means that it did not arrive, and no other would: login, permission, key or a missing destination.
	Barred
)

// FateOf judges the error of a send that the SDK did not retry. Whatever does
// not prove a refusal is Unknown.
func FateOf(err error) Fate {
	if IsThrottle(err) {
		return Busy
	}
	if IsLoginError(err) {
		return Barred
	}
	if neverConnected(err) {
		return Busy
	}
	if _, ok := errors.AsType[smithy.InvalidParamsError](err); ok {
		return Rejected
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status := response.HTTPStatusCode()
		if status < 400 || status >= 500 || status == http.StatusRequestTimeout {
			return Unknown
		}
	} else if Code(err) == "" {
		return Unknown
	}
	if IsDenied(err) || IsNotFound(err) || IsKeyError(err) {
		return Barred
	}
	return Rejected
}

// Unchecked says in a few words why an optional call gave no answer.
func Unchecked(err error) string {
	call, ok := errors.AsType[*CallError](err)
	switch {
	case !ok || errors.Is(err, context.Canceled):
		return err.Error()
	case IsDenied(err):
		return "denied: " + call.Permission
	default:
		return fmt.Sprintf("%s failed: %s", call.Permission, brief(call.Err))
	}
}
