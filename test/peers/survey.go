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

	// A count that fails is taken again, up to maxTakes times in all. A timer's interrupt
	// can only add to one from inside, so the least stands. From outside the last does.
	maxTakes = 4
	// recordTakes is how often a count is taken for the baseline.
	recordTakes = 2
)

// A survey takes counts and judges them.
type survey struct {
	count    func(command, take) (count, error)
	baseline baseline
	// quick leaves out the slow workloads, and counts only the brief ones from outside.
	recording, quick bool
	rows             []row
	started          []*tool
}

// A row is what a workload came to, in instructions a message.
type row struct {
	workload
	our, their bothWays
}

// bothWays is a count by the tool's own report, and by the difference between two
// whole runs, which is NaN if it was not taken.
type bothWays struct{ inside, outside float64 }

func (b bothWays) gap() float64 { return b.outside/b.inside - 1 }

func (b bothWays) disagree() bool { return math.Abs(b.gap()) > maxGap }

func (b bothWays) fault(work string, of *tool) error {
	return fmt.Errorf("%s: %s reports %.1f instructions, and spends %.1f", work, of.name, b.inside, b.outside)
}

// columns returns three cells of a table.
func (b bothWays) columns() string {
	return fmt.Sprintf("%.1f\t%.1f\t%+.0f%%", b.inside, b.outside, 100*b.gap())
}

func (s *survey) measure(w workload) (err error) {
	if s.quick && w.slow {
		return nil
	}
	if _, known := s.baseline[w.name]; !known && !s.recording {
		return errors.New("it has no baseline; record one with 'make bench-peers PEERS=-record'")
	}
	r, fromOutside := row{workload: w}, !w.uneven && (w.brief || !s.quick)
	if w.peer.tool != nil {
		r.their, err = s.countUntil(w.peer, fromOutside, func(b bothWays, _ take) bool { return w.unreported != "" || !b.disagree() })
		if err != nil {
			return err
		}
	}
	r.our, err = s.countUntil(w.ours, fromOutside, func(b bothWays, t take) bool {
		r.our = b
		return !b.disagree() && s.costFault(r) == nil && (!s.recording || t+1 >= recordTakes)
	})
	s.rows = append(s.rows, r)
	return err
}

// countUntil runs c, and for a count from outside its double, until the counts are good.
func (s *survey) countUntil(c command, fromOutside bool, good func(bothWays, take) bool) (bothWays, error) {
	b := bothWays{inside: math.Inf(1), outside: math.NaN()}
	if err := s.warmUp(c); err != nil {
		return b, err
	}
	for t := range take(maxTakes) {
		short, err := s.count(c, t)
		if err != nil {
			return b, err
		}
		if b.inside = min(b.inside, short.inside); fromOutside {
			long, err := s.count(c.doubled(), t)
			if err != nil {
				return b, err
			}
			b = bothWays{inside: min(b.inside, long.inside), outside: (long.whole - short.whole) / float64(c.messages())}
		}
		if good(b, t) {
			break
		}
	}
	return b, nil
}

// warmUp makes a tool's first start, which fills the kernel's caches and would spoil a difference.
func (s *survey) warmUp(c command) error {
	if slices.Contains(s.started, c.tool) {
		return nil
	}
	s.started, c.iterations, c.qps = append(s.started, c.tool), 512, 1
	_, err := s.count(c, 0)
	return err
}

// costFault says why a row's own count is too high, if it is.
func (s *survey) costFault(r row) error {
	recorded := s.baseline[r.name]
	for _, other := range s.rows {
		if other.name == r.like && math.Abs(r.our.inside/other.our.inside-1) > maxSpread {
			return fmt.Errorf("%s: %.1f instructions are not within %.0f%% of %.1f", r.name, r.our.inside, 100*maxSpread, other.our.inside)
		}
	}
	switch {
	case r.our.inside*r.lead > r.their.inside:
		return fmt.Errorf("%s: %.1f instructions are more than 1/%g of the peer's %.0f", r.name, r.our.inside, r.lead, r.their.inside)
	case !s.recording && r.our.inside > recorded*(1+maxGrowth):
		return fmt.Errorf("%s grew from %.1f to %.1f instructions; if that is meant, run 'make bench-peers PEERS=-record'", r.name, recorded, r.our.inside)
	}
	return nil
}

func (s *survey) faults() (faults []error) {
	for _, r := range s.rows {
		if err := s.costFault(r); err != nil {
			faults = append(faults, err)
		}
		if r.our.disagree() {
			faults = append(faults, r.our.fault(r.name, r.ours.tool))
		}
		if r.peer.tool != nil && r.unreported == "" && r.their.disagree() {
			faults = append(faults, r.their.fault(r.name, r.peer.tool))
		}
	}
	return faults
}

func (s *survey) print(to io.Writer) {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprint(to, "Guest instructions for an 8-byte message: host cost, not time on hardware.\n\n")
	fmt.Fprintln(table, "WORK\tMLX5CTL\tBASELINE\tPEER\tRATIO\tLIMIT")
	for _, r := range s.rows {
		fmt.Fprintf(table, "%s\t%.1f\t%.1f", r.name, r.our.inside, s.baseline[r.name])
		if peer := r.peer.tool; peer != nil {
			fmt.Fprintf(table, "\t%s %.0f\t1/%.1f\t1/%g\n", peer.name, r.their.inside, r.their.inside/r.our.inside, r.lead)
		} else {
			fmt.Fprint(table, "\t\t\t\n")
		}
	}
	_ = table.Flush() // there is nowhere else to say so

	fmt.Fprint(to, "\nInside is a tool's own report; outside, a whole run of 2N messages less one of N.\n\n")
	fmt.Fprintln(table, "WORK\tMLX5CTL IN\tOUT\tGAP\tPEER IN\tOUT\tGAP")
	var notes string
	for _, r := range s.rows {
		if math.IsNaN(r.our.outside) {
			continue
		}
		theirs := "\t\t"
		if r.peer.tool != nil {
			theirs = r.their.columns()
		}
		if r.unreported != "" {
			theirs += " *"
			notes += fmt.Sprintf("* %s: not judged, since %s %s.\n", r.name, r.peer.tool.name, r.unreported)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", r.name, r.our.columns(), theirs)
	}
	_ = table.Flush()
	fmt.Fprint(to, notes)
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
