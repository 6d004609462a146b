// SPDX-License-Identifier: MIT
/* Operators that slide a window over images: convolutions, matrix products, pools and reductions. */
#include "plan.h"
#include "quant.h"

/* The first four are also the axes of the images. Only CONV has more than one trip of DEPTH. */
enum {
	BATCH,
	ROW,
	COL,
	CHANNEL,
	TAP_ROW,
	TAP_COL,
	DEPTH,
	NR_LOOPS
};

enum {
	OUT,
	IN,
	WEIGHTS,
	ADDEND
};

/* Slices of the input's channels start on a multiple of this where they can. */
#define DEPTH_GRANULE 8

/* The shapes of a node's images, and its window. */
struct geometry {
	uint32_t in[4];
	uint32_t out[4];
	struct npu_window_params window;
};

static const struct npu_window_params one_tap = {
	.size = { 1, 1 },
	.stride = { 1, 1 },
	.dilation = { 1, 1 },
};

/* Passes over @lanes lanes that @loop takes in tiles of @size, at @scale items a trip. */
static double folds(const struct npu_loop *loop, uint32_t size, uint64_t scale, uint32_t lanes)
{
	uint64_t whole = loop->extent / size, rest = loop->extent % size;

	return (double)(whole * npu_cost_div(size * scale, lanes) +
			npu_cost_div(rest * scale, lanes));
}

static double mac_cycles(const struct npu_node *node, const struct npu_target *target,
			 const uint32_t *size)
{
	const struct npu_loop *loops = node->loops;
	uint32_t share = node->operands[IN].axes[CHANNEL].share;
	uint32_t whole = loops[ROW].extent / size[ROW], rest = loops[ROW].extent % size[ROW];
	double pixel_folds, slices = 1, depth = 1;

	/* A depthwise tile takes all the outputs of its inputs, or part of those of one. */
	if (share > 1 && size[CHANNEL] % share && share % size[CHANNEL])
		return -1;

	pixel_folds = whole * folds(&loops[COL], size[COL], size[ROW], target->mac_rows) +
		      folds(&loops[COL], size[COL], rest, target->mac_rows);
	for (uint32_t i = TAP_ROW; i <= DEPTH; i++) {
		slices *= npu_trips(node, size, i);
		depth *= loops[i].extent;
	}
	return loops[BATCH].extent * pixel_folds *
	       folds(&loops[CHANNEL], size[CHANNEL], 1, target->mac_cols) *
	       (slices * (target->mac_rows + target->mac_cols - 2) + depth);
}

/* How many taps of output @at fall inside the input, along an axis with no dilation. */
static uint32_t taps_inside(const struct npu_node *node, uint32_t axis_index, uint32_t at)
{
	const struct npu_axis *axis = &node->operands[IN].axes[axis_index];
	int64_t first = (int64_t)at * axis->step - axis->pad;
	int64_t end = first + node->loops[axis->tap_loop].extent;

	return (uint32_t)(MIN(end, axis->size) - MAX(first, 0));
}

static double pool_cycles(const struct npu_node *node, const struct npu_target *target,
			  const uint32_t *size)
{
	const struct npu_loop *loops = node->loops;
	bool split = size[TAP_ROW] < loops[TAP_ROW].extent || size[TAP_COL] < loops[TAP_COL].extent;

	/* A task that finishes a split average has one divisor for all its pixels. */
	for (uint32_t i = ROW; split && node->task.opcode == NPU_OPCODE_POOL_AVG && i <= COL; i++) {
		uint32_t taps = loops[node->operands[IN].axes[i].tap_loop].extent;

		if (size[i] > 1 && (taps_inside(node, i, 0) < taps ||
				    taps_inside(node, i, loops[i].extent - 1) < taps))
			return -1;
	}
	return npu_node_vector_cycles(node, target, size, 1);
}

static uint32_t tile_depth(const struct npu_tile *tile)
{
	return tile->size[TAP_ROW] * tile->size[TAP_COL] * tile->size[DEPTH];
}

