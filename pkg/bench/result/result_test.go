package result

import (
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Property tests are seeded, so that a failure repeats; -rapid.seed=0 explores.
func init() { _ = flag.Set("rapid.seed", "1") }

func resolved(t testing.TB, spec Spec) Spec {
	t.Helper()
	specs, err := spec.Expand()
	if err != nil {
		t.Fatal(err)
	}
	return specs[0]
}

func recorded(samples ...int64) *Recorder {
	r := NewRecorder()
	for _, ns := range samples {
		r.Record(ns)
	}
	return r
}

func TestPercentilesAgreeWithSortedSamples(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Int64Range(1, 1e10), 100, 300).Draw(t, "samples")
		got := recorded(samples...).Latency()
		slices.Sort(samples)
		if got.Min != samples[0] || got.Max != samples[len(samples)-1] {
			t.Fatalf("min %d and max %d are not exact", got.Min, got.Max)
		}
		for percent, value := range map[int]int64{50: got.P50, 90: got.P90, 99: got.P99} {
			rank := percent * len(samples) / 100
			if low, high := samples[rank-1], samples[rank]; value < low || float64(value) > float64(high)*1.001 || value > got.Max {
				t.Fatalf("p%d is %d, want from %d to %d", percent, value, low, high)
			}
		}
	})
}

func TestAPercentileNeedsASampleBeyondIt(t *testing.T) {
	for percent, need := range map[float64]int{50: 2, 90: 10, 99: 100, 99.9: 1000, 99.99: 10000} {
		r := recorded(slices.Repeat([]int64{500}, need-1)...)
		if got := r.Percentile(percent); got != 0 {
			t.Errorf("p%v of %d samples is %d, want none", percent, need-1, got)
		}
		r.Record(90000)
		if got := r.Percentile(percent); got != 500 {
			t.Errorf("p%v of %d samples is %d, want 500 and not the maximum", percent, need, got)
		}
	}
}

func TestTheMaximumIsTrueBeyondTheHistogram(t *testing.T) {
	const long = int64(3*time.Hour) + 1
	if got := recorded(10, long); got.Latency().Max != long || got.Count() != 2 {
		t.Errorf("got %+v", got.Latency())
	}
}

func TestRecordDoesNotAllocate(t *testing.T) {
	r := NewRecorder()
	if n := testing.AllocsPerRun(100, func() { r.Record(1234) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestRatesAndShares(t *testing.T) {
	environment := Environment{Local: Endpoint{LinkGbitPerS: 400, PCIeGbitPerS: 500}, Peer: Endpoint{LinkGbitPerS: 200}}
	for bidirectional, want := range map[bool][2]float64{false: {0.5, 0.2}, true: {0.25, 0.1}} {
		spec := resolved(t, Spec{Op: OpWrite, Mode: ModeBandwidth, SizeBytes: 1000, Bidirectional: bidirectional})
		r := New(spec, Measurement{Environment: environment, Messages: 25e6, Elapsed: 2 * time.Second})
		if r.MsgPerS != 12.5e6 || r.GbitPerS != 100 || [2]float64{r.LinkShare, r.PCIeShare} != want {
			t.Errorf("bidirectional %v: got %+v, shares %v and %v", bidirectional, r.Figures, r.LinkShare, r.PCIeShare)
		}
	}
}

func TestRepeatsAreMergedNotAveraged(t *testing.T) {
	spec := resolved(t, Spec{Op: OpRead, Mode: ModeLatency})
	quick := New(spec, Measurement{Messages: 900, Elapsed: time.Second, Latencies: recorded(slices.Repeat([]int64{1000}, 900)...)})
	slow := New(spec, Measurement{Messages: 100, Elapsed: 3 * time.Second, Latencies: recorded(slices.Repeat([]int64{30001}, 100)...)})
	quick.Verified, slow.Partial = true, true
	quick.Counters, slow.Counters = []CounterChange{{Local, "rnr", 1}}, []CounterChange{{Local, "rnr", 2}, {Peer, "rnr", 4}}
	got, err := MergeRepeats([]Result{quick, slow})
	if err != nil {
		t.Fatal(err)
	}
	l := got.Latency
	if l.P50 != 1000 || l.P99 != 30001 || l.Max != 30001 || math.Abs(l.Mean-3900.1) > 1e-6 || got.MsgPerS != 250 {
		t.Errorf("got %+v", got.Figures)
	}
	if len(got.Repeats) != 2 || !got.Partial || got.Verified || !slices.Equal(got.Counters, []CounterChange{{Local, "rnr", 3}, {Peer, "rnr", 4}}) {
		t.Errorf("got %+v", got)
	}
	if quick.Counters[0].Delta != 1 {
		t.Error("merging changed its input")
	}
}

func BenchmarkRecord(b *testing.B) {
	r := NewRecorder()
	for i := int64(0); b.Loop(); i++ {
		r.Record(900 + i&1023)
	}
}
