/* SPDX-License-Identifier: MIT */
/*
 * The instruction set.
 *
 * A program is an array of struct npu_task. Tasks issue in program order to
 * three engines, each of which runs one task at a time. A task starts once the
 * task before it has started, its engine is free and the tasks in its after[]
 * have ended. Results are as if the tasks ran one by one in program order.
 * npu_timing.h says how long each takes.
 *
 * Only LOAD, STORE and GATHER reach DRAM, as (slot, offset). Every other address is a
 * byte address in SRAM. A program states how much SRAM it uses, from address 0,
 * and finds it zeroed. Everything is little-endian, nothing needs alignment,
 * and all strides are in bytes.
 *
 * Elements are int8, except in CALC and with NPU_TASK_TYPED. Those and GATHER
 * came with device 1.1, and fault on an earlier one. Unsigned tensors are
 * computed on as x - 128, which NPU_TASK_FLIP converts to and from on the way
 * through the DMA engine.
 *
 * A task faults if npu_task_cost() refuses it, if an operand reaches outside
 * the program's SRAM or its slot, or if it stores to NPU_SLOT_WEIGHTS. Fields
 * that an opcode and its flags do not use are ignored. If a task's output
 * overlaps itself or one of the task's inputs, the bytes of that output are
 * unspecified; nothing else is affected.
 *
 * The descriptions below use these functions. Sums and left shifts wrap at 32
 * bits unless said otherwise, and >> rounds towards minus infinity.
 *
 *   mulhi(x, m)         (x * m + 2^30) >> 31, computed in 64 bits
 *   rshift(x, n)        x / 2^n to the nearest integer, ties away from zero
 *   scale(x, m, s)      rshift(mulhi(x << max(s, 0), m & 0x7fffffff), max(-s, 0)),
 *                       after s is clamped to -31..31
 *   clamp(x, lo, hi)    min(max(x, lo), hi)
 *   requantize(x, q)    clamp(scale(x, q.multiplier, q.shift) + q.zero, q.min, q.max)
 */
#ifndef NPU_ISA_H
#define NPU_ISA_H

#include <linux/types.h>

#include "npu_counters.h"

#define NPU_ISA_VERSION		1

/* Slot 0 is read-only. A model's inputs follow the scratch slot, then its outputs. */
#define NPU_SLOT_WEIGHTS	0
#define NPU_SLOT_SCRATCH	1
#define NPU_SLOT_FIRST_IO	2
#define NPU_MAX_SLOTS		1024

/* A task faults if it needs more cycles, or more MACs, element operations or DMA bytes. */
#define NPU_MAX_TASK_CYCLES	(1U << 20)
#define NPU_MAX_TASK_WORK	(1U << 26)

/* Values of npu_task.flags. */
#define NPU_TASK_FLIP		(1U << 0)	/* invert the top bit of every byte moved */
#define NPU_TASK_ACC_IN		(1U << 1)	/* start from the accumulators in SRAM */
#define NPU_TASK_ACC_OUT	(1U << 2)	/* leave the accumulators in SRAM */
#define NPU_TASK_ADD		(1U << 3)	/* add a second tensor to the result */
#define NPU_TASK_WIDE		(1U << 4)	/* write int64 indices, not int32 */
#define NPU_TASK_TYPED		(1U << 5)	/* see struct npu_typed; not with _ADD */
#define NPU_TASK_CARRY		(NPU_TASK_ACC_IN | NPU_TASK_ACC_OUT)
#define NPU_TASK_WINDOW		(NPU_TASK_CARRY | NPU_TASK_TYPED)

/*
 * Each entry is X(NAME, name, ENGINE, flags that it accepts). Opcodes count from
 * 1 in this order, which never changes.
 */