/* A step that is never taken may be too long for its field. */
static uint16_t step_field(uint32_t step, uint32_t trips)
{
	return trips > 1 ? step : 1;
}

static void build_window(const struct npu_node *node, const struct npu_tile *tile,
			 const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	const struct npu_axis *axes = node->operands[IN].axes;
	const struct npu_box *in = &boxes[IN];
	struct npu_window *w = &task->window;

	w->in = npu_box_image(in);
	w->in_h = in->size[ROW];
	w->in_w = in->size[COL];
	w->in_c = in->size[CHANNEL];
	w->out_h = tile->size[ROW];
	w->out_w = tile->size[COL];
	w->out_c = tile->size[CHANNEL];
	w->kernel_h = tile->size[TAP_ROW];
	w->kernel_w = tile->size[TAP_COL];
	w->stride_h = step_field(axes[ROW].step, w->out_h);
	w->stride_w = step_field(axes[COL].step, w->out_w);
	w->dilation_h = step_field(axes[ROW].dilation, w->kernel_h);
	w->dilation_w = step_field(axes[COL].dilation, w->kernel_w);
	w->pad_top = in->pad[ROW];
	w->pad_left = in->pad[COL];

	task->flags |= (tile->first ? 0 : NPU_TASK_ACC_IN) | (tile->last ? 0 : NPU_TASK_ACC_OUT);
	if (task->flags & NPU_TASK_CARRY)
		w->acc = acc;
	if (tile->last)
		w->out = npu_box_image(&boxes[OUT]);
}

static void build_mac(const struct npu_node *node, const struct npu_tile *tile,
		      const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	struct npu_window *w = &task->window;

	build_window(node, tile, boxes, acc, task);
	w->weights = boxes[WEIGHTS].addr;
	if (!tile->last)
		return;
	w->channels = w->weights + tile_depth(tile) * w->out_c;
	if (node->fused_add != NPU_NO_OP) {
		task->flags |= NPU_TASK_ADD;
		w->addend = npu_box_image(&boxes[ADDEND]);
	}
}

static void build_pool(const struct npu_node *node, const struct npu_tile *tile,
		       const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	build_window(node, tile, boxes, acc, task);
	if (task->opcode == NPU_OPCODE_ARGMAX)
		task->window.count = tile->start[TAP_COL];
	else if (task->opcode == NPU_OPCODE_POOL_AVG && !tile->first)
		task->window.count = taps_inside(node, ROW, tile->start[ROW]) *
				     taps_inside(node, COL, tile->start[COL]);
}

static const struct npu_kernel mac_kernel = { .cycles = mac_cycles, .build = build_mac };
static const struct npu_kernel pool_kernel = { .cycles = pool_cycles, .build = build_pool };

/* Set up the loops, the output and the input, with each output channel on its own input channel. */
static void set_geometry(struct npu_node *node, const struct geometry *g, uint32_t out, uint32_t in)
{
	struct npu_axis *axes;

	node->nr_loops = NR_LOOPS;
	node->acc_bytes = sizeof(int32_t);
	node->max_span = UINT16_MAX;
	for (uint32_t i = 0; i < NR_LOOPS; i++) {
		node->loops[i].extent = i <= CHANNEL ? g->out[i] : 1;
		node->loops[i].max_tile = i == BATCH ? 1 : UINT16_MAX;
		node->loops[i].reduces = i > CHANNEL;
	}
	npu_node_add_image(node, out, g->out);
	axes = npu_node_add_image(node, in, g->in)->axes;
	for (uint32_t i = 0; i < 2; i++) {
		node->loops[TAP_ROW + i].extent = g->window.size[i];
		axes[ROW + i].step = g->window.stride[i];
		axes[ROW + i].tap_loop = TAP_ROW + i;
		axes[ROW + i].dilation = MAX(g->window.dilation[i], 1);
		axes[ROW + i].pad = g->window.pad[i];
	}
}

