// SPDX-License-Identifier: MIT
/*
 * Checks of the operators that rearrange values.
 *
 * Converters also use these operators on small integer tensors, to work out a
 * shape at run time. Shapes are static here, so those uses fold to constants.
 */
#include <errno.h>
#include <inttypes.h>

#include "graph_check.h"
#include "util.h"

static bool folds(const struct npu_check *c)
{
	return c->op.placement == NPU_PLACE_FOLDED;
}

/* Accept a quantised operand for the device, or an integer constant to fold. */
static int check_data(struct npu_check *c, const struct npu_tensor *tensor)
{
	if (!npu_tensor_is_int(tensor))
		return npu_check_operand(c, tensor);

	if (!tensor->data || tensor->type != c->out.type)
		return npu_fail(-EOPNOTSUPP, "it works on %s values that are not constant",
				npu_type_name(tensor->type));
	c->op.placement = NPU_PLACE_FOLDED;
	return 0;
}

static int set_shape(struct npu_check *c, uint32_t rank, const int64_t *shape)
{
	int err = npu_tensor_set_shape(&c->out, rank, shape);

	if (!err && folds(c) && c->out.elements > NPU_MAX_FOLDED)
		return npu_fail(-EOPNOTSUPP, "it works on more than %d integers", NPU_MAX_FOLDED);
	return err;
}

static int set_view(struct npu_check *c, uint32_t rank, const int64_t *shape)
{
	int err = check_data(c, c->x) ?: set_shape(c, rank, shape);

	if (err)
		return err;
	if (c->out.elements != c->x->elements)
		return npu_fail(-EINVAL, "its input has %u elements but its output has %u",
				c->x->elements, c->out.elements);
	for (uint32_t i = 0; folds(c) && i < c->out.elements; i++)
		c->values[i] = npu_tensor_int(c->x, i);
	return 0;
}

int npu_check_reshape(struct npu_check *c)
{
	int64_t shape[NPU_MAX_FOLDED];
	int64_t rest = c->x->elements;
	int rank = (int)c->out.rank;

	npu_tensor_get_shape(&c->out, shape);
	if (npu_check_input(c, 1))
		rank = npu_check_ints(c, 1, "shape", shape, 0, NPU_MAX_FOLDED);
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
	else if (value->type == NPU_TYPE_INT8)
		c->op.pad.value = (int32_t)*(const int8_t *)value->data;
	else
		c->op.pad.value = *(const uint8_t *)value->data;
	return 0;
}

int npu_check_pad(struct npu_check *c)
{
	int64_t paddings[NPU_MAX_RANK][2] = {}, shape[NPU_MAX_RANK];
	uint32_t rank = c->x->rank;
	int err;

	err = npu_check_operand(c, c->x) ?: check_pad_value(c);
	if (!err)
		err = npu_check_ints(c, 1, "padding", (int64_t *)paddings, 2 * rank, 2 * rank);
	if (err < 0)
		return err;

	for (uint32_t i = 0; i < rank; i++) {
		if (paddings[i][0] < 0 || paddings[i][1] < 0)
			return npu_fail(-EINVAL, "its padding is negative");
		c->op.pad.before[i] = paddings[i][0];
		c->op.pad.after[i] = paddings[i][1];
		shape[i] = paddings[i][0] + c->x->shape[i] + paddings[i][1];
	}
	return set_shape(c, rank, shape);
}

/* Check that all inputs have the first one's shape, but for @free_axis if that is not -1. */
static int check_joinable(struct npu_check *c, int free_axis)
{
	for (uint32_t k = 0; k < c->desc.nr_inputs; k++) {
		const struct npu_tensor *part = npu_check_input(c, k);
		int err = check_data(c, part) ?: npu_check_rank(part, "input", c->x->rank);

		if (err)
			return err;
		for (uint32_t i = 0; i < part->rank; i++)
			if ((int)i != free_axis && part->shape[i] != c->x->shape[i])
				return npu_fail(-EINVAL, "its inputs differ in dimension %u", i);
	}
	c->op.nr_inputs = c->desc.nr_inputs;
	return 0;
}

static void fold_join(struct npu_check *c)
{
	uint32_t rows = 1, n = 0;

	for (uint32_t i = 0; i < c->op.axis; i++)
		rows *= c->out.shape[i];
	for (uint32_t row = 0; row < rows && n < c->out.elements; row++) {
		for (uint32_t k = 0; k < c->desc.nr_inputs; k++) {
			const struct npu_tensor *part = npu_check_input(c, k);
			size_t length = part->elements / rows;

			for (size_t i = 0; i < length; i++)
				c->values[n++] = npu_tensor_int(part, row * length + i);
		}
	}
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
	err = set_shape(c, c->x->rank, shape);
	if (!err && folds(c))
		fold_join(c);
	return err;
}

int npu_check_pack(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK + 1];
	int axis = insert_axis(c, c->desc.axis, c->desc.nr_inputs, shape);
	int err = axis < 0 ? axis : check_joinable(c, -1);

	if (err)
		return err;
	if (!folds(c))
		return npu_fail(-EOPNOTSUPP, "it packs data, not the dimensions of a shape");

	c->op.axis = axis;
	err = set_shape(c, c->x->rank + 1, shape);
	if (!err)
		fold_join(c);
	return err;
}

