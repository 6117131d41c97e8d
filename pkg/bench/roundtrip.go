//go:build linux

package bench

import (
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// roundTrip times operations that the other end's adapter answers by itself,
// reads and atomics, and UMRs: from posting one to its completion.
type roundTrip struct {
	_ padding
	lockstep
	thread *thread
	// lane takes the next message, or has the one in flight.
	lane     *lane
	inFlight bool
	// chains says that each message follows the last on one stream, with nothing to do in between.
	chains bool
	times  [64]uint64
	_      padding
}

func (r *roundTrip) begin(w *worker, p phase) {
	t := r.thread
	r.chains = len(t.lanes) == 1 && r.lane.stream != nil && p.rate == 0 && !t.spec.Events
	r.lockstep.begin(w, p, len(t.flows))
}

func (r *roundTrip) awaited() string { return "a completion" }

func (r *roundTrip) step(w *worker) (status, error) {
	outcome := waiting
	for {
		l := r.lane
		if !r.inFlight {
			if !r.mayStart() {
				if ok, status := r.admit(w); !ok {
					return max(outcome, status), nil
				}
			}
			if err := l.post(1, true, 0); err != nil {
				return outcome, err
			}
			r.left--
		}
		if r.chains && r.chain() {
			outcome = moved
		}
		done, err := r.thread.sent.poll(w.spins)
		if r.inFlight = len(done) == 0; r.inFlight {
			return outcome, err
		}
		r.complete(dataplane.Cycles())
		if err := l.retire(1); err != nil {
			return moved, err
		}
		r.lane, outcome = l.next, moved
		if r.paced() {
			return moved, nil // a schedule that has fallen behind never waits
		}
	}
}

// chain follows the message in flight with others, for as long as they complete
// promptly, and reports whether any did. Their samples are counted while the next is in flight.
func (r *roundTrip) chain() bool {
	l, before := r.lane, r.left
	for r.mayStart() {
		times := r.times[:min(r.left, uint64(len(r.times)))]
		n := l.stream.Chain(times)
		if n > 0 {
			r.meter.samples.addGaps(r.sentAt, times[:n])
			r.sentAt, r.meter.ended = times[n-1], times[n-1]
			r.left -= uint64(n)
		}
		if n < len(times) {
			break
		}
	}
	count := before - r.left
	l.posted, l.done, r.meter.messages = l.posted+count, l.done+count, r.meter.messages+count
	return count > 0
}
