// SPDX-License-Identifier: MIT
/*
 * From a .tflite file to a graph, through the public builder.
 *
 * A tensor enters the graph when an operator first names it, so an odd tensor
 * that nothing uses does no harm. An operator that the device cannot run is
 * noted and passed over, so that one message can list them all.
 */
#include <ctype.h>
#include <stdio.h>

#include "graph.h"
#include "tflite.h"
#include "util.h"

#define SCHEMA_VERSION 3

/* The fields of the schema's tables. */
enum {
	MODEL_VERSION,
	MODEL_OPERATOR_CODES,
	MODEL_SUBGRAPHS,
	MODEL_BUFFERS = 4
};
enum {
	SUBGRAPH_TENSORS,
	SUBGRAPH_INPUTS,
	SUBGRAPH_OUTPUTS,
	SUBGRAPH_OPERATORS
};
enum {
	CODE_DEPRECATED_BUILTIN,
	CODE_CUSTOM,
	CODE_BUILTIN = 3
};
enum {
	OPERATOR_CODE,
	OPERATOR_INPUTS,
	OPERATOR_OUTPUTS,
	OPERATOR_OPTIONS = 4
};
enum {
	TENSOR_SHAPE,
	TENSOR_TYPE,
	TENSOR_BUFFER,
	TENSOR_NAME,
	TENSOR_QUANTIZATION
};
enum {
	TENSOR_IS_VARIABLE = 5,
	TENSOR_SPARSITY
};
enum {
	QUANTIZATION_SCALE = 2,
	QUANTIZATION_ZERO_POINT,
	QUANTIZATION_DIMENSION = 6
};
enum {
	BUFFER_DATA,
	BUFFER_OFFSET,
	BUFFER_SIZE
};
enum {
	RESHAPE_NEW_SHAPE
};

enum {
	TYPE_FLOAT32,
	TYPE_FLOAT16,
	TYPE_INT32,
	TYPE_UINT8,
	TYPE_INT64,
	TYPE_INT8 = 9
};

static const char *const type_names[] = {
	"float32", "float16",	"int32",  "uint8",   "int64",	   "string", "bool",
	"int16",   "complex64", "int8",	  "float64", "complex128", "uint64", "resource",
	"variant", "uint32",	"uint16", "int4",    "bfloat16",
};

/**
 * struct reader - The state of reading one file.
 * @fb: The file.
 * @codes: The model's operator codes.
 * @buffers: Its buffers.
 * @subgraph: Its first subgraph.
 * @tensors: The subgraph's tensors.
 * @numbers: For each of @tensors, 1 + its number in @graph, or 0.
 * @budget: Bytes of names and scales that may still be copied. Tables can share
 *	them, so without this a small file could ask for any amount of memory.
 * @graph: The result.
 * @refusals: The operators that were passed over.
 */
struct reader {
	struct fb fb;
	struct fb_vector codes;
	struct fb_vector buffers;
	struct fb_table subgraph;
	struct fb_vector tensors;
	int32_t *numbers;
	uint64_t budget;
	struct npu_graph *graph;
	struct tflite_refusals refusals;
};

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
		return err;
	return npu_fail(-EBADMSG, "the TensorFlow Lite model is damaged: %s", npu_last_error());
}

static int spend(struct reader *r, uint64_t bytes)
{
	if (bytes > r->budget)
		return npu_fail(-E2BIG,
				"names and scales pass the limit of 4 times the file's size");
	r->budget -= bytes;
	return 0;
}

/* A large model keeps its constants after the FlatBuffer, at offsets from the file's start. */
static const void *read_buffer(struct reader *r, uint32_t index, size_t *size)
{
	struct fb_table buffer = fb_table_at(r->buffers, index);
	uint64_t offset = fb_scalar(buffer, BUFFER_OFFSET, sizeof(uint64_t));
	struct fb_vector data = fb_vector(buffer, BUFFER_DATA, 1);
	uint64_t outside = fb_scalar(buffer, BUFFER_SIZE, sizeof(uint64_t));

	/* An offset of 1 is the converter's placeholder. */
	if (offset > 1 && outside) {
		*size = outside;
		return fb_bytes(&r->fb, offset, outside);
	}
	*size = data.count;
	return data.data;
}

