package dlq_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

var (
	schedules  = flag.Int("schedules", 40, "how many schedules TestModel runs")
	traceModel = flag.Bool("trace-model", false, "log TestModel's sends, faults and results")
	firstSeed  = flag.Int("first-seed", 1, "the seed of TestModel's first schedule")
)

// TestModel drains a queue through faults, stops, kills and a rival process,
// and checks the guarantees after every run. A seed fixes the scenario and the
// faults by call number; which goroutine makes a call is up to the scheduler.
func TestModel(t *testing.T) {
	var total modelStats
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			violations, stats := playSchedule(t, uint64(seed), nil)
			for _, violation := range violations {
				t.Error(violation)
			}
			total = modelStats{total.runs + stats.runs, total.faults + stats.faults, total.kills + stats.kills, total.doubts + stats.doubts}
		})
	}
	t.Logf("%d schedules: %+v", *schedules, total)
}

// TestModelCatchesADeleteBeforeTheSend shows that the model can fail.
func TestModelCatchesADeleteBeforeTheSend(t *testing.T) {
	for seed := range uint64(20) {
		violations, _ := playSchedule(t, seed, deleteOnReceive)
		if slices.ContainsFunc(violations, func(v string) bool { return strings.HasPrefix(v, "lost") }) {
			return
		}
	}
	t.Error("no schedule noticed a loss")
}

func deleteOnReceive(m *model, options *dlq.Options) {
	client := sqs.NewFromConfig(m.Sandbox.Config())
	options.AWS.APIOptions = append(options.AWS.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("deleteOnReceive",
			func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
				out, metadata, err := next.HandleInitialize(ctx, in)
				if received, ok := out.Result.(*sqs.ReceiveMessageOutput); ok && err == nil {
					for _, message := range received.Messages {
						_, _ = client.DeleteMessage(ctx, &sqs.DeleteMessageInput{QueueUrl: &m.Dead.URL, ReceiptHandle: message.ReceiptHandle})
					}
				}
				return out, metadata, err
			}), middleware.Before)
	})
}

type modelStats struct{ runs, faults, kills, doubts int }

type modelMessage struct {
	N     int    `json:"n"`
	Group string `json:"g"`
}

type model struct {
	*drilltest.Drill
	seed    uint64
	random  *rand.Rand
	mutate  func(*model, *dlq.Options)
	size    int
	fifo    bool
	place   string
	ledger  string
	topic   *sandbox.Topic
	numbers map[string]int
	// staleDeletes means that SQS may acknowledge a delete and keep the message.
	staleDeletes bool

	lock       sync.Mutex
	processes  map[string]*process
	violations []string
	stats      modelStats
	// resent counts the times that a run named a message as in doubt and sent it again. Each allows one more arrival.
	resent map[int]int
}

// process is one invocation, with what is to go wrong for it.
type process struct {
	name      string
	faultRate float64
	// At call number endAt it is killed, or interrupted.
	endAt          int
	kill, killLate bool
	interrupt      context.CancelFunc
	calls          int
	dead           bool
	random         *rand.Rand
}

func playSchedule(t *testing.T, seed uint64, mutate func(*model, *dlq.Options)) (violations []string, stats modelStats) {
	random := rand.New(rand.NewPCG(seed, 1))
	drilltest.Run(t, []string{"orders", "orders.fifo"}[random.IntN(2)], func(d *drilltest.Drill) {
		m := &model{Drill: d, seed: seed, random: random, mutate: mutate, processes: map[string]*process{}, resent: map[int]int{}}
		m.setUp()
		m.play()
		violations, stats = m.violations, m.stats
	})
	return violations, stats
}

func (m *model) chance(p float64) bool { return m.random.Float64() < p }

