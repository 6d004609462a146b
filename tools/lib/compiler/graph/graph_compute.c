// SPDX-License-Identifier: MIT
/* Checks of the operators that compute on elements, rows and axes. */
#include <errno.h>
#include <math.h>

#include "graph_check.h"
#include "model.h"
#include "util.h"

/* The quantised types in which the reference computes @type. */
static uint32_t quantised_types(enum npu_op_type type)
{
	switch (type) {
	case NPU_OP_HARD_SWISH:
	case NPU_OP_PRELU:
	case NPU_OP_LOG_SOFTMAX:
	case NPU_OP_L2_NORMALIZATION:
	case NPU_OP_RESIZE_BILINEAR:
	case NPU_OP_GELU:
	case NPU_OP_RELU_N1_TO_1:
	case NPU_OP_RELU_0_TO_1:
		return NPU_TYPES_8_BIT;
	case NPU_OP_ABS:
	case NPU_OP_RSQRT:
	case NPU_OP_EXP:
		return NPU_TYPES_SIGNED;
	case NPU_OP_SQUARED_DIFFERENCE:
	case NPU_OP_ELU:
		return NPU_TYPES(INT8);
	case NPU_OP_NEG ... NPU_OP_RANGE:
		return 0;
	default:
		return NPU_TYPES_QUANTISED;
	}
}

static int check_input(const struct npu_check *c, const struct npu_tensor *tensor)
{
	return npu_check_operand(c, tensor) ?:
		       npu_check_type(tensor, "input", quantised_types(c->op.type));
}

/* With the output's shape set, choose between the device, a formula and a constant. */
static int check_elementwise(struct npu_check *c)
{
	const struct npu_tensor *y = npu_check_input(c, c->op.nr_inputs - 1);

	if (npu_tensor_is_quantised(c->x))
		return check_input(c, c->x) ?: check_input(c, y);
	if (c->op.type != NPU_OP_PRELU && c->x->data && y->data)
		return npu_check_folded(c);
	return npu_check_formula(c);
}

int npu_check_binary(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK];
	int rank = npu_check_broadcast(c, 0, shape);

	c->op.broadcast.shifts_only = c->desc.shifts_only;
	if (rank < 0)
		return rank;
	return npu_tensor_set_shape(&c->out, rank, shape) ?: check_elementwise(c);
}

/* The output of some operators has one quantisation, which follows from its type. */
static int check_fixed_output(const struct npu_check *c, float steps, int32_t zero_point)
{
	if (c->out.type == NPU_TYPE_UINT8)
		zero_point += 128;
	if (c->out.zero_point != zero_point || fabsf(c->out.scale * steps - 1) > 0.001F)
		return npu_fail(-EOPNOTSUPP,
				"its output needs a scale of 1/%g and a zero point of %d", steps,
				zero_point);
	return 0;
}

int npu_check_unary(struct npu_check *c)
{
	bool curve = c->op.type == NPU_OP_LOGISTIC || c->op.type == NPU_OP_TANH;
	int err;

	if (c->op.type == NPU_OP_LEAKY_RELU && !isfinite(c->desc.alpha))
		return npu_fail(-EINVAL, "its alpha is %g", c->desc.alpha);
	c->op.alpha = c->op.type == NPU_OP_GELU ? (float)c->desc.approximate : c->desc.alpha;
	err = npu_check_keep_shape(c) ?: check_elementwise(c);
	if (!err && curve && c->x->type == NPU_TYPE_INT16)
		return check_fixed_output(c, 32768, 0);
	return err;
}

static int check_softmax(struct npu_check *c)
{
	c->op.beta = c->op.type == NPU_OP_SOFTMAX ? c->desc.beta : 1;
	if (!isfinite(c->op.beta) || (double)c->op.beta * c->x->scale <= 0x1p-26)
		return npu_fail(-EOPNOTSUPP, "its beta of %g is out of range", c->op.beta);
	if (c->op.type == NPU_OP_LOG_SOFTMAX)
		return check_fixed_output(c, 16, INT8_MAX);
	if (c->x->type == NPU_TYPE_INT16)
		return check_fixed_output(c, 32768, 0);
	if (c->out.type == NPU_TYPE_INT16)
		return check_fixed_output(c, 65536, INT16_MIN);
	return check_fixed_output(c, 256, INT8_MIN);
}

/* The operators that normalise each row. */
int npu_check_rows(struct npu_check *c)
{
	bool widens = c->op.type == NPU_OP_SOFTMAX && c->out.type == NPU_TYPE_INT16;
	int err = widens ? npu_check_quantised(c->x, "input") : check_input(c, c->x);

	err = err ?: npu_check_quantised(&c->out, "output") ?: npu_check_keep_shape(c);
	if (err)
		return err;
	if (!c->x->rank)
		return npu_fail(-EINVAL, "its input is a scalar");
	if (c->op.type != NPU_OP_L2_NORMALIZATION)
		return check_softmax(c);
	if (c->desc.activation != NPU_ACTIVATION_NONE)
		return npu_fail(-EOPNOTSUPP, "it has a fused activation");
	return check_fixed_output(c, 128, 0);
}

