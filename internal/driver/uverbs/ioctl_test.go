//go:build linux

package uverbs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver/hostmem"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/uverbs/abi"
)

func TestEncodeLaysOutEachKindOfAttribute(t *testing.T) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var r request
	var handle, result uint32
	nine := make([]byte, 9)
	err := r.encode(&pinner, abi.ObjectUAR, abi.MethodUARObjDestroy, []attr{
		created(1, &handle), ref(2, 0x77), in(3, uint16(0xbeef)), in(4, uint64(0x0102030405060708)), inBytes(5, nine), out(6, &result),
	})
	if err != nil {
		t.Fatal(err)
	}
	address := func(b []byte) string { return hex.EncodeToString(bytesOf(new(hostmem.Address(b)))) }
	want := strings.ReplaceAll("7800 0810 0110 0600 0000000000000000 01000000 00000000"+
		"0100 0000 0100 0000 0000000000000000"+
		"0200 0000 0100 0000 7700000000000000"+
		"0300 0200 0100 0000 efbe000000000000"+
		"0400 0800 0100 0000 0807060504030201"+
		"0500 0900 0100 0000 "+address(nine)+
		"0600 0400 0100 0000 "+address(bytesOf(&result)), " ", "")
	if got := hex.EncodeToString(bytesOf(&r)[:r.header.Length]); got != want {
		t.Errorf("encoded\n%s\nwant\n%s", got, want)
	}
}

func TestAnAttributeTooLongForItsLengthFieldIsRefused(t *testing.T) {
	err := node(-1).call(abi.ObjectDevX, abi.MethodDevXOther, inBytes(1, make([]byte, 1<<16)))
	if !errors.Is(err, unix.E2BIG) {
		t.Errorf("got %v, want E2BIG", err)
	}
}

func TestMmapOffset(t *testing.T) {
	for _, c := range []struct {
		command, index, pageSize int
		want                     int64
	}{
		{abi.MmapAllocWC, 0, 4096, 0x600_000},
		{abi.MmapAllocWC, 0xff, 4096, 0x6ff_000},
		{abi.MmapAllocWC, 0x1ff, 4096, 0x106ff_000},
		{abi.MmapDeviceMem, 0x302, 65536, 0x30802_0000},
	} {
		if got := mmapOffset(c.command, c.index, c.pageSize); got != c.want {
			t.Errorf("%+v: got %#x", c, got)
		}
	}
}

func TestMTUCodes(t *testing.T) {
	for code, bytes := range []int{0, 256, 512, 1024, 2048, 4096} {
		t.Run(fmt.Sprint(bytes), func(t *testing.T) {
			if mtuBytes(uint8(code)) != bytes || int(mtuCode(bytes)) != code {
				t.Errorf("code %d gives %d bytes, and the bytes give code %d", code, mtuBytes(uint8(code)), mtuCode(bytes))
			}
		})
	}
}
