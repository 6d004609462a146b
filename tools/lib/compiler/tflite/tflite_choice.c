// SPDX-License-Identifier: MIT
/* Which part of a file to run: its signature, the shapes of its inputs, and where to cut it. */
#include <stdio.h>

#include "reader.h"

#define DEFAULT_SIGNATURE "serving_default"
#define NAME_SIZE	  (NPU_MAX_TENSOR_NAME + 1)
#define LIST_SIZE	  1024

/* Add @item to a list for a message, as far as it fits. */
static void list_add(char *list, const char *item)
{
	size_t length = strlen(list);

	snprintf(list + length, LIST_SIZE - length, "%s%.200s", length ? ", " : "", item);
}

int tflite_choose_signature(struct reader *r, uint32_t *subgraph)
{
	struct fb_vector all = fb_tables(r->model, MODEL_SIGNATURES);
	const char *wanted = r->opts->signature;
	char key[NAME_SIZE], list[LIST_SIZE] = "";

	r->signature = (struct fb_table){ &r->fb };
	*subgraph = 0;
	for (uint32_t i = 0; i < all.count && !r->fb.damaged; i++) {
		struct fb_table signature = fb_table_at(all, i);

		if (tflite_spend(r, fb_string(signature, SIGNATURE_KEY, key, sizeof(key))))
			return -E2BIG;
		if (!strcmp(key, wanted ?: DEFAULT_SIGNATURE) || (!wanted && all.count == 1)) {
			r->signature = signature;
			*subgraph = fb_i32(signature, SIGNATURE_SUBGRAPH);
			return 0;
		}
		list_add(list, key);
	}
	if (wanted)
		return npu_fail(-ENOENT, "the model has no signature \"%s\"; it has %s", wanted,
				all.count ? list : "none");
	if (all.count)
		return npu_fail(-ENOENT,
				"the model has no default signature. Choose one with "
				"--signature: %s",
				list);
	return 0;
}

/* The @nth name that the signature's list @field has for tensor @index; else its last, or "". */
static void signature_name(struct reader *r, unsigned int field, int64_t index, uint32_t nth,
			   char *name)
{
	struct fb_vector list = fb_tables(r->signature, field);

	name[0] = '\0';
	for (uint32_t i = 0; i < list.count && i < NPU_MAX_GRAPH_EDGES; i++) {
		if (fb_i32(fb_table_at(list, i), TENSOR_MAP_INDEX) != index)
			continue;
		fb_string(fb_table_at(list, i), TENSOR_MAP_NAME, name, NAME_SIZE);
		if (!nth--)
			return;
	}
}

static bool has_name(struct fb_table table, unsigned int field, const char *name)
{
	struct fb_vector text = fb_vector(table, field, 1);

	return text.count && text.count == strlen(name) && !memcmp(text.data, name, text.count);
}

/* The tensor that @name stands for, with the names of the signature's list @field; or -1. */
static int64_t find_tensor(struct reader *r, unsigned int field, const char *name)
{
	struct fb_vector list = fb_tables(r->signature, field);
	char *end;
	int64_t number = strtoll(name, &end, 10);

	for (uint32_t i = 0; i < list.count && i < NPU_MAX_GRAPH_EDGES; i++)
		if (has_name(fb_table_at(list, i), TENSOR_MAP_NAME, name))
			return fb_i32(fb_table_at(list, i), TENSOR_MAP_INDEX);
	for (uint32_t i = 0; i < r->main.tensors.count; i++)
		if (has_name(fb_table_at(r->main.tensors, i), TENSOR_NAME, name))
			return i;
	return *name && !*end && number < r->main.tensors.count ? number : -1;
}

void tflite_tensor_label(struct reader *r, uint32_t index, char name[NAME_SIZE])
{
	bool readable = fb_string(fb_table_at(r->main.tensors, index), TENSOR_NAME, name, 200);

	for (const char *c = name; *c; c++)
		readable &= *c >= ' ' && *c <= '~';
	if (!readable || find_tensor(r, SIGNATURE_OUTPUTS, name) != index)
		snprintf(name, NAME_SIZE, "%u", index);
}

