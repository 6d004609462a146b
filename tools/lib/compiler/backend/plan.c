// SPDX-License-Identifier: MIT
/* The buffers and nodes of a plan. */
#include "plan.h"

int npu_plan_init(struct npu_plan *plan, const struct npu_graph *graph, struct npu_model *model)
{
	*plan = (struct npu_plan){ .graph = graph, .model = model };
	plan->tensor_buffers = calloc(graph->nr_tensors + 1, sizeof(*plan->tensor_buffers));
	if (!plan->tensor_buffers)
		return npu_fail_nomem();
	for (uint32_t i = 0; i < graph->nr_tensors; i++)
		plan->tensor_buffers[i] = -1;
	return 0;
}

void npu_plan_fini(struct npu_plan *plan)
{
	for (uint32_t i = 0; i < plan->nr_nodes; i++)
		free(plan->nodes[i].memory);
	free(plan->nodes);
	free(plan->buffers);
	free(plan->tensor_buffers);
}

/* Make room for one more in an array that doubles whenever @count is a power of two. */
static void *grow(void *array, uint32_t count, size_t size)
{
	return powerof2(count) ? reallocarray(array, count ? 2 * (size_t)count : 1, size) : array;
}

static int fail(struct npu_plan *plan, int err)
{
	plan->err = err;
	return err;
}

static int weights_too_big(struct npu_plan *plan)
{
	return fail(plan,
		    npu_fail(-E2BIG, "the model's weights and constants need more than %llu MiB",
			     DRM_NPU_MAX_BO_SIZE >> 20));
}

int npu_plan_add_buffer(struct npu_plan *plan, uint64_t bytes, uint32_t slot, bool flip)
{
	struct npu_buffer *buffers;

	if (plan->err)
		return plan->err;
	if (slot == NPU_SLOT_WEIGHTS && bytes > DRM_NPU_MAX_BO_SIZE)
		return weights_too_big(plan);
	if (slot != NPU_SLOT_WEIGHTS && bytes > NPU_MAX_TENSOR_BYTES)
		return fail(plan,
			    npu_fail(-E2BIG, "a layer's working space passes the limit of %u MiB",
				     NPU_MAX_TENSOR_BYTES >> 20));
	buffers = grow(plan->buffers, plan->nr_buffers, sizeof(*buffers));
	if (!buffers)
		return fail(plan, npu_fail_nomem());
	plan->buffers = buffers;
	buffers[plan->nr_buffers] = (struct npu_buffer){
		.bytes = bytes,
		.slot = slot,
		.first = UINT32_MAX,
		.flip = flip,
	};
	return (int)plan->nr_buffers++;
}

/* Give @buffer its offset at the end of the weights, without allocating it. */
int npu_plan_reserve_weights(struct npu_plan *plan, struct npu_buffer *buffer)
{
	uint64_t bytes = roundup((uint64_t)buffer->bytes, NPU_BUFFER_ALIGN);

	if (plan->model->weight_bytes + bytes > DRM_NPU_MAX_BO_SIZE)
		return weights_too_big(plan);
	buffer->offset = plan->model->weight_bytes;
	plan->model->weight_bytes += bytes;
	return 0;
}

int npu_plan_add_constant(struct npu_plan *plan, const void *data, uint32_t bytes)
{
	int buffer = npu_plan_add_buffer(plan, bytes, NPU_SLOT_WEIGHTS, false);
	struct npu_model *model = plan->model;
	uint64_t offset = model->weight_bytes;
	uint8_t *weights;
	int err;

	if (buffer < 0 || !bytes)
		return buffer;
	err = npu_plan_reserve_weights(plan, &plan->buffers[buffer]);
	if (err)
		return err;
	weights = realloc(model->weights, model->weight_bytes);
	if (!weights)
		return fail(plan, npu_fail_nomem());
	model->weights = weights;
	memcpy(weights + offset, data, bytes);
	memset(weights + offset + bytes, 0, model->weight_bytes - offset - bytes);
	return buffer;
}

/* The buffer of a tensor, which gets one if it has none. */
int npu_plan_bind_tensor(struct npu_plan *plan, int32_t tensor)
{
	const struct npu_tensor *t = &plan->graph->tensors[tensor];
	int buffer = plan->tensor_buffers[tensor];

	if (buffer >= 0)
		return buffer;
	if (t->data)
		buffer = npu_plan_add_constant(plan, t->data, t->bytes);
	else
		buffer = npu_plan_add_buffer(plan, t->bytes, NPU_SLOT_SCRATCH, false);
	if (buffer < 0)
		return buffer;
	plan->buffers[buffer].flip = t->type == NPU_TYPE_UINT8;
	plan->tensor_buffers[tensor] = buffer;
	return buffer;
}

void npu_node_init(struct npu_node *node, const struct npu_plan *plan, const struct npu_op *op,
		   const struct npu_kernel *kernel, enum npu_opcode opcode)
{
	memset(node, 0, sizeof(*node));
	node->kernel = kernel;
	node->task.opcode = opcode;
	node->op = op ? (int32_t)(op - plan->graph->ops) : NPU_NO_OP;
	node->before = NPU_NO_OP;
	node->after = NPU_NO_OP;
}

struct npu_operand *npu_node_add_operand(struct npu_node *node, uint32_t buffer, uint32_t rank)
{
	struct npu_operand *operand = &node->operands[node->nr_operands++];

	*operand = (struct npu_operand){ .buffer = buffer, .rank = rank, .op = node->op };
	return operand;
}

/* The cycles of a node on the vector engine, which does @work operations for each trip. */
double npu_node_vector_cycles(const struct npu_node *node, const struct npu_target *target,
			      const uint32_t *size, double work)
{
	double tiles = 1;

	for (uint32_t i = 0; i < node->nr_loops; i++) {
		tiles *= npu_trips(node, size, i);
		work *= node->loops[i].extent;
	}
	return tiles * (NPU_VECTOR_SETUP_CYCLES + 1) + work / target->mac_cols;
}

static void operand_finish(struct npu_operand *operand)
{
	for (uint32_t i = 0; i < operand->rank; i++) {
		const struct npu_axis *axis = &operand->axes[i];
		uint32_t at = i;

		if (axis->step)
			operand->loops |= 1u << axis->loop;
		if (axis->dilation)
			operand->loops |= 1u << axis->tap_loop;

		for (; at && abs(operand->axes[operand->order[at - 1]].stride) >= abs(axis->stride);
		     at--)
			operand->order[at] = operand->order[at - 1];
		operand->order[at] = i;
	}
}

int npu_plan_add_node(struct npu_plan *plan, const struct npu_node *node)
{
	struct npu_node *nodes;

	if (!plan->err && plan->nr_nodes == DRM_NPU_MAX_TASKS)
		fail(plan,
		     npu_fail(-E2BIG, "the model needs more than %u tasks", DRM_NPU_MAX_TASKS));
	nodes = plan->err ? NULL : grow(plan->nodes, plan->nr_nodes, sizeof(*nodes));
	if (!nodes) {
		free(node->memory);
		return plan->err ?: fail(plan, npu_fail_nomem());
	}
	plan->nodes = nodes;
	nodes[plan->nr_nodes] = *node;

	for (uint32_t i = 0; i < node->nr_operands; i++) {
		struct npu_buffer *buffer = &plan->buffers[node->operands[i].buffer];

		operand_finish(&nodes[plan->nr_nodes].operands[i]);
		buffer->first = MIN(buffer->first, plan->nr_nodes);
		buffer->last = plan->nr_nodes;
	}
	plan->nr_nodes++;
	return 0;
}
