//go:build lab

package lab

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
)

// adapterStatus is an adapter's own account of itself.
type adapterStatus struct {
	Name     string
	Objects  map[string]int
	Executed map[string]uint64 // send WQEs, by opcode
	Counters map[string]uint64
	Mistakes map[string]uint64
}

// control sends a request to the adapters, and returns their state after it.
func (g *guest) control(t *testing.T, request string) []adapterStatus {
	t.Helper()
	var answer struct {
		Adapters []adapterStatus
		Error    struct{ Message string }
	}
	if g.lab == nil {
		t.Fatal("the guest was lost earlier")
	}
	_, err := fmt.Fprintln(g.adapters, request)
	if err == nil {
		_ = g.adapters.SetReadDeadline(time.Now().Add(scriptLimit)) // a closed connection fails below
		var line []byte
		if line, err = bufio.NewReader(g.adapters).ReadBytes('\n'); err == nil {
			err = json.Unmarshal(line, &answer)
		}
	}
	if err != nil || answer.Error.Message != "" {
		t.Fatalf("asking the adapters %q: %v %s", request, err, answer.Error.Message)
	}
	return answer.Adapters
}

// executed counts the send WQEs of an opcode that have succeeded.
func (g *guest) executed(t *testing.T, opcode string) (sum int) {
	t.Helper()
	for _, adapter := range g.control(t, "status") {
		sum += int(adapter.Executed[opcode])
	}
	return sum
}

// A traceRecord is something that an adapter was told.
type traceRecord struct {
	Adapter string
	Kind    string // command, store or wqe
	Command string
	QPN     uint32
	UAR     uint32
	Offset  int
	Bytes   hexBytes
	Reply   hexBytes
}

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(nil, text)
	return err
}

// trace runs a script and returns what the adapters saw of it.
func (g *guest) trace(t *testing.T, script string) []traceRecord {
	t.Helper()
	func() {
		g.control(t, "trace on")
		defer g.control(t, "trace off")
		g.run(t, script)
	}()
	var records []traceRecord
	for line := range strings.Lines(g.file(t, "trace.jsonl")) {
		var record traceRecord
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}
