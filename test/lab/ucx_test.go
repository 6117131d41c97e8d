//go:build lab

package lab

import (
	"strings"
	"testing"
)

func init() {
	addTopic(topic{name: "ucx", quick: []machine{roce}, full: append(otherKernels, infiniBand), run: ucxTopic(
		"rc_mlx5 put_bw -D zcopy -s 65536", "rc_mlx5 cswap -s 4", "dc_mlx5 am_bw -D short", "ud_mlx5 am_bw -D short",
	)})
	addTopic(topic{name: "ucx-options", full: []machine{infiniBand}, run: ucxTopic(
		"rc_mlx5 am_bw -D short", "rc_mlx5 am_bw -D bcopy -s 4096", "rc_mlx5 put_bw -D short", "rc_mlx5 get -D zcopy -s 4096",
		"rc_mlx5 add_mr -s 4", "rc_mlx5 fadd -s 4", "rc_mlx5 fadd -s 8", "rc_mlx5 swap -s 4", "rc_mlx5 swap -s 8", "rc_mlx5 cswap -s 8",
		"dc_mlx5 put_bw -D zcopy -s 65536", "dc_mlx5 get -D bcopy -s 256", "dc_mlx5 fadd -s 4", "dc_mlx5 cswap -s 8",
		"ud_mlx5 am_bw -D bcopy -s 1024",
	)})
	addTopic(topic{name: "ucx-atomics-rc", quick: []machine{roce}, full: []machine{infiniBand}, run: ucxAtomicsTopic("rc_mlx5")})
	addTopic(topic{name: "ucx-atomics-dc", full: []machine{infiniBand}, run: ucxAtomicsTopic("dc_mlx5")})
}

// ucxTopic takes tests as a transport and then the arguments of -t.
func ucxTopic(tests ...string) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		for _, test := range tests {
			t.Run(test, func(t *testing.T) {
				transport, arguments, _ := strings.Cut(test, " ")
				// Unless its input is a terminal, the program starts MPI, which probes for XRC.
				command := "UCX_IB_MLX5_DEVX=yes ucx_perftest -l -n 100 -w 10 -d mlx5_0:1 -x " + transport + " -t " + arguments + " </dev/ptmx"
				mustMatch(t, g.run(t, command), `Final:\s+100\s`)
			})
		}
	}
}

// ucxAtomicsTopic also holds that the adapter did the work, since UCX can do
// atomics in software. Only an 8-byte add and compare-swap need no mask.
func ucxAtomicsTopic(transport string) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		masked := func() int { return g.executed(t, "ATOMIC_MASKED_CS") + g.executed(t, "ATOMIC_MASKED_FA") }
		before := masked()
		mustMatch(t, g.run(t, "UCX_IB_MLX5_DEVX=yes UCX_ATOMIC_MODE=device UCX_NET_DEVICES=mlx5_0:1 UCX_TLS="+transport+
			",ud_mlx5:aux python3 test/lab/testdata/ucx_atomics.py"), `^38 atomics agree\n$`)
		if got := masked() - before; got != 31 {
			t.Errorf("the adapter executed %d masked atomics, want 31", got)
		}
	}
}
