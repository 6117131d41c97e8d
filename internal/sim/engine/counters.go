package engine

// Counters say what a NIC has done since it was made.
type Counters struct {
	// Executed counts the send WQEs that succeeded, by opcode.
	Executed [256]uint64
	// Packets and payload bytes through the port; loopback counts both ways.
	TxPackets, TxBytes, RxPackets, RxBytes uint64

	// Doorbells counts send doorbells of any kind; BlueFlameCopies, those that
	// came with a whole WQE.
	Doorbells, BlueFlameCopies uint64

	// Mistakes for which hardware has no error; correct software leaves these at zero.

	// DroppedDoorbells named no queue of their UAR, or one that cannot send.
	DroppedDoorbells uint64
	// EarlyDoorbells came before the doorbell record covered their WQE.
	EarlyDoorbells uint64
	// BlueFlameMismatches differed from the WQE in the ring.
	BlueFlameMismatches uint64
	// UnfencedWQEs followed a UMR without a fence.
	UnfencedWQEs uint64
	// MistaggedMessages reached a tag-matching queue without a header that suits them.
	MistaggedMessages uint64
}

// A QueueCounter is one counter of a set.
type QueueCounter int

// The queue counters.
const (
	RxWriteRequests QueueCounter = iota
	RxReadRequests
	RxAtomicRequests
	OutOfBuffer
	OutOfSequence
	RNRNakRetryErr
	PacketSeqErr
	LocalAckTimeoutErr
	RespLocalLengthError
	RespCQEError
	ReqCQEError
	ReqRemoteInvalidRequest
	ReqRemoteAccessErrors
	RespRemoteAccessErrors
	RespCQEFlushError
	ReqCQEFlushError
	ReqTransportRetriesExceeded
	ReqRNRRetriesExceeded
	queueCounterCount
)

// QueueCounters is the set of counters that some QPs share.
type QueueCounters [queueCounterCount]uint64

func (n *NIC) countTraffic(to *NIC, bytes, packets uint64) {
	n.Counters.TxBytes += bytes
	n.Counters.TxPackets += packets
	to.Counters.RxBytes += bytes
	to.Counters.RxPackets += packets
}