static struct geometry image_geometry(const struct npu_tensor *in, const struct npu_tensor *out,
				      const struct npu_window_params *window)
{
	struct geometry g = { .window = *window };

	memcpy(g.in, in->shape, sizeof(g.in));
	memcpy(g.out, out->shape, sizeof(g.out));
	return g;
}

/* Pixels that do not see their neighbours make one long row, which tiles best. */
static struct geometry matrix_geometry(uint32_t rows, uint32_t depth, uint32_t channels)
{
	return (struct geometry){ { 1, 1, rows, depth }, { 1, 1, rows, channels }, one_tap };
}

static struct geometry conv_geometry(const struct npu_plan *plan, const struct npu_op *op,
				     const struct npu_op *pad)
{
	const struct npu_tensor *in = npu_op_input(plan, pad ? pad : op, 0);
	struct geometry g;

	if (op->type == NPU_OP_FULLY_CONNECTED)
		return matrix_geometry(op->dense.rows, op->dense.depth, op->dense.units);

	g = image_geometry(in, npu_op_output(plan, op), &op->window);
	for (uint32_t i = 0; pad && i < 2; i++)
		g.window.pad[i] += pad->pad.before[ROW + i];
	for (uint32_t i = 0; i < 2; i++)
		if (g.window.size[i] != 1 || g.window.stride[i] != 1 ||
		    g.in[ROW + i] != g.out[ROW + i])
			return g;
	return matrix_geometry(in->elements / g.in[CHANNEL], g.in[CHANNEL], g.out[CHANNEL]);
}

static int add_weights(struct npu_plan *plan, struct npu_node *node,
		       const struct npu_tensor *weights)
{
	uint64_t channels = node->loops[CHANNEL].extent;
	int buffer = npu_plan_add_buffer(plan, weights->bytes + channels * NPU_CHANNEL_BYTES,
					 NPU_SLOT_WEIGHTS, false);
	struct npu_operand *operand;

	if (buffer < 0)
		return buffer;
	operand = npu_node_add_operand(node, buffer, 0);
	operand->packed = true;
	operand->loops = 1u << CHANNEL | 1u << TAP_ROW | 1u << TAP_COL | 1u << DEPTH;
	node->task.window.weight_zero = npu_quant_zero(weights);
	return 0;
}

static void add_addend(const struct npu_plan *plan, struct npu_node *node, const struct npu_op *op,
		       const struct npu_op *add, const struct geometry *g)
{
	int32_t other = add->inputs[add->inputs[0] == op->output];

	node->fused_add = (int32_t)(add - plan->graph->ops);
	npu_node_add_image(node, plan->tensor_buffers[other], g->out)->op = node->fused_add;
	node->task.window.add = npu_quant_arith(plan->graph, add, npu_op_output(plan, op),
						&plan->graph->tensors[other]);
}

int npu_lower_conv(struct npu_plan *plan, const struct npu_op *op, const struct npu_op *pad,
		   const struct npu_op *add)
{
	const struct npu_target *target = &plan->model->target;
	bool depthwise = op->type == NPU_OP_DEPTHWISE_CONV_2D;
	struct geometry g = conv_geometry(plan, op, pad);
	struct npu_node node;
	int err;

	npu_node_init(&node, plan, op, &mac_kernel,
		      depthwise ? NPU_OPCODE_DEPTHWISE : NPU_OPCODE_CONV);
	set_geometry(&node, &g, plan->tensor_buffers[(add ? add : op)->output],
		     plan->tensor_buffers[(pad ? pad : op)->inputs[0]]);
	node.hoist = CHANNEL;
	node.loops[g.out[COL] > 1 ? COL : ROW].granule = target->mac_rows;
	node.loops[CHANNEL].granule = target->mac_cols;
	if (depthwise) {
		uint32_t share = g.out[CHANNEL] / g.in[CHANNEL];

		node.operands[IN].axes[CHANNEL].share = share;
		if (target->mac_cols % share)
			node.loops[CHANNEL].granule = share;
	} else {
		node.operands[IN].axes[CHANNEL].loop = DEPTH;
		node.loops[DEPTH].extent = g.in[CHANNEL];
		node.loops[DEPTH].granule = DEPTH_GRANULE;
	}
	node.task.window.in_zero = npu_quant_zero(npu_op_input(plan, op, 0));
	node.task.window.quant = npu_quant_output(npu_op_output(plan, op), op->activation,
						  (struct npu_factor){ 0 });

	err = add_weights(plan, &node, &plan->graph->tensors[op->weights]);
	if (err)
		return err;
	if (pad)
		node.fused_pad = (int32_t)(pad - plan->graph->ops);
	if (add)
		add_addend(plan, &node, op, add, &g);
	return npu_plan_add_node(plan, &node);
}

