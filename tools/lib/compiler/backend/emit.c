// SPDX-License-Identifier: MIT
/*
 * From tiles to tasks: for each tile, load what has changed, compute, and store.
 *
 * An operand that moves more than once takes two or more slots in turn, and the
 * workspaces of the nodes follow each other around SRAM. So a load seldom
 * overwrites what the tasks just before it use, and the schedule can overlap them.
 */
#include "schedule.h"

#define DMA_DIMS 3

/**
 * struct stream - The tiles of one operand of the current node.
 * @slots: Where the first of their slots is in SRAM.
 * @moves: How many have been there.
 * @held: The tile that the latest was for.
 * @range: The SRAM that the latest takes up.
 */
struct stream {
	uint32_t slots;
	uint32_t moves;
	struct npu_tile held;
	struct npu_range range;
};

struct emitter {
	const struct npu_plan *plan;
	struct npu_schedule *schedule;
	uint32_t budget;
	uint32_t workspace_end;
	const struct npu_node *node;
	struct stream streams[NPU_MAX_OPERANDS];
	struct npu_box boxes[NPU_MAX_OPERANDS];
	uint32_t acc;
};

/* A box in DRAM that is dense in SRAM. Dimension 0 is the contiguous run. */
struct block {
	uint32_t dram;
	uint32_t sram;
	uint32_t bytes;
	uint32_t rank;
	uint32_t count[NPU_MAX_AXES + 1];
	uint32_t stride[NPU_MAX_AXES + 1];
};

static void job_add_op(struct npu_job *job, int32_t op, uint64_t weight)
{
	if (op == NPU_NO_OP)
		return;
	job->ops[job->nr_ops] = op;
	job->weights[job->nr_ops++] = weight;
}

/* Time the job's task, and charge it to @op. */
static int job_price(const struct emitter *e, struct npu_job *job, int32_t op,
		     struct npu_task_cost *cost)
{
	if (npu_task_cost(&job->task, &e->plan->model->target, cost))
		return npu_fail(-EINVAL, "internal error: the compiler made a bad %s task",
				npu_opcode_name(job->task.opcode));
	job->cycles = cost->cycles;
	job_add_op(job, op, cost->cycles);
	return 0;
}

static int emit_dma(struct emitter *e, const struct npu_operand *operand, struct npu_job *job,
		    uint32_t bytes)
{
	const struct npu_dma *dma = &job->task.dma;
	struct npu_range sram = { dma->sram, dma->sram + bytes }, dram;
	bool load = job->task.opcode == NPU_OPCODE_LOAD;
	enum npu_queue queue = NPU_QUEUE_STORES;
	struct npu_footprint footprint = { 0 };
	struct npu_task_cost cost;
	int err = job_price(e, job, operand->op, &cost);

	if (err)
		return err;
	dram.start = npu_slot_base(dma->slot) + dma->offset;
	dram.end = npu_slot_base(dma->slot) + npu_dma_slot_end(&job->task);
	footprint.reads[0] = load ? dram : sram;
	footprint.writes[0] = load ? sram : dram;
	if (load)
		queue = dma->slot == NPU_SLOT_WEIGHTS ? NPU_QUEUE_CONSTANTS : NPU_QUEUE_LOADS;
	return npu_schedule_add(e->schedule, job, queue, &footprint);
}

/* One task moves the inner dimensions of @block; each position of any others takes another. */
static int emit_block(struct emitter *e, const struct npu_operand *operand,
		      const struct block *block, enum npu_opcode opcode)
{
	const struct npu_buffer *buffer = &e->plan->buffers[operand->buffer];
	uint32_t inner = MIN(block->rank, DMA_DIMS + 1), bytes = block->count[0];
	struct npu_task task;
	int err = 0;

	npu_task_init_dma(&task, opcode, buffer->slot, block->dram, block->sram, bytes);
	task.flags = buffer->flip ? NPU_TASK_FLIP : 0;
	for (uint32_t i = 1; i < inner; bytes *= block->count[i++]) {
		task.dma.count[DMA_DIMS - i] = block->count[i];
		task.dma.dram_stride[DMA_DIMS - i] = block->stride[i];
		task.dma.sram_stride[DMA_DIMS - i] = bytes;
	}

	for (uint32_t done = 0; !err && done < block->bytes; done += bytes) {
		struct npu_job job = { .task = task };
		uint32_t piece = done / bytes;

		job.task.dma.sram += done;
		for (uint32_t i = inner; i < block->rank; piece /= block->count[i++])
			job.task.dma.offset += piece % block->count[i] * block->stride[i];
		err = emit_dma(e, operand, &job, bytes);
	}
	return err;
}

