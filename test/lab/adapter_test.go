//go:build lab

package lab

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"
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
	if err := json.Unmarshal([]byte(g.run(t, "lab-adapter "+request)), &answer); err != nil || answer.Error.Message != "" {
		t.Fatalf("lab-adapter %s: %v %s", request, err, answer.Error.Message)
	}
	return answer.Adapters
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