#define NPU_OPCODES(X)								\
	X(LOAD, load, DMA, NPU_TASK_FLIP)					\
	X(STORE, store, DMA, NPU_TASK_FLIP)					\
	X(CONV, conv, MAC, NPU_TASK_WINDOW | NPU_TASK_ADD)			\
	X(DEPTHWISE, depthwise, MAC, NPU_TASK_WINDOW | NPU_TASK_ADD)		\
	X(POOL_MAX, pool_max, VECTOR, NPU_TASK_WINDOW)				\
	X(POOL_AVG, pool_avg, VECTOR, NPU_TASK_WINDOW)				\
	X(POOL_SUM, pool_sum, VECTOR, NPU_TASK_WINDOW)				\
	X(ARGMAX, argmax, VECTOR, NPU_TASK_CARRY | NPU_TASK_WIDE)		\
	X(FILL, fill, VECTOR, 0)						\
	X(COPY, copy, VECTOR, 0)						\
	X(LOOKUP, lookup, VECTOR, 0)						\
	X(ADD, add, VECTOR, 0)							\
	X(SUB, sub, VECTOR, 0)							\
	X(MUL, mul, VECTOR, 0)							\
	X(SOFTMAX, softmax, VECTOR, NPU_TASK_CARRY)				\
	X(NEAREST, nearest, VECTOR, 0)						\
	X(BILINEAR, bilinear, VECTOR, 0)					\
	X(BILINEAR_F32, bilinear_f32, VECTOR, 0)				\
	X(CALC, calc, VECTOR, 0)						\
	X(GATHER, gather, DMA, NPU_TASK_FLIP)

#define NPU_OPCODE_ENUMERATOR(NAME, name, ENGINE, flags) NPU_OPCODE_##NAME,

enum npu_opcode {
	NPU_OPCODE_INVALID,
	NPU_OPCODES(NPU_OPCODE_ENUMERATOR)
	NPU_NR_OPCODES
};

/**
 * struct npu_dma - Operands of LOAD (DRAM to SRAM) and STORE (SRAM to DRAM).
 * @slot: The DRAM buffer.
 * @offset: First byte in it.
 * @sram: First byte in SRAM.
 * @bytes: Length of each contiguous run; at least 1.
 * @count: Runs along three dimensions, outermost first; each at least 1.
 * @dram_stride: Step in DRAM along each.
 * @sram_stride: Step in SRAM along each.
 *
 * Run (i, j, k) is at @offset + i * @dram_stride[0] + j * @dram_stride[1] +
 * k * @dram_stride[2], and likewise in SRAM. Addresses do not wrap.
 */
struct npu_dma {
	__u32 slot;
	__u32 offset;
	__u32 sram;
	__u32 bytes;
	__u32 count[3];
	__u32 dram_stride[3];
	__u32 sram_stride[3];
};

/**
 * struct npu_gather - Operands of GATHER, a LOAD whose last dimension is indexed.
 * @dma: As for LOAD, except that in DRAM indices[k] takes the place of k.
 * @indices: Address of @dma.count[2] signed integers, side by side.
 * @index_bytes: The size of each: 2, 4 or 8.
 * @limit: Every index must be from 0 up to below this, or the task faults as
 *         one that reaches outside its slot. All such indices must fit the slot.
 */
struct npu_gather {
	struct npu_dma dma;
	__u32 indices;
	__u32 index_bytes;
	__u32 limit;
};

/**
 * struct npu_requant - How an int32 becomes an int8: see requantize().
 * @multiplier: A fraction of 2^31.
 * @shift: Power of two; positive is to the left.
 * @zero: Zero point of the result.
 * @min: Least result.
 * @max: Greatest result.
 */
struct npu_requant {
	__s32 multiplier;
	__s8 shift;
	__s8 zero;
	__s8 min;
	__s8 max;
};

#define NPU_ADD_SHIFT 20

/**
 * struct npu_arith - The quantisation of a binary operation on int8 a and b.
 * @a_multiplier: Brings a to the common scale.
 * @b_multiplier: Brings b to the common scale.
 * @a_shift: Goes with @a_multiplier.
 * @b_shift: Goes with @b_multiplier.
 * @a_zero: Zero point of a.
 * @b_zero: Zero point of b.
 * @out: Makes the result.
 *
 * With A = scale((a - @a_zero) << NPU_ADD_SHIFT, @a_multiplier, @a_shift) and B
 * likewise:
 *
 *   add(a, b) = requantize(A + B, @out)
 *   sub(a, b) = requantize(A - B, @out)
 *   mul(a, b) = requantize((a - @a_zero) * (b - @b_zero), @out)
 */
struct npu_arith {
	__s32 a_multiplier;
	__s32 b_multiplier;
	__s8 a_shift;
	__s8 b_shift;
	__s8 a_zero;
	__s8 b_zero;
	struct npu_requant out;
};

