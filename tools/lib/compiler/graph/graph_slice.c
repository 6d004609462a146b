// SPDX-License-Identifier: MIT
/* Checks of the operators that take parts of a tensor. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "graph_check.h"
#include "util.h"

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
	if (count < 1 && (c->desc.shrink_axis_mask & bit))
		return npu_fail(-EINVAL, "it takes an element outside its input");
	count = MAX(count, 0);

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

int npu_check_strided_slice(struct npu_check *c)
{
	struct slicer s = {};
	int err;

	err = npu_check_ints(c, 1, "begin", s.begin, 0, MAX_SLICE_TERMS);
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

	return npu_check_moved(c, s.rank, s.shape);
}

static void take_all(struct npu_check *c)
{
	for (uint32_t i = 0; i < c->x->rank; i++) {
		c->op.slice.step[i] = 1;
		c->op.slice.count[i] = c->x->shape[i];
	}
}

int npu_check_slice(struct npu_check *c)
{
	int64_t begin[NPU_MAX_RANK] = {}, size[NPU_MAX_RANK] = {};
	uint32_t rank = c->x->rank;
	int err = npu_check_ints(c, 1, "begin", begin, rank, rank);

	if (err >= 0)
		err = npu_check_ints(c, 2, "size", size, rank, rank);
	if (err < 0)
		return err;
	take_all(c);
	for (uint32_t i = 0; i < rank; i++) {
		if (size[i] == -1)
			size[i] = c->x->shape[i] - begin[i];
		if (begin[i] < 0 || size[i] < 0 || begin[i] + size[i] > c->x->shape[i])
			return npu_fail(-EINVAL, "it reaches outside axis %u of its input", i);
		c->op.slice.start[i] = begin[i];
		c->op.slice.count[i] = size[i];
	}
	return npu_check_moved(c, rank, size);
}

int npu_check_reverse(struct npu_check *c)
{
	int64_t axes[NPU_MAX_RANK], shape[NPU_MAX_RANK];
	int count = npu_check_ints(c, 1, "axis", axes, 0, NPU_MAX_RANK);

	take_all(c);
	for (int i = 0; i < count; i++) {
		int axis = npu_check_axis(axes[i], c->x->rank);

		if (axis < 0)
			return axis;
		c->op.slice.start[axis] = c->x->shape[axis] - 1;
		c->op.slice.step[axis] = -1;
	}
	npu_tensor_get_shape(c->x, shape);
	return count < 0 ? count : npu_check_moved(c, c->x->rank, shape);
}

static int check_indices(const struct npu_tensor *indices, uint32_t limit)
{
	int err = npu_check_type(indices, "index",
				 NPU_TYPES(INT16) | NPU_TYPES(INT32) | NPU_TYPES(INT64));

	for (uint32_t i = 0; !err && indices->data && i < indices->elements; i++)
		if (npu_tensor_int(indices, i) < 0 || npu_tensor_int(indices, i) >= limit)
			return npu_fail(-EINVAL, "it takes index %" PRId64 " of %u",
					npu_tensor_int(indices, i), limit);
	return err;
}

int npu_check_gather(struct npu_check *c)
{
	const struct npu_tensor *x = c->x, *indices = npu_check_input(c, 1);
	int64_t shared = c->desc.batch_dims + (c->desc.batch_dims < 0 ? (int64_t)indices->rank : 0);
	int axis = npu_check_axis(c->desc.axis, x->rank);
	int err = axis < 0 ? axis : check_indices(indices, x->shape[axis]);
	int64_t shape[2 * NPU_MAX_RANK];
	uint32_t rank = 0;

	if (err)
		return err;
	if (shared < 0 || shared > axis || shared > indices->rank ||
	    memcmp(x->shape, indices->shape, shared * sizeof(*x->shape)) != 0)
		return npu_fail(-EINVAL, "its inputs do not share %d batch axes",
				c->desc.batch_dims);
	for (uint32_t i = 0; i < x->rank; i++) {
		for (uint32_t k = shared; i == axis && k < indices->rank; k++)
			shape[rank++] = indices->shape[k];
		if (i != axis)
			shape[rank++] = x->shape[i];
	}

	if (indices->data && indices->elements == 1) {
		take_all(c);
		c->op.slice.start[axis] = npu_tensor_int(indices, 0);
		c->op.slice.count[axis] = 1;
	} else {
		c->op.nr_inputs = 2;
		c->op.gather = (struct npu_gather_params){
			.batches = npu_tensor_span(x, 0, shared),
			.outer = npu_tensor_span(x, shared, axis),
			.limit = x->shape[axis],
			.inner = npu_tensor_span(x, axis + 1, x->rank),
			.count = npu_tensor_span(indices, shared, indices->rank),
		};
	}
	return npu_check_moved(c, rank, shape);
}

/* SPLIT_V lists the sizes, of which one may be -1 for the rest. The others split evenly. */
static int split_sizes(struct npu_check *c, int64_t size)
{
	uint32_t count = c->op.nr_outputs, open = count;
	int64_t sizes[NPU_MAX_OP_INPUTS], rest = size;
	int err = 0;

	for (uint32_t k = 0; k < count; k++)
		sizes[k] = c->op.type == NPU_OP_UNPACK ? 1 : size / count;
	if (c->op.type == NPU_OP_SPLIT_V)
		err = npu_check_ints(c, 1, "list of sizes", sizes, count, count);
	for (uint32_t k = 0; k < count && err >= 0; k++) {
		if (sizes[k] == -1 && open == count)
			open = k;
		else if (sizes[k] < 0)
			return npu_fail(-EINVAL, "it has a part of size %" PRId64, sizes[k]);
		else
			rest -= sizes[k];
		c->sizes[k] = sizes[k];
	}
	if (err >= 0 && (open < count ? rest < 0 : rest != 0))
		return npu_fail(-EINVAL, "its %u parts do not make up %" PRId64, count, size);
	if (open < count)
		c->sizes[open] = rest;
	return MIN(err, 0);
}

int npu_check_split(struct npu_check *c)
{
	int64_t given = c->desc.axis, shape[NPU_MAX_RANK];
	int axis = 0, err;

	if (c->op.type != NPU_OP_UNPACK)
		axis = npu_check_ints(c, c->op.type == NPU_OP_SPLIT ? 0 : 2, "axis", &given, 1, 1);
	if (axis >= 0)
		axis = npu_check_axis(given, c->x->rank);
	if (axis < 0)
		return axis;

	c->op.axis = axis;
	npu_tensor_get_shape(c->x, shape);
	err = split_sizes(c, shape[axis]) ?: npu_check_moved(c, c->x->rank, shape);
	for (uint32_t k = 0; !err && k < c->op.nr_outputs; k++)
		err = npu_check_type(&c->graph->tensors[c->desc.outputs[k]], "output",
				     1U << c->x->type);
	return err;
}

void npu_check_shape_output(const struct npu_check *c, uint32_t k, struct npu_tensor *tensor)
{
	bool splits = c->desc.outputs != &c->desc.output;
	int64_t shape[NPU_MAX_RANK];
	uint32_t rank = 0;

	for (uint32_t i = 0; i < c->out.rank; i++) {
		if (!splits || i != c->op.axis)
			shape[rank++] = c->out.shape[i];
		else if (c->op.type != NPU_OP_UNPACK)
			shape[rank++] = c->sizes[k];
	}
	npu_tensor_set_shape(tensor, rank, shape);
}
