//go:build linux

package bench

import (
	"math"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// A Stage is one of the stretches of traffic that make up a run.
type Stage string

// The stages, in order. Each ends with nothing in flight.
const (
	// StageProbe sends one message on each QP, to find a broken path before any timing.
	StageProbe   Stage = "probe"
	StageWarmup  Stage = "warm-up"
	StageMeasure Stage = "measure"
)

// A phase is a stage and its length: a count of messages for each flow, or else a duration.
type phase struct {
	stage    Stage
	count    uint64
	duration time.Duration
	// rate is what one thread offers each second, or zero for as much as it can.
	rate float64
}

func phasesOf(spec result.Spec) []phase {
	var phases []phase
	rate := spec.Rate / float64(spec.Threads)
	if !spec.Perftest {
		phases = append(phases, phase{stage: StageProbe, count: 1})
	}
	if *spec.Warmup > 0 {
		phases = append(phases, phase{stage: StageWarmup, duration: *spec.Warmup, rate: rate})
	}
	return append(phases, phase{stage: StageMeasure, count: uint64(spec.Iterations), duration: spec.Duration, rate: rate})
}

// never is a count or a time that is not reached.
const never = math.MaxUint64

// messages returns how many so many flows carry in the phase.
func (p phase) messages(flows int) uint64 {
	if p.count == 0 {
		return never
	}
	return p.count * uint64(flows)
}

// A schedule is a phase that has begun, in ticks.
type schedule struct {
	start, deadline uint64
	// interval is the time from one message to the next, or zero if they are not paced.
	interval float64
	// catchUp is how long messages that were due in time may still leave once the
	// deadline is noticed, and giveUpAt is when that ends.
	catchUp, giveUpAt uint64
}

func (p phase) begin(c clock) schedule {
	s := schedule{start: dataplane.Cycles(), deadline: never}
	if p.count == 0 {
		s.deadline = s.start + c.ticks(p.duration)
	}
	if p.rate > 0 {
		s.interval, s.catchUp = c.perSecond/p.rate, c.ticks(p.duration/10)
	}
	return s
}

func (s *schedule) paced() bool { return s.interval != 0 }

// due returns when the phase's nth message, counted from 1, should leave.
func (s *schedule) due(n uint64) uint64 { return s.start + uint64(float64(n)*s.interval) }

// over reports whether it is too late for the nth message. One that was due before
// the deadline still leaves, or a stall across the end would be in no sample.
func (s *schedule) over(now, n uint64) bool {
	if now < s.deadline {
		return false
	}
	if s.giveUpAt == 0 {
		s.giveUpAt = now + s.catchUp
	}
	return now >= s.giveUpAt || s.due(n) > s.deadline
}

// A lockstep times messages of which one is in flight at a time. One reading of
// the clock ends a sample and starts the next, so that nothing goes uncounted.
type lockstep struct {
	schedule
	meter *meter
	// left counts the messages yet to start, and sentAt is when the last did, or was due to.
	left, sentAt uint64
	// lookUpAt is when the loop must next call admit.
	lookUpAt uint64
	started  uint64
	// grace is the silence that follows a rest, or noRest.
	grace time.Duration
}

const noRest = -1

func (l *lockstep) begin(w *worker, p phase, flows int) {
	l.schedule = p.begin(w.clock)
	l.left, l.sentAt, l.started = p.messages(flows), l.start, 0
	l.meter.began, l.meter.ended = l.start, l.start
	l.lookUpAt = min(l.deadline, l.start+w.ticks(restEvery))
	if l.paced() {
		l.lookUpAt = 0
	}
}

// mayStart is the test on the fast path; if it fails, admit decides.
func (l *lockstep) mayStart() bool { return l.left != 0 && l.sentAt < l.lookUpAt }

// admit reports whether the next message may start now. If not, the step ends with the status.
func (l *lockstep) admit(w *worker) (bool, status) {
	now := dataplane.Cycles()
	switch {
	case l.left == 0 || l.over(now, l.started+1) && l.meter.messages > 0:
		return false, finished
	case l.paced():
		return l.admitOnSchedule(w, now)
	case l.lookUpAt == 0:
		// Back from the worker, which has looked for a reason to stop.
		if l.grace != noRest {
			now = w.rest(l.grace)
			l.meter.rested += now - l.sentAt
			l.sentAt = now
		}
		l.lookUpAt = min(l.deadline, now+w.ticks(restEvery))
		return true, moved
	}
	l.lookUpAt = 0
	return false, moved
}

func (l *lockstep) admitOnSchedule(w *worker, now uint64) (bool, status) {
	// closeCall is the wait that is too short to be worth a trip through the worker.
	const closeCall = 2 * time.Microsecond
	due := l.due(l.started + 1)
	if now < due && l.grace != noRest && now-w.restedAt > w.ticks(restEvery) {
		// A rest is no fault of what is measured, so the schedule waits for it.
		if now = w.rest(l.grace); now > due {
			l.start, l.meter.rested, due = l.start+now-due, l.meter.rested+now-due, now
		}
	}
	if now < due && due-now > w.ticks(closeCall) {
		return false, scheduled
	}
	for now < due {
		now = dataplane.Cycles()
	}
	l.started++
	l.sentAt = due
	return true, moved
}

// complete ends the sample of the message in flight.
func (l *lockstep) complete(now uint64) {
	l.meter.samples.add(now - l.sentAt)
	l.meter.messages++
	l.meter.ended, l.sentAt = now, now
}
