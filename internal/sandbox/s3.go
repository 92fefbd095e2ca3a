package sandbox

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

func init() {
	actions := map[string]string{
		"PutObject": "PutObject", "CreateMultipartUpload": "PutObject", "UploadPart": "PutObject", "CompleteMultipartUpload": "PutObject",
		"AbortMultipartUpload": "AbortMultipartUpload", "DeleteObject": "DeleteObject",
		"GetObject": "GetObject", "HeadObject": "GetObject",
		"ListObjectsV2": "ListBucket", "HeadBucket": "ListBucket", "GetBucketLocation": "GetBucketLocation",
	}
	register("s3", service{
		protocol: s3Protocol{}, actions: actions,
		throttled: &Error{Status: http.StatusServiceUnavailable, Code: "SlowDown"},
		denied:    &Error{Status: http.StatusForbidden, Code: "AccessDenied"},
	})
	for name := range actions {
		handle("s3", name, (*Sandbox).serveS3)
	}
}

// s3Protocol only names a request and its errors. gofakes3 does the rest.
type s3Protocol struct{ queryProtocol }

func (s3Protocol) operation(c *call) string {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(c.request.URL.Path, "/"), "/")
	c.Resource = strings.TrimSuffix("arn:aws:s3:::"+bucket+"/"+key, "/")
	query, target := c.request.URL.Query(), "object"
	switch {
	case query.Has("location"):
		target = "location"
	case bucket == "":
		target = "account"
	case key == "":
		target = "bucket"
	case query.Has("uploads"):
		target = "uploads"
	case query.Has("uploadId"):
		target = "upload"
	}
	route := c.request.Method + " " + target
	if name, ok := s3Routes[route]; ok {
		return name
	}
	return route
}

var s3Routes = map[string]string{
	"GET location": "GetBucketLocation", "GET bucket": "ListObjectsV2", "HEAD bucket": "HeadBucket",
	"POST uploads": "CreateMultipartUpload", "PUT upload": "UploadPart", "POST upload": "CompleteMultipartUpload", "DELETE upload": "AbortMultipartUpload",
	"PUT object": "PutObject", "GET object": "GetObject", "HEAD object": "HeadObject", "DELETE object": "DeleteObject",
}

func (s3Protocol) refuse(c *call, e *Error) *reply {
	if c.request.Method == http.MethodHead {
		return newReply(e.Status, "application/xml", nil)
	}
	return newReply(e.Status, "application/xml", []byte(e.xml()))
}

type objectStore struct {
	backend *s3mem.Backend
	server  http.Handler
}

// objects is called with mu held. The store has its own lock.
func (sb *Sandbox) objects() *objectStore {
	store := &sb.objectStore
	if store.backend == nil {
		store.backend = s3mem.New()
		store.server = gofakes3.New(store.backend, gofakes3.WithTimeSkewLimit(0), gofakes3.WithoutVersioning()).Server()
	}
	return store
}

func (sb *Sandbox) serveS3(c *call, _ *struct{}) (answer *reply, err error) {
	bucket, _, _ := strings.Cut(strings.TrimPrefix(c.request.URL.Path, "/"), "/")
	if err := sb.checkEncryption(c, bucket); err != nil {
		return nil, err
	}
	store, pageSize := sb.objects(), sb.conditions.PageSize
	sb.unlocked(func() {
		if err = checkChecksums(c); err != nil {
			return
		}
		request := c.request.Clone(c.request.Context())
		request.Body = io.NopCloser(bytes.NewReader(c.body))
		request.Header.Set("Content-Length", strconv.Itoa(len(c.body)))
		if query := request.URL.Query(); c.Operation == "ListObjectsV2" && pageSize > 0 && !query.Has("max-keys") {
			query.Set("max-keys", strconv.Itoa(pageSize))
			request.URL.RawQuery = query.Encode()
		}
		answer = &reply{status: http.StatusOK, header: http.Header{}}
		store.server.ServeHTTP(answer, request)
	})
	return answer, err
}

// checkChecksums verifies checksums in headers. gofakes3 verifies only those in trailers.
func checkChecksums(c *call) error {
	if c.request.Method != http.MethodPut {
		return nil
	}
	for name := range c.request.Header {
		if hash := gofakes3.NewChecksumHash(name); hash != nil {
			hash.Write(c.body)
			if base64.StdEncoding.EncodeToString(hash.Sum(nil)) != c.request.Header.Get(name) {
				return errorf(400, "BadDigest", "The %s that you specified did not match the calculated checksum", name)
			}
		}
	}
	return nil
}

// Bucket is an S3 bucket. Any region and account reaches it.
type Bucket struct {
	Name    string
	backend *s3mem.Backend
}

// CreateBucket panics if the bucket exists.
func (sb *Sandbox) CreateBucket(name string) *Bucket {
	defer sb.lock()()
	b := &Bucket{Name: name, backend: sb.objects().backend}
	must(b.backend.CreateBucket(name))
	return b
}

// Put writes an object, over any that is there.
func (b *Bucket) Put(key string, data []byte) {
	b.Delete(key) // Or gofakes3 would keep the old object's checksum.
	_, err := b.backend.PutObject(b.Name, key, map[string]string{}, bytes.NewReader(data), int64(len(data)), nil)
	must(err)
}

// Get reads an object.
func (b *Bucket) Get(key string) (data []byte, found bool) {
	object, err := b.backend.GetObject(b.Name, key, nil)
	if err != nil {
		return nil, false
	}
	data, err = io.ReadAll(object.Contents)
	must(err)
	return data, true
}

// Delete removes an object, if it is there.
func (b *Bucket) Delete(key string) {
	_, err := b.backend.DeleteObject(b.Name, key)
	must(err)
}

// Keys lists the objects in order.
func (b *Bucket) Keys() (keys []string) {
	list, err := b.backend.ListBucket(b.Name, nil, gofakes3.ListBucketPage{})
	must(err)
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// must is for set-up, where an error is a mistake in the calling code.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("sandbox: %w", err))
	}
}
