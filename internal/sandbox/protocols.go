package sandbox

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/fxamacker/cbor/v2"
	"github.com/segmentio/encoding/json"
)

// protocol is one of AWS's wire formats.
type protocol interface {
	operation(*call) string
	decode(c *call, in any) error
	encode(c *call, out any) (*reply, error)
	refuse(*call, *Error) *reply
}

func newReply(status int, contentType string, body []byte) *reply {
	return &reply{status: status, header: http.Header{"Content-Type": {contentType}}, body: body}
}

// blame is the query protocol's word for whose fault an error is.
func (e *Error) blame() string {
	if e.Status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

// jsonProtocol is AWS JSON 1.0 and 1.1. It does not use encoding/json, which took as much of the benchmark's CPU as the rest of the sandbox.
type jsonProtocol struct {
	// namespace is set for a service that left the query protocol, and still sends its error codes.
	namespace string
}

func (jsonProtocol) operation(c *call) string {
	target := c.request.Header.Get("X-Amz-Target")
	return target[strings.LastIndexByte(target, '.')+1:]
}

func (jsonProtocol) decode(c *call, in any) error {
	if len(c.body) == 0 {
		return nil
	}
	return json.Unmarshal(c.body, in)
}

func (jsonProtocol) encode(c *call, out any) (answer *reply, err error) {
	answer = newReply(http.StatusOK, cmp.Or(c.request.Header.Get("Content-Type"), "application/json"), nil)
	answer.body, err = json.Marshal(out)
	return answer, err
}

func (p jsonProtocol) refuse(c *call, e *Error) *reply {
	name := cmp.Or(e.Type, e.Code)
	answer, _ := p.encode(c, map[string]string{"__type": p.namespace + name, "message": e.Message}) // Strings always encode.
	answer.status = e.Status
	if p.namespace != "" {
		answer.header.Set("X-Amzn-Query-Error", e.Code+";"+e.blame())
	} else {
		answer.header.Set("X-Amzn-Errortype", name)
	}
	return answer
}

// restProtocol is REST with JSON bodies. An input's fields are filled from the
// route's wildcards and the query string; the body is in call.body.
type restProtocol struct {
	jsonProtocol
	routes *http.ServeMux
}

// route gives a ServeMux pattern to an operation.
func (p restProtocol) route(pattern, operation string) {
	p.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if m, ok := w.(*routeMatch); ok {
			m.operation, m.request = operation, r
		}
	})
}

// routeMatch takes the place of a response, to learn what a ServeMux matched.
type routeMatch struct {
	reply
	operation string
	request   *http.Request
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }

func (r *reply) Write(data []byte) (int, error) {
	r.body = append(r.body, data...)
	return len(data), nil
}

func (p restProtocol) operation(c *call) string {
	request := c.request.Clone(c.request.Context())
	if request.URL.Path != "/" {
		request.URL.Path, request.URL.RawPath = strings.TrimSuffix(request.URL.Path, "/"), strings.TrimSuffix(request.URL.RawPath, "/")
	}
	match := &routeMatch{reply: reply{header: http.Header{}}, operation: request.Method + " " + request.URL.Path, request: request}
	p.routes.ServeHTTP(match, request)
	c.request = match.request
	return match.operation
}

func (restProtocol) decode(c *call, in any) error {
	values := c.request.URL.Query()
	for part := range strings.SplitSeq(c.request.Pattern, "/") {
		if name := strings.Trim(part, "{}"); name != part {
			values.Set(name, c.request.PathValue(name))
		}
	}
	return decodeForm(values, in)
}

// queryProtocol takes forms and answers in XML. An output is the content of the Result element.
type queryProtocol struct{}

func (queryProtocol) operation(c *call) string {
	c.form, _ = url.ParseQuery(string(c.body)) // A broken form names no operation.
	return c.form.Get("Action")
}

func (queryProtocol) decode(c *call, in any) error { return decodeForm(c.form, in) }

func (queryProtocol) encode(c *call, out any) (*reply, error) {
	body := bytes.NewBufferString("<" + c.Operation + "Response>")
	err := xml.NewEncoder(body).EncodeElement(out, xml.StartElement{Name: xml.Name{Local: c.Operation + "Result"}})
	body.WriteString("</" + c.Operation + "Response>")
	return newReply(http.StatusOK, "text/xml", body.Bytes()), err
}

type xmlError struct {
	XMLName             xml.Name `xml:"Error"`
	Type, Code, Message string
}

func (e *Error) xml() string {
	body, _ := xml.Marshal(xmlError{Type: e.blame(), Code: e.Code, Message: e.Message}) // Strings always encode.
	return string(body)
}

func (queryProtocol) refuse(_ *call, e *Error) *reply {
	return newReply(e.Status, "text/xml", []byte("<ErrorResponse>"+e.xml()+"</ErrorResponse>"))
}

// cborProtocol is Smithy's RPC v2 CBOR. Fields take json or cbor tags, and time.Time works in both directions.
type cborProtocol struct{}

func (cborProtocol) operation(c *call) string { return path.Base(c.request.URL.Path) }

func (cborProtocol) decode(c *call, in any) error {
	if len(c.body) == 0 {
		return nil
	}
	return cbor.Unmarshal(c.body, in)
}

func (cborProtocol) encode(_ *call, out any) (*reply, error) {
	mode, err := cbor.EncOptions{Time: cbor.TimeUnixDynamic, TimeTag: cbor.EncTagRequired, NilContainers: cbor.NilContainerAsEmpty}.EncMode()
	if err != nil {
		return nil, err
	}
	body, err := mode.Marshal(out)
	answer := newReply(http.StatusOK, "application/cbor", body)
	answer.header.Set("Smithy-Protocol", "rpc-v2-cbor")
	return answer, err
}

func (p cborProtocol) refuse(c *call, e *Error) *reply {
	answer, _ := p.encode(c, map[string]string{"__type": cmp.Or(e.Type, e.Code), "message": e.Message}) // Strings always encode.
	answer.status = e.Status
	answer.header.Set("X-Amzn-Query-Error", e.Code+";"+e.blame())
	return answer
}
