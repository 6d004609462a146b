// SPDX-License-Identifier: MIT
/* Pools, reductions, and the operators that normalise rows. */
#include "window.h"

/* The output of L2_NORMALIZATION has this many bits after the point, and LOG_SOFTMAX's that many. */
#define NORM_FRACTION_BITS 7
#define LOG_FRACTION_BITS  4

/* A pool of bytes takes the plain form of its opcode. */
static int add_pool(struct npu_plan *plan, const struct npu_op *op, struct npu_task task,
		    const struct npu_geometry *g)
{
	const struct npu_typed typed = task.window.typed;
	struct npu_window *w = &task.window;
	struct npu_node node;

	if (g->in.bytes == 1) {
		task.flags = g->out.bytes == sizeof(int64_t) ? NPU_TASK_WIDE : 0;
		w->typed = (struct npu_typed){ 0 };
		w->channels = 0;
		w->in_zero = (int8_t)typed.in_zero;
		w->quant.zero = (int8_t)typed.out_zero;
		w->quant.min = (int8_t)typed.min;
		w->quant.max = (int8_t)typed.max;
	}
	npu_window_node(&node, plan, op, &task, g);
	return npu_plan_add_node(plan, &node);
}

static struct npu_task plain_pool(enum npu_opcode opcode, int32_t in_zero, struct npu_bounds out)
{
	return npu_typed_task(opcode, in_zero, NPU_ROUND_NONE, (struct npu_factor){ 0 }, out);
}

int npu_lower_pool(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *out = npu_op_output(plan, op);
	const struct npu_geometry g = { npu_tensor_array(plan, op->output),
					npu_tensor_array(plan, op->inputs[0]), op->window };
	struct npu_bounds bounds = npu_quant_bounds(out, op->activation);
	bool maximum = op->type == NPU_OP_MAX_POOL_2D;

	/* An average is of the stored values, so it rounds away from their 0. */
	bounds.zero = -npu_quant_offset(out);
	return add_pool(plan, op,
			plain_pool(maximum ? NPU_OPCODE_POOL_MAX : NPU_OPCODE_POOL_AVG, bounds.zero,
				   bounds),
			&g);
}

/* See @in as kept rows, reduced columns and kept channels; false if its reduced axes lie apart. */
static bool reduce_shape(const struct npu_tensor *in, uint32_t axes, uint32_t shape[4])
{
	uint32_t part = ROW;
	bool adjacent = true;

	shape[BATCH] = shape[ROW] = shape[COL] = shape[CHANNEL] = 1;
	for (uint32_t i = 0; i < in->rank; i++) {
		if (in->shape[i] == 1)
			continue;
		if (axes >> i & 1) {
			adjacent &= part != CHANNEL;
			part = COL;
		} else if (part == COL) {
			part = CHANNEL;
		}
		shape[part] *= in->shape[i];
	}
	return adjacent;
}

/* Copy the input of @op to a new buffer, with the reduced axes first. */
static struct npu_array gather_reduced_axes(struct npu_plan *plan, const struct npu_op *op)
{
	struct npu_array in = npu_tensor_array(plan, op->inputs[0]), from = in, to;
	uint32_t count = 0;

	for (uint32_t kept = 0; kept < 2; kept++) {
		for (uint32_t i = 0; i < in.rank; i++) {
			if ((op->reduce.axes >> i & 1) == kept)
				continue;
			from.shape[count] = in.shape[i];
			from.stride[count++] = in.stride[i];
		}
	}
	to = npu_temporary(plan, in.bytes, 1, npu_op_input(plan, op, 0)->elements);
	npu_lower_copy(plan, op, npu_array_reshape(to, from.rank, from.shape), from);
	return to;
}

int npu_lower_reduce(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0), *out = npu_op_output(plan, op);
	struct npu_geometry g = { npu_tensor_array(plan, op->output),
				  npu_tensor_array(plan, op->inputs[0]) };
	struct npu_task task = plain_pool(NPU_OPCODE_POOL_MAX, 0, npu_bounds_of(g.in.bytes));
	uint32_t shape[4];

	if (!reduce_shape(in, op->reduce.axes, shape)) {
		g.in = gather_reduced_axes(plan, op);
		shape[ROW] = 1;
		shape[CHANNEL] = out->elements;
	}
	g.in = npu_array_reshape(g.in, 4, shape);
	g.out = NPU_RESHAPE(g.out, 1, shape[ROW], 1, shape[CHANNEL]);
	g.window.size[1] = shape[COL];

	if (op->type == NPU_OP_MEAN || op->type == NPU_OP_SUM)
		task = npu_typed_task(NPU_OPCODE_POOL_SUM, npu_quant_zero(in), NPU_ROUND_32,
				      npu_quant_mean(in, out,
						     op->type == NPU_OP_SUM ? 1 : shape[COL]),
				      npu_quant_bounds(out, NPU_ACTIVATION_NONE));
	else if (op->type == NPU_OP_ARG_MAX)
		task = plain_pool(NPU_OPCODE_ARGMAX, 0, (struct npu_bounds){ 0 });
	return add_pool(plan, op, task, &g);
}

/* An operator on the rows of @in. */
struct rows {
	struct npu_plan *plan;
	const struct npu_op *op;
	struct npu_array out;
	struct npu_array in;
};

static struct npu_array like_rows(const struct rows *r, uint32_t bytes)
{
	return npu_temporary(r->plan, bytes, r->in.shape[0], r->in.shape[1]);
}

