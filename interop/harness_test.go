//go:build interop

package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/undlq/undlq/internal/awsx"
	"github.com/undlq/undlq/internal/safe"
)

const region = "us-east-1"

var (
	scratch  string
	stoppers []func()
	names    atomic.Int64
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "undlq-interop-"); err != nil {
		panic(err)
	}
	m.Run()
	for _, stop := range stoppers {
		stop()
	}
	_ = os.RemoveAll(scratch)
}

// binary is built once, unless UNDLQ_BINARY names one.
var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("UNDLQ_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	path := filepath.Join(scratch, "undlq")
	if out, err := exec.Command("go", "build", "-o", path, "..").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
})

var motoURL = sync.OnceValues(func() (string, error) {
	return serve(func(port string) *exec.Cmd { return exec.Command("moto_server", "-H", "127.0.0.1", "-p", port) })
})

var localSQSURL = sync.OnceValues(func() (string, error) {
	return serve(func(port string) *exec.Cmd {
		return exec.Command("node", "-e", `require("local-aws-sqs").createSqsServer({hostname: "127.0.0.1", port: `+port+`})`)
	})
})

var serving sync.Mutex

// serve starts a server on a free loopback port, for the rest of the suite.
func serve(command func(port string) *exec.Cmd) (string, error) {
	serving.Lock()
	defer serving.Unlock()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address := listener.Addr().(*net.TCPAddr)
	_ = listener.Close()

	var log bytes.Buffer
	server := command(strconv.Itoa(address.Port))
	server.Stdout, server.Stderr = &log, &log
	if err := server.Start(); err != nil {
		return "", fmt.Errorf("%w; .ci/run installs the emulators", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- server.Wait() }()
	stoppers = append(stoppers, func() { _ = server.Process.Kill() })
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		if conn, err := net.Dial("tcp", address.String()); err == nil {
			return "http://" + address.String(), conn.Close()
		}
		select {
		case err := <-exited:
			return "", errors.Join(fmt.Errorf("%s exited:\n%s", server.Path, &log), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
	return "", fmt.Errorf("%s did not listen on %s", server.Path, address)
}

// world is one test's view of an emulator: SDK clients, and a home and state
// folder of its own. Tests share the server, so take names from unique.
type world struct {
	*awsx.Clients
	t *testing.T
	// url is the emulator's, and dir the working folder of commands.
	url, dir string
	// env is all the environment that a command gets. Later entries win.
	env []string
}

func onMoto(t *testing.T) *world { return newWorld(t, motoURL) }

func onLocalSQS(t *testing.T) *world { return newWorld(t, localSQSURL) }

func newWorld(t *testing.T, server func() (string, error)) *world {
	t.Helper()
	url, err := server()
	if err != nil {
		t.Fatal(err)
	}
	// Whatever would leave for AWS itself lands here, and fails the test.
	tripwire := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a command tried to reach %s", r.Host)
	}))
	t.Cleanup(tripwire.Close)
	dir := t.TempDir()
	config := aws.Config{Region: region, BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	return &world{Clients: awsx.New(config), t: t, url: url, dir: dir, env: []string{
		"PATH=" + pinnedCLI(t, url) + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + dir, "UNDLQ_STATE_DIR=" + filepath.Join(dir, "state"),
		"AWS_ENDPOINT_URL=" + url, "AWS_REGION=" + region, "AWS_DEFAULT_REGION=" + region, "AWS_PAGER=", "HTTPS_PROXY=" + tripwire.URL,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}}
}

// pinnedCLI returns a folder with an aws that names the emulator on its command
// line. For SQS, version 1 of the CLI passes over AWS_ENDPOINT_URL and calls AWS itself.
func pinnedCLI(t *testing.T, url string) string {
	dir := t.TempDir()
	if program, err := exec.LookPath("aws"); err == nil {
		script := "#!/bin/sh\nexec " + safe.Command(program, "--endpoint-url", url) + ` "$@"` + "\n"
		must(0, os.WriteFile(filepath.Join(dir, "aws"), []byte(script), 0o700))(t)
	}
	return dir
}

// unique makes a name that no other test has. It keeps a ".fifo" ending last.
func unique(name string) string { return fmt.Sprintf("t%d-%s", names.Add(1), name) }

// must unwraps a call that sets a test up: must(client.Call(…))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// output is what a finished command printed.
type output struct {
	t              *testing.T
	stdout, stderr string
}

// undlq runs the binary, and fails the test unless it exits with this code.
func (w *world) undlq(code int, args ...string) output {
	w.t.Helper()
	return w.exec(code, must(binary())(w.t), args...)
}

// exec runs any program, such as the AWS CLI through a shell, against the emulator.
func (w *world) exec(code int, program string, args ...string) output {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = w.dir, w.env, &stdout, &stderr
	if err := command.Run(); command.ProcessState.ExitCode() != code {
		w.t.Fatalf("%s %q: %v, want exit %d\nstdout:\n%s\nstderr:\n%s", filepath.Base(program), args, err, code, &stdout, &stderr)
	}
	return output{t: w.t, stdout: stdout.String(), stderr: stderr.String()}
}

// decode reads stdout as one JSON value.
func (o output) decode(into any) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), into); err != nil {
		o.t.Fatalf("stdout is not one JSON value: %v\n%s", err, o.stdout)
	}
}