static void input_label(struct reader *r, uint32_t index, char *name)
{
	signature_name(r, SIGNATURE_INPUTS, index, 0, name);
	if (!name[0])
		tflite_tensor_label(r, index, name);
}

/* Write the shape of an input with "?" where it is open. Returns whether more than its batch is. */
static bool describe_input(struct fb_table tensor, char *text)
{
	struct fb_vector signature = fb_ints(tensor, TENSOR_SHAPE_SIGNATURE);
	struct fb_vector shape = fb_ints(tensor, TENSOR_SHAPE);
	bool open = false;

	*text = '\0';
	for (uint32_t i = 0; i < shape.count && i < NPU_MAX_RANK; i++) {
		bool unknown = i && i < signature.count && fb_int_at(signature, i) < 0 &&
			       fb_int_at(shape, i) <= 1;

		text += sprintf(text, "%s", i ? "x" : "");
		text += unknown ? sprintf(text, "?") :
				  sprintf(text, "%d", (int)fb_int_at(shape, i));
		open |= unknown;
	}
	return open;
}

#define SHAPE_TEXT_SIZE (NPU_MAX_RANK * 12 + 1)

/* The input that @shape is for, or NULL. */
static struct tflite_tensor *input_for(struct reader *r, struct fb_vector inputs,
				       const struct npu_input_shape *shape)
{
	int64_t index = shape->name ? find_tensor(r, SIGNATURE_INPUTS, shape->name) : -1;
	struct tflite_tensor *found = NULL;
	char text[SHAPE_TEXT_SIZE];

	for (uint32_t i = 0; i < inputs.count; i++) {
		struct tflite_tensor *input = tflite_known(&r->main, inputs, i);

		if (shape->name ? fb_int_at(inputs, i) != index :
				  inputs.count > 1 &&
					  !describe_input(tflite_table(&r->main, input), text))
			continue;
		if (found && found != input)
			return NULL;
		found = input;
	}
	return found;
}

static int fail_no_input(struct reader *r, struct fb_vector inputs, const char *wanted)
{
	char name[NAME_SIZE], list[LIST_SIZE] = "";

	for (uint32_t i = 0; i < inputs.count && strlen(list) + 1 < LIST_SIZE; i++) {
		if (!tflite_known(&r->main, inputs, i))
			continue;
		input_label(r, fb_int_at(inputs, i), name);
		list_add(list, name);
	}
	if (wanted)
		return npu_fail(-ENOENT, "the model has no input \"%s\"; it has %s", wanted, list);
	return npu_fail(-ENOENT, "say which input the shape is for, as in --shape NAME=SHAPE: %s",
			list);
}

static int check_shape(struct fb_table tensor, const struct npu_input_shape *shape)
{
	struct fb_vector stored = fb_ints(tensor, TENSOR_SHAPE);
	char text[SHAPE_TEXT_SIZE];

	describe_input(tensor, text);
	if (shape->rank > NPU_MAX_RANK || (stored.count && shape->rank != stored.count))
		return npu_fail(-ENOENT, "a shape of %u dimensions does not suit an input of %s",
				shape->rank, text);
	for (uint32_t i = 0; i < shape->rank; i++)
		if (!shape->shape[i] || shape->shape[i] > NPU_MAX_TENSOR_BYTES)
			return npu_fail(-ENOENT, "a shape cannot have a dimension of %u",
					shape->shape[i]);
	return 0;
}

int tflite_choose_shapes(struct reader *r)
{
	struct fb_vector inputs = fb_ints(r->main.table, SUBGRAPH_INPUTS);
	char name[NAME_SIZE], text[SHAPE_TEXT_SIZE];

	if (inputs.count > NPU_MAX_GRAPH_EDGES)
		return npu_fail(-E2BIG, "the model has %u inputs; the limit is %d", inputs.count,
				NPU_MAX_GRAPH_EDGES);
	for (uint32_t i = 0; i < r->opts->nr_shapes; i++) {
		const struct npu_input_shape *shape = &r->opts->shapes[i];
		struct tflite_tensor *input = input_for(r, inputs, shape);
		int err = input ? check_shape(tflite_table(&r->main, input), shape) :
				  fail_no_input(r, inputs, shape->name);

		if (err)
			return err;
		input->shape = shape;
	}
	for (uint32_t i = 0; i < inputs.count; i++) {
		const struct tflite_tensor *input = tflite_known(&r->main, inputs, i);

		if (!input || input->shape || !describe_input(tflite_table(&r->main, input), text))
			continue;
		input_label(r, fb_int_at(inputs, i), name);
		return npu_fail(-ENOENT,
				"input %s has open dimensions. Give their sizes: --shape %s%s%s",
				name, inputs.count > 1 ? name : "", inputs.count > 1 ? "=" : "",
				text);
	}
	return 0;
}

