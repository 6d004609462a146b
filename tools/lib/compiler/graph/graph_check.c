// SPDX-License-Identifier: MIT
/* What the checks of all operators share, and the table that picks an operator's check. */
#include <errno.h>
#include <inttypes.h>

#include "graph_check.h"
#include "model.h"
#include "util.h"

struct op_rule {
	int (*check)(struct npu_check *c);
	uint32_t min_inputs;
	uint32_t max_inputs;
	bool has_activation;
};

static const struct op_rule op_rules[NPU_NR_OP_TYPES] = {
	[NPU_OP_CONV_2D] = { npu_check_conv, 2, 3, true },
	[NPU_OP_DEPTHWISE_CONV_2D] = { npu_check_conv, 2, 3, true },
	[NPU_OP_FULLY_CONNECTED] = { npu_check_dense, 2, 3, true },
	[NPU_OP_AVERAGE_POOL_2D] = { npu_check_pool, 1, 1, true },
	[NPU_OP_MAX_POOL_2D] = { npu_check_pool, 1, 1, true },
	[NPU_OP_ADD] = { npu_check_binary, 2, 2, true },
	[NPU_OP_SUB] = { npu_check_binary, 2, 2, true },
	[NPU_OP_MUL] = { npu_check_binary, 2, 2, true },
	[NPU_OP_SOFTMAX] = { npu_check_softmax, 1, 1, false },
	[NPU_OP_RELU] = { npu_check_unary, 1, 1, false },
	[NPU_OP_RELU6] = { npu_check_unary, 1, 1, false },
	[NPU_OP_LEAKY_RELU] = { npu_check_unary, 1, 1, false },
	[NPU_OP_LOGISTIC] = { npu_check_unary, 1, 1, false },
	[NPU_OP_TANH] = { npu_check_unary, 1, 1, false },
	[NPU_OP_HARD_SWISH] = { npu_check_unary, 1, 1, false },
	[NPU_OP_QUANTIZE] = { npu_check_quantize, 1, 1, false },
	[NPU_OP_DEQUANTIZE] = { npu_check_dequantize, 1, 1, false },
	[NPU_OP_MEAN] = { npu_check_reduce, 2, 2, false },
	[NPU_OP_REDUCE_MAX] = { npu_check_reduce, 2, 2, false },
	[NPU_OP_ARG_MAX] = { npu_check_arg_max, 2, 2, false },
	[NPU_OP_RESHAPE] = { npu_check_reshape, 1, 2, false },
	[NPU_OP_EXPAND_DIMS] = { npu_check_expand_dims, 2, 2, false },
	[NPU_OP_SQUEEZE] = { npu_check_squeeze, 1, 1, false },
	[NPU_OP_PAD] = { npu_check_pad, 2, 3, false },
	[NPU_OP_CONCATENATION] = { npu_check_concatenation, 1, NPU_MAX_OP_INPUTS, false },
	[NPU_OP_TRANSPOSE] = { npu_check_transpose, 2, 2, false },
	[NPU_OP_STRIDED_SLICE] = { npu_check_slice, 4, 4, false },
	[NPU_OP_RESIZE_NEAREST_NEIGHBOR] = { npu_check_resize, 2, 2, false },
	[NPU_OP_RESIZE_BILINEAR] = { npu_check_resize, 2, 2, false },
	[NPU_OP_SHAPE] = { npu_check_shape, 1, 1, false },
	[NPU_OP_PACK] = { npu_check_pack, 1, NPU_MAX_OP_INPUTS, false },
};

const char *npu_op_type_name(enum npu_op_type type)
{
#define OP_NAME(name) [NPU_OP_##name] = #name,
	static const char *const names[] = { NPU_OP_TYPES(OP_NAME) };
#undef OP_NAME

	return type > NPU_OP_INVALID && type < NPU_NR_OP_TYPES ? names[type] : "unknown";
}

int npu_tensor_set_shape(struct npu_tensor *tensor, uint32_t rank, const int64_t *shape)
{
	size_t size = npu_type_size(tensor->type);
	int err = npu_shape_bytes(tensor->type, rank, shape, &tensor->bytes);

	if (err)
		return err;
	for (uint32_t i = 0; i < NPU_MAX_RANK; i++)
		tensor->shape[i] = i < rank ? shape[i] : 0;
	tensor->rank = rank;
	tensor->elements = size ? tensor->bytes / size : 0;
	return 0;
}

void npu_tensor_get_shape(const struct npu_tensor *tensor, int64_t *shape)
{
	for (uint32_t i = 0; i < NPU_MAX_RANK; i++)
		shape[i] = tensor->shape[i];
}

const struct npu_tensor *npu_check_input(const struct npu_check *c, uint32_t i)
{
	if (i >= c->desc.nr_inputs || c->desc.inputs[i] == NPU_NO_TENSOR)
		return NULL;
	return &c->graph->tensors[c->desc.inputs[i]];
}

int npu_check_quantised(const struct npu_tensor *tensor, const char *role)
{
	bool is_8_bit = npu_type_size(tensor->type) == 1;
	int err;

	if (is_8_bit && tensor->nr_scales != 1)
		return npu_fail(-EOPNOTSUPP, "its %s has %u scales, not one", role,
				tensor->nr_scales);
	err = npu_quantisation_check(tensor->type, tensor->scale, tensor->zero_point, role);
	if (!err && !tensor->elements)
		return npu_fail(-EOPNOTSUPP, "its %s is empty", role);
	return err;
}

