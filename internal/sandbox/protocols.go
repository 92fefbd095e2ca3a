package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/fxamacker/cbor/v2"
	fastjson "github.com/segmentio/encoding/json"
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

// faultSide is the query protocol's word for whose fault an error is.
func (e *Error) faultSide() string {
	if e.Status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

// jsonProtocol is AWS JSON 1.0 and 1.1.
type jsonProtocol struct {
	// namespace is set for a service that left the query protocol, and still sends its error codes.
	namespace string
	// fast is for SQS, where encoding/json took as much of the benchmark's CPU as the rest of the sandbox. It ignores omitzero.
	fast bool
}

func (jsonProtocol) operation(c *call) string {
	target := c.request.Header.Get("X-Amz-Target")
	return target[strings.LastIndexByte(target, '.')+1:]
}

func (p jsonProtocol) decode(c *call, in any) error {
	if len(c.body) == 0 {
		return nil
	}
	if p.fast {
		return fastjson.Unmarshal(c.body, in)
	}
	return json.Unmarshal(c.body, in)
}

func (p jsonProtocol) encode(c *call, out any) (*reply, error) {
	marshal := json.Marshal
	if p.fast {
		marshal = fastjson.Marshal
	}
	body, err := marshal(out)
	return newReply(http.StatusOK, cmp.Or(c.request.Header.Get("Content-Type"), "application/json"), body), err
}

func (p jsonProtocol) refuse(c *call, e *Error) *reply {
	name := cmp.Or(e.Type, e.Code)
	answer, _ := p.encode(c, map[string]string{"__type": p.namespace + name, "message": e.Message}) // Strings always encode.
	answer.status = e.Status
	if p.namespace != "" {
		answer.header.Set("X-Amzn-Query-Error", e.Code+";"+e.faultSide())
	} else {
		answer.header.Set("X-Amzn-Errortype", name)
	}
	return answer
}

// restProtocol is REST with JSON bodies. An input's fields are filled from the
// route's wildcards and the query string; the body is in call.body.
type restProtocol struct {
	jsonProtocol
	routes map[*regexp.Regexp]string
}

func newRESTProtocol() restProtocol { return restProtocol{routes: map[*regexp.Regexp]string{}} }

// route gives a pattern such as "GET /schedules/{Name}" to an operation.
func (p restProtocol) route(pattern, operation string) {
	p.routes[regexp.MustCompile("^"+strings.NewReplacer("{", "(?P<", "}", ">[^/]+)").Replace(pattern)+"/?$")] = operation
}

func (p restProtocol) operation(c *call) string {
	line := c.request.Method + " " + c.request.URL.Path
	for pattern, operation := range p.routes {
		if match := pattern.FindStringSubmatch(line); match != nil {
			c.form = c.request.URL.Query()
			for i, name := range pattern.SubexpNames()[1:] {
				c.form.Set(name, match[i+1])
			}
			return operation
		}
	}
	return line
}

func (restProtocol) decode(c *call, in any) error { return decodeForm(c.form, in) }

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
	body, _ := xml.Marshal(xmlError{Type: e.faultSide(), Code: e.Code, Message: e.Message}) // Strings always encode.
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

var cborEncoding, _ = cbor.EncOptions{Time: cbor.TimeUnixDynamic, TimeTag: cbor.EncTagRequired, NilContainers: cbor.NilContainerAsEmpty}.EncMode() // The options are valid.

func (cborProtocol) encode(_ *call, out any) (*reply, error) {
	body, err := cborEncoding.Marshal(out)
	answer := newReply(http.StatusOK, "application/cbor", body)
	answer.header.Set("Smithy-Protocol", "rpc-v2-cbor")
	return answer, err
}

func (p cborProtocol) refuse(c *call, e *Error) *reply {
	answer, _ := p.encode(c, map[string]string{"__type": cmp.Or(e.Type, e.Code), "message": e.Message}) // Strings always encode.
	answer.status = e.Status
	answer.header.Set("X-Amzn-Query-Error", e.Code+";"+e.faultSide())
	return answer
}
