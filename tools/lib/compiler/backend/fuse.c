// SPDX-License-Identifier: MIT
/* Which operators a convolution absorbs. */
#include "lower.h"

static bool is_conv(const struct npu_op *op)
{
	return op->type == NPU_OP_CONV_2D || op->type == NPU_OP_DEPTHWISE_CONV_2D;
}

/* The place of the device operator that computes input @i of @op for no one outside, or -1. */
static int32_t private_producer(const struct npu_plan *plan, const struct npu_fusion *fusions,
				const struct npu_op *op, uint32_t i)
{
	int32_t producer = npu_op_input(plan, op, i)->producer;

	if (op->placement != NPU_PLACE_DEVICE || producer < 0 || fusions[producer].exported ||
	    plan->graph->ops[producer].placement != NPU_PLACE_DEVICE)
		return -1;
	return producer;
}

/* The place of the PAD before @conv that does just what a convolution's own padding does, or -1. */
static int32_t absorbable_pad(const struct npu_plan *plan, const struct npu_fusion *fusions,
			      const struct npu_op *conv)
{
	int32_t producer = is_conv(conv) ? private_producer(plan, fusions, conv, 0) : -1;
	const struct npu_op *op;

	if (producer < 0)
		return -1;
	op = &plan->graph->ops[producer];
	if (op->type != NPU_OP_PAD || op->pad.value != npu_op_output(plan, op)->zero_point ||
	    op->pad.before[0] || op->pad.after[0] || op->pad.before[3] || op->pad.after[3])
		return -1;
	return producer;
}

static void fuse_pads(const struct npu_plan *plan, struct npu_fusion *fusions)
{
	const struct npu_graph *graph = plan->graph;

	for (uint32_t i = 0; i < graph->nr_ops; i++) {
		int32_t pad = absorbable_pad(plan, fusions, &graph->ops[i]);

		if (pad >= 0)
			fusions[pad].absorbers++;
	}
	for (uint32_t i = 0; i < graph->nr_ops; i++) {
		int32_t pad = absorbable_pad(plan, fusions, &graph->ops[i]);

		if (pad < 0 ||
		    fusions[pad].absorbers != npu_op_output(plan, &graph->ops[pad])->nr_readers)
			continue;
		fusions[i].before = &graph->ops[pad];
		plan->model->layers[pad].status = DRM_NPU_LAYER_FUSED;
	}
}

/* Fuse an ADD that does not broadcast into the later of the products that only it reads. */
static void fuse_add(const struct npu_plan *plan, struct npu_fusion *fusions, uint32_t index)
{
	const struct npu_op *ops = plan->graph->ops, *add = &ops[index];
	int32_t chosen = -1;

	for (uint32_t i = 0; i < 2; i++) {
		const struct npu_tensor *in = npu_op_input(plan, add, i);
		int32_t producer = private_producer(plan, fusions, add, i);

		if (in->elements != npu_op_output(plan, add)->elements)
			return;
		if (producer > chosen && in->nr_readers == 1 &&
		    npu_is_packed(plan, &ops[producer]) && npu_is_narrow_sum(plan, add))
			chosen = producer;
	}
	if (chosen < 0)
		return;
	fusions[chosen].after = add;
	fusions[index].conv = &ops[chosen];
	plan->model->layers[index].status = DRM_NPU_LAYER_FUSED;
}

/* The operator that computes the input of @op for it alone, through views or not. */
static const struct npu_op *sole_source(const struct npu_plan *plan,
					const struct npu_fusion *fusions, const struct npu_op *op)
{
	do {
		int32_t producer = private_producer(plan, fusions, op, 0);

		if (producer < 0 || npu_op_input(plan, op, 0)->nr_readers != 1)
			return NULL;
		op = &plan->graph->ops[producer];
	} while (npu_op_kind(op) == NPU_KIND_VIEW);
	return op;
}

/* Whether @image is @blocks, or where that has one spatial axis, has it as axis @axis. */
static bool is_image_of(const struct npu_tensor *image, const struct npu_tensor *blocks,
			uint32_t axis)
{
	if (blocks->rank == 4)
		return !memcmp(image->shape, blocks->shape, sizeof(image->shape));
	return image->shape[0] == blocks->shape[0] && image->shape[axis] == blocks->shape[1] &&
	       image->shape[3] == blocks->shape[2];
}

/* Whether @conv between @split and @join is a dilated convolution of what @split reads. */
static bool is_dilation(const struct npu_plan *plan, const struct npu_op *split,
			const struct npu_op *conv, const struct npu_op *join)
{
	const struct npu_tensor *in = npu_op_input(plan, conv, 0), *out = npu_op_output(plan, conv);
	const struct npu_tensor *blocks = npu_op_output(plan, split);
	uint32_t first = npu_dilated_axis(plan, split, conv);

	if (blocks->rank != npu_op_output(plan, join)->rank || !is_image_of(in, blocks, first) ||
	    !is_image_of(out, npu_op_input(plan, join, 0), first) ||
	    in->zero_point != blocks->zero_point)
		return false;
	for (uint32_t i = 0; i < 2; i++) {
		uint64_t reach = (conv->window.size[i] - 1ULL) *
				 MAX(split->pad.block[0], split->pad.block[1]);

		if (conv->window.stride[i] != 1 || conv->window.dilation[i] != 1 ||
		    out->shape[1 + i] + conv->window.size[i] != in->shape[1 + i] + 1 ||
		    split->pad.block[i] != join->pad.block[i] || reach >= NPU_MAX_WINDOW ||
		    split->pad.before[1 + i] < join->pad.before[1 + i])
			return false;
	}
	return true;
}

static void fuse_dilation(const struct npu_plan *plan, struct npu_fusion *fusions, uint32_t index)
{
	const struct npu_op *ops = plan->graph->ops, *join = &ops[index];
	const struct npu_op *conv = sole_source(plan, fusions, join);
	const struct npu_op *split = conv && is_conv(conv) ? sole_source(plan, fusions, conv) :
							     NULL;

	if (!split || split->type != NPU_OP_SPACE_TO_BATCH_ND ||
	    !is_dilation(plan, split, conv, join))
		return;
	fusions[conv - ops].before = split;
	fusions[conv - ops].after = join;
	fusions[index].conv = conv;
	plan->model->layers[split - ops].status = DRM_NPU_LAYER_FUSED;
	plan->model->layers[index].status = DRM_NPU_LAYER_FUSED;
}

void npu_fuse(const struct npu_plan *plan, struct npu_fusion *fusions)
{
	const struct npu_graph *graph = plan->graph;

	for (uint32_t i = 0; i < plan->model->nr_outputs; i++) {
		int32_t producer = graph->tensors[npu_plan_outputs(plan)[i].tensor].producer;

		if (producer >= 0)
			fusions[producer].exported = true;
	}
	fuse_pads(plan, fusions);
	for (uint32_t i = 0; i < graph->nr_ops; i++) {
		if (graph->ops[i].type == NPU_OP_ADD)
			fuse_add(plan, fusions, i);
		else if (graph->ops[i].type == NPU_OP_BATCH_TO_SPACE_ND)
			fuse_dilation(plan, fusions, i);
	}
}