bool tflite_op_is_needed(struct reader *r, struct fb_table op)
{
	struct fb_vector outputs = fb_ints(op, OPERATOR_OUTPUTS);
	const struct tflite_resource *resource = outputs.count ? NULL : tflite_resource_of(r, op);
	bool needed = !r->opts->nr_outputs || (resource && resource->needed);

	for (uint32_t i = 0; !needed && i < outputs.count && i < NPU_MAX_OP_INPUTS; i++)
		needed = tflite_known(&r->main, outputs, i) &&
			 tflite_known(&r->main, outputs, i)->needed;
	return needed;
}

/* Returns whether a variable has become needed, and with it any later assignment. */
static bool mark_needs(struct reader *r)
{
	bool again = false;

	for (uint32_t k = r->main.ops.count; k--;) {
		struct fb_table op = fb_table_at(r->main.ops, k);
		struct fb_vector inputs = fb_ints(op, OPERATOR_INPUTS);
		struct tflite_resource *resource = tflite_resource_of(r, op);

		if (!tflite_op_is_needed(r, op))
			continue;
		for (uint32_t i = 0; i < inputs.count && i < NPU_MAX_OP_INPUTS; i++)
			if (tflite_known(&r->main, inputs, i))
				tflite_known(&r->main, inputs, i)->needed = true;
		if (resource && !resource->needed)
			again = resource->needed = true;
	}
	return again;
}

int tflite_choose_outputs(struct reader *r)
{
	struct fb_vector stored = fb_ints(r->main.table, SUBGRAPH_OUTPUTS);

	r->nr_outputs = r->opts->nr_outputs ?: stored.count;
	if (r->nr_outputs > NPU_MAX_GRAPH_EDGES)
		return npu_fail(-E2BIG, "the model has %u outputs; the limit is %d", r->nr_outputs,
				NPU_MAX_GRAPH_EDGES);
	for (uint32_t i = 0; !r->opts->nr_outputs && i < stored.count; i++)
		r->outputs[i] = (int32_t)fb_int_at(stored, i);
	for (uint32_t i = 0; i < r->opts->nr_outputs; i++) {
		int64_t index = find_tensor(r, SIGNATURE_OUTPUTS, r->opts->outputs[i]);

		if (index < 0 || index >= r->main.tensors.count)
			return npu_fail(
				-ENOENT,
				"the model has no tensor \"%s\". A layer has the name of its output",
				r->opts->outputs[i]);
		r->outputs[i] = (int32_t)index;
		r->main.known[index].needed = true;
	}
	while (r->opts->nr_outputs && mark_needs(r))
		;
	return 0;
}

/* An edge that is listed twice may have two names. */
static int name_edge(struct reader *r, unsigned int field, struct npu_edge *edges, uint32_t i,
		     int64_t index)
{
	char name[NAME_SIZE];
	uint32_t earlier = 0;

	for (uint32_t k = 0; k < i; k++)
		earlier += edges[k].user == edges[i].user;
	signature_name(r, field, index, earlier, name);
	edges[i].name = strdup(name);
	return edges[i].name ? 0 : npu_fail_nomem();
}

int tflite_name_edges(struct reader *r)
{
	struct fb_vector inputs = fb_ints(r->main.table, SUBGRAPH_INPUTS);
	int err = 0;

	for (uint32_t i = 0; !err && i < inputs.count; i++)
		err = name_edge(r, SIGNATURE_INPUTS, r->graph->inputs, i, fb_int_at(inputs, i));
	for (uint32_t i = 0; !err && i < r->nr_outputs; i++)
		err = name_edge(r, SIGNATURE_OUTPUTS, r->graph->outputs, i, r->outputs[i]);
	return err;
}
