package decode

import (
	"math"
	"slices"
	"strings"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// Code returns the record of a completion that is known only by some of its
// codes: an mlx5 syndrome, a verbs status and a vendor syndrome. It fails if the
// first two contradict each other.
func Code(syndrome, status, vendor Number) (Record, error) {
	switch {
	case syndrome.Value > math.MaxUint8:
		return Record{}, failure.Inputf("syndrome %#x does not fit the one byte of a completion's", syndrome.Value).
			WithHint("a longer syndrome is that of a firmware command; paste its whole line")
	case syndrome.Known && status.Known && statusOf(syndrome.Value) != status.Value:
		return Record{}, failure.Inputf("syndrome %#x means status %d, not %d", syndrome.Value, statusOf(syndrome.Value), status.Value).
			WithHint("what perftest and the verbs samples call a syndrome is the vendor syndrome")
	}
	r := Record{Kind: KindCQE, MLX5: syndrome.Known, Syndrome: syndrome, WCStatus: status, VendorSyndrome: vendor}
	r.completeStatus()
	_, isVendors := (&Record{VendorSyndrome: syndrome}).vendorCode()
	switch unnamed := syndrome.Known && !syndromeOf(r.WCStatus.Value).Known; {
	case unnamed && isVendors:
		r.notef("%#x is no known syndrome, but is a known vendor syndrome, which perftest prints as 'syndrom'.", syndrome.Value)
	case unnamed:
		r.notef("%#x is no known syndrome. The drivers report any such as a general error.", syndrome.Value)
	case status.Value >= uint32(len(statuses)):
		r.notef("Verbs has no status %d: the last is %d. The number may be a vendor syndrome or an errno.", status.Value, len(statuses)-1)
	}
	return r, nil
}

// StatusNamed returns the verbs status with a name such as "IBV_WC_RETRY_EXC_ERR",
// with or without its prefix, or with a wording such as "remote access error".
func StatusNamed(name string) Number {
	bare := strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(name), "IBV_WC_"), "IB_WC_")
	for status, entry := range statuses {
		if bare == entry.name || slices.ContainsFunc(entry.texts, func(text string) bool { return strings.EqualFold(text, name) }) {
			return Known(uint32(status))
		}
	}
	return Number{}
}
