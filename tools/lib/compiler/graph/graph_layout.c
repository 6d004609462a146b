// SPDX-License-Identifier: MIT
/*
 * Checks of the operators that rearrange values.
 *
 * Converters also use these operators on small integer tensors, to work out a
 * shape at run time. Shapes are static here, so those uses fold to constants.
 */
#include <errno.h>
#include <sys/param.h>

#include "graph_check.h"
#include "util.h"

int npu_check_moved(struct npu_check *c, uint32_t rank, const int64_t *shape)
{
	uint32_t nr_data = c->op.type == NPU_OP_GATHER ? 1 : c->op.nr_inputs;
	bool folds = !npu_tensor_is_quantised(c->x);
	int err = npu_tensor_set_shape(&c->out, rank, shape);

	for (uint32_t i = 0; i < c->op.nr_inputs; i++) {
		const struct npu_tensor *in = &c->graph->tensors[c->inputs[i]];

		if (i < nr_data && in->type != c->out.type)
			return npu_fail(-EOPNOTSUPP, "its input is %s but its output is %s",
					npu_type_name(in->type), npu_type_name(c->out.type));
		folds &= in->data && in->elements <= NPU_MAX_FOLDED;
	}
	if (folds && c->out.elements <= NPU_MAX_FOLDED)
		c->op.placement = NPU_PLACE_FOLDED;
	return err;
}

static int set_view(struct npu_check *c, uint32_t rank, const int64_t *shape)
{
	int err = npu_check_moved(c, rank, shape);

	if (!err && c->out.elements != c->x->elements)
		return npu_fail(-EINVAL, "its input has %u elements but its output has %u",
				c->x->elements, c->out.elements);
	return err;
}

int npu_check_reshape(struct npu_check *c)
{
	int64_t shape[NPU_MAX_LIST];
	int64_t rest = c->x->elements;
	int rank = (int)c->out.rank;

	npu_tensor_get_shape(&c->out, shape);
	if (npu_check_input(c, 1))
		rank = npu_check_ints(c, 1, "shape", shape, 0, NPU_MAX_LIST);
	if (rank < 0)
		return rank;

	for (int i = 0; i < rank; i++)
		if (shape[i] > 0)
			rest /= shape[i];
	for (int i = 0; i < rank; i++) {
		if (shape[i] == -1) {
			shape[i] = rest;
			break;
		}
	}
	return set_view(c, rank, shape);
}

/* Make @shape the first input's, with a new axis of @size. Returns the axis. */
static int insert_axis(const struct npu_check *c, int64_t where, int64_t size, int64_t *shape)
{
	int axis = npu_check_axis(where, c->x->rank + 1);

	if (axis < 0)
		return axis;
	for (uint32_t i = 0; i < c->x->rank; i++)
		shape[i + (i >= (uint32_t)axis)] = c->x->shape[i];
	shape[axis] = size;
	return axis;
}

int npu_check_expand_dims(struct npu_check *c)
{
	int64_t axis, shape[NPU_MAX_RANK + 1];
	int err = npu_check_ints(c, 1, "axis", &axis, 1, 1);

	if (err >= 0)
		err = insert_axis(c, axis, 1, shape);
	return err < 0 ? err : set_view(c, c->x->rank + 1, shape);
}

int npu_check_squeeze(struct npu_check *c)
{
	uint32_t axes = c->desc.nr_squeeze_axes ? 0 : ~0U;
	int64_t shape[NPU_MAX_RANK];
	uint32_t rank = 0;

	if (c->desc.nr_squeeze_axes > NPU_MAX_RANK)
		return npu_fail(-EINVAL, "it drops %u axes", c->desc.nr_squeeze_axes);
	for (uint32_t i = 0; i < c->desc.nr_squeeze_axes; i++) {
		int axis = npu_check_axis(c->desc.squeeze_axes[i], c->x->rank);

		if (axis < 0)
			return axis;
		if (c->x->shape[axis] != 1)
			return npu_fail(-EINVAL, "it drops an axis of size %u", c->x->shape[axis]);
		axes |= 1U << axis;
	}

	for (uint32_t i = 0; i < c->x->rank; i++)
		if (c->x->shape[i] != 1 || !(axes & 1U << i))
			shape[rank++] = c->x->shape[i];
	return set_view(c, rank, shape);
}

