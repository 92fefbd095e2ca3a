package archive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// encryption is the server-side encryption that each write asks for. The zero value leaves that to the bucket.
type encryption struct {
	mode  types.ServerSideEncryption
	keyID string
}

var encryptionModes = []types.ServerSideEncryption{
	types.ServerSideEncryptionAes256, types.ServerSideEncryptionAwsKms, types.ServerSideEncryptionAwsKmsDsse,
}

func newEncryption(mode, keyID string) (encryption, error) {
	e := encryption{types.ServerSideEncryption(mode), keyID}
	if keyID != "" {
		e.mode = cmp.Or(e.mode, types.ServerSideEncryptionAwsKms)
	}
	switch {
	case mode != "" && !slices.Contains(encryptionModes, e.mode):
		return e, fmt.Errorf("sse is %q; it must be AES256, aws:kms or aws:kms:dsse", mode)
	case keyID != "" && e.mode == types.ServerSideEncryptionAes256:
		return e, fmt.Errorf("sse %s uses S3's own key; for the KMS key %s, choose aws:kms", mode, keyID)
	case strings.ContainsFunc(keyID, func(r rune) bool { return r <= ' ' || r > '~' }):
		return e, fmt.Errorf("%q is not a KMS key's ID, ARN or alias", keyID)
	}
	return e, nil
}

func (e encryption) apply(input *s3.PutObjectInput) {
	if input.ServerSideEncryption = e.mode; e.keyID != "" {
		input.SSEKMSKeyId = &e.keyID
	}
}

// denialAdvice is needed because S3 does not say which condition of a bucket's policy refused a write.
func (e encryption) denialAdvice() string {
	const orAsk = ". Otherwise ask for s3:PutObject; `undlq iam` prints the policy"
	if e.mode == "" {
		return "If the bucket's policy demands an encryption header, pass --sse, and --sse-kms-key-id if it names a key" + orAsk
	}
	return "Check that --sse and --sse-kms-key-id are what the bucket's policy demands (it compares a key by its ARN), and that you may use the key" + orAsk
}
