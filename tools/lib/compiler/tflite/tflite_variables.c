// SPDX-License-Identifier: MIT
/*
 * Resource variables.
 *
 * VAR_HANDLE ties a tensor to a variable by name, in the main subgraph and in the one that
 * CALL_ONCE runs. That one assigns each variable a constant, which becomes its first value.
 */
#include <stdio.h>

#include "reader.h"

enum {
	HANDLE_CONTAINER,
	HANDLE_SHARED_NAME
};
enum {
	CALL_ONCE_SUBGRAPH
};

static int read_handle(struct reader *r, const struct tflite_subgraph *subgraph, struct fb_table op)
{
	struct tflite_tensor *handle = tflite_known(subgraph, fb_ints(op, OPERATOR_OUTPUTS), 0);
	struct fb_table options = fb_table(op, OPERATOR_OPTIONS);
	char name[NPU_MAX_TENSOR_NAME + 1];
	size_t length = fb_string(options, HANDLE_CONTAINER, name, sizeof(name) / 2);
	uint32_t i = 0;

	if (!handle)
		return npu_fail(-EINVAL, "a VAR_HANDLE has no output");
	if (length)
		name[length++] = '/';
	length += fb_string(options, HANDLE_SHARED_NAME, name + length, sizeof(name) - length);
	if (tflite_spend(r, length))
		return -E2BIG;
	while (i < r->nr_resources && strcmp(r->resources[i].name, name) != 0)
		i++;
	if (i == ARRAY_SIZE(r->resources))
		return npu_fail(-E2BIG, "the model passes the limit of %u variables", i);
	if (i == r->nr_resources)
		r->resources[r->nr_resources++] = (struct tflite_resource){ strdup(name),
									    NPU_NO_TENSOR };
	handle->resource = i + 1;
	return r->resources[i].name ? 0 : npu_fail_nomem();
}

static struct tflite_resource *resource_in(struct reader *r, const struct tflite_subgraph *subgraph,
					   struct fb_table op)
{
	const struct tflite_tensor *handle = tflite_known(subgraph, fb_ints(op, OPERATOR_INPUTS),
							  0);

	return handle && handle->resource ? &r->resources[handle->resource - 1] : NULL;
}

struct tflite_resource *tflite_resource_of(struct reader *r, struct fb_table op)
{
	return resource_in(r, &r->main, op);
}

static int read_initialiser(struct reader *r, const struct tflite_subgraph *subgraph,
			    struct fb_table op)
{
	char name[TFLITE_NAME_SIZE];
	enum npu_op_type type = tflite_op_type(r, op, name);
	struct tflite_resource *resource = resource_in(r, subgraph, op);

	if (type == NPU_OP_VAR_HANDLE)
		return read_handle(r, subgraph, op);
	if (type != NPU_OP_ASSIGN_VARIABLE || !resource)
		return npu_fail(
			-EOPNOTSUPP,
			"its CALL_ONCE runs %s, and can only assign constants. To leave that to "
			"the CPU, use TensorFlow Lite with the delegate, libnpu_delegate.so",
			name);
	resource->first_value =
		tflite_table(subgraph, tflite_known(subgraph, fb_ints(op, OPERATOR_INPUTS), 1));
	return 0;
}

static int call_once(struct reader *r, struct fb_table op)
{
	struct tflite_subgraph once;
	int err = tflite_open_subgraph(r,
				       fb_i32(fb_table(op, OPERATOR_OPTIONS), CALL_ONCE_SUBGRAPH),
				       &once);

	err = err ?: tflite_spend(r, (uint64_t)once.ops.count + once.tensors.count);
	for (uint32_t i = 0; !err && i < once.ops.count && !r->fb.damaged; i++)
		err = read_initialiser(r, &once, fb_table_at(once.ops, i));
	free(once.known);
	return err;
}

int tflite_find_resources(struct reader *r)
{
	char name[TFLITE_NAME_SIZE];
	int err = 0;

	for (uint32_t i = 0; !err && i < r->main.ops.count && !r->fb.damaged; i++) {
		struct fb_table op = fb_table_at(r->main.ops, i);
		enum npu_op_type type = tflite_op_type(r, op, name);

		if (type == NPU_OP_VAR_HANDLE)
			err = read_handle(r, &r->main, op);
		else if (type == NPU_OP_CALL_ONCE)
			err = call_once(r, op);
	}
	return err;
}

/* A variable is like its first value, or without one, like the first that it is given. */
int tflite_variable(struct reader *r, struct fb_table op, enum npu_op_type type)
{
	struct tflite_resource *resource = tflite_resource_of(r, op);
	struct tflite_tensor *value = tflite_known(&r->main, fb_ints(op, OPERATOR_INPUTS), 1);
	struct npu_input_shape shape = { 0 };
	int number;

	if (!resource)
		return npu_fail(-EOPNOTSUPP, "its variable does not come from a VAR_HANDLE");
	if (resource->number != NPU_NO_TENSOR)
		return resource->number;
	if (resource->first_value.present) {
		number = tflite_add_tensor(r, resource->first_value, NULL, resource->name);
	} else if (type == NPU_OP_ASSIGN_VARIABLE && value) {
		if (value->number)
			shape.rank = npu_graph_tensor_shape(r->graph, value->number - 1,
							    (int32_t *)shape.shape);
		number = tflite_add_tensor(r, tflite_table(&r->main, value),
					   value->number ? &shape : value->shape, resource->name);
	} else {
		return npu_fail(-EINVAL, "it reads a variable that has no value");
	}
	if (number >= 0)
		resource->number = number;
	return number;
}
