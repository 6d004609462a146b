// SPDX-License-Identifier: MIT
/* Checks of the operators that do arithmetic. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "graph_check.h"
#include "npu_isa.h"
#include "util.h"

static int keep_shape(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK];

	npu_tensor_get_shape(c->x, shape);
	return npu_tensor_set_shape(&c->out, c->x->rank, shape);
}

static int check_image(const struct npu_check *c)
{
	int err = npu_check_operand(c, c->x);

	return err ?: npu_check_rank(c->x, "input", 4);
}

static int check_weight_scales(const struct npu_tensor *weights, uint32_t channel_axis)
{
	if (weights->type == NPU_TYPE_UINT8)
		return npu_check_quantised(weights, "filter");

	if (weights->zero_point)
		return npu_fail(-EOPNOTSUPP, "its int8 weights have a zero point of %d, not 0",
				weights->zero_point);
	if (!weights->nr_scales)
		return npu_fail(-EOPNOTSUPP, "its weights have no scale");
	if (weights->nr_scales > 1 && (weights->scale_axis != channel_axis ||
				       weights->nr_scales != weights->shape[channel_axis]))
		return npu_fail(-EINVAL, "its weights have %u scales on axis %u for %u channels",
				weights->nr_scales, weights->scale_axis,
				weights->shape[channel_axis]);

	/* A pruned channel may have a scale of 0. */
	for (uint32_t i = 0; i < weights->nr_scales; i++)
		if (!isfinite(weights->scales[i]) || weights->scales[i] < 0)
			return npu_fail(-EINVAL, "its weights have a scale of %g",
					weights->scales[i]);
	return 0;
}

static int check_weights(struct npu_check *c, uint32_t rank, uint32_t channel_axis)
{
	const struct npu_tensor *weights = npu_check_input(c, 1);
	const struct npu_tensor *bias = npu_check_input(c, 2);
	int err;

	if (weights->type != c->x->type)
		return npu_fail(-EOPNOTSUPP, "its input is %s but its weights are %s",
				npu_type_name(c->x->type), npu_type_name(weights->type));
	if (!weights->data || !weights->elements)
		return npu_fail(-EOPNOTSUPP, "its weights are not constant");
	err = npu_check_rank(weights, "filter", rank);
	if (!err)
		err = check_weight_scales(weights, channel_axis);
	if (err)
		return err;
	c->op.weights = c->desc.inputs[1];

	if (!bias)
		return 0;
	if (bias->type != NPU_TYPE_INT32)
		return npu_fail(-EOPNOTSUPP, "its bias is %s, not int32",
				npu_type_name(bias->type));
	if (!bias->data)
		return npu_fail(-EOPNOTSUPP, "its bias is not constant");
	if (bias->elements != weights->shape[channel_axis])
		return npu_fail(-EINVAL, "it has %u biases for %u channels", bias->elements,
				weights->shape[channel_axis]);
	c->op.bias = c->desc.inputs[2];
	return 0;
}

/* Resolve the window along spatial axis @i. Returns the output's size along it. */
static int64_t slide_window(struct npu_check *c, int i, int64_t size, int64_t dilation)
{
	struct npu_window_params *window = &c->op.window;
	int64_t stride = c->desc.stride[i];
	int64_t in = c->x->shape[1 + i];
	int64_t reach, out, total;

	if (size < 1 || stride < 1 || dilation < 1)
		return npu_fail(-EINVAL, "its window, stride and dilation must be positive");
	reach = (size - 1) * dilation + 1;
	if (reach > NPU_MAX_WINDOW || stride > NPU_MAX_WINDOW)
		return npu_fail(-E2BIG, "its window or stride is above the limit of %d",
				NPU_MAX_WINDOW);

	if (c->desc.padding == NPU_PADDING_SAME)
		out = (in + stride - 1) / stride;
	else if (c->desc.padding == NPU_PADDING_VALID)
		out = (in + stride - reach) / stride;
	else
		return npu_fail(-EINVAL, "padding %d is unknown", c->desc.padding);
	if (out < 1)
		return npu_fail(-EINVAL, "its window of %" PRId64 " exceeds its input of %" PRId64,
				reach, in);

	total = (out - 1) * stride + reach - in;
	window->size[i] = size;
	window->stride[i] = stride;
	window->dilation[i] = size > 1 ? dilation : 1;
	window->pad[i] = total > 0 ? total / 2 : 0;
	return out;
}

