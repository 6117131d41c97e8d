//go:build linux

package bench

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
)

// A meter holds what one thread measured in one phase. Its worker writes it,
// and until that has ended others touch only the atomic fields.
type meter struct {
	_         padding
	samples   *sampler
	nsPerTick float64
	// messages have completed, the first having been posted at began and the last
	// completed at ended. rested is the time between that was spent on neither.
	messages             uint64
	began, ended, rested uint64
	// lost counts datagrams that had no answer.
	lost uint64

	// shown follows messages, for a progress bar.
	shown atomic.Uint64
	// The worker swaps samples for a spare that is offered, and leaves them in full.
	spare, full atomic.Pointer[sampler]

	// latencies gathers what is drained from the samplers.
	latencies *result.Recorder
	_         padding
}

func newMeter(nsPerTick float64) *meter {
	return &meter{samples: newSampler(nsPerTick), nsPerTick: nsPerTick, latencies: result.NewRecorder()}
}

func (m *meter) reset() {
	m.samples.reset()
	m.latencies.Reset()
	m.messages, m.began, m.ended, m.rested, m.lost = 0, 0, 0, 0, 0
	m.shown.Store(0)
}

// publish is the worker's half of the exchange with other goroutines.
func (m *meter) publish() {
	m.shown.Store(m.messages)
	if m.spare.Load() != nil {
		m.full.Store(m.samples)
		m.samples = m.spare.Swap(nil)
	}
}

// intervalLength is the span of one histogram of an interval log.
const intervalLength = time.Second

// An intervalLog cuts the samples of several meters into intervals of time,
// doing all the work away from their workers.
type intervalLog struct {
	meters    []*meter
	start     time.Time
	recorder  *result.Recorder
	intervals []result.Interval
}

func newIntervalLog(meters []*meter) *intervalLog {
	return &intervalLog{meters: meters, start: time.Now(), recorder: result.NewRecorder()}
}

// follow cuts an interval every so often until ctx ends.
func (l *intervalLog) follow(ctx context.Context, every time.Duration) {
	// A worker that is stalled or has finished swaps late or never; its samples go into a later interval.
	const swapWait = 5 * time.Millisecond
	spares := make([]*sampler, len(l.meters))
	for i := range spares {
		spares[i] = newSampler(l.meters[i].nsPerTick)
	}
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := time.Now()
		for i, m := range l.meters {
			if spares[i] != nil {
				m.spare.Store(spares[i])
			}
		}
		time.Sleep(swapWait)
		for i, m := range l.meters {
			if spares[i] = m.full.Swap(nil); spares[i] != nil {
				spares[i].drainInto(l.recorder, m.latencies)
			}
		}
		l.cut(now)
	}
}

// finish takes what is left, once the workers and follow have ended.
func (l *intervalLog) finish() {
	for _, m := range l.meters {
		if full := m.full.Swap(nil); full != nil {
			full.drainInto(l.recorder, m.latencies)
		}
		m.samples.drainInto(l.recorder, m.latencies)
	}
	l.cut(time.Now())
}

func (l *intervalLog) cut(now time.Time) {
	if l.recorder.Count() > 0 {
		l.intervals = append(l.intervals, l.recorder.Interval(l.start, now.Sub(l.start)))
	}
	l.recorder.Reset()
	l.start = now
}
