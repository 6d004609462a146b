// SPDX-License-Identifier: MIT
/* From the graph to nodes: what is fused, what is elided, and where inputs and outputs live. */
#include "plan.h"

/**
 * struct fusion - What becomes of one operator.
 * @pad: Of a convolution: the PAD that it absorbs.
 * @add: Of a convolution: the ADD that it absorbs. It then runs in the ADD's place.
 * @conv: Of an ADD: the convolution that absorbs it.
 * @absorbers: Of a PAD: the readers that could absorb it.
 * @exported: Its result is an output of the model.
 */
struct fusion {
	const struct npu_op *pad;
	const struct npu_op *add;
	const struct npu_op *conv;
	uint32_t absorbers;
	bool exported;
};

static const struct npu_edge *model_outputs(const struct npu_plan *plan)
{
	return plan->model->keep_tensors ? plan->graph->op_outputs : plan->graph->outputs;
}

static bool is_conv(const struct npu_op *op)
{
	return op->type == NPU_OP_CONV_2D || op->type == NPU_OP_DEPTHWISE_CONV_2D;
}

/* The place of the device operator that computes input @i of @op for no one outside, or -1. */
static int32_t private_producer(const struct npu_plan *plan, const struct fusion *fusions,
				const struct npu_op *op, uint32_t i)
{
	int32_t producer = npu_op_input(plan, op, i)->producer;

	if (op->placement != NPU_PLACE_DEVICE || producer < 0 || fusions[producer].exported ||
	    plan->graph->ops[producer].placement != NPU_PLACE_DEVICE)
		return -1;
	return producer;
}

/* The place of the PAD before @conv that does just what a convolution's own padding does, or -1. */
static int32_t absorbable_pad(const struct npu_plan *plan, const struct fusion *fusions,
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

static void fuse_pads(const struct npu_plan *plan, struct fusion *fusions)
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
		fusions[i].pad = &graph->ops[pad];
		plan->model->layers[pad].status = DRM_NPU_LAYER_FUSED;
	}
}

/* Fuse an ADD that does not broadcast into the later of the products that only it reads. */
static void fuse_add(const struct npu_plan *plan, struct fusion *fusions, uint32_t index)
{
	const struct npu_op *ops = plan->graph->ops, *add = &ops[index];
	int32_t chosen = -1;

	for (uint32_t i = 0; i < 2; i++) {
		const struct npu_tensor *in = npu_op_input(plan, add, i);
		int32_t producer = private_producer(plan, fusions, add, i);

		if (in->elements != npu_op_output(plan, add)->elements)
			return;
		if (producer > chosen && in->nr_readers == 1 &&
		    (is_conv(&ops[producer]) || ops[producer].type == NPU_OP_FULLY_CONNECTED))
			chosen = producer;
	}
	if (chosen < 0)
		return;
	fusions[chosen].add = add;
	fusions[index].conv = &ops[chosen];
	plan->model->layers[index].status = DRM_NPU_LAYER_FUSED;
}

static void fuse(const struct npu_plan *plan, struct fusion *fusions)
{
	const struct npu_graph *graph = plan->graph;

	for (uint32_t i = 0; i < plan->model->nr_outputs; i++) {
		int32_t producer = graph->tensors[model_outputs(plan)[i].tensor].producer;

		if (producer >= 0)
			fusions[producer].exported = true;
	}
	fuse_pads(plan, fusions);
	for (uint32_t i = 0; i < graph->nr_ops; i++)
		if (graph->ops[i].type == NPU_OP_ADD)
			fuse_add(plan, fusions, i);
}

static int bind_tensors(struct npu_plan *plan, const struct npu_op *op)
{
	for (uint32_t i = 0; i <= op->nr_inputs; i++) {
		int err = npu_plan_bind_tensor(plan,
					       i < op->nr_inputs ? op->inputs[i] : op->output);

		if (err < 0)
			return err;
	}
	return 0;
}

static int elide(struct npu_plan *plan, const struct npu_op *op)
{
	plan->tensor_buffers[op->output] = plan->tensor_buffers[op->inputs[0]];
	plan->model->layers[op - plan->graph->ops].status = DRM_NPU_LAYER_OPTIMIZED_OUT;
	return 0;
}

static int lower_op(struct npu_plan *plan, const struct npu_op *op, const struct fusion *fusion)
{
	switch (op->type) {
	case NPU_OP_CONV_2D:
	case NPU_OP_DEPTHWISE_CONV_2D:
	case NPU_OP_FULLY_CONNECTED:
		return npu_lower_conv(plan, op, fusion->pad, fusion->add);
	case NPU_OP_AVERAGE_POOL_2D:
	case NPU_OP_MAX_POOL_2D:
		return npu_lower_pool(plan, op);
	case NPU_OP_MEAN:
	case NPU_OP_REDUCE_MAX:
	case NPU_OP_ARG_MAX:
		return npu_lower_reduce(plan, op);
	case NPU_OP_ADD:
	case NPU_OP_SUB:
	case NPU_OP_MUL:
		return npu_lower_binary(plan, op);
	case NPU_OP_RELU:
	case NPU_OP_RELU6:
	case NPU_OP_LEAKY_RELU:
	case NPU_OP_LOGISTIC:
	case NPU_OP_TANH:
	case NPU_OP_HARD_SWISH:
	case NPU_OP_QUANTIZE:
		return npu_lower_unary(plan, op);
	case NPU_OP_RESHAPE:
	case NPU_OP_EXPAND_DIMS:
	case NPU_OP_SQUEEZE:
		return elide(plan, op);
	case NPU_OP_PAD:
		return npu_lower_pad(plan, op);
	case NPU_OP_CONCATENATION:
		return npu_lower_concat(plan, op);
	case NPU_OP_TRANSPOSE:
		return npu_lower_transpose(plan, op, op->perm, plan->tensor_buffers[op->output]);
	case NPU_OP_STRIDED_SLICE:
		return npu_lower_slice(plan, op);
	case NPU_OP_SOFTMAX:
		return npu_lower_softmax(plan, op);
	case NPU_OP_RESIZE_NEAREST_NEIGHBOR:
	case NPU_OP_RESIZE_BILINEAR:
		return npu_lower_resize(plan, op);
	default:
		return npu_fail(-EOPNOTSUPP, "operator %d, %s, cannot run on the device", op->index,
				op->op_name);
	}
}

