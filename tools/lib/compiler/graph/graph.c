// SPDX-License-Identifier: MIT
/* The graph builder. Each operator is checked as it is added, and the edges at the end. */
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
}

static void op_fini(struct npu_op *op)
{
	free(op->op_name);
	free(op->inputs);
}

static void graph_drop_edges(struct npu_graph *graph)
{
	free(graph->inputs);
	free(graph->outputs);
	free(graph->op_outputs);
	graph->inputs = NULL;
	graph->outputs = NULL;
	graph->op_outputs = NULL;
}

void npu_graph_destroy(struct npu_graph *graph)
{
	if (!graph)
		return;
	for (uint32_t i = 0; i < graph->nr_tensors; i++)
		tensor_fini(&graph->tensors[i]);
	for (uint32_t i = 0; i < graph->nr_ops; i++)
		op_fini(&graph->ops[i]);
	graph_drop_edges(graph);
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

static int check_open(const struct npu_graph *graph)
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
		.data = desc->data,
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

	err = check_open(graph) ?: npu_opts_copy(&known, sizeof(known), desc);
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

int npu_graph_check_op(const struct npu_graph *graph, const struct npu_op_desc *desc)
{
	struct npu_check c;

	return npu_check_op(&c, graph, desc);
}

static bool store_folded(struct npu_tensor *tensor, const int64_t *values)
{
	tensor->folded = malloc(tensor->bytes);
	tensor->data = tensor->folded;
	if (!tensor->folded)
		return false;

	for (uint32_t i = 0; i < tensor->elements; i++) {
		if (tensor->type == NPU_TYPE_INT64)
			((int64_t *)tensor->folded)[i] = values[i];
		else
			((int32_t *)tensor->folded)[i] = (int32_t)values[i];
	}
	return true;
}

/* Append an operator that has passed its check, for which there is room. */
static int commit_op(struct npu_graph *graph, struct npu_check *c)
{
	struct npu_op *op = &c->op;

	op->name = c->out.name;
	op->op_name = strndup(c->desc.op_name ?: npu_op_type_name(op->type), NPU_MAX_TENSOR_NAME);
	op->inputs = calloc(op->nr_inputs, sizeof(*op->inputs));
	if (!op->op_name || !op->inputs ||
	    (op->placement == NPU_PLACE_FOLDED && !store_folded(&c->out, c->values))) {
		op_fini(op);
		return npu_fail_nomem();
	}

	for (uint32_t i = 0; i < c->desc.nr_inputs; i++)
		if (c->desc.inputs[i] != NPU_NO_TENSOR)
			graph->tensors[c->desc.inputs[i]].used = true;
	for (uint32_t i = 0; i < op->nr_inputs; i++) {
		op->inputs[i] = c->desc.inputs[i];
		graph->tensors[op->inputs[i]].nr_readers += op->placement == NPU_PLACE_DEVICE;
	}

	c->out.producer = (int32_t)graph->nr_ops;
	graph->tensors[op->output] = c->out;
	graph->ops[graph->nr_ops++] = *op;
	return 0;
}

int npu_graph_add_op(struct npu_graph *graph, const struct npu_op_desc *desc)
{
	int32_t last_index = graph->nr_ops ? graph->ops[graph->nr_ops - 1].index : -1;
	struct npu_check c;
	struct npu_op *ops;
	int err;

	err = check_open(graph) ?: npu_check_op(&c, graph, desc);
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

static int check_edge(const struct npu_graph *graph, int32_t number, const char *kind, uint32_t i)
{
	if (number < 0 || (uint32_t)number >= graph->nr_tensors)
		return npu_fail(-EINVAL, "%s %u is not a tensor", kind, i);
	if (!graph->tensors[number].elements)
		return npu_fail(-EOPNOTSUPP, "%s %u is empty", kind, i);
	return 0;
}

/* The device gets a float input from the one operator that quantises it. */
static int resolve_float_input(const struct npu_graph *graph, struct npu_edge *edge, uint32_t i)
{
	uint32_t found = 0;

	for (uint32_t k = 0; k < graph->nr_ops; k++) {
		const struct npu_op *op = &graph->ops[k];

		if (op->placement == NPU_PLACE_HOST && op->inputs[0] == edge->user) {
			edge->tensor = op->output;
			found++;
		}
	}
	if (found != 1)
		return npu_fail(-EOPNOTSUPP,
				"float input %u goes to %u QUANTIZE operators, not one", i, found);
	return 0;
}

static int resolve_inputs(struct npu_graph *graph, const int32_t *inputs, bool *is_input)
{
	for (uint32_t i = 0; i < graph->nr_inputs; i++) {
		int err = check_edge(graph, inputs[i], "input", i);
		const struct npu_tensor *tensor;

		if (err)
			return err;
		tensor = &graph->tensors[inputs[i]];
		if (is_input[inputs[i]] || tensor->data || tensor->producer >= 0)
			return npu_fail(-EINVAL, "input %u already has a value", i);
		is_input[inputs[i]] = true;

		graph->inputs[i] = (struct npu_edge){ inputs[i], inputs[i] };
		if (tensor->type == NPU_TYPE_FLOAT32)
			err = resolve_float_input(graph, &graph->inputs[i], i);
		if (err)
			return err;
	}
	return 0;
}

static bool has_value(const struct npu_graph *graph, const bool *is_input, int32_t number)
{
	const struct npu_tensor *tensor = &graph->tensors[number];

	return is_input[number] || tensor->data || tensor->producer >= 0;
}

static int resolve_ops(struct npu_graph *graph, const bool *is_input)
{
	for (uint32_t k = 0; k < graph->nr_ops; k++) {
		const struct npu_op *op = &graph->ops[k];

		for (uint32_t i = 0; i < op->nr_inputs; i++)
			if (!has_value(graph, is_input, op->inputs[i]))
				return npu_fail(-EINVAL,
						"nothing gives a value to input %u of operator %d",
						i, op->index);

		graph->op_outputs[k] = (struct npu_edge){
			.tensor = op->type == NPU_OP_DEQUANTIZE ? op->inputs[0] : op->output,
			.user = op->output,
		};
	}
	return 0;
}

static int resolve_outputs(struct npu_graph *graph, const int32_t *outputs, const bool *is_input)
{
	for (uint32_t i = 0; i < graph->nr_outputs; i++) {
		int err = check_edge(graph, outputs[i], "output", i);
		const struct npu_tensor *tensor;

		if (err)
			return err;
		tensor = &graph->tensors[outputs[i]];
		if (!has_value(graph, is_input, outputs[i]))
			return npu_fail(-EINVAL, "nothing gives a value to output %u", i);

		if (tensor->producer >= 0)
			graph->outputs[i] = graph->op_outputs[tensor->producer];
		else if (tensor->type != NPU_TYPE_FLOAT32)
			graph->outputs[i] = (struct npu_edge){ outputs[i], outputs[i] };
		else
			return npu_fail(-EOPNOTSUPP,
					"float output %u does not come from DEQUANTIZE", i);
	}
	return 0;
}

int npu_graph_finish(struct npu_graph *graph, const int32_t *inputs, uint32_t nr_inputs,
		     const int32_t *outputs, uint32_t nr_outputs)
{
	bool *is_input;
	int err;

	err = check_open(graph);
	if (err)
		return err;
	if (!graph->nr_ops || !nr_outputs)
		return npu_fail(-EINVAL, "the graph has no %s",
				graph->nr_ops ? "outputs" : "operators");
	if (nr_inputs > NPU_MAX_GRAPH_EDGES || nr_outputs > NPU_MAX_GRAPH_EDGES)
		return npu_fail(-E2BIG, "the graph has %u inputs and %u outputs; the limit is %d",
				nr_inputs, nr_outputs, NPU_MAX_GRAPH_EDGES);

	graph->nr_inputs = nr_inputs;
	graph->nr_outputs = nr_outputs;
	graph->inputs = calloc(nr_inputs ?: 1, sizeof(*graph->inputs));
	graph->outputs = calloc(nr_outputs, sizeof(*graph->outputs));
	graph->op_outputs = calloc(graph->nr_ops, sizeof(*graph->op_outputs));
	is_input = calloc(graph->nr_tensors, sizeof(*is_input));

	if (graph->inputs && graph->outputs && graph->op_outputs && is_input) {
		err = resolve_inputs(graph, inputs, is_input) ?: resolve_ops(graph, is_input);
		if (!err)
			err = resolve_outputs(graph, outputs, is_input);
	} else {
		err = npu_fail_nomem();
	}
	free(is_input);

	if (err)
		graph_drop_edges(graph);
	graph->finished = !err;
	return err;
}
