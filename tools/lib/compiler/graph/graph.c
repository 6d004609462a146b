// SPDX-License-Identifier: MIT
/* The graph builder. Each operator is checked as it is added; edges.c does the rest. */
#include <errno.h>
#include <stdlib.h>

#include "graph_check.h"
#include "util.h"

int npu_graph_create(struct npu_graph **graph)
{
	*graph = calloc(1, sizeof(**graph));
	return *graph ? 0 : npu_fail_nomem();
}

static void tensor_fini(struct npu_tensor *tensor)
{
	free(tensor->name);
	free(tensor->scales);
	free(tensor->folded);
	free(tensor->formula);
}

static void op_fini(struct npu_op *op)
{
	free(op->op_name);
	free(op->inputs);
	free(op->outputs);
}

void npu_graph_destroy(struct npu_graph *graph)
{
	if (!graph)
		return;
	for (uint32_t i = 0; i < graph->nr_tensors; i++)
		tensor_fini(&graph->tensors[i]);
	for (uint32_t i = 0; i < graph->nr_ops; i++)
		op_fini(&graph->ops[i]);
	npu_graph_drop_edges(graph);
	free(graph->tensors);
	free(graph->ops);
	free(graph);
}

/* Room for one more in an array of @count, whose capacity is always a power of two. */
static void *make_room(void *array, uint32_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	return reallocarray(array, count ? 2 * count : 1, size);
}

int npu_graph_check_open(const struct npu_graph *graph)
{
	return graph->finished ? npu_fail(-EINVAL, "the graph is already finished") : 0;
}

static int tensor_init(struct npu_tensor *tensor, const struct npu_tensor_desc *desc)
{
	int64_t shape[NPU_MAX_RANK];
	int err;

	*tensor = (struct npu_tensor){
		.type = desc->type,
		.zero_point = desc->zero_point,
		.nr_scales = desc->nr_scales,
		.scale_axis = desc->scale_axis,
		.data = desc->variable ? NULL : desc->data,
		.initial = desc->variable ? desc->data : NULL,
		.variable = desc->variable,
		.producer = -1,
	};
	if (!npu_type_size(desc->type))
		return npu_fail(-EOPNOTSUPP, "tensor type %d is unknown", desc->type);
	if ((desc->rank && !desc->shape) || (desc->nr_scales && !desc->scales))
		return npu_fail(-EINVAL, "a tensor's shape or scales are missing");

	for (uint32_t i = 0; i < desc->rank && i < NPU_MAX_RANK; i++)
		shape[i] = desc->shape[i];
	err = npu_tensor_set_shape(tensor, desc->rank, shape);
	if (err)
		return err;
	if (desc->data && desc->data_bytes < tensor->bytes)
		return npu_fail(-EINVAL, "a constant of %u bytes has only %zu bytes of data",
				tensor->bytes, desc->data_bytes);

	tensor->name = strndup(desc->name ?: "", NPU_MAX_TENSOR_NAME);
	tensor->scales = calloc(desc->nr_scales ?: 1, sizeof(float));
	if (!tensor->name || !tensor->scales) {
		tensor_fini(tensor);
		return npu_fail_nomem();
	}
	if (desc->nr_scales)
		memcpy(tensor->scales, desc->scales, desc->nr_scales * sizeof(float));
	tensor->scale = tensor->scales[0];
	return 0;
}

int npu_graph_add_tensor(struct npu_graph *graph, const struct npu_tensor_desc *desc)
{
	struct npu_tensor_desc known;
	struct npu_tensor *tensors;
	int err;

	err = npu_graph_check_open(graph) ?: npu_opts_copy(&known, sizeof(known), desc);
	if (err)
		return err;
	if (graph->nr_tensors == NPU_MAX_GRAPH_TENSORS)
		return npu_fail(-E2BIG, "the graph has reached the limit of %d tensors",
				NPU_MAX_GRAPH_TENSORS);

	tensors = make_room(graph->tensors, graph->nr_tensors, sizeof(*tensors));
	if (!tensors)
		return npu_fail_nomem();
	graph->tensors = tensors;
	return tensor_init(&tensors[graph->nr_tensors], &known) ?: (int)graph->nr_tensors++;
}

