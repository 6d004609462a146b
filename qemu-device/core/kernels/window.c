// SPDX-License-Identifier: GPL-2.0-or-later
/* The sliding-window opcodes in portable C: CONV, DEPTHWISE, POOL_* and ARGMAX. */
#include "kernels.h"

#define GROUP_CHANNELS 256

/* Channels @first to @first + @count - 1 of output pixel (@y, @x), as they accumulate. */
struct group {
	uint32_t y;
	uint32_t x;
	uint32_t first;
	uint32_t count;
	uint32_t taps_inside;
	int32_t acc[GROUP_CHANNELS];
};

static void group_start(struct group *g, const struct npu_task *task, uint8_t *sram)
{
	bool maximum = task->opcode == NPU_OPCODE_POOL_MAX || task->opcode == NPU_OPCODE_ARGMAX;

	g->taps_inside = 0;
	if (task->flags & NPU_TASK_ACC_IN) {
		const uint8_t *acc = npu_accumulator(sram, &task->window, g->y, g->x, g->first);

		for (size_t c = 0; c < g->count; c++)
			g->acc[c] = npu_load32(acc + 4 * c);
	} else {
		for (size_t c = 0; c < g->count; c++)
			g->acc[c] = maximum ? INT32_MIN : 0;
	}
}

static void tap_conv(struct group *g, const struct npu_window *w, const uint8_t *sram,
		     const int8_t *pixel, size_t tap)
{
	for (size_t k = 0; k < w->in_c; k++) {
		const int8_t *weights = (const int8_t *)sram + w->weights +
					(tap * w->in_c + k) * w->out_c + g->first;
		int value = pixel[k] - w->in_zero, zero = (int)w->weight_zero;

		for (size_t c = 0, count = g->count; c < count; c++)
			g->acc[c] = npu_wrap_add(g->acc[c], value * (weights[c] - zero));
	}
}

static void tap_depthwise(struct group *g, const struct npu_window *w, const uint8_t *sram,
			  const int8_t *pixel, size_t tap)
{
	const int8_t *weights = (const int8_t *)sram + w->weights + tap * w->out_c + g->first;
	uint32_t multiplier = w->out_c / w->in_c;

	for (uint32_t c = 0; c < g->count; c++) {
		int value = pixel[(g->first + c) / multiplier] - w->in_zero;

		g->acc[c] = npu_wrap_add(g->acc[c], value * (weights[c] - w->weight_zero));
	}
}

static void tap_sum(struct group *g, const struct npu_window *w, const int8_t *pixel)
{
	for (uint32_t c = 0; c < g->count; c++)
		g->acc[c] = npu_wrap_add(g->acc[c], pixel[g->first + c] - w->in_zero);
}

/* Keep the greatest @scale * element + @rank. */
static void tap_max(struct group *g, const int8_t *pixel, int32_t scale, int32_t rank)
{
	for (uint32_t c = 0; c < g->count; c++) {
		int32_t key = pixel[g->first + c] * scale + rank;

		if (key > g->acc[c])
			g->acc[c] = key;
	}
}

static void group_tap(struct group *g, const struct npu_task *task, const uint8_t *sram,
		      const int8_t *pixel, uint32_t tap)
{
	const struct npu_window *w = &task->window;

	g->taps_inside++;
	switch (task->opcode) {
	case NPU_OPCODE_CONV:
		tap_conv(g, w, sram, pixel, tap);
		break;
	case NPU_OPCODE_DEPTHWISE:
		tap_depthwise(g, w, sram, pixel, tap);
		break;
	case NPU_OPCODE_POOL_MAX:
		tap_max(g, pixel, 1, 0);
		break;
	case NPU_OPCODE_ARGMAX:
		tap_max(g, pixel, NPU_ARGMAX_POSITIONS,
			(int32_t)(~(w->count + tap) % NPU_ARGMAX_POSITIONS));
		break;
	default:
		tap_sum(g, w, pixel);
		break;
	}
}

