//go:build linux

package bench

import (
	"github.com/mlx5ctl/mlx5ctl/internal/mmio"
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
	_        padding
}

func (r *roundTrip) begin(w *worker, p phase) { r.lockstep.begin(w, p, len(r.thread.flows)) }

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
		done, err := r.thread.sent.poll(w.spins)
		if r.inFlight = len(done) == 0; r.inFlight {
			return outcome, err
		}
		r.complete(mmio.Cycles())
		if err := l.retire(1); err != nil {
			return moved, err
		}
		r.lane, outcome = l.next, moved
		if r.paced() {
			return moved, nil // a schedule that has fallen behind never waits
		}
	}
}