int npu_graph_tensor_shape(const struct npu_graph *graph, int32_t tensor, int32_t *shape)
{
	if (tensor < 0 || (uint32_t)tensor >= graph->nr_tensors)
		return npu_fail(-EINVAL, "tensor %d does not exist", tensor);
	memcpy(shape, graph->tensors[tensor].shape, sizeof(graph->tensors[tensor].shape));
	return (int)graph->tensors[tensor].rank;
}

int npu_graph_check_op(const struct npu_graph *graph, const struct npu_op_desc *desc)
{
	struct npu_check c;

	return npu_check_op(&c, graph, desc);
}

static void *duplicate(const void *data, size_t bytes)
{
	void *copy = malloc(bytes ?: 1);

	return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

/* Give the outputs their memory: that of constants, or of a formula. Either all get it, or none. */
static bool allocate_outputs(struct npu_graph *graph, const struct npu_check *c)
{
	bool folds = c->op.placement == NPU_PLACE_FOLDED, failed = false;
	struct npu_tensor *tensors = graph->tensors;
	const int32_t *outputs = c->desc.outputs;

	if (c->formula.nr_steps) {
		tensors[outputs[0]].formula = duplicate(&c->formula, sizeof(c->formula));
		return tensors[outputs[0]].formula;
	}
	for (uint32_t k = 0; folds && k < c->op.nr_outputs; k++) {
		struct npu_tensor shaped = tensors[outputs[k]];

		npu_check_shape_output(c, k, &shaped);
		tensors[outputs[k]].folded = calloc(shaped.bytes ?: 1, 1);
		failed |= !tensors[outputs[k]].folded;
	}
	for (uint32_t k = 0; failed && k < c->op.nr_outputs; k++) {
		free(tensors[outputs[k]].folded);
		tensors[outputs[k]].folded = NULL;
	}
	return !failed;
}

/* Append an operator that has passed its check, for which there is room. */
static int commit_op(struct npu_graph *graph, struct npu_check *c)
{
	struct npu_op *op = &c->op;

	op->op_name = strndup(c->desc.op_name ?: npu_op_type_name(op->type), NPU_MAX_TENSOR_NAME);
	op->name = op->nr_outputs ? c->out.name : c->x ? c->x->name : op->op_name;
	op->inputs = duplicate(c->inputs, op->nr_inputs * sizeof(*op->inputs));
	op->outputs = duplicate(c->desc.outputs, op->nr_outputs * sizeof(*op->outputs));
	if (!op->op_name || !op->inputs || !op->outputs || !allocate_outputs(graph, c)) {
		op_fini(op);
		return npu_fail_nomem();
	}

	for (uint32_t i = 0; i < c->desc.nr_inputs; i++)
		if (c->desc.inputs[i] != NPU_NO_TENSOR)
			graph->tensors[c->desc.inputs[i]].used = true;
	for (uint32_t i = 0; i < op->nr_inputs; i++)
		graph->tensors[c->inputs[i]].nr_readers += op->placement != NPU_PLACE_FOLDED;
	for (uint32_t k = 0; k < op->nr_outputs; k++) {
		struct npu_tensor *out = &graph->tensors[c->desc.outputs[k]];

		npu_check_shape_output(c, k, out);
		out->data = out->folded;
		out->producer = (int32_t)graph->nr_ops;
	}
	if (op->placement == NPU_PLACE_FOLDED)
		npu_fold(graph, op);
	graph->ops[graph->nr_ops++] = *op;
	return 0;
}

int npu_graph_add_op(struct npu_graph *graph, const struct npu_op_desc *desc)
{
	int32_t last_index = graph->nr_ops ? graph->ops[graph->nr_ops - 1].index : -1;
	struct npu_check c;
	struct npu_op *ops;
	int err;

	err = npu_graph_check_open(graph) ?: npu_check_op(&c, graph, desc);
	if (err)
		return err;
	if (c.op.index <= last_index)
		return npu_fail(-EINVAL, "its index %d is not above %d", c.op.index, last_index);
	if (graph->nr_ops == NPU_MAX_GRAPH_OPS)
		return npu_fail(-E2BIG, "the graph has reached the limit of %d operators",
				NPU_MAX_GRAPH_OPS);

	ops = make_room(graph->ops, graph->nr_ops, sizeof(*ops));
	if (!ops)
		return npu_fail_nomem();
	graph->ops = ops;
	return commit_op(graph, &c);
}