/* QUANTIZE also takes and gives int32. */
static int check_scaled(const struct npu_tensor *tensor, const char *role)
{
	if (tensor->type != NPU_TYPE_INT32)
		return npu_check_quantised(tensor, role);
	return npu_quantisation_check(NPU_TYPE_INT16, tensor->scale, tensor->zero_point, role);
}

int npu_check_quantize(struct npu_check *c)
{
	int err;

	c->op.source = c->inputs[0];
	if (c->x->type != NPU_TYPE_FLOAT32)
		err = check_scaled(c->x, "input") ?: check_scaled(&c->out, "output");
	else
		err = npu_check_quantised(&c->out, "output");

	if (c->x->formula)
		c->inputs = &c->x->formula->origin;
	return err ?: npu_check_keep_shape(c);
}

int npu_check_dequantize(struct npu_check *c)
{
	if (c->out.type != NPU_TYPE_FLOAT32)
		return npu_fail(-EINVAL, "its output is %s, not float32",
				npu_type_name(c->out.type));
	c->op.placement = NPU_PLACE_FORMULA;
	c->formula = (struct npu_formula){ c->inputs[0], 1, { { NPU_OP_DEQUANTIZE } } };
	return npu_check_quantised(c->x, "input") ?: npu_check_keep_shape(c);
}

/* Read @min to @max axes, which may repeat, and give the output what is left of the input. */
static int reduce_shape(struct npu_check *c, uint32_t min, uint32_t max)
{
	struct npu_reduce_params *reduce = &c->op.reduce;
	int64_t axes[NPU_MAX_LIST], shape[NPU_MAX_RANK];
	int nr_axes = npu_check_ints(c, 1, "axis", axes, min, max);
	uint32_t rank = 0;

	if (nr_axes < 0)
		return nr_axes;
	for (int i = 0; i < nr_axes; i++) {
		int axis = npu_check_axis(axes[i], c->x->rank);

		if (axis < 0)
			return axis;
		reduce->axes |= 1U << axis;
	}

	for (uint32_t i = 0; i < c->x->rank; i++) {
		if (!(reduce->axes & 1U << i))
			shape[rank++] = c->x->shape[i];
		else if (reduce->keep_dims)
			shape[rank++] = 1;
	}
	return npu_tensor_set_shape(&c->out, rank, shape);
}

int npu_check_reduce(struct npu_check *c)
{
	bool folds = c->x->data && npu_tensor_is_int(c->x) && c->op.type != NPU_OP_MEAN;
	int err;

	c->op.reduce.keep_dims = c->desc.keep_dims;
	err = (folds ? 0 : check_input(c, c->x)) ?: reduce_shape(c, 0, NPU_MAX_LIST);
	return !err && (folds || !c->x->elements) ? npu_check_folded(c) : err;
}

int npu_check_arg_max(struct npu_check *c)
{
	int err;

	if (!npu_tensor_is_int(&c->out))
		return npu_fail(-EINVAL, "its output is %s, not int32 or int64",
				npu_type_name(c->out.type));
	err = npu_check_quantised(c->x, "input") ?: npu_check_type(c->x, "input", NPU_TYPES_8_BIT);
	err = err ?: reduce_shape(c, 1, 1);
	if (!err && c->x->shape[__builtin_ctz(c->op.reduce.axes)] > NPU_ARGMAX_POSITIONS)
		return npu_fail(-E2BIG, "its axis is longer than the limit of %u",
				NPU_ARGMAX_POSITIONS);
	return err;
}

int npu_check_resize(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK];
	int err;

	npu_tensor_get_shape(c->x, shape);
	err = check_input(c, c->x) ?: npu_check_rank(c->x, "input", 4);
	err = err ?: npu_check_ints(c, 1, "size", shape + 1, 2, 2);
	if (err < 0)
		return err;
	if (c->op.type == NPU_OP_RESIZE_BILINEAR && c->desc.align_corners &&
	    c->desc.half_pixel_centers)
		return npu_fail(-EINVAL, "it has both align_corners and half_pixel_centers");

	for (int i = 1; i <= 2; i++)
		if (shape[i] > NPU_MAX_RESIZE || c->x->shape[i] > NPU_MAX_RESIZE)
			return npu_fail(-E2BIG, "a height or width is above the limit of %d",
					NPU_MAX_RESIZE);

	c->op.resize.align_corners = c->desc.align_corners;
	c->op.resize.half_pixel_centers = c->desc.half_pixel_centers;
	return npu_tensor_set_shape(&c->out, 4, shape);
}