static struct npu_array pool_rows(const struct rows *r, enum npu_opcode opcode, struct npu_array in)
{
	uint32_t bytes = opcode == NPU_OPCODE_POOL_MAX ? in.bytes : sizeof(int32_t);
	struct npu_array column = npu_temporary(r->plan, bytes, in.shape[0], 1);

	npu_reduce_rows(r->plan, r->op, plain_pool(opcode, 0, npu_bounds_of(bytes)), column, in);
	return column;
}

static struct npu_calc result_calc(const struct rows *r, enum npu_function function)
{
	struct npu_calc calc = npu_calc_plain(function);

	npu_calc_set_bounds(&calc,
			    npu_quant_bounds(npu_op_output(r->plan, r->op), NPU_ACTIVATION_NONE));
	return calc;
}

static int lower_norm(const struct rows *r)
{
	const struct npu_tensor *in = npu_op_input(r->plan, r->op, 0);
	struct npu_calc square = npu_calc_plain(NPU_FUNCTION_MUL);
	struct npu_calc divide = result_calc(r, NPU_FUNCTION_NORMALIZE);
	struct npu_array squares = like_rows(r, sizeof(int32_t));

	square.zero[NPU_CALC_A] = square.zero[NPU_CALC_B] = (int16_t)npu_quant_zero(in);
	NPU_CALC(r->plan, r->op, square, squares, r->in, r->in);

	/* The reference rounds unsigned values in another order. */
	divide.zero[NPU_CALC_A] = square.zero[NPU_CALC_A];
	if (in->type == NPU_TYPE_UINT8)
		divide.left = NORM_FRACTION_BITS;
	else
		divide.shift[NPU_CALC_A] = NORM_FRACTION_BITS;
	return NPU_CALC(r->plan, r->op, divide, r->out, r->in,
			pool_rows(r, NPU_OPCODE_POOL_SUM, squares));
}

/* LOG_SOFTMAX, or SOFTMAX with a wider result, in the steps of the opcode SOFTMAX. */
static int lower_byte_softmax(const struct rows *r)
{
	struct npu_array distances = like_rows(r, sizeof(int16_t)),
			 terms = like_rows(r, sizeof(int32_t));
	bool logarithm = r->op->type == NPU_OP_LOG_SOFTMAX;
	struct npu_calc last = result_calc(r,
					   logarithm ? NPU_FUNCTION_LOG_SHARE : NPU_FUNCTION_SHARE);
	float scale = npu_op_input(r->plan, r->op, 0)->scale;
	int32_t table[256], addends[256];

	npu_softmax_table(scale, r->op->beta, table);
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		addends[i] = (int32_t)npu_rshift(table[i], NPU_SUM_INTEGER_BITS);
	if (logarithm)
		npu_softmax_arguments(scale, r->op->beta, table);
	last.left = 31 - NPU_LOG_INTEGER_BITS - LOG_FRACTION_BITS;

	NPU_CALC(r->plan, r->op, npu_calc_plain(NPU_FUNCTION_SUB), distances,
		 pool_rows(r, NPU_OPCODE_POOL_MAX, r->in), r->in);
	NPU_CALC(r->plan, r->op, npu_calc_plain(NPU_FUNCTION_WORD), terms, distances,
		 npu_constant(r->plan, addends, sizeof(addends)));
	terms = pool_rows(r, NPU_OPCODE_POOL_SUM, terms);
	return NPU_CALC(r->plan, r->op, last, r->out, distances, terms,
			npu_constant(r->plan, table, sizeof(table)));
}

static int lower_wide_softmax(const struct rows *r)
{
	struct npu_array arguments = like_rows(r, sizeof(int16_t)),
			 terms = like_rows(r, sizeof(int16_t));
	struct npu_calc distance = npu_calc_plain(NPU_FUNCTION_SUB);
	struct npu_calc divide = npu_calc_plain(NPU_FUNCTION_CURVE_SHARE);
	float scale = npu_op_input(r->plan, r->op, 0)->scale;
	int16_t points[NPU_CURVE_POINTS];
	struct npu_array sums;

	npu_calc_set_factor(&distance, NPU_CALC_OUT,
			    npu_quant_factor(scale * r->op->beta / (NPU_EXP_REACH / UINT16_MAX)));
	distance.zero[NPU_CALC_OUT] = INT16_MAX;
	NPU_CALC(r->plan, r->op, distance, arguments, r->in,
		 pool_rows(r, NPU_OPCODE_POOL_MAX, r->in));

	npu_softmax_points(false, points);
	NPU_CALC(r->plan, r->op, npu_calc_plain(NPU_FUNCTION_CURVE), terms, arguments,
		 npu_constant(r->plan, points, sizeof(points)));
	sums = pool_rows(r, NPU_OPCODE_POOL_SUM, terms);

	npu_softmax_points(true, points);
	divide.min = 0;
	return NPU_CALC(r->plan, r->op, divide, r->out, terms, sums,
			npu_constant(r->plan, points, sizeof(points)));
}

int npu_lower_rows(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0);
	uint32_t depth = in->shape[in->rank - 1], count = in->elements / depth;
	const struct rows r = { plan, op,
				NPU_RESHAPE(npu_tensor_array(plan, op->output), count, depth),
				NPU_RESHAPE(npu_tensor_array(plan, op->inputs[0]), count, depth) };

	if (op->type == NPU_OP_L2_NORMALIZATION)
		return lower_norm(&r);
	if (r.in.bytes > 1)
		return lower_wide_softmax(&r);
	if (op->type == NPU_OP_SOFTMAX && r.out.bytes == 1)
		return npu_lower_softmax(plan, op);
	return lower_byte_softmax(&r);
}
