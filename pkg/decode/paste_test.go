package decode

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"mime/quotedprintable"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"
)

func eachLine(log string, change func(i int, line string) string) string {
	var out strings.Builder
	for i, line := range slices.Collect(strings.Lines(log)) {
		out.WriteString(change(i, strings.TrimSuffix(line, "\n")) + "\n")
	}
	return out.String()
}

func prefixed(format string) func(string) string {
	return func(log string) string {
		return eachLine(log, func(i int, line string) string { return strings.ReplaceAll(format, "#", fmt.Sprintf("%02d", i)) + line })
	}
}

func replaced(old, with string) func(string) string {
	return func(log string) string { return strings.ReplaceAll(log, old, with) }
}

// folded wraps as a terminal does, in the middle of words.
func folded(width int) func(string) string {
	return func(log string) string {
		return eachLine(log, func(_ int, line string) string {
			var pieces []string
			for piece := range slices.Chunk([]rune(line), width) {
				pieces = append(pieces, string(piece))
			}
			return strings.Join(pieces, "\n")
		})
	}
}

// wrapped wraps as a mail program does, at spaces.
func wrapped(width int) func(string) string {
	return func(log string) string {
		return eachLine(log, func(_ int, line string) string {
			out, column := "", 0
			for word := range strings.FieldsSeq(line) {
				if column += len(word) + 1; column > width {
					out, column = out+"\n", len(word)
				}
				out += word + " "
			}
			return out
		})
	}
}

func inJSON(log string) string {
	text, _ := json.Marshal(map[string]string{"message": log}) // a string always encodes
	return string(text)
}

var pastes = map[string]func(string) string{
	"CRLF":           replaced("\n", "\r\n"),
	"CR":             replaced("\n", "\r"),
	"double-spaced":  replaced("\n", " \n\n"),
	"flattened":      replaced("\n", " "),
	"rsyslog":        replaced("\n", "#012"),
	"HTML":           replaced("\n", "<br>"),
	"foreign lines":  replaced("\n", "\nsystemd[1]: Started session 12 of user root.\n"),
	"no-break space": replaced(" ", "\u00a0"),
	"tabs":           replaced(" ", "\t"),
	"wide spaces":    replaced(" ", "  "),
	"colour":         func(log string) string { return prefixed("\x1b[1;31m")(replaced("\n", "\x1b[0m\n")(log)) },
	"upper case":     strings.ToUpper,
	"lower case":     strings.ToLower,
	"dmesg":          prefixed("[ 1234.5678#] "),
	"syslog":         prefixed("Mar 10 12:00:# n9 kernel: "),
	"CI":             prefixed("2025-03-10T12:00:00.00000#Z "),
	"srun":           prefixed(" 12: "),
	"mpirun":         prefixed("[1,3]<stderr>:"),
	"quoted":         func(log string) string { return prefixed("> > ")(wrapped(72)(log)) },
	"narrow mail":    wrapped(40),
	"terminal":       folded(80),
	"JSON":           inJSON,
	"JSON lines": func(log string) string {
		return eachLine(log, func(_ int, line string) string { return inJSON(line + "\n") })
	},
	"quoted-printable": func(log string) string {
		var out bytes.Buffer
		w := quotedprintable.NewWriter(&out)
		_, _ = w.Write([]byte(log)) // a buffer takes every write
		_ = w.Close()
		return out.String()
	},
}

var encodings = map[string]func(string) string{
	"BOM": func(log string) string { return "\ufeff" + log },
	"UTF-16": func(log string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + log)) {
			out = append(out, byte(unit), byte(unit>>8))
		}
		return string(out)
	},
	"gzip": func(log string) string {
		var out bytes.Buffer
		w := gzip.NewWriter(&out)
		_, _ = w.Write([]byte(log)) // a buffer takes every write
		_ = w.Close()
		return out.String()
	},
}

// filler is long enough for what follows it to be found by the sieve alone.
var filler = strings.Repeat("[ 1234.567890] eth0: an ordinary line of a long log, with no error in it\n", 520)

func TestPastesGiveTheSameFacts(t *testing.T) {
	for name, paste := range pastes {
		for _, sample := range samples {
			if got := factsOf(t, paste(sample.log)); got != sample.facts {
				t.Errorf("%s, %s:\n got %s\nwant %s", sample.name, name, got, sample.facts)
			}
			if got := factsOf(t, filler+paste(sample.log)+"\n"+filler[:4000]); got != sample.facts {
				t.Errorf("%s, %s, in a long log:\n got %s\nwant %s", sample.name, name, got, sample.facts)
			}
		}
	}
}

