// SPDX-License-Identifier: MIT
/* The model object, and what callers may ask of it. */
#include <string.h>

#include "model.h"
#include "npu_timing.h"
#include "util.h"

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
	for (uint32_t i = 0; i < count; i++) {
		free((char *)ios[i].info.name);
		free((char *)ios[i].info.signature_name);
	}
	free(ios);
}

void npu_model_close(struct npu_model *model)
{
	if (!model)
		return;
	npu_model_strip(model);
	free_ios(model->inputs, model->nr_inputs);
	free_ios(model->outputs, model->nr_outputs);
	free_ios(model->states, model->nr_states);
	free(model->first_state);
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
	return slot_end(model->inputs, model->nr_inputs, slot)		 ?:
		       slot_end(model->outputs, model->nr_outputs, slot) ?:
		       slot_end(model->states, model->nr_states, slot);
}

enum drm_npu_role npu_model_slot_role(const struct npu_model *model, uint32_t slot)
{
	if (slot < NPU_SLOT_FIRST_IO || (model->nr_states && slot == model->states->slot))
		return slot == NPU_SLOT_WEIGHTS ? DRM_NPU_ROLE_WEIGHTS : DRM_NPU_ROLE_SCRATCH;
	return slot_end(model->outputs, model->nr_outputs, slot) ? DRM_NPU_ROLE_OUTPUT :
								   DRM_NPU_ROLE_INPUT;
}

/* On a smaller array or a slower bus, a task can pass the cycle limit. */
const char *npu_model_misfit(const struct npu_model *model, const struct npu_target *target)
{
	struct npu_task_cost cost;

	if (!memcmp(&model->target, target, sizeof(*target)))
		return NULL;
	if (model->target.sram_kib > target->sram_kib)
		return "has less SRAM";
	for (uint32_t i = 0; i < model->nr_tasks; i++) {
		if (npu_task_cost(&model->tasks[i], target, &cost))
			return "would take too long over a task";
	}
	return NULL;
}

bool npu_model_needs_typed(const struct npu_model *model)
{
	for (uint32_t i = 0; i < model->nr_tasks; i++)
		if (model->tasks[i].opcode >= NPU_OPCODE_CALC ||
		    (model->tasks[i].flags & NPU_TASK_TYPED))
			return true;
	return false;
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

uint32_t npu_model_nr_states(const struct npu_model *model)
{
	return model->nr_states;
}

const struct npu_tensor_info *npu_model_state(const struct npu_model *model, uint32_t index)
{
	return index < model->nr_states ? &model->states[index].info : NULL;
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
