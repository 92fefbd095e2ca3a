// Package sandbox is an in-process AWS for the demo, the benchmark and the tests.
//
// The real SDK talks to it, in memory through [Sandbox.Config] or on a loopback
// port through [Sandbox.Listen]. It answers only the calls that undlq makes, as
// strictly as AWS does. Set-up and inspection are direct Go calls, which count
// as no request and meet no fault:
//
//	sb := sandbox.New()
//	defer sb.Close()
//	orders, dead := sb.CreatePair("orders")
//	dead.SeedFrom(orders, 20)
//	sb.FailNext("sqs:SendMessage", 1, sandbox.Fault{LoseReply: true})
//	// Run the code under test with sb.Config(), then read orders.Arrivals() and dead.Len().
//
// Made inside a testing/synctest bubble and never told to listen, it runs on the bubble's clock.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/uuid"
)

// Where resources and callers are unless told otherwise.
const (
	Account = "123456789012"
	Region  = "us-east-1"
)

const (
	defaultCaller = "sandbox"
	secretKey     = "sandbox"
	// nowhere is the endpoint of in-memory clients. Nothing dials it, and an
	// address in place of a name makes the S3 client use path-style requests.
	nowhere = "http://127.0.0.1:9"
)

// Sandbox is one AWS, with any number of accounts and regions. All methods are goroutine-safe.
type Sandbox struct {
	// mu guards the state of every service. Nothing waits or calls a user's function while holding it.
	mu         sync.Mutex
	ids        *rand.ChaCha8
	chance     *rand.Rand
	conditions Conditions
	hooks      []*hook
	calls      map[string]int
	accounts   map[string]string
	skew       atomic.Int64

	queues            map[string]*Queue // By ARN, as are tables and schedules.
	queuesMade        int
	tables            map[string]*dynamoTable
	schedules         map[string]Target
	topics            []*Topic
	functions         []*Function
	buses             []*Bus
	logGroups         []*LogGroup
	logQueries        []*logQuery
	ecsServices       []*ecsService
	keys              []*storedKey
	roles             map[string]Role // By name.
	metrics           cloudWatch
	objectStore       objectStore
	encryptionDemands map[string]encryptionDemand // By bucket.
	turnedOff         map[string]bool
	// admitted holds the times of the last second's admitted calls, by the quota that they share.
	admitted map[string][]time.Time

	ctx     context.Context
	cancel  context.CancelFunc
	life    sync.Mutex // Guards server and url, and orders spawn before Close.
	running sync.WaitGroup
	server  *http.Server
	url     string
}

// New returns an empty sandbox. It makes the same IDs every time.
func New() *Sandbox {
	sb := &Sandbox{
		calls: map[string]int{}, accounts: map[string]string{},
		ids: rand.NewChaCha8([32]byte{}), chance: rand.New(rand.NewPCG(0, 0)),
		queues: map[string]*Queue{}, tables: map[string]*dynamoTable{}, schedules: map[string]Target{}, roles: map[string]Role{},
		encryptionDemands: map[string]encryptionDemand{}, turnedOff: map[string]bool{}, admitted: map[string][]time.Time{},
		metrics: cloudWatch{values: map[metricKey]map[int64]float64{}},
	}
	sb.ctx, sb.cancel = context.WithCancel(context.Background())
	return sb
}

// Close ends every consumer, move task and waiting request, and stops listening.
// The state can still be inspected.
func (sb *Sandbox) Close() {
	sb.life.Lock()
	sb.cancel()
	server := sb.server
	sb.life.Unlock()
	if server != nil {
		_ = server.Close() // A second Close has nothing to report.
	}
	sb.running.Wait()
}

// Config reaches the sandbox in memory, with no socket.
func (sb *Sandbox) Config() aws.Config { return sb.ConfigFor(defaultCaller) }

// ConfigFor is Config for a caller whom hooks see by this name. The name travels as the access key ID.
func (sb *Sandbox) ConfigFor(caller string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(nowhere),
		Credentials:  credentials.NewStaticCredentialsProvider(caller, secretKey, ""),
		HTTPClient:   memoryClient{sb},
	}
}

// SetAccount puts a caller in another account.
func (sb *Sandbox) SetAccount(caller, account string) {
	defer sb.lock()()
	sb.accounts[caller] = account
}

// Listen serves on a free loopback port until Close, and returns the URL. A second call returns the same one.
func (sb *Sandbox) Listen() (string, error) {
	sb.life.Lock()
	defer sb.life.Unlock()
	if sb.server != nil || sb.ctx.Err() != nil {
		return sb.url, sb.ctx.Err()
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("the sandbox cannot listen on a loopback port: %w", err)
	}
	server := &http.Server{Handler: sb, ReadHeaderTimeout: time.Minute}
	sb.server, sb.url = server, "http://"+listener.Addr().String()
	sb.running.Go(func() { _ = server.Serve(listener) }) // It returns when Close closes it.
	return sb.url, nil
}

// Env lists the NAME=VALUE variables that point another process at the sandbox
// and hide the user's own AWS files from it. Call Listen first.
func (sb *Sandbox) Env() []string { return sb.EnvFor(defaultCaller) }

// EnvFor is Env for a caller whom hooks see by this name.
func (sb *Sandbox) EnvFor(caller string) []string {
	sb.life.Lock()
	defer sb.life.Unlock()
	return []string{
		"AWS_ENDPOINT_URL=" + cmp.Or(sb.url, nowhere),
		"AWS_REGION=" + Region,
		"AWS_DEFAULT_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + caller,
		"AWS_SECRET_ACCESS_KEY=" + secretKey,
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Now is AWS's clock.
func (sb *Sandbox) Now() time.Time { return time.Now().Add(time.Duration(sb.skew.Load())) }

func (sb *Sandbox) lock() (unlock func()) {
	sb.mu.Lock()
	return sb.mu.Unlock
}

// newID returns a UUID. The caller holds mu.
func (sb *Sandbox) newID() string { return uuid.Must(uuid.NewRandomFromReader(sb.ids)).String() }

// spawn runs work in a goroutine that Close ends and waits for.
func (sb *Sandbox) spawn(work func(ctx context.Context)) {
	sb.life.Lock()
	defer sb.life.Unlock()
	if sb.ctx.Err() == nil {
		sb.running.Go(func() { work(sb.ctx) })
	}
}

// wait returns after d or when wake is closed, and with an error if ctx or the sandbox ends first.
func (sb *Sandbox) wait(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	if d <= 0 {
		return cmp.Or(ctx.Err(), sb.closed())
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	case <-sb.ctx.Done():
	}
	return cmp.Or(ctx.Err(), sb.closed())
}

func (sb *Sandbox) closed() error {
	if sb.ctx.Err() != nil {
		return errReset
	}
	return nil
}

// makeARN fills an empty region or account with the default.
func makeARN(service, region, account, resource string) string {
	return "arn:aws:" + service + ":" + cmp.Or(region, Region) + ":" + cmp.Or(account, Account) + ":" + resource
}
