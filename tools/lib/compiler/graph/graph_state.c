// SPDX-License-Identifier: MIT
/* Checks of the operators that have state. */
#include <errno.h>
#include <math.h>

#include "graph_check.h"
#include "model.h"
#include "util.h"

#define NR_GATES 4

/* The range of the cell's scale, as powers of two. */
#define MIN_CELL_LOG2 (-15)
#define MAX_CELL_LOG2 (-9)

static int check_state(const struct npu_tensor *state, enum npu_type type, uint64_t elements)
{
	if (!state || !state->variable)
		return npu_fail(-EINVAL, "its state is not a variable");
	if (state->elements != elements || !elements)
		return npu_fail(-EINVAL, "its state has %u elements, not %llu", state->elements,
				(unsigned long long)elements);
	return npu_check_type(state, "state", 1U << type) ?: npu_check_quantised(state, "state");
}

/* Constant weights with one scale and no zero point: @rows x @columns, or with no @rows a vector. */
static int check_matrix(const struct npu_tensor *weights, enum npu_type type, uint32_t rows,
			uint32_t columns)
{
	int err;

	if (!weights)
		return npu_fail(-EINVAL, "some of its weights are missing");
	err = npu_check_type(weights, "filter", 1U << type) ?:
							      npu_check_quantised(weights, "filter");
	if (err)
		return err;
	if (!weights->data || weights->zero_point)
		return npu_fail(-EOPNOTSUPP, "its weights are not constant and symmetric");
	if (weights->rank != (rows ? 2 : 1) || weights->shape[weights->rank - 1] != columns ||
	    (rows && weights->shape[0] != rows))
		return npu_fail(-EINVAL, "the shapes of its weights do not fit each other");
	return 0;
}

/* Without its weights, the input gate is the complement of the forget gate. */
static int check_gates(const struct npu_check *c, uint32_t cells, uint32_t outputs)
{
	bool peepholes = npu_check_input(c, NPU_LSTM_PEEPHOLES + 2);
	int err = 0;

	for (uint32_t g = !npu_check_input(c, NPU_LSTM_INPUT_WEIGHTS); !err && g < NR_GATES; g++) {
		err = check_matrix(npu_check_input(c, NPU_LSTM_INPUT_WEIGHTS + g), NPU_TYPE_INT8,
				   cells, c->x->shape[2]);
		err = err   ?:
			      check_matrix(npu_check_input(c, NPU_LSTM_RECURRENT_WEIGHTS + g),
					   NPU_TYPE_INT8, cells, outputs);
		err = err   ?:
			      npu_check_bias(npu_check_input(c, NPU_LSTM_BIASES + g), cells,
					     NPU_TYPES(INT32));
		if (!err && peepholes && g != 2)
			err = check_matrix(npu_check_input(c, NPU_LSTM_PEEPHOLES + g - (g > 2)),
					   NPU_TYPE_INT16, 0, cells);
	}
	return err;
}

static int check_lstm_options(struct npu_check *c)
{
	const struct npu_op_desc *desc = &c->desc;
	struct npu_lstm_params *lstm = &c->op.lstm;

	*lstm = (struct npu_lstm_params){
		.cell_clip = desc->cell_clip,
		.projection_clip = desc->projection_clip,
		.hidden_scale = desc->hidden_scale,
		.hidden_zero_point = desc->hidden_zero_point,
		.time_major = desc->time_major,
	};
	memcpy(lstm->tensors, desc->inputs, sizeof(lstm->tensors));
	if (!npu_scale_log2(npu_check_input(c, NPU_LSTM_CELL_STATE)->scale, &lstm->cell_log2) ||
	    lstm->cell_log2 < MIN_CELL_LOG2 || lstm->cell_log2 > MAX_CELL_LOG2)
		return npu_fail(-EOPNOTSUPP, "its cell's scale is no power of 2 from 2^%d to 2^%d",
				MIN_CELL_LOG2, MAX_CELL_LOG2);
	if (!(desc->cell_clip >= 0) || !(desc->projection_clip >= 0))
		return npu_fail(-EINVAL, "it clips at a negative value");
	if (!isnormal(desc->hidden_scale))
		return npu_fail(-EOPNOTSUPP, "it gives no scale for its hidden state");
	return npu_quantisation_check(NPU_TYPE_INT8, desc->hidden_scale, desc->hidden_zero_point,
				      "hidden state");
}

