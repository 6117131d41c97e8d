#include "go_asm.h"
#include "textflag.h"

#define DMB_OSHLD DMB $1
#define DMB_OSHST DMB $2
#define DSB_ST    DSB $14

// A block goes to write-combining memory as one 64-byte vector store, which advances to.
#define COPY_BLOCK(from, to) \
	VLD4   (from), [V0.D2, V1.D2, V2.D2, V3.D2]; \
	VST4.P [V0.D2, V1.D2, V2.D2, V3.D2], 64(to)

// func doorbell(s *Sender, last, head uint32)
TEXT ·doorbell(SB), NOSPLIT, $0-16
	MOVD  s+0(FP), R0
	MOVWU last+8(FP), R1
	MOVWU head+12(FP), R2
	MOVD  Sender_ring(R0), R3
	MOVD  Sender_mask(R0), R4
	MOVD  Sender_record(R0), R5
	MOVD  Sender_register(R0), R6
	MOVD  Register_page(R6), R7
	MOVD  Register_offset(R6), R8
	MOVD  Register_half(R6), R9
	AND   R1<<const_blockShift, R4, R1
	MOVD  (R3)(R1), R1
	ANDW  $0xffff, R2
	REVW  R2, R2
	DMB_OSHST                    // A: the WQEs before the record
	MOVW  R2, (R5)
	DSB_ST                       // B: the record before the register
	MOVD  R1, (R7)(R8)
	DSB_ST                       // C: flush the write-combining buffer
	EOR   R9, R8
	MOVD  R8, Register_offset(R6)
	RET

// func blueFlame(s *Sender, head, blocks uint32, count int, flags uint8)
TEXT ·blueFlame(SB), NOSPLIT, $0-25
	MOVD  s+0(FP), R0
	MOVWU head+8(FP), R1
	MOVWU blocks+12(FP), R2
	MOVD  count+16(FP), R10
	MOVBU flags+24(FP), R11
	MOVD  Sender_ring(R0), R3
	MOVD  Sender_mask(R0), R4
	MOVD  Sender_record(R0), R5
	MOVD  Sender_register(R0), R6
	MOVD  Register_page(R6), R7
	MOVD  Register_offset(R6), R8
	MOVD  Register_half(R6), R9

next:
	AND    R1<<const_blockShift, R4, R12
	ADD    R3, R12
	REV16W R1, R13
	MOVH   R13, const_indexOffset(R12)
	MOVB   R11, const_flagsOffset(R12)
	ADDW   R2, R1, R14
	ANDW   $0xffff, R14, R13
	REVW   R13, R13
	DMB_OSHST                    // A: the WQE before the record
	MOVW   R13, (R5)
	DSB_ST                       // B: the record before the register
	ADD    R7, R8, R15

block:
	AND  R1<<const_blockShift, R4, R12 // the source wraps block by block
	ADD  R3, R12
	COPY_BLOCK(R12, R15)
	ADDW $1, R1
	CMPW R14, R1
	BNE  block
	DSB_ST                       // C: flush the write-combining buffer
	EOR  R9, R8
	SUB  $1, R10
	CBNZ R10, next
	MOVD R8, Register_offset(R6)
	RET

// func store(to, from *byte, size int)
TEXT ·store(SB), NOSPLIT, $0-24
	MOVD to+0(FP), R0
	MOVD from+8(FP), R1
	MOVD size+16(FP), R2
	DSB_ST               // B
	CMP  $8, R2
	BNE  block
	MOVD (R1), R3
	MOVD R3, (R0)
	B    stored

block:
	COPY_BLOCK(R1, R0)
	ADD  $const_blockSize, R1
	SUB  $const_blockSize, R2
	CBNZ R2, block

stored:
	DSB_ST               // C
	RET

// func PublishRecord(record *uint32, value uint32)
TEXT ·PublishRecord(SB), NOSPLIT, $0-12
	MOVD  record+0(FP), R0
	MOVWU value+8(FP), R1
	REVW  R1, R1
	DMB_OSHST      // A: earlier writes, as the adapter sees them
	STLRW R1, (R0) // and earlier reads, of entries that the adapter may now reuse
	RET

// func ReadBarrier()
TEXT ·ReadBarrier(SB), NOSPLIT, $0-0
	DMB_OSHLD
	RET

// func Cycles() uint64
TEXT ·Cycles(SB), NOSPLIT, $0-8
	ISB  $15
	MRS  CNTVCT_EL0, R0
	MOVD R0, ret+0(FP)
	RET

// func nominalFrequency() uint64
TEXT ·nominalFrequency(SB), NOSPLIT, $0-8
	MRS  CNTFRQ_EL0, R0
	MOVD R0, ret+0(FP)
	RET