func (m *model) setUp() {
	m.fifo, m.size, m.staleDeletes = strings.HasSuffix(m.Dead.Name, ".fifo"), 3+m.random.IntN(28), m.chance(0.2)
	m.Sandbox.SetConditions(sandbox.Conditions{
		Seed: m.seed, Latency: time.Duration(1+m.random.IntN(40)) * time.Millisecond, IgnoreStaleDeletes: m.staleDeletes,
		FalseEmpties: m.random.Float64() * 0.3, ShortReceives: m.random.Float64(), Duplicates: m.random.Float64() * 0.4,
		CountLag: time.Duration(m.random.IntN(3)) * 4 * time.Second, ClockSkew: time.Duration(m.random.IntN(121)-60) * time.Second,
	})
	groups := 1 + m.random.IntN(4)
	m.numbers = map[string]int{}
	for n, id := range m.Dead.SeedN(m.size, func(n int) sandbox.Message {
		seeded := sandbox.Message{SourceARN: m.Source.ARN, SentAt: m.Sandbox.Now().Add(-time.Minute)}
		if m.fifo {
			seeded.Group = fmt.Sprint("g", m.random.IntN(groups))
		}
		seeded.Body = fmt.Sprintf(`{"n":%d,"g":%q}`, n, seeded.Group)
		return seeded
	}) {
		m.numbers[id] = n
	}
	if m.place = filepath.Join(m.State, "out"); m.chance(0.5) {
		m.Sandbox.CreateBucket("vault")
		m.place = "s3://vault/out"
	}
	if m.chance(0.3) {
		m.topic = m.Sandbox.CreateTopic(strings.Replace(m.Source.Name, "orders", "events", 1), sandbox.TopicOptions{})
		m.topic.Subscribe(sandbox.SubscriptionOptions{Queue: m.Source, Raw: true})
	}
	// On DynamoDB each ledger write is a call, so faults and kills reach those too.
	if m.chance(0.7) {
		m.ledger = "dynamodb://ledger"
		_, err := idempotency.CreateTable(m.T.Context(), idempotency.TableOptions{AWS: m.Sandbox.Config(), Table: "ledger"})
		m.Must(err)
	}
	m.Sandbox.Hook(func(call sandbox.Call) *sandbox.Fault {
		fault := m.misbehave(call)
		if *traceModel && (fault != nil || call.Action == "sqs:SendMessage" || call.Action == "sns:Publish") {
			var bodies []string
			for _, entry := range call.Entries {
				bodies = append(bodies, entry.Body)
			}
			m.T.Logf("%s %s %s %s %v %+v", time.Now().Format("04:05.000"), call.Caller, call.Operation, call.Resource, bodies, fault)
		}
		return fault
	})
}

func (m *model) misbehave(call sandbox.Call) *sandbox.Fault {
	m.lock.Lock()
	defer m.lock.Unlock()
	p := m.processes[call.Caller]
	if p == nil {
		return nil
	}
	if p.calls++; p.calls == p.endAt {
		p.interrupt()
		if p.dead = p.kill; p.kill {
			m.stats.kills++
			return &sandbox.Fault{LoseReply: p.killLate, LoseRequest: !p.killLate}
		}
	}
	if p.dead {
		return &sandbox.Fault{LoseRequest: true}
	}
	if p.random.Float64() >= p.faultRate {
		return nil
	}
	m.stats.faults++
	entry := p.random.IntN(max(1, len(call.Entries)))
	faults := []sandbox.Fault{
		{LoseReply: true}, {LoseRequest: true}, {Unreachable: true}, {Err: sandbox.ErrThrottled}, {Err: sandbox.ErrInternal},
		{ErrAfter: sandbox.ErrInternal}, {Err: sandbox.ErrExpiredToken}, {Delay: 7 * time.Second}, {DelayReply: 7 * time.Second},
	}
	if len(call.Entries) > 0 {
		faults = append(faults, sandbox.Fault{FailEntries: map[int]*sandbox.Error{entry: {Code: "InvalidParameterValue"}}}, sandbox.Fault{OmitEntries: []int{entry}})
	}
	if call.Action == "s3:GetObject" {
		faults = append(faults, sandbox.Fault{Rewrite: func(body []byte) []byte { return body[:len(body)/2] }})
	}
	return &faults[p.random.IntN(len(faults))]
}

func (m *model) plan(source string, action dlq.Action) dlq.Plan {
	rule := dlq.Rule{Action: action}
	if action == dlq.Redrive && m.topic != nil {
		rule = dlq.Rule{Action: dlq.Republish, To: m.topic.ARN}
	}
	return dlq.Plan{
		Source: source, Rules: []dlq.Rule{rule}, ArchiveTo: m.place, Ledger: m.ledger,
		Visibility: 5 * time.Second, Rate: []dlq.Rate{10, 200, dlq.MaxRate}[m.random.IntN(3)],
	}
}