int npu_check_lstm(struct npu_check *c)
{
	const struct npu_tensor *recurrent = npu_check_input(c, NPU_LSTM_RECURRENT_WEIGHTS + 3);
	const struct npu_tensor *projection = npu_check_input(c, NPU_LSTM_PROJECTION);
	uint64_t batches = c->x->shape[c->desc.time_major];
	int64_t shape[] = { c->x->shape[0], c->x->shape[1], recurrent ? recurrent->shape[1] : 0 };
	uint32_t cells = recurrent ? recurrent->shape[0] : 0, outputs = shape[2];
	int err = npu_check_operand(c, c->x) ?: npu_check_type(c->x, "input", NPU_TYPES(INT8));

	err = err ?: npu_check_rank(c->x, "input", 3) ?: check_gates(c, cells, outputs);
	if (!err && projection)
		err = check_matrix(projection, NPU_TYPE_INT8, outputs, cells) ?:
			      npu_check_bias(npu_check_input(c, NPU_LSTM_PROJECTION_BIAS), outputs,
					     NPU_TYPES(INT32));
	if (err)
		return err;
	if (!projection && cells != outputs)
		return npu_fail(-EINVAL, "it has %u cells and %u outputs", cells, outputs);
	if (npu_check_input(c, NPU_LSTM_NORMS + 1))
		return npu_fail(-EOPNOTSUPP, "it has layer normalisation");

	err = check_state(npu_check_input(c, NPU_LSTM_OUTPUT_STATE), NPU_TYPE_INT8,
			  batches * outputs);
	err = err   ?:
		      check_state(npu_check_input(c, NPU_LSTM_CELL_STATE), NPU_TYPE_INT16,
				  batches * cells);
	return err ?: check_lstm_options(c) ?: npu_tensor_set_shape(&c->out, 3, shape);
}

int npu_check_svdf(struct npu_check *c)
{
	const struct npu_tensor *feature = npu_check_input(c, 1), *time = npu_check_input(c, 2);
	uint32_t filters = feature->shape[0], memory = time->shape[1];
	int32_t rank = c->desc.svdf_rank;
	int64_t shape[] = { c->x->shape[0], rank > 0 ? filters / rank : 0 };
	int err = npu_check_operand(c, c->x) ?: npu_check_type(c->x, "input", NPU_TYPES(INT8));

	err = err ?: npu_check_rank(c->x, "input", 2);
	if (!err && (!shape[1] || filters % rank))
		return npu_fail(-EINVAL, "its %u filters do not fit a rank of %d", filters, rank);
	err = err ?: check_matrix(feature, NPU_TYPE_INT8, filters, c->x->shape[1]);
	err = err ?: check_matrix(time, NPU_TYPE_INT16, filters, memory);
	err = err ?: npu_check_bias(npu_check_input(c, 3), shape[1], NPU_TYPES(INT32));
	err = err ?: check_state(npu_check_input(c, 4), NPU_TYPE_INT16, shape[0] * time->elements);
	if (err)
		return err;

	c->op.weights = c->desc.inputs[1];
	c->op.bias = c->desc.inputs[3];
	c->op.svdf = (struct npu_svdf_params){ c->desc.inputs[2], c->desc.inputs[4], rank };
	return npu_tensor_set_shape(&c->out, 2, shape);
}

int npu_check_variable(struct npu_check *c)
{
	const struct npu_tensor *value = npu_check_input(c, 1);

	if (!c->x->variable)
		return npu_fail(-EINVAL, "its first input is not a variable");
	if (!value)
		return npu_check_type(&c->out, "output", 1U << c->x->type) ?:
									     npu_check_keep_shape(c);
	if (value->type != c->x->type || value->rank != c->x->rank ||
	    memcmp(value->shape, c->x->shape, sizeof(value->shape)) != 0)
		return npu_fail(-EOPNOTSUPP, "it changes the type or shape of its variable");
	c->op.nr_inputs = 2;
	return 0;
}

int npu_check_nothing(struct npu_check *c)
{
	c->op.placement = NPU_PLACE_FOLDED;
	return 0;
}
