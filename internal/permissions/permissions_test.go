package permissions

import (
	"slices"
	"testing"
)

func TestWhateverMayBeEncryptedComesWithItsKey(t *testing.T) {
	keyVia := map[string]string{
		"sqs:ReceiveMessage": "sqs", "sqs:CancelMessageMoveTask": "sqs", "s3:GetObject": "s3", "logs:FilterLogEvents": "logs",
		"scheduler:GetSchedule": "scheduler", "dynamodb:GetItem": "dynamodb", "events:ListTargetsByRule": "events", "events:PutEvents": "events",
	}
	for _, limits := range []Limits{{}, {Table: "claims"}, {Table: "claims", ReadOnly: true}} {
		for _, command := range Commands() {
			policy, err := For([]string{command}, limits)
			if err != nil {
				t.Fatal(err)
			}
			var needed, granted []string
			for _, statement := range policy.Statement {
				for _, action := range statement.Action {
					if service := keyVia[action]; service != "" {
						needed = union(needed, service+".*.amazonaws.com")
					}
				}
				if statement.Sid == "Decrypt" {
					granted = statement.Condition["StringLike"]["kms:ViaService"]
				}
			}
			if !slices.Equal(granted, needed) {
				t.Errorf("%s with %+v may decrypt through %q, and needs %q", command, limits, granted, needed)
			}
		}
	}
}

func TestAFunctionMayBeInvokedAtLatest(t *testing.T) {
	const function = "arn:aws:lambda:us-east-1:123456789012:function:checkout"
	got := Limits{Destinations: []string{function, function + ":live"}}.resources(destinations)
	if want := []string{function, function + ":$LATEST", function + ":live"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