func (m *model) play() {
	// A FIFO group that is split between a queue and an archive has no one order, so it is archived whole first.
	viaArchive := m.chance(0.3)
	if viaArchive {
		m.struggle(func() dlq.Plan { return m.plan(m.Dead.Name, dlq.Archive) })
		m.calmly(m.plan(m.Dead.Name, dlq.Archive))
	}
	source := m.Dead.Name
	if viaArchive {
		source = m.place
	}
	m.struggle(func() dlq.Plan {
		if m.fifo || m.chance(0.5) {
			return m.plan(source, dlq.Redrive)
		}
		mixed := m.plan(m.Dead.Name, dlq.Redrive)
		mixed.Rules = slices.Insert(mixed.Rules, 0, dlq.Rule{Action: dlq.Archive, Select: dlq.Selection{Where: []string{".n % 3 == 0"}}})
		if len(m.Archived(m.place)) == 0 {
			return mixed
		}
		return []dlq.Plan{mixed, m.plan(m.place, dlq.Redrive), m.plan(m.place, dlq.Restore)}[m.random.IntN(3)]
	})
	// Sometimes long enough for a FIFO send in doubt to be past retrying.
	time.Sleep(time.Duration(m.random.IntN(2)) * 5 * time.Minute)
	for _, source := range []string{m.Dead.Name, m.place} {
		if source == m.place && len(m.Archived(m.place)) == 0 {
			continue
		}
		m.calmly(m.plan(source, dlq.Redrive))
	}
	arrived := m.arrivals()
	for n := range m.size {
		if arrived[n] == 0 {
			m.violate("message %d never arrived", n)
		}
	}
	if m.Dead.Len() > 0 {
		m.violate("%d dead letters remain after a complete run", m.Dead.Len())
	}
}

// struggle makes a few runs with faults, some of them two at once.
func (m *model) struggle(plan func() dlq.Plan) {
	for range 1 + m.random.IntN(3) {
		var together sync.WaitGroup
		rivals := 1 + m.random.IntN(2)
		for range rivals {
			p := &process{faultRate: []float64{0, 0.03, 0.15}[m.random.IntN(3)], kill: m.chance(0.6), killLate: m.chance(0.5)}
			if m.chance(0.7) {
				p.endAt = 1 + m.random.IntN(30+3*m.size)
			}
			planned, resume, delay := plan(), rivals == 1 && m.chance(0.3), time.Duration(m.random.IntN(1500))*time.Millisecond
			p.random = rand.New(rand.NewPCG(m.seed, m.random.Uint64()))
			together.Go(func() {
				time.Sleep(delay)
				m.invoke(p, planned, resume, rivals == 1)
			})
		}
		together.Wait()
		m.check()
		time.Sleep(time.Duration(m.random.IntN(7)) * time.Second)
	}
}

// calmly runs without faults until all is done, and asks for a resend once a run has named messages in doubt.
func (m *model) calmly(plan dlq.Plan) {
	for range 12 {
		time.Sleep(10 * time.Second)
		plan.InDoubt = dlq.ChooseLeave
		result := m.invoke(&process{random: m.random}, plan, false, true)
		m.check()
		if result != nil && result.Complete && (plan.Source != m.Dead.Name || m.Dead.Len() == 0) {
			return
		}
		if result == nil || result.Outcomes.InDoubt == 0 {
			continue
		}
		plan.InDoubt = dlq.ChooseResend
		m.invoke(&process{random: m.random}, plan, false, true)
		m.check()
	}
	m.violate("runs without faults never finished %s", plan.Source)
}

