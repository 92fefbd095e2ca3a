package idempotency_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	_ "modernc.org/sqlite"
)

// handleOnce applies a message unless one with the same key was applied before.
// The key and the effect share a transaction, so a failure leaves neither.
func handleOnce(ctx context.Context, db *sql.DB, m types.Message) (applied bool, err error) {
	key := aws.ToString(m.MessageAttributes["undlq-dedupe-key"].StringValue)
	if key == "" {
		key = aws.ToString(m.MessageId) // This still catches SQS's own repeats.
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }() // After a commit it does nothing.

	result, err := tx.ExecContext(ctx, "INSERT INTO handled (key) VALUES (?) ON CONFLICT DO NOTHING", key)
	if err != nil {
		return false, err
	}
	if fresh, err := result.RowsAffected(); fresh == 0 || err != nil {
		return false, err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO charges (amount) VALUES (json_extract(?, '$.amount'))", m.Body); err != nil {
		return false, err
	}
	return true, tx.Commit()
}

// A consumer that reads the dedupe attribute charges once, although a send
// that was in doubt is made again and so arrives under a new message ID.
func Example_consumer() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // Each connection would have its own memory.
	if _, err := db.ExecContext(ctx, "CREATE TABLE handled (key TEXT PRIMARY KEY); CREATE TABLE charges (amount NOT NULL)"); err != nil {
		log.Fatal(err)
	}

	for _, delivery := range []struct{ id, key, body string }{
		{"message-1", "key-a", `{"amount": 40}`},
		{"message-2", "key-a", `{"amount": 40}`},
		{"message-3", "key-b", `{"total": 2}`},
		{"message-4", "key-b", `{"amount": 2}`},
	} {
		applied, err := handleOnce(ctx, db, types.Message{
			MessageId: &delivery.id, Body: &delivery.body,
			MessageAttributes: map[string]types.MessageAttributeValue{"undlq-dedupe-key": {DataType: new("String"), StringValue: &delivery.key}},
		})
		switch {
		case err != nil:
			fmt.Println(delivery.id, "failed, so its key stays free")
		case applied:
			fmt.Println(delivery.id, "applied")
		default:
			fmt.Println(delivery.id, "skipped as a repeat")
		}
	}

	var total int
	if err := db.QueryRowContext(ctx, "SELECT sum(amount) FROM charges").Scan(&total); err != nil {
		log.Fatal(err)
	}
	fmt.Println("charged", total)
	// Output:
	// message-1 applied
	// message-2 skipped as a repeat
	// message-3 failed, so its key stays free
	// message-4 applied
	// charged 42
}
