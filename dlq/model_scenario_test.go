package dlq_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/undlq/undlq/dlq"
	"github.com/undlq/undlq/dlq/internal/drilltest"
	"github.com/undlq/undlq/idempotency"
	"github.com/undlq/undlq/internal/sandbox"
)

const (
	modelVisibility = 5 * time.Second
	// serialAttribute numbers the dead letters, since duplicates have equal bodies. Every copy keeps it.
	serialAttribute = "n"
	// letterPrefix starts the ID that a dead letter first comes with.
	letterPrefix = "letter-"
)

// scenario is what stays the same throughout a schedule.
type scenario struct {
	fifo, dedupe, fix, republish bool
	// failEvery makes the consumer fail each nth message until it is repaired. At zero there is no consumer.
	failEvery int
	// fillRate is how many dead letters arrive each second while runs struggle.
	fillRate int
	// perQueue puts the ledger and the archive in the queue's Config, over defaults that must not apply.
	perQueue bool
	// outsiders allows move tasks and machines with another ledger.
	outsiders     bool
	place, ledger string
	conditions    sandbox.Conditions
}

// model is one schedule's AWS, and all that is known of what happened there.
type model struct {
	*drilltest.Drill
	scenario
	seed   uint64
	random *rand.Rand
	mutate mutation
	topic  *sandbox.Topic
	// mirror takes the copies of runs that keep their messages.
	mirror   *sandbox.Queue
	repaired atomic.Bool
	// lines are the archive's, as of the last check.
	lines       []*dlq.Message
	stopFilling func() int

	lock sync.Mutex
	// letters are the dead letters by serial, and serials finds one by the ID that it came with.
	letters   []letter
	serials   map[string]int
	processes map[string]*process
	// deliveries are the arrivals that a process made, by their new IDs.
	deliveries map[string]delivery
	// resent counts the times that a run named a message as in doubt and sent it again. Each allows one more arrival.
	resent map[int]int
	// exposed counts the times that a message was open to a double by an outsider, and bypassed says that one has worked.
	exposed  map[int]int
	bypassed bool
	// covered has, by run, the IDs that the run must not leave behind.
	covered    map[string]map[string]bool
	violations []string
	counts     map[string]int

	// archiveToReplay is set while the queue is finished before the archive.
	archiveToReplay bool
}

// letter is a dead letter. A duplicate has the order and the group of an earlier one.
type letter struct {
	order int
	group string
}

func newModel(d *drilltest.Drill, seed uint64, random *rand.Rand, mutate mutation) *model {
	m := &model{
		Drill: d, seed: seed, random: random, mutate: mutate, serials: map[string]int{}, processes: map[string]*process{},
		deliveries: map[string]delivery{}, resent: map[int]int{}, exposed: map[int]int{}, covered: map[string]map[string]bool{}, counts: map[string]int{},
		stopFilling: func() int { return 0 },
	}
	m.drawScenario()
	m.buildAWS()
	groups := 1 + m.random.IntN(4)
	m.Dead.SeedN(3+m.random.IntN(28), func(n int) sandbox.Message {
		if m.dedupe && n > 0 && m.chance(0.3) {
			return m.deadLetter(m.letters[m.random.IntN(n)])
		}
		return m.deadLetter(letter{n, fmt.Sprint("g", m.random.IntN(groups))})
	})
	m.trace("%+v, %d messages", m.scenario, len(m.letters))
	return m
}

