// SPDX-License-Identifier: MIT
/* What the checks of all operators share, and the table that picks an operator's check. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "graph_check.h"
#include "model.h"
#include "util.h"

#define ACTIVATION   (1U << 0) /* it has a fused activation */
#define MANY_OUTPUTS (1U << 1)
#define NO_OUTPUT    (1U << 2)
#define STATEFUL     (1U << 3)
#define EMPTY_OK     (1U << 4) /* an empty input is no trouble */

/* @data is the place of the first data input. */
struct op_rule {
	int (*check)(struct npu_check *c);
	enum npu_op_kind kind;
	uint32_t min_inputs;
	uint32_t max_inputs;
	uint32_t flags;
	uint32_t data;
};

#define UNARY  { npu_check_unary, NPU_KIND_UNARY, 1, 1 }
#define BINARY { npu_check_binary, NPU_KIND_BINARY, 2, 2 }
#define REDUCE { npu_check_reduce, NPU_KIND_REDUCTION, 2, 2, EMPTY_OK }

static const struct op_rule op_rules[NPU_NR_OP_TYPES] = {
	[NPU_OP_CONV_2D] = { npu_check_conv, NPU_KIND_OTHER, 2, 3, ACTIVATION },
	[NPU_OP_DEPTHWISE_CONV_2D] = { npu_check_conv, NPU_KIND_OTHER, 2, 3, ACTIVATION },
	[NPU_OP_TRANSPOSE_CONV] = { npu_check_transpose_conv, NPU_KIND_OTHER, 3, 4, ACTIVATION, 2 },
	[NPU_OP_FULLY_CONNECTED] = { npu_check_dense, NPU_KIND_OTHER, 2, 3, ACTIVATION },
	[NPU_OP_BATCH_MATMUL] = { npu_check_matmul, NPU_KIND_OTHER, 2, 2 },
	[NPU_OP_AVERAGE_POOL_2D] = { npu_check_pool, NPU_KIND_OTHER, 1, 1, ACTIVATION },
	[NPU_OP_MAX_POOL_2D] = { npu_check_pool, NPU_KIND_OTHER, 1, 1, ACTIVATION },
	[NPU_OP_ADD] = { npu_check_binary, NPU_KIND_BINARY, 2, 2, ACTIVATION },
	[NPU_OP_SUB] = { npu_check_binary, NPU_KIND_BINARY, 2, 2, ACTIVATION },
	[NPU_OP_MUL] = { npu_check_binary, NPU_KIND_BINARY, 2, 2, ACTIVATION },
	[NPU_OP_DIV] = { npu_check_binary, NPU_KIND_BINARY, 2, 2, ACTIVATION },
	[NPU_OP_PRELU] = BINARY,
	[NPU_OP_MAXIMUM] = BINARY,
	[NPU_OP_MINIMUM] = BINARY,
	[NPU_OP_SQUARED_DIFFERENCE] = BINARY,
	[NPU_OP_POW] = BINARY,
	[NPU_OP_FLOOR_DIV] = BINARY,
	[NPU_OP_FLOOR_MOD] = BINARY,
	[NPU_OP_RELU] = UNARY,
	[NPU_OP_RELU6] = UNARY,
	[NPU_OP_RELU_N1_TO_1] = UNARY,
	[NPU_OP_RELU_0_TO_1] = UNARY,
	[NPU_OP_LEAKY_RELU] = UNARY,
	[NPU_OP_LOGISTIC] = UNARY,
	[NPU_OP_TANH] = UNARY,
	[NPU_OP_HARD_SWISH] = UNARY,
	[NPU_OP_ABS] = UNARY,
	[NPU_OP_RSQRT] = UNARY,
	[NPU_OP_GELU] = UNARY,
	[NPU_OP_EXP] = UNARY,
	[NPU_OP_ELU] = UNARY,
	[NPU_OP_NEG] = UNARY,
	[NPU_OP_LOG] = UNARY,
	[NPU_OP_SQRT] = UNARY,
	[NPU_OP_SQUARE] = UNARY,
	[NPU_OP_SIN] = UNARY,
	[NPU_OP_COS] = UNARY,
	[NPU_OP_FLOOR] = UNARY,
	[NPU_OP_CEIL] = UNARY,
	[NPU_OP_ROUND] = UNARY,
	[NPU_OP_SOFTMAX] = { npu_check_rows, NPU_KIND_OTHER, 1, 1 },
	[NPU_OP_LOG_SOFTMAX] = { npu_check_rows, NPU_KIND_OTHER, 1, 1 },
	[NPU_OP_L2_NORMALIZATION] = { npu_check_rows, NPU_KIND_OTHER, 1, 1 },
	[NPU_OP_QUANTIZE] = { npu_check_quantize, NPU_KIND_OTHER, 1, 1 },
	[NPU_OP_DEQUANTIZE] = { npu_check_dequantize, NPU_KIND_OTHER, 1, 1 },
	[NPU_OP_MEAN] = REDUCE,
	[NPU_OP_SUM] = REDUCE,
	[NPU_OP_REDUCE_MAX] = REDUCE,
	[NPU_OP_REDUCE_PROD] = REDUCE,
	[NPU_OP_ARG_MAX] = { npu_check_arg_max, NPU_KIND_REDUCTION, 2, 2 },
	[NPU_OP_RESIZE_NEAREST_NEIGHBOR] = { npu_check_resize, NPU_KIND_OTHER, 2, 2 },
	[NPU_OP_RESIZE_BILINEAR] = { npu_check_resize, NPU_KIND_OTHER, 2, 2 },
	[NPU_OP_RESHAPE] = { npu_check_reshape, NPU_KIND_VIEW, 1, 2 },
	[NPU_OP_EXPAND_DIMS] = { npu_check_expand_dims, NPU_KIND_VIEW, 2, 2 },
	[NPU_OP_SQUEEZE] = { npu_check_squeeze, NPU_KIND_VIEW, 1, 1 },
	[NPU_OP_PAD] = { npu_check_pad, NPU_KIND_MOVE, 2, 3, EMPTY_OK },
	[NPU_OP_MIRROR_PAD] = { npu_check_pad, NPU_KIND_MOVE, 2, 2 },
	[NPU_OP_CONCATENATION] = { npu_check_concatenation, NPU_KIND_MOVE, 1, NPU_MAX_OP_INPUTS,
				   EMPTY_OK },
	[NPU_OP_PACK] = { npu_check_pack, NPU_KIND_MOVE, 1, NPU_MAX_OP_INPUTS },
	[NPU_OP_TRANSPOSE] = { npu_check_transpose, NPU_KIND_MOVE, 2, 2 },
	[NPU_OP_TILE] = { npu_check_tile, NPU_KIND_MOVE, 2, 2 },
	[NPU_OP_BROADCAST_TO] = { npu_check_broadcast_to, NPU_KIND_MOVE, 2, 2 },
	[NPU_OP_FILL] = { npu_check_broadcast_to, NPU_KIND_MOVE, 2, 2, 0, 1 },
	[NPU_OP_DEPTH_TO_SPACE] = { npu_check_depth_blocks, NPU_KIND_MOVE, 1, 1 },
	[NPU_OP_SPACE_TO_DEPTH] = { npu_check_depth_blocks, NPU_KIND_MOVE, 1, 1 },
	[NPU_OP_SPACE_TO_BATCH_ND] = { npu_check_batch_blocks, NPU_KIND_MOVE, 3, 3 },
	[NPU_OP_BATCH_TO_SPACE_ND] = { npu_check_batch_blocks, NPU_KIND_MOVE, 3, 3 },
	[NPU_OP_STRIDED_SLICE] = { npu_check_strided_slice, NPU_KIND_MOVE, 4, 4 },
	[NPU_OP_SLICE] = { npu_check_slice, NPU_KIND_MOVE, 3, 3 },
	[NPU_OP_REVERSE_V2] = { npu_check_reverse, NPU_KIND_MOVE, 2, 2 },
	[NPU_OP_GATHER] = { npu_check_gather, NPU_KIND_MOVE, 2, 2 },
	[NPU_OP_SPLIT] = { npu_check_split, NPU_KIND_MOVE, 2, 2, MANY_OUTPUTS | EMPTY_OK, 1 },
	[NPU_OP_SPLIT_V] = { npu_check_split, NPU_KIND_MOVE, 3, 3, MANY_OUTPUTS | EMPTY_OK },
	[NPU_OP_UNPACK] = { npu_check_split, NPU_KIND_MOVE, 1, 1, MANY_OUTPUTS | EMPTY_OK },
	[NPU_OP_SHAPE] = { npu_check_shape, NPU_KIND_OTHER, 1, 1, EMPTY_OK },
	[NPU_OP_CAST] = { npu_check_cast, NPU_KIND_OTHER, 1, 1 },
	[NPU_OP_BROADCAST_ARGS] = { npu_check_broadcast_args, NPU_KIND_OTHER, 2, 2, EMPTY_OK },
	[NPU_OP_RANGE] = { npu_check_range, NPU_KIND_OTHER, 3, 3 },
	[NPU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM] = { npu_check_lstm, NPU_KIND_OTHER, 1,
						  NPU_LSTM_INPUTS, STATEFUL },
	[NPU_OP_SVDF] = { npu_check_svdf, NPU_KIND_OTHER, 3, 5, STATEFUL },
	[NPU_OP_READ_VARIABLE] = { npu_check_variable, NPU_KIND_MOVE, 1, 1, STATEFUL },
	[NPU_OP_ASSIGN_VARIABLE] = { npu_check_variable, NPU_KIND_MOVE, 2, 2,
				     STATEFUL | NO_OUTPUT },
	[NPU_OP_VAR_HANDLE] = { npu_check_nothing, NPU_KIND_OTHER, 0, 0, NO_OUTPUT },
	[NPU_OP_CALL_ONCE] = { npu_check_nothing, NPU_KIND_OTHER, 0, 0, NO_OUTPUT },
};

