//go:build linux

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A guest runs tools in the lab, and asks its adapters what they saw.
type guest struct {
	control *os.File
	answers *bufio.Reader
	// terminal is every tool's input: without one, ucx_perftest spends seconds on starting MPI.
	terminal *os.File
	log      io.Writer
}

// A count is one run of a tool, in instructions.
type count struct {
	// inside is those of a message, by the tool's own report.
	inside float64
	// whole is those of the process, from start to exit, the kernel's on its behalf included.
	whole float64
}

// environment makes the tools start quickly and evenly, and touches no message's path.
var environment = map[string]string{
	"GOGC":        "off",
	"UCX_MODULES": "ib,mlx5", "UCX_MEM_EVENTS": "no", "UCX_IB_MLX5_DEVX": "no", "UCX_RC_MLX5_SEG_SIZE": "512",
	"UCX_RC_MLX5_RX_QUEUE_LEN": "256", "UCX_RC_MLX5_RX_BUFS_GROW": "256", "UCX_RC_MLX5_TX_BUFS_GROW": "64",
}

// openGuest takes out what makes one start of a program cost more than the next.
func openGuest() (*guest, error) {
	control, err := os.OpenFile("/dev/lab/adapter", os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("this runs only in the lab; use 'make bench-peers': %w", err)
	}
	terminal, err := os.Open("/dev/ptmx")
	if err != nil {
		return nil, err
	}
	// The program lies on a share of the host's, whose delays would vary.
	copied := exec.Command("cp", "/lab/bin/mlx5ctl", "/tmp/").Run()
	// The driver tests write combining, with doorbells of its own, when it is first opened.
	opened := exec.Command("ibv_devinfo").Run()
	errs := []error{
		copied, opened, os.Setenv("PATH", "/tmp:"+os.Getenv("PATH")),
		os.WriteFile("/sys/kernel/mm/transparent_hugepage/enabled", []byte("never"), 0),
		os.WriteFile("/proc/sys/kernel/randomize_va_space", []byte("0"), 0),
	}
	for name, value := range environment {
		errs = append(errs, os.Setenv(name, value))
	}
	return &guest{control: control, answers: bufio.NewReader(control), terminal: terminal, log: io.Discard}, errors.Join(errs...)
}

// count runs c once, and holds it to the adapters' own account.
func (g *guest) count(c command) (count, error) {
	client, server := c.tool.lines(c)
	before, err := g.account()
	if err != nil {
		return count{}, err
	}
	output, whole, err := g.runPair(client, server)
	if err != nil {
		return count{}, err
	}
	said, err := c.tool.read(output)
	if err != nil {
		return count{}, fmt.Errorf("%s: %w\n%s", strings.Join(client, " "), err, output)
	}
	fmt.Fprintf(g.log, "%8.2f %10d  %s\n", said.nsPerMessage, whole.Nanoseconds(), strings.Join(client, " "))
	after, err := g.account()
	if err != nil {
		return count{}, err
	}
	if err := after.since(before).check(c, said); err != nil {
		return count{}, fmt.Errorf("%s: %w", strings.Join(client, " "), err)
	}
	return count{inside: said.nsPerMessage, whole: float64(whole.Nanoseconds())}, nil
}

// runPair returns the client's output and processor time. Time on the clock would
// not do, since that leaps whenever the guest waits for an interrupt.
func (g *guest) runPair(client, server []string) (string, time.Duration, error) {
	var served, printed, complained bytes.Buffer
	var serving *exec.Cmd
	if server != nil {
		serving = exec.Command(server[0], server[1:]...)
		serving.Stdout, serving.Stderr = &served, &served
		if err := serving.Start(); err != nil {
			return "", 0, err
		}
		awaitListener()
	}
	// A real-time priority keeps the server off the one processor while the client has work.
	counted := exec.Command("chrt", append([]string{"--fifo", "1"}, client...)...)
	counted.Stdin, counted.Stdout, counted.Stderr = g.terminal, &printed, &complained
	err := counted.Run()
	if serving != nil {
		if err != nil {
			_ = serving.Process.Kill() // it may have ended by itself
		}
		err = errors.Join(err, serving.Wait())
	}
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w\n%s%s%s", strings.Join(client, " "), err, &printed, &complained, &served)
	}
	return printed.String(), counted.ProcessState.UserTime() + counted.ProcessState.SystemTime(), nil
}

// awaitListener gives up in silence, because the client then says what is wrong.
// It counts its looks, as a deadline means nothing on a clock that leaps.
func awaitListener() {
	const looks, listening = 2000, "0A"
	for range looks {
		for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
			sockets, _ := os.ReadFile(table)
			for line := range strings.Lines(string(sockets)) {
				if f := strings.Fields(line); len(f) > 3 && strings.HasSuffix(f[1], fmt.Sprintf(":%04X", serverPort)) && f[3] == listening {
					return
				}
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (g *guest) account() (account, error) {
	if _, err := fmt.Fprintln(g.control, "status"); err != nil {
		return nil, err
	}
	line, err := g.answers.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	var status struct {
		Adapters []struct{ Executed, Counters, Mistakes map[string]uint64 }
	}
	if err := json.Unmarshal(line, &status); err != nil {
		return nil, err
	}
	sums := account{}
	for _, adapter := range status.Adapters {
		for _, group := range []map[string]uint64{adapter.Executed, adapter.Counters} {
			for name, value := range group {
				sums[name] += value
			}
		}
		for _, value := range adapter.Mistakes {
			sums["mistakes"] += value
		}
	}
	return sums, nil
}

// An account is what both adapters have counted: WQEs by their opcode's name, and
// doorbells, blueflame_copies and mistakes.
type account map[string]uint64

func (a account) since(before account) account {
	change := account{}
	for name, value := range a {
		change[name] = value - before[name]
	}
	return change
}

// check makes sure that a tool did the work that it reported, in the way that it was asked to.
func (a account) check(c command, said report) error {
	// A tool may warm up or probe, and the kernel rings to register memory.
	spare := uint64(200 + c.qps)
	messages, executed := uint64(c.messages()), a[c.opcode.String()]
	rings, copies := messages, messages
	if c.perDoorbell > 0 {
		rings, copies = messages/uint64(c.perDoorbell), 0
	}
	near := func(got, want uint64) bool { return got >= want && got <= want+spare }
	switch {
	case said.sent != 0 && executed != said.sent:
		return fmt.Errorf("it reported %d messages, and the adapter executed %d", said.sent, executed)
	case !near(executed, messages):
		return fmt.Errorf("it was to send %d messages, and the adapter executed %d", messages, executed)
	case !near(a["doorbells"], rings) || !near(a["blueflame_copies"], copies):
		return fmt.Errorf("the adapter saw %d doorbells and %d BlueFlame copies, not %d and %d", a["doorbells"], a["blueflame_copies"], rings, copies)
	case a["mistakes"] != 0:
		return fmt.Errorf("the adapter counted %d mistakes with doorbells", a["mistakes"])
	}
	return nil
}
