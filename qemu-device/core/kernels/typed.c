// SPDX-License-Identifier: GPL-2.0-or-later
/* The sliding-window opcodes with NPU_TASK_TYPED, in portable C. */
#include "kernels.h"

#define GROUP_CHANNELS 256

/* Channels @first to @first + @count - 1 of one output pixel, as they accumulate. */
struct group {
	uint32_t first;
	uint32_t count;
	int64_t sums[GROUP_CHANNELS];
};

static int64_t wrap_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t input(const struct npu_typed *t, const uint8_t *pixel, size_t channel)
{
	return npu_load(pixel + channel * t->in_bytes, t->in_bytes);
}

/* Within a task's limit on work, no sum of products overflows. */
static void tap_mac(struct group *g, const struct npu_task *task, const uint8_t *pixel,
		    const uint8_t *weights)
{
	const struct npu_window *w = &task->window;
	const struct npu_typed *t = &w->typed;
	bool conv = task->opcode == NPU_OPCODE_CONV;

	for (int64_t i = 0, c = g->first; i < g->count; i++, c++) {
		for (int64_t k = 0; k < (conv ? w->in_c : 1); k++) {
			const uint8_t *weight = weights + k * t->weight_stride[2] +
						c * t->weight_stride[3];
			int64_t value = input(t, pixel, conv ? k : c / (w->out_c / w->in_c));

			g->sums[i] += (value - t->in_zero) *
				      (npu_load(weight, t->weight_bytes) - w->weight_zero);
		}
	}
}

static void tap_pool(struct group *g, const struct npu_task *task, const uint8_t *pixel)
{
	const struct npu_typed *t = &task->window.typed;

	for (uint32_t i = 0; i < g->count; i++) {
		int64_t value = input(t, pixel, g->first + i);

		if (task->opcode != NPU_OPCODE_POOL_MAX)
			g->sums[i] += value - t->in_zero;
		else if (value > g->sums[i])
			g->sums[i] = value;
	}
}

static void accumulate(struct group *g, const struct npu_task *task, uint8_t *sram, uint32_t y,
		       uint32_t x)
{
	const struct npu_window *w = &task->window;
	const __s32 *stride = w->typed.weight_stride;

	for (uint32_t i = 0; i < g->count; i++)
		g->sums[i] = task->opcode == NPU_OPCODE_POOL_MAX ? INT32_MIN : 0;
	for (int64_t i = 0; i < w->kernel_h; i++) {
		for (int64_t j = 0; j < w->kernel_w; j++) {
			const uint8_t *pixel = npu_tap(sram, w, y, x, i, j);

			if (pixel && task->opcode > NPU_OPCODE_DEPTHWISE)
				tap_pool(g, task, pixel);
			else if (pixel)
				tap_mac(g, task, pixel,
					sram + w->weights + i * stride[0] + j * stride[1]);
		}
	}
}

static uint32_t taps_inside(uint8_t *sram, const struct npu_window *w, uint32_t y, uint32_t x)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < w->kernel_h; i++)
		for (uint32_t j = 0; j < w->kernel_w; j++)
			count += !!npu_tap(sram, w, y, x, i, j);
	return count;
}

/* @channel is the output channel's record, or NULL. */
static int64_t result(const struct npu_window *w, const uint8_t *channel, int64_t sum)
{
	int32_t multiplier = w->quant.multiplier, shift = (int32_t)w->quant.shift;
	const struct npu_typed *t = &w->typed;

	if (channel) {
		sum = wrap_add(sum, npu_load(channel, sizeof(int64_t)));
		multiplier = npu_load32(channel + offsetof(struct npu_channel, multiplier));
		shift = (int32_t)npu_load(channel + offsetof(struct npu_channel, shift), 1);
	}
	if (t->rounding == NPU_ROUND_32)
		sum = npu_scale_signed((int32_t)sum, multiplier, shift);
	else if (t->rounding == NPU_ROUND_64)
		sum = npu_scale_wide(sum, multiplier, shift);
	return npu_clamp(wrap_add(sum, t->out_zero), t->min, t->max);
}

void npu_typed_finish(const struct npu_task *task, uint8_t *sram, uint32_t y, uint32_t x,
		      uint32_t first, uint32_t count, const int64_t *sums)
{
	const struct npu_window w = task->window;
	bool has_channels = task->opcode <= NPU_OPCODE_DEPTHWISE && w.channels != NPU_NO_CHANNELS;
	uint32_t inside = task->opcode == NPU_OPCODE_POOL_AVG ? taps_inside(sram, &w, y, x) : 0;

	for (size_t i = 0, c = first; i < count; i++, c++) {
		const uint8_t *channel = NULL;
		int64_t sum = sums[i];

		if (task->flags & NPU_TASK_ACC_IN) {
			int64_t old = npu_load(npu_typed_accumulator(sram, &w, y, x, c),
					       sizeof(old));

			if (task->opcode != NPU_OPCODE_POOL_MAX)
				sum = wrap_add(sum, old);
			else if (old > sum)
				sum = old;
		}
		if (task->flags & NPU_TASK_ACC_OUT) {
			npu_store(npu_typed_accumulator(sram, &w, y, x, c), sizeof(sum), sum);
			continue;
		}
		if (task->opcode == NPU_OPCODE_POOL_AVG)
			sum = npu_quotient(sum, inside, &w);
		if (has_channels)
			channel = sram + w.channels + c * sizeof(struct npu_channel);
		npu_store(npu_pixel(sram, &w.out, y, x) + c * w.typed.out_bytes, w.typed.out_bytes,
			  result(&w, channel, sum));
	}
}

void npu_typed_portable(const struct npu_task *task, uint8_t *sram)
{
	const struct npu_window *w = &task->window;
	struct group g;

	for (uint32_t y = 0; y < w->out_h; y++) {
		for (uint32_t x = 0; x < w->out_w; x++) {
			for (g.first = 0; g.first < w->out_c; g.first += GROUP_CHANNELS) {
				g.count = npu_min(w->out_c - g.first, GROUP_CHANNELS);
				accumulate(&g, task, sram, y, x);
				npu_typed_finish(task, sram, y, x, g.first, g.count, g.sums);
			}
		}
	}
}
