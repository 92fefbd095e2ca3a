package sandbox

import "net/http"

// encryptionDemand is a bucket policy that denies writes without these headers.
type encryptionDemand struct{ mode, keyID string }

// DemandEncryption makes a bucket refuse a write unless it names this mode and, if it is not empty, this key.
func (sb *Sandbox) DemandEncryption(bucket, mode, keyID string) {
	defer sb.lock()()
	sb.encryptionDemands[bucket] = encryptionDemand{mode, keyID}
}

// checkEncryption is called with mu held.
func (sb *Sandbox) checkEncryption(c *call, bucket string) error {
	if c.Operation != "PutObject" && c.Operation != "CreateMultipartUpload" {
		return nil
	}
	mode, keyID := c.request.Header.Get("X-Amz-Server-Side-Encryption"), c.request.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")
	if keyID != "" && mode != "aws:kms" && mode != "aws:kms:dsse" {
		return errorf(http.StatusBadRequest, "InvalidArgument", "A KMS key needs the header x-amz-server-side-encryption: aws:kms")
	}
	if demand, ok := sb.encryptionDemands[bucket]; ok && (mode != demand.mode || demand.keyID != "" && keyID != demand.keyID) {
		return errorf(http.StatusForbidden, "AccessDenied", "User: %s is not authorized to perform: s3:PutObject on resource: %q with an explicit deny in a resource-based policy", c.identity(), c.Resource)
	}
	return nil
}
