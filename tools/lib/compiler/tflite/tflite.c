// SPDX-License-Identifier: MIT
/*
 * From a .tflite file to a graph, through the public builder.
 *
 * An operator that the device cannot run is noted and passed over, so that one
 * message can list them all.
 */
#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "reader.h"
#include "tflite.h"

#define SCHEMA_VERSION 3

bool npu_tflite_detect(const void *data, size_t size)
{
	return size >= 8 && !memcmp((const char *)data + 4, "TFL3", 4);
}

static int fail_damaged(const struct reader *r)
{
	return npu_fail(-EBADMSG,
			"the TensorFlow Lite model is truncated or damaged: it refers to data "
			"outside its %zu bytes. Copy or convert it again",
			r->fb.size);
}

static int fail_invalid(int err)
{
	if (err != -EINVAL)
		return err == -ENOENT ? -EINVAL : err;
	return npu_fail(-EBADMSG, "the TensorFlow Lite model is damaged: %s", npu_last_error());
}

/* Without a vector for a second input, RESHAPE has the shape in its options, or nowhere. */
static int read_new_shape(struct reader *r, struct fb_table options, struct npu_op_desc *op,
			  int32_t *inputs)
{
	struct fb_vector dims = fb_ints(options, RESHAPE_NEW_SHAPE);
	int32_t rank = (int32_t)dims.count;
	NPU_OPTS(npu_tensor_desc, desc, .type = NPU_TYPE_INT32, .rank = 1, .shape = &rank,
		 .data = dims.data, .data_bytes = dims.count * sizeof(int32_t));

	if (op->nr_inputs < 1 || op->nr_inputs > 2 ||
	    (op->nr_inputs == 2 && inputs[1] >= 0 && r->graph->tensors[inputs[1]].rank == 1))
		return 0;

	op->nr_inputs = 1;
	/* Old converters wrote a scalar's shape as one zero. */
	if (!rank || (rank == 1 && !fb_int_at(dims, 0)))
		return 0;
	inputs[op->nr_inputs++] = npu_graph_add_tensor(r->graph, &desc);
	return inputs[1] < 0 ? inputs[1] : 0;
}

/* The last of an LSTM's five intermediate tensors says how its hidden state is quantised. */
static void read_hidden_state(struct reader *r, struct fb_table op, struct npu_op_desc *desc)
{
	struct fb_vector list = fb_ints(op, OPERATOR_INTERMEDIATES);
	struct fb_table tensor = tflite_table(&r->main, tflite_known(&r->main, list, 4));
	struct fb_table table = fb_table(tensor, TENSOR_QUANTIZATION);
	struct fb_vector scales = fb_vector(table, QUANTIZATION_SCALE, sizeof(float));
	struct fb_vector zeros = fb_vector(table, QUANTIZATION_ZERO_POINT, sizeof(int64_t));

	if (list.count != 5 || !scales.count || !zeros.count)
		return;
	memcpy(&desc->hidden_scale, scales.data, sizeof(float));
	desc->hidden_zero_point = (int32_t)fb_int_at(zeros, 0);
}

static int read_inputs(struct reader *r, struct fb_table op, struct npu_op_desc *desc,
		       int32_t *inputs)
{
	struct fb_vector list = fb_ints(op, OPERATOR_INPUTS);

	desc->inputs = inputs;
	desc->nr_inputs = list.count;
	if (desc->type != NPU_OP_READ_VARIABLE && desc->type != NPU_OP_ASSIGN_VARIABLE)
		return tflite_read_tensor_list(r, list, inputs, NPU_MAX_OP_INPUTS);
	inputs[0] = tflite_variable(r, op, desc->type);
	if (inputs[0] < 0)
		return inputs[0];
	return list.count > 1 ? tflite_map_tensor(r, fb_int_at(list, 1), &inputs[1]) : 0;
}