/**
 * struct npu_image - Pixels in SRAM, each with its channels side by side.
 * @addr: Channel 0 of pixel (0, 0).
 * @row_stride: Step to the pixel below.
 * @pixel_stride: Step to the pixel on the right.
 */
struct npu_image {
	__u32 addr;
	__u32 row_stride;
	__u32 pixel_stride;
};

/* Bytes of npu_window.channels for each output channel. */
#define NPU_CHANNEL_BYTES 9

/* How a typed task makes a result of its 64-bit sum s, with a multiplier m and a shift n. */
enum npu_rounding {
	NPU_ROUND_NONE,		/* s */
	NPU_ROUND_32,		/* npu_scale_signed(the low 32 bits of s, m, n) of npu_fixed.h */
	NPU_ROUND_64,		/* npu_scale_wide(s, m, n) of npu_fixed.h */
	NPU_NR_ROUNDINGS
};

/* What a typed CONV or DEPTHWISE has for each output channel. */
struct npu_channel {
	__s64 bias;
	__s32 multiplier;
	__s8 shift;
	__u8 reserved[3];
};

/* For npu_window.channels of a typed task: no bias, and npu_window.quant's factor. */
#define NPU_NO_CHANNELS 0xffffffffU

/**
 * struct npu_typed - What NPU_TASK_TYPED changes in &struct npu_window.
 * @weight_stride: Step through the weights along i, j, k and c. DEPTHWISE has no k.
 * @min: Least result.
 * @max: Greatest result.
 * @in_zero: Zero point of the input.
 * @out_zero: Zero point of the result.
 * @in_bytes: Size of an input element: 1 or 2, or for a pool also 4.
 * @weight_bytes: Size of a weight: 1 or 2. Pools ignore it.
 * @out_bytes: Size of an output element: 1, 2 or 4.
 * @rounding: &enum npu_rounding.
 *
 * Elements are signed, and a pixel's channels are still side by side. These
 * zero points and bounds replace the window's own. Accumulators are int64, in
 * SRAM too, and those of POOL_MAX start from INT32_MIN. @channels is the address
 * of &struct npu_channel[@out_c], or NPU_NO_CHANNELS. Pools have none.
 *
 * The sum is a + bias; for POOL_AVG, a / n. The result is the sum rounded,
 * plus @out_zero, and clamped.
 */
struct npu_typed {
	__s32 weight_stride[4];
	__s32 min;
	__s32 max;
	__s16 in_zero;
	__s16 out_zero;
	__u8 in_bytes;
	__u8 weight_bytes;
	__u8 out_bytes;
	__u8 rounding;
};

/* ARGMAX tells this many positions apart. */
#define NPU_ARGMAX_POSITIONS (1U << 24)

