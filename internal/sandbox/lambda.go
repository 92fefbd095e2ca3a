package sandbox

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func init() {
	rest := newRESTProtocol()
	register("lambda", service{
		protocol: rest, actions: map[string]string{"Invoke": "InvokeFunction"},
		throttled: &Error{Status: http.StatusTooManyRequests, Code: "TooManyRequestsException"},
		denied:    &Error{Status: http.StatusForbidden, Code: "AccessDeniedException"},
	})
	rest.route("GET /2015-03-31/functions", "ListFunctions")
	handle("lambda", "ListFunctions", (*Sandbox).listFunctions)
	rest.route("GET /2015-03-31/event-source-mappings", "ListEventSourceMappings")
	handle("lambda", "ListEventSourceMappings", (*Sandbox).listMappings)

	onFunction := func(method, version, suffix, name string, run func(*Function, *call) (any, error)) {
		rest.route(method+" /"+version+"/functions/{FunctionName}/"+suffix, name)
		handle("lambda", name, func(sb *Sandbox, c *call, _ *lambdaInput) (any, error) {
			f := sb.function(c.Resource)
			if f == nil || !strings.HasPrefix(f.ARN, "arn:aws:lambda:"+c.Region+":") {
				return nil, errNoFunction
			}
			return run(f, c)
		})
	}
	onFunction("GET", "2015-03-31", "configuration", "GetFunctionConfiguration", func(f *Function, _ *call) (any, error) { return f.row(), nil })
	onFunction("GET", "2015-03-31", "versions", "ListVersionsByFunction", (*Function).listVersions)
	onFunction("GET", "2015-03-31", "policy", "GetPolicy", (*Function).getPolicy)
	onFunction("GET", "2019-09-25", "event-invoke-config/list", "ListFunctionEventInvokeConfigs", (*Function).listInvokeConfigs)
	onFunction("GET", "2019-09-30", "concurrency", "GetFunctionConcurrency", (*Function).getConcurrency)
	onFunction("POST", "2015-03-31", "invocations", "Invoke", (*Function).serveInvoke)
}

var errNoFunction = errorf(http.StatusNotFound, "ResourceNotFoundException", "The resource you requested does not exist.")

type lambdaInput struct {
	FunctionName, Qualifier, EventSourceArn, Marker string
	MaxItems                                        int `json:",string"`
}

func (in *lambdaInput) describe(_ *Sandbox, c *call) {
	if c.Resource = in.FunctionName; c.Resource != "" && !strings.HasPrefix(c.Resource, "arn:") {
		c.Resource = c.arn("lambda", "function:"+in.FunctionName)
	}
	if in.Qualifier != "" {
		c.Resource += ":" + in.Qualifier
	}
	if c.Operation == "Invoke" {
		c.Entries = []Entry{{Body: string(c.body)}}
	}
}

func (sb *Sandbox) callerFunctions(c *call) (functions []*Function) {
	for _, f := range sb.functions {
		if f.ARN == c.arn("lambda", "function:"+f.Name) {
			functions = append(functions, f)
		}
	}
	return functions
}

type functionRow struct {
	FunctionName, FunctionArn, Runtime, State, Version string
	Timeout                                            int
	LastModified                                       string `json:",omitempty"`
	LoggingConfig                                      struct{ LogFormat, LogGroup string }
	DeadLetterConfig                                   struct{ TargetArn string }     `json:",omitzero"`
	DurableConfig                                      struct{ ExecutionTimeout int } `json:",omitzero"`
}

func (f *Function) row() functionRow {
	row := functionRow{
		FunctionName: f.Name, FunctionArn: f.ARN, Runtime: "python3.13", State: "Active", Version: "$LATEST",
		Timeout: cmp.Or(int(f.options.Timeout/time.Second), 3),
	}
	row.LoggingConfig.LogFormat, row.LoggingConfig.LogGroup = "Text", cmp.Or(f.options.LogGroup, "/aws/lambda/"+f.Name)
	row.DeadLetterConfig.TargetArn = f.options.DeadLetterARN
	if f.options.Durable {
		row.DurableConfig.ExecutionTimeout = 900
	}
	if n := len(f.deploys); n > 0 {
		row.LastModified = f.deploys[n-1].UTC().Format(lambdaTime)
	}
	return row
}

const lambdaTime = "2006-01-02T15:04:05.000-0700"

func (f *Function) listVersions(*call) (any, error) {
	versions := []functionRow{f.row()}
	for i, at := range f.deploys {
		row := f.row()
		row.Version, row.LastModified = strconv.Itoa(i+1), at.UTC().Format(lambdaTime)
		row.FunctionArn += ":" + row.Version
		versions = append(versions, row)
	}
	return map[string][]functionRow{"Versions": versions}, nil
}

