// Package pace decides how fast, how many at once and in what batches a run sends.
package pace

import (
	"math"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxBatch = 10
	maxCalls = 128
	// batchesPerSecond keeps a paced run steady: no second is more than a tenth over its rate.
	batchesPerSecond = 10
	// unlimited is a rate above any quota, at which a throttled unpaced run is unpaced again.
	unlimited = 50_000
	// reaction is how long after slowing down further refusals are put down to the old rate.
	reaction = 500 * time.Millisecond
	recovery = 1.25
	// tolerated is the share of recent calls that may be throttled at the same pace: shared quotas throttle a few at any rate.
	tolerated = 0.2
	// memory is about how many calls count as recent.
	memory = 20
)

// Pacer is not safe for concurrent use.
type Pacer struct {
	target, current float64
	limiter         *rate.Limiter
	latency         time.Duration
	adjusted        time.Time
	// refused is the share of recent calls that were throttled.
	refused float64
}

// New takes messages a second. Zero or less means no limit.
func New(perSecond float64) *Pacer {
	p := &Pacer{limiter: rate.NewLimiter(rate.Inf, maxBatch), latency: 50 * time.Millisecond}
	p.Set(perSecond)
	p.limiter = rate.NewLimiter(p.limiter.Limit(), p.Batch())
	return p
}

// Set changes the rate, and forgets any throttling.
func (p *Pacer) Set(perSecond float64) {
	if perSecond <= 0 {
		perSecond = math.Inf(1)
	}
	p.target = perSecond
	p.use(perSecond)
}

func (p *Pacer) use(perSecond float64) {
	p.current = perSecond
	p.limiter.SetLimit(rate.Limit(min(perSecond, float64(rate.Inf))))
	p.limiter.SetBurst(p.Batch())
}

// Unlimited reports whether the rate that was set has no limit.
func (p *Pacer) Unlimited() bool { return math.IsInf(p.target, 1) }

// Throttled reports whether the pace is below the rate that was set.
func (p *Pacer) Throttled() bool { return p.current < p.target }

// Batch is the most messages that one call should carry.
func (p *Pacer) Batch() int { return int(max(1, min(maxBatch, p.current/batchesPerSecond))) }

// Calls is how many calls of this size must be under way to keep the rate, with
// room for latency to double. More would only leave more in doubt after a crash.
func (p *Pacer) Calls(size int) int {
	return int(min(maxCalls, 1+math.Ceil(2*p.latency.Seconds()*p.current/float64(size))))
}

// Reserve books a batch, which may go after the reservation's delay.
func (p *Pacer) Reserve(size int) *rate.Reservation { return p.limiter.ReserveN(time.Now(), size) }

// Answered notes how long a call took, and speeds a throttled pace up again.
func (p *Pacer) Answered(took time.Duration) {
	p.latency += (took - p.latency) / 4
	p.refused -= p.refused / memory
	if !p.Throttled() || time.Since(p.adjusted) < time.Second {
		return
	}
	p.adjusted = time.Now()
	if faster := p.current*recovery + 1; faster < min(p.target, unlimited) {
		p.use(faster)
	} else {
		p.use(p.target)
	}
}

// Refused notes a throttled call, and halves the pace if there are many.
func (p *Pacer) Refused() {
	if p.refused += (1 - p.refused) / memory; p.refused < tolerated || (p.Throttled() && time.Since(p.adjusted) < reaction) {
		return
	}
	p.adjusted = time.Now()
	reachable := maxCalls * maxBatch / max(p.latency, time.Millisecond).Seconds()
	p.use(min(p.target, max(1, min(p.current, reachable)/2)))
}
