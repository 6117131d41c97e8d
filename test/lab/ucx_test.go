//go:build lab

package lab

import "testing"

func init() {
	addTopic(topic{name: "ucx", quick: []machine{roce}, full: everyKernel(infiniBand, roce), run: testUCX})
}

func testUCX(t *testing.T, g *guest) {
	atomics := []string{"add_mr -s 4", "fadd -s 4", "fadd -s 8", "swap -s 4", "swap -s 8", "cswap -s 4", "cswap -s 8"}
	transports := map[string][]string{
		"rc_mlx5": append([]string{"am_bw -D short", "am_bw -D bcopy -s 4096", "put_bw -D short", "put_bw -D zcopy -s 65536", "get -D zcopy -s 4096"}, atomics...),
		"dc_mlx5": {"am_bw -D short", "put_bw -D zcopy -s 65536", "get -D bcopy -s 256", "fadd -s 4", "cswap -s 8"},
		"ud_mlx5": {"am_bw -D short", "am_bw -D bcopy -s 1024"},
	}
	for transport, tests := range transports {
		for _, test := range tests {
			t.Run(transport+" "+test, func(t *testing.T) {
				command := "UCX_IB_MLX5_DEVX=yes ucx_perftest -l -n 100 -w 10 -d mlx5_0:1 -x " + transport + " -t " + test
				mustMatch(t, g.run(t, command), `Final:\s+100\s`)
			})
		}
	}
}