static int read_outputs(struct reader *r, struct fb_table op, struct npu_op_desc *desc,
			int32_t *outputs)
{
	struct fb_vector list = fb_ints(op, OPERATOR_OUTPUTS);
	int err;

	if (desc->type >= NPU_OP_ASSIGN_VARIABLE && desc->type <= NPU_OP_CALL_ONCE)
		return 0;
	if (!list.count ||
	    (list.count > 1 && (desc->type < NPU_OP_SPLIT || desc->type > NPU_OP_UNPACK)))
		return npu_fail(-EINVAL, "it has %u outputs", list.count);
	err = tflite_read_tensor_list(r, list, outputs, NPU_MAX_OP_INPUTS);
	desc->outputs = outputs;
	desc->nr_outputs = list.count;
	desc->output = err ? NPU_NO_TENSOR : outputs[0];
	return err;
}

static int add_op(struct reader *r, struct fb_table table, struct npu_op_desc desc)
{
	struct fb_table options = fb_table(table, OPERATOR_OPTIONS);
	int32_t inputs[NPU_MAX_OP_INPUTS], outputs[NPU_MAX_OP_INPUTS];
	int err = read_inputs(r, table, &desc, inputs) ?: read_outputs(r, table, &desc, outputs);

	if (!err)
		err = npu_tflite_op_options(options, &desc);
	if (!err && desc.type == NPU_OP_RESHAPE)
		err = read_new_shape(r, options, &desc, inputs);
	if (desc.type == NPU_OP_UNIDIRECTIONAL_SEQUENCE_LSTM)
		read_hidden_state(r, table, &desc);
	return err ?: npu_graph_add_op(r->graph, &desc);
}

enum npu_op_type tflite_op_type(struct reader *r, struct fb_table op, char *name)
{
	uint32_t index = fb_i32(op, OPERATOR_CODE);
	struct fb_table code;
	enum npu_op_type type;
	int32_t builtin;

	name[0] = '\0';
	if (index >= r->codes.count)
		return NPU_OP_INVALID;
	/* Old files have only the deprecated field, and new ones set it to at most 127. */
	code = fb_table_at(r->codes, index);
	builtin = MAX(fb_i32(code, CODE_BUILTIN), fb_u8(code, CODE_DEPRECATED_BUILTIN));
	type = npu_op_type_from_tflite(builtin, name, TFLITE_NAME_SIZE);
	if (builtin == TFLITE_CUSTOM_OP && fb_vector(code, CODE_CUSTOM, 1).count)
		fb_string(code, CODE_CUSTOM, name, TFLITE_NAME_SIZE);

