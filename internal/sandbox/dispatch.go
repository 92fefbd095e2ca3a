package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A service is one AWS API. Its file registers it in an init function:
//
//	register("kms", service{protocol: jsonProtocol{}})
//	handle("kms", "DescribeKey", (*Sandbox).describeKey)
//
// Any file may add operations to any service.
type service struct {
	protocol protocol
	// prefix starts the service's IAM actions, if its SigV4 name does not.
	prefix string
	// actions maps the operations whose IAM action has another name.
	actions map[string]string
	// throttled and denied are the service's spellings of ErrThrottled and ErrDenied.
	throttled, denied *Error
}

// operation decodes a request, and returns the step that carries it out.
type operation func(*Sandbox, *call) (run func() (any, error), err error)

var (
	services   = map[string]service{}
	operations = map[[2]string]operation{}
)

func register(signingName string, s service) { services[signingName] = s }

// describer is an input that tells hooks its Resource and Entries. It runs with mu held.
type describer interface{ describe(*Sandbox, *call) }

// handle adds an operation. run is called with mu held, and what it returns is
// encoded after mu is released, so it must not share maps or slices that change.
// An error that is no *Error breaks the connection.
func handle[In, Out any](signingName, name string, run func(*Sandbox, *call, *In) (Out, error)) {
	operations[[2]string{signingName, name}] = func(sb *Sandbox, c *call) (func() (any, error), error) {
		in := new(In)
		if err := c.service.protocol.decode(c, in); err != nil {
			return nil, errorf(400, "SerializationException", "%v", err)
		}
		if d, ok := any(in).(describer); ok {
			sb.mu.Lock()
			d.describe(sb, c)
			sb.mu.Unlock()
		}
		return func() (any, error) {
			sb.mu.Lock()
			defer sb.mu.Unlock()
			if sb.overQuota(c) {
				return nil, ErrThrottled
			}
			return run(sb, c, in)
		}, nil
	}
}

// handleOn is handle for an operation on one resource. It fails with find's error if the call names none that exists.
func handleOn[Resource, In, Out any](signingName, name string, find func(*Sandbox, *call) (Resource, error), run func(Resource, *call, *In) (Out, error)) {
	handle(signingName, name, func(sb *Sandbox, c *call, in *In) (out Out, _ error) {
		resource, err := find(sb, c)
		if err != nil {
			return out, err
		}
		return run(resource, c, in)
	})
}

// unlocked lets an operation wait, or call a user's function, without mu.
func (sb *Sandbox) unlocked(work func()) {
	sb.mu.Unlock()
	defer sb.mu.Lock()
	work()
}

// call is a request on its way through the sandbox.
type call struct {
	Call
	service service
	request *http.Request
	form    url.Values // The input, in the query and REST protocols.
	body    []byte
	fault   Fault
}

// arn names a resource in the caller's account and region.
func (c *call) arn(service, resource string) string {
	return makeARN(service, c.Region, c.Account, resource)
}

// serviceError turns the errors that every service has into this one's.
func (c *call) serviceError(e *Error) *Error {
	spelled := *e
	switch e {
	case ErrThrottled:
		spelled = *cmp.Or(c.service.throttled, e)
		spelled.Message = e.Message
	case ErrDenied:
		spelled = *cmp.Or(c.service.denied, e)
		spelled.Message = fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", c.identity(), c.Action, cmp.Or(c.Resource, "*"))
	}
	spelled.Status = cmp.Or(spelled.Status, http.StatusBadRequest)
	return &spelled
}

// entryFault is the failure that a hook chose for an entry, or nil.
func (c *call) entryFault(index int) *Error {
	if e := c.fault.FailEntries[index]; e != nil {
		return c.serviceError(e)
	}
	return nil
}

func (c *call) omits(index int) bool { return slices.Contains(c.fault.OmitEntries, index) }

// reply is an HTTP response. An operation may return one to bypass its protocol.
type reply struct {
	status int
	header http.Header
	body   []byte
	// hangs means that the second half of the body never comes.
	hangs bool
}

func (r *reply) Header() http.Header    { return r.header }
func (r *reply) WriteHeader(status int) { r.status = status }

func (r *reply) Write(data []byte) (int, error) {
	r.body = append(r.body, data...)
	return len(data), nil
}

var (
	errReset   = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
)

// ServeHTTP answers a signed AWS request. Signatures are read for their scope, and not checked.
func (sb *Sandbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := sb.answer(r)
	if err != nil {
		panic(http.ErrAbortHandler) // This is how net/http breaks a connection.
	}
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	if answer.hangs {
		_, _ = w.Write(answer.body[:len(answer.body)/2]) // The caller may have gone.
		_ = http.NewResponseController(w).Flush()
		_ = sb.hang(r.Context())
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(answer.body) // The caller may have gone.
}

type memoryClient struct{ sb *Sandbox }

func (m memoryClient) Do(r *http.Request) (*http.Response, error) {
	// A caller may time its wait for an answer from here, as it does over a socket.
	if trace := httptrace.ContextClientTrace(r.Context()); trace != nil && trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{})
	}
	answer, err := m.sb.answer(r)
	if err != nil {
		return nil, err
	}
	var body io.Reader = bytes.NewReader(answer.body)
	if answer.hangs {
		body = io.MultiReader(io.LimitReader(body, int64(len(answer.body)/2)), hangingReader{m.sb, r})
	}
	return &http.Response{
		StatusCode: answer.status, Header: answer.header, Request: r,
		Body: io.NopCloser(body), ContentLength: int64(len(answer.body)),
	}, nil
}