/**
 * struct npu_window - Operands of CONV, DEPTHWISE, POOL_* and ARGMAX.
 * @in: Input, @in_h x @in_w x @in_c.
 * @out: Output, @out_h x @out_w x @out_c. Unused with NPU_TASK_ACC_OUT.
 * @acc: Dense int32[@out_h][@out_w][@out_c], for NPU_TASK_ACC_IN and _OUT.
 * @in_h: Input rows. If this or @in_w is 0, every tap is padding.
 * @in_w: Input columns.
 * @in_c: Input channels; at least 1, like every size, stride and dilation below.
 * @out_h: Output rows.
 * @out_w: Output columns.
 * @out_c: Output channels: a multiple of @in_c for DEPTHWISE, and equal to it
 *         for POOL_* and ARGMAX.
 * @kernel_h: Rows of taps.
 * @kernel_w: Columns of taps.
 * @stride_h: Input rows from one output to the next.
 * @stride_w: Input columns from one output to the next.
 * @dilation_h: Input rows from one tap to the next.
 * @dilation_w: Input columns from one tap to the next.
 * @pad_top: Rows of padding above the input.
 * @pad_left: Columns of padding to its left.
 * @in_zero: Zero point of the input.
 * @weight_zero: Zero point of the weights.
 * @reserved: Ignored.
 * @quant: Makes the result.
 * @weights: CONV: dense int8[@kernel_h][@kernel_w][@in_c][@out_c].
 *           DEPTHWISE: dense int8[@kernel_h][@kernel_w][@out_c].
 * @count: POOL_AVG: the divisor, or 0. ARGMAX: the position of the first tap.
 * @channels: CONV and DEPTHWISE without NPU_TASK_ACC_OUT: int32 bias[@out_c],
 *            then int32 multiplier[@out_c], then int8 shift[@out_c].
 * @addend: With NPU_TASK_ADD: a tensor of the output's shape.
 * @add: With NPU_TASK_ADD: how it is added.
 * @typed: With NPU_TASK_TYPED: wider elements, and weights in any layout.
 *
 * Tap (i, j) of output pixel (y, x) is the input pixel
 *
 *   (y * @stride_h + i * @dilation_h - @pad_top, x * @stride_w + j * @dilation_w - @pad_left)
 *
 * A tap outside the input is padding and contributes nothing. Each output
 * element (y, x, c) has an int32 accumulator a. It starts from @acc with
 * NPU_TASK_ACC_IN, else from INT32_MIN (POOL_MAX, ARGMAX) or 0. Then, for each
 * tap (i, j) whose pixel p is inside the input:
 *
 *   CONV       a += (p[k] - @in_zero) * (weights[i][j][k][c] - @weight_zero), for every k
 *   DEPTHWISE  a += (p[c / (@out_c / @in_c)] - @in_zero) * (weights[i][j][c] - @weight_zero)
 *   POOL_AVG   a += p[c] - @in_zero
 *   POOL_SUM   a += p[c] - @in_zero
 *   POOL_MAX   a = max(a, p[c])
 *   ARGMAX     a = max(a, p[c] * 2^24 + (~(@count + i * @kernel_w + j) & 0xffffff))
 *
 * With NPU_TASK_ACC_OUT, a goes to @acc and that is all. Otherwise @out gets:
 *
 *   CONV, DEPTHWISE  r = requantize(a + bias[c], @quant), where multiplier[c] and
 *                    shift[c] replace those of @quant. With NPU_TASK_ADD,
 *                    add(r, @addend[y][x][c]) by @add takes the place of r.
 *   POOL_SUM         requantize(a, @quant)
 *   POOL_AVG         clamp(a / n + @quant.zero, @quant.min, @quant.max) in 64 bits,
 *                    dividing to nearest with ties away from zero. n is @count, or
 *                    if that is 0 the number of taps inside the input, or if that
 *                    is 0 too, 1.
 *   POOL_MAX         clamp(a, @quant.min, @quant.max)
 *   ARGMAX           ~a & 0xffffff, the position of the first maximum, as an int32
 *                    or with NPU_TASK_WIDE an int64; channels are 4 or 8 bytes apart.
 *
 * An M x K by K x N matrix product is a CONV with a 1 x 1 kernel, M pixels,
 * @in_c = K and @out_c = N.
 */
struct npu_window {
	struct npu_image in;
	struct npu_image out;
	__u32 acc;
	__u16 in_h;
	__u16 in_w;
	__u16 in_c;
	__u16 out_h;
	__u16 out_w;
	__u16 out_c;
	__u16 kernel_h;
	__u16 kernel_w;
	__u16 stride_h;
	__u16 stride_w;
	__u16 dilation_h;
	__u16 dilation_w;
	__u16 pad_top;
	__u16 pad_left;
	__s8 in_zero;
	__s8 weight_zero;
	__u16 reserved;
	struct npu_requant quant;
	union {
		__u32 weights;
		__u32 count;
	};
	__u32 channels;
	union {
		struct {
			struct npu_image addend;
			struct npu_arith add;
		};
		struct npu_typed typed;
	};
};

#define NPU_VIEW_DIMS 4

/**
 * struct npu_view - A strided array of bytes in SRAM.
 * @addr: Element (0, 0, 0, 0).
 * @stride: Step along each dimension, outermost first. 0 broadcasts, and a
 *          negative step walks backwards. Addresses do not wrap.
 */
struct npu_view {
	__u32 addr;
	__s32 stride[NPU_VIEW_DIMS];
};

#define NPU_LOOKUP_BYTES 256

