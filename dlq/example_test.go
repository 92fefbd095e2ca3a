package dlq_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/internal/sandbox"
)

// Look at a dead-letter queue, archive what is not JSON, and redrive the rest.
func Example() {
	ctx := context.Background()
	// A real program calls config.LoadDefaultConfig, and leaves StateDir empty.
	awsConfig, stateDir, cleanUp := practiceAccount()
	defer cleanUp()
	engine, err := dlq.New(dlq.Options{AWS: awsConfig, StateDir: stateDir})
	check(err)

	snapshot, err := engine.Peek(ctx, dlq.PeekOptions{Source: "orders-dlq"})
	check(err)
	for _, cause := range snapshot.Causes {
		fmt.Println(cause.Count, "by", cause.Evidence)
	}
	poison := snapshot.Causes[1].ID
	check(snapshot.Close())

	proposal, err := engine.Prepare(ctx, dlq.Plan{
		Source: "orders-dlq",
		Rate:   dlq.MaxRate,
		Rules: []dlq.Rule{
			{Action: dlq.Archive, To: "s3://dlq-archive/INC-1", Select: dlq.Selection{Causes: []string{poison}}},
			{Action: dlq.Redrive},
		},
	}, dlq.PrepareOptions{})
	check(err)
	fmt.Println(proposal.Coverage)

	run, err := engine.Start(ctx, proposal, dlq.RunOptions{})
	check(err)
	result, err := run.Wait()
	check(err)
	check(proposal.Close())
	fmt.Printf("%d sent, %d archived, complete: %t\n", result.Outcomes.Sent, result.Outcomes.Archived, result.Complete)

	// Output:
	// 20 by shape
	// 2 by payload
	// Covers exactly these 22 messages; later arrivals stay.
	// 20 sent, 2 archived, complete: true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func practiceAccount() (_ aws.Config, stateDir string, cleanUp func()) {
	sb := sandbox.New()
	orders, dead := sb.CreatePair("orders")
	dead.SeedFrom(orders, 20)
	dead.Seed(sandbox.Message{Body: "<html>"}, sandbox.Message{Body: "<html>"})
	sb.CreateBucket("dlq-archive")
	stateDir, err := os.MkdirTemp("", "undlq-example")
	check(err)
	return sb.Config(), stateDir, func() {
		sb.Close()
		check(os.RemoveAll(stateDir))
	}
}