static int check_window(struct npu_check *c, const int32_t *size, const int32_t *dilation,
			uint32_t channels)
{
	int64_t shape[] = { c->x->shape[0], 0, 0, channels };

	for (int i = 0; i < 2; i++) {
		shape[1 + i] = slide_window(c, i, size[i], dilation[i] ?: 1);
		if (shape[1 + i] < 0)
			return (int)shape[1 + i];
	}
	return npu_tensor_set_shape(&c->out, 4, shape);
}

int npu_check_conv(struct npu_check *c)
{
	bool depthwise = c->op.type == NPU_OP_DEPTHWISE_CONV_2D;
	const uint32_t *filter = npu_check_input(c, 1)->shape;
	const int32_t size[] = { (int32_t)filter[1], (int32_t)filter[2] };
	uint32_t channel_axis = depthwise ? 3 : 0;
	uint32_t depth = c->x->shape[3];
	int err;

	err = check_image(c) ?: check_weights(c, 4, channel_axis);
	if (err)
		return err;

	if (depthwise ? filter[0] != 1 || filter[3] % depth : depth % filter[3])
		return npu_fail(-EINVAL, "its %ux%ux%ux%u weights do not fit %u input channels",
				filter[0], filter[1], filter[2], filter[3], depth);
	if (!depthwise && filter[3] != depth)
		return npu_fail(-EOPNOTSUPP, "it is a grouped convolution");

	c->op.window.depth_multiplier = depthwise ? filter[3] / depth : 1;
	return check_window(c, size, c->desc.dilation, filter[channel_axis]);
}

int npu_check_pool(struct npu_check *c)
{
	static const int32_t no_dilation[] = { 1, 1 };

	c->op.window.depth_multiplier = 1;
	return check_image(c) ?: check_window(c, c->desc.window, no_dilation, c->x->shape[3]);
}

int npu_check_dense(struct npu_check *c)
{
	const uint32_t *filter = npu_check_input(c, 1)->shape;
	struct npu_dense_params *dense = &c->op.dense;
	uint32_t rank = c->desc.keep_dims ? c->x->rank : 2;
	int64_t shape[NPU_MAX_RANK];
	int err;

	err = npu_check_operand(c, c->x) ?: check_weights(c, 2, 0);
	if (err)
		return err;

	dense->units = filter[0];
	dense->depth = filter[1];
	dense->rows = c->x->elements / dense->depth;
	if (c->x->elements % dense->depth ||
	    (c->desc.keep_dims && (!rank || c->x->shape[rank - 1] != dense->depth)))
		return npu_fail(-EINVAL, "its input does not divide into rows of %u", dense->depth);

	npu_tensor_get_shape(c->x, shape);
	if (!c->desc.keep_dims)
		shape[0] = dense->rows;
	shape[rank - 1] = dense->units;
	return npu_tensor_set_shape(&c->out, rank, shape);
}

/* A dimension of @tensor, seen at a rank that may be above its own. */
static uint32_t broadcast_dim(const struct npu_tensor *tensor, uint32_t rank, uint32_t axis)
{
	uint32_t added = rank - tensor->rank;

	return axis < added ? 1 : tensor->shape[axis - added];
}