type listFunctionsOutput struct {
	Functions  []functionRow
	NextMarker string `json:",omitempty"`
}

func (sb *Sandbox) listFunctions(c *call, in *lambdaInput) (out listFunctionsOutput, err error) {
	functions, next, err := page(sb, sb.callerFunctions(c), in.Marker, min(cmp.Or(in.MaxItems, 50), 50))
	for _, f := range functions {
		out.Functions = append(out.Functions, f.row())
	}
	out.NextMarker = next
	return out, err
}

type destinationConfig struct{ OnFailure struct{ Destination string } }

func onFailure(arn string) (config destinationConfig) {
	config.OnFailure.Destination = arn
	return config
}

type mappingRow struct {
	UUID, EventSourceArn, FunctionArn, State, StateTransitionReason string
	BatchSize, MaximumBatchingWindowInSeconds                       int
	FunctionResponseTypes                                           []string
	ScalingConfig                                                   struct{ MaximumConcurrency int } `json:",omitzero"`
	DestinationConfig                                               destinationConfig                `json:",omitzero"`
}

type listMappingsOutput struct {
	EventSourceMappings []mappingRow
	NextMarker          string `json:",omitempty"`
}

func (sb *Sandbox) listMappings(c *call, in *lambdaInput) (out listMappingsOutput, err error) {
	var rows []mappingRow
	for _, f := range sb.callerFunctions(c) {
		for _, row := range f.mappings {
			if cmp.Or(in.EventSourceArn, row.EventSourceArn) == row.EventSourceArn && cmp.Or(c.Resource, f.ARN) == f.ARN {
				rows = append(rows, row)
			}
		}
	}
	out.EventSourceMappings, out.NextMarker, err = page(sb, rows, in.Marker, min(cmp.Or(in.MaxItems, 100), 100))
	return out, err
}

func (f *Function) getPolicy(*call) (any, error) {
	if f.options.Policy == "" {
		return nil, errNoFunction
	}
	return struct{ Policy string }{f.options.Policy}, nil
}

func (f *Function) getConcurrency(*call) (any, error) {
	return struct {
		ReservedConcurrentExecutions *int `json:",omitempty"`
	}{f.options.ReservedConcurrency}, nil
}

type invokeConfig struct {
	FunctionArn       string
	DestinationConfig destinationConfig
}

func (f *Function) listInvokeConfigs(*call) (any, error) {
	configs := []invokeConfig{}
	if f.options.OnFailureARN != "" {
		configs = append(configs, invokeConfig{f.ARN + ":$LATEST", onFailure(f.options.OnFailureARN)})
	}
	return struct{ FunctionEventInvokeConfigs []invokeConfig }{configs}, nil
}

func (f *Function) serveInvoke(c *call) (any, error) {
	kind, limit := c.request.Header.Get("X-Amz-Invocation-Type"), 6<<20
	if kind == "Event" {
		limit = 1 << 20
	}
	switch reserved := f.options.ReservedConcurrency; {
	case f.options.Durable && c.Resource == f.ARN:
		return nil, errorf(400, "InvalidParameterValueException", "A durable function must be invoked by a qualified ARN.")
	case len(c.body) > limit:
		return nil, errorf(http.StatusRequestEntityTooLarge, "RequestTooLargeException", "Request must be smaller than %d bytes.", limit)
	case len(c.body) > 0 && !json.Valid(c.body):
		return nil, errorf(400, "InvalidRequestContentException", "Could not parse request body into json.")
	case c.entryFault(0) != nil:
		return nil, c.entryFault(0)
	case reserved != nil && *reserved == 0:
		return nil, ErrThrottled
	}
	in := Invocation{ARN: c.Resource, RequestID: f.sb.newID(), TraceHeader: c.request.Header.Get("X-Amzn-Trace-Id"), Payload: c.body}
	answer := newReply(http.StatusOK, "application/json", nil)
	answer.header.Set("X-Amzn-Requestid", in.RequestID)
	switch kind {
	case "DryRun":
		answer.status = http.StatusNoContent
	case "Event":
		answer.status = http.StatusAccepted
		f.invokeLater(in)
	default:
		response, err := f.invoke(in)
		if err != nil {
			answer.header.Set("X-Amz-Function-Error", "Unhandled")
			response = []byte(jsonText(map[string]string{"errorType": "Error", "errorMessage": err.Error()}))
		}
		answer.body = []byte(cmp.Or(string(response), "null"))
	}
	return answer, nil
}
