// SPDX-License-Identifier: MIT
/* From the interpreter's nodes and tensors to a libnpu graph. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <tensorflow/lite/core/c/builtin_op_data.h>

#include "delegate.h"

TfLiteIntArray *int_array_create(int size)
{
	TfLiteIntArray *array = calloc(1, sizeof(*array) + size * sizeof(array->data[0]));

	if (array)
		array->size = size;
	return array;
}

static int compare_nodes(const void *a, const void *b)
{
	return ((const struct node *)a)->index - ((const struct node *)b)->index;
}

struct node *nodes_get(TfLiteContext *context, const TfLiteIntArray *indices)
{
	struct node *nodes = calloc(indices->size + 1, sizeof(*nodes));

	if (!nodes)
		return NULL;
	for (int i = 0; i < indices->size; i++) {
		TfLiteRegistration *registration;
		TfLiteNode *node;

		if (context->GetNodeAndRegistration(context, indices->data[i], &node,
						    &registration) != kTfLiteOk) {
			free(nodes);
			return NULL;
		}
		nodes[i] = (struct node){
			.index = indices->data[i],
			.version = registration->version,
			.inputs = node->inputs,
			.outputs = node->outputs,
			.intermediates = node->intermediates,
			.params = node->builtin_data,
		};
		nodes[i].type = npu_op_type_from_tflite(registration->builtin_code, nodes[i].name,
							sizeof(nodes[i].name));
		if (registration->custom_name)
			snprintf(nodes[i].name, sizeof(nodes[i].name), "%s",
				 registration->custom_name);
	}
	qsort(nodes, indices->size, sizeof(*nodes), compare_nodes);
	return nodes;
}

static int refuse(struct translation *t, const char *why)
{
	t->why = why;
	return -EOPNOTSUPP;
}

/* Pass on what a libnpu call returned. */
static int checked(struct translation *t, int ret)
{
	if (ret < 0)
		t->why = npu_last_error();
	return ret;
}

int translation_init(struct translation *t, const TfLiteContext *context)
{
	*t = (struct translation){
		.context = context,
		.numbers = calloc(context->tensors_size, sizeof(*t->numbers)),
		.variables = int_array_create((int)context->tensors_size),
		.why = "out of memory",
	};
	if (!t->numbers || !t->variables)
		return -ENOMEM;
	t->variables->size = 0;
	return checked(t, npu_graph_create(&t->graph));
}

void translation_fini(struct translation *t)
{
	npu_graph_destroy(t->graph);
	free(t->numbers);
	free(t->variables);
}

static bool is_constant(const TfLiteTensor *tensor)
{
	return tensor->allocation_type == kTfLiteMmapRo;
}

static enum npu_type tensor_type(const TfLiteTensor *tensor)
{
	switch (tensor->type) {
	case kTfLiteInt8:
		return NPU_TYPE_INT8;
	case kTfLiteUInt8:
		return NPU_TYPE_UINT8;
	case kTfLiteInt16:
		return NPU_TYPE_INT16;
	case kTfLiteInt32:
		return NPU_TYPE_INT32;
	case kTfLiteInt64:
		return NPU_TYPE_INT64;
	case kTfLiteFloat32:
		return NPU_TYPE_FLOAT32;
	default:
		return 0;
	}
}

static bool describe_quantisation(const TfLiteTensor *tensor, struct npu_tensor_desc *desc)
{
	const TfLiteAffineQuantization *affine = tensor->quantization.params;

	if (tensor->quantization.type != kTfLiteAffineQuantization || !affine || !affine->scale ||
	    !affine->zero_point || !affine->zero_point->size)
		return true;

	desc->scales = affine->scale->data;
	desc->nr_scales = affine->scale->size;
	desc->scale_axis = affine->quantized_dimension;
	desc->zero_point = affine->zero_point->data[0];
	for (int i = 1; i < affine->zero_point->size; i++)
		if (affine->zero_point->data[i] != desc->zero_point)
			return false;
	return true;
}

static int add_tensor(struct translation *t, const TfLiteTensor *tensor)
{
	NPU_OPTS(npu_tensor_desc, desc, .name = tensor->name, .type = tensor_type(tensor),
		 .variable = tensor->is_variable);

	if (!desc.type)
		return refuse(t, "it has a tensor of a type that the NPU lacks");
	if (!tensor->dims || tensor->sparsity)
		return refuse(t, "it has a sparse tensor");
	if (!describe_quantisation(tensor, &desc))
		return refuse(t, "it has a zero point for each channel");

	desc.rank = tensor->dims->size;
	desc.shape = tensor->dims->data;
	if (is_constant(tensor)) {
		desc.data = tensor->data.data;
		desc.data_bytes = tensor->bytes;
	}
	return checked(t, npu_graph_add_tensor(t->graph, &desc));
}

/* Find the graph's number for one of the interpreter's tensors, adding it if it is new. */
static int map_tensor(struct translation *t, int index, int32_t *number)
{
	*number = NPU_NO_TENSOR;
	if (index == kTfLiteOptionalTensor)
		return 0;

	if (!t->numbers[index]) {
		int added = add_tensor(t, &t->context->tensors[index]);

		if (added < 0)
			return added;
		t->numbers[index] = added + 1;
		if (t->context->tensors[index].is_variable)
			t->variables->data[t->variables->size++] = index;
	}
	*number = t->numbers[index] - 1;
	return 0;
}

