package history

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/undlq/undlq/dlq/internal/origin"
)

// Fingerprint links a send to a later dead letter where SQS's message ID cannot: behind a topic or a bus,
// or where a consumer moves its failures to an error queue itself. It holds no message text.
type Fingerprint struct {
	// IDs are those inside the dead letter, such as its envelope's.
	IDs []string `json:"ids,omitempty"`
	// Payload is a hash of the dead letter's payload, and SentAt its SentTimestamp in Unix milliseconds.
	Payload string `json:"payload,omitempty"`
	SentAt  int64  `json:"sent_at,omitempty"`
	// Redriven means that a redrive policy put it in its queue, and so kept its ID.
	Redriven bool `json:"redriven,omitempty"`
	// Fixed is a hash of the payload that was sent, if that differs.
	Fixed string `json:"fixed,omitempty"`
}

// FingerprintOf describes a dead letter.
func FingerprintOf(letter *origin.Letter) *Fingerprint {
	const mostIDs = 4
	fingerprint := &Fingerprint{IDs: letter.IDs[:min(len(letter.IDs), mostIDs)], Payload: PayloadHash(letter), Redriven: letter.Kind == origin.SQS}
	if sent := letter.Message.SentAt(); !sent.IsZero() {
		fingerprint.SentAt = sent.UnixMilli()
	}
	return fingerprint
}

// PayloadHash is stored, so it must never change.
func PayloadHash(letter *origin.Letter) string {
	sum := sha256.Sum256([]byte(letter.Payload))
	return hex.EncodeToString(sum[:8])
}
