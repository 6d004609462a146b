// SPDX-License-Identifier: MIT
/* The delegate's entry points and options, and its choice of nodes. */
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "delegate.h"

/*
 * TfLiteRegistration is passed by value and has grown since the headers that we
 * build with. The zeroes are what a newer interpreter finds in the new fields.
 */
struct padded_registration {
	TfLiteRegistration known;
	uint64_t zeroes[8];
};

typedef TfLiteStatus (*replace_fn)(TfLiteContext *context, struct padded_registration registration,
				   const TfLiteIntArray *nodes, TfLiteDelegate *delegate);

/* The nodes that the delegate still means to take. */
struct choice {
	const struct delegate *delegate;
	TfLiteContext *context;
	TfLiteIntArray *nodes;
};

static void leave_to_cpu(struct choice *choice, const struct node *node, const char *why)
{
	TfLiteIntArray *nodes = choice->nodes;
	int kept = 0;

	for (int i = 0; i < nodes->size; i++)
		if (nodes->data[i] != node->index)
			nodes->data[kept++] = nodes->data[i];
	nodes->size = kept;

	if (choice->delegate->verbose)
		fprintf(stderr, "NPU delegate: operator %d (%s) stays on the CPU: %s\n",
			node->index, node->name, why);
}

/* Would the device have anything to do for this node, which it can run? */
static bool is_work(const TfLiteContext *context, const struct node *node)
{
	bool quantised = false;

	for (int i = 0; i < node->inputs->size; i++) {
		int input = node->inputs->data[i];
		TfLiteType type = input < 0 ? kTfLiteNoType : context->tensors[input].type;

		quantised |= type == kTfLiteInt8 || type == kTfLiteUInt8 || type == kTfLiteInt16;
	}
	return quantised && node->type != NPU_OP_RESHAPE && node->type != NPU_OP_EXPAND_DIMS &&
	       node->type != NPU_OP_SQUEEZE && node->type != NPU_OP_SHAPE &&
	       node->type != NPU_OP_DEQUANTIZE;
}

/*
 * Whether @node failed with @err only for a shape that is not known yet. The file has a 1 for an
 * open dimension, and that is what the interpreter shows until the application resizes an input.
 */
static bool may_fit_later(const struct translation *t, const struct node *node, int err)
{
	bool open = false, empty = false;

	for (int i = 0; i < node->inputs->size; i++) {
		int input = node->inputs->data[i];
		const TfLiteIntArray *dims = input < 0 ? NULL :
							 t->context->tensors[input].dims_signature;
		TfLiteIntArray *shape = translation_shape(t, input);

		for (int axis = 1; dims && axis < dims->size; axis++)
			open |= dims->data[axis] < 0;
		empty |= is_empty(shape);
		free(shape);
	}
	return open && (err == -EINVAL || (empty && strstr(t->why, "is empty")));
}

/* Build a partition's graph, and give up the nodes that stand in the way. */
static void try_nodes(struct choice *choice, struct translation *t, const struct node *nodes,
		      const TfLiteDelegateParams *partition)
{
	int count = partition->nodes_to_replace->size, before = choice->nodes->size;
	bool has_work = false, dequantised = false, whole = true;

	for (int i = 0; i < count; i++) {
		int err = translation_add(t, &nodes[i]);

		if (err && !(may_fit_later(t, &nodes[i], err) || (err == -EINVAL && !whole))) {
			leave_to_cpu(choice, &nodes[i], t->why);
			continue;
		}
		whole &= !err;
		dequantised |= nodes[i].type == NPU_OP_DEQUANTIZE;
		has_work |= is_work(choice->context, &nodes[i]) ||
			    (dequantised && nodes[i].type == NPU_OP_QUANTIZE);
	}
	if (choice->nodes->size < before)
		return;

	if (!has_work) {
		for (int i = 0; i < count; i++)
			leave_to_cpu(choice, &nodes[i], "there is nothing around it to compute");
	} else if (whole &&
		   translation_finish(t, partition->input_tensors, partition->output_tensors) < 0) {
		/* The trouble is at an edge, and this moves the edge. */
		leave_to_cpu(choice, &nodes[0], t->why);
	}
}

static TfLiteStatus try_partition(struct choice *choice, const TfLiteDelegateParams *partition)
{
	struct node *nodes = nodes_get(choice->context, partition->nodes_to_replace);
	struct translation t;
	bool ready = !translation_init(&t, choice->context) && nodes;

	if (ready)
		try_nodes(choice, &t, nodes, partition);
	translation_fini(&t);
	free(nodes);
	return ready ? kTfLiteOk : kTfLiteError;
}

/*
 * Whether a node can run depends on its partition: RESHAPE can only if the nodes
 * that compute its shape are in there too. So start from all nodes, and give
 * some up until every partition of the rest builds.
 */
static TfLiteStatus choose_nodes(struct choice *choice, int *nr_partitions)
{
	TfLiteContext *context = choice->context;
	int before;

	do {
		TfLiteDelegateParams *partitions;

		before = choice->nodes->size;
		TF_LITE_ENSURE_STATUS(context->PreviewDelegatePartitioning(
			context, choice->nodes, &partitions, nr_partitions));
		for (int i = 0; i < *nr_partitions; i++)
			TF_LITE_ENSURE_STATUS(try_partition(choice, &partitions[i]));
	} while (choice->nodes->size < before);
	return kTfLiteOk;
}

