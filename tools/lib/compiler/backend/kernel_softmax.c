// SPDX-License-Identifier: MIT
/* SOFTMAX of bytes. A row that does not fit SRAM is read three times, once for each pass. */
#include "lower.h"

enum {
	ROW,
	PASS,
	DEPTH,
	NR_LOOPS
};

enum {
	OUT,
	IN,
	TABLE
};

#define NR_PASSES 3

static double softmax_cycles(const struct npu_node *node, const struct npu_target *target,
			     const uint32_t *size)
{
	double depth = node->loops[DEPTH].extent;

	/* A pass needs the result of the one before it over the whole row. */
	if (size[PASS] > 1 && size[DEPTH] < depth)
		return -1;
	return npu_node_vector_cycles(node, target, size,
				      1 + NPU_SOFTMAX_ROW_WORK / (NR_PASSES * depth));
}

static void build_softmax(const struct npu_node *node, const struct npu_tile *tile,
			  const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	struct npu_softmax *s = &task->softmax;

	s->in = boxes[IN].addr;
	s->in_stride = boxes[IN].stride[0];
	s->rows = tile->size[ROW];
	s->depth = tile->size[DEPTH];
	s->table = boxes[TABLE].addr;
	s->passes = ((1u << tile->size[PASS]) - 1) << tile->start[PASS];
	if (!tile->first || tile->start[DEPTH])
		task->flags |= NPU_TASK_ACC_IN;
	if (tile->last) {
		s->out = boxes[OUT].addr;
		s->out_stride = boxes[OUT].stride[0];
	} else {
		task->flags |= NPU_TASK_ACC_OUT;
	}
	if (task->flags)
		s->acc = acc;
}

static const struct npu_kernel softmax_kernel = { .cycles = softmax_cycles,
						  .build = build_softmax };

static void add_rows(struct npu_node *node, uint32_t buffer)
{
	struct npu_axis *axes = npu_node_add_operand(node, buffer, 2)->axes;
	uint32_t depth = node->loops[DEPTH].extent;

	axes[0] = npu_axis_along(ROW, node->loops[ROW].extent, (int32_t)depth);
	axes[1] = npu_axis_along(DEPTH, depth, 1);
}

int npu_lower_softmax(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0);
	uint32_t depth = in->rank ? in->shape[in->rank - 1] : 1;
	int32_t table[NPU_SOFTMAX_TABLE_BYTES / sizeof(int32_t)];
	struct npu_node node;
	int buffer;

	npu_softmax_table(in->scale, op->beta, table);
	buffer = npu_plan_add_constant(plan, table, sizeof(table));
	if (buffer < 0)
		return buffer;

	npu_node_init(&node, plan, op, &softmax_kernel, NPU_OPCODE_SOFTMAX);
	node.nr_loops = NR_LOOPS;
	node.loops[ROW].extent = in->elements / depth;
	node.loops[PASS] = (struct npu_loop){ .extent = NR_PASSES, .reduces = true };
	node.loops[DEPTH].extent = depth;
	node.acc_bytes = NPU_SOFTMAX_ACC_BYTES;
	add_rows(&node, plan->tensor_buffers[op->output]);
	add_rows(&node, plan->tensor_buffers[op->inputs[0]]);
	npu_node_add_operand(&node, buffer, 1)->axes[0] = npu_axis_whole(sizeof(table));
	return npu_plan_add_node(plan, &node);
}