/**
 * struct npu_elementwise - Operands of FILL, COPY, LOOKUP, ADD, SUB and MUL.
 * @size: Elements along each dimension, outermost first; each at least 1.
 * @out: Output.
 * @a: First input; FILL has none.
 * @b: Second input of ADD, SUB and MUL.
 * @arith: Quantisation of ADD, SUB and MUL.
 * @table: LOOKUP: address of int8[NPU_LOOKUP_BYTES].
 * @value: FILL: the byte.
 * @reserved: Ignored.
 *
 * Each element of @out becomes @value (FILL), a (COPY), table[a + 128] (LOOKUP),
 * or add(a, b), sub(a, b) or mul(a, b) of &struct npu_arith.
 */
struct npu_elementwise {
	__u32 size[NPU_VIEW_DIMS];
	struct npu_view out;
	struct npu_view a;
	struct npu_view b;
	struct npu_arith arith;
	__u32 table;
	__u8 value;
	__u8 reserved[3];
};

/*
 * The functions of CALC, which npu_fixed.h defines. Each entry is X(NAME, inputs,
 * bytes of its table). They count from 0 in this order, which never changes.
 */
#define NPU_FUNCTIONS(X)	\
	X(SCALE, 1, 0)		\
	X(ABS, 1, 0)		\
	X(ADD, 2, 0)		\
	X(SUB, 2, 0)		\
	X(SQUARED_DIFF, 2, 0)	\
	X(MUL, 2, 0)		\
	X(MAX, 2, 0)		\
	X(MIN, 2, 0)		\
	X(PRELU, 2, 0)		\
	X(WORD, 1, 1024)	\
	X(CURVE, 1, 1026)	\
	X(SIGMOID, 1, 512)	\
	X(TANH, 1, 512)		\
	X(GATE_SIGMOID, 1, 0)	\
	X(GATE_TANH, 1, 0)	\
	X(SHARE, 2, 1024)	\
	X(CURVE_SHARE, 2, 1026)	\
	X(LOG_SHARE, 2, 1024)	\
	X(NORMALIZE, 2, 0)	\
	X(FROM_FLOAT, 1, 0)	\
	X(TO_FLOAT, 1, 0)

#define NPU_FUNCTION_ENUMERATOR(NAME, inputs, table) NPU_FUNCTION_##NAME,
#define NPU_FUNCTION_INPUTS(NAME, inputs, table) inputs,
#define NPU_FUNCTION_TABLE(NAME, inputs, table) table,

enum npu_function {
	NPU_FUNCTIONS(NPU_FUNCTION_ENUMERATOR)
	NPU_NR_FUNCTIONS
};

static inline __u32 npu_function_inputs(enum npu_function function)
{
	static const __u8 inputs[] = { NPU_FUNCTIONS(NPU_FUNCTION_INPUTS) };

	return inputs[function];
}

static inline __u32 npu_function_table_bytes(enum npu_function function)
{
	static const __u16 bytes[] = { NPU_FUNCTIONS(NPU_FUNCTION_TABLE) };

	return bytes[function];
}

/* Places in the arrays of &struct npu_calc. */
enum { NPU_CALC_OUT, NPU_CALC_A, NPU_CALC_B, NPU_CALC_VIEWS };

/**
 * struct npu_calc - Operands of CALC, which applies a function to signed elements of any size.
 * @size: Elements along each dimension, outermost first; each at least 1.
 * @views: The output and the inputs.
 * @multiplier: A signed fraction of 2^31 for each view.
 * @table: Address of the function's table, if it has one.
 * @zero: The zero point of each view.
 * @min: Least result, unless results have 4 bytes.
 * @max: Greatest result, likewise.
 * @shift: Goes with @multiplier.
 * @bytes: The size of each view's elements: 1, 2 or 4.
 * @function: &enum npu_function.
 * @left: A shift for the function; its low 5 bits count.
 * @reserved: Ignored.
 *
 * Each element of the output becomes npu_calc() of npu_fixed.h.
 */
struct npu_calc {
	__u32 size[NPU_VIEW_DIMS];
	struct npu_view views[NPU_CALC_VIEWS];
	__s32 multiplier[NPU_CALC_VIEWS];
	__u32 table;
	__s16 zero[NPU_CALC_VIEWS];
	__s16 min;
	__s16 max;
	__s8 shift[NPU_CALC_VIEWS];
	__u8 bytes[NPU_CALC_VIEWS];
	__u8 function;
	__u8 left;
	__u16 reserved;
};

