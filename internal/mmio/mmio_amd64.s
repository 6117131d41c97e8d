#include "go_asm.h"
#include "textflag.h"

// A block goes to write-combining memory as eight ascending 8-byte stores.
#define COPY_WORD(n, from, to) MOVQ n(from), CX; MOVQ CX, n(to)
#define COPY_BLOCK(from, to) \
	COPY_WORD(0, from, to); COPY_WORD(8, from, to); COPY_WORD(16, from, to); COPY_WORD(24, from, to); \
	COPY_WORD(32, from, to); COPY_WORD(40, from, to); COPY_WORD(48, from, to); COPY_WORD(56, from, to)

// func doorbell(s *Sender, last, head uint32)
TEXT ·doorbell(SB), NOSPLIT, $0-16
	MOVQ    s+0(FP), BX
	MOVL    last+8(FP), SI
	MOVWLZX head+12(FP), AX
	SHLQ    $const_blockShift, SI
	ANDQ    Sender_mask(BX), SI
	ADDQ    Sender_ring(BX), SI
	MOVQ    Sender_record(BX), DX
	MOVQ    Sender_register(BX), BX
	MOVQ    Register_offset(BX), R8
	MOVQ    Register_page(BX), DI
	BSWAPL  AX
	MOVL    AX, (DX)
	SFENCE                          // B: the record before the register
	MOVQ    (SI), CX
	MOVQ    CX, (DI)(R8*1)
	SFENCE                          // C: flush the write-combining buffer
	XORQ    Register_half(BX), R8
	MOVQ    R8, Register_offset(BX)
	RET

// func blueFlame(s *Sender, head, blocks uint32, count int, flags uint8)
TEXT ·blueFlame(SB), NOSPLIT, $0-25
	MOVQ    s+0(FP), BX
	MOVL    head+8(FP), AX
	MOVL    blocks+12(FP), R11
	MOVQ    count+16(FP), R12
	MOVBLZX flags+24(FP), R13
	MOVQ    Sender_record(BX), R9
	MOVQ    Sender_register(BX), R10
	MOVQ    Register_page(R10), DI    // pages are aligned, so XOR on the address switches halves
	ADDQ    Register_offset(R10), DI

next:
	MOVL    AX, SI
	SHLQ    $const_blockShift, SI
	ANDQ    Sender_mask(BX), SI
	ADDQ    Sender_ring(BX), SI
	MOVL    AX, CX
	ROLW    $8, CX
	MOVW    CX, const_indexOffset(SI)
	MOVB    R13, const_flagsOffset(SI)
	ADDL    R11, AX
	MOVWLZX AX, CX
	BSWAPL  CX
	MOVL    CX, (R9)
	SFENCE                            // B: the record before the register
	COPY_BLOCK(SI, DI)
	CMPL    R11, $1
	JNE     longer

copied:
	SFENCE                            // C: flush the write-combining buffer
	XORQ    Register_half(R10), DI
	DECQ    R12
	JNZ     next
	SUBQ    Register_page(R10), DI
	MOVQ    DI, Register_offset(R10)
	RET

longer:
	MOVQ    DI, DX
	LEAL    -1(R11), R8

block:
	ADDQ    $const_blockSize, DX
	SUBQ    Sender_ring(BX), SI       // the source wraps block by block
	ADDQ    $const_blockSize, SI
	ANDQ    Sender_mask(BX), SI
	ADDQ    Sender_ring(BX), SI
	COPY_BLOCK(SI, DX)
	DECL    R8
	JNZ     block
	JMP     copied

// func store(to, from *byte, size int)
TEXT ·store(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ size+16(FP), DX
	SFENCE               // B

word:
	COPY_WORD(0, SI, DI)
	ADDQ $8, SI
	ADDQ $8, DI
	SUBQ $8, DX
	JNZ  word
	SFENCE               // C
	RET

// func ReadBarrier()
TEXT ·ReadBarrier(SB), NOSPLIT, $0-0
	LFENCE
	RET

// func Cycles() uint64
TEXT ·Cycles(SB), NOSPLIT, $0-8
	RDTSCP
	SHLQ $32, DX
	ORQ  DX, AX
	MOVQ AX, ret+0(FP)
	RET