func (m *model) chance(p float64) bool { return m.random.Float64() < p }

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (m *model) drawScenario() {
	m.scenario = scenario{
		fifo: strings.HasSuffix(m.Dead.Name, ".fifo"), dedupe: m.chance(0.2), fix: m.chance(0.2), republish: m.chance(0.25),
		failEvery: oneOf(m.random, 0, 0, 0, 1, 2, 5), fillRate: oneOf(m.random, 0, 0, 0, 0, 0, 2),
		perQueue: m.chance(0.2), outsiders: m.chance(0.25), place: oneOf(m.random, filepath.Join(m.State, "out"), "s3://vault/out"),
		conditions: sandbox.Conditions{
			Seed: m.seed, Latency: time.Duration(1+m.random.IntN(40)) * time.Millisecond, IgnoreStaleDeletes: m.chance(0.2),
			FalseEmpties: m.random.Float64() * 0.3, ShortReceives: m.random.Float64(), Duplicates: m.random.Float64() * 0.4,
			CountLag: oneOf(m.random, 0, 0, 4*time.Second, time.Minute), ClockSkew: time.Duration(m.random.IntN(121)-60) * time.Second,
			FIFOCallsPerSecond: sandbox.FIFOQuota,
		},
	}
	// On DynamoDB each ledger write is a call, so faults and kills reach those too.
	if m.chance(0.7) {
		m.ledger = "dynamodb://ledger"
	}
	// Only a shared ledger can know a message that SQS delivers again after its delete, and no forecast can.
	if m.outsiders || m.chance(0.3) {
		m.conditions.Duplicates, m.conditions.IgnoreStaleDeletes = 0, false
	}
}

func (m *model) buildAWS() {
	m.Sandbox.SetConditions(m.conditions)
	m.Sandbox.CreateBucket("vault")
	for _, table := range []string{"ledger", "decoy"} {
		_, err := idempotency.CreateTable(m.T.Context(), idempotency.TableOptions{AWS: m.Sandbox.Config(), Table: table})
		m.Must(err)
	}
	m.Source.Update(func(o *sandbox.QueueOptions) { o.Visibility, o.MaxReceives = time.Second, 2 })
	m.mirror = m.Sandbox.CreateQueue(strings.Replace(m.Source.Name, "orders", "mirror", 1), sandbox.QueueOptions{})
	if m.republish {
		m.topic = m.Sandbox.CreateTopic(strings.Replace(m.Source.Name, "orders", "events", 1), sandbox.TopicOptions{})
		m.topic.Subscribe(sandbox.SubscriptionOptions{Queue: m.Source, Raw: true})
	}
	if m.failEvery > 0 {
		m.Source.Consume(func(message sandbox.Message) error {
			if !m.repaired.Load() && (serialOf(message.Attributes)+1)%m.failEvery == 0 {
				return errors.New("still broken")
			}
			return nil
		})
	}
	m.Sandbox.Hook(m.intercept)
}

// deadLetter gives the letter the next serial.
func (m *model) deadLetter(l letter) sandbox.Message {
	m.lock.Lock()
	defer m.lock.Unlock()
	n := len(m.letters)
	message := sandbox.Message{
		ID: fmt.Sprint(letterPrefix, n), Body: fmt.Sprintf(`{"order":%d}`, l.order),
		Attributes: sandbox.Text(serialAttribute, strconv.Itoa(n)), SourceARN: m.Source.ARN,
	}
	if m.fifo {
		message.Group = l.group
	}
	m.letters, m.serials[message.ID] = append(m.letters, l), n
	return message
}

func serialOf(attributes map[string]dlq.Attribute) int {
	n, err := strconv.Atoi(attributes[serialAttribute].StringValue)
	if err != nil {
		panic(fmt.Sprintf("a message lost its serial: %v", attributes))
	}
	return n
}

// fill lets dead letters arrive, if the scenario has that, until stopFilling.
func (m *model) fill() {
	if m.fillRate == 0 {
		return
	}
	first := len(m.letters)
	m.stopFilling = m.Dead.Fill(m.fillRate, func(i int) sandbox.Message { return m.deadLetter(letter{first + i, fmt.Sprint("g", i%5)}) })
}

// config is the same on every machine that shares the ledger.
func (m *model) config() dlq.Config {
	if !m.perQueue {
		return dlq.Config{}
	}
	config := dlq.Config{
		Defaults: dlq.QueueConfig{ArchiveTo: filepath.Join(m.State, "decoy")},
		Queues:   map[string]dlq.QueueConfig{m.Dead.Name: {Ledger: m.ledger, ArchiveTo: m.place}, m.Source.Name: {Ledger: "dynamodb://decoy"}},
	}
	if m.ledger != "" {
		config.Defaults.Ledger = "dynamodb://decoy"
	}
	return config
}

func (m *model) trace(format string, args ...any) {
	if *traceModel {
		m.T.Logf("%s %s", time.Now().Format("04:05.000"), fmt.Sprintf(format, args...))
	}
}
