// SPDX-License-Identifier: MIT
/* GATHER. The DMA engine reads just the rows that the indices name, so the table stays in DRAM. */
#include <math.h>

#include "lower.h"

enum {
	BATCH,
	OUTER,
	INDEX,
	BYTE,
	NR_LOOPS
};

enum {
	OUT,
	TABLE,
	INDICES
};

static double gather_cycles(const struct npu_node *node, const struct npu_target *target,
			    const uint32_t *size)
{
	double tiles = 1, rows = 1;

	for (uint32_t i = 0; i < NR_LOOPS; i++) {
		tiles *= npu_trips(node, size, i);
		rows *= i < BYTE ? node->loops[i].extent : 1;
	}
	return tiles * NPU_DMA_SETUP_CYCLES +
	       rows * fmax(npu_trips(node, size, BYTE),
			   (double)node->loops[BYTE].extent / target->dram_bytes_per_cycle);
}

static void build_gather(const struct npu_node *node, const struct npu_tile *tile,
			 const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	struct npu_dma *dma = &task->gather.dma;

	dma->offset = boxes[TABLE].addr;
	dma->sram = boxes[OUT].addr;
	dma->bytes = tile->size[BYTE];
	for (uint32_t i = BATCH; i <= INDEX; i++) {
		dma->count[i] = tile->size[i];
		dma->dram_stride[i] = boxes[TABLE].stride[i];
		dma->sram_stride[i] = boxes[OUT].stride[i];
	}
	task->gather.indices = boxes[INDICES].addr;
}

static const struct npu_kernel gather_kernel = { .cycles = gather_cycles, .build = build_gather };

int npu_lower_gather(struct npu_plan *plan, const struct npu_op *op,
		     const struct npu_gather_params *shape, struct npu_array to,
		     struct npu_array from, struct npu_array indices)
{
	static const uint32_t index_loops[] = { BATCH, INDEX };
	struct npu_operand *table;
	struct npu_node node;

	if (plan->err)
		return plan->err;
	to = npu_array_of_bytes(
		NPU_RESHAPE(to, shape->batches, shape->outer, shape->count, shape->inner));
	from = npu_array_of_bytes(
		NPU_RESHAPE(from, shape->batches, shape->outer, shape->limit, shape->inner));
	plan->buffers[from.buffer].gathered = true;

	npu_node_init(&node, plan, op, &gather_kernel, NPU_OPCODE_GATHER);
	node.task.flags = plan->buffers[from.buffer].flip ? NPU_TASK_FLIP : 0;
	node.task.gather.index_bytes = indices.bytes;
	node.task.gather.limit = shape->limit;
	node.nr_loops = NR_LOOPS;
	for (uint32_t i = 0; i < NR_LOOPS; i++)
		node.loops[i].extent = to.shape[i];
	node.loops[BATCH].max_tile = 1;

	npu_node_add_array(&node, to, NULL);
	table = npu_node_add_array(&node, from, NULL);
	table->direct = true;
	table->axes[INDEX].step = 0;
	npu_node_add_array(&node, NPU_RESHAPE(indices, shape->batches, shape->count), index_loops);
	return npu_plan_add_node(plan, &node);
}
