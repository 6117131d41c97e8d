//go:build linux

package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

// Run measures each of the resolved specs in loopback: between two contexts on
// one of host's adapters, or on two. It returns a result for each, up to the
// first that fails or is interrupted through ctx, which is then marked as partial.
// The queues of the largest sizes are tried out first, so that what an adapter
// cannot do is refused before any traffic.
func Run(ctx context.Context, host *dev.Host, specs []result.Spec, options Options) ([]result.Result, error) {
	for _, spec := range extremes(specs) {
		sides, err := connectLoopback(ctx, host, spec, options)
		if err = errors.Join(err, closeSides(sides)); err != nil {
			return nil, err
		}
	}
	return Series(ctx, specs, func(ctx context.Context, spec result.Spec) (r result.Result, err error) {
		sides, err := connectLoopback(ctx, host, spec, options)
		defer func() { err = cmp.Or(err, closeSides(sides)) }()
		if err != nil {
			return r, err
		}
		parts, runErr := runSides(ctx, sides, nil)
		r, err = Combine(spec, parts[0], parts[1])
		return r, cmp.Or(runErr, err)
	})
}

// extremes returns the largest of each family of specs that differ only in size,
// whose set-up shows whether the others' will work; but not the first of all,
// which is about to be set up anyway.
func extremes(specs []result.Spec) []result.Spec {
	largest := map[string]int{}
	for i, spec := range specs {
		sized := spec
		sized.SizeBytes, sized.CQMod = 1, 1
		family := fmt.Sprintln(sized.MatchKey(), spec.Inlined(), spec.Device, spec.PeerDevice, spec.IBPort)
		if best, ok := largest[family]; !ok || spec.SizeBytes > specs[best].SizeBytes {
			largest[family] = i
		}
	}
	var chosen []result.Spec
	for _, i := range slices.Sorted(maps.Values(largest)) {
		if i > 0 {
			chosen = append(chosen, specs[i])
		}
	}
	return chosen
}

// connectLoopback returns the client and the server, or with an error those that it opened.
func connectLoopback(ctx context.Context, host *dev.Host, spec result.Spec, options Options) ([]*Side, error) {
	if spec.Perftest {
		return nil, failure.Inputf("--perftest has no other end to speak to").WithHint("name the host where perftest waits, or add --listen")
	}
	client, err := Open(host, spec, SideOptions{Options: options, Role: Client})
	if err != nil {
		return nil, err
	}
	spec.PeerDevice, options.Progress = cmp.Or(spec.PeerDevice, client.device.Name()), nil
	server, err := Open(host, spec, SideOptions{Options: options, Role: Server})
	if err != nil {
		return []*Side{client}, err
	}
	sides := []*Side{client, server}
	var endpoints [2]Endpoint
	for i, s := range sides {
		if endpoints[i], err = s.Setup(ctx, sides[1-i].Port()); err != nil {
			return sides, err
		}
	}
	if err := client.Connect(ctx, endpoints[1]); err != nil {
		return sides, err
	}
	return sides, server.Connect(ctx, endpoints[0])
}

func closeSides(sides []*Side) error {
	var errs []error
	for _, s := range sides {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}

// Series has once run each spec as often as it is to be repeated, and merges the
// repeats. It stops at the first error, keeping what was measured until then.
// With an error, once returns a zero result if the run never began.
func Series(ctx context.Context, specs []result.Spec, once func(context.Context, result.Spec) (result.Result, error)) ([]result.Result, error) {
	var results []result.Result
	for _, spec := range specs {
		runs, err := repeat(ctx, spec, once)
		if len(runs) > 0 {
			merged, mergeErr := result.MergeRepeats(runs)
			if mergeErr != nil {
				return results, cmp.Or(err, mergeErr)
			}
			merged.Partial = merged.Partial || err != nil
			merged.Verified = merged.Verified && err == nil
			results = append(results, merged)
		}
		if err != nil {
			return results, err
		}
	}
	return results, nil
}

func repeat(ctx context.Context, spec result.Spec, once func(context.Context, result.Spec) (result.Result, error)) ([]result.Result, error) {
	var runs []result.Result
	for range max(spec.Repeat, 1) {
		if ctx.Err() != nil {
			return runs, context.Cause(ctx)
		}
		run, err := once(ctx, spec)
		// A failed run that measured nothing still has the addresses and counters that explain it.
		if err == nil || run.Messages > 0 || run.Op != "" && ctx.Err() == nil {
			runs = append(runs, run)
		}
		if err != nil {
			return runs, err
		}
	}
	return runs, nil
}
