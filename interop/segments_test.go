//go:build interop

package interop

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/undlq/undlq/archive"
)

func TestSegmentsOfOneAndOfSeveralPartsSurviveMoto(t *testing.T) {
	w, bucket := onMoto(t), unique("segments")
	must(w.S3("").CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket}))(t)
	for _, payloadBytes := range []int{1, 17 << 20} {
		place := must(archive.Open(t.Context(), archive.Options{AWS: w.Config(), Place: fmt.Sprintf("s3://%s/INC %d", bucket, payloadBytes)}))(t)
		if err := place.Probe(t.Context()); err != nil {
			t.Fatal(err)
		}
		want := &archive.Message{ID: "m-1", Body: "a pointer", Meta: archive.Meta{Payload: make([]byte, payloadBytes)}}
		must(rand.Read(want.Meta.Payload))(t)
		key := strings.TrimPrefix(must(place.Write(t.Context(), []*archive.Message{want}))(t), "s3://"+bucket+"/")
		head := must(w.S3("").HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &bucket, Key: &key}))(t)
		if inParts := strings.Contains(*head.ETag, "-"); inParts != (payloadBytes > 1) {
			t.Errorf("with a payload of %d bytes the ETag is %s", payloadBytes, *head.ETag)
		}
		read := 0
		for got, err := range place.Messages(t.Context()) {
			if read++; err != nil || !bytes.Equal(got.Meta.Payload, want.Meta.Payload) {
				t.Fatalf("a payload of %d bytes did not come back: %v", payloadBytes, err)
			}
		}
		if read != 1 {
			t.Errorf("read %d messages", read)
		}
	}
}