static TfLiteStatus delegate_prepare(TfLiteContext *context, TfLiteDelegate *base)
{
	replace_fn replace = (replace_fn)(void *)context->ReplaceNodeSubsetsWithDelegateKernels;
	struct padded_registration registration = { .known = kernel_registration };
	struct delegate *delegate = base->data_;
	struct choice choice = { .delegate = delegate, .context = context };
	int nr_nodes, nr_partitions;
	TfLiteIntArray *plan;
	TfLiteStatus status;

	TF_LITE_ENSURE_STATUS(context->GetExecutionPlan(context, &plan));
	nr_nodes = plan->size;
	choice.nodes = int_array_create(nr_nodes);
	TF_LITE_ENSURE(context, choice.nodes);
	memcpy(choice.nodes->data, plan->data, nr_nodes * sizeof(plan->data[0]));

	status = choose_nodes(&choice, &nr_partitions);
	if (status == kTfLiteOk && choice.delegate->verbose)
		fprintf(stderr, "NPU delegate: %d of %d operators run on accel%d, in %d parts\n",
			choice.nodes->size, nr_nodes, npu_device_index(choice.delegate->device),
			nr_partitions);
	if (status == kTfLiteOk && nr_partitions > 1)
		delegate->inference = calloc(1, sizeof(*delegate->inference));
	if (status == kTfLiteOk)
		status = replace(context, registration, choice.nodes, base);
	if (delegate->inference && !delegate->inference->nr_kernels)
		free(delegate->inference);
	delegate->inference = NULL;
	free(choice.nodes);
	return status;
}

static bool set_device(struct delegate *delegate, const char *value)
{
	char *end;
	long index = strtol(value, &end, 10);

	if (!strcmp(value, "any"))
		index = NPU_DEVICE_ANY;
	else if (!isdigit((unsigned char)*value) || *end || index >= NPU_MAX_DEVICES)
		return false;
	delegate->device_index = (int)index;
	return true;
}

static bool set_priority(struct delegate *delegate, const char *value)
{
	for (enum drm_npu_priority level = 0; level < DRM_NPU_NR_PRIORITIES; level++) {
		if (!strcmp(value, npu_priority_name(level))) {
			delegate->priority = NPU_PRIORITY_LOW + (int)level;
			return true;
		}
	}
	return false;
}

static bool set_name(struct delegate *delegate, const char *value)
{
	size_t size = sizeof(delegate->name);

	return *value && (size_t)snprintf(delegate->name, size, "%s", value) < size;
}

static bool set_verbose(struct delegate *delegate, const char *value)
{
	delegate->verbose = !strcmp(value, "1") || !strcasecmp(value, "true");
	return delegate->verbose || !strcmp(value, "0") || !strcasecmp(value, "false");
}

static const struct {
	const char *key;
	bool (*set)(struct delegate *delegate, const char *value);
	const char *expected;
} options[] = {
	{ "device", set_device, "a device's number or 'any'" },
	{ "priority", set_priority, "low, normal or high" },
	{ "name", set_name, "1 to 63 bytes long" },
	{ "verbose", set_verbose, "true or false" },
};

#define MESSAGE_SIZE 512

static bool set_option(struct delegate *delegate, const char *key, const char *value, char *message)
{
	for (size_t i = 0; i < sizeof(options) / sizeof(options[0]); i++) {
		if (strcmp(key, options[i].key) != 0)
			continue;
		snprintf(message, MESSAGE_SIZE, "NPU delegate: %s must be %s, not '%s'", key,
			 options[i].expected, value);
		return options[i].set(delegate, value);
	}
	snprintf(message, MESSAGE_SIZE,
		 "NPU delegate: there is no option '%s'; use device, priority, name or verbose",
		 key);
	return false;
}

static bool delegate_init(struct delegate *delegate, char **keys, char **values, size_t count,
			  char *message)
{
	*delegate = (struct delegate){
		.base.data_ = delegate,
		.base.Prepare = delegate_prepare,
		.base.flags = kTfLiteDelegateFlagsAllowDynamicTensors,
		.device_index = NPU_DEVICE_ANY,
		.name = "tflite",
	};
	for (size_t i = 0; i < count; i++)
		if (!set_option(delegate, keys[i], values[i], message))
			return false;

	if (!npu_device_open(delegate->device_index, NULL, &delegate->device))
		return true;
	snprintf(message, MESSAGE_SIZE, "NPU delegate: %s", npu_last_error());
	return false;
}

TfLiteDelegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
					      void (*report_error)(const char *))
{
	char message[MESSAGE_SIZE] = "NPU delegate: out of memory";
	struct delegate *delegate = malloc(sizeof(*delegate));

	if (delegate && delegate_init(delegate, keys, values, count, message))
		return &delegate->base;

	/* TensorFlow Lite's own C++ loader passes no callback. */
	if (report_error)
		report_error(message);
	else
		fprintf(stderr, "%s\n", message);
	free(delegate);
	return NULL;
}

void tflite_plugin_destroy_delegate(TfLiteDelegate *base)
{
	struct delegate *delegate = base ? base->data_ : NULL;

	if (!delegate)
		return;
	npu_device_close(delegate->device);
	free(delegate);
}
