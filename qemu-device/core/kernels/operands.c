// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The bounds of a compute task's operands.
 *
 * npu_task_cost() has limited every count to NPU_MAX_TASK_WORK, and strides
 * have 32 bits, so no extent here comes near the range of int64_t.
 */
#include <string.h>

#include "kernels.h"
#include "npu_timing.h"

/* The lowest byte that any operand reaches, and one past the highest. */
struct reach {
	int64_t low;
	int64_t end;
};

static void reach_bytes(struct reach *reach, int64_t addr, int64_t bytes)
{
	if (addr < reach->low)
		reach->low = addr;
	if (addr + bytes > reach->end)
		reach->end = addr + bytes;
}

static void reach_image(struct reach *reach, const struct npu_image *image, int64_t h, int64_t w,
			int64_t pixel_bytes)
{
	if (h && w)
		reach_bytes(reach, image->addr,
			    (h - 1) * image->row_stride + (w - 1) * image->pixel_stride +
				    pixel_bytes);
}

static void reach_view(struct reach *reach, const struct npu_view *view, const __u32 *size,
		       int64_t bytes)
{
	int64_t low = view->addr, high = view->addr;

	for (int i = 0; i < NPU_VIEW_DIMS; i++) {
		int64_t span = ((int64_t)size[i] - 1) * view->stride[i];

		if (span < 0)
			low += span;
		else
			high += span;
	}
	reach_bytes(reach, low, high - low + bytes);
}

static void reach_weights(struct reach *reach, const struct npu_task *task)
{
	const struct npu_window *w = &task->window;
	const __u32 size[] = { w->kernel_h, w->kernel_w,
			       task->opcode == NPU_OPCODE_CONV ? w->in_c : 1, w->out_c };
	struct npu_view view = { .addr = w->weights };

	if (!(task->flags & NPU_TASK_TYPED)) {
		reach_bytes(reach, w->weights, (int64_t)size[0] * size[1] * size[2] * size[3]);
		return;
	}
	memcpy(view.stride, w->typed.weight_stride, sizeof(view.stride));
	reach_view(reach, &view, size, w->typed.weight_bytes);
}

static void reach_window(struct reach *reach, const struct npu_task *task)
{
	const struct npu_window_sizes sizes = npu_window_sizes(task);
	const struct npu_window *w = &task->window;
	bool mac = task->opcode == NPU_OPCODE_CONV || task->opcode == NPU_OPCODE_DEPTHWISE;
	int64_t out_c = w->out_c;

	reach_image(reach, &w->in, w->in_h, w->in_w, (int64_t)w->in_c * sizes.in);
	if (mac)
		reach_weights(reach, task);
	if (task->flags & NPU_TASK_CARRY)
		reach_bytes(reach, w->acc, sizes.acc * out_c * w->out_h * w->out_w);
	if (task->flags & NPU_TASK_ACC_OUT)
		return;

	reach_image(reach, &w->out, w->out_h, w->out_w, out_c * sizes.out);
	if (mac && sizes.channel)
		reach_bytes(reach, w->channels, out_c * sizes.channel);
	if (task->flags & NPU_TASK_ADD)
		reach_image(reach, &w->addend, w->out_h, w->out_w, out_c);
}

static void reach_elementwise(struct reach *reach, const struct npu_task *task)
{
	const struct npu_elementwise *e = &task->elementwise;

	reach_view(reach, &e->out, e->size, 1);
	if (task->opcode == NPU_OPCODE_FILL)
		return;
	reach_view(reach, &e->a, e->size, 1);
	if (task->opcode == NPU_OPCODE_LOOKUP)
		reach_bytes(reach, e->table, NPU_LOOKUP_BYTES);
	else if (task->opcode != NPU_OPCODE_COPY)
		reach_view(reach, &e->b, e->size, 1);
}

static void reach_calc(struct reach *reach, const struct npu_calc *calc)
{
	for (uint32_t i = 0; i <= npu_function_inputs(calc->function); i++)
		reach_view(reach, &calc->views[i], calc->size, calc->bytes[i]);
	if (npu_function_table_bytes(calc->function))
		reach_bytes(reach, calc->table, npu_function_table_bytes(calc->function));
}

static void reach_softmax(struct reach *reach, const struct npu_task *task)
{
	const struct npu_softmax *s = &task->softmax;
	int64_t rows = s->rows;

	reach_bytes(reach, s->in, (rows - 1) * s->in_stride + s->depth);
	if (s->passes & (NPU_SOFTMAX_SUM | NPU_SOFTMAX_OUT))
		reach_bytes(reach, s->table, NPU_SOFTMAX_TABLE_BYTES);
	if (s->passes & NPU_SOFTMAX_OUT)
		reach_bytes(reach, s->out, (rows - 1) * s->out_stride + s->depth);
	if (task->flags & NPU_TASK_CARRY)
		reach_bytes(reach, s->acc, rows * NPU_SOFTMAX_ACC_BYTES);
}

static void reach_resize(struct reach *reach, const struct npu_resize *r)
{
	const int64_t step_bytes = sizeof(struct npu_resize_step);

	reach_image(reach, &r->in, r->in_h, r->in_w, r->channels);
	reach_image(reach, &r->out, r->out_h, r->out_w, r->channels);
	reach_bytes(reach, r->rows, step_bytes * r->out_h);
	reach_bytes(reach, r->cols, step_bytes * r->out_w);
}

bool npu_operands_fit(const struct npu_task *task, uint32_t sram_bytes, uint64_t *outside)
{
	struct reach reach = { 0, 0 };

	switch (task->opcode) {
	case NPU_OPCODE_CONV ... NPU_OPCODE_ARGMAX:
		reach_window(&reach, task);
		break;
	case NPU_OPCODE_FILL ... NPU_OPCODE_MUL:
		reach_elementwise(&reach, task);
		break;
	case NPU_OPCODE_SOFTMAX:
		reach_softmax(&reach, task);
		break;
	case NPU_OPCODE_NEAREST ... NPU_OPCODE_BILINEAR_F32:
		reach_resize(&reach, &task->resize);
		break;
	case NPU_OPCODE_CALC:
		reach_calc(&reach, &task->calc);
		break;
	default:
		break;
	}
	if (reach.low >= 0 && reach.end <= sram_bytes)
		return true;
	*outside = reach.low < 0 ? reach.low : reach.end - 1;
	return false;
}