int npu_lower_pool(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *out = npu_op_output(plan, op);
	struct geometry g = image_geometry(npu_op_input(plan, op, 0), out, &op->window);
	struct npu_window *w;
	struct npu_node node;

	npu_node_init(&node, plan, op, &pool_kernel,
		      op->type == NPU_OP_MAX_POOL_2D ? NPU_OPCODE_POOL_MAX : NPU_OPCODE_POOL_AVG);
	set_geometry(&node, &g, plan->tensor_buffers[op->output],
		     plan->tensor_buffers[op->inputs[0]]);

	/* An average is of the stored values, so it rounds away from their 0. */
	w = &node.task.window;
	w->quant = npu_quant_output(out, op->activation, (struct npu_factor){ 0 });
	w->in_zero = (int8_t)-npu_quant_offset(out);
	w->quant.zero = w->in_zero;
	return npu_plan_add_node(plan, &node);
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
static int gather_reduced_axes(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0);
	int buffer = npu_plan_add_buffer(plan, in->bytes, NPU_SLOT_SCRATCH, false);
	uint32_t perm[NPU_MAX_RANK], count = 0;
	int err;

	if (buffer < 0)
		return buffer;
	for (uint32_t kept = 0; kept < 2; kept++)
		for (uint32_t i = 0; i < in->rank; i++)
			if ((op->reduce.axes >> i & 1) != kept)
				perm[count++] = i;
	err = npu_lower_transpose(plan, op, perm, buffer);
	return err ? err : buffer;
}

/* Make each element of the output @bytes wide. */
static void widen_output(struct npu_node *node, uint32_t bytes)
{
	struct npu_operand *out = &node->operands[OUT];

	for (uint32_t i = 0; i < out->rank; i++)
		out->axes[i].stride *= (int32_t)bytes;
	out->axes[out->rank++] = npu_axis_whole(bytes);
	if (bytes == sizeof(int64_t))
		node->task.flags |= NPU_TASK_WIDE;
}

int npu_lower_reduce(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0), *out = npu_op_output(plan, op);
	int from = plan->tensor_buffers[op->inputs[0]];
	struct geometry g = { .window = one_tap };
	struct npu_window *w;
	struct npu_node node;

	if (!reduce_shape(in, op->reduce.axes, g.in)) {
		from = gather_reduced_axes(plan, op);
		if (from < 0)
			return from;
		g.in[ROW] = 1;
		g.in[CHANNEL] = out->elements;
	}
	memcpy(g.out, g.in, sizeof(g.out));
	g.out[COL] = 1;
	g.window.size[1] = g.in[COL];

	npu_node_init(&node, plan, op, &pool_kernel, NPU_OPCODE_POOL_MAX);
	set_geometry(&node, &g, plan->tensor_buffers[op->output], from);
	w = &node.task.window;
	if (op->type == NPU_OP_MEAN) {
		node.task.opcode = NPU_OPCODE_POOL_SUM;
		w->in_zero = npu_quant_zero(in);
		w->quant = npu_quant_output(out, NPU_ACTIVATION_NONE,
					    npu_quant_mean(in, out, g.in[COL]));
	} else if (op->type == NPU_OP_ARG_MAX) {
		node.task.opcode = NPU_OPCODE_ARGMAX;
		widen_output(&node, npu_type_size(out->type));
	} else {
		w->quant = (struct npu_requant){ .min = INT8_MIN, .max = INT8_MAX };
	}
	return npu_plan_add_node(plan, &node);
}

