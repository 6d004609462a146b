// SPDX-License-Identifier: MIT
/* The model object: what it takes over from its graph, and what callers may ask of it. */
#include <stdio.h>

#include "graph.h"
#include "model.h"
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
			.type = user->type,
			.rank = user->rank,
			.bytes = user->bytes,
			.scale = device->scale,
			.zero_point = device->zero_point,
			.device_type = device->type,
			.device_bytes = device->bytes,
		};
		memcpy(info->shape, user->shape, sizeof(info->shape));
		if (!info->name)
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
	if (op->weights != NPU_NO_TENSOR)
		print_shape(strings, ",", &graph->tensors[op->weights]);
	layer->output_shapes = next_string(strings);
	print_shape(strings, "", &graph->tensors[op->output]);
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
	uint32_t nr_outputs = opts->keep_tensors ? graph->nr_ops : graph->nr_outputs;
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

void npu_model_strip(struct npu_model *model)
{
	free(model->layers);
	free(model->labels);
	free(model->strings);
	free(model->map);
	model->layers = NULL;
	model->labels = NULL;
	model->strings = NULL;
	model->map = NULL;
	model->nr_layers = 0;
	model->string_bytes = 0;
	model->nr_map_entries = 0;
	model->strip = true;
}

static void free_ios(struct npu_model_io *ios, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		free((char *)ios[i].info.name);
	free(ios);
}

void npu_model_close(struct npu_model *model)
{
	if (!model)
		return;
	npu_model_strip(model);
	free_ios(model->inputs, model->nr_inputs);
	free_ios(model->outputs, model->nr_outputs);
	free(model->weights);
	free(model->tasks);
	free(model->name);
	free(model);
}

static uint64_t slot_end(const struct npu_model_io *ios, uint32_t count, uint32_t slot)
{
	uint64_t end = 0;

	for (uint32_t i = 0; i < count; i++)
		if (ios[i].slot == slot && (uint64_t)ios[i].offset + ios[i].info.device_bytes > end)
			end = (uint64_t)ios[i].offset + ios[i].info.device_bytes;
	return end;
}

uint64_t npu_model_slot_bytes(const struct npu_model *model, uint32_t slot)
{
	if (slot == NPU_SLOT_WEIGHTS)
		return model->weight_bytes;
	if (slot == NPU_SLOT_SCRATCH)
		return model->scratch_bytes;
	return slot_end(model->inputs, model->nr_inputs, slot) ?:
		       slot_end(model->outputs, model->nr_outputs, slot);
}

const char *npu_model_name(const struct npu_model *model)
{
	return model->name;
}

const struct npu_target *npu_model_target(const struct npu_model *model)
{
	return &model->target;
}

uint64_t npu_model_hash(const struct npu_model *model)
{
	return model->hash;
}

uint32_t npu_model_nr_tasks(const struct npu_model *model)
{
	return model->nr_tasks;
}

uint64_t npu_model_weight_bytes(const struct npu_model *model)
{
	return model->weight_bytes;
}

uint64_t npu_model_scratch_bytes(const struct npu_model *model)
{
	return model->scratch_bytes;
}

uint32_t npu_model_sram_bytes(const struct npu_model *model)
{
	return model->sram_bytes;
}

uint32_t npu_model_nr_inputs(const struct npu_model *model)
{
	return model->nr_inputs;
}

uint32_t npu_model_nr_outputs(const struct npu_model *model)
{
	return model->nr_outputs;
}

const struct npu_tensor_info *npu_model_input(const struct npu_model *model, uint32_t index)
{
	return index < model->nr_inputs ? &model->inputs[index].info : NULL;
}

const struct npu_tensor_info *npu_model_output(const struct npu_model *model, uint32_t index)
{
	return index < model->nr_outputs ? &model->outputs[index].info : NULL;
}

uint32_t npu_model_nr_layers(const struct npu_model *model)
{
	return model->nr_layers;
}

int npu_model_get_layer(const struct npu_model *model, uint32_t index,
			struct npu_model_layer *layer)
{
	size_t size = layer->size;

	/* In version 1.0 the structure ended before the label. */
	if (size < offsetof(struct npu_model_layer, label))
		return npu_fail(-EINVAL, "set the size field of struct npu_model_layer");
	if (index >= model->nr_layers)
		return npu_fail(-ENOENT, "the model has %u layers, so none at index %u",
				model->nr_layers, index);

	memset(layer, 0, size);
	layer->size = size;
	layer->id = model->layers[index].id;
	layer->status = model->layers[index].status;
	layer->name = model->strings + model->layers[index].name;
	layer->op = model->strings + model->layers[index].op;
	if (size >= sizeof(*layer))
		layer->label = model->labels[index].text;
	return 0;
}
