// SPDX-License-Identifier: GPL-2.0-or-later
/* SOFTMAX, in fixed point. */
#include "kernels.h"

struct row {
	const int8_t *in;
	const uint8_t *table;
	uint32_t depth;
	int32_t top;
	uint32_t sum;
};

static int32_t exponential(const struct row *row, uint32_t i)
{
	size_t distance = (uint8_t)npu_wrap_sub(row->top, row->in[i]);

	return npu_load32(row->table + 4 * distance) & INT32_MAX;
}

static void pass_max(struct row *row)
{
	for (uint32_t i = 0; i < row->depth; i++)
		if (row->in[i] > row->top)
			row->top = (int32_t)row->in[i];
}

static void pass_sum(struct row *row)
{
	int64_t sum = row->sum;

	for (uint32_t i = 0; i < row->depth; i++)
		sum += npu_rshift(exponential(row, i), NPU_SUM_INTEGER_BITS);
	row->sum = npu_clamp(sum, 0, UINT32_MAX);
}

static void pass_out(const struct row *row, int8_t *out)
{
	struct npu_reciprocal r = npu_sum_reciprocal(row->sum);

	for (uint32_t i = 0; i < row->depth; i++)
		out[i] = (int8_t)npu_clamp(npu_share(exponential(row, i), r, 8) + INT8_MIN,
					   INT8_MIN, INT8_MAX);
}

void npu_softmax_portable(const struct npu_task *task, uint8_t *sram)
{
	const struct npu_softmax *s = &task->softmax;

	for (size_t i = 0; i < s->rows; i++) {
		size_t acc = s->acc + i * NPU_SOFTMAX_ACC_BYTES;
		struct row row = {
			.in = (int8_t *)sram + s->in + i * s->in_stride,
			.table = s->passes == NPU_SOFTMAX_MAX ? NULL : sram + s->table,
			.depth = s->depth,
			.top = INT8_MIN,
		};

		if (task->flags & NPU_TASK_ACC_IN) {
			row.top = npu_load32(sram + acc);
			row.sum = npu_load32(sram + acc + 4);
		}
		if (s->passes & NPU_SOFTMAX_MAX)
			pass_max(&row);
		if (s->passes & NPU_SOFTMAX_SUM)
			pass_sum(&row);
		if (s->passes & NPU_SOFTMAX_OUT)
			pass_out(&row, (int8_t *)sram + s->out + i * s->out_stride);
		if (task->flags & NPU_TASK_ACC_OUT) {
			npu_store32(sram + acc, row.top);
			npu_store32(sram + acc + 4, row.sum);
		}
	}
}