enum npu_op_kind npu_op_kind(const struct npu_op *op)
{
	return op->type == NPU_OP_GATHER && op->nr_inputs > 1 ? NPU_KIND_OTHER :
								op_rules[op->type].kind;
}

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

bool npu_scale_log2(float scale, int32_t *log2)
{
	float exponent = logf(scale) * (1.0f / logf(2.0f));

	*log2 = (int32_t)roundf(exponent);
	return fabsf(exponent - roundf(exponent)) < 1e-3f;
}

int npu_check_type(const struct npu_tensor *tensor, const char *role, uint32_t types)
{
	if (types >> tensor->type & 1)
		return 0;
	return npu_fail(-EOPNOTSUPP, "its %s is %s", role, npu_type_name(tensor->type));
}

int npu_check_quantised(const struct npu_tensor *tensor, const char *role)
{
	if (npu_tensor_is_quantised(tensor) && tensor->nr_scales != 1)
		return npu_fail(-EOPNOTSUPP, "its %s has %u scales, not one", role,
				tensor->nr_scales);
	return npu_quantisation_check(tensor->type, tensor->scale, tensor->zero_point, role);
}

int npu_check_keep_shape(struct npu_check *c)
{
	int64_t shape[NPU_MAX_RANK];

	npu_tensor_get_shape(c->x, shape);
	return npu_tensor_set_shape(&c->out, c->x->rank, shape);
}