/* The offset of the first position of @box in the buffer's slot, or in SRAM if it is resident. */
static uint32_t box_origin(const struct emitter *e, const struct npu_operand *operand,
			   const struct npu_box *box)
{
	uint32_t origin = e->plan->buffers[operand->buffer].offset + operand->offset;

	for (uint32_t i = 0; i < operand->rank; i++)
		origin += box->start[i] * (uint32_t)operand->axes[i].stride;
	return origin;
}

/* Point @box at its place in its buffer. */
static struct npu_range locate_in_place(const struct emitter *e, const struct npu_operand *operand,
					struct npu_box *box)
{
	struct npu_range range;

	box->addr = box_origin(e, operand, box);
	range = (struct npu_range){ box->addr, box->addr + 1ULL };
	for (uint32_t i = 0; i < operand->rank; i++) {
		int64_t reach = (box->size[i] - 1LL) * operand->axes[i].stride;

		if (!box->size[i])
			return (struct npu_range){ 0 };
		box->stride[i] = operand->axes[i].stride;
		if (reach < 0)
			range.start += reach;
		else
			range.end += reach;
	}
	return range;
}

/* Lay @box out densely at @sram, with its bytes in the order that they have in DRAM. */
static struct block locate_block(const struct emitter *e, const struct npu_operand *operand,
				 const struct npu_tile *tile, struct npu_box *box, uint32_t sram)
{
	struct block b = { box_origin(e, operand, box), sram, 1, 1, { 1 }, { 1 } };

	box->addr = sram;
	if (operand->packed) {
		uint32_t offset;

		b.bytes = b.count[0] = npu_weights_span(e->node, tile, &offset);
		b.dram += offset;
	}
	for (uint32_t i = 0; i < operand->rank; i++) {
		uint32_t axis = operand->order[i], size = box->size[axis];
		uint32_t stride = abs(operand->axes[axis].stride);

		box->stride[axis] = stride ? (int32_t)b.bytes : 0;
		if (operand->axes[axis].stride < 0) {
			b.dram -= (size - 1) * stride;
			box->addr += (size - 1) * b.bytes;
			box->stride[axis] = -box->stride[axis];
		}
		b.bytes *= size;
		if (stride == (uint64_t)b.count[b.rank - 1] * b.stride[b.rank - 1]) {
			b.count[b.rank - 1] *= size;
		} else if (size > 1) {
			b.count[b.rank] = size;
			b.stride[b.rank++] = stride;
		}
	}
	return b;
}

/* Give operand @index its box for @tile. Returns what must move; nothing if it is resident. */
static struct block locate(struct emitter *e, uint32_t index, const struct npu_tile *tile)
{
	const struct npu_operand *operand = &e->node->operands[index];
	struct stream *stream = &e->streams[index];
	struct npu_box *box = &e->boxes[index];
	struct block block = { 0 };

	npu_tile_box(operand, tile, box);
	if (npu_operand_stays(e->plan, operand)) {
		uint64_t base = npu_slot_base(e->plan->buffers[operand->buffer].slot);

		stream->range = locate_in_place(e, operand, box);
		stream->range.start += operand->direct ? base : 0;
		stream->range.end += operand->direct ? base : 0;
	} else {
		const struct npu_tiling *tiling = &e->node->tiling;
		uint32_t slot = stream->moves % tiling->nr_slots[index];

		block = locate_block(e, operand, tile, box,
				     stream->slots + slot * tiling->slot_bytes[index]);
		stream->range = (struct npu_range){ block.sram, block.sram + block.bytes };
	}
	stream->moves++;
	stream->held = *tile;
	return block;
}

static bool is_held(const struct emitter *e, uint32_t index, const struct npu_tile *tile)
{
	const struct stream *stream = &e->streams[index];

	for (uint32_t i = 0; i < e->node->nr_loops; i++)
		if ((e->node->operands[index].loops >> i & 1) &&
		    stream->held.start[i] != tile->start[i])
			return false;
	return stream->moves;
}

