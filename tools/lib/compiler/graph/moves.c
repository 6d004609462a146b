// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "moves.h"

struct mover {
	const struct npu_graph *graph;
	const struct npu_op *op;
	const struct npu_tensor *in;
	const struct npu_tensor *out;
	npu_move_fn *fn;
	void *context;
};

static int emit(const struct mover *m, const struct npu_move *move)
{
	for (uint32_t i = 0; i < move->rank; i++)
		if (!move->shape[i])
			return 0;
	return m->fn(m->context, move);
}

static struct npu_walk dense(int32_t tensor, uint32_t rank, const uint32_t *shape)
{
	struct npu_walk walk = { .tensor = tensor };
	uint32_t stride = 1;

	for (uint32_t i = rank; i--; stride *= shape[i])
		walk.stride[i] = (int32_t)stride;
	return walk;
}

/* From one dense array of @shape to another. */
static struct npu_move copy(int32_t to, int32_t from, uint32_t rank, const uint32_t *shape)
{
	struct npu_move move = { rank, { 0 }, dense(to, rank, shape), dense(from, rank, shape) };

	memcpy(move.shape, shape, rank * sizeof(*shape));
	return move;
}

static struct npu_move permute(int32_t to, int32_t from, uint32_t rank, const uint32_t *shape,
			       const uint32_t *perm)
{
	struct npu_move move = { .rank = rank, .from.tensor = from };
	struct npu_walk source = dense(from, rank, shape);

	for (uint32_t i = 0; i < rank; i++) {
		move.shape[i] = shape[perm[i]];
		move.from.stride[i] = source.stride[perm[i]];
	}
	move.to = dense(to, rank, move.shape);
	return move;
}

/* Take every @step-th position of axis @i, from @start on. */
static void narrow(struct npu_walk *walk, uint32_t i, uint32_t start, int32_t step)
{
	walk->offset += start * (uint32_t)walk->stride[i];
	walk->stride[i] = (int32_t)((uint32_t)walk->stride[i] * (uint32_t)step);
}

static struct npu_move slice(const struct mover *m)
{
	const struct npu_slice_params *params = &m->op->slice;
	struct npu_move move = copy(m->op->output, NPU_NO_TENSOR, m->in->rank, params->count);

	move.from = dense(m->op->inputs[0], m->in->rank, m->in->shape);
	for (uint32_t i = 0; i < move.rank; i++)
		narrow(&move.from, i, params->start[i], params->step[i]);
	return move;
}

/* Each axis of the output is so many copies of the input's. */
static struct npu_move repeat(const struct mover *m)
{
	uint32_t rank = m->out->rank, added = rank - m->in->rank, shape[NPU_MOVE_DIMS] = { 0 };
	struct npu_walk from = dense(m->op->inputs[0], m->in->rank, m->in->shape);
	struct npu_move move;

	for (size_t i = 0; i < rank; i++) {
		shape[2 * i + 1] = i < added ? 1 : m->in->shape[i - added];
		shape[2 * i] = m->out->shape[i] / shape[2 * i + 1];
	}
	move = copy(m->op->output, from.tensor, 2 * rank, shape);
	for (size_t i = 0; i < rank; i++) {
		move.from.stride[2 * i] = 0;
		move.from.stride[2 * i + 1] = i < added ? 0 : from.stride[i - added];
	}
	return move;
}

/* Both ways, this swaps the columns with the rows of a block. */
static struct npu_move depth_blocks(const struct mover *m)
{
	static const uint32_t perm[] = { 0, 2, 1, 3 };
	bool to_space = m->op->type == NPU_OP_DEPTH_TO_SPACE;
	const uint32_t *deep = (to_space ? m->in : m->out)->shape, block = m->op->block_size;
	const uint32_t shape[] = { deep[0] * deep[1], to_space ? deep[2] : block,
				   to_space ? block : deep[2], deep[3] / block };

	return permute(m->op->output, m->op->inputs[0], 4, shape, perm);
}

/* Between a whole and its @count @parts, which lie side by side along the operator's axis. */
static int move_parts(const struct mover *m, int32_t whole, const int32_t *parts, uint32_t count,
		      bool joins)
{
	const struct npu_tensor *tensors = m->graph->tensors;
	uint32_t rows = npu_tensor_span(&tensors[whole], 0, m->op->axis), at = 0;
	int err = 0;

	for (uint32_t i = 0; !err && i < count && rows; i++) {
		const uint32_t shape[] = { rows, tensors[parts[i]].elements / rows };
		struct npu_move move = copy(parts[i], parts[i], 2, shape);

		*(joins ? &move.to : &move.from) = (struct npu_walk){
			whole, at, { (int32_t)(tensors[whole].elements / rows), 1 }
		};
		err = emit(m, &move);
		at += shape[1];
	}
	return err;
}

static int fill_border(const struct mover *m, struct npu_move move, uint32_t axis, uint32_t start,
		       uint32_t count)
{
	move.shape[axis] = count;
	narrow(&move.to, axis, start, 1);
	return emit(m, &move);
}

