// SPDX-License-Identifier: MIT
/*
 * The LSTM and SVDF.
 *
 * An LSTM is unrolled. Its gates' weights are stacked, so that the inputs of all steps take one
 * product, and each step one more. Gates have 12 bits after the point before their function, and
 * 15 after it.
 */
#include <math.h>

#include "window.h"

#define GATE_INPUT_BITS	 12
#define GATE_OUTPUT_BITS 15

/* As the operator's inputs number them. */
enum {
	INPUT_GATE,
	FORGET_GATE,
	CELL_GATE,
	OUTPUT_GATE,
	NR_GATES
};

/* The stack has those with a sigmoid together, and last the one that may be missing. */
static const uint32_t stacked[NR_GATES] = { CELL_GATE, OUTPUT_GATE, FORGET_GATE, INPUT_GATE };
static const uint32_t places[NR_GATES] = { 3, 2, 0, 1 };

struct lstm {
	struct npu_plan *plan;
	const struct npu_op *op;
	uint32_t nr_gates;
	uint32_t cells;
	struct npu_product recurrent;
	struct npu_product projection;
	struct npu_array cell;
};

/* The operator's input @index, or NULL. */
static const struct npu_tensor *operand(const struct lstm *l, uint32_t index)
{
	int32_t tensor = l->op->lstm.tensors[index];

	return tensor == NPU_NO_TENSOR ? NULL : &l->plan->graph->tensors[tensor];
}

static struct npu_array operand_array(const struct lstm *l, uint32_t index)
{
	return npu_tensor_array(l->plan, l->op->lstm.tensors[index]);
}

/* Weights that every step uses are loaded once, if there is a chance that they stay in SRAM. */
static struct npu_array keep_near(const struct lstm *l, struct npu_array weights)
{
	uint32_t steps = npu_op_input(l->plan, l->op, 0)->shape[!l->op->lstm.time_major];
	struct npu_array copy;

	if (steps == 1 ||
	    weights.shape[0] * weights.shape[1] > l->plan->model->target.sram_kib * 1024 / 2)
		return weights;
	copy = npu_temporary(l->plan, 1, weights.shape[0], weights.shape[1]);
	npu_lower_copy(l->plan, l->op, copy, weights);
	return copy;
}

static struct npu_array stack_weights(const struct lstm *l, uint32_t first)
{
	const struct npu_tensor *shape = operand(l, first + CELL_GATE);
	uint8_t *data = l->nr_gates * (uint64_t)shape->bytes <= NPU_MAX_TENSOR_BYTES ?
				calloc(l->nr_gates, shape->bytes) :
				NULL;
	struct npu_array array = { 0 };

	for (size_t i = 0; data && i < l->nr_gates; i++)
		memcpy(data + i * shape->bytes, operand(l, first + stacked[i])->data, shape->bytes);
	if (data)
		array = npu_constant(l->plan, data, l->nr_gates * shape->bytes);
	else
		l->plan->err = l->plan->err ?: npu_fail_nomem();
	free(data);
	array.bytes = 1;
	return NPU_RESHAPE(array, l->nr_gates * l->cells, shape->shape[1]);
}

/* The product of values like @in with the gates' weights from input @first on. */
static struct npu_product gate_product(const struct lstm *l, uint32_t first,
				       const struct npu_tensor *in, uint32_t bytes)
{
	uint32_t count = l->nr_gates * l->cells;
	struct npu_channel *records = calloc(count, sizeof(*records));
	struct npu_product p = {
		.task = npu_typed_task(NPU_OPCODE_CONV, in->zero_point, NPU_ROUND_32,
				       (struct npu_factor){ 0 }, npu_bounds_of(bytes)),
		.weights = stack_weights(l, first),
	};

	for (uint32_t i = 0; records && i < count; i++) {
		uint32_t gate = stacked[i / l->cells];
		struct npu_factor factor = npu_quant_factor(
			ldexpf(operand(l, first + gate)->scale * in->scale, GATE_INPUT_BITS));

		if (first == NPU_LSTM_INPUT_WEIGHTS)
			records[i].bias =
				npu_quant_bias(l->plan->graph,
					       l->op->lstm.tensors[NPU_LSTM_BIASES + gate],
					       i % l->cells);
		records[i].multiplier = factor.multiplier;
		records[i].shift = (int8_t)factor.shift;
	}
	p.channels = npu_channel_array(l->plan, records, count);
	return p;
}