static int read_type(struct fb_table tensor, enum npu_type *type)
{
	static const enum npu_type types[UINT8_MAX + 1] = {
		[TYPE_FLOAT32] = NPU_TYPE_FLOAT32, [TYPE_INT32] = NPU_TYPE_INT32,
		[TYPE_UINT8] = NPU_TYPE_UINT8,	   [TYPE_INT64] = NPU_TYPE_INT64,
		[TYPE_INT8] = NPU_TYPE_INT8,
	};
	uint8_t code = fb_u8(tensor, TENSOR_TYPE);

	*type = types[code];
	if (!*type)
		return npu_fail(-EOPNOTSUPP, "it has a tensor of type %s",
				code < ARRAY_SIZE(type_names) ? type_names[code] : "unknown");
	if (fb_u8(tensor, TENSOR_IS_VARIABLE))
		return npu_fail(-EOPNOTSUPP, "it has a variable");
	if (fb_table(tensor, TENSOR_SPARSITY).present)
		return npu_fail(-EOPNOTSUPP, "it has a sparse tensor");
	return 0;
}

/*
 * Only 8-bit tensors get here. A bias's scales follow from those of the input
 * and weights, and some files give them an axis that does not exist.
 */
static int read_quantisation(struct reader *r, struct fb_table tensor, struct npu_tensor_desc *desc,
			     float **scales)
{
	struct fb_table table = fb_table(tensor, TENSOR_QUANTIZATION);
	struct fb_vector scale = fb_vector(table, QUANTIZATION_SCALE, sizeof(float));
	struct fb_vector zeros = fb_vector(table, QUANTIZATION_ZERO_POINT, sizeof(int64_t));
	int64_t zero = zeros.count ? fb_int_at(zeros, 0) : 0;

	if (spend(r, (uint64_t)scale.count * sizeof(float) + zeros.count))
		return -E2BIG;

	if (zero != (int32_t)zero)
		return npu_fail(-EINVAL, "a zero point is out of range");
	for (uint32_t i = 1; i < zeros.count; i++)
		if (fb_int_at(zeros, i) != zero)
			return npu_fail(-EOPNOTSUPP, "it has a zero point for each channel");
	if (!scale.count)
		return 0;

	*scales = calloc(scale.count, sizeof(float));
	if (!*scales)
		return npu_fail_nomem();
	memcpy(*scales, scale.data, scale.count * sizeof(float));
	desc->scales = *scales;
	desc->nr_scales = scale.count;
	desc->scale_axis = fb_i32(table, QUANTIZATION_DIMENSION);
	desc->zero_point = (int32_t)zero;
	return 0;
}

static int add_tensor(struct reader *r, struct fb_table tensor)
{
	struct fb_vector dims = fb_ints(tensor, TENSOR_SHAPE);
	uint32_t buffer = fb_i32(tensor, TENSOR_BUFFER);
	char name[NPU_MAX_TENSOR_NAME + 1];
	int32_t shape[NPU_MAX_RANK];
	NPU_OPTS(npu_tensor_desc, desc, .name = name, .rank = dims.count, .shape = shape);
	float *scales = NULL;
	int ret;

	for (uint32_t i = 0; i < dims.count && i < NPU_MAX_RANK; i++)
		shape[i] = (int32_t)fb_int_at(dims, i);
	if (spend(r, fb_string(tensor, TENSOR_NAME, name, sizeof(name))))
		return -E2BIG;
	if (buffer && buffer >= r->buffers.count)
		return npu_fail(-EINVAL, "buffer %u does not exist", buffer);
	if (buffer)
		desc.data = read_buffer(r, buffer, &desc.data_bytes);

	ret = read_type(tensor, &desc.type);
	if (!ret && npu_type_size(desc.type) == 1)
		ret = read_quantisation(r, tensor, &desc, &scales);
	if (!ret)
		ret = r->fb.damaged ? fail_damaged(r) : npu_graph_add_tensor(r->graph, &desc);
	free(scales);
	return ret;
}

