package result

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

func compared(t *testing.T, old, current []Result) *Comparison {
	t.Helper()
	c, err := Compare(NewReport(old, nil), NewReport(current, nil), DefaultTolerance)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func verdicts(c *Comparison) string {
	var all []Verdict
	for _, change := range c.Changes {
		all = append(all, change.Verdict)
	}
	return fmt.Sprint(all)
}

func TestRepeatsTellNoiseFromChange(t *testing.T) {
	for _, test := range []struct {
		old, current []float64
		want         Verdict
	}{
		{[]float64{100}, []float64{95}, Unchanged},
		{[]float64{100}, []float64{94}, Regressed},
		{[]float64{100}, []float64{110}, Improved},
		{[]float64{100, 100}, []float64{90, 90}, Regressed},
		{[]float64{99, 100, 101}, []float64{89, 90, 91}, Regressed},
		{[]float64{80, 100, 120}, []float64{70, 90, 110}, Noise},
		{[]float64{80, 100, 120}, []float64{90}, Noise},
		{[]float64{99, 100, 101}, []float64{90}, Regressed},
		{[]float64{80, 100, 120}, []float64{10, 20, 30}, Regressed},
		// A stall in one repeat neither hides a change nor passes for one.
		{[]float64{99, 100, 101, 100, 5}, []float64{59, 60, 61, 60, 60}, Regressed},
		{[]float64{100, 100, 100, 100, 5}, []float64{60, 60, 60, 60, 60}, Regressed},
		{[]float64{99, 100, 101, 100, 100}, []float64{97, 98, 99, 98, 5}, Noise},
		{[]float64{80, 90, 100, 110, 120}, []float64{70, 80, 90, 100, 110}, Noise},
	} {
		c := compared(t, []Result{bandwidthResult(t, 1000, test.old...)}, []Result{bandwidthResult(t, 1000, test.current...)})
		if got := c.Changes[0].Verdict; got != test.want || errors.Is(c.Err(), failure.ErrCheck) != (got == Regressed) {
			t.Errorf("%v to %v: %s with error %v, want %s", test.old, test.current, got, c.Err(), test.want)
		}
	}
}

func TestThePValueIsThatOfTheTTable(t *testing.T) {
	// Three repeats a side, whose logarithms deviate by 0.1, give t = 2.132 on 4 degrees of freedom: the 5% point.
	run := func(shift float64) []Result {
		return []Result{bandwidthResult(t, 1000, math.Exp(3.9-shift), math.Exp(4-shift), math.Exp(4.1-shift))}
	}
	c := compared(t, run(0), run(2.132*0.1*math.Sqrt(2.0/3)))
	if p := *c.Changes[0].PValue; math.Abs(p-0.05) > 1e-4 {
		t.Errorf("p is %v", p)
	}
}

func TestNoiseSeldomFailsAndAChangeSeldomPasses(t *testing.T) {
	source := rand.New(rand.NewPCG(5, 6))
	// Five repeats that deviate by 10%, of which one in twenty stalls.
	run := func(gbitPerS float64) *Result {
		r := Result{Repeats: make([]Figures, 5)}
		for i := range r.Repeats {
			if r.Repeats[i].GbitPerS = gbitPerS * math.Exp(0.1*source.NormFloat64()); source.IntN(20) == 0 {
				r.Repeats[i].GbitPerS /= 20
			}
			r.GbitPerS += r.Repeats[i].GbitPerS / 5
		}
		return &r
	}
	const trials = 2000
	regressions := func(gbitPerS float64) (n int) {
		for range trials {
			if judge(run(100), run(gbitPerS), bandwidthMetric, DefaultTolerance).Verdict == Regressed {
				n++
			}
		}
		return n
	}
	if same, halved := regressions(100), regressions(50); same > trials*7/100 || halved < trials*90/100 {
		t.Errorf("of %d comparisons, %d failed with no change, and %d with the bandwidth halved", trials, same, halved)
	}
}

func TestResultsAreMatchedBySpec(t *testing.T) {
	small, large := bandwidthResult(t, 100, 10), bandwidthResult(t, 1000, 100)
	moved, deeper, cut, first, second := large, large, large, large, bandwidthResult(t, 1000, 50)
	moved.Spec.Device, moved.Spec.Duration, moved.Spec.Iterations = "mlx5_7", 0, 5
	older := large
	older.Spec.Connection, older.Spec.CQEBytes = "", 0
	deeper.Spec.QPs, cut.Partial, first.Name, second.Name = 4, true, "rail 0", "rail 1"
	for name, test := range map[string]struct {
		old, current []Result
		want         string
	}{
		"order and place":    {[]Result{small, large}, []Result{moved, small}, "[unchanged unchanged]"},
		"another setting":    {[]Result{large}, []Result{deeper}, "[missing added]"},
		"keys left out":      {[]Result{older}, []Result{large}, "[unchanged]"},
		"nothing":            {[]Result{large}, nil, "[missing]"},
		"partial":            {[]Result{large}, []Result{cut}, "[missing]"},
		"namesakes":          {[]Result{first, second}, []Result{second, first}, "[unchanged unchanged]"},
		"one for two":        {[]Result{large, large}, []Result{large}, "[unchanged missing]"},
		"slower is worse":    {[]Result{latencyResult(t, 1000, 100)}, []Result{latencyResult(t, 1100, 100)}, "[regressed regressed]"},
		"a percentile short": {[]Result{latencyResult(t, 1000, 100)}, []Result{latencyResult(t, 900, 99)}, "[improved missing]"},
	} {
		if got := verdicts(compared(t, test.old, test.current)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestEnvironmentChangesAreListedOnce(t *testing.T) {
	old := []Result{bandwidthResult(t, 100, 10), bandwidthResult(t, 1000, 10)}
	current := slices.Clone(old)
	for i := range old {
		old[i].Environment.Peer.Firmware, current[i].Environment.Peer.Firmware = "28.39", "28.43"
	}
	if got := compared(t, old, current).Environment; !slices.Equal(got, []Difference{{"peer.firmware", "28.39", "28.43"}}) {
		t.Errorf("got %v", got)
	}
}

func TestUnfitBaselinesAreRefused(t *testing.T) {
	measured := bandwidthResult(t, 1000, 10)
	simulated, cut := measured, measured
	simulated.Environment.Peer.Simulated, cut.Partial = true, true
	for name, pair := range map[string][2][]Result{
		"simulated baseline": {{simulated}, {measured}}, "simulated run": {{measured}, {simulated}},
		"empty": {nil, {measured}}, "partial": {{cut}, {measured}},
	} {
		if _, err := Compare(NewReport(pair[0], nil), NewReport(pair[1], nil), DefaultTolerance); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