/*
 * Weights are stored in the order in which tasks use them, so that each tile is
 * one contiguous load. A tile of output channels has its slices of the depth one
 * after another, and then its biases, multipliers and shifts, which come along
 * with the last slice.
 */
uint32_t npu_weights_span(const struct npu_node *node, const struct npu_tile *tile,
			  uint32_t *offset)
{
	uint32_t depth = node->loops[DEPTH].extent, row = node->loops[TAP_COL].extent * depth;
	uint32_t channel_bytes = node->loops[TAP_ROW].extent * row + NPU_CHANNEL_BYTES;
	const uint32_t *start = tile->start, *size = tile->size;
	uint32_t before = start[TAP_ROW] * row +
			  size[TAP_ROW] * (start[TAP_COL] * depth + size[TAP_COL] * start[DEPTH]);

	*offset = start[CHANNEL] * channel_bytes + before * size[CHANNEL];
	return size[CHANNEL] * (tile_depth(tile) + (tile->last ? NPU_CHANNEL_BYTES : 0));
}

static uint8_t *pack_slice(const struct npu_node *node, const struct npu_tile *tile,
			   const struct npu_tensor *weights, uint8_t *to)
{
	size_t channels = node->loops[CHANNEL].extent, depth = node->loops[DEPTH].extent;
	bool depthwise = node->task.opcode == NPU_OPCODE_DEPTHWISE;
	size_t channel_stride = depthwise ? 1 : weights->elements / channels;
	size_t depth_stride = depthwise ? channels : 1;
	uint8_t flip = npu_quant_offset(weights);

	for (uint32_t k = 0; k < tile_depth(tile); k++) {
		uint32_t tap = k / tile->size[DEPTH];
		size_t row = tile->start[TAP_ROW] + tap / tile->size[TAP_COL];
		size_t col = tile->start[TAP_COL] + tap % tile->size[TAP_COL];
		size_t at = (row * node->loops[TAP_COL].extent + col) * depth + tile->start[DEPTH] +
			    k % tile->size[DEPTH];
		const uint8_t *from = (const uint8_t *)weights->data + at * depth_stride +
				      tile->start[CHANNEL] * channel_stride;

		for (uint32_t c = 0; c < tile->size[CHANNEL]; c++)
			*to++ = from[c * channel_stride] ^ flip;
	}
	return to;
}

static void pack_channels(const struct npu_graph *graph, const struct npu_op *op,
			  const struct npu_tile *tile, uint8_t *to)
{
	size_t count = tile->size[CHANNEL];

	for (size_t i = 0; i < count; i++) {
		uint32_t channel = tile->start[CHANNEL] + i;
		struct npu_factor factor = npu_quant_channel(graph, op, channel);
		int32_t bias = 0;

		if (op->bias != NPU_NO_TENSOR)
			bias = (int32_t)npu_tensor_int(&graph->tensors[op->bias], channel);
		memcpy(to + i * sizeof(int32_t), &bias, sizeof(int32_t));
		memcpy(to + (count + i) * sizeof(int32_t), &factor.multiplier, sizeof(int32_t));
		to[2 * count * sizeof(int32_t) + i] = (uint8_t)factor.shift;
	}
}

void npu_weights_pack(const struct npu_plan *plan, const struct npu_node *node, uint8_t *buffer)
{
	const struct npu_op *op = &plan->graph->ops[node->op];
	struct npu_tile tile;

	npu_tile_first(node, &tile);
	do {
		uint32_t offset;
		uint8_t *end;

		if (tile.start[BATCH] || tile.start[ROW] || tile.start[COL])
			continue;
		npu_weights_span(node, &tile, &offset);
		end = pack_slice(node, &tile, &plan->graph->tensors[op->weights], buffer + offset);
		if (tile.last)
			pack_channels(plan->graph, op, &tile, end);
	} while (npu_tile_next(node, &tile));
}
