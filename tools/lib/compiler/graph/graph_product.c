// SPDX-License-Identifier: MIT
/* Checks of convolutions, matrix products and pools. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "graph_check.h"
#include "util.h"

static int check_image(const struct npu_check *c)
{
	int err = npu_check_operand(c, c->x) ?: npu_check_rank(c->x, "input", 4);

	if (!err && !(c->x->shape[1] && c->x->shape[2] && c->x->shape[3]))
		return npu_fail(-EOPNOTSUPP, "its input is empty");
	return err;
}

int npu_check_weights(const struct npu_tensor *weights, uint32_t rank, uint32_t channel_axis)
{
	int err = npu_check_rank(weights, "filter", rank);

	if (err)
		return err;
	if (!weights->elements)
		return npu_fail(-EOPNOTSUPP, "its weights are empty");
	if (weights->type == NPU_TYPE_UINT8 || weights->zero_point)
		return npu_check_quantised(weights, "filter");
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

/* @bias may be NULL. */
int npu_check_bias(const struct npu_tensor *bias, uint32_t channels, uint32_t types)
{
	int err = bias ? npu_check_type(bias, "bias", types) : 0;

	if (err || !bias)
		return err;
	if (!bias->data)
		return npu_fail(-EOPNOTSUPP, "its bias is not constant");
	if (bias->elements != channels)
		return npu_fail(-EINVAL, "it has %u biases for %u channels", bias->elements,
				channels);
	return 0;
}

/* Check the weights, which are input 1, and the bias that follows them and the data. */
static int check_filter(struct npu_check *c, uint32_t rank, uint32_t channel_axis)
{
	uint32_t bias_index = c->op.type == NPU_OP_TRANSPOSE_CONV ? 3 : 2;
	const struct npu_tensor *bias = npu_check_input(c, bias_index);
	const struct npu_tensor *weights = npu_check_input(c, 1);
	bool dense = c->op.type == NPU_OP_FULLY_CONNECTED, wide = c->x->type == NPU_TYPE_INT16;
	int err;

	if (weights->type != (wide ? NPU_TYPE_INT8 : c->x->type))
		return npu_fail(-EOPNOTSUPP, "its input is %s but its weights are %s",
				npu_type_name(c->x->type), npu_type_name(weights->type));
	if (!weights->data && !dense)
		return npu_fail(-EOPNOTSUPP, "its weights are not constant");
	if (weights->type == NPU_TYPE_INT8 && weights->zero_point && !dense)
		return npu_fail(-EOPNOTSUPP, "its int8 weights have a zero point of %d, not 0",
				weights->zero_point);
	err = npu_check_weights(weights, rank, channel_axis);
	err = err   ?:
		      npu_check_bias(bias, weights->shape[channel_axis],
				     NPU_TYPES(INT32) | (wide ? NPU_TYPES(INT64) : 0));

	c->op.nr_inputs += !weights->data;
	c->op.weights = c->desc.inputs[1];
	c->op.bias = bias ? c->desc.inputs[bias_index] : NPU_NO_TENSOR;
	c->op.wide_sums = wide && (bias ? bias->type == NPU_TYPE_INT64 : !c->desc.narrow_sums);
	return err;
}

/* Resolve the window along spatial axis @i. Returns its positions along @in inputs. */
static int64_t slide_window(struct npu_check *c, int i, int64_t in, int64_t size, int64_t dilation)
{
	struct npu_window_params *window = &c->op.window;
	int64_t stride = c->desc.stride[i];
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
		shape[1 + i] = slide_window(c, i, c->x->shape[1 + i], size[i], dilation[i] ?: 1);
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

	err = check_image(c) ?: check_filter(c, 4, channel_axis);
	if (err)
		return err;

	if (depthwise ? filter[0] != 1 || filter[3] % depth : depth % filter[3])
		return npu_fail(-EINVAL, "its %ux%ux%ux%u weights do not fit %u input channels",
				filter[0], filter[1], filter[2], filter[3], depth);
	if (!depthwise && filter[0] % (depth / filter[3]))
		return npu_fail(-EINVAL, "its %u filters do not divide into %u groups", filter[0],
				depth / filter[3]);

	c->op.window.depth_multiplier = depthwise ? filter[3] / depth : 1;
	return check_window(c, size, c->desc.dilation, filter[channel_axis]);
}

/* The window is that of the convolution from the output to the input. */
int npu_check_transpose_conv(struct npu_check *c)
{
	const uint32_t *filter = npu_check_input(c, 1)->shape;
	int64_t shape[4] = { 0 };
	int err = check_image(c) ?: check_filter(c, 4, 0);

	err = err ?: npu_check_ints(c, 0, "shape", shape, 4, 4);
	for (int i = 0; i < 2 && err >= 0; i++)
		err = (int)slide_window(c, i, shape[1 + i], filter[1 + i], 1);
	if (err < 0)
		return err;
	if (filter[3] != c->x->shape[3] || shape[0] != c->x->shape[0] || shape[3] != filter[0])
		return npu_fail(-EINVAL, "its input, weights and shape do not fit each other");
	return npu_tensor_set_shape(&c->out, 4, shape);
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

	err = npu_check_operand(c, c->x) ?: check_filter(c, 2, 0);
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

int npu_check_matmul(struct npu_check *c)
{
	struct npu_broadcast_params *params = &c->op.broadcast;
	const struct npu_tensor *y = npu_check_input(c, 1);
	const bool *adjoint = c->desc.adjoint;
	int64_t shape[NPU_MAX_RANK];
	const uint32_t *a, *b;
	int rank;

	rank = npu_check_operand(c, c->x) ?: npu_check_operand(c, y);
	rank = rank ?: npu_check_type(y, "input", NPU_TYPES_SIGNED);
	if (!rank && (c->x->rank < 2 || y->rank < 2))
		return npu_fail(-EINVAL, "its inputs are not matrices");
	rank = rank ?: npu_check_broadcast(c, 2, shape);
	if (rank < 0)
		return rank;
	if (y->type == NPU_TYPE_INT16 && y->zero_point)
		return npu_fail(-EOPNOTSUPP, "its second input is int16 with a zero point");

	a = &params->shape[0][rank - 2];
	b = &params->shape[1][rank - 2];
	if (a[!adjoint[0]] != b[adjoint[1]])
		return npu_fail(-EINVAL, "it multiplies rows of %u by columns of %u",
				a[!adjoint[0]], b[adjoint[1]]);
	shape[rank - 2] = a[adjoint[0]];
	shape[rank - 1] = b[!adjoint[1]];
	memcpy(params->adjoint, adjoint, sizeof(params->adjoint));
	c->op.wide_sums = y->type == NPU_TYPE_INT16;
	return npu_tensor_set_shape(&c->out, rank, shape);
}