func (m *model) invoke(p *process, plan dlq.Plan, resume, alone bool) *dlq.Result {
	ctx, cancel := context.WithCancel(m.T.Context())
	defer cancel()
	m.lock.Lock()
	m.stats.runs++
	survey := p.random.IntN(3) == 0
	p.name, p.interrupt = fmt.Sprint("P", m.stats.runs), cancel
	m.processes[p.name] = p
	m.lock.Unlock()

	engine := m.Engine(func(o *dlq.Options) {
		if o.AWS = m.Sandbox.ConfigFor(p.name); m.mutate != nil {
			m.mutate(m, o)
		}
	})
	var (
		proposal *dlq.Proposal
		err      error
	)
	if _, none := os.Stat(filepath.Join(m.State, "runs")); resume && none == nil {
		proposal, err = engine.PrepareResume(ctx, "", nil, dlq.PrepareOptions{})
	} else {
		proposal, err = engine.Prepare(ctx, plan, dlq.PrepareOptions{Survey: survey})
	}
	result, err := drilltest.CarryOut(ctx, engine, proposal, err)
	m.lock.Lock()
	defer m.lock.Unlock()
	if *traceModel {
		m.T.Logf("%s ran %+v on %s (resume %t, dead %t): %+v, %v", p.name, plan.Rules, plan.Source, resume, p.dead, result, err)
	}
	if result == nil || p.dead {
		if p.faultRate == 0 && p.endAt == 0 {
			m.violations = append(m.violations, fmt.Sprintf("%s failed without a fault: %v", p.name, err))
		}
		return nil
	}
	m.checkResult(p, result, proposal.Plan, alone && !resume)
	return result
}

func (m *model) checkResult(p *process, result *dlq.Result, plan dlq.Plan, alone bool) {
	wrong := func(what string) {
		m.violations = append(m.violations, fmt.Sprintf("%s %s: %+v", p.name, what, *result))
	}
	o, named := result.Outcomes, 0
	for _, attention := range result.Attention {
		if attention.Outcome == dlq.InDoubt {
			m.stats.doubts++
		}
		if attention.Outcome == dlq.InDoubt || attention.Outcome == dlq.Failed || attention.Outcome == dlq.NotFound {
			named++
		}
	}
	for _, id := range result.Resent {
		m.resent[m.numberOf(id)]++
	}
	switch {
	case len(result.Resent) > 0 && plan.InDoubt != dlq.ChooseResend:
		wrong("resent without being asked")
	case o.Total() != result.Selected || result.Remaining < o.Total()-o.Done():
		wrong("does not add up")
	case named != o.InDoubt+o.Failed+o.NotFound:
		wrong("does not name all that needs attention")
	case result.Complete && o.Done() != result.Selected:
		wrong("is complete with something undone")
	case result.Complete && alone && !m.staleDeletes && plan.Source == m.Dead.ARN && slices.ContainsFunc(m.Dead.Messages(), func(left sandbox.Message) bool {
		_, original := m.numbers[left.ID]
		return original
	}):
		wrong("is complete with messages left")
	}
}

// numberOf finds a message, or a restored copy of one.
func (m *model) numberOf(id string) int {
	if n, original := m.numbers[id]; original {
		return n
	}
	for _, restored := range m.Dead.Arrivals() {
		if restored.ID == id {
			return m.parse(restored.Body).N
		}
	}
	return -1
}

func (m *model) parse(body string) (parsed modelMessage) {
	m.Must(json.Unmarshal([]byte(body), &parsed))
	return parsed
}

func (m *model) violate(format string, args ...any) {
	m.violations = append(m.violations, fmt.Sprintf(format, args...))
}

func (m *model) arrivals() map[int]int {
	arrived := map[int]int{}
	for _, message := range m.Source.Arrivals() {
		arrived[m.parse(message.Body).N]++
	}
	return arrived
}

// check holds the sandbox against the guarantees, whatever the runs reported.
func (m *model) check() {
	arrived, kept, inArchive := m.arrivals(), map[int]bool{}, map[int]bool{}
	for _, message := range m.Dead.Messages() {
		kept[m.parse(message.Body).N] = true
	}
	for _, line := range m.Archived(m.place) {
		inArchive[m.parse(line.Body).N] = true
	}
	for n := range m.size {
		if !kept[n] && !inArchive[n] && (arrived[n] == 0 || m.topic != nil) {
			m.violate("lost message %d", n)
		}
		if arrived[n] > 1+m.resent[n] {
			m.violate("message %d arrived %d times", n, arrived[n])
		}
	}
	latest, met := map[string]int{}, map[int]bool{}
	for _, message := range m.Source.Arrivals() {
		parsed := m.parse(message.Body)
		if met[parsed.N] {
			continue // Order is that of first arrivals, and a double was judged above.
		}
		met[parsed.N] = true
		if m.fifo && parsed.N < latest[parsed.Group] {
			m.violate("message %d arrived after %d of its group", parsed.N, latest[parsed.Group])
		}
		latest[parsed.Group] = parsed.N
	}
}
