// SPDX-License-Identifier: MIT
/* Operators that move values, or make each element from one element of each input. */
#include "lower.h"

#define INT16_VALUES 65536

struct mover {
	struct npu_plan *plan;
	const struct npu_op *op;
};

static struct npu_array walk_array(struct npu_plan *plan, const struct npu_move *move,
				   const struct npu_walk *walk)
{
	struct npu_array array = npu_tensor_array(plan, walk->tensor);

	array.offset = walk->offset * array.bytes;
	array.rank = move->rank;
	for (uint32_t i = 0; i < move->rank; i++) {
		array.shape[i] = move->shape[i];
		array.stride[i] = (int32_t)(walk->stride[i] * array.bytes);
	}
	return array;
}

/* Pass @in, as @from, through the function that @op applies to it. */
static int add_lookup(struct npu_plan *plan, const struct npu_op *op, const struct npu_tensor *in,
		      struct npu_array to, struct npu_array from)
{
	int8_t table[NPU_LOOKUP_BYTES];

	npu_lookup_table(op, in, npu_op_output(plan, op), table);
	return npu_lower_lookup(plan, op, to, from, table);
}

static int lower_move(void *context, const struct npu_move *move)
{
	struct npu_plan *plan = ((struct mover *)context)->plan;
	const struct npu_op *op = ((struct mover *)context)->op;
	const struct npu_tensor *out = &plan->graph->tensors[move->to.tensor], *in;
	struct npu_array to = walk_array(plan, move, &move->to), from;

	if (move->from.tensor == NPU_NO_TENSOR)
		return npu_lower_fill(plan, op, to, op->pad.value - npu_quant_offset(out));
	in = &plan->graph->tensors[move->from.tensor];
	from = walk_array(plan, move, &move->from);
	if (op->type == NPU_OP_CONCATENATION && out->type == NPU_TYPE_UINT8 && out->nr_scales &&
	    (in->scale != out->scale || in->zero_point != out->zero_point))
		return add_lookup(plan, op, in, to, from);
	return npu_lower_copy(plan, op, to, from);
}

int npu_lower_moves(struct npu_plan *plan, const struct npu_op *op)
{
	if (op->type == NPU_OP_GATHER && op->nr_inputs > 1)
		return npu_lower_gather(plan, op, &op->gather, npu_tensor_array(plan, op->output),
					npu_tensor_array(plan, op->inputs[0]),
					npu_tensor_array(plan, op->inputs[1]));
	return npu_op_moves(plan->graph, op, lower_move, &(struct mover){ plan, op });
}

int npu_lower_unary(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0), *out = npu_op_output(plan, op);
	struct npu_array from = npu_tensor_array(plan, op->inputs[0]), table = { 0 };
	struct npu_array to = npu_tensor_array(plan, op->output);
	int16_t points[NPU_CURVE_POINTS];
	struct npu_calc calc;

	if (from.bytes == 1 && to.bytes == 1)
		return add_lookup(plan, op, in, to, from);

	calc = npu_quant_calc(plan->graph, op);
	if (calc.function == NPU_FUNCTION_CURVE)
		npu_curve_points(op->type, in, out->scale, points);
	else
		npu_sigmoid_points((uint16_t *)points);
	if (npu_function_table_bytes(calc.function))
		table = npu_constant(plan, points, npu_function_table_bytes(calc.function));
	return NPU_CALC(plan, op, calc, to, from, table);
}

bool npu_is_narrow_sum(const struct npu_plan *plan, const struct npu_op *op)
{
	return npu_type_size(npu_op_output(plan, op)->type) == 1 &&
	       npu_quant_calc(plan->graph, op).shift[NPU_CALC_OUT] <= 0;
}

int npu_lower_binary(struct npu_plan *plan, const struct npu_op *op)
{
	struct npu_array arrays[NPU_CALC_VIEWS] = { npu_tensor_array(plan, op->output) };
	enum npu_opcode opcode = NPU_OPCODE_CALC;

	for (uint32_t i = 0; i < 2; i++)
		arrays[NPU_CALC_A + i] = npu_array_reshape(npu_tensor_array(plan, op->inputs[i]),
							   arrays->rank, op->broadcast.shape[i]);
	if (op->type == NPU_OP_MUL && arrays->bytes == 1)
		opcode = NPU_OPCODE_MUL;
	else if ((op->type == NPU_OP_ADD || op->type == NPU_OP_SUB) && npu_is_narrow_sum(plan, op))
		opcode = op->type == NPU_OP_ADD ? NPU_OPCODE_ADD : NPU_OPCODE_SUB;

	if (opcode == NPU_OPCODE_CALC)
		return npu_lower_calc(plan, op, npu_quant_calc(plan->graph, op), arrays);
	return npu_lower_arith(plan, op, opcode,
			       npu_quant_arith(plan->graph, op, npu_op_input(plan, op, 0),
					       npu_op_input(plan, op, 1)),
			       arrays);
}