/* A dimension of @tensor, seen at a rank that may be above its own. */
static uint32_t broadcast_dim(const struct npu_tensor *tensor, uint32_t rank, uint32_t axis)
{
	uint32_t added = rank - tensor->rank;

	return axis < added ? 1 : tensor->shape[axis - added];
}

int npu_check_broadcast(struct npu_check *c, uint32_t kept, int64_t *shape)
{
	const struct npu_tensor *y = npu_check_input(c, 1);
	uint32_t rank = c->x->rank > y->rank ? c->x->rank : y->rank;

	for (uint32_t i = 0; i < rank; i++) {
		uint32_t a = broadcast_dim(c->x, rank, i);
		uint32_t b = broadcast_dim(y, rank, i);

		if (a != b && a != 1 && b != 1 && i + kept < rank)
			return npu_fail(-EINVAL, "dimensions of %u and %u do not broadcast", a, b);
		c->op.broadcast.shape[0][i] = a;
		c->op.broadcast.shape[1][i] = b;
		shape[i] = a == 1 ? b : a;
	}
	c->op.nr_inputs = 2;
	return (int)rank;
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

static int check_inputs(const struct npu_graph *graph, const struct npu_op_desc *desc,
			const struct op_rule *rule)
{
	bool variadic = rule->max_inputs == NPU_MAX_OP_INPUTS;

	if (variadic && desc->nr_inputs > NPU_MAX_OP_INPUTS)
		return npu_fail(-E2BIG, "it has %u inputs; the limit is %d", desc->nr_inputs,
				NPU_MAX_OP_INPUTS);
	if ((desc->nr_inputs && !desc->inputs) || desc->nr_inputs < rule->min_inputs ||
	    desc->nr_inputs > rule->max_inputs)
		return npu_fail(-EINVAL, "it cannot have %u inputs", desc->nr_inputs);

	for (uint32_t i = 0; i < desc->nr_inputs; i++) {
		if (desc->inputs[i] == NPU_NO_TENSOR && i >= rule->min_inputs && !variadic)
			continue;
		if (!is_tensor(graph, desc->inputs[i]))
			return npu_fail(-EINVAL, "its input %u is missing", i);
		if (graph->tensors[desc->inputs[i]].variable && !(rule->flags & STATEFUL))
			return npu_fail(-EOPNOTSUPP, "it reads a variable directly");
	}
	return 0;
}

static bool is_listed(int32_t number, const int32_t *list, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (list[i] == number)
			return true;
	return false;
}

/* Also make @desc->outputs the list of any operator's outputs. */
static int check_outputs(const struct npu_graph *graph, struct npu_op_desc *desc,
			 const struct op_rule *rule)
{
	if (!(rule->flags & MANY_OUTPUTS)) {
		desc->outputs = &desc->output;
		desc->nr_outputs = !(rule->flags & NO_OUTPUT);
	} else if (!desc->outputs || !desc->nr_outputs) {
		return npu_fail(-EINVAL, "it has no outputs");
	} else if (desc->nr_outputs > NPU_MAX_OP_INPUTS) {
		return npu_fail(-E2BIG, "it has %u outputs; the limit is %d", desc->nr_outputs,
				NPU_MAX_OP_INPUTS);
	}

	for (uint32_t i = 0; i < desc->nr_outputs; i++) {
		const struct npu_tensor *out;

		if (!is_tensor(graph, desc->outputs[i]))
			return npu_fail(-EINVAL, "its output is missing");
		out = &graph->tensors[desc->outputs[i]];
		if (is_listed(desc->outputs[i], desc->inputs, desc->nr_inputs))
			return npu_fail(-EINVAL, "it reads its own output");
		if (out->data || out->variable || out->producer >= 0 ||
		    is_listed(desc->outputs[i], desc->outputs, i))
			return npu_fail(-EINVAL, "its output already has a value");
		if (out->used)
			return npu_fail(-EINVAL, "an earlier operator reads its output");
	}
	return 0;
}

/* An empty result is a constant. Few operators make anything else of an empty input. */
static int check_emptiness(struct npu_check *c, const struct op_rule *rule)
{
	if (c->op.nr_outputs == 1 && !c->out.elements && !(rule->flags & STATEFUL)) {
		c->op.placement = NPU_PLACE_FOLDED;
		c->formula.nr_steps = 0;
		return 0;
	}
	for (uint32_t i = 0; i < c->op.nr_inputs && !(rule->flags & EMPTY_OK); i++)
		if (!c->graph->tensors[c->inputs[i]].elements)
			return npu_fail(-EOPNOTSUPP, "its input is empty");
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
	err = check_inputs(graph, desc, rule) ?: check_outputs(graph, &c->desc, rule);
	if (err)
		return err;
	if ((rule->flags & ACTIVATION) && (uint32_t)desc->activation > NPU_ACTIVATION_RELU6)
		return npu_fail(-EOPNOTSUPP, "its fused activation is not a kind of ReLU");

	c->x = npu_check_input(c, rule->data);
	c->inputs = c->x ? &desc->inputs[rule->data] : NULL;
	if (desc->nr_outputs)
		c->out = graph->tensors[desc->outputs[0]];
	c->op = (struct npu_op){
		.type = desc->type,
		.index = desc->index,
		.nr_inputs = !!c->x,
		.weights = NPU_NO_TENSOR,
		.bias = NPU_NO_TENSOR,
		.nr_outputs = desc->nr_outputs,
		.output = desc->nr_outputs ? desc->outputs[0] : NPU_NO_TENSOR,
		.activation = rule->flags & ACTIVATION ? desc->activation : NPU_ACTIVATION_NONE,
	};
	return rule->check(c) ?: check_emptiness(c, rule);
}