static int check_pad_value(struct npu_check *c)
{
	const struct npu_tensor *value = npu_check_input(c, 2);

	if (!value)
		c->op.pad.value = c->out.zero_point;
	else if (value->type != c->out.type || value->elements != 1)
		return npu_fail(-EINVAL, "its value is not one %s", npu_type_name(c->out.type));
	else if (!value->data)
		return npu_fail(-EOPNOTSUPP, "its value is not constant");
	else
		c->op.pad.value = npu_tensor_int(value, 0);
	return 0;
}

/* Read input @i, the amounts before and after @count axes from @first on. */
static int read_paddings(struct npu_check *c, uint32_t i, uint32_t first, uint32_t count)
{
	int64_t paddings[NPU_MAX_RANK][2] = {};
	int err = npu_check_ints(c, i, "padding", (int64_t *)paddings, 2 * count, 2 * count);

	for (uint32_t k = 0; k < count && err >= 0; k++) {
		if (paddings[k][0] < 0 || paddings[k][1] < 0)
			return npu_fail(-EINVAL, "its padding is negative");
		c->op.pad.before[first + k] = paddings[k][0];
		c->op.pad.after[first + k] = paddings[k][1];
	}
	return MIN(err, 0);
}

int npu_check_pad(struct npu_check *c)
{
	struct npu_pad_params *pad = &c->op.pad;
	bool mirror = c->op.type == NPU_OP_MIRROR_PAD;
	int err = check_pad_value(c) ?: read_paddings(c, 1, 0, c->x->rank);
	int64_t shape[NPU_MAX_RANK];

	if (mirror)
		pad->value = !c->desc.symmetric;
	for (uint32_t i = 0; i < c->x->rank && !err; i++) {
		if (mirror && MAX(pad->before[i], pad->after[i]) + pad->value > c->x->shape[i])
			return npu_fail(-EINVAL, "it mirrors more than its input has");
		shape[i] = (int64_t)pad->before[i] + c->x->shape[i] + pad->after[i];
	}
	return err ?: npu_check_moved(c, c->x->rank, shape);
}

/* Check that all inputs have the first one's shape, but for @free_axis if that is not -1. */
static int check_joinable(struct npu_check *c, int free_axis)
{
	for (uint32_t k = 0; k < c->desc.nr_inputs; k++) {
		const struct npu_tensor *part = npu_check_input(c, k);
		int err = npu_check_rank(part, "input", c->x->rank);

		if (!err && part->type == NPU_TYPE_UINT8 && part->scale != c->out.scale)
			err = npu_check_operand(c, part);
		if (err)
			return err;
		for (uint32_t i = 0; i < part->rank; i++)
			if ((int)i != free_axis && part->shape[i] != c->x->shape[i])
				return npu_fail(-EINVAL, "its inputs differ in dimension %u", i);
	}
	c->op.nr_inputs = c->desc.nr_inputs;
	return 0;
}

int npu_check_concatenation(struct npu_check *c)
{
	int axis = npu_check_axis(c->desc.axis, c->x->rank);
	int err = axis < 0 ? axis : check_joinable(c, axis);
	int64_t shape[NPU_MAX_RANK];

	if (err)
		return err;
	if (c->desc.activation != NPU_ACTIVATION_NONE)
		return npu_fail(-EOPNOTSUPP, "it has a fused activation");

	npu_tensor_get_shape(c->x, shape);
	for (uint32_t k = 1; k < c->desc.nr_inputs; k++)
		shape[axis] += npu_check_input(c, k)->shape[axis];
	c->op.axis = axis;
	return npu_check_moved(c, c->x->rank, shape);
}

int npu_check_pack(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK + 1];
	int axis = insert_axis(c, c->desc.axis, c->desc.nr_inputs, shape);
	int err = axis < 0 ? axis : check_joinable(c, -1);

	if (err)
		return err;
	c->op.axis = axis;
	return npu_check_moved(c, c->x->rank + 1, shape);
}

