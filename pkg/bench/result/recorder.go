package result

import (
	"fmt"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const (
	significantDigits = 3
	// highestTracked bounds the histogram's buckets. A longer sample is counted
	// in the last of them, and still gives the true maximum.
	highestTracked = int64(time.Hour)
)

// A Recorder collects latency samples in an HDR histogram of three significant
// digits, and keeps their exact minimum, maximum and sum. Its size does not
// depend on their number. It is not safe for concurrent use.
type Recorder struct {
	histogram *hdrhistogram.Histogram
	min, max  int64
	sum       float64
}

// NewRecorder returns an empty recorder.
func NewRecorder() *Recorder {
	return &Recorder{histogram: hdrhistogram.New(1, highestTracked, significantDigits), min: math.MaxInt64}
}

// Record adds a sample, in nanoseconds, without allocating. A sample that the
// clock was too coarse to see counts as one nanosecond.
func (r *Recorder) Record(ns int64) { r.RecordN(ns, 1) }

// RecordN is [Recorder.Record] for count equal samples, of which there is at least one.
func (r *Recorder) RecordN(ns, count int64) {
	ns = max(ns, 1)
	r.min, r.max = min(r.min, ns), max(r.max, ns)
	r.sum += float64(ns) * float64(count)
	_ = r.histogram.RecordValues(min(ns, highestTracked), count) // in range, so it cannot fail
}

// Count returns the number of samples.
func (r *Recorder) Count() int64 { return r.histogram.TotalCount() }

// Reset forgets every sample, without allocating.
func (r *Recorder) Reset() {
	r.histogram.Reset()
	r.min, r.max, r.sum = math.MaxInt64, 0, 0
}

// Merge adds the samples of other to r.
func (r *Recorder) Merge(other *Recorder) {
	r.histogram.Merge(other.histogram)
	r.min, r.max = min(r.min, other.min), max(r.max, other.max)
	r.sum += other.sum
}

// Percentile returns the latency that percent of the samples do not exceed. It
// returns 0 if there are too few for one sample to lie beyond that percentile,
// since the answer would only be the maximum under another name.
func (r *Recorder) Percentile(percent float64) int64 {
	if r.Count() < SamplesFor(percent) {
		return 0
	}
	// The histogram answers with the top of a bucket, which may pass the true maximum.
	return min(max(r.histogram.ValueAtPercentile(percent), r.min), r.max)
}

// SamplesFor returns the number of samples that a percentile below 100 needs.
func SamplesFor(percent float64) int64 {
	const roundingSlack = 1 - 1e-9
	return int64(math.Ceil(100 / (100 - percent) * roundingSlack))
}

// A Bucket is a range of latencies, in nanoseconds, and the samples within it.
type Bucket struct {
	From, To, Count int64
}

// Buckets returns the buckets that hold samples, in ascending order.
func (r *Recorder) Buckets() []Bucket {
	var buckets []Bucket
	for _, bar := range r.histogram.Distribution() {
		if bar.Count > 0 {
			buckets = append(buckets, Bucket{max(bar.From, r.min), bar.To, bar.Count})
		}
	}
	if last := len(buckets) - 1; last >= 0 {
		buckets[last].To = r.max
	}
	return buckets
}

// Latency summarises the samples. It is zero if there are none.
func (r *Recorder) Latency() Latency {
	if r.Count() == 0 {
		return Latency{}
	}
	latency := Latency{
		Min: r.min, P50: r.Percentile(50), P90: r.Percentile(90), P99: r.Percentile(99),
		P999: r.Percentile(99.9), P9999: r.Percentile(99.99), Max: r.max,
		Mean: r.sum / float64(r.Count()),
	}
	if r.Count() > 1 {
		latency.StdDev = new(r.histogram.StdDev())
	}
	return latency
}

// Interval freezes the samples as those of one stretch of a run.
func (r *Recorder) Interval(start time.Time, length time.Duration) Interval {
	return Interval{Start: start, Length: length, Histogram: r.encode()}
}

func (r *Recorder) encode() string {
	if r.Count() == 0 {
		return ""
	}
	// Encode fails only for another version, or if writing to memory does.
	encoded, _ := r.histogram.Encode(hdrhistogram.V2CompressedEncodingCookieBase)
	return string(encoded)
}

// Latencies returns a recorder that holds the samples of r, to query or to merge.
func (r *Result) Latencies() (*Recorder, error) {
	if r.Histogram == "" {
		return NewRecorder(), nil
	}
	histogram, err := hdrhistogram.Decode([]byte(r.Histogram))
	if err != nil {
		return nil, fmt.Errorf("histogram: %w", err)
	}
	if histogram.SignificantFigures() != significantDigits || histogram.HighestTrackableValue() != highestTracked {
		return nil, fmt.Errorf("histogram: it does not track %d digits up to %v", significantDigits, time.Duration(highestTracked))
	}
	if histogram.TotalCount() != r.Samples {
		return nil, fmt.Errorf("histogram: it holds %d samples and the result says %d", histogram.TotalCount(), r.Samples)
	}
	return &Recorder{histogram, r.Latency.Min, r.Latency.Max, r.Latency.Mean * float64(r.Samples)}, nil
}

// Latency summarises samples, in nanoseconds. Min, Max and Mean are exact. A
// percentile that the number of samples cannot support is zero.
type Latency struct {
	Min    int64    `json:"min,omitzero"`
	P50    int64    `json:"p50,omitzero"`
	P90    int64    `json:"p90,omitzero"`
	P99    int64    `json:"p99,omitzero"`
	P999   int64    `json:"p99_9,omitzero"`
	P9999  int64    `json:"p99_99,omitzero"`
	Max    int64    `json:"max,omitzero"`
	Mean   float64  `json:"mean,omitzero"`
	StdDev *float64 `json:"stddev,omitempty"`
}

// An Interval holds the samples of one stretch of a run.
type Interval struct {
	Start  time.Time
	Length time.Duration
	// Histogram has the form of [Result.Histogram].
	Histogram string
}
