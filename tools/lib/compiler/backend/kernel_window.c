// SPDX-License-Identifier: MIT
/* Nodes that slide a window over images: convolutions, matrix products, pools and reductions. */
#include "window.h"

/* Slices of the input's channels start on a multiple of this where they can. */
#define DEPTH_GRANULE 8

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
	struct npu_window_sizes sizes = npu_window_sizes(&node->task);
	double pixel_folds, slices = 1, depth = sizes.in * sizes.weight;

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
	return npu_node_vector_cycles(node, target, size, npu_window_sizes(&node->task).in);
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
	if (task->flags & NPU_TASK_TYPED) {
		memcpy(w->typed.weight_stride, &boxes[WEIGHTS].stride[1],
		       sizeof(w->typed.weight_stride));
		if (node->nr_operands > CHANNELS)
			w->channels = boxes[CHANNELS].addr;
		return;
	}
	if (!tile->last)
		return;
	w->channels = w->weights + npu_tile_depth(tile) * w->out_c;
	if (node->nr_operands > ADDEND) {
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
static void set_geometry(struct npu_node *node, const struct npu_geometry *g)
{
	struct npu_axis *axes;

	node->nr_loops = NR_LOOPS;
	node->acc_bytes = npu_window_sizes(&node->task).acc;
	node->max_span = UINT16_MAX;
	for (uint32_t i = 0; i < NR_LOOPS; i++) {
		node->loops[i].extent = i <= CHANNEL ? g->out.shape[i] : 1;
		node->loops[i].max_tile = i == BATCH ? 1 : UINT16_MAX;
		node->loops[i].reduces = i > CHANNEL;
	}
	npu_node_add_array(node, g->out, NULL);
	axes = npu_node_add_array(node, g->in, NULL)->axes;
	for (uint32_t i = 0; i < 2; i++) {
		node->loops[TAP_ROW + i].extent = MAX(g->window.size[i], 1);
		axes[ROW + i].loop = ROW + i;
		axes[ROW + i].step = MAX(g->window.stride[i], 1);
		axes[ROW + i].tap_loop = TAP_ROW + i;
		axes[ROW + i].dilation = MAX(g->window.dilation[i], 1);
		axes[ROW + i].pad = g->window.pad[i];
	}
}

static void suit_the_array(struct npu_node *node, const struct npu_target *target,
			   const struct npu_geometry *g)
{
	node->hoist = CHANNEL;
	node->loops[g->out.shape[COL] > 1 ? COL : ROW].granule = target->mac_rows;
	node->loops[CHANNEL].granule = target->mac_cols;
	if (node->task.opcode == NPU_OPCODE_DEPTHWISE) {
		uint32_t share = g->out.shape[CHANNEL] / g->in.shape[CHANNEL];

		node->operands[IN].axes[CHANNEL].share = share;
		if (target->mac_cols % share)
			node->loops[CHANNEL].granule = share;
	} else {
		node->operands[IN].axes[CHANNEL].loop = DEPTH;
		node->loops[DEPTH].extent = g->in.shape[CHANNEL];
		node->loops[DEPTH].granule = DEPTH_GRANULE;
	}
}

void npu_window_node(struct npu_node *node, const struct npu_plan *plan, const struct npu_op *op,
		     const struct npu_task *task, const struct npu_geometry *g)
{
	bool mac = task->opcode <= NPU_OPCODE_DEPTHWISE;

	npu_node_init(node, plan, op, mac ? &mac_kernel : &pool_kernel, task->opcode);
	node->task = *task;
	if (task->flags & NPU_TASK_TYPED) {
		node->task.window.typed.in_bytes = g->in.bytes;
		node->task.window.typed.out_bytes = g->out.bytes;
	}
	set_geometry(node, g);
	if (mac)
		suit_the_array(node, &plan->model->target, g);
	if (g->before)
		node->before = (int32_t)(g->before - plan->graph->ops);
	if (g->after)
		node->after = (int32_t)(g->after - plan->graph->ops);
}

struct npu_task npu_typed_task(enum npu_opcode opcode, int32_t in_zero, enum npu_rounding rounding,
			       struct npu_factor factor, struct npu_bounds out)
{
	struct npu_task task = { .opcode = opcode, .flags = NPU_TASK_TYPED };

	task.window.quant.multiplier = factor.multiplier;
	task.window.quant.shift = (int8_t)factor.shift;
	task.window.channels = NPU_NO_CHANNELS;
	task.window.typed = (struct npu_typed){
		.min = out.min,
		.max = out.max,
		.in_zero = (int16_t)in_zero,
		.out_zero = (int16_t)out.zero,
		.rounding = rounding,
	};
	return task;
}

int npu_lower_product(struct npu_plan *plan, const struct npu_op *op, const struct npu_product *p)
{
	static const uint32_t weight_loops[] = { BATCH, TAP_ROW, TAP_COL, DEPTH, CHANNEL };
	static const uint32_t channel_loops[] = { CHANNEL };
	struct npu_node node;

	npu_window_node(&node, plan, op, &p->task, &p->g);
	node.task.window.typed.weight_bytes = p->weights.bytes;
	npu_node_add_array(&node, p->weights, weight_loops);
	if (p->channels.bytes)
		npu_node_add_array(&node, p->channels, channel_loops);
	return npu_plan_add_node(plan, &node);
}

struct npu_array npu_matrix_image(struct npu_array matrix)
{
	return npu_array_expand(npu_array_expand(matrix, 0), 0);
}

struct npu_product npu_matrix_product(struct npu_task task, struct npu_array out,
				      struct npu_array in, struct npu_array weights)
{
	return (struct npu_product){
		.task = task,
		.g = { npu_matrix_image(out), npu_matrix_image(in) },
		.weights = npu_array_expand(npu_matrix_image(npu_array_swap(weights, 0, 1)), 0),
	};
}

int npu_reduce_rows(struct npu_plan *plan, const struct npu_op *op, struct npu_task task,
		    struct npu_array out, struct npu_array in)
{
	struct npu_geometry g = {
		.out = npu_array_expand(npu_array_expand(out, 2), 0),
		.in = npu_array_expand(npu_array_expand(in, 2), 0),
		.window.size = { 1, in.shape[1] },
	};
	struct npu_node node;

	npu_window_node(&node, plan, op, &task, &g);
	return npu_plan_add_node(plan, &node);
}