static void group_accumulate(struct group *g, const struct npu_task *task, uint8_t *sram)
{
	const struct npu_window *w = &task->window;

	for (uint32_t i = 0; i < w->kernel_h; i++) {
		for (uint32_t j = 0; j < w->kernel_w; j++) {
			const uint8_t *pixel = npu_tap(sram, w, g->y, g->x, i, j);

			if (pixel)
				group_tap(g, task, sram, (const int8_t *)pixel,
					  i * w->kernel_w + j);
		}
	}
}

static void finish_mac(const struct group *g, const struct npu_task *task, uint8_t *sram,
		       int8_t *out)
{
	const struct npu_window *w = &task->window;
	const uint8_t *bias = sram + w->channels;
	const uint8_t *multiplier = bias + sizeof(int32_t) * w->out_c;
	const uint8_t *shift = multiplier + sizeof(int32_t) * w->out_c;
	struct npu_requant quant = w->quant;

	for (size_t i = 0, c = g->first; i < g->count; i++, c++) {
		int8_t result;

		quant.multiplier = npu_load32(multiplier + 4 * c);
		quant.shift = (int8_t)shift[c];
		result = npu_requantize(npu_wrap_add(g->acc[i], npu_load32(bias + 4 * c)), &quant);
		if (task->flags & NPU_TASK_ADD)
			result = npu_add(result, (int8_t)npu_pixel(sram, &w->addend, g->y, g->x)[c],
					 &w->add);
		out[c] = result;
	}
}

static int8_t pool_result(const struct group *g, const struct npu_task *task, int32_t acc)
{
	const struct npu_window *w = &task->window;

	if (task->opcode == NPU_OPCODE_POOL_SUM)
		return npu_requantize(acc, &w->quant);
	if (task->opcode == NPU_OPCODE_POOL_AVG)
		return npu_average(acc, g->taps_inside, w);
	return (int8_t)npu_clamp(acc, w->quant.min, w->quant.max);
}

static void finish_argmax(const struct group *g, bool wide, uint8_t *out)
{
	for (size_t i = 0; i < g->count; i++) {
		uint8_t *index = out + (g->first + i) * (wide ? 8 : 4);

		npu_store32(index, ~(uint32_t)g->acc[i] % NPU_ARGMAX_POSITIONS);
		if (wide)
			npu_store32(index + 4, 0);
	}
}

static void group_finish(const struct group *g, const struct npu_task *task, uint8_t *sram)
{
	uint8_t *out;

	if (task->flags & NPU_TASK_ACC_OUT) {
		out = npu_accumulator(sram, &task->window, g->y, g->x, g->first);
		for (size_t i = 0; i < g->count; i++)
			npu_store32(out + 4 * i, g->acc[i]);
		return;
	}

	out = npu_pixel(sram, &task->window.out, g->y, g->x);
	switch (task->opcode) {
	case NPU_OPCODE_CONV:
	case NPU_OPCODE_DEPTHWISE:
		finish_mac(g, task, sram, (int8_t *)out);
		break;
	case NPU_OPCODE_ARGMAX:
		finish_argmax(g, task->flags & NPU_TASK_WIDE, out);
		break;
	default:
		for (size_t i = 0; i < g->count; i++)
			out[g->first + i] = pool_result(g, task, g->acc[i]);
		break;
	}
}

void npu_window_portable(const struct npu_task *task, uint8_t *sram)
{
	const struct npu_window *w = &task->window;
	struct group g;

	for (g.y = 0; g.y < w->out_h; g.y++) {
		for (g.x = 0; g.x < w->out_w; g.x++) {
			for (g.first = 0; g.first < w->out_c; g.first += GROUP_CHANNELS) {
				g.count = npu_min(w->out_c - g.first, GROUP_CHANNELS);
				group_start(&g, task, sram);
				group_accumulate(&g, task, sram);
				group_finish(&g, task, sram);
			}
		}
	}
}
