// Package result holds what a benchmark was asked to do and what it measured,
// and judges the figures against limits and against earlier runs.
//
// A [Spec] describes one test and a [Result] its outcome. A [Report] is the
// versioned JSON document that holds the results of one invocation; [Read]
// opens a stored one. The package builds on any operating system.
//
// JSON keys name their unit, and a number that is not known is left out.
package result

import (
	"context"
	"errors"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// Schema names the version of the report format that this package writes.
// Within a version keys are added, and never renamed, removed or redefined.
const Schema = "mlx5ctl.bench/1"

// A Report is the outcome of one invocation.
type Report struct {
	Schema string `json:"schema"`
	// Simulated is true if any figure comes from a software adapter.
	Simulated bool `json:"simulated"`
	// Environment is that of the first result.
	Environment Environment `json:"environment,omitzero"`
	Results     []Result    `json:"results"`
	// Baseline is the comparison with an earlier report, if one was asked for.
	Baseline *Comparison `json:"baseline,omitempty"`
	// Error says why the invocation failed, if it did.
	Error *Failure `json:"error,omitempty"`
}

// NewReport gathers results, and the error that ended the run early, if any.
func NewReport(results []Result, err error) *Report {
	report := &Report{Schema: Schema, Results: append([]Result{}, results...), Error: Describe(err)}
	for i, r := range results {
		if i == 0 {
			report.Environment = r.Environment
		}
		report.Simulated = report.Simulated || r.Environment.Simulated()
	}
	return report
}

// A Failure is an error in the form in which it is stored and sent.
type Failure struct {
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// Describe returns the stored form of err, or nil if err is nil.
func Describe(err error) *Failure {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return &Failure{Message: "interrupted"}
	}
	return &Failure{Message: err.Error(), Hint: failure.Hint(err)}
}
