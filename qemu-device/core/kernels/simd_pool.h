/* SPDX-License-Identifier: GPL-2.0-or-later */
/* POOL_MAX, POOL_AVG and POOL_SUM, with a channel in each lane. */
#ifndef NPU_CORE_SIMD_POOL_H
#define NPU_CORE_SIMD_POOL_H

#include "simd_arith.h"

struct pool {
	const struct npu_task *task;
	uint8_t *sram;
	struct vec_requant quant;
};

SIMD_INLINE vec pool_average(const struct npu_window *w, vec sum, uint32_t taps_inside)
{
	int32_t lanes[LANES];

	memcpy(lanes, &sum, sizeof(lanes));
	for (size_t i = 0; i < LANES; i++)
		lanes[i] = (int32_t)npu_average(lanes[i], taps_inside, w);
	return vec_load((uint8_t *)lanes);
}

SIMD_INLINE void pool_channels(const struct pool *p, uint32_t y, uint32_t x, size_t first, bool max)
{
	const struct npu_window *w = &p->task->window;
	const size_t count = npu_min(w->out_c - first, LANES);
	vec acc = vec_splat(max ? INT32_MIN : 0);
	/* As in npu_tap(), which this walks without looking at rows of padding. */
	uint64_t row = (uint64_t)y * w->stride_h - w->pad_top;
	uint32_t taps_inside = 0;

	if (p->task->flags & NPU_TASK_ACC_IN)
		acc = vec_load(npu_accumulator(p->sram, w, y, x, first));
	for (uint32_t i = 0; i < w->kernel_h; i++, row += w->dilation_h) {
		uint64_t col = (uint64_t)x * w->stride_w - w->pad_left;

		for (uint32_t j = 0; row < w->in_h && j < w->kernel_w; j++, col += w->dilation_w) {
			vec value;

			if (col >= w->in_w)
				continue;
			value = vec_load_bytes(npu_pixel(p->sram, &w->in, row, col) + first);
			acc = max ? vec_max(acc, value) : vec_add(acc, value - w->in_zero);
			taps_inside++;
		}
	}
	if (p->task->flags & NPU_TASK_ACC_OUT) {
		vec_store(npu_accumulator(p->sram, w, y, x, first), acc, count);
		return;
	}

	if (max)
		acc = vec_clamp(acc, p->quant.min, p->quant.max);
	else if (p->task->opcode == NPU_OPCODE_POOL_SUM)
		acc = vec_requantize(acc, &p->quant);
	else
		acc = pool_average(w, acc, taps_inside);
	vec_store_bytes(npu_pixel(p->sram, &w->out, y, x) + first, acc, count);
}

SIMD_INLINE void pool_pixel(const struct pool *p, uint32_t y, uint32_t x)
{
	for (size_t c = 0; c < p->task->window.out_c; c += LANES) {
		if (p->task->opcode == NPU_OPCODE_POOL_MAX)
			pool_channels(p, y, x, c, true);
		else
			pool_channels(p, y, x, c, false);
	}
}

SIMD_FN void simd_pool(const struct npu_task *task, uint8_t *sram)
{
	const struct pool p = { task, sram, vec_requant_init(&task->window.quant) };

	for (uint32_t y = 0; y < task->window.out_h; y++)
		for (uint32_t x = 0; x < task->window.out_w; x++)
			pool_pixel(&p, y, x);
}

#endif /* NPU_CORE_SIMD_POOL_H */