/* The cycles that a pass of the vector engine over the box of operand @index would take. */
static uint64_t unfused_cycles(const struct emitter *e, uint32_t index)
{
	uint64_t elements = 1;

	for (uint32_t i = 0; i < e->node->operands[index].rank; i++)
		elements *= e->boxes[index].size[i];
	return npu_vector_cycles(&e->plan->model->target, elements);
}

static int emit_compute(struct emitter *e, const struct npu_tile *tile)
{
	static const enum npu_queue queues[NPU_NR_ENGINES] = {
		[NPU_ENGINE_DMA] = NPU_QUEUE_LOADS,
		[NPU_ENGINE_MAC] = NPU_QUEUE_MAC,
		[NPU_ENGINE_VECTOR] = NPU_QUEUE_VECTOR,
	};
	const struct npu_node *node = e->node;
	struct npu_footprint footprint = { 0 };
	struct npu_job job = { .task = node->task };
	struct npu_task_cost cost;
	int err;

	node->kernel->build(node, tile, e->boxes, e->acc, &job.task);
	if (job.task.opcode == NPU_OPCODE_GATHER)
		job.task.dma.slot = e->plan->buffers[node->operands[1].buffer].slot;
	err = job_price(e, &job, node->op, &cost);
	if (err)
		return err;
	job_add_op(&job, node->before, unfused_cycles(e, 1));
	if (tile->last) {
		job_add_op(&job, node->after, unfused_cycles(e, 0));
		footprint.writes[0] = e->streams[0].range;
	}
	if (node->tiling.acc_bytes)
		footprint.writes[1] = (struct npu_range){ e->acc, e->acc + node->tiling.acc_bytes };
	for (uint32_t i = 1; i < node->nr_operands; i++)
		footprint.reads[i - 1] = e->streams[i].range;
	return npu_schedule_add(e->schedule, &job, queues[cost.engine], &footprint);
}

static int emit_tile(struct emitter *e, const struct npu_tile *tile)
{
	const struct npu_operand *operands = e->node->operands;
	struct block block;
	int err;

	for (uint32_t i = 1; i < e->node->nr_operands; i++) {
		if (is_held(e, i, tile))
			continue;
		block = locate(e, i, tile);
		err = emit_block(e, &operands[i], &block, NPU_OPCODE_LOAD);
		if (err)
			return err;
	}
	if (!tile->last)
		return emit_compute(e, tile);

	block = locate(e, 0, tile);
	err = emit_compute(e, tile);
	return err ? err : emit_block(e, &operands[0], &block, NPU_OPCODE_STORE);
}

/* The first that has room: after the workspace before; clear of all resident buffers; the top. */
static uint32_t workspace_start(const struct emitter *e)
{
	uint32_t top = e->budget - e->node->tiling.bytes;
	uint32_t next = MAX(e->workspace_end, e->plan->resident_bytes);

	return next <= top ? next : MIN(e->plan->resident_bytes, top);
}

/* Constants come first and the output last, as the lowest addresses are free the soonest. */
static void lay_out_workspace(struct emitter *e)
{
	const struct npu_tiling *tiling = &e->node->tiling;
	uint32_t at = workspace_start(e);

	for (uint32_t i = e->node->nr_operands; i--;) {
		e->streams[i] = (struct stream){ .slots = at };
		at += tiling->nr_slots[i] * tiling->slot_bytes[i];
	}
	e->acc = at;
	if (tiling->bytes)
		e->workspace_end = at + tiling->acc_bytes;
}

int npu_emit(const struct npu_plan *plan, uint32_t budget, struct npu_schedule *schedule)
{
	struct emitter e = { .plan = plan, .schedule = schedule, .budget = budget };
	int err = 0;

	for (uint32_t i = 0; !err && i < plan->nr_nodes; i++) {
		struct npu_tile tile;

		e.node = &plan->nodes[i];
		lay_out_workspace(&e);
		npu_tile_first(e.node, &tile);
		do
			err = emit_tile(&e, &tile);
		while (!err && npu_tile_next(e.node, &tile));
	}
	return err;
}
