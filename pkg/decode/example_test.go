package decode_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/mlx5ctl/mlx5ctl/pkg/decode"
)

func ExampleRecords() {
	jobLog := strings.NewReader(`step 41 done
mlx5: node7: got completion with error:
00000000 00000000 00000000 00000000
00000000 00000000 00000000 00000000
00000000 00000000 00000000 00000000
00000000 00008813 080001a2 000a5bd2
 Failed status 10: wr_id 0 syndrom 0x88
`)
	for record, err := range decode.Records(context.Background(), jobLog, decode.Options{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("line %d, %s: %s\n", record.Line, record.Host, record.Summary())
		fmt.Println("look at", record.Explain().Side.Phrase())
	}
	// Output:
	// line 2, node7: remote access error on RDMA_WRITE, QP 0x1a2 (syndrome 0x13, vendor 0x88)
	// look at the peer
}

func ExampleCQE() {
	entry := make([]byte, 64)
	copy(entry[54:], []byte{0x87, 0x16, 0x0a, 0x00, 0x01, 0xa2, 0x00, 0x00, 0x00, 0xd0})
	record, err := decode.CQE(entry)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(record.Summary())
	fmt.Println(record.Explain().Causes[0].Text)
	// Output:
	// RNR retry counter exceeded on SEND, QP 0x1a2 (syndrome 0x16, vendor 0x87)
	// The peer posts receives too late or too few.
}
