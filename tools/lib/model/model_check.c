// SPDX-License-Identifier: MIT
/*
 * The checks that every model passes, compiled or loaded, before anyone uses it.
 * Only the bounds of SRAM operands are left to the device.
 */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "model.h"
#include "npu_timing.h"
#include "util.h"

static int check_limits(const struct npu_model *model)
{
	const struct {
		const char *what;
		uint64_t value;
		uint64_t limit;
	} limits[] = {
		{ "tasks", model->nr_tasks, DRM_NPU_MAX_TASKS },
		{ "layers", model->nr_layers, DRM_NPU_MAX_LAYERS },
		{ "map entries", model->nr_map_entries, DRM_NPU_MAX_MAP_ENTRIES },
		{ "bytes of names", model->string_bytes, DRM_NPU_MAX_STRINGS_SIZE },
		{ "bytes of weights", model->weight_bytes, DRM_NPU_MAX_BO_SIZE },
		{ "bytes of scratch memory", model->scratch_bytes, DRM_NPU_MAX_BO_SIZE },
		{ "bytes of SRAM", model->sram_bytes, model->target.sram_kib * 1024ULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i].value > limits[i].limit)
			return npu_fail(-E2BIG,
					"the model needs %" PRIu64 " %s; the limit is %" PRIu64,
					limits[i].value, limits[i].what, limits[i].limit);
	return 0;
}

static bool conversion_is_valid(const struct npu_tensor_info *info)
{
	if (info->type == NPU_TYPE_FLOAT32 && info->device_type != info->type)
		return !npu_quantisation_check(info->device_type, info->scale, info->zero_point,
					       "tensor");
	return info->type == info->device_type;
}

/* Check inputs or outputs, whose slots must be new, and note how much of each slot they take. */
static int check_ios(struct npu_model *model, const struct npu_model_io *ios, uint32_t count,
		     const char *kind, uint64_t *slot_bytes)
{
	uint32_t first_slot = model->nr_slots;

	for (uint32_t i = 0; i < count; i++) {
		const struct npu_model_io *io = &ios[i];
		uint64_t end = (uint64_t)io->offset + io->info.device_bytes;

		if (!io->info.device_bytes || !conversion_is_valid(&io->info))
			return npu_fail(-EINVAL, "%s %u has no valid type or size", kind, i);
		if (io->slot < first_slot || io->slot >= NPU_MAX_SLOTS || end > DRM_NPU_MAX_BO_SIZE)
			return npu_fail(-EINVAL, "%s %u cannot be at offset %u of slot %u", kind, i,
					io->offset, io->slot);

		if (model->nr_slots <= io->slot)
			model->nr_slots = io->slot + 1;
		if (slot_bytes[io->slot] < end)
			slot_bytes[io->slot] = end;
	}
	return 0;
}

static int check_states(struct npu_model *model, uint64_t *slot_bytes)
{
	uint32_t slot = model->nr_slots;
	int err = check_ios(model, model->states, model->nr_states, "state", slot_bytes);

	if (!err && model->nr_states &&
	    (model->nr_slots != slot + 1 || slot_bytes[slot] != model->state_bytes))
		return npu_fail(-EINVAL, "its states do not fill one slot");
	return err;
}

static bool transfer_fits(const struct npu_task *task, const uint64_t *slot_bytes)
{
	return task->dma.slot < NPU_MAX_SLOTS &&
	       npu_dma_slot_end(task) <= slot_bytes[task->dma.slot];
}

static int check_tasks(const struct npu_model *model, const uint64_t *slot_bytes)
{
	for (uint32_t i = 0; i < model->nr_tasks; i++) {
		const struct npu_task *task = &model->tasks[i];
		struct npu_task_cost cost;

		if (npu_task_cost(task, &model->target, &cost))
			return npu_fail(-EINVAL, "task %u is not a valid instruction", i);
		for (size_t k = 0; k < ARRAY_SIZE(task->after); k++)
			if (task->after[k] > i)
				return npu_fail(-EINVAL, "task %u waits for a later one", i);
		if (cost.engine == NPU_ENGINE_DMA && !transfer_fits(task, slot_bytes))
			return npu_fail(-EINVAL, "task %u reaches outside its buffer", i);
	}
	return 0;
}

static int check_layers(const struct npu_model *model)
{
	uint32_t size = model->string_bytes;
	int32_t last_id = -1;

	if (size && model->strings[size - 1])
		return npu_fail(-EINVAL, "the last string has no end");

	for (uint32_t i = 0; i < model->nr_layers; i++) {
		const struct drm_npu_layer *layer = &model->layers[i];

		if (layer->id <= last_id || layer->status > DRM_NPU_LAYER_OPTIMIZED_OUT ||
		    layer->name >= size || layer->op >= size || layer->input_shapes >= size ||
		    layer->output_shapes >= size)
			return npu_fail(-EINVAL, "row %u of the layer table is not valid", i);
		last_id = layer->id;
	}
	return 0;
}

static int check_map(const struct npu_model *model)
{
	uint32_t task = 0, task_entries = 0;

	for (uint32_t i = 0; i < model->nr_map_entries; i++) {
		const struct drm_npu_map_entry *entry = &model->map[i];

		task_entries = entry->task == task ? task_entries + 1 : 1;
		if (entry->task < task || entry->task >= model->nr_tasks || !entry->weight ||
		    task_entries > DRM_NPU_MAX_TASK_LAYERS)
			return npu_fail(-EINVAL, "entry %u of the task map is not valid", i);
		task = entry->task;
	}
	return 0;
}

int npu_model_seal(struct npu_model *model)
{
	uint64_t slot_bytes[NPU_MAX_SLOTS] = {
		[NPU_SLOT_WEIGHTS] = model->weight_bytes,
		[NPU_SLOT_SCRATCH] = model->scratch_bytes,
	};
	int err;

	if (model->strip)
		npu_model_strip(model);
	model->nr_slots = NPU_SLOT_FIRST_IO;

	err = npu_target_check(&model->target) ?: check_limits(model);
	if (!err)
		err = check_ios(model, model->inputs, model->nr_inputs, "input", slot_bytes);
	if (!err)
		err = check_ios(model, model->outputs, model->nr_outputs, "output", slot_bytes);
	if (!err)
		err = check_states(model, slot_bytes) ?: check_tasks(model, slot_bytes);
	if (!err)
		err = check_layers(model) ?: check_map(model);
	if (err)
		return err;

	model->hash = XXH64(model->tasks, model->nr_tasks * sizeof(*model->tasks), 0);
	free(model->labels);
	model->labels = npu_label_layers(model->layers, model->nr_layers, sizeof(*model->layers),
					 model->strings);
	return model->labels ? 0 : npu_fail_nomem();
}
