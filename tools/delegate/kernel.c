// SPDX-License-Identifier: MIT
/*
 * The kernel that stands in for a partition. It compiles when the interpreter
 * prepares it, for the shapes that its inputs have then, and again if they change.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <npu/annotate.h>

#include "delegate.h"

/* Without a model, a kernel that has @shapes has only empty outputs. */
struct kernel {
	const struct delegate *delegate;
	struct inference *inference;
	int part;
	TfLiteIntArray **shapes; /* of the inputs, and then of the outputs */
	int nr_shapes;
	TfLiteIntArray *variables;
	struct node *nodes;
	int nr_nodes;
	struct npu_model *model;
	struct npu_program *program;
	struct npu_request *request;
};

static TfLiteStatus fail(TfLiteContext *context, const char *why)
{
	TF_LITE_KERNEL_LOG(context, "NPU delegate: %s", why);
	return kTfLiteError;
}

static void *kernel_init(TfLiteContext *context, const char *buffer, size_t length)
{
	const TfLiteDelegateParams *params = (const void *)buffer;
	struct kernel *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return NULL;
	kernel->delegate = params->delegate->data_;
	kernel->nodes = nodes_get(context, params->nodes_to_replace);
	kernel->nr_nodes = params->nodes_to_replace->size;
	kernel->inference = kernel->delegate->inference;
	if (kernel->inference) {
		kernel->part = kernel->inference->nr_parts++;
		kernel->inference->nr_kernels++;
	}
	return kernel;
}

static void kernel_unload(struct kernel *kernel)
{
	npu_request_destroy(kernel->request);
	npu_program_unload(kernel->program);
	npu_model_close(kernel->model);
	while (kernel->nr_shapes)
		free(kernel->shapes[--kernel->nr_shapes]);
	free((void *)kernel->shapes);
	free(kernel->variables);
	kernel->shapes = NULL;
	kernel->variables = NULL;
	kernel->request = NULL;
	kernel->program = NULL;
	kernel->model = NULL;
}

static void kernel_free(TfLiteContext *context, void *data)
{
	struct kernel *kernel = data;

	if (!kernel)
		return;
	kernel_unload(kernel);
	if (kernel->inference && !--kernel->inference->nr_kernels)
		free(kernel->inference);
	free(kernel->nodes);
	free(kernel);
}

static bool keep_shapes(struct kernel *kernel, const struct translation *t, const TfLiteNode *node)
{
	int nr_inputs = node->inputs->size, count = nr_inputs + node->outputs->size;
	bool kept = true;

	kernel->shapes = (TfLiteIntArray **)calloc(count + 1, sizeof(*kernel->shapes));
	for (int i = 0; kernel->shapes && i < count; i++) {
		int tensor = i < nr_inputs ? node->inputs->data[i] :
					     node->outputs->data[i - nr_inputs];

		kernel->shapes[kernel->nr_shapes++] = translation_shape(t, tensor);
		kept &= kernel->shapes[i] || !is_fed(t->context, tensor);
	}
	return kernel->shapes && kept;
}

static TfLiteStatus kernel_compile(struct kernel *kernel, TfLiteContext *context,
				   const TfLiteNode *node)
{
	NPU_RANGE(NPU_EVENT_COMPILE, 0);
	NPU_OPTS(npu_compile_opts, opts, .target = npu_device_target(kernel->delegate->device),
		 .name = kernel->delegate->name);
	struct translation t;
	int ret = translation_init(&t, context);

	for (int i = 0; !ret && i < kernel->nr_nodes; i++)
		ret = translation_add(&t, &kernel->nodes[i]);
	if (!ret)
		ret = translation_finish(&t, node->inputs, node->outputs);
	if (ret > 0) {
		ret = npu_graph_compile(t.graph, &opts, &kernel->model);
		t.why = npu_last_error();
	}
	if (!ret && !keep_shapes(kernel, &t, node)) {
		ret = -ENOMEM;
		t.why = "out of memory";
	}
	kernel->variables = t.variables;
	t.variables = NULL;
	translation_fini(&t);
	return ret ? fail(context, t.why) : kTfLiteOk;
}

static TfLiteStatus kernel_load(struct kernel *kernel, TfLiteContext *context,
				const TfLiteNode *node)
{
	TfLiteStatus status;

	kernel_unload(kernel);
	status = kernel_compile(kernel, context, node);
	if (status == kTfLiteOk && kernel->model &&
	    (npu_program_load(kernel->delegate->device, kernel->model, &kernel->program) ||
	     npu_request_create(kernel->program, &kernel->request) ||
	     npu_request_set_priority(kernel->request, kernel->delegate->priority)))
		status = fail(context, npu_last_error());
	if (status != kTfLiteOk)
		kernel_unload(kernel);
	return status;
}