/* A product with one factor, and a @bias that may be NPU_NO_TENSOR. */
static struct npu_array bias_channels(struct npu_plan *plan, int32_t bias, uint32_t count,
				      struct npu_factor factor)
{
	struct npu_channel *records = calloc(count, sizeof(*records));

	for (uint32_t i = 0; records && i < count; i++)
		records[i] = (struct npu_channel){ npu_quant_bias(plan->graph, bias, i),
						   factor.multiplier, (int8_t)factor.shift };
	return npu_channel_array(plan, records, count);
}

/* Narrow @bounds to @real either side of 0, unless that rounds down to nothing. */
static struct npu_bounds clip(struct npu_bounds bounds, float real, float scale)
{
	int32_t limit = (int32_t)fminf(real / scale, (float)bounds.max);

	return limit > 0 ? (struct npu_bounds){ bounds.zero, -limit, limit } : bounds;
}

/* Before a projection, the reference has this negated. That shows only where a value saturates. */
static int32_t hidden_zero(const struct lstm *l)
{
	return l->op->lstm.hidden_zero_point * (operand(l, NPU_LSTM_PROJECTION) ? -1 : 1);
}

static struct npu_product projection_product(const struct lstm *l)
{
	const struct npu_tensor *state = operand(l, NPU_LSTM_OUTPUT_STATE);
	const struct npu_tensor *weights = operand(l, NPU_LSTM_PROJECTION);
	const struct npu_lstm_params *params = &l->op->lstm;
	struct npu_factor factor =
		npu_quant_factor(weights->scale * params->hidden_scale / state->scale);
	struct npu_bounds bounds = clip(npu_quant_bounds(state, NPU_ACTIVATION_NONE),
					params->projection_clip,
					npu_op_output(l->plan, l->op)->scale);

	return (struct npu_product){
		.task = npu_typed_task(NPU_OPCODE_CONV, hidden_zero(l), NPU_ROUND_32, factor,
				       bounds),
		.weights = keep_near(l, operand_array(l, NPU_LSTM_PROJECTION)),
		.channels = bias_channels(l->plan, params->tensors[NPU_LSTM_PROJECTION_BIAS],
					  weights->shape[0], factor),
	};
}

/* Apply @kept, whose weights are still a matrix, to @in. */
static void multiply(const struct lstm *l, const struct npu_product *kept, struct npu_array out,
		     struct npu_array in)
{
	struct npu_product p = npu_matrix_product(kept->task, out, in, kept->weights);

	p.channels = kept->channels;
	npu_lower_product(l->plan, l->op, &p);
}

/* The result of a function of @a, and perhaps @b, in a new array of int16. */
static struct npu_array apply(const struct lstm *l, struct npu_calc calc, struct npu_array a,
			      struct npu_array b)
{
	struct npu_array out = npu_temporary(l->plan, sizeof(int16_t), a.shape[0], a.shape[1]);

	NPU_CALC(l->plan, l->op, calc, out, a, b);
	return out;
}

static struct npu_calc product_calc(int right)
{
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_MUL);

	calc.shift[NPU_CALC_OUT] = (int8_t)-right;
	return calc;
}

static struct npu_array hyperbolic(const struct lstm *l, struct npu_array x, int integer_bits)
{
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_GATE_TANH);

	calc.left = integer_bits;
	return apply(l, calc, x, x);
}

static struct npu_array sigmoid(const struct lstm *l, struct npu_array x)
{
	return apply(l, npu_calc_plain(NPU_FUNCTION_GATE_SIGMOID), x, x);
}

static bool has_peepholes(const struct lstm *l)
{
	return operand(l, NPU_LSTM_PEEPHOLES + 2);
}