/* Turn a list of the file's tensors into a list of the graph's. */
static int read_tensor_list(struct reader *r, struct fb_vector list, int32_t *numbers, uint32_t max)
{
	if (list.count > max)
		return npu_fail(-E2BIG, "it lists %u tensors; the limit is %u", list.count, max);

	for (uint32_t i = 0; i < list.count; i++) {
		int64_t index = fb_int_at(list, i);

		numbers[i] = NPU_NO_TENSOR;
		if (index == -1)
			continue;
		if (index < 0 || index >= r->tensors.count)
			return npu_fail(-EINVAL, "tensor %d does not exist", (int)index);

		if (!r->numbers[index]) {
			int number = add_tensor(r, fb_table_at(r->tensors, index));

			if (number < 0)
				return number;
			r->numbers[index] = number + 1;
		}
		numbers[i] = r->numbers[index] - 1;
	}
	return 0;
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

static int add_op(struct reader *r, struct fb_table table, struct npu_op_desc desc)
{
	struct fb_vector input_list = fb_ints(table, OPERATOR_INPUTS);
	struct fb_vector output_list = fb_ints(table, OPERATOR_OUTPUTS);
	struct fb_table options = fb_table(table, OPERATOR_OPTIONS);
	int32_t inputs[NPU_MAX_OP_INPUTS];
	int err;

	if (output_list.count != 1)
		return npu_fail(-EINVAL, "it has %u outputs", output_list.count);
	desc.inputs = inputs;
	desc.nr_inputs = input_list.count;

	err = read_tensor_list(r, input_list, inputs, ARRAY_SIZE(inputs));
	if (!err)
		err = read_tensor_list(r, output_list, &desc.output, 1);
	if (!err)
		err = npu_tflite_op_options(options, &desc);
	if (!err && desc.type == NPU_OP_RESHAPE)
		err = read_new_shape(r, options, &desc, inputs);
	return err ?: npu_graph_add_op(r->graph, &desc);
}

/* The schema's type of an operator's input @i, or -1. */
static int input_type(struct reader *r, struct fb_table op, uint32_t i)
{
	struct fb_vector inputs = fb_ints(op, OPERATOR_INPUTS);
	int64_t index = i < inputs.count ? fb_int_at(inputs, i) : -1;

	if (index < 0 || index >= r->tensors.count)
		return -1;
	return fb_u8(fb_table_at(r->tensors, index), TENSOR_TYPE);
}

static void refuse_op(struct reader *r, struct fb_table op, const struct npu_op_desc *desc)
{
	int data = input_type(r, op, 0), weights = input_type(r, op, 1);

	if (data == TYPE_FLOAT32 || data == TYPE_FLOAT16) {
		r->refusals.float_ops++;
		r->refusals.hybrid_ops += weights == TYPE_INT8 || weights == TYPE_UINT8;
	}
	npu_tflite_refuse(&r->refusals, desc->index, desc->op_name,
			  desc->type == NPU_OP_INVALID ? "" : npu_last_error());
}

/* Find an operator's type and its name, of TFLITE_NAME_SIZE bytes. */
static enum npu_op_type read_code(struct fb_table code, char *name)
{
	/* Old files have only the deprecated field, and new ones set it to at most 127. */
	int32_t old = fb_u8(code, CODE_DEPRECATED_BUILTIN);
	int32_t builtin = fb_i32(code, CODE_BUILTIN);

	if (builtin < old)
		builtin = old;
	if (builtin != TFLITE_CUSTOM_OP || !fb_string(code, CODE_CUSTOM, name, TFLITE_NAME_SIZE))
		npu_tflite_op_name(builtin, name);

	/* The name goes into messages, and a custom one comes from the file. */
	for (char *c = name; *c; c++)
		if (!isascii(*c) || !isprint(*c))
			*c = '?';
	return npu_tflite_op_type(builtin);
}

static int read_op(struct reader *r, struct fb_table op, uint32_t index)
{
	uint32_t code = fb_i32(op, OPERATOR_CODE);
	char name[TFLITE_NAME_SIZE];
	NPU_OPTS(npu_op_desc, desc, .index = (int32_t)index, .op_name = name);
	int err;

	if (code >= r->codes.count)
		return npu_fail(-EINVAL, "operator %u has no valid code", index);
	desc.type = read_code(fb_table_at(r->codes, code), name);
	err = desc.type == NPU_OP_INVALID ? -EOPNOTSUPP : add_op(r, op, desc);

	if (err == -EOPNOTSUPP)
		refuse_op(r, op, &desc);
	/* After an operator is passed over, shapes may be stale and so look wrong. */
	else if (err && (err != -EINVAL || !r->refusals.total))
		return npu_fail(err, "operator %u (%s): %s", index, name, npu_last_error());
	return 0;
}

static bool has_device_op(const struct npu_graph *graph)
{
	for (uint32_t i = 0; i < graph->nr_ops; i++)
		if (graph->ops[i].placement == NPU_PLACE_DEVICE)
			return true;
	return false;
}

static int read_subgraph(struct reader *r)
{
	struct fb_vector ops = fb_tables(r->subgraph, SUBGRAPH_OPERATORS);
	struct fb_vector input_list = fb_ints(r->subgraph, SUBGRAPH_INPUTS);
	struct fb_vector output_list = fb_ints(r->subgraph, SUBGRAPH_OUTPUTS);
	int32_t inputs[NPU_MAX_GRAPH_EDGES], outputs[NPU_MAX_GRAPH_EDGES];
	int err = 0;

	if (ops.count > NPU_MAX_GRAPH_OPS)
		return npu_fail(-E2BIG, "the model has %u operators; the limit is %d", ops.count,
				NPU_MAX_GRAPH_OPS);
	for (uint32_t i = 0; i < ops.count && !err && !r->fb.damaged; i++)
		err = read_op(r, fb_table_at(ops, i), i);
	if (err)
		return err;
	if (r->refusals.total)
		return npu_tflite_explain(&r->refusals, has_device_op(r->graph));

	err = read_tensor_list(r, input_list, inputs, ARRAY_SIZE(inputs));
	if (!err)
		err = read_tensor_list(r, output_list, outputs, ARRAY_SIZE(outputs));
	if (err)
		return npu_fail(err, "the model's inputs and outputs: %s", npu_last_error());
	return npu_graph_finish(r->graph, inputs, input_list.count, outputs, output_list.count);
}

/* Visit the tables that the subgraph may not reach, so that a cut in them is noticed too. */
static void visit_unused(struct reader *r)
{
	size_t size;

	for (uint32_t i = 0; i < r->buffers.count && !r->fb.damaged; i++)
		read_buffer(r, i, &size);
	for (uint32_t i = 0; i < r->codes.count && !r->fb.damaged; i++)
		fb_u8(fb_table_at(r->codes, i), CODE_DEPRECATED_BUILTIN);
}

static int read_model(struct reader *r)
{
	struct fb_table model = fb_root(&r->fb);
	struct fb_vector subgraphs = fb_tables(model, MODEL_SUBGRAPHS);
	int32_t version = fb_i32(model, MODEL_VERSION);

	if (version != SCHEMA_VERSION)
		return npu_fail(-EOPNOTSUPP, "the model has schema version %d, not %d", version,
				SCHEMA_VERSION);
	if (!subgraphs.count)
		return npu_fail(-EINVAL, "it has no subgraph");

	r->codes = fb_tables(model, MODEL_OPERATOR_CODES);
	r->buffers = fb_tables(model, MODEL_BUFFERS);
	r->subgraph = fb_table_at(subgraphs, 0);
	r->tensors = fb_tables(r->subgraph, SUBGRAPH_TENSORS);
	visit_unused(r);
	if (r->tensors.count > NPU_MAX_GRAPH_TENSORS)
		return npu_fail(-E2BIG, "the model has %u tensors; the limit is %d",
				r->tensors.count, NPU_MAX_GRAPH_TENSORS);

	r->numbers = calloc(r->tensors.count + 1, sizeof(*r->numbers));
	if (!r->numbers)
		return npu_fail_nomem();
	return npu_graph_create(&r->graph) ?: read_subgraph(r);
}

int npu_tflite_read(const void *data, size_t size, struct npu_graph **graph)
{
	struct reader r = {
		.fb = { .data = data, .size = size },
		.budget = 4 * (uint64_t)size + (1 << 20),
	};
	int err = read_model(&r);

	/* Whatever else went wrong may have come of reading zeroes for what is missing. */
	err = r.fb.damaged ? fail_damaged(&r) : fail_invalid(err);
	free(r.numbers);
	if (err)
		npu_graph_destroy(r.graph);
	*graph = err ? NULL : r.graph;
	return err;
}