func TestEncodingsGiveTheSameFacts(t *testing.T) {
	for name, encode := range encodings {
		if got := factsOf(t, encode(accessWords)); got != accessFacts {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestFoldingAtAnyWidth(t *testing.T) {
	for width := 30; width <= 130; width++ {
		for _, sample := range samples {
			if got := factsOf(t, folded(width)(sample.log)); got != sample.facts {
				t.Errorf("%s at %d columns:\n got %s\nwant %s", sample.name, width, got, sample.facts)
			}
		}
	}
}

func TestSieveFindsEverySampleAtAnyAlignment(t *testing.T) {
	for _, sample := range samples {
		for shift := range 4 {
			if got := factsOf(t, filler+strings.Repeat(" ", shift)+sample.log); got != sample.facts {
				t.Errorf("%s shifted by %d: got %s", sample.name, shift, got)
			}
		}
	}
}

// dumpStyles write bytes as tools do. Those that start with a quote reverse each group.
var dumpStyles = map[string]func([]byte) string{
	"words":      func(b []byte) string { return dumpRows(b, 16, 4, "", "%x ", false) },
	"one string": hex.EncodeToString,
	"xxd":        func(b []byte) string { return dumpRows(b, 16, 2, "%08x: ", "%x ", false) },
	"xxd -p":     func(b []byte) string { return dumpRows(b, 30, 1, "", "%x", false) },
	"hexdump":    func(b []byte) string { return dumpRows(b, 16, 2, "%07x ", "%x ", true) },
	"od":         func(b []byte) string { return dumpRows(b, 16, 1, "%07o ", "%x ", false) },
	"C array":    func(b []byte) string { return "{" + dumpRows(b, 12, 1, "", "0x%X, ", false) + "};" },
	"gdb bytes":  func(b []byte) string { return dumpRows(b, 8, 1, "0x7ffff000%04x:", "\t0x%x", false) },
	"gdb words":  func(b []byte) string { return dumpRows(b, 16, 4, "0x7ffff000%04x <cqe+%[1]d>:", "\t0x%x", true) },
	"gdb giants": func(b []byte) string { return dumpRows(b, 16, 8, "0x7ffff000%04x:", "\t0x%x", true) },
	"swapped":    func(b []byte) string { return dumpRows(b, 16, 4, "", "%x ", true) },
	"hexdump -C": func(b []byte) string {
		out, last := "", ""
		for line := range strings.Lines(hex.Dump(b)) {
			if line[8:] != last {
				out += line
			} else if !strings.HasSuffix(out, "*\n") {
				out += "*\n"
			}
			last = line[8:]
		}
		return out + fmt.Sprintf("%08x\n", len(b))
	},
}

func dumpRows(b []byte, perRow, perGroup int, offset, group string, reverse bool) string {
	var out strings.Builder
	for i, row := range slices.Collect(slices.Chunk(b, perRow)) {
		if offset != "" {
			fmt.Fprintf(&out, offset, i*perRow)
		}
		for g := range slices.Chunk(slices.Clone(row), perGroup) {
			if reverse {
				slices.Reverse(g)
			}
			fmt.Fprintf(&out, group, g)
		}
		out.WriteString("\n")
	}
	return out.String()
}

func TestEveryToolsDumpGivesTheBytes(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		raw := make([]byte, rapid.SampledFrom([]int{64, 128}).Draw(rt, "size"))
		entry := raw[len(raw)-64:]
		copy(entry[52:], rapid.SliceOfN(rapid.Byte(), 11, 11).Draw(rt, "fields"))
		entry[55] = rapid.SampledFrom([]byte{1, 2, 4, 5, 6, 0x12, 0x13, 0x15, 0x16}).Draw(rt, "syndrome")
		entry[56] = rapid.SampledFrom([]byte{0x08, 0x0a, 0x10, 0x25}).Draw(rt, "opcode")
		entry[59] |= 1
		entry[60] &= 0x7f // or the words reversed could be an error too
		entry[62] &= 0x7f
		entry[63] = rapid.SampledFrom([]byte{0xd0, 0xd1, 0xd2, 0xd3, 0xe0, 0xe3}).Draw(rt, "last")
		for name, style := range dumpStyles {
			records, skips := read(t, style(raw), Options{})
			if len(records) != 1 || !bytes.Equal(records[0].Raw, raw) {
				rt.Fatalf("%s:\n%s\ngives %v, %v", name, style(raw), records, skips)
			}
		}
	})
}

func TestAssumptionsAreStated(t *testing.T) {
	const header = "mlx5: n1: got completion with error:\n"
	const last = "00000000 00008813 080001a2 000a5bd2\n"
	for _, c := range []struct{ log, facts, note string }{
		{header + zeroWords + zeroWords + last, accessFacts, "only 3 of its 4 rows"},
		{last, accessFacts, "only 1 of its 4 rows"},
		{header + zeroWords + accessWords, accessFacts, "last four"},
		{header + zeroWords + zeroWords + zeroWords + "00000000 13880000 a2010008 d25b0a00\n", accessFacts, "4 bytes was reversed"},
		{"dump error cqe\n" + strings.Replace(bindBytes, "00000010:"+zeroBytes, "", 1), bindFacts, "missing"},
		{"dump error cqe\n" + strings.Replace(bindBytes, "\n", " 00\n", 2), bindFacts, "cut to its first 16"},
		{"WC error: 4, Message: local protection error\n" + bindBytes, bindFacts, "disagree"},
		{"WC error: 6, Message: memory bind operation error\n00000000:" + zeroBytes, "cqe syn=6 wc=6", "lacks its last row"},
		{zeroWords + zeroWords + zeroWords + "00000000 00000177 080001a2 000a5bd2\n",
			"cqe syn=77 vend=1 hw=0/0 wc=21 qp=1a2 op=8 ctr=10 cqeop=d", "taken for a CQE"},
		{zeroWords + zeroWords + "00000000 0000002a 00000000 00000008\n00000000 00000000 000001a2 00030030\n",
			"cqe wc=0 qp=1a2 ctr=3 cqeop=3 bytes=8 imm=2a", "taken for a CQE"},
		{"0000050a 0001a202 00000008 00000000\n00000100 00005678 00007f00 00002000\n", "wqe qp=1a2 opcode=a index=5 ds=2", "taken for a WQE"},
	} {
		records, _ := read(t, c.log, Options{})
		if len(records) != 1 || facts(records[0]) != c.facts || !strings.Contains(strings.Join(records[0].Notes, " "), c.note) {
			t.Errorf("%q gives %+v, want %s with a note of %q", c.log, records, c.facts, c.note)
		}
	}
}

func TestInterleavedProcesses(t *testing.T) {
	const other = "00000000 00008716 0a0001b3 000111d2\n"
	const otherFacts = "cqe syn=16 vend=87 hw=0/0 wc=13 qp=1b3 op=a ctr=1 cqeop=d"
	scripts := [2]string{
		"mlx5: n1: got completion with error:\n" + accessWords + "Failed status 10: wr_id 0 syndrom 0x88\n",
		"mlx5: n2: got completion with error:\n" + zeroWords + zeroWords + zeroWords + other + "Failed status 13: wr_id 0 syndrom 0x87\n",
	}
	rapid.Check(t, func(rt *rapid.T) {
		label := rapid.SampledFrom([]string{"%d: ", "[1,%d]<stderr>:", "Mar 10 12:00:00 n%d app[7]: ", "pod-%d | ", ""}).Draw(rt, "label")
		var lines [2][]string
		for rank, script := range scripts {
			if label != "" {
				script = prefixed(fmt.Sprintf(label, rank+1))(script)
			}
			lines[rank] = slices.Collect(strings.Lines(script))
		}
		log := ""
		for _, rank := range rapid.Permutation([]int{0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1}).Draw(rt, "order") {
			log, lines[rank] = log+lines[rank][0], lines[rank][1:]
		}
		records, _ := read(t, log, Options{})
		var got []string
		for _, r := range records {
			got = append(got, facts(r))
			if rightHost := (r.Host == "n1") == (facts(r) == accessFacts); !rightHost && (label != "" || r.Notes == nil) {
				rt.Fatalf("%s\nputs %s on host %s, with notes %q", log, facts(r), r.Host, r.Notes)
			}
		}
		if slices.Sort(got); !slices.Equal(got, []string{accessFacts, otherFacts}) {
			rt.Fatalf("%s\ngives %q", log, got)
		}
	})
}

func TestInterleavedUCXLinesPairByProcess(t *testing.T) {
	const log = `[n1:7:0:7] ib_mlx5_log.c:179 Remote access error on mlx5_0:1/IB (synd 0x13 vend 0x88 hw_synd 0/0)
[n1:8:0:8] ib_mlx5_log.c:179 Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)
[n1:8:0:8] ib_mlx5_log.c:179 RC QP 0x8 wqe[1]: SEND --e [inl len 2][n1:7:0:7] ib_mlx5_log.c:179 RC QP 0x7 wqe[1]: RDMA_READ s--
`
	const want = "cqe syn=13 vend=88 hw=0/0 wc=10 qp=7 op=10 cqeop=d; cqe syn=15 vend=81 hw=0/0 wc=12 qp=8 op=a cqeop=d"
	if got := factsOf(t, log); got != want {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsOneRecord(t *testing.T) {
	const dump = "mlx5: n1: got completion with error:\n" + accessWords
	const text = "Failed status 10: wr_id 0 syndrom 0x88\n"
	for name, c := range map[string]struct {
		log  string
		want int
	}{
		"dump then text":    {dump + text, 1},
		"text then dump":    {text + dump, 1},
		"text twice":        {text + text, 2},
		"dump twice":        {dump + dump + text + text, 2},
		"other vendor code": {dump + strings.Replace(text, "0x88", "0x89", 1), 2},
		"other host":        {dump + "[n2:1:0:1] x.c:1 send completion with error: remote access error\n", 2},
		"other rank":        {prefixed("0: ")(dump) + "1: " + text, 2},
		"far apart":         {dump + filler + text, 2},
	} {
		if records, _ := read(t, c.log, Options{}); len(records) != c.want {
			t.Errorf("%s: %d records, want %d", name, len(records), c.want)
		}
	}
}