/* The value of @gate. With peepholes, @stack has yet to see the cell and pass the sigmoid. */
static struct npu_array open_gate(const struct lstm *l, struct npu_array stack, uint32_t gate)
{
	struct npu_array x = npu_array_part(stack, 1, (places[gate] - 1) * l->cells, l->cells),
			 seen;
	uint32_t peephole = NPU_LSTM_PEEPHOLES + MIN(gate, 2);
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_MUL);

	if (!has_peepholes(l))
		return x;
	npu_calc_set_factor(&calc, NPU_CALC_OUT,
			    npu_quant_factor(ldexpf(operand(l, peephole)->scale,
						    l->op->lstm.cell_log2 + GATE_INPUT_BITS)));
	seen = npu_temporary(l->plan, sizeof(int32_t), x.shape[0], l->cells);
	NPU_CALC(l->plan, l->op, calc, seen, l->cell,
		 npu_array_expand(operand_array(l, peephole), 0));
	return sigmoid(l, apply(l, npu_calc_plain(NPU_FUNCTION_ADD), x, seen));
}

static struct npu_array complement(const struct lstm *l, struct npu_array gate)
{
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_ABS);

	calc.zero[NPU_CALC_A] = INT16_MAX;
	return apply(l, calc, gate, gate);
}

static void update_cell(struct lstm *l, struct npu_array stack, struct npu_array candidate)
{
	const struct npu_lstm_params *params = &l->op->lstm;
	struct npu_array forget = open_gate(l, stack, FORGET_GATE), kept, added;
	struct npu_array admit = l->nr_gates == NR_GATES ? open_gate(l, stack, INPUT_GATE) :
							   complement(l, forget);
	struct npu_calc sum = npu_calc_plain(NPU_FUNCTION_ADD);

	kept = apply(l, product_calc(GATE_OUTPUT_BITS), forget, l->cell);
	added = apply(l, product_calc(2 * GATE_OUTPUT_BITS + params->cell_log2), admit, candidate);
	npu_calc_set_bounds(&sum, clip(npu_bounds_of(sizeof(int16_t)), params->cell_clip,
				       operand(l, NPU_LSTM_CELL_STATE)->scale));
	l->cell = apply(l, sum, kept, added);
}

/* One step: from its input's part of the gates and the output before it, to @out. */
static void step(struct lstm *l, struct npu_array out, struct npu_array gates,
		 struct npu_array last)
{
	const struct npu_lstm_params *params = &l->op->lstm;
	struct npu_array sums = npu_temporary(l->plan, sizeof(int32_t), gates.shape[0],
					      gates.shape[1]);
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_MUL);
	struct npu_array stack, hidden = out, squashed;

	multiply(l, &l->recurrent, sums, last);
	gates = apply(l, npu_calc_plain(NPU_FUNCTION_ADD), gates, sums);
	stack = npu_array_part(gates, 1, l->cells, gates.shape[1] - l->cells);
	if (!has_peepholes(l))
		stack = sigmoid(l, stack);
	update_cell(l, stack,
		    hyperbolic(l, npu_array_part(gates, 1, 0, l->cells),
			       GATE_OUTPUT_BITS - GATE_INPUT_BITS));

	if (operand(l, NPU_LSTM_PROJECTION))
		hidden = npu_temporary(l->plan, 1, out.shape[0], l->cells);
	npu_calc_set_factor(&calc, NPU_CALC_OUT,
			    npu_quant_factor((float)(ldexp(1, -2 * GATE_OUTPUT_BITS) /
						     params->hidden_scale)));
	npu_calc_set_bounds(&calc, (struct npu_bounds){ hidden_zero(l), INT8_MIN, INT8_MAX });
	squashed = hyperbolic(l, l->cell, GATE_OUTPUT_BITS + params->cell_log2);
	NPU_CALC(l->plan, l->op, calc, hidden, open_gate(l, stack, OUTPUT_GATE), squashed);
	if (operand(l, NPU_LSTM_PROJECTION))
		multiply(l, &l->projection, out, hidden);
}

