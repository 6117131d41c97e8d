//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"text/tabwriter"
)

const (
	// The most by which a count may exceed its baseline, differ from the count from
	// outside, and differ from that of the row that it is like.
	maxGrowth, maxGap, maxSpread = 0.05, 0.10, 0.20

	// A count that fails is taken again, up to maxTries times in all. A timer's interrupt
	// can only add to one from inside, so the least stands. From outside the last does.
	maxTries = 8
	// recordTries is how often a count is taken for the baseline.
	recordTries = 3
)

// A survey takes counts and judges them.
type survey struct {
	count     func(command) (count, error)
	baseline  baseline
	recording bool
	rows      []row
}

// A row is what a workload came to, in instructions a message.
type row struct {
	workload
	ours       float64
	long, peer bothWays
}

// bothWays is a count by the tool's own report, and by the difference between two whole runs.
type bothWays struct{ inside, outside float64 }

func (b bothWays) gap() float64 { return b.outside/b.inside - 1 }

func (b bothWays) agree() bool { return math.Abs(b.gap()) <= maxGap }

func (s *survey) measure(w workload) (err error) {
	if _, known := s.baseline[w.name]; !known && !s.recording {
		return errors.New("it has no baseline; record one with 'make bench-peers PEERS=-record'")
	}
	r := row{workload: w, ours: math.Inf(1)}
	if w.peer.tool != nil {
		if !slices.ContainsFunc(s.rows, func(r row) bool { return r.workload.peer.tool == w.peer.tool }) {
			// Its first start reads it from disk, and would spoil the difference.
			if _, err := s.count(w.peer); err != nil {
				return err
			}
		}
		// A peer may spend more than it reports, which is shown and is no fault of ours.
		if r.peer, err = s.countBothWays(w.peer); err != nil {
			return err
		}
	}
	for try := range maxTries {
		c, err := s.count(w.ours)
		if err != nil {
			return err
		}
		if r.ours = min(r.ours, c.inside); s.costFault(r) == nil && (!s.recording || try+1 >= recordTries) {
			break
		}
	}
	for try := 0; w.long.tool != nil && try < maxTries && err == nil && !r.long.agree(); try++ {
		r.long, err = s.countBothWays(w.long)
	}
	s.rows = append(s.rows, r)
	return err
}

func (s *survey) countBothWays(c command) (bothWays, error) {
	short, err := s.count(c)
	if err != nil {
		return bothWays{}, err
	}
	long, err := s.count(c.doubled())
	return bothWays{inside: min(short.inside, long.inside), outside: (long.whole - short.whole) / float64(c.messages())}, err
}

// costFault says why a row's own count is too high, if it is.
func (s *survey) costFault(r row) error {
	recorded := s.baseline[r.name]
	for _, other := range s.rows {
		if other.name == r.like && math.Abs(r.ours/other.ours-1) > maxSpread {
			return fmt.Errorf("%s: %.1f instructions are not within %.0f%% of %.1f", r.name, r.ours, 100*maxSpread, other.ours)
		}
	}
	switch {
	case r.ours*r.lead > r.peer.inside:
		return fmt.Errorf("%s: %.1f instructions are more than 1/%g of the peer's %.0f", r.name, r.ours, r.lead, r.peer.inside)
	case !s.recording && r.ours > recorded*(1+maxGrowth):
		return fmt.Errorf("%s grew from %.1f to %.1f instructions; if that is meant, run 'make bench-peers PEERS=-record'", r.name, recorded, r.ours)
	}
	return nil
}

func (s *survey) faults() (faults []error) {
	for _, r := range s.rows {
		if err := s.costFault(r); err != nil {
			faults = append(faults, err)
		}
		if r.workload.long.tool != nil && !r.long.agree() {
			faults = append(faults, fmt.Errorf("%s: mlx5ctl reports %.1f instructions, and spends %.1f", r.name, r.long.inside, r.long.outside))
		}
	}
	return faults
}

func (s *survey) print(to io.Writer) {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprint(to, "Guest instructions for an 8-byte message: host cost, not time on hardware.\n\n")
	fmt.Fprintln(table, "WORK\tMLX5CTL\tBASELINE\tPEER\tRATIO\tLIMIT")
	for _, r := range s.rows {
		fmt.Fprintf(table, "%s\t%.1f\t%.1f", r.name, r.ours, s.baseline[r.name])
		if peer := r.workload.peer.tool; peer != nil {
			fmt.Fprintf(table, "\t%s %.0f\t1/%.1f\t1/%g\n", peer.name, r.peer.inside, r.peer.inside/r.ours, r.lead)
		} else {
			fmt.Fprint(table, "\t\t\t\n")
		}
	}
	_ = table.Flush() // there is nowhere else to say so

	fmt.Fprint(to, "\nInside is a tool's own report; outside, a whole run of 2N messages less one of N.\n"+
		"For this mlx5ctl rings fewer or shorter doorbells, so that N can be large.\n\n")
	fmt.Fprintln(table, "WORK\tMLX5CTL IN\tOUT\tGAP\tPEER IN\tOUT\tGAP")
	for _, r := range s.rows {
		if r.workload.long.tool != nil {
			fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%+.0f%%\t%.0f\t%.0f\t%+.0f%%\n",
				r.name, r.long.inside, r.long.outside, 100*r.long.gap(), r.peer.inside, r.peer.outside, 100*r.peer.gap())
		}
	}
	_ = table.Flush()
}

// A baseline holds mlx5ctl's counts, by the name of the work.
type baseline map[string]float64

func readBaseline(path string) (baseline, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	counts := baseline{}
	if err := json.Unmarshal(text, &counts); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return counts, nil
}

func (b baseline) write(path string) error {
	for name, count := range b {
		b[name] = math.Round(10*count) / 10
	}
	text, err := json.MarshalIndent(b, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
