// SPDX-License-Identifier: MIT
/* Convolutions and matrix products. */
#include "window.h"

static uint32_t groups_of(const struct npu_plan *plan, const struct npu_op *op)
{
	if (op->type != NPU_OP_CONV_2D)
		return 1;
	return npu_op_input(plan, op, 0)->shape[3] / plan->graph->tensors[op->weights].shape[3];
}

bool npu_is_packed(const struct npu_plan *plan, const struct npu_op *op)
{
	return op->type >= NPU_OP_CONV_2D && op->type <= NPU_OP_FULLY_CONNECTED &&
	       op->nr_inputs == 1 && npu_op_input(plan, op, 0)->type != NPU_TYPE_INT16 &&
	       groups_of(plan, op) == 1;
}

uint32_t npu_dilated_axis(const struct npu_plan *plan, const struct npu_op *split,
			  const struct npu_op *conv)
{
	bool sequence = npu_op_output(plan, split)->rank == 3;

	return sequence && npu_op_input(plan, conv, 0)->shape[ROW] == 1 ? COL : ROW;
}

/* Go straight from what @g->before reads to what @g->after writes. */
static void dilate(const struct npu_plan *plan, const struct npu_op *op, struct npu_geometry *g)
{
	uint32_t first = npu_dilated_axis(plan, g->before, op), axes = g->in.rank - 2;

	for (uint32_t i = 0; i < axes; i++) {
		g->window.dilation[first - ROW + i] = g->before->pad.block[i];
		g->window.pad[first - ROW + i] = g->before->pad.before[1 + i] -
						 g->after->pad.before[1 + i];
	}
	if (axes == 1) {
		g->in = npu_array_expand(g->in, ROW + COL - first);
		g->out = npu_array_expand(g->out, ROW + COL - first);
	}
}

static struct npu_geometry conv_geometry(struct npu_plan *plan, const struct npu_op *op,
					 const struct npu_op *before, const struct npu_op *after)
{
	const struct npu_tensor *out = npu_op_output(plan, op);
	struct npu_geometry g = {
		.out = npu_tensor_array(plan, (after ?: op)->output),
		.in = npu_tensor_array(plan, (before ?: op)->inputs[0]),
		.before = before,
		.after = after,
	};
	uint32_t rows = op->dense.rows, depth = op->dense.depth, units = op->dense.units;

	if (op->type != NPU_OP_FULLY_CONNECTED) {
		g.window = op->window;
		if (before && after && before->type == NPU_OP_SPACE_TO_BATCH_ND) {
			dilate(plan, op, &g);
			return g;
		}
		g.out = npu_array_reshape(g.out, out->rank, out->shape);
		for (uint32_t i = 0; before && i < 2; i++)
			g.window.pad[i] += before->pad.before[ROW + i];
		for (uint32_t i = 0; i < 2; i++)
			if (g.window.size[i] != 1 || g.window.stride[i] != 1 ||
			    g.in.shape[ROW + i] != g.out.shape[ROW + i])
				return g;
		rows = npu_tensor_span(out, 0, CHANNEL);
		depth = g.in.shape[CHANNEL];
		units = g.out.shape[CHANNEL];
	}
	/* Pixels that do not see their neighbours make one long row, which tiles best. */
	g.in = NPU_RESHAPE(g.in, 1, 1, rows, depth);
	g.out = NPU_RESHAPE(g.out, 1, 1, rows, units);
	return g;
}

static enum npu_opcode opcode_of(const struct npu_op *op)
{
	return op->type == NPU_OP_DEPTHWISE_CONV_2D ? NPU_OPCODE_DEPTHWISE : NPU_OPCODE_CONV;
}

static void add_addend(struct npu_plan *plan, struct npu_node *node, const struct npu_op *op,
		       const struct npu_geometry *g)
{
	int32_t other = g->after->inputs[g->after->inputs[0] == op->output];

	npu_node_add_array(node, npu_array_reshape(npu_tensor_array(plan, other), 4, g->out.shape),
			   NULL)
		->op = node->after;
	node->task.window.add = npu_quant_arith(plan->graph, g->after, npu_op_output(plan, op),
						&plan->graph->tensors[other]);
}

