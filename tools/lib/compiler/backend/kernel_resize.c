// SPDX-License-Identifier: MIT
/* Both resizes. Where each output row and column comes from is worked out here, as tables. */
#include <math.h>

#include "lower.h"

enum {
	BATCH,
	ROW,
	COL,
	CHANNEL,
	NR_LOOPS
};

enum {
	OUT,
	IN,
	ROW_STEPS,
	COL_STEPS
};

/* 1.0 in the fixed point of BILINEAR. */
#define ONE 1024

static double resize_cycles(const struct npu_node *node, const struct npu_target *target,
			    const uint32_t *size)
{
	return npu_node_vector_cycles(node, target, size,
				      node->task.opcode == NPU_OPCODE_NEAREST ? 1 : 4);
}

static void build_resize(const struct npu_node *node, const struct npu_tile *tile,
			 const struct npu_box *boxes, uint32_t acc, struct npu_task *task)
{
	task->resize = (struct npu_resize){
		.in = npu_box_image(&boxes[IN]),
		.out = npu_box_image(&boxes[OUT]),
		.rows = boxes[ROW_STEPS].addr,
		.cols = boxes[COL_STEPS].addr,
		.in_h = boxes[IN].size[ROW],
		.in_w = boxes[IN].size[COL],
		.out_h = tile->size[ROW],
		.out_w = tile->size[COL],
		.channels = tile->size[CHANNEL],
		.first_row = boxes[IN].start[ROW],
		.first_col = boxes[IN].start[COL],
	};
}

static const struct npu_kernel resize_kernel = { .cycles = resize_cycles, .build = build_resize };

/* One axis of a resize: @out steps through the output cover @in steps through the input. */
struct ratio {
	int32_t in;
	int32_t out;
	int32_t last;
	struct npu_resize_params params;
};

static uint16_t inside(const struct ratio *ratio, int32_t position)
{
	return MIN(MAX(position, 0), ratio->last);
}

static struct npu_resize_step nearest_step(const struct ratio *ratio, int32_t at)
{
	float centre = (float)at + (ratio->params.half_pixel_centers ? 0.5f : 0.0f);
	float from = centre * ((float)ratio->in / (float)ratio->out);
	uint16_t lo = inside(ratio,
			     (int32_t)(ratio->params.align_corners ? roundf(from) : floorf(from)));

	return (struct npu_resize_step){ .lo = lo, .hi = lo };
}

static struct npu_resize_step fixed_step(const struct ratio *ratio, int32_t at)
{
	int32_t scale = (ONE * ratio->in + ratio->out / 2) / ratio->out;
	int32_t from = at * scale + (ratio->params.half_pixel_centers ? scale / 2 - ONE / 2 : 0);

	return (struct npu_resize_step){
		.lo = inside(ratio, from / ONE),
		.hi = inside(ratio, (from + ONE - 1) / ONE),
		.weight = (uint32_t)(from % ONE),
	};
}

static struct npu_resize_step float_step(const struct ratio *ratio, int32_t at)
{
	float scale = (float)ratio->in / (float)ratio->out;
	float from = ratio->params.half_pixel_centers ? fmaf((float)at + 0.5f, scale, -0.5f) :
							(float)at * scale;
	struct npu_resize_step step = {
		.lo = inside(ratio, (int32_t)floorf(from)),
		.hi = inside(ratio, (int32_t)ceilf(from)),
	};
	float weight = from - (float)step.lo;

	memcpy(&step.weight, &weight, sizeof(weight));
	return step;
}

/* Fill @steps for one axis of the input, and add them as an operand. */
static int add_steps(struct npu_plan *plan, struct npu_node *node, const struct npu_op *op,
		     uint32_t loop, struct npu_resize_step *steps)
{
	struct npu_axis *axis = &node->operands[IN].axes[loop];
	int32_t count = (int32_t)node->loops[loop].extent, size = (int32_t)axis->size;
	bool corners = op->resize.align_corners && count > 1;
	struct ratio ratio = { size - corners, count - corners, size - 1, op->resize };
	struct npu_operand *operand;
	int buffer;

	for (int32_t i = 0; i < count; i++) {
		if (node->task.opcode == NPU_OPCODE_NEAREST)
			steps[i] = nearest_step(&ratio, i);
		else if (node->task.opcode == NPU_OPCODE_BILINEAR)
			steps[i] = fixed_step(&ratio, i);
		else
			steps[i] = float_step(&ratio, i);
	}
	axis->steps = steps;

	buffer = npu_plan_add_constant(plan, steps, count * sizeof(*steps));
	if (buffer < 0)
		return buffer;
	operand = npu_node_add_operand(node, buffer, 2);
	operand->axes[0] = npu_axis_along(loop, count, sizeof(*steps));
	operand->axes[1] = npu_axis_whole(sizeof(*steps));
	return 0;
}

int npu_lower_resize(struct npu_plan *plan, const struct npu_op *op)
{
	const struct npu_tensor *in = npu_op_input(plan, op, 0), *out = npu_op_output(plan, op);
	enum npu_opcode opcode = NPU_OPCODE_NEAREST;
	struct npu_resize_step *steps;
	struct npu_array to;
	struct npu_node node;
	int err;

	/* TensorFlow Lite interpolates int8 in fixed point, and uint8 in floating point. */
	if (op->type == NPU_OP_RESIZE_BILINEAR)
		opcode = in->type == NPU_TYPE_UINT8 ? NPU_OPCODE_BILINEAR_F32 : NPU_OPCODE_BILINEAR;
	npu_node_init(&node, plan, op, &resize_kernel, opcode);
	node.nr_loops = NR_LOOPS;
	/* NEAREST only moves bytes, so wider elements are more channels. */
	to = npu_array_of_bytes(npu_tensor_array(plan, op->output));
	for (uint32_t i = 0; i < NR_LOOPS; i++) {
		node.loops[i].extent = to.shape[i];
		node.loops[i].max_tile = i == BATCH ? 1 : UINT16_MAX;
	}
	npu_node_add_array(&node, to, NULL);
	npu_node_add_array(&node, npu_array_of_bytes(npu_tensor_array(plan, op->inputs[0])), NULL);

	steps = calloc(out->shape[ROW] + out->shape[COL], sizeof(*steps));
	if (!steps)
		return npu_fail_nomem();
	err = add_steps(plan, &node, op, ROW, steps);
	if (!err)
		err = add_steps(plan, &node, op, COL, steps + out->shape[ROW]);
	if (err) {
		free(steps);
		return err;
	}
	node.memory = steps;
	return npu_plan_add_node(plan, &node);
}