int npu_lower_lstm(struct npu_plan *plan, const struct npu_op *op)
{
	struct npu_array in = npu_tensor_array(plan, op->inputs[0]);
	struct npu_array out = npu_tensor_array(plan, op->output), gates, state, cell, last;
	uint32_t time = !op->lstm.time_major, batches = in.shape[!time];
	uint32_t rows = in.shape[0] * in.shape[1];
	struct lstm l = { plan, op };
	struct npu_product inputs;

	l.nr_gates = NR_GATES - !operand(&l, NPU_LSTM_INPUT_WEIGHTS);
	l.cells = operand(&l, NPU_LSTM_INPUT_WEIGHTS + CELL_GATE)->shape[0];
	inputs = gate_product(&l, NPU_LSTM_INPUT_WEIGHTS, npu_op_input(plan, op, 0),
			      sizeof(int16_t));
	gates = npu_temporary(plan, sizeof(int16_t), rows, l.nr_gates * l.cells);
	multiply(&l, &inputs, gates, NPU_RESHAPE(in, rows, in.shape[2]));
	gates = NPU_RESHAPE(gates, in.shape[0], in.shape[1], gates.shape[1]);

	l.recurrent = gate_product(&l, NPU_LSTM_RECURRENT_WEIGHTS,
				   operand(&l, NPU_LSTM_OUTPUT_STATE), sizeof(int32_t));
	l.recurrent.weights = keep_near(&l, l.recurrent.weights);
	if (operand(&l, NPU_LSTM_PROJECTION))
		l.projection = projection_product(&l);
	last = state = NPU_RESHAPE(operand_array(&l, NPU_LSTM_OUTPUT_STATE), batches, out.shape[2]);
	l.cell = cell = NPU_RESHAPE(operand_array(&l, NPU_LSTM_CELL_STATE), batches, l.cells);

	for (uint32_t t = 0; t < in.shape[time] && !plan->err; t++) {
		step(&l, npu_array_at(out, time, t), npu_array_at(gates, time, t), last);
		last = npu_array_at(out, time, t);
	}
	npu_lower_copy(plan, op, cell, l.cell);
	return npu_lower_copy(plan, op, state, last);
}

/*
 * The state has each filter's latest features, oldest first. They are copied with the filters of a
 * unit as taps and the units as channels, so that the sum over time is a depthwise product.
 */
int npu_lower_svdf(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *tensors = plan->graph->tensors, *in = npu_op_input(plan, op, 0);
	const struct npu_tensor *time = &tensors[op->svdf.time_weights],
				*out = npu_op_output(plan, op);
	uint32_t batches = in->shape[0], units = out->shape[1], rank = op->svdf.rank;
	uint32_t memory = time->shape[1];
	float scale = tensors[op->svdf.state].scale;
	struct npu_factor to_state =
		npu_quant_factor(in->scale * tensors[op->weights].scale / scale);
	struct npu_factor to_output = npu_quant_factor(scale * time->scale / out->scale);
	struct npu_array state = NPU_RESHAPE(npu_tensor_array(plan, op->svdf.state), batches, units,
					     rank, memory);
	struct npu_array features = npu_temporary(plan, sizeof(int16_t), batches, units * rank);
	struct npu_array image =
		NPU_RESHAPE(npu_temporary(plan, sizeof(int16_t), batches, time->elements), batches,
			    rank, memory, units);
	struct npu_array copy = npu_array_swap(npu_array_swap(image, 2, 3), 1, 2), weights;
	struct npu_product p = npu_matrix_product(npu_typed_task(NPU_OPCODE_CONV, in->zero_point,
								 NPU_ROUND_32, to_state,
								 npu_bounds_of(sizeof(int16_t))),
						  features, npu_tensor_array(plan, op->inputs[0]),
						  npu_tensor_array(plan, op->weights));

	npu_lower_product(plan, op, &p);
	if (memory > 1)
		npu_lower_copy(plan, op, npu_array_part(copy, 3, 0, memory - 1),
			       npu_array_part(state, 3, 1, memory - 1));
	npu_lower_copy(plan, op, npu_array_at(copy, 3, memory - 1),
		       NPU_RESHAPE(features, batches, units, rank));
	npu_lower_copy(plan, op, state, copy);

	weights = NPU_RESHAPE(npu_tensor_array(plan, op->svdf.time_weights), units, rank, memory);
	p = (struct npu_product){
		.task = npu_typed_task(NPU_OPCODE_DEPTHWISE, 0, NPU_ROUND_32, to_output,
				       npu_quant_bounds(out, NPU_ACTIVATION_NONE)),
		.g = { NPU_RESHAPE(npu_tensor_array(plan, op->output), batches, 1, 1, units),
		       image,
		       { .size = { rank, memory } } },
		.weights = npu_array_swap(npu_array_expand(npu_array_expand(weights, 3), 3), 0, 4),
		.channels = bias_channels(plan, op->bias, units, to_output),
	};
	return npu_lower_product(plan, op, &p);
}
