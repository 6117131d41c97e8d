//go:build linux

package uverbs

import (
	"context"
	"errors"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// pipeQueue returns a queue of two sources, and the descriptors that feed them.
func pipeQueue(t *testing.T) (*eventQueue, [2]int) {
	var sources, feeds [2]int
	for i := range sources {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			t.Fatal(err)
		}
		sources[i], feeds[i] = ends[0], ends[1]
	}
	t.Cleanup(func() { closeAll(feeds[:]...) })
	q, err := newEventQueue(sources[:]...)
	if err != nil {
		t.Fatal(err)
	}
	return q, feeds
}

func TestEventQueueWakesForARecord(t *testing.T) {
	q, feeds := pipeQueue(t)
	defer q.close()
	// A wait that timed out must not spoil the next.
	brief, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	record := make([]byte, 8)
	if _, err := q.next(brief, record); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("an empty queue gave %v", err)
	}
	time.AfterFunc(5*time.Millisecond, func() { raise(feeds[1]) })
	if source, err := q.next(t.Context(), record); source != 1 || err != nil || record[0] != 1 {
		t.Errorf("got % x from source %d, %v", record, source, err)
	}
	raise(feeds[0])
	if source, err := q.next(brief, record); source != 0 || err != nil {
		t.Errorf("a pending record lost to an ended context: source %d, %v", source, err)
	}
}

func TestEventQueueCloseWakesEveryWaiter(t *testing.T) {
	q, _ := pipeQueue(t)
	results := make(chan error)
	for range 3 {
		go func() {
			_, err := q.next(t.Context(), make([]byte, 8))
			results <- err
		}()
	}
	time.Sleep(5 * time.Millisecond)
	q.close()
	for range 3 {
		if err := <-results; !errors.Is(err, errQueueClosed) {
			t.Errorf("a waiter got %v", err)
		}
	}
}