int npu_check_operand(const struct npu_check *c, const struct npu_tensor *tensor)
{
	int err = npu_check_quantised(tensor, "input");

	if (!err)
		err = npu_check_quantised(&c->out, "output");
	if (!err && tensor->type != c->out.type)
		err = npu_fail(-EOPNOTSUPP, "its input is %s but its output is %s",
			       npu_type_name(tensor->type), npu_type_name(c->out.type));
	return err;
}

int npu_check_rank(const struct npu_tensor *tensor, const char *role, uint32_t rank)
{
	if (tensor->rank != rank)
		return npu_fail(-EINVAL, "its %s has %u dimensions, not %u", role, tensor->rank,
				rank);
	return 0;
}

int npu_check_ints(const struct npu_check *c, uint32_t i, const char *role, int64_t *values,
		   uint32_t min, uint32_t max)
{
	const struct npu_tensor *tensor = npu_check_input(c, i);

	if (!npu_tensor_is_int(tensor))
		return npu_fail(-EINVAL, "its %s is %s, not int32 or int64", role,
				npu_type_name(tensor->type));
	if (!tensor->data && tensor->elements)
		return npu_fail(-EOPNOTSUPP, "its %s is not constant", role);
	if (tensor->elements < min || tensor->elements > max)
		return npu_fail(-EINVAL, "its %s has %u values, but takes at %s %u", role,
				tensor->elements, tensor->elements < min ? "least" : "most",
				tensor->elements < min ? min : max);

	/* Within 32 bits, no sum or product of two values overflows. */
	for (uint32_t k = 0; k < tensor->elements; k++) {
		int64_t value = npu_tensor_int(tensor, k);

		values[k] = value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value;
	}
	return (int)tensor->elements;
}

int npu_check_axis(int64_t axis, uint32_t rank)
{
	if (axis < -(int64_t)rank || axis >= rank)
		return npu_fail(-EINVAL, "axis %" PRId64 " does not exist in %u dimensions", axis,
				rank);
	return (int)(axis < 0 ? axis + rank : axis);
}

static bool is_tensor(const struct npu_graph *graph, int32_t number)
{
	return number >= 0 && (uint32_t)number < graph->nr_tensors;
}

static int check_wiring(const struct npu_graph *graph, const struct npu_op_desc *desc,
			const struct op_rule *rule)
{
	bool variadic = rule->max_inputs == NPU_MAX_OP_INPUTS;
	const struct npu_tensor *out;

	if (variadic && desc->nr_inputs > NPU_MAX_OP_INPUTS)
		return npu_fail(-E2BIG, "it has %u inputs; the limit is %d", desc->nr_inputs,
				NPU_MAX_OP_INPUTS);
	if (!desc->inputs || desc->nr_inputs < rule->min_inputs ||
	    desc->nr_inputs > rule->max_inputs)
		return npu_fail(-EINVAL, "it cannot have %u inputs", desc->nr_inputs);

	for (uint32_t i = 0; i < desc->nr_inputs; i++) {
		if (desc->inputs[i] == NPU_NO_TENSOR && i >= rule->min_inputs && !variadic)
			continue;
		if (!is_tensor(graph, desc->inputs[i]))
			return npu_fail(-EINVAL, "its input %u is missing", i);
		if (desc->inputs[i] == desc->output)
			return npu_fail(-EINVAL, "it reads its own output");
	}

	if (!is_tensor(graph, desc->output))
		return npu_fail(-EINVAL, "its output is missing");
	out = &graph->tensors[desc->output];
	if (out->data || out->producer >= 0)
		return npu_fail(-EINVAL, "its output already has a value");
	if (out->used)
		return npu_fail(-EINVAL, "an earlier operator reads its output");
	return 0;
}

int npu_check_op(struct npu_check *c, const struct npu_graph *graph, const struct npu_op_desc *desc)
{
	const struct op_rule *rule;
	int err;

	*c = (struct npu_check){ .graph = graph };
	err = npu_opts_copy(&c->desc, sizeof(c->desc), desc);
	if (err)
		return err;
	desc = &c->desc;

	if (desc->type <= NPU_OP_INVALID || desc->type >= NPU_NR_OP_TYPES)
		return npu_fail(-EOPNOTSUPP, "operator type %d is unknown", desc->type);
	rule = &op_rules[desc->type];
	err = check_wiring(graph, desc, rule);
	if (err)
		return err;
	if (rule->has_activation && (uint32_t)desc->activation > NPU_ACTIVATION_RELU6)
		return npu_fail(-EOPNOTSUPP, "its fused activation is not a kind of ReLU");

	c->x = npu_check_input(c, 0);
	c->out = graph->tensors[desc->output];
	/* The shape is still to come, and must not make the output look empty until then. */
	c->out.elements = 1;
	c->op = (struct npu_op){
		.type = desc->type,
		.index = desc->index,
		.nr_inputs = 1,
		.weights = NPU_NO_TENSOR,
		.bias = NPU_NO_TENSOR,
		.output = desc->output,
		.activation = rule->has_activation ? desc->activation : NPU_ACTIVATION_NONE,
	};

	err = rule->check(c);
	if (!err && !c->out.elements)
		err = npu_fail(-EOPNOTSUPP, "its output is empty");
	return err;
}
