//go:build lab

package lab

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func init() {
	addTopic(topic{name: "verbs-utils", quick: []machine{roce}, full: append(otherKernels, infiniBand, virtualFunction), run: testVerbsUtils})
	addTopic(topic{name: "perftest", quick: []machine{infiniBand}, full: append(otherKernels, roce), run: perftestTopic(
		"ib_send_lat", "ib_write_lat", "ib_read_lat", "ib_atomic_lat", "ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_bw",
	)})
	addTopic(topic{name: "perftest-features", quick: []machine{newest}, full: []machine{infiniBand, roce}, run: perftestTopic(
		"ib_send_bw -c UD -s 1024", "ib_write_bw -c DC", "ib_send_bw --use-srq", "ib_send_lat -e",
	)})
	addTopic(topic{name: "perftest-options", full: []machine{infiniBand, roce}, run: perftestTopic(
		"ib_atomic_bw -A CMP_AND_SWAP", "ib_write_bw -s 64 -I 64 -l 10 -q 2",
		"ib_send_lat -c UD", "ib_read_lat -e", "ib_send_bw -c DC", "ib_read_lat -c DC",
	)})
}

// The GID table of an Ethernet port holds RoCE v1 and v2 entries for the
// link-local, the IPv4 and the global IPv6 address, in that order.
const (
	gidIPv4 = 3
	gidIPv6 = 5
)

func (g *guest) ethernet() bool { return g.profile == roce.profile }

func (g *guest) perftestGID() string {
	if g.ethernet() {
		return fmt.Sprint(" -x ", gidIPv4)
	}
	return ""
}

func mustMatch(t *testing.T, output, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(output) {
		t.Errorf("no match for %s in:\n%s", pattern, output)
	}
}

func testVerbsUtils(t *testing.T, g *guest) {
	mustMatch(t, g.runAs(t, user, "ibv_devinfo -v"), `(?s)mlx5_0.*PORT_ACTIVE.*mlx5_1.*PORT_ACTIVE`)

	addressing := []string{"", "-g 0"}
	if g.ethernet() {
		addressing = []string{fmt.Sprint("-g ", gidIPv4), fmt.Sprint("-g ", gidIPv6)}
	}
	for _, command := range []string{
		"ibv_rc_pingpong " + addressing[0],
		"ibv_rc_pingpong -e " + addressing[0],
		"ibv_rc_pingpong -e -N " + addressing[1],
		"ibv_ud_pingpong -e " + addressing[0],
		"ibv_ud_pingpong -e " + addressing[1],
		"ibv_srq_pingpong -e -q 4 -r 64 " + addressing[0],
	} {
		t.Run(command, func(t *testing.T) {
			// -c checks the bytes, and says so only if they are wrong.
			output := g.runAs(t, user, "lab-pair "+command+" -c -n 50 2>&1")
			mustMatch(t, output, `\b50 iters in`)
			if strings.Contains(output, "invalid data") {
				t.Error(output)
			}
		})
	}
}

func perftestTopic(commands ...string) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		for _, command := range commands {
			t.Run(command, func(t *testing.T) {
				// A row of results starts with the size and the iterations of all queue pairs.
				mustMatch(t, g.run(t, "lab-pair "+command+" -F -n 20"+g.perftestGID()), `(?m)^ \d+\s+(20|40)\s+\d`)
			})
		}
	}
}
