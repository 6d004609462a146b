/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernels behind npu_compute_run(). Each takes a task that npu_task_cost()
 * and npu_operands_fit() have accepted.
 *
 * A task may overwrite its own operands as it runs, so no kernel forms an
 * address from a value in SRAM without clamping that value first.
 */
#ifndef NPU_CORE_KERNELS_H
#define NPU_CORE_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arith.h"
#include "npu_isa.h"

/* Are all of @task's operands in the first @sram_bytes? If not, @outside gets one byte that is not. */
bool npu_operands_fit(const struct npu_task *task, uint32_t sram_bytes, uint64_t *outside);

static inline uint8_t *npu_pixel(uint8_t *sram, const struct npu_image *image, size_t y, size_t x)
{
	return sram + image->addr + y * image->row_stride + x * image->pixel_stride;
}

/* The accumulator of output element (@y, @x, @c). */
static inline uint8_t *npu_accumulator(uint8_t *sram, const struct npu_window *w, size_t y,
				       size_t x, size_t c)
{
	return sram + w->acc + sizeof(int32_t) * ((y * w->out_w + x) * w->out_c + c);
}

/* The input pixel under tap (@i, @j) of output pixel (@y, @x), or NULL for padding. */
static inline const uint8_t *npu_tap(uint8_t *sram, const struct npu_window *w, uint64_t y,
				     uint64_t x, uint64_t i, uint64_t j)
{
	/* Above and to the left of the input, these wrap to beyond it. */
	uint64_t row = y * w->stride_h + i * w->dilation_h - w->pad_top;
	uint64_t col = x * w->stride_w + j * w->dilation_w - w->pad_left;

	return row < w->in_h && col < w->in_w ? npu_pixel(sram, &w->in, row, col) : NULL;
}

/* The quotient of POOL_AVG. */
static inline int64_t npu_quotient(int64_t sum, uint32_t taps_inside, const struct npu_window *w)
{
	int64_t n = w->count ? w->count : taps_inside;

	return n ? sum / n + (sum % n * 2 >= n) - (sum % n * 2 <= -n) : sum;
}

static inline int8_t npu_average(int64_t sum, uint32_t taps_inside, const struct npu_window *w)
{
	return (int8_t)npu_clamp(npu_quotient(sum, taps_inside, w) + w->quant.zero, w->quant.min,
				 w->quant.max);
}

/* The accumulator of a typed task's output element (@y, @x, @c). */
static inline uint8_t *npu_typed_accumulator(uint8_t *sram, const struct npu_window *w, size_t y,
					     size_t x, size_t c)
{
	return sram + w->acc + sizeof(int64_t) * ((y * w->out_w + x) * w->out_c + c);
}

/* Finish @count channels from @first on, whose taps in this task have the sums @sums. */
void npu_typed_finish(const struct npu_task *task, uint8_t *sram, uint32_t y, uint32_t x,
		      uint32_t first, uint32_t count, const int64_t *sums);

/* One innermost run of an elementwise task. Inputs that the opcode lacks repeat @out. */
struct npu_run {
	uint8_t *out;
	const uint8_t *a;
	const uint8_t *b;
	ptrdiff_t out_step;
	ptrdiff_t a_step;
	ptrdiff_t b_step;
	ptrdiff_t count;
};

static inline int64_t npu_run_address(const struct npu_view *view, int64_t i, int64_t j, int64_t k)
{
	return view->addr + i * view->stride[0] + j * view->stride[1] + k * view->stride[2];
}

typedef void npu_run_fn(const struct npu_task *task, const uint8_t *sram,
			const struct npu_run *run);

/* Call @fn on each run of an elementwise task, with the runs made as long as they can be. */
void npu_elementwise_walk(const struct npu_task *task, uint8_t *sram, npu_run_fn *fn);

typedef void npu_calc_fn(const struct npu_calc *calc, const uint8_t *table,
			 const struct npu_run *run);

void npu_calc_walk(const struct npu_calc *calc, uint8_t *sram, const uint8_t *table,
		   npu_calc_fn *fn);

void npu_elementwise_portable(const struct npu_task *task, const uint8_t *sram,
			      const struct npu_run *run);
void npu_window_portable(const struct npu_task *task, uint8_t *sram);
void npu_typed_portable(const struct npu_task *task, uint8_t *sram);
void npu_calc_portable(const struct npu_calc *calc, const uint8_t *table,
		       const struct npu_run *run);
void npu_softmax_portable(const struct npu_task *task, uint8_t *sram);
void npu_resize_portable(const struct npu_task *task, uint8_t *sram);

#endif /* NPU_CORE_KERNELS_H */