/* Peel the borders off the output axis by axis, and copy the input into what is left. */
static int pad(const struct mover *m)
{
	struct npu_move move = copy(m->op->output, NPU_NO_TENSOR, m->out->rank, m->out->shape);
	const struct npu_pad_params *params = &m->op->pad;
	int err = 0;

	for (uint32_t i = 0; !err && i < move.rank; i++) {
		err = fill_border(m, move, i, 0, params->before[i]) ?:
			      fill_border(m, move, i, params->before[i] + m->in->shape[i],
					  params->after[i]);
		move.shape[i] = m->in->shape[i];
		narrow(&move.to, i, params->before[i], 1);
	}
	move.from = dense(m->op->inputs[0], move.rank, m->in->shape);
	return err ?: emit(m, &move);
}

/* Along each axis the output has three parts, and the outer two read the input backwards. */
static int mirror_pad(const struct mover *m)
{
	const struct npu_pad_params *params = &m->op->pad;
	uint32_t rank = m->in->rank, regions = 1, skip = params->value;
	int err = 0;

	for (uint32_t i = 0; i < rank; i++)
		regions *= 3;
	for (uint32_t region = 0; !err && region < regions; region++) {
		struct npu_move move = copy(NPU_NO_TENSOR, m->op->inputs[0], rank, m->in->shape);

		move.to = dense(m->op->output, rank, m->out->shape);
		for (uint32_t i = 0, rest = region; i < rank; i++, rest /= 3) {
			uint32_t size = m->in->shape[i], before = params->before[i];
			const uint32_t counts[] = { before, size, params->after[i] };
			const uint32_t to[] = { 0, before, before + size };
			const uint32_t from[] = { before - 1 + skip, 0, size - 1 - skip };

			move.shape[i] = counts[rest % 3];
			narrow(&move.to, i, to[rest % 3], 1);
			narrow(&move.from, i, from[rest % 3], rest % 3 == 1 ? 1 : -1);
		}
		err = emit(m, &move);
	}
	return err;
}

/* Each position in a block has its own batches. Padding and crops lie outside the space. */
static int batch_blocks(const struct mover *m)
{
	bool to_space = m->op->type == NPU_OP_BATCH_TO_SPACE_ND;
	const struct npu_tensor *space = to_space ? m->out : m->in,
				*batch = to_space ? m->in : m->out;
	const struct npu_pad_params *params = &m->op->pad;
	struct npu_move move = copy(m->op->output, NPU_NO_TENSOR, 1, &m->out->elements);
	int err = !to_space && batch->elements > space->elements ? emit(m, &move) : 0;

	for (uint32_t k = 0; !err && k < params->block[0] * params->block[1]; k++) {
		struct npu_walk *spatial = to_space ? &move.to : &move.from;
		struct npu_walk *batched = to_space ? &move.from : &move.to;
		const uint32_t place[] = { k / params->block[1], k % params->block[1] };

		move = copy(m->op->output, m->op->inputs[0], space->rank, space->shape);
		*batched = dense(batched->tensor, batch->rank, batch->shape);
		narrow(batched, 0, k * space->shape[0], 1);
		for (uint32_t i = 1; i <= (space->rank == 3 ? 1 : 2); i++) {
			int64_t block = params->block[i - 1], shift = params->before[i];
			int64_t first = (shift - place[i - 1] + block - 1) / block;
			int64_t start = first * block + place[i - 1] - shift;

			move.shape[i] = howmany(space->shape[i] - start, block);
			narrow(batched, i, first, 1);
			narrow(spatial, i, start, (int32_t)block);
		}
		err = emit(m, &move);
	}
	return err;
}

int npu_op_moves(const struct npu_graph *graph, const struct npu_op *op, npu_move_fn *fn,
		 void *context)
{
	int32_t to = op->nr_outputs ? op->output : op->inputs[0];
	struct mover m = { graph, op,	  &graph->tensors[op->inputs[0]], &graph->tensors[to],
			   fn,	  context };
	struct npu_move move;

	switch (op->type) {
	case NPU_OP_CONCATENATION:
	case NPU_OP_PACK:
		return move_parts(&m, to, op->inputs, op->nr_inputs, true);
	case NPU_OP_SPLIT:
	case NPU_OP_SPLIT_V:
	case NPU_OP_UNPACK:
		return move_parts(&m, op->inputs[0], op->outputs, op->nr_outputs, false);
	case NPU_OP_PAD:
		return pad(&m);
	case NPU_OP_MIRROR_PAD:
		return mirror_pad(&m);
	case NPU_OP_SPACE_TO_BATCH_ND:
	case NPU_OP_BATCH_TO_SPACE_ND:
		return batch_blocks(&m);
	case NPU_OP_STRIDED_SLICE:
	case NPU_OP_SLICE:
	case NPU_OP_REVERSE_V2:
	case NPU_OP_GATHER:
		move = slice(&m);
		break;
	case NPU_OP_TRANSPOSE:
		move = permute(to, op->inputs[0], m.in->rank, m.in->shape, op->perm);
		break;
	case NPU_OP_TILE:
	case NPU_OP_BROADCAST_TO:
	case NPU_OP_FILL:
		move = repeat(&m);
		break;
	case NPU_OP_DEPTH_TO_SPACE:
	case NPU_OP_SPACE_TO_DEPTH:
		move = depth_blocks(&m);
		break;
	default:
		move = copy(to, op->inputs[op->nr_inputs - 1], 1, &m.out->elements);
		break;
	}
	return emit(&m, &move);
}
