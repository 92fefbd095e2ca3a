//go:build interop

package idempotency

import (
	"crypto/rand"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
)

func TestDynamoConformsOnMoto(t *testing.T) {
	endpoint := os.Getenv("UNDLQ_MOTO_URL")
	if endpoint == "" {
		t.Skip("the suite in ../interop starts moto and runs this with UNDLQ_MOTO_URL set")
	}
	config := aws.Config{Region: "us-east-1", BaseEndpoint: &endpoint, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	conform(t, func(t *testing.T) Options {
		rowID := "dynamodb://ledger-" + rand.Text()
		for _, want := range []bool{true, false} {
			if created, err := CreateTable(t.Context(), TableOptions{AWS: config, Table: rowID}); created != want || err != nil {
				t.Fatalf("CreateTable = %v, %v; want %v", created, err, want)
			}
		}
		return Options{Place: rowID, AWS: config}
	})
}