int npu_check_shape(struct npu_check *c)
{
	int64_t rank = c->x->rank;

	if (!npu_tensor_is_int(&c->out))
		return npu_fail(-EINVAL, "its output is %s, not int32 or int64",
				npu_type_name(c->out.type));
	c->op.placement = NPU_PLACE_FOLDED;
	npu_tensor_get_shape(c->x, c->values);
	return set_shape(c, 1, &rank);
}

int npu_check_transpose(struct npu_check *c)
{
	int64_t perm[NPU_MAX_RANK] = {}, shape[NPU_MAX_RANK];
	uint32_t rank = c->x->rank, seen = 0;
	int err;

	err = npu_check_operand(c, c->x) ?: npu_check_ints(c, 1, "permutation", perm, rank, rank);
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
	return set_shape(c, rank, shape);
}

/* A slice may name every axis of its input, as many new ones, and an ellipsis. */
#define MAX_SLICE_TERMS (2 * NPU_MAX_RANK + 1)

/* A slice as it is resolved: terms are taken from the front, and add to the output's shape. */
struct slicer {
	int64_t begin[MAX_SLICE_TERMS];
	int64_t end[MAX_SLICE_TERMS];
	int64_t stride[MAX_SLICE_TERMS];
	uint32_t nr_terms;
	uint32_t axis;
	int64_t shape[MAX_SLICE_TERMS + NPU_MAX_RANK];
	uint32_t rank;
};

/* Count a negative index from the end, and keep it within one step of the axis. */
static int64_t slice_bound(int64_t index, int64_t size, bool forward)
{
	int64_t lowest = forward ? 0 : -1;

	if (index < 0)
		index += size;
	return index < lowest ? lowest : index > lowest + size ? lowest + size : index;
}

static int slice_axis(struct npu_check *c, struct slicer *s, uint32_t term)
{
	int64_t size = c->x->shape[s->axis], step = s->stride[term];
	uint32_t bit = 1U << term;
	bool forward = step > 0;
	int64_t start, stop, count;

	if (!step)
		return npu_fail(-EINVAL, "it has a stride of 0");

	if (c->desc.begin_mask & bit)
		start = forward ? 0 : size - 1;
	else
		start = slice_bound(s->begin[term], size, forward);

	if (c->desc.shrink_axis_mask & bit)
		stop = start < size ? start + 1 : start;
	else if (c->desc.end_mask & bit)
		stop = forward ? size : -1;
	else
		stop = slice_bound(s->end[term] + (c->desc.end_is_offset ? start : 0), size,
				   forward);

	count = (stop - start + step + (forward ? -1 : 1)) / step;
	if (count < 1)
		return npu_fail(-EOPNOTSUPP, "its output is empty");

	c->op.slice.start[s->axis] = start;
	c->op.slice.step[s->axis] = count > 1 ? (int32_t)step : 1;
	c->op.slice.count[s->axis++] = count;
	if (!(c->desc.shrink_axis_mask & bit))
		s->shape[s->rank++] = count;
	return 0;
}

/* Take whole axes, until only @left are left. */
static void slice_skip(struct npu_check *c, struct slicer *s, uint32_t left)
{
	for (; s->axis + left < c->x->rank; s->axis++) {
		c->op.slice.step[s->axis] = 1;
		c->op.slice.count[s->axis] = c->x->shape[s->axis];
		s->shape[s->rank++] = c->x->shape[s->axis];
	}
}

static int slice_term(struct npu_check *c, struct slicer *s, uint32_t term)
{
	uint32_t bit = 1U << term;

	if (c->desc.ellipsis_mask & bit) {
		uint32_t later = (1U << s->nr_terms) - 2 * bit;

		if (c->desc.ellipsis_mask & later)
			return npu_fail(-EINVAL, "it has two ellipses");
		slice_skip(c, s, __builtin_popcount(later & ~c->desc.new_axis_mask));
		return 0;
	}
	if (c->desc.new_axis_mask & bit) {
		s->shape[s->rank++] = 1;
		return 0;
	}
	if (s->axis == c->x->rank)
		return npu_fail(-EINVAL, "it slices more axes than its input has");
	return slice_axis(c, s, term);
}

static void fold_slice(struct npu_check *c)
{
	const struct npu_slice_params *slice = &c->op.slice;

	for (uint32_t n = 0; n < c->out.elements; n++) {
		int64_t rest = n, pitch = 1, at = 0;

		for (uint32_t i = c->x->rank; i--;) {
			at += (slice->start[i] + rest % slice->count[i] * slice->step[i]) * pitch;
			rest /= slice->count[i];
			pitch *= c->x->shape[i];
		}
		c->values[n] = npu_tensor_int(c->x, at);
	}
}

int npu_check_slice(struct npu_check *c)
{
	struct slicer s = {};
	int err;

	err = check_data(c, c->x) ?: npu_check_ints(c, 1, "begin", s.begin, 0, MAX_SLICE_TERMS);
	if (err < 0)
		return err;
	s.nr_terms = err;
	err = npu_check_ints(c, 2, "end", s.end, s.nr_terms, s.nr_terms);
	if (err >= 0)
		err = npu_check_ints(c, 3, "stride", s.stride, s.nr_terms, s.nr_terms);

	for (uint32_t term = 0; err >= 0 && term < s.nr_terms; term++)
		err = slice_term(c, &s, term);
	if (err < 0)
		return err;
	slice_skip(c, &s, 0);

	err = set_shape(c, s.rank, s.shape);
	if (!err && folds(c))
		fold_slice(c);
	return err;
}