static bool fits_inputs(const struct kernel *kernel, const TfLiteContext *context,
			const TfLiteIntArray *inputs)
{
	for (int i = 0; kernel->shapes && i < inputs->size; i++) {
		const TfLiteIntArray *shape = kernel->shapes[i], *dims;

		if (!is_fed(context, inputs->data[i]))
			continue;
		dims = context->tensors[inputs->data[i]].dims;
		if (dims->size != shape->size ||
		    memcmp(dims->data, shape->data, shape->size * sizeof(*shape->data)) != 0)
			return false;
	}
	return kernel->shapes;
}

static TfLiteStatus kernel_prepare(TfLiteContext *context, TfLiteNode *node)
{
	struct kernel *kernel = node->user_data;

	if (!kernel || !kernel->nodes)
		return fail(context, "out of memory");
	if (!fits_inputs(kernel, context, node->inputs))
		TF_LITE_ENSURE_STATUS(kernel_load(kernel, context, node));

	for (int i = 0; i < node->outputs->size; i++) {
		const TfLiteIntArray *shape = kernel->shapes[node->inputs->size + i];
		TfLiteTensor *tensor = &context->tensors[node->outputs->data[i]];
		TfLiteIntArray *dims = int_array_create(shape->size);

		if (!dims)
			return fail(context, "out of memory");
		memcpy(dims->data, shape->data, shape->size * sizeof(*shape->data));
		TF_LITE_ENSURE_STATUS(context->ResizeTensor(context, tensor, dims));
	}
	return kTfLiteOk;
}

/* The interpreter's variables are the true ones, since it resets them and tells no delegate. */
static int copy_state(const struct kernel *kernel, const TfLiteContext *context, bool in)
{
	struct npu_stream *stream = npu_program_stream(kernel->program);
	int err = in && kernel->variables->size ? npu_stream_reset(stream) : 0;

	for (int i = 0; !err && i < kernel->variables->size; i++) {
		const TfLiteTensor *tensor = &context->tensors[kernel->variables->data[i]];

		err = in ? npu_stream_set_state(stream, i, tensor->data.data, tensor->bytes) :
			   npu_stream_get_state(stream, i, tensor->data.data, tensor->bytes);
	}
	return err;
}

static int kernel_run(const struct kernel *kernel, TfLiteContext *context, const TfLiteNode *node)
{
	int err = copy_state(kernel, context, true);

	for (int i = 0, n = 0; !err && i < node->inputs->size; i++) {
		int index = node->inputs->data[i];

		if (is_fed(context, index) && context->tensors[index].bytes)
			err = npu_request_set_input(kernel->request, n++,
						    context->tensors[index].data.data,
						    context->tensors[index].bytes);
	}
	if (!err)
		err = npu_request_run(kernel->request);
	for (int i = 0, n = 0; !err && i < node->outputs->size; i++) {
		const TfLiteTensor *tensor = &context->tensors[node->outputs->data[i]];

		if (tensor->bytes)
			err = npu_request_get_output(kernel->request, n++, tensor->data.data,
						     tensor->bytes);
	}
	return err ?: copy_state(kernel, context, false);
}

/* An inference that the CPU gave up ends when the next one begins. */
static void begin_part(const struct kernel *kernel, struct inference *inference)
{
	npu_range_end(kernel->part ? inference->gap : inference->whole);
	if (kernel->part)
		return;
	inference->count++;
	inference->whole = npu_annotations_enabled() ?
				   npu_range_begin(npu_event_type("inference"), inference->count) :
				   0;
}

static void end_part(const struct kernel *kernel, struct inference *inference, bool failed)
{
	inference->gap = 0;
	if (failed || kernel->part + 1 == inference->nr_parts) {
		npu_range_end(inference->whole);
		inference->whole = 0;
	} else if (inference->whole) {
		inference->gap = npu_range_begin(npu_event_type("cpu"), kernel->part);
	}
}

static TfLiteStatus kernel_invoke(TfLiteContext *context, TfLiteNode *node)
{
	const struct kernel *kernel = node->user_data;
	int err;

	if (kernel->inference)
		begin_part(kernel, kernel->inference);
	err = kernel->model ? kernel_run(kernel, context, node) : 0;
	if (kernel->inference)
		end_part(kernel, kernel->inference, err);
	return err ? fail(context, npu_last_error()) : kTfLiteOk;
}

const TfLiteRegistration kernel_registration = {
	.init = kernel_init,
	.free = kernel_free,
	.prepare = kernel_prepare,
	.invoke = kernel_invoke,
	.builtin_code = kTfLiteBuiltinDelegate,
	.custom_name = "NpuDelegate",
	.version = 1,
};
