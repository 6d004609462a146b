// SPDX-License-Identifier: MIT
/*
 * The kernel that stands in for a partition. It compiles when the interpreter
 * prepares it, for the shapes that its inputs have then, and again if they change.
 */
#include <stdlib.h>
#include <string.h>

#include <npu/annotate.h>

#include "delegate.h"

struct kernel {
	const struct delegate *delegate;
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
	return kernel;
}

static void kernel_unload(struct kernel *kernel)
{
	npu_request_destroy(kernel->request);
	npu_program_unload(kernel->program);
	npu_model_close(kernel->model);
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
	free(kernel->nodes);
	free(kernel);
}

static TfLiteStatus kernel_compile(struct kernel *kernel, TfLiteContext *context,
				   const TfLiteNode *node)
{
	NPU_RANGE(NPU_EVENT_COMPILE, 0);
	NPU_OPTS(npu_compile_opts, opts, .target = npu_device_target(kernel->delegate->device),
		 .name = kernel->delegate->name);
	struct translation t;
	int err = translation_init(&t, context);

	for (int i = 0; !err && i < kernel->nr_nodes; i++)
		err = translation_add(&t, &kernel->nodes[i]);
	if (!err)
		err = translation_finish(&t, node->inputs, node->outputs);
	if (!err && npu_graph_compile(t.graph, &opts, &kernel->model))
		t.why = npu_last_error();
	translation_fini(&t);
	return kernel->model ? kTfLiteOk : fail(context, t.why);
}

static TfLiteStatus kernel_load(struct kernel *kernel, TfLiteContext *context,
				const TfLiteNode *node)
{
	kernel_unload(kernel);
	TF_LITE_ENSURE_STATUS(kernel_compile(kernel, context, node));
	if (npu_program_load(kernel->delegate->device, kernel->model, &kernel->program) ||
	    npu_request_create(kernel->program, &kernel->request) ||
	    npu_request_set_priority(kernel->request, kernel->delegate->priority)) {
		kernel_unload(kernel);
		return fail(context, npu_last_error());
	}
	return kTfLiteOk;
}

static bool has_shape(const TfLiteTensor *tensor, const struct npu_tensor_info *info)
{
	return tensor->dims->size == (int)info->rank &&
	       !memcmp(tensor->dims->data, info->shape, info->rank * sizeof(info->shape[0]));
}

static bool fits_inputs(const struct npu_model *model, const TfLiteContext *context,
			const TfLiteIntArray *inputs)
{
	for (int i = 0, n = 0; i < inputs->size; i++)
		if (is_graph_input(context, inputs->data[i]) &&
		    !has_shape(&context->tensors[inputs->data[i]], npu_model_input(model, n++)))
			return false;
	return true;
}

static TfLiteStatus kernel_prepare(TfLiteContext *context, TfLiteNode *node)
{
	struct kernel *kernel = node->user_data;

	if (!kernel || !kernel->nodes)
		return fail(context, "out of memory");
	if (!kernel->model || !fits_inputs(kernel->model, context, node->inputs))
		TF_LITE_ENSURE_STATUS(kernel_load(kernel, context, node));

	for (int i = 0; i < node->outputs->size; i++) {
		const struct npu_tensor_info *info = npu_model_output(kernel->model, i);
		TfLiteTensor *tensor = &context->tensors[node->outputs->data[i]];
		TfLiteIntArray *dims = int_array_create((int)info->rank);

		if (!dims)
			return fail(context, "out of memory");
		memcpy(dims->data, info->shape, info->rank * sizeof(info->shape[0]));
		TF_LITE_ENSURE_STATUS(context->ResizeTensor(context, tensor, dims));
	}
	return kTfLiteOk;
}

static TfLiteStatus kernel_invoke(TfLiteContext *context, TfLiteNode *node)
{
	struct npu_request *request = ((struct kernel *)node->user_data)->request;
	int err = 0;

	for (int i = 0, n = 0; !err && i < node->inputs->size; i++) {
		int index = node->inputs->data[i];

		if (is_graph_input(context, index))
			err = npu_request_set_input(request, n++, context->tensors[index].data.data,
						    context->tensors[index].bytes);
	}
	if (!err)
		err = npu_request_run(request);
	for (int i = 0; !err && i < node->outputs->size; i++) {
		const TfLiteTensor *tensor = &context->tensors[node->outputs->data[i]];

		err = npu_request_get_output(request, i, tensor->data.data, tensor->bytes);
	}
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
