/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Kernels that use the host's vector extensions.
 *
 * They are written once, in simd_*.h, on vectors of LANES int32. avx2.c and
 * avx512.c each define the few operations that differ and include them.
 *
 * Loads are as wide as a vector whatever is left of the operand, so they may
 * reach NPU_SRAM_SLACK bytes past it, and tiles may cover stale parts of the
 * workspace. Such bytes only ever meet a weight of zero or end in a lane or a
 * row that is not stored. Stores to SRAM are exact.
 */
#ifndef NPU_CORE_SIMD_H
#define NPU_CORE_SIMD_H

#include <stdlib.h>

#include "compute.h"
#include "kernels.h"

/* Above these, CONV and DEPTHWISE are left to the portable kernel. */
#define NPU_SIMD_MAX_DEPTH 16384 /* kernel_h * kernel_w * in_c */
#define NPU_SIMD_MAX_TAPS  256	 /* kernel_h * kernel_w */

#define NPU_SIMD_MAX_BYTES	  64 /* of a vector */
#define NPU_SIMD_PATCH_BYTES	  (512 << 10)
#define NPU_SIMD_DEPTHWISE_PIXELS 96
#define NPU_SIMD_GATES		  8

/* All the memory that a kernel needs beyond its stack. */
struct npu_workspace {
	union {
		struct {
			_Alignas(NPU_SIMD_MAX_BYTES) uint8_t panel[NPU_SIMD_MAX_DEPTH * 32];
			uint8_t patches[NPU_SIMD_PATCH_BYTES + NPU_SIMD_MAX_BYTES];
		} conv;
		struct {
			uint32_t rows[NPU_SIMD_MAX_DEPTH + 1];
			int16_t values[NPU_SIMD_MAX_DEPTH + 1];
		} dense;
		struct {
			_Alignas(NPU_SIMD_MAX_BYTES)
				uint8_t weights[NPU_SIMD_MAX_TAPS * NPU_SIMD_MAX_BYTES];
			const uint8_t *taps[NPU_SIMD_DEPTHWISE_PIXELS * NPU_SIMD_MAX_TAPS];
			size_t tap_offset[NPU_SIMD_MAX_TAPS];
			uint8_t padding[UINT16_MAX + NPU_SIMD_MAX_BYTES];
		} depthwise;
	};
	/* An LSTM's gates at every int16: tanh for each number of integer bits, then the sigmoid. */
	bool has_gate[NPU_SIMD_GATES];
	int16_t gates[NPU_SIMD_GATES][1 << 16];
};

/* Each runs @task and returns true, or returns false having changed nothing in @sram. */
bool npu_avx2_run(const struct npu_task *task, uint8_t *sram, struct npu_workspace *workspace);
bool npu_avx512_run(const struct npu_task *task, uint8_t *sram, struct npu_workspace *workspace);

bool npu_avx2_usable(void);
bool npu_avx512_usable(void);

#endif /* NPU_CORE_SIMD_H */