	/* The name goes into messages, and a custom one comes from the file. */
	for (char *c = name; *c; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	return type;
}

static int read_op(struct reader *r, struct fb_table op, uint32_t index)
{
	char name[TFLITE_NAME_SIZE];
	NPU_OPTS(npu_op_desc, desc, .index = (int32_t)index, .op_name = name);
	bool lost;
	int err;

	if ((uint32_t)fb_i32(op, OPERATOR_CODE) >= r->codes.count)
		return npu_fail(-EINVAL, "operator %u has no valid code", index);
	if (!tflite_op_is_needed(r, op))
		return 0;
	desc.type = tflite_op_type(r, op, name);
	err = desc.type == NPU_OP_INVALID ? -EOPNOTSUPP : add_op(r, op, desc);
	lost = npu_tflite_is_lost(r, op, desc.type, err == -EOPNOTSUPP);

	if (err == -EOPNOTSUPP)
		npu_tflite_refuse(r, op, index, name, desc.type ? npu_last_error() : "");
	else if (err == -EINVAL && r->opts->nr_shapes && !lost)
		return npu_fail(-ENOENT, "the given shape does not suit operator %u (%s): %s",
				index, name, npu_last_error());
	/* After an operator is passed over, shapes may be stale and so look wrong. */
	else if (err && (err != -EINVAL || !lost))
		return npu_fail(err, "operator %u (%s): %s", index, name, npu_last_error());
	return 0;
}

static int read_subgraph(struct reader *r)
{
	struct fb_vector input_list = fb_ints(r->main.table, SUBGRAPH_INPUTS);
	int32_t inputs[NPU_MAX_GRAPH_EDGES], outputs[NPU_MAX_GRAPH_EDGES];
	int err = 0;

	for (uint32_t i = 0; i < r->main.ops.count && !err && !r->fb.damaged; i++)
		err = read_op(r, fb_table_at(r->main.ops, i), i);
	if (err)
		return err;
	if (r->refusals.total)
		return npu_tflite_explain(r);

	err = tflite_read_tensor_list(r, input_list, inputs, ARRAY_SIZE(inputs));
	for (uint32_t i = 0; !err && i < r->nr_outputs; i++)
		err = tflite_map_tensor(r, r->outputs[i], &outputs[i]);
	if (err)
		return npu_fail(err, "the model's inputs and outputs: %s", npu_last_error());
	return npu_graph_finish(r->graph, inputs, input_list.count, outputs, r->nr_outputs) ?:
		       tflite_name_edges(r);
}

int tflite_open_subgraph(struct reader *r, uint32_t index, struct tflite_subgraph *subgraph)
{
	struct fb_vector all = fb_tables(r->model, MODEL_SUBGRAPHS);

	*subgraph = (struct tflite_subgraph){ 0 };
	if (index >= all.count)
		return npu_fail(-EINVAL, "it has no subgraph %u", index);
	subgraph->table = fb_table_at(all, index);
	subgraph->ops = fb_tables(subgraph->table, SUBGRAPH_OPERATORS);
	subgraph->tensors = fb_tables(subgraph->table, SUBGRAPH_TENSORS);
	if (subgraph->tensors.count > NPU_MAX_GRAPH_TENSORS)
		return npu_fail(-E2BIG, "the model has %u tensors; the limit is %d",
				subgraph->tensors.count, NPU_MAX_GRAPH_TENSORS);
	if (subgraph->ops.count > NPU_MAX_GRAPH_OPS)
		return npu_fail(-E2BIG, "the model has %u operators; the limit is %d",
				subgraph->ops.count, NPU_MAX_GRAPH_OPS);
	subgraph->known = calloc(subgraph->tensors.count + 1, sizeof(*subgraph->known));
	return subgraph->known ? 0 : npu_fail_nomem();
}

/* Visit the tables that the subgraph may not reach, so that a cut in them is noticed too. */
static void visit_unused(struct reader *r)
{
	size_t size;

	for (uint32_t i = 0; i < r->buffers.count && !r->fb.damaged; i++)
		tflite_read_buffer(r, i, &size);
	for (uint32_t i = 0; i < r->codes.count && !r->fb.damaged; i++)
		fb_u8(fb_table_at(r->codes, i), CODE_DEPRECATED_BUILTIN);
}

static int read_model(struct reader *r)
{
	int32_t version = fb_i32(r->model, MODEL_VERSION);
	uint32_t subgraph;
	int err;

	if (version != SCHEMA_VERSION)
		return npu_fail(-EOPNOTSUPP, "the model has schema version %d, not %d", version,
				SCHEMA_VERSION);
	r->codes = fb_tables(r->model, MODEL_OPERATOR_CODES);
	r->buffers = fb_tables(r->model, MODEL_BUFFERS);
	visit_unused(r);

	err = tflite_choose_signature(r, &subgraph) ?: tflite_open_subgraph(r, subgraph, &r->main);
	err = err ?: npu_tflite_check_model(r) ?: tflite_choose_shapes(r);
	err = err ?: tflite_find_resources(r) ?: tflite_choose_outputs(r);
	return err ?: npu_graph_create(&r->graph) ?: read_subgraph(r);
}

int npu_tflite_read(const void *data, size_t size, const struct npu_compile_opts *opts,
		    struct npu_graph **graph)
{
	struct reader *r = calloc(1, sizeof(*r));
	int err;

	*graph = NULL;
	if (!r)
		return npu_fail_nomem();
	r->fb = (struct fb){ .data = data, .size = size };
	r->opts = opts;
	r->budget = 4 * (uint64_t)size + (1 << 20);
	r->model = fb_root(&r->fb);
	err = read_model(r);

	/* Whatever else went wrong may have come of reading zeroes for what is missing. */
	err = r->fb.damaged ? fail_damaged(r) : fail_invalid(err);
	if (err)
		npu_graph_destroy(r->graph);
	else
		*graph = r->graph;
	while (r->nr_resources)
		free(r->resources[--r->nr_resources].name);
	free(r->main.known);
	free(r);
	return err;
}
