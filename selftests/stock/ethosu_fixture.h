/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the Ethos-U65 fixture and stock-load agree on: the command stream, and the totals. */
#ifndef ETHOSU_FIXTURE_H
#define ETHOSU_FIXTURE_H

#include <stdint.h>

/* Not 1, so that a test which mistakes cycles for nanoseconds fails. */
#define ETHOSU_NS_PER_CYCLE   2
#define ETHOSU_MACS_PER_CYCLE 256
#define ETHOSU_BYTES_PER_BEAT 16

/*
 * A command is a word with its code in the low half and a parameter in the high one. A code with
 * ETHOSU_CMD_WIDE is followed by a second word.
 */
#define ETHOSU_CMD_WIDE 0x4000

enum ethosu_command {
	ETHOSU_OP_STOP = 0x0,
	ETHOSU_OP_CONV = 0x2,
	ETHOSU_OP_DEPTHWISE = 0x3,
	ETHOSU_OP_POOL = 0x5,
	ETHOSU_OP_ELEMENTWISE = 0x6,
	ETHOSU_OP_DMA_START = 0x10,
	ETHOSU_OP_DMA_WAIT = 0x11,
	ETHOSU_OP_KERNEL_WAIT = 0x12,

	ETHOSU_SET_FIRST = 0x100,
	ETHOSU_SET_IFM_PAD_TOP = 0x100,
	ETHOSU_SET_IFM_PAD_LEFT = 0x101,
	ETHOSU_SET_IFM_PAD_RIGHT = 0x102,
	ETHOSU_SET_IFM_PAD_BOTTOM = 0x103,
	ETHOSU_SET_IFM_DEPTH_M1 = 0x104,
	ETHOSU_SET_IFM_PRECISION = 0x105,
	ETHOSU_SET_IFM_WIDTH0_M1 = 0x10a,
	ETHOSU_SET_IFM_HEIGHT0_M1 = 0x10b,
	ETHOSU_SET_IFM_REGION = 0x10f,
	ETHOSU_SET_OFM_WIDTH_M1 = 0x111,
	ETHOSU_SET_OFM_HEIGHT_M1 = 0x112,
	ETHOSU_SET_OFM_DEPTH_M1 = 0x113,
	ETHOSU_SET_OFM_PRECISION = 0x114,
	ETHOSU_SET_OFM_WIDTH0_M1 = 0x11a,
	ETHOSU_SET_OFM_HEIGHT0_M1 = 0x11b,
	ETHOSU_SET_OFM_REGION = 0x11f,
	ETHOSU_SET_KERNEL_WIDTH_M1 = 0x120,
	ETHOSU_SET_KERNEL_HEIGHT_M1 = 0x121,
	ETHOSU_SET_KERNEL_STRIDE = 0x122,
	ETHOSU_SET_WEIGHT_REGION = 0x128,
	ETHOSU_SET_SCALE_REGION = 0x129,
	ETHOSU_SET_DMA0_SRC_REGION = 0x130,
	ETHOSU_SET_DMA0_DST_REGION = 0x131,
	ETHOSU_SET_IFM2_BROADCAST = 0x180,
	ETHOSU_SET_IFM2_REGION = 0x18f,

	/* The fixture's own, which the driver's validator lets through. No real NPU has them. */
	ETHOSU_FIXTURE_REPORT = 0x3f0,	/* at STOP, add the job's totals to the start of a region */
	ETHOSU_FIXTURE_HANG = 0x3f1,	/* make no progress until a reset */
	ETHOSU_FIXTURE_INVALID = 0x3f2, /* a parse error, like any other unknown code */

	ETHOSU_SET_IFM_BASE0 = 0x4000,
	ETHOSU_SET_IFM_STRIDE_X = 0x4004,
	ETHOSU_SET_IFM_STRIDE_Y = 0x4005,
	ETHOSU_SET_OFM_BASE0 = 0x4010,
	ETHOSU_SET_OFM_STRIDE_X = 0x4014,
	ETHOSU_SET_OFM_STRIDE_Y = 0x4015,
	ETHOSU_SET_WEIGHT_BASE = 0x4020,
	ETHOSU_SET_WEIGHT_LENGTH = 0x4021,
	ETHOSU_SET_SCALE_BASE = 0x4022,
	ETHOSU_SET_SCALE_LENGTH = 0x4023,
	ETHOSU_SET_DMA0_LEN = 0x4032,
};

/*
 * The fixture's account of its own work, as little-endian words of 64 bits. It does not pass
 * through the counters that a driver programs, and no reset clears it.
 */
enum ethosu_total {
	ETHOSU_TOTAL_JOBS,
	ETHOSU_TOTAL_BUSY_NS,
	ETHOSU_TOTAL_BUSY_CYCLES,
	ETHOSU_TOTAL_DRAM_READ_BYTES,
	ETHOSU_TOTAL_DRAM_WRITE_BYTES,
	ETHOSU_TOTAL_RESETS,
	ETHOSU_NR_TOTALS
};

/* The device's totals follow its registers, outside the range that the driver claims. */
#define ETHOSU_TOTALS_OFFSET 0x1000

#endif