int npu_check_transpose(struct npu_check *c)
{
	int64_t perm[NPU_MAX_RANK] = {}, shape[NPU_MAX_RANK];
	uint32_t rank = c->x->rank, seen = 0;
	int err;

	err = npu_check_ints(c, 1, "permutation", perm, rank, rank);
	if (err < 0)
		return err;

	for (uint32_t i = 0; i < rank; i++) {
		int axis = npu_check_axis(perm[i], rank);

		if (axis < 0)
			return axis;
		if (seen & 1U << axis)
			return npu_fail(-EINVAL, "its permutation has axis %d twice", axis);
		seen |= 1U << axis;
		c->op.perm[i] = axis;
		shape[i] = c->x->shape[axis];
	}
	return npu_check_moved(c, rank, shape);
}

int npu_check_tile(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK] = {};
	int rank = npu_check_ints(c, 1, "list of multiples", shape, c->x->rank, c->x->rank);

	for (int i = 0; i < rank; i++)
		shape[i] *= c->x->shape[i];
	return rank < 0 ? rank : npu_check_moved(c, rank, shape);
}

/* FILL is this too, with its inputs the other way round. */
int npu_check_broadcast_to(struct npu_check *c)
{
	int64_t shape[NPU_MAX_LIST];
	int rank = npu_check_ints(c, c->op.type != NPU_OP_FILL, "shape", shape, c->x->rank,
				  NPU_MAX_LIST);

	if (rank < 0)
		return rank;
	for (uint32_t i = 0; i < c->x->rank; i++)
		if (c->x->shape[i] != 1 && c->x->shape[i] != shape[rank - c->x->rank + i])
			return npu_fail(-EINVAL, "a dimension of %u does not broadcast",
					c->x->shape[i]);
	return npu_check_moved(c, rank, shape);
}

/* Multiply a dimension by @factor if it @grows, else divide it. */
static int regroup(int64_t *size, int64_t factor, bool grows)
{
	if (factor < 1 || factor > NPU_MAX_TENSOR_BYTES || (!grows && *size % factor))
		return npu_fail(-EINVAL, "its blocks do not fit its input");
	*size = grows ? *size * factor : *size / factor;
	return 0;
}

int npu_check_depth_blocks(struct npu_check *c)
{
	bool to_space = c->op.type == NPU_OP_DEPTH_TO_SPACE;
	int64_t shape[NPU_MAX_RANK], block = c->desc.block_size;
	int err = npu_check_rank(c->x, "input", 4);

	npu_tensor_get_shape(c->x, shape);
	c->op.block_size = block;
	err = err ?: regroup(&shape[1], block, to_space) ?: regroup(&shape[2], block, to_space);
	err = err ?: regroup(&shape[3], block * block, !to_space);
	return err ?: npu_check_moved(c, 4, shape);
}

int npu_check_batch_blocks(struct npu_check *c)
{
	bool to_space = c->op.type == NPU_OP_BATCH_TO_SPACE_ND;
	int64_t shape[NPU_MAX_RANK], block[2] = { 1, 1 };
	uint32_t rank = c->x->rank == 3 ? 3 : 4;
	struct npu_pad_params *pad = &c->op.pad;
	int err = npu_check_rank(c->x, "input", rank) ?: read_paddings(c, 2, 1, rank - 2);

	err = err ?: MIN(npu_check_ints(c, 1, "block", block, rank - 2, rank - 2), 0);
	npu_tensor_get_shape(c->x, shape);
	for (uint32_t i = 1; i < rank - 1 && !err; i++) {
		int64_t border = (int64_t)pad->before[i] + pad->after[i];

		shape[i] += to_space ? 0 : border;
		err = regroup(&shape[i], block[i - 1], to_space);
		shape[i] -= to_space ? border : 0;
	}
	if (!err && block[0] * block[1] > NPU_MAX_WINDOW)
		return npu_fail(-E2BIG, "its block is above the limit of %d", NPU_MAX_WINDOW);
	pad->block[0] = block[0];
	pad->block[1] = block[1];
	pad->value = c->out.zero_point;
	err = err ?: regroup(&shape[0], block[0] * block[1], !to_space);
	return err ?: npu_check_moved(c, rank, shape);
}