/* Tabulate @formula for @count values of its origin, from the lowest on, in entries of @bytes. */
static void tabulate(const struct npu_graph *graph, const struct npu_formula *formula,
		     const struct npu_tensor *out, uint32_t count, size_t bytes, uint8_t *table)
{
	int32_t lowest = npu_quant_offset(&graph->tensors[formula->origin]) - (int32_t)count / 2;
	struct npu_bounds range = npu_bounds_of(npu_type_size(out->type));

	for (int32_t i = 0; i < count; i++) {
		union npu_float_bits y = { .value = npu_formula_value(graph, formula, lowest + i) };

		if (out->type != NPU_TYPE_FLOAT32)
			y.bits = (int32_t)npu_clamp(npu_quantize(y.value, out->scale) +
							    npu_quant_zero(out),
						    range.min, range.max);
		memcpy(table + i * bytes, &y, bytes);
	}
}

/* A table of every int16 is too large for SRAM, so it is gathered from. */
static int lower_wide_formula(struct npu_plan *plan, const struct npu_op *op,
			      const struct npu_formula *formula, int32_t to)
{
	const struct npu_tensor *out = &plan->graph->tensors[to];
	struct npu_array indices = npu_temporary(plan, sizeof(int32_t), 1, out->elements), table;
	const struct npu_gather_params shape = { 1, 1, INT16_VALUES, 1, out->elements };
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_SCALE);
	uint32_t bytes = npu_type_size(out->type);
	uint8_t *values = calloc(INT16_VALUES, bytes);

	if (!values)
		return npu_fail_nomem();
	tabulate(plan->graph, formula, out, INT16_VALUES, bytes, values);
	table = npu_constant(plan, values, INT16_VALUES * bytes);
	table.bytes = bytes;
	free(values);

	calc.zero[NPU_CALC_A] = INT16_MIN;
	NPU_CALC(plan, op, calc, indices,
		 NPU_RESHAPE(npu_tensor_array(plan, formula->origin), 1, out->elements));
	return npu_lower_gather(plan, op, &shape, npu_tensor_array(plan, to), table, indices);
}

static int lower_formula(struct npu_plan *plan, const struct npu_op *op,
			 const struct npu_formula *formula, int32_t to)
{
	const struct npu_tensor *in = &plan->graph->tensors[formula->origin];
	const struct npu_tensor *out = &plan->graph->tensors[to];
	struct npu_array from = NPU_RESHAPE(npu_tensor_array(plan, formula->origin), out->elements);
	struct npu_array array = NPU_RESHAPE(npu_tensor_array(plan, to), out->elements);
	struct npu_calc calc = npu_calc_plain(NPU_FUNCTION_WORD);
	uint8_t table[256 * sizeof(int32_t)];

	if (out->type == NPU_TYPE_FLOAT32 && formula->nr_steps == 1) {
		calc.function = NPU_FUNCTION_TO_FLOAT;
		calc.zero[NPU_CALC_A] = (int16_t)npu_quant_zero(in);
		memcpy(&calc.multiplier[NPU_CALC_A], &in->scale, sizeof(in->scale));
		return NPU_CALC(plan, op, calc, array, from);
	}
	if (from.bytes > 1)
		return lower_wide_formula(plan, op, formula, to);

	tabulate(plan->graph, formula, out, 256, array.bytes > 1 ? sizeof(int32_t) : 1, table);
	if (array.bytes == 1)
		return npu_lower_lookup(plan, op, array, from, (int8_t *)table);
	calc.zero[NPU_CALC_A] = INT8_MIN;
	return NPU_CALC(plan, op, calc, array, from, npu_constant(plan, table, sizeof(table)));
}

/* The tasks go to the function's last operator, unless that is only the DEQUANTIZE. */
int npu_lower_formula(struct npu_plan *plan, int32_t source, int32_t to)
{
	const struct npu_tensor *tensors = plan->graph->tensors;
	const struct npu_formula *formula = tensors[source].formula;
	int32_t payer = tensors[formula->nr_steps > 1 ? source : to].producer;

	plan->model->layers[tensors[to].producer].status = DRM_NPU_LAYER_OPTIMIZED_OUT;
	plan->model->layers[payer].status = DRM_NPU_LAYER_EXECUTED;
	plan->err = lower_formula(plan, &plan->graph->ops[payer], formula, to);
	return plan->err;
}

int npu_lower_quantize(struct npu_plan *plan, const struct npu_op *op)
{
	if (plan->graph->tensors[op->source].formula)
		return npu_lower_formula(plan, op->source, op->output);
	return npu_lower_unary(plan, op);
}
