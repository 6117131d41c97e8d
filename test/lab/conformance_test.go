//go:build lab

package lab

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// everyMachine has each link layer, with BlueFlame and DevX and without, on each kernel.
var everyMachine = everyKernel(infiniBand, roce, uncombined, virtualFunction)

func init() {
	addTopic(topic{name: "conformance-root", quick: []machine{infiniBand}, full: everyMachine, run: conformanceTopic(root, "direct")})
	addTopic(topic{name: "conformance-user", quick: []machine{roce}, full: everyMachine, run: conformanceTopic(user, "direct")})
	addTopic(topic{name: "conformance-relay", full: []machine{infiniBand}, run: conformanceTopic(user, "relay")})
	addTopic(topic{name: "conformance-proxy", full: []machine{roce}, run: conformanceTopic(user, "proxy")})
}

func (g *guest) hasDevX() bool { return g.profile != virtualFunction.profile }

func (g *guest) hasBlueFlame() bool { return g.hasDevX() && g.profile != uncombined.profile }

// objectKinds lists the values of --objects that the machine can serve.
func (g *guest) objectKinds() []string {
	if g.hasDevX() {
		return []string{"verbs", "devx"}
	}
	return []string{"verbs"}
}

// conformance returns the command that runs the cases that match PATH/OBJECTS/CASE,
// with every feature of the machine's profile required.
func (g *guest) conformance(t *testing.T, cases string) string {
	required := "atomics"
	if g.hasBlueFlame() {
		required = "all"
	} else if g.hasDevX() {
		required += ",devx,ksm,mp_rq,rmp,dc,dc_tm,tag_matching,masked_atomics,indirect_atomics,indirect_keys,device_memory"
	}
	return fmt.Sprintf("MLX5CTL_TEST_DEVICE=mlx5_0,mlx5_1 MLX5CTL_TEST_REQUIRE=%s %s -test.v -test.run 'TestConformance/./%s'",
		required, g.testBinary(t, "./internal/conformance"), cases)
}

func conformanceTopic(who account, path string) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		for _, objects := range g.objectKinds() {
			t.Run(objects, func(t *testing.T) {
				// The suite overruns a CQ on purpose.
				g.expect(`CQ error on CQN`)
				got := g.try(t, who, g.conformance(t, path+"/"+objects))
				passed := strings.Count(got.stdout, "--- PASS")
				if got.status != 0 || passed < 50 {
					noise := regexp.MustCompile(`(?m)^(=== (RUN|NAME)|\s*--- PASS).*\n`)
					t.Fatalf("exit status %d after %d cases\n%s%s", got.status, passed, noise.ReplaceAllString(got.stdout, ""), got.stderr)
				}
				t.Logf("%d cases passed, %d skipped", passed, strings.Count(got.stdout, "--- SKIP"))
			})
		}
	}
}
