package result

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
)

// A spread is a sample as a t-test sees it. It is of logarithms, since noise in a
// timing is a factor: a run that is far slower also varies far more.
type spread struct{ center, variance, repeats float64 }

func (s spread) Mean() float64     { return s.center }
func (s spread) Variance() float64 { return s.variance }
func (s spread) Weight() float64   { return s.repeats }

// chanceOfNoise returns the chance that noise alone moves a figure as it moved, or
// nil if no spread is known. One repeat that stalled can widen the spread until it
// explains anything, so a change that the other repeats agree on counts too.
func chanceOfNoise(old, now *Result, m metric, tolerance float64) *float64 {
	oldLogs, nowLogs := logsOfRepeats(old, m), logsOfRepeats(now, m)
	before, after := wholeSpread(m.of(old.Figures), oldLogs), wholeSpread(m.of(now.Figures), nowLogs)
	chance, known := tTest(before, after)
	if !known {
		return nil
	}
	usualBefore, usualAfter := trimmedSpread(before, oldLogs), trimmedSpread(after, nowLogs)
	usualChange := math.Expm1(usualAfter.center - usualBefore.center)
	if math.Abs(usualChange) > tolerance && (usualChange > 0) == (after.center > before.center) {
		// Repeats that agree exactly have no spread to test against, and leave nothing to chance.
		usualChance, _ := tTest(usualBefore, usualAfter)
		chance = min(chance, usualChance)
	}
	return &chance
}

// logsOfRepeats is sorted.
func logsOfRepeats(r *Result, m metric) (logs []float64) {
	for _, repeat := range r.Repeats {
		if value := m.of(repeat); value > 0 {
			logs = append(logs, math.Log(value))
		}
	}
	slices.Sort(logs)
	return logs
}

// wholeSpread is a figure as the result shows it, with the variance of all its repeats.
func wholeSpread(figure float64, logs []float64) spread {
	if len(logs) < 2 {
		return spread{center: math.Log(figure), repeats: 1}
	}
	return spread{math.Log(figure), stats.Variance(logs), float64(len(logs))}
}

// trimmedSpread leaves out the highest and the lowest fifth, which makes Welch's test Yuen's.
func trimmedSpread(whole spread, logs []float64) spread {
	cut := len(logs) / 5
	if cut == 0 {
		return whole
	}
	kept := logs[cut : len(logs)-cut]
	winsorized := slices.Concat(slices.Repeat(kept[:1], cut), kept, slices.Repeat(kept[len(kept)-1:], cut))
	variance := stats.Variance(winsorized) * float64(len(logs)-1) / float64(len(kept)-1)
	return spread{stats.Mean(kept), variance, float64(len(kept))}
}

// tTest is one-sided: Welch's if both runs have repeats, and else the pooled one,
// which lends the spread of one run to the other.
func tTest(old, now spread) (chance float64, known bool) {
	test := stats.TwoSampleWelchTTest
	if old.repeats < 2 || now.repeats < 2 {
		test = stats.TwoSampleTTest
	}
	outcome, err := test(old, now, stats.LocationDiffers)
	if err != nil || math.IsNaN(outcome.P) {
		return 0, false
	}
	return outcome.P / 2, true
}
