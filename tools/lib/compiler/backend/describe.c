// SPDX-License-Identifier: MIT
/* What a model takes over from its graph and options: its name, inputs, outputs and layers. */
#include <stdio.h>

#include "describe.h"
#include "util.h"

int npu_compile_opts_copy(struct npu_compile_opts *opts, const struct npu_compile_opts *theirs)
{
	int err = npu_opts_copy(opts, sizeof(*opts), theirs);

	if (err)
		return err;
	opts->size = sizeof(*opts);
	if (opts->name && !opts->name[0])
		return npu_fail(-EINVAL, "a model's name cannot be empty");
	if (opts->name && strlen(opts->name) >= DRM_NPU_NAME_SIZE)
		return npu_fail(-E2BIG, "the model's name has %zu bytes; the limit is %d",
				strlen(opts->name), DRM_NPU_NAME_SIZE - 1);
	if ((opts->nr_shapes && !opts->shapes) || (opts->nr_outputs && !opts->outputs))
		return npu_fail(-EINVAL, "a list of shapes or outputs is missing");
	return opts->target ? npu_target_check(opts->target) : 0;
}

static int describe_edges(const struct npu_graph *graph, const struct npu_edge *edges,
			  uint32_t count, struct npu_model_io **ios, uint32_t *nr_ios)
{
	*ios = calloc(count ?: 1, sizeof(**ios));
	if (!*ios)
		return npu_fail_nomem();
	*nr_ios = count;

	for (uint32_t i = 0; i < count; i++) {
		const struct npu_tensor *device = &graph->tensors[edges[i].tensor];
		const struct npu_tensor *user = &graph->tensors[edges[i].user];
		struct npu_tensor_info *info = &(*ios)[i].info;

		*info = (struct npu_tensor_info){
			.name = strdup(user->name),
			.signature_name = strdup(edges[i].name ?: ""),
			.type = user->type,
			.rank = user->rank,
			.bytes = user->bytes,
			.scale = device->scale,
			.zero_point = device->zero_point,
			.device_type = device->type,
			.device_bytes = device->bytes,
		};
		memcpy(info->shape, user->shape, sizeof(info->shape));
		if (!info->name || !info->signature_name)
			return npu_fail_nomem();
	}
	return 0;
}

static void print_shape(FILE *out, const char *before, const struct npu_tensor *tensor)
{
	fprintf(out, "%s%s", before, tensor->rank ? "" : "scalar");
	for (uint32_t i = 0; i < tensor->rank; i++)
		fprintf(out, "%s%u", i ? "x" : "", tensor->shape[i]);
}

/* End the string that is being written, and say where the next one starts. */
static uint32_t next_string(FILE *strings)
{
	fputc('\0', strings);
	return (uint32_t)ftell(strings);
}

static void describe_layer(const struct npu_graph *graph, const struct npu_op *op,
			   struct drm_npu_layer *layer, FILE *strings)
{
	layer->id = op->index;
	layer->status = op->placement == NPU_PLACE_DEVICE ? DRM_NPU_LAYER_EXECUTED :
							    DRM_NPU_LAYER_OPTIMIZED_OUT;
	layer->name = next_string(strings);
	fputs(op->name, strings);
	layer->op = next_string(strings);
	fputs(op->op_name, strings);

	layer->input_shapes = next_string(strings);
	for (uint32_t i = 0; i < op->nr_inputs; i++)
		print_shape(strings, i ? "," : "", &graph->tensors[op->inputs[i]]);
	if (op->weights != NPU_NO_TENSOR && op->nr_inputs == 1)
		print_shape(strings, ",", &graph->tensors[op->weights]);
	layer->output_shapes = next_string(strings);
	for (uint32_t i = 0; i < op->nr_outputs; i++)
		print_shape(strings, i ? "," : "", &graph->tensors[op->outputs[i]]);
}

static int describe_layers(const struct npu_graph *graph, struct npu_model *model)
{
	size_t size = 0;
	FILE *strings;
	bool failed;

	model->layers = calloc(graph->nr_ops, sizeof(*model->layers));
	strings = model->layers ? open_memstream(&model->strings, &size) : NULL;
	if (!strings)
		return npu_fail_nomem();
	model->nr_layers = graph->nr_ops;

	for (uint32_t i = 0; i < graph->nr_ops && ftell(strings) <= DRM_NPU_MAX_STRINGS_SIZE; i++)
		describe_layer(graph, &graph->ops[i], &model->layers[i], strings);
	next_string(strings);

	failed = ferror(strings);
	if (fclose(strings) || failed)
		return npu_fail_nomem();
	if (size > DRM_NPU_MAX_STRINGS_SIZE)
		return npu_fail(-E2BIG, "the layers' names and shapes pass the limit of %u MiB",
				DRM_NPU_MAX_STRINGS_SIZE >> 20);
	model->string_bytes = size;
	return 0;
}

static int model_init(struct npu_model *model, const struct npu_graph *graph,
		      const struct npu_compile_opts *opts)
{
	const struct npu_edge *outputs = opts->keep_tensors ? graph->op_outputs : graph->outputs;
	uint32_t nr_outputs = opts->keep_tensors ? graph->nr_op_outputs : graph->nr_outputs;
	int err;

	model->name = strdup(opts->name ?: "model");
	if (!model->name)
		return npu_fail_nomem();
	model->strip = opts->strip;
	model->keep_tensors = opts->keep_tensors;
	if (opts->target)
		model->target = *opts->target;
	else
		npu_target_default(&model->target);

	err = describe_edges(graph, graph->inputs, graph->nr_inputs, &model->inputs,
			     &model->nr_inputs);
	if (!err)
		err = describe_edges(graph, outputs, nr_outputs, &model->outputs,
				     &model->nr_outputs);
	if (!err)
		err = describe_edges(graph, graph->states, graph->nr_states, &model->states,
				     &model->nr_states);
	return err ?: describe_layers(graph, model);
}

int npu_model_create(const struct npu_graph *graph, const struct npu_compile_opts *opts,
		     struct npu_model **model)
{
	struct npu_compile_opts known;
	int err;

	*model = NULL;
	err = npu_compile_opts_copy(&known, opts);
	if (err)
		return err;
	if (!graph->finished)
		return npu_fail(-EINVAL, "call npu_graph_finish() before compiling the graph");

	*model = calloc(1, sizeof(**model));
	err = *model ? model_init(*model, graph, &known) : npu_fail_nomem();
	if (err) {
		npu_model_close(*model);
		*model = NULL;
	}
	return err;
}