static int lower_packed(struct npu_plan *plan, const struct npu_op *op,
			const struct npu_geometry *g)
{
	const struct npu_tensor *weights = &plan->graph->tensors[op->weights];
	uint64_t bytes = weights->bytes + (uint64_t)g->out.shape[CHANNEL] * NPU_CHANNEL_BYTES;
	int buffer = npu_plan_add_buffer(plan, bytes, NPU_SLOT_WEIGHTS, false);
	struct npu_task task = { .opcode = opcode_of(op) };
	struct npu_operand *operand;
	struct npu_node node;

	if (buffer < 0)
		return buffer;
	task.window.in_zero = npu_quant_zero8(npu_op_input(plan, op, 0));
	task.window.weight_zero = npu_quant_zero8(weights);
	task.window.quant = npu_quant_output(npu_op_output(plan, op), op->activation,
					     (struct npu_factor){ 0 });
	npu_window_node(&node, plan, op, &task, g);
	operand = npu_node_add_operand(&node, buffer, 0);
	operand->packed = true;
	operand->loops = 1u << CHANNEL | 1u << TAP_ROW | 1u << TAP_COL | 1u << DEPTH;
	if (g->after && g->after->type == NPU_OP_ADD)
		add_addend(plan, &node, op, g);
	return npu_plan_add_node(plan, &node);
}

struct npu_array npu_channel_array(struct npu_plan *plan, struct npu_channel *records,
				   uint32_t count)
{
	struct npu_array array = { 0 };

	if (records && count <= NPU_MAX_TENSOR_BYTES / sizeof(*records))
		array = npu_constant(plan, records, count * sizeof(*records));
	else
		plan->err = plan->err ?: npu_fail_nomem();
	free(records);
	array.bytes = sizeof(*records);
	return NPU_RESHAPE(array, count);
}

/* All of @op's product but its images and weights. */
static struct npu_product typed_product(struct npu_plan *plan, const struct npu_op *op,
					int32_t weights)
{
	const struct npu_tensor *out = npu_op_output(plan, op);
	const struct npu_graph *graph = plan->graph;
	uint32_t count = out->shape[out->rank - 1];
	struct npu_product p = {
		.task = npu_typed_task(opcode_of(op), npu_quant_zero(npu_op_input(plan, op, 0)),
				       op->wide_sums ? NPU_ROUND_64 : NPU_ROUND_32,
				       npu_quant_channel(graph, op, 0),
				       npu_quant_bounds(out, op->activation)),
	};
	struct npu_channel *records;

	p.task.window.weight_zero = npu_quant_zero8(&graph->tensors[weights]);
	if (op->bias == NPU_NO_TENSOR && graph->tensors[weights].nr_scales == 1)
		return p;
	records = calloc(count, sizeof(*records));
	for (uint32_t i = 0; records && i < count; i++) {
		struct npu_factor factor = npu_quant_channel(graph, op, i);

		records[i].bias = npu_quant_bias(graph, op->bias, i);
		records[i].multiplier = factor.multiplier;
		records[i].shift = (int8_t)factor.shift;
	}
	p.channels = npu_channel_array(plan, records, count);
	return p;
}

/* The weights of @op in the order that &struct npu_product wants. */
static struct npu_array filter_of(struct npu_plan *plan, const struct npu_op *op)
{
	struct npu_array weights = npu_tensor_array(plan, op->weights);

	if (op->type == NPU_OP_DEPTHWISE_CONV_2D)
		return npu_array_expand(npu_array_expand(npu_array_at(weights, 0, 0), 2), 0);
	while (weights.rank < 4)
		weights = npu_array_expand(weights, 1);
	return npu_array_swap(npu_array_expand(weights, 4), 0, 4);
}

/* Part @index of @count equal parts of @axis. */
static struct npu_array share_of(struct npu_array array, uint32_t axis, uint32_t index,
				 uint32_t count)
{
	return npu_array_part(array, axis, array.shape[axis] / count * index,
			      array.shape[axis] / count);
}

int npu_lower_conv(struct npu_plan *plan, const struct npu_op *op, const struct npu_op *before,
		   const struct npu_op *after)
{
	struct npu_geometry g = conv_geometry(plan, op, before, after);
	uint32_t groups = groups_of(plan, op);
	struct npu_product whole;

	if (npu_is_packed(plan, op))
		return lower_packed(plan, op, &g);
	whole = typed_product(plan, op, op->weights);
	whole.g = g;
	whole.weights = filter_of(plan, op);
	for (uint32_t i = 0; i < groups && !plan->err; i++) {
		struct npu_product p = whole;

		p.g.in = share_of(g.in, CHANNEL, i, groups);
		p.g.out = share_of(g.out, CHANNEL, i, groups);
		p.weights = share_of(p.weights, 4, i, groups);
		p.channels = share_of(p.channels, 0, i, groups);
		npu_lower_product(plan, op, &p);
	}
	return plan->err;
}

