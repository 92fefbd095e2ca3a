package policy_test

import (
	"strings"
	"testing"

	"github.com/undlq/undlq/internal/doctor/policy"
)

const (
	topic = "arn:aws:sns:us-east-1:111111111111:orders"
	queue = "arn:aws:sqs:us-east-1:111111111111:billing"
	allow = `"Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sqs:SendMessage","Resource":"` + queue + `"`
	deny  = `"Effect":"Deny","Principal":"*","Action":"sqs:*","Resource":"*"`
)

var send = policy.Request{
	Service: "sns.amazonaws.com", Action: "sqs:SendMessage", Resource: queue,
	Context: map[string]string{policy.SourceARN: topic, policy.SourceAccount: "111111111111", policy.SourceOwner: ""},
}

func document(statements ...string) string {
	return `{"Version":"2012-10-17","Statement":[{` + strings.Join(statements, "},{") + `}]}`
}

func when(operator, key, value string) string {
	return `,"Condition":{"` + operator + `":{"` + key + `":` + value + `}}`
}

func TestJudge(t *testing.T) {
	for name, c := range map[string]struct {
		text   string
		want   policy.Verdict
		reason string
	}{
		"no policy":         {"", policy.Deny, "no policy"},
		"not JSON":          {"{", policy.Unknown, "not a JSON object"},
		"null":              {"null", policy.Unknown, "not a JSON object"},
		"malformed":         {document(`"Action":{"a":1}`), policy.Unknown, "statement 1"},
		"plain":             {document(`"Sid":"Sns",` + allow), policy.Allow, `"Sns"`},
		"lone statement":    {`{"Statement":{` + allow + `}}`, policy.Allow, "statement 1"},
		"wildcards":         {document(`"Effect":"Allow","Principal":"*","Action":["s3:*","SQS:Send*"],"Resource":"arn:aws:sqs:*:bill?ng"`), policy.Allow, ""},
		"other action":      {document(strings.Replace(allow, "SendM", "ReceiveM", 1)), policy.Deny, "no statement"},
		"other service":     {document(strings.Replace(allow, "sns.", "s3.", 1)), policy.Deny, "no statement"},
		"account root":      {document(`"Effect":"Allow","Principal":{"AWS":"arn:aws:iam::111111111111:root"},"Action":"*"`), policy.Deny, ""},
		"other queue":       {document(strings.Replace(allow, "billing", "old", 1)), policy.Deny, "its Resource is"},
		"this topic":        {document(allow + when("ArnEquals", "AWS:SourceArn", `["x","`+topic+`"]`)), policy.Allow, ""},
		"other topic":       {document(allow + when("ArnEquals", "aws:SourceArn", `"`+topic+`2"`)), policy.Deny, "only if aws:SourceArn"},
		"ArnEquals star":    {document(allow + when("ArnEquals", "aws:SourceArn", `"arn:aws:sns:*:*:ord*"`)), policy.Allow, ""},
		"StringEquals star": {document(allow + when("StringEquals", "aws:SourceArn", `"arn:aws:sns:*"`)), policy.Deny, ""},
		"bare account":      {document(allow + when("StringEquals", "aws:SourceAccount", `111111111111`)), policy.Allow, ""},
		"set operator":      {document(allow + when("ForAnyValue:StringLike", "aws:SourceArn", `"*:orders"`)), policy.Allow, ""},
		"absent key":        {document(allow + when("StringEquals", "aws:SourceOwner", `"111111111111"`)), policy.Deny, ""},
		"absent IfExists":   {document(allow + when("StringEqualsIfExists", "aws:SourceOwner", `"2"`)), policy.Allow, ""},
		"other key":         {document(allow + when("StringEquals", "aws:SourceOrgID", `"o-1"`)), policy.Unknown, "aws:SourceOrgID"},
		"other operator":    {document(allow + when("Null", "aws:SourceArn", `false`)), policy.Unknown, "Null"},
		"variable":          {document(allow + when("ArnLike", "aws:SourceArn", `"${aws:x}"`)), policy.Unknown, ""},
		"sure beats unsure": {document(allow, allow+when("IpAddress", "aws:SourceIp", `"10.0.0.0/8"`)), policy.Allow, "statement 1"},
		"deny wins":         {document(allow, deny), policy.Deny, "statement 2 denies"},
		"deny others":       {document(allow, deny+when("ArnNotEquals", "aws:SourceArn", `"`+topic+`"`)), policy.Allow, ""},
		"deny all but one":  {document(allow, deny+when("ArnNotLike", "aws:SourceArn", `"`+topic+`2"`)), policy.Deny, "denies"},
		"may deny":          {document(allow, deny+when("StringNotEquals", "aws:SourceVpce", `"v"`)), policy.Unknown, "may deny"},
		"may deny no allow": {document(deny + when("StringNotEquals", "aws:SourceVpce", `"v"`)), policy.Deny, "no statement"},
		"TLS only":          {document(allow, deny+when("Bool", "aws:SecureTransport", `"false"`)), policy.Allow, ""},
		"NotPrincipal":      {document(allow, `"Effect":"Deny","NotPrincipal":{"AWS":"x"},"Action":"*"`), policy.Unknown, ""},
		"NotAction":         {document(allow, `"Effect":"Deny","Principal":"*","NotAction":"sqs:SendMessage"`), policy.Allow, ""},
	} {
		if got := policy.Judge(c.text, send); got.Verdict != c.want || !strings.Contains(got.Reason, c.reason) {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.want, c.reason)
		}
	}
}

func TestAddKeepsWhatWasWritten(t *testing.T) {
	const old = `{"Sid":"A","Effect":"Allow","Novel":[1.50],"Principal":"*","Action":["sqs:Get<&>"]}`
	d, err := policy.Parse(`{"Version":"2008-10-17", "Id":"mine", "Statement":` + old + `}`)
	if err != nil {
		t.Fatal(err)
	}
	d.Add(policy.Statement{Sid: "A", Effect: "Allow", Principal: policy.Principal{"Service": {send.Service}}, Action: policy.List{send.Action}})
	want := `{"Id":"mine","Version":"2008-10-17","Statement":[` + old +
		`,{"Sid":"A2","Effect":"Allow","Principal":{"Service":"sns.amazonaws.com"},"Action":"sqs:SendMessage"}]}`
	if got := d.String(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
