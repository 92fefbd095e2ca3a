package sandbox

import (
	"cmp"
	"strings"
)

func init() {
	register("kms", service{protocol: jsonProtocol{}})
	handleOn("kms", "DescribeKey", (*Sandbox).keyOf, (*storedKey).describeKey)
	handleOn("kms", "GetKeyPolicy", (*Sandbox).keyOf, (*storedKey).getKeyPolicy)
}

// Key is a KMS key in the default account and region. It is described, and encrypts nothing: see QueueOptions.KeyError.
type Key struct {
	// Alias begins with "alias/". One under "alias/aws/" makes the key AWS's own.
	Alias string
	// State is Enabled unless set.
	State, Policy string
}

type storedKey struct {
	Key
	arn string
}

// CreateKey returns the key's ARN.
func (sb *Sandbox) CreateKey(key Key) string {
	defer sb.lock()()
	stored := &storedKey{key, makeARN("kms", "", "", "key/"+sb.newID())}
	sb.keys = append(sb.keys, stored)
	return stored.arn
}

type keyInput struct {
	KeyID string `json:"KeyId"`
}

func (in *keyInput) describe(_ *Sandbox, c *call) {
	switch c.Resource = in.KeyID; {
	case strings.HasPrefix(in.KeyID, "alias/"):
		c.Resource = c.arn("kms", in.KeyID)
	case !strings.HasPrefix(in.KeyID, "arn:"):
		c.Resource = c.arn("kms", "key/"+in.KeyID)
	}
}

// keyOf finds an alias only for DescribeKey: GetKeyPolicy takes none.
func (sb *Sandbox) keyOf(c *call) (*storedKey, error) {
	found := find(sb.keys, func(k *storedKey) bool {
		return c.Resource == k.arn || (c.Operation == "DescribeKey" && c.Resource == makeARN("kms", "", "", k.Alias))
	})
	if found == nil {
		return nil, errorf(400, "NotFoundException", "Key '%s' does not exist", c.Resource)
	}
	return found, nil
}

type describeKeyOutput struct {
	KeyMetadata struct{ Arn, KeyState, KeyManager string }
}

func (k *storedKey) describeKey(_ *call, _ *keyInput) (out describeKeyOutput, err error) {
	out.KeyMetadata.Arn, out.KeyMetadata.KeyState, out.KeyMetadata.KeyManager = k.arn, cmp.Or(k.State, "Enabled"), "CUSTOMER"
	if strings.HasPrefix(k.Alias, "alias/aws/") {
		out.KeyMetadata.KeyManager = "AWS"
	}
	return out, nil
}

func (k *storedKey) getKeyPolicy(_ *call, _ *keyInput) (out struct{ Policy string }, err error) {
	out.Policy = k.Policy
	return out, nil
}