/*
 * Along spatial axis @i, keep the outputs that lie @phase past a multiple of the stride. They are a
 * plain convolution of the input with every stride-th tap, taken backwards.
 */
static void take_phase(struct npu_product *p, const struct npu_window_params *window, uint32_t i,
		       uint32_t phase)
{
	int64_t stride = window->stride[i], shift = phase + window->pad[i], first = shift % stride;
	int64_t taps = howmany(window->size[i] - first, stride), pad = taps - 1 - shift / stride;
	uint32_t count = howmany(p->g.out.shape[ROW + i] - phase, stride);
	int64_t inputs = p->g.in.shape[ROW + i];

	p->g.out = npu_array_every(p->g.out, ROW + i, phase, count, (int32_t)stride);
	/* No tap reaches these outputs. One that sees only padding leaves them their bias. */
	if (taps < 1 || -pad >= inputs) {
		first = 0;
		taps = 1;
		pad = count;
	}
	if (pad < 0)
		p->g.in = npu_array_part(p->g.in, ROW + i, -pad, inputs + pad);
	p->weights = npu_array_every(p->weights, 1 + i, first + (taps - 1) * stride, taps,
				     (int32_t)-stride);
	p->g.window.size[i] = taps;
	p->g.window.pad[i] = MAX(pad, 0);
}

int npu_lower_transpose_conv(struct npu_plan *plan, const struct npu_op *op)
{
	const uint32_t *shape = npu_op_output(plan, op)->shape, *stride = op->window.stride;
	struct npu_product whole = typed_product(plan, op, op->weights);

	whole.g.out = npu_tensor_array(plan, op->output);
	whole.g.in = npu_tensor_array(plan, op->inputs[0]);
	whole.weights = filter_of(plan, op);
	for (uint32_t y = 0; y < MIN(stride[0], shape[ROW]); y++) {
		for (uint32_t x = 0; x < MIN(stride[1], shape[COL]) && !plan->err; x++) {
			struct npu_product p = whole;

			take_phase(&p, &op->window, 0, y);
			take_phase(&p, &op->window, 1, x);
			npu_lower_product(plan, op, &p);
		}
	}
	return plan->err;
}

/* Input @i of BATCH_MATMUL, with the output's batch axes, and as the product uses its matrices. */
static struct npu_array factor_of(struct npu_plan *plan, const struct npu_op *op, uint32_t i)
{
	uint32_t rank = npu_op_output(plan, op)->rank;
	struct npu_array array = npu_array_reshape(npu_tensor_array(plan, op->inputs[i]), rank,
						   op->broadcast.shape[i]);

	if (op->broadcast.adjoint[i])
		array = npu_array_swap(array, rank - 2, rank - 1);
	/* The elements of a row on the left must lie side by side. */
	if (op->broadcast.adjoint[i] && !i) {
		struct npu_array copy = npu_array_reshape(
			npu_temporary(plan, array.bytes, 1, npu_op_input(plan, op, 0)->elements),
			rank, array.shape);

		npu_lower_copy(plan, op, copy, array);
		array = copy;
	}
	for (uint32_t axis = 0; axis < rank - 2; axis++)
		array.stride[axis] = array.shape[axis] > 1 ? array.stride[axis] : 0;
	return rank > 2 ? array : npu_array_expand(array, 0);
}

/* The last batch axis is a loop. Each position of the others takes a node. */
int npu_lower_matmul(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *out = npu_op_output(plan, op);
	struct npu_product p = typed_product(plan, op, op->inputs[1]);
	struct npu_array all[] = { npu_tensor_array(plan, op->output), factor_of(plan, op, 0),
				   factor_of(plan, op, 1) };
	uint32_t outer = MAX(out->rank, 3) - 3;

	if (out->rank == 2)
		all[OUT] = npu_array_expand(all[OUT], 0);
	for (uint32_t n = 0; n < npu_tensor_span(out, 0, outer) && !plan->err; n++) {
		struct npu_array part[ARRAY_SIZE(all)];

		for (size_t v = 0; v < ARRAY_SIZE(all); v++) {
			part[v] = all[v];
			for (uint32_t i = 0, rest = n; i < outer; rest /= out->shape[i++])
				part[v] = npu_array_at(part[v], 0, rest % out->shape[i]);
			part[v] = npu_array_expand(part[v], ROW);
		}
		p.g.out = part[OUT];
		p.g.in = part[IN];
		p.weights = npu_array_expand(part[WEIGHTS], ROW);
		npu_lower_product(plan, op, &p);
	}
	return plan->err;
}
