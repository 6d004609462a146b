// SPDX-License-Identifier: MIT
/* Finishing a graph: its inputs, outputs and states, and which conversions the host does. */
#include <errno.h>
#include <stdlib.h>

#include "graph_check.h"
#include "util.h"

/* What a tensor is to the application. */
#define INPUT  (1U << 0)
#define OUTPUT (1U << 1)

static void drop(struct npu_edge **edges, uint32_t *count)
{
	for (uint32_t i = 0; *edges && i < *count; i++)
		free((*edges)[i].name);
	free(*edges);
	*edges = NULL;
	*count = 0;
}

void npu_graph_drop_edges(struct npu_graph *graph)
{
	drop(&graph->inputs, &graph->nr_inputs);
	drop(&graph->outputs, &graph->nr_outputs);
	drop(&graph->op_outputs, &graph->nr_op_outputs);
	drop(&graph->states, &graph->nr_states);
}

static int check_edge(const struct npu_graph *graph, int32_t number, const char *kind, uint32_t i)
{
	if (number < 0 || (uint32_t)number >= graph->nr_tensors)
		return npu_fail(-EINVAL, "%s %u is not a tensor", kind, i);
	if (!graph->tensors[number].elements)
		return npu_fail(-EOPNOTSUPP, "%s %u is empty", kind, i);
	if (graph->tensors[number].variable)
		return npu_fail(-EOPNOTSUPP, "%s %u is a variable", kind, i);
	return 0;
}

static bool has_value(const struct npu_graph *graph, const uint8_t *roles, int32_t number)
{
	const struct npu_tensor *tensor = &graph->tensors[number];

	return (roles[number] & INPUT) || tensor->data || tensor->variable || tensor->producer >= 0;
}

static int check_inputs(const struct npu_graph *graph, const int32_t *inputs, uint8_t *roles)
{
	for (uint32_t i = 0; i < graph->nr_inputs; i++) {
		int err = check_edge(graph, inputs[i], "input", i);

		if (err)
			return err;
		if (graph->tensors[inputs[i]].data || graph->tensors[inputs[i]].producer >= 0)
			return npu_fail(-EINVAL, "input %u already has a value", i);
		roles[inputs[i]] |= INPUT;
	}
	for (uint32_t k = 0; k < graph->nr_ops; k++) {
		const struct npu_op *op = &graph->ops[k];

		for (uint32_t i = 0; i < op->nr_inputs; i++)
			if (!has_value(graph, roles, op->inputs[i]) &&
			    graph->tensors[op->inputs[i]].elements)
				return npu_fail(-EINVAL,
						"nothing gives a value to input %u of operator %d",
						i, op->index);
	}
	return 0;
}

static int check_outputs(const struct npu_graph *graph, const int32_t *outputs, uint8_t *roles)
{
	for (uint32_t i = 0; i < graph->nr_outputs; i++) {
		int err = check_edge(graph, outputs[i], "output", i);

		if (err)
			return err;
		if (!has_value(graph, roles, outputs[i]))
			return npu_fail(-EINVAL, "nothing gives a value to output %u", i);
		roles[outputs[i]] |= OUTPUT;
	}
	return 0;
}

/* The host quantises a float input that nothing else needs. */
static struct npu_edge input_edge(struct npu_graph *graph, const uint8_t *roles, int32_t number)
{
	const struct npu_tensor *tensor = &graph->tensors[number];
	bool lone = tensor->type == NPU_TYPE_FLOAT32 && tensor->nr_readers == 1 &&
		    !(roles[number] & OUTPUT);

	for (struct npu_op *op = graph->ops; lone && op < graph->ops + graph->nr_ops; op++) {
		if (op->type == NPU_OP_QUANTIZE && op->inputs[0] == number) {
			op->placement = NPU_PLACE_HOST;
			return (struct npu_edge){ op->output, number };
		}
	}
	return (struct npu_edge){ number, number };
}

/* And it dequantises an output. */
static struct npu_edge output_edge(const struct npu_graph *graph, int32_t number)
{
	const struct npu_formula *formula = graph->tensors[number].formula;

	return (struct npu_edge){ formula && formula->nr_steps == 1 ? formula->origin : number,
				  number };
}

static void make_edges(struct npu_graph *graph, const int32_t *inputs, const int32_t *outputs,
		       const uint8_t *roles)
{
	for (uint32_t i = 0; i < graph->nr_inputs; i++)
		graph->inputs[i] = input_edge(graph, roles, inputs[i]);
	for (uint32_t i = 0; i < graph->nr_outputs; i++)
		graph->outputs[i] = output_edge(graph, outputs[i]);
	for (const struct npu_op *op = graph->ops; op < graph->ops + graph->nr_ops; op++)
		for (uint32_t i = 0; i < op->nr_outputs; i++)
			if (graph->tensors[op->outputs[i]].elements)
				graph->op_outputs[graph->nr_op_outputs++] =
					output_edge(graph, op->outputs[i]);
	for (int32_t i = 0; i < graph->nr_tensors; i++)
		if (graph->tensors[i].variable && graph->tensors[i].used)
			graph->states[graph->nr_states++] = (struct npu_edge){ i, i };
}

int npu_graph_finish(struct npu_graph *graph, const int32_t *inputs, uint32_t nr_inputs,
		     const int32_t *outputs, uint32_t nr_outputs)
{
	uint8_t *roles;
	int err;

	err = npu_graph_check_open(graph);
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
	graph->op_outputs = calloc(graph->nr_tensors + 1, sizeof(*graph->op_outputs));
	graph->states = calloc(graph->nr_tensors + 1, sizeof(*graph->states));
	roles = calloc(graph->nr_tensors + 1, sizeof(*roles));

	if (graph->inputs && graph->outputs && graph->op_outputs && graph->states && roles)
		err = check_inputs(graph, inputs, roles) ?: check_outputs(graph, outputs, roles);
	else
		err = npu_fail_nomem();
	if (err)
		npu_graph_drop_edges(graph);
	else
		make_edges(graph, inputs, outputs, roles);
	free(roles);
	graph->finished = !err;
	return err;
}