/* Without a vector for a second input, RESHAPE has the shape in its parameters. */
static int add_new_shape(struct translation *t, const struct node *node, struct npu_op_desc *op,
			 int32_t *inputs)
{
	const TfLiteReshapeParams *params = node->params;
	NPU_OPTS(npu_tensor_desc, desc, .type = NPU_TYPE_INT32, .rank = 1);

	if (op->nr_inputs > 1 && inputs[1] != NPU_NO_TENSOR &&
	    t->context->tensors[node->inputs->data[1]].dims->size == 1)
		return 0;
	if (!params)
		return refuse(t, "it has no shape");

	desc.shape = &params->num_dimensions;
	desc.data = params->shape;
	desc.data_bytes = sizeof(params->shape);
	op->nr_inputs = 2;
	inputs[1] = checked(t, npu_graph_add_tensor(t->graph, &desc));
	return inputs[1] < 0 ? inputs[1] : 0;
}

static int map_tensors(struct translation *t, const TfLiteIntArray *tensors, int32_t *numbers)
{
	int err = 0;

	for (int i = 0; !err && i < tensors->size; i++)
		err = map_tensor(t, tensors->data[i], &numbers[i]);
	return err;
}

int translation_add(struct translation *t, const struct node *node)
{
	int32_t inputs[NPU_MAX_OP_INPUTS], outputs[NPU_MAX_OP_INPUTS];
	NPU_OPTS(npu_op_desc, desc, .inputs = inputs, .nr_inputs = node->inputs->size,
		 .outputs = outputs, .nr_outputs = node->outputs->size);
	bool splits = node->type >= NPU_OP_SPLIT && node->type <= NPU_OP_UNPACK;
	int err;

	if (node->type == NPU_OP_INVALID)
		return refuse(t, "the NPU has no such operator");
	/* Any subgraph may use one, and a delegate has no way to reach it. */
	if (node->type >= NPU_OP_READ_VARIABLE && node->type <= NPU_OP_CALL_ONCE)
		return refuse(t, "the interpreter keeps its resource variables");
	if (!node_describe(t->context, node, &desc))
		return refuse(t,
			      "it has an option that the NPU lacks, or that its version does not");
	if (!desc.nr_inputs || desc.nr_inputs > NPU_MAX_OP_INPUTS || !desc.nr_outputs ||
	    desc.nr_outputs > (splits ? NPU_MAX_OP_INPUTS : 1) ||
	    node->inputs->data[0] == kTfLiteOptionalTensor)
		return refuse(t, "it has an unusual number of inputs or outputs");
	if (desc.type == NPU_OP_DEQUANTIZE &&
	    is_constant(&t->context->tensors[node->inputs->data[0]]))
		return refuse(t, "the CPU converts a constant only once");

	err = map_tensors(t, node->outputs, outputs) ?: map_tensors(t, node->inputs, inputs);
	desc.output = outputs[0];
	if (!err && desc.type == NPU_OP_RESHAPE)
		err = add_new_shape(t, node, &desc, inputs);
	return err ?: checked(t, npu_graph_add_op(t->graph, &desc));
}

TfLiteIntArray *translation_shape(const struct translation *t, int tensor)
{
	TfLiteIntArray *shape = int_array_create(NPU_MAX_RANK);

	if (shape && tensor != kTfLiteOptionalTensor && t->numbers[tensor]) {
		shape->size = npu_graph_tensor_shape(t->graph, t->numbers[tensor] - 1, shape->data);
		return shape;
	}
	free(shape);
	return NULL;
}

bool is_empty(const TfLiteIntArray *shape)
{
	for (int i = 0; shape && i < shape->size; i++)
		if (!shape->data[i])
			return true;
	return false;
}

bool is_fed(const TfLiteContext *context, int tensor)
{
	return tensor != kTfLiteOptionalTensor && !is_constant(&context->tensors[tensor]) &&
	       !context->tensors[tensor].is_variable;
}

/* Add the number of @tensor to @numbers, unless it is empty. */
static int add_edge(struct translation *t, int tensor, int32_t *numbers, uint32_t *count)
{
	int err = map_tensor(t, tensor, &numbers[*count]);
	TfLiteIntArray *shape = translation_shape(t, tensor);

	if (!err && !shape)
		return refuse(t, "out of memory");
	*count += !is_empty(shape);
	free(shape);
	return err;
}

int translation_finish(struct translation *t, const TfLiteIntArray *inputs,
		       const TfLiteIntArray *outputs)
{
	int32_t *numbers = calloc(outputs->size + inputs->size + 1, sizeof(*numbers));
	uint32_t nr_inputs = 0, nr_outputs = 0;
	int err = 0;

	if (!numbers)
		return refuse(t, "out of memory");
	for (int i = 0; !err && i < outputs->size; i++)
		err = add_edge(t, outputs->data[i], numbers, &nr_outputs);
	for (int i = 0; !err && i < inputs->size; i++)
		if (is_fed(t->context, inputs->data[i]))
			err = add_edge(t, inputs->data[i], numbers + nr_outputs, &nr_inputs);
	if (!err && nr_outputs)
		err = checked(t, npu_graph_finish(t->graph, numbers + nr_outputs, nr_inputs,
						  numbers, nr_outputs));
	free(numbers);
	return err ?: (int)nr_outputs;
}
