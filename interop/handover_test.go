//go:build interop

package interop

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// hangAtDelete passes calls on to a server, until the nth delete. That call never arrives, and the channel is closed.
func hangAtDelete(t *testing.T, server func() (string, error), n int32) (func() (string, error), <-chan struct{}) {
	var deletes atomic.Int32
	proxy, hung := httputil.NewSingleHostReverseProxy(must(url.Parse(must(server())(t)))(t)), make(chan struct{})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("X-Amz-Target"), "DeleteMessage") && deletes.Add(1) == n {
			_, _ = io.Copy(io.Discard, r.Body) // Only then is the caller's death noticed.
			close(hung)
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return func() (string, error) { return front.URL, nil }, hung
}

// tableText is all the text in a table, with its documents unpacked.
func (w *world) tableText(table string) string {
	client := dynamodb.New(dynamodb.Options{Region: region, BaseEndpoint: &w.url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	var text strings.Builder
	for _, item := range must(client.Scan(w.t.Context(), &dynamodb.ScanInput{TableName: &table}))(w.t).Items {
		for _, value := range item {
			var row struct{ Gzip []byte }
			if s, ok := value.(*types.AttributeValueMemberS); ok {
				if text.WriteString(s.Value); json.Unmarshal([]byte(s.Value), &row) == nil && row.Gzip != nil {
					text.Write(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(row.Gzip)))(w.t)))(w.t))
				}
			}
		}
	}
	return text.String()
}

func TestARunKilledOnOneMachineIsFinishedAndWrittenUpFromAnother(t *testing.T) {
	const messages = 20
	moto := atomicMoto(t)
	hanging, hung := hangAtDelete(t, moto, 2)
	first, second := newWorld(t, hanging), newWorld(t, moto)
	source, dead := second.createPair("handed")
	var want []string
	for i := range messages {
		want = append(want, fmt.Sprintf(`{"order":%d,"customer":"Quilliam"}`, 100+i))
		second.send(dead, sqs.SendMessageInput{MessageBody: aws.String(want[i])})
	}
	table := unique("ledger")
	shared := func(args ...string) []string {
		return append(args, "--ledger", "dynamodb://"+table, "--incident", "INC-7")
	}
	first.undlq(0, "ledger", "create", "dynamodb://"+table)

	run := exec.CommandContext(t.Context(), must(binary())(t), shared("redrive", dead.Name, "--to", source.Name, "--rate", "2", "--visibility", "10s", "--yes")...)
	run.Dir, run.Env = first.dir, first.env
	must(0, run.Start())(t)
	ended := make(chan error, 1)
	go func() { ended <- run.Wait() }()
	select {
	case err := <-ended:
		t.Fatalf("the run ended before it could be killed: %v", err)
	case <-hung:
	}
	must(0, run.Process.Kill())(t)
	<-ended
	must(0, os.RemoveAll(first.dir+"/state"))(t)

	var listed struct {
		Runs []struct {
			Run, Status string
			HeldBy      string `json:"held_by"`
			Outcomes    map[string]int
		}
	}
	second.undlq(0, shared("runs", "--json")...).decode(&listed)
	if len(listed.Runs) != 1 || listed.Runs[0].Outcomes["sent"] == 0 || listed.Runs[0].Outcomes["sent"] == messages ||
		(listed.Runs[0].Status == "running") != strings.Contains(listed.Runs[0].HeldBy, must(os.Hostname())(t)) {
		t.Fatalf("the second machine lists %+v", listed.Runs)
	}

	// A send that was under way at the kill is in doubt: it may have arrived, so it is archived.
	var result ledgerResult
	resume := exec.CommandContext(t.Context(), must(binary())(t), shared("resume", listed.Runs[0].Run, "--rate", "max", "--in-doubt", "archive", "--yes", "--json")...)
	resume.Dir, resume.Env = second.dir, second.env
	out, err := resume.Output()
	if json.Unmarshal(out, &result) != nil || err != nil || result.Outcomes["sent"]+result.Outcomes["archived"] != messages {
		t.Fatalf("resume: %v\n%s", err, out)
	}
	var got []string
	for _, m := range second.drain(source) {
		got = append(got, *m.Body)
	}
	slices.Sort(got)
	doubled := len(slices.Compact(slices.Clone(got))) < len(got)
	if doubled || len(got) < result.Outcomes["sent"] || result.Outcomes["archived"] == 0 && !slices.Equal(got, want) {
		t.Errorf("%v; arrived: %q", result.Outcomes, got)
	}
	second.wantDepth(dead, 0)

	for _, machine := range []*world{second, newWorld(t, moto)} {
		var report struct {
			Complete bool
			Selected int
			Covers   string
			Outcomes map[string]int
			Runs     []struct{ Resumes int }
		}
		machine.undlq(0, shared("report", "--json")...).decode(&report)
		if !report.Complete || report.Selected != messages || report.Outcomes["sent"] != result.Outcomes["sent"] ||
			len(report.Runs) != 1 || report.Runs[0].Resumes != 1 || !strings.Contains(report.Covers, "every machine") {
			t.Errorf("%+v", report)
		}
	}
	if text := second.tableText(table); !strings.Contains(text, "INC-7") || strings.Contains(text, "Quilliam") {
		t.Errorf("the table must hold the run, and no body:\n%s", text)
	}
}