type hangingReader struct {
	sb      *Sandbox
	request *http.Request
}

func (h hangingReader) Read([]byte) (int, error) { return 0, h.sb.hang(h.request.Context()) }

// hang returns an error when ctx or the sandbox ends.
func (sb *Sandbox) hang(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-sb.ctx.Done():
		return errReset
	}
}

func (sb *Sandbox) answer(r *http.Request) (*reply, error) {
	c := &call{request: r}
	if r.Body != nil {
		body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 8<<20)+bytes.MinRead))
		_, err := body.ReadFrom(r.Body)
		if err := cmp.Or(err, r.Body.Close()); err != nil {
			return nil, err
		}
		c.body = body.Bytes()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	out, err := sb.dispatch(c)
	answer, raw := out.(*reply)
	if refusal, ok := errors.AsType[*Error](err); ok {
		answer = c.service.protocol.refuse(c, c.serviceError(refusal))
	} else if err != nil {
		return nil, err
	} else if !raw {
		if answer, err = c.service.protocol.encode(c, out); err != nil {
			return nil, err
		}
	}
	if c.fault.Rewrite != nil && answer.status < 300 {
		answer.body = c.fault.Rewrite(answer.body)
		maps.DeleteFunc(answer.header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Amz-Checksum-") })
	}
	if r.Method != http.MethodHead {
		answer.header.Set("Content-Length", strconv.Itoa(len(answer.body)))
	}
	answer.hangs = c.fault.HangBody
	answer.header.Set("Date", sb.Now().UTC().Format(http.TimeFormat))
	return answer, nil
}

// dispatch finds the operation, counts the call, and asks the hooks about it.
func (sb *Sandbox) dispatch(c *call) (any, error) {
	signingName := c.readScope()
	var known bool
	if c.service, known = services[signingName]; !known {
		c.service.protocol = jsonProtocol{}
		return nil, errorf(400, "UnknownOperationException", "The sandbox has no service %q", signingName)
	}
	c.Operation = c.service.protocol.operation(c)
	c.Action = cmp.Or(c.service.prefix, signingName) + ":" + cmp.Or(c.service.actions[c.Operation], c.Operation)

	sb.mu.Lock()
	sb.calls[c.Action]++
	c.N, c.Account = sb.calls[c.Action], cmp.Or(sb.accounts[c.Caller], Account)
	hooks, latency := sb.hooks, sb.conditions.Latency
	sb.mu.Unlock()

	prepare := operations[[2]string{signingName, c.Operation}]
	if prepare == nil {
		return nil, errorf(400, "UnknownOperationException", "The sandbox does not answer %s", c.Action)
	}
	run, err := prepare(sb, c)
	if err != nil {
		return nil, err
	}
	var chosen *Fault
	for _, h := range hooks {
		chosen = cmp.Or(chosen, h.judge(c.Call))
	}
	if chosen != nil {
		c.fault = *chosen
	}
	return sb.perform(c.request.Context(), &c.fault, latency, run)
}

// perform runs an operation between the two halves of the latency, with its fault.
func (sb *Sandbox) perform(ctx context.Context, f *Fault, latency time.Duration, run func() (any, error)) (out any, err error) {
	start := time.Now()
	if err := sb.wait(ctx, latency/2+f.Delay, nil); err != nil {
		return nil, err
	}
	// A timer fires late, so the second half gives back what the first overran.
	rest := max(latency+f.Delay-time.Since(start), 0)
	switch {
	case f.Hang:
		return nil, sb.hang(ctx)
	case f.Unreachable:
		return nil, errRefused
	case f.LoseRequest:
		return nil, errReset
	case f.Err != nil:
		err = f.Err
	default:
		out, err = run()
	}
	if f.Then != nil {
		f.Then()
	}
	if err := sb.wait(ctx, rest+f.DelayReply, nil); err != nil {
		return nil, err
	}
	switch {
	case f.HangReply:
		return nil, sb.hang(ctx)
	case f.LoseReply:
		return nil, errReset
	case f.ErrAfter != nil:
		return nil, f.ErrAfter
	}
	return out, err
}

// readScope reads "Credential=KEY/DATE/REGION/SERVICE/aws4_request", and returns the service.
func (c *call) readScope() string {
	_, credential, _ := strings.Cut(c.request.Header.Get("Authorization"), "Credential=")
	scope := strings.SplitN(credential, "/", 5)
	if len(scope) < 5 {
		return ""
	}
	c.Caller, c.Region = scope[0], scope[2]
	return scope[3]
}

// page cuts one page from a listing. The caller holds mu.
func page[T any](sb *Sandbox, all []T, token string, size int) (items []T, next string, err error) {
	start := 0
	if token != "" {
		if _, err := fmt.Sscanf(token, "page-%d", &start); err != nil || start < 0 {
			return nil, "", errorf(400, "InvalidParameterValue", "Invalid NextToken")
		}
	}
	if limit := sb.conditions.PageSize; limit > 0 {
		size = min(size, limit)
	}
	start = min(start, len(all))
	end := min(start+max(size, 1), len(all))
	if end < len(all) {
		next = fmt.Sprintf("page-%d", end)
	}
	return append([]T{}, all[start:end]...), next, nil
}