/* Values of npu_softmax.passes. */
#define NPU_SOFTMAX_MAX		(1U << 0)
#define NPU_SOFTMAX_SUM		(1U << 1)
#define NPU_SOFTMAX_OUT		(1U << 2)
#define NPU_SOFTMAX_ALL		(NPU_SOFTMAX_MAX | NPU_SOFTMAX_SUM | NPU_SOFTMAX_OUT)

#define NPU_SOFTMAX_TABLE_BYTES	1024
#define NPU_SOFTMAX_ACC_BYTES	8

/**
 * struct npu_softmax - Operands of SOFTMAX.
 * @in: Address of the first input row.
 * @in_stride: Step between input rows.
 * @out: Address of the first output row; used by NPU_SOFTMAX_OUT only.
 * @out_stride: Step between output rows.
 * @rows: Rows; at least 1.
 * @depth: Elements in a row, side by side; at least 1.
 * @table: Address of int32[256]: exp() of each distance below the row's
 *         maximum, as a fraction of 2^31.
 * @acc: Dense int32[@rows][2], each row's top and sum, for NPU_TASK_ACC_IN and _OUT.
 * @passes: NPU_SOFTMAX_*, at least one. A row that does not fit SRAM takes its
 *          passes one by one, piece by piece.
 *
 * A row starts from its top and sum in @acc with NPU_TASK_ACC_IN, else from -128
 * and 0. With e(x) = table[(top - x) & 255] & 0x7fffffff, the chosen passes go
 * over the row's elements x, in this order:
 *
 *   MAX  top = max(top, x)
 *   SUM  sum = min(sum + rshift(e(x), 12), 2^32 - 1), where sum is unsigned
 *   OUT  out = clamp(rshift(mulhi(r, e(x)), 35 - z) - 128, -128, 127)
 *
 * and with NPU_TASK_ACC_OUT, top and sum then go to @acc. The rshift() of OUT is
 * by up to 35 bits. z and r, the reciprocal of the sum, come from:
 *
 *   z = the leading zero bits of the 32-bit max(sum, 1)
 *   d = (max(sum, 1) << z) >> 1, unsigned
 *   r = 1515870810 + mulhi(d, -1010580540)
 *   three times: r += saturate(4 * mulhi(r, 2^29 - mulhi(d, r)))
 *   r = saturate(2 * r)
 *
 * where saturate() clamps a 64-bit value to the range of int32.
 */
struct npu_softmax {
	__u32 in;
	__u32 in_stride;
	__u32 out;
	__u32 out_stride;
	__u32 rows;
	__u32 depth;
	__u32 table;
	__u32 acc;
	__u32 passes;
};

/**
 * struct npu_resize_step - Where one output row or column comes from.
 * @lo: The input row or column before it.
 * @hi: The one after it.
 * @weight: How far it lies from @lo towards @hi. BILINEAR: the low 16 bits,
 *          signed, in 1024ths. BILINEAR_F32: an IEEE 754 binary32.
 */
struct npu_resize_step {
	__u16 lo;
	__u16 hi;
	__u32 weight;
};

/**
 * struct npu_resize - Operands of NEAREST, BILINEAR and BILINEAR_F32.
 * @in: Input, @in_h x @in_w x @channels.
 * @out: Output, @out_h x @out_w x @channels.
 * @rows: Address of &struct npu_resize_step[@out_h].
 * @cols: Address of &struct npu_resize_step[@out_w].
 * @in_h: Input rows; at least 1, like every size.
 * @in_w: Input columns.
 * @out_h: Output rows.
 * @out_w: Output columns.
 * @channels: Channels.
 * @first_row: The number that @rows gives to the first row of @in.
 * @first_col: The number that @cols gives to the first column of @in.
 * @reserved: Ignored.
 *
 * For output pixel (y, x), y0 = clamp(rows[y].lo - @first_row, 0, @in_h - 1),
 * y1 is the same of rows[y].hi, and v is rows[y].weight; x0, x1 and u come from
 * cols[x]. NEAREST copies in[y0][x0]. The others compute, for each channel,
 *
 *   s = in[y0][x0] * (one - v) * (one - u) + in[y1][x0] * v * (one - u) +
 *       in[y0][x1] * (one - v) * u + in[y1][x1] * v * u
 *
 * BILINEAR has one = 1024, works in 64 bits and writes the low byte of
 * rshift(s, 20). BILINEAR_F32 has one = 1.0 and adds 128 to each input first.
 * It starts from the second term and adds the others from left to right. Every
 * operation rounds to binary32, but the last product of an added term and its
 * addition are one fused multiply-add. It writes trunc(clamp(s + 0.5, 0, 255)) - 128,
 * or -128 for NaN.
 */