static int lower_ops(struct npu_plan *plan, const struct fusion *fusions)
{
	const struct npu_op *ops = plan->graph->ops;

	for (uint32_t i = 0; i < plan->graph->nr_ops; i++) {
		const struct npu_op *op = fusions[i].conv ? fusions[i].conv : &ops[i];
		bool absorbed = plan->model->layers[i].status == DRM_NPU_LAYER_FUSED;
		int err;

		if (ops[i].placement != NPU_PLACE_DEVICE)
			continue;
		err = bind_tensors(plan, &ops[i]);
		if (!err && !fusions[i].add && (!absorbed || fusions[i].conv))
			err = lower_op(plan, op, &fusions[op - ops]);
		if (err)
			return err;
	}
	return 0;
}

/* Give each of @ios a slot from *@slot on. Neighbours share one only if slots would run out. */
static int assign_slots(struct npu_model_io *ios, uint32_t count, uint32_t *slot)
{
	uint32_t per_slot = howmany(count, (NPU_MAX_SLOTS - NPU_SLOT_FIRST_IO) / 2);
	uint64_t offset = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (offset + ios[i].info.device_bytes > DRM_NPU_MAX_BO_SIZE)
			return npu_fail(-E2BIG,
					"%u tensors this large do not fit %u slots of %llu MiB",
					count, NPU_MAX_SLOTS, DRM_NPU_MAX_BO_SIZE >> 20);
		ios[i].slot = *slot;
		ios[i].offset = offset;
		offset += roundup(ios[i].info.device_bytes, NPU_BUFFER_ALIGN);
		if ((i + 1) % per_slot == 0 || i + 1 == count) {
			++*slot;
			offset = 0;
		}
	}
	return 0;
}

static void pin(struct npu_buffer *buffer, const struct npu_model_io *io)
{
	buffer->slot = io->slot;
	buffer->offset = io->offset;
}

static int bind_inputs(struct npu_plan *plan)
{
	for (uint32_t i = 0; i < plan->model->nr_inputs; i++) {
		int buffer = npu_plan_bind_tensor(plan, plan->graph->inputs[i].tensor);

		if (buffer < 0)
			return buffer;
		pin(&plan->buffers[buffer], &plan->model->inputs[i]);
	}
	return 0;
}

/* An output is computed in place, unless its bytes already live in another slot. */
static int bind_output(struct npu_plan *plan, int32_t tensor, const struct npu_model_io *io)
{
	int32_t producer = plan->graph->tensors[tensor].producer;
	int from = npu_plan_bind_tensor(plan, tensor), to;
	const struct npu_op *op = NULL;

	if (from < 0)
		return from;
	if (plan->buffers[from].slot == NPU_SLOT_SCRATCH) {
		pin(&plan->buffers[from], io);
		return 0;
	}
	if (!plan->buffers[from].bytes)
		return 0;

	to = npu_plan_add_buffer(plan, plan->buffers[from].bytes, io->slot,
				 plan->buffers[from].flip);
	if (to < 0)
		return to;
	pin(&plan->buffers[to], io);
	if (producer >= 0 && plan->graph->ops[producer].placement == NPU_PLACE_DEVICE) {
		struct drm_npu_layer *layer = &plan->model->layers[producer];

		op = &plan->graph->ops[producer];
		if (layer->status == DRM_NPU_LAYER_OPTIMIZED_OUT)
			layer->status = DRM_NPU_LAYER_EXECUTED;
	}
	return npu_lower_copy(plan, op, to, from);
}

int npu_lower(struct npu_plan *plan)
{
	struct fusion *fusions = calloc(plan->graph->nr_ops + 1, sizeof(*fusions));
	struct npu_model *model = plan->model;
	uint32_t slot = NPU_SLOT_FIRST_IO;
	int err;

	if (!fusions)
		return npu_fail_nomem();
	if (!model->keep_tensors)
		fuse(plan, fusions);

	err = assign_slots(model->inputs, model->nr_inputs, &slot);
	if (!err)
		err = assign_slots(model->outputs, model->nr_outputs, &slot);
	if (!err)
		err = bind_inputs(plan);
	if (!err)
		err = lower_ops(plan, fusions);
	for (uint32_t i = 0; !err && i < model->nr_outputs; i++)
		err = bind_output(plan, model_outputs(plan)[i].tensor, &model->outputs[i]);
	free(fusions);
	return err;
}
