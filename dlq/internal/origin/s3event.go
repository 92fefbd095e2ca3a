package origin

import (
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	testEvent   = Defect{Code: "S3TestEvent", Text: "payload is S3's test event, which has no Records"}
	emptyObject = Defect{Code: "EmptyObject", Text: "payload is an S3 event for an empty object"}
)

func s3TestEvent(l *Letter, doc gjson.Result) bool {
	if doc.Get("Event").Str != "s3:TestEvent" {
		return false
	}
	l.noteLayer(S3Event)
	l.fact("Bucket", doc.Get("Bucket").Str)
	l.Defect = &testEvent
	return true
}

func s3Event(l *Letter, doc gjson.Result) bool {
	if doc.Get("Records.0.eventSource").Str != "aws:s3" {
		return false
	}
	l.noteLayer(S3Event)
	for _, record := range doc.Get("Records").Array() {
		name, object := record.Get("eventName").Str, record.Get("s3.object")
		l.fact("S3 event", name)
		l.fact(FactS3Object, "s3://"+record.Get("s3.bucket.name").Str+"/"+formDecoded(object.Get("key").Str))
		if object.Get("size").Raw == "0" && !strings.Contains(name, "Remove") && !strings.Contains(name, "Expiration") {
			l.Defect = &emptyObject
		}
	}
	return true
}

func formDecoded(key string) string {
	if decoded, err := url.QueryUnescape(key); err == nil {
		return decoded
	}
	return key
}