int npu_check_binary(struct npu_check *c)
{
	const struct npu_tensor *y = npu_check_input(c, 1);
	uint32_t rank = c->x->rank > y->rank ? c->x->rank : y->rank;
	int64_t shape[NPU_MAX_RANK];
	int err;

	err = npu_check_operand(c, c->x) ?: npu_check_operand(c, y);
	if (err)
		return err;

	for (uint32_t i = 0; i < rank; i++) {
		uint32_t a = broadcast_dim(c->x, rank, i);
		uint32_t b = broadcast_dim(y, rank, i);

		if (a != b && a != 1 && b != 1)
			return npu_fail(-EINVAL, "dimensions of %u and %u do not broadcast", a, b);
		c->op.broadcast.shape[0][i] = a;
		c->op.broadcast.shape[1][i] = b;
		shape[i] = a > b ? a : b;
	}
	c->op.nr_inputs = 2;
	return npu_tensor_set_shape(&c->out, rank, shape);
}

int npu_check_unary(struct npu_check *c)
{
	if (c->op.type == NPU_OP_LEAKY_RELU) {
		if (!isfinite(c->desc.alpha))
			return npu_fail(-EINVAL, "its alpha is %g", c->desc.alpha);
		c->op.alpha = c->desc.alpha;
	}
	return npu_check_operand(c, c->x) ?: keep_shape(c);
}

int npu_check_softmax(struct npu_check *c)
{
	int32_t lowest = c->out.type == NPU_TYPE_INT8 ? INT8_MIN : 0;
	int err = npu_check_unary(c);

	if (err)
		return err;
	if (!c->x->rank)
		return npu_fail(-EINVAL, "its input is a scalar");
	if (!isfinite(c->desc.beta) || (double)c->desc.beta * c->x->scale <= 0x1p-26)
		return npu_fail(-EOPNOTSUPP, "its beta of %g is out of range", c->desc.beta);
	if (c->out.zero_point != lowest || fabsf(c->out.scale * 256 - 1) > 0.001F)
		return npu_fail(-EOPNOTSUPP,
				"its output needs a scale of 1/256 and a zero point of %d", lowest);
	c->op.beta = c->desc.beta;
	return 0;
}

int npu_check_quantize(struct npu_check *c)
{
	int err = 0;

	if (c->x->type != NPU_TYPE_FLOAT32)
		err = npu_check_quantised(c->x, "input");
	else if (c->x->data || c->x->producer >= 0)
		err = npu_fail(-EOPNOTSUPP, "its float input is not an input of the model");
	else
		c->op.placement = NPU_PLACE_HOST;

	if (!err)
		err = npu_check_quantised(&c->out, "output");
	return err ?: keep_shape(c);
}

int npu_check_dequantize(struct npu_check *c)
{
	if (c->out.type != NPU_TYPE_FLOAT32)
		return npu_fail(-EINVAL, "its output is %s, not float32",
				npu_type_name(c->out.type));
	c->op.placement = NPU_PLACE_HOST;
	return npu_check_quantised(c->x, "input") ?: keep_shape(c);
}

/* Read @min to @max axes, which may repeat, and give the output what is left of the input. */
static int reduce_shape(struct npu_check *c, uint32_t min, uint32_t max)
{
	struct npu_reduce_params *reduce = &c->op.reduce;
	int64_t axes[NPU_MAX_FOLDED], shape[NPU_MAX_RANK];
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
	c->op.reduce.keep_dims = c->desc.keep_dims;
	return npu_check_operand(c, c->x) ?: reduce_shape(c, 0, NPU_MAX_FOLDED);
}

int npu_check_arg_max(struct npu_check *c)
{
	int err;

	if (!npu_tensor_is_int(&c->out))
		return npu_fail(-EINVAL, "its output is %s, not int32 or int64",
				npu_type_name(c->out.type));
	err = npu_check_quantised(c->x, "input") ?: reduce_shape(c, 1, 1);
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
	err = check_image(c) ?: npu_check_ints(c, 1, "size", shape + 1, 2, 2);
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