struct npu_resize {
	struct npu_image in;
	struct npu_image out;
	__u32 rows;
	__u32 cols;
	__u16 in_h;
	__u16 in_w;
	__u16 out_h;
	__u16 out_w;
	__u16 channels;
	__u16 first_row;
	__u16 first_col;
	__u16 reserved;
};

#define NPU_TASK_BYTES	128
#define NPU_TASK_DEPS	3

/**
 * struct npu_task - One instruction.
 * @opcode: &enum npu_opcode.
 * @flags: NPU_TASK_*, of those that the opcode accepts.
 * @reserved: Zero.
 * @after: 1 + the index of an earlier task that must have ended, or 0.
 * @dma: LOAD, STORE.
 * @window: CONV, DEPTHWISE, POOL_MAX, POOL_AVG, POOL_SUM, ARGMAX.
 * @elementwise: FILL, COPY, LOOKUP, ADD, SUB, MUL.
 * @softmax: SOFTMAX.
 * @resize: NEAREST, BILINEAR, BILINEAR_F32.
 * @calc: CALC.
 * @gather: GATHER.
 * @raw: Fixes the size.
 */
struct npu_task {
	__u8 opcode;
	__u8 flags;
	__u16 reserved;
	__u32 after[NPU_TASK_DEPS];
	union {
		__u8 raw[NPU_TASK_BYTES - 16];
		struct npu_dma dma;
		struct npu_window window;
		struct npu_elementwise elementwise;
		struct npu_softmax softmax;
		struct npu_resize resize;
		struct npu_calc calc;
		struct npu_gather gather;
	};
};

#define NPU_OPCODE_NAME(NAME, name, ENGINE, flags) #name,

static inline const char *npu_opcode_name(unsigned int opcode)
{
	static const char * const names[] = { "invalid", NPU_OPCODES(NPU_OPCODE_NAME) };

	return names[opcode < NPU_NR_OPCODES ? opcode : 0];
}

/* Make @task a contiguous transfer; @opcode is NPU_OPCODE_LOAD or NPU_OPCODE_STORE. */
static inline void npu_task_init_dma(struct npu_task *task, __u8 opcode, __u32 slot, __u32 offset,
				     __u32 sram, __u32 bytes)
{
	int i;

	__builtin_memset(task, 0, sizeof(*task));
	task->opcode = opcode;
	task->dma.slot = slot;
	task->dma.offset = offset;
	task->dma.sram = sram;
	task->dma.bytes = bytes;
	for (i = 0; i < 3; i++)
		task->dma.count[i] = 1;
}

/* Make @task copy @bytes of SRAM from @from to @to. */
static inline void npu_task_init_copy(struct npu_task *task, __u32 to, __u32 from, __u32 bytes)
{
	int i;

	__builtin_memset(task, 0, sizeof(*task));
	task->opcode = NPU_OPCODE_COPY;
	for (i = 0; i < NPU_VIEW_DIMS - 1; i++)
		task->elementwise.size[i] = 1;
	task->elementwise.size[i] = bytes;
	task->elementwise.out.addr = to;
	task->elementwise.out.stride[i] = 1;
	task->elementwise.a.addr = from;
	task->elementwise.a.stride[i] = 1;
}

/* Make @task set @bytes of SRAM at @to to @value. */
static inline void npu_task_init_fill(struct npu_task *task, __u32 to, __u8 value, __u32 bytes)
{
	npu_task_init_copy(task, to, 0, bytes);
	task->opcode = NPU_OPCODE_FILL;
	task->elementwise.value = value;
}

#endif /* NPU_ISA_H */
