//go:build linux

package bench

import (
	"context"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
)

func TestAnyFlippedBitIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, message := newPattern(Client, rapid.IntRange(0, 65535).Draw(t, "flow")), rapid.Uint64Range(0, 1<<40).Draw(t, "message")
		buffer := make([]byte, rapid.IntRange(1, 40).Draw(t, "size"))
		p.fill(buffer, message)
		if p.check(buffer, message, 0) != nil || p.check(buffer, message+1, 0) == nil {
			t.Fatal("the pattern does not tell a message from the next")
		}
		expected := message - min(message, rapid.Uint64Range(0, 1000).Draw(t, "lost"))
		if len(buffer) >= 8 && p.identify(buffer, expected) != message {
			t.Fatal("a datagram is not recognised after a loss")
		}
		for bit := range 8 * len(buffer) {
			buffer[bit/8] ^= 1 << (bit % 8)
			taken := message
			if len(buffer) >= 8 {
				taken = p.identify(buffer, expected)
			}
			if p.check(buffer, taken, 0) == nil {
				t.Fatalf("bit %d was flipped unnoticed", bit)
			}
			buffer[bit/8] ^= 1 << (bit % 8)
		}
	})
}

func TestFieldsAddWithoutCarry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, tops := rapid.Uint64().Draw(t, "a"), rapid.Uint64().Draw(t, "b"), rapid.Uint64().Draw(t, "tops")
		var want, carry uint64
		for bit := range 64 {
			sum := a>>bit&1 + b>>bit&1 + carry
			want, carry = want|sum&1<<bit, sum>>1&^(tops>>bit&1)
		}
		if got := addFields(a, b, tops); got != want {
			t.Fatalf("got %#x, want %#x", got, want)
		}
	})
}

func TestAScatterGivesEveryByteItsOwnPlace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom([]result.KeyKind{result.KeyList, result.KeyInterleaved, result.KeyKSM}).Draw(t, "kind")
		size := rapid.IntRange(1, 20000).Draw(t, "size")
		a := area{scatter: newScatter(kind, size)}
		a.bytes = make([]byte, a.scatter.backing())
		var scratch []byte
		p := newPattern(Server, 0)
		a.edit(0, size, &scratch, func(data []byte) { p.fill(data, 1) })
		clear(scratch)
		if fault := p.check(a.read(0, size, &scratch), 1, 0); fault != nil || kind == result.KeyList && a.scatter.pieces > keyEntries {
			t.Fatalf("%+v: %v", a.scatter, fault)
		}
	})
}

func TestIntervalsHoldEverySampleOnce(t *testing.T) {
	m := newMeter(0.5)
	log := newIntervalLog([]*meter{m})
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	following.Go(func() { log.follow(ctx, time.Millisecond) })
	var samples int64
	for swaps := 0; swaps < 4; time.Sleep(100 * time.Microsecond) {
		m.samples.add(100)
		m.samples.add(4 * shortTicks)
		samples += 2
		before := m.samples
		if m.publish(); m.samples != before {
			swaps++
		}
	}
	cancel()
	following.Wait()
	log.finish()
	got := m.latencies.Latency()
	if len(log.intervals) < 2 || m.latencies.Count() != samples || got.Min != 50 || got.Max != 2*shortTicks {
		t.Errorf("%d intervals hold %d of %d samples: %+v", len(log.intervals), m.latencies.Count(), samples, got)
	}
}
