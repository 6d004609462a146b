// SPDX-License-Identifier: MIT
/* From the graph to nodes: what is elided, and where inputs, outputs and state live. */
#include "lower.h"

/* A tensor with a formula is worked out when something first needs it in float. */
static int bind_tensor(struct npu_plan *plan, int32_t tensor)
{
	bool due = plan->graph->tensors[tensor].formula && plan->tensor_buffers[tensor] < 0;
	int buffer = npu_plan_bind_tensor(plan, tensor);

	return buffer >= 0 && due ? npu_lower_formula(plan, tensor, tensor) ?: buffer : buffer;
}

static int bind_tensors(struct npu_plan *plan, const struct npu_op *op)
{
	for (uint32_t i = 0; i < op->nr_inputs; i++)
		bind_tensor(plan, op->inputs[i]);
	for (uint32_t i = 0; i < op->nr_outputs; i++)
		bind_tensor(plan, op->outputs[i]);
	return plan->err;
}

static int elide(struct npu_plan *plan, const struct npu_op *op)
{
	plan->tensor_buffers[op->output] = plan->tensor_buffers[op->inputs[0]];
	plan->model->layers[op - plan->graph->ops].status = DRM_NPU_LAYER_OPTIMIZED_OUT;
	return 0;
}

static int lower_op(struct npu_plan *plan, const struct npu_op *op, const struct npu_fusion *fusion)
{
	static int (*const by_kind[])(struct npu_plan *, const struct npu_op *) = {
		[NPU_KIND_OTHER] = npu_lower_moves,   [NPU_KIND_VIEW] = elide,
		[NPU_KIND_MOVE] = npu_lower_moves,    [NPU_KIND_UNARY] = npu_lower_unary,
		[NPU_KIND_BINARY] = npu_lower_binary, [NPU_KIND_REDUCTION] = npu_lower_reduce,
	};

	switch (op->type) {
	case NPU_OP_CONV_2D:
	case NPU_OP_DEPTHWISE_CONV_2D:
	case NPU_OP_FULLY_CONNECTED:
		return npu_lower_conv(plan, op, fusion->before, fusion->after);
	case NPU_OP_TRANSPOSE_CONV:
		return npu_lower_transpose_conv(plan, op);
	case NPU_OP_BATCH_MATMUL:
		return npu_lower_matmul(plan, op);
	case NPU_OP_AVERAGE_POOL_2D:
	case NPU_OP_MAX_POOL_2D:
		return npu_lower_pool(plan, op);
	case NPU_OP_QUANTIZE:
		return npu_lower_quantize(plan, op);
	case NPU_OP_SOFTMAX:
	case NPU_OP_LOG_SOFTMAX:
	case NPU_OP_L2_NORMALIZATION:
		return npu_lower_rows(plan, op);
	case NPU_OP_RESIZE_NEAREST_NEIGHBOR:
	case NPU_OP_RESIZE_BILINEAR:
		return npu_lower_resize(plan, op);
	case NPU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM:
		return npu_lower_lstm(plan, op);
	case NPU_OP_SVDF:
		return npu_lower_svdf(plan, op);
	default:
		return by_kind[npu_op_kind(op)](plan, op);
	}
}

static int lower_ops(struct npu_plan *plan, const struct npu_fusion *fusions)
{
	const struct npu_op *ops = plan->graph->ops;

	for (uint32_t i = 0; i < plan->graph->nr_ops; i++) {
		const struct npu_op *op = fusions[i].conv ? fusions[i].conv : &ops[i];
		bool absorbed = plan->model->layers[i].status == DRM_NPU_LAYER_FUSED;
		int err;

		if (ops[i].placement != NPU_PLACE_DEVICE)
			continue;
		err = bind_tensors(plan, &ops[i]);
		if (!err && !fusions[i].after && (!absorbed || fusions[i].conv))
			err = lower_op(plan, op, &fusions[op - ops]);
		if (err)
			return err;
	}
	return 0;
}

/* Give each of @ios a slot from *@slot on. Neighbours share one only if @slots would run out. */
static int assign_slots(struct npu_model_io *ios, uint32_t count, uint32_t slots, uint32_t *slot)
{
	uint32_t per_slot = howmany(count, slots);
	uint64_t offset = 0;

	for (uint32_t i = 0; i < count; i++) {
		if (offset + ios[i].info.device_bytes > DRM_NPU_MAX_BO_SIZE)
			return npu_fail(-E2BIG,
					"%u tensors this large do not fit %u slots of %llu MiB",
					count, slots, DRM_NPU_MAX_BO_SIZE >> 20);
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

static int bind_states(struct npu_plan *plan)
{
	struct npu_model *model = plan->model;

	if (!model->nr_states)
		return 0;
	model->state_bytes = npu_model_slot_bytes(model, model->states->slot);
	model->first_state = calloc(1, model->state_bytes);
	if (!model->first_state)
		return npu_fail_nomem();
	for (uint32_t i = 0; i < model->nr_states; i++) {
		const struct npu_tensor *tensor =
			&plan->graph->tensors[plan->graph->states[i].tensor];
		int buffer = npu_plan_bind_tensor(plan, plan->graph->states[i].tensor);
		uint8_t *value = model->first_state + model->states[i].offset;

		if (buffer < 0)
			return buffer;
		pin(&plan->buffers[buffer], &model->states[i]);
		if (tensor->initial)
			memcpy(value, tensor->initial, tensor->bytes);
		else if (tensor->type == NPU_TYPE_INT8)
			memset(value, tensor->zero_point, tensor->bytes);
	}
	return 0;
}

/* An output is computed in place, unless its bytes already live in another slot. */
static int bind_output(struct npu_plan *plan, int32_t tensor, const struct npu_model_io *io)
{
	int32_t producer = plan->graph->tensors[tensor].producer;
	int from = bind_tensor(plan, tensor), to;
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
	return npu_lower_copy(plan, op, npu_array_dense(to, 1, 1, &plan->buffers[to].bytes),
			      npu_array_dense(from, 1, 1, &plan->buffers[to].bytes));
}

int npu_lower(struct npu_plan *plan)
{
	struct npu_fusion *fusions = calloc(plan->graph->nr_ops + 1, sizeof(*fusions));
	struct npu_model *model = plan->model;
	uint32_t slot = NPU_SLOT_FIRST_IO, half = (NPU_MAX_SLOTS - slot - !!model->nr_states) / 2;
	int err;

	if (!fusions)
		return npu_fail_nomem();
	if (!model->keep_tensors)
		npu_fuse(plan, fusions);

	err = assign_slots(model->inputs, model->nr_inputs, half, &slot);
	if (!err)
		err = assign_slots(model->outputs, model->nr_outputs, half, &slot);
	if (!err)
		err = assign_slots(model->states, model->nr_states, 1, &slot);
	if (!err)
		err = bind_inputs(plan) ?: bind_states(plan);
	if (!err)
		err = lower_ops(plan, fusions);
	for (uint32_t i = 0; !err && i < model->nr_outputs; i++)
		err = bind_output(plan, npu_plan_outputs(plan)[i].tensor, &model->outputs[i]);
	free(fusions);
	return err;
}
