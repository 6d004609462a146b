// SPDX-License-Identifier: GPL-2.0-only
/* A model's name, layer table and task-to-layer map. */

#include <linux/bsearch.h>
#include <linux/export.h>
#include <linux/slab.h>

#include "npu_log_store.h"
#include "npu_meta.h"
#include "npu_text.h"
#include "npu_trace.h"

static atomic64_t npu_last_model_id;

/**
 * npu_source_model_alloc() - Make a model, whose tables the source then fills in.
 * @shape: All but the tables and the ID.
 *
 * Context: Sleeps.
 * Return: The model with zeroed tables, -E2BIG if one is too long, or -ENOMEM.
 */
struct npu_source_model *npu_source_model_alloc(const struct npu_source_model *shape)
{
	struct drm_npu_model_record record = {
		.header = NPU_RECORD_HEADER(MODEL, record),
		.hash = shape->hash,
		.nr_tasks = shape->nr_tasks,
		.sram_bytes = shape->sram_bytes,
	};
	struct npu_meta *meta;
	size_t size;
	void *base;

	if (shape->nr_tasks > DRM_NPU_MAX_TASKS || shape->nr_layers > DRM_NPU_MAX_LAYERS ||
	    shape->nr_map_entries > DRM_NPU_MAX_MAP_ENTRIES ||
	    shape->strings_size > DRM_NPU_MAX_STRINGS_SIZE)
		return ERR_PTR(-E2BIG);

	strscpy(record.name, shape->name, sizeof(record.name));
	record.layers = npu_record_extend(&record.header, shape->nr_layers, sizeof(*shape->layers));
	record.map = npu_record_extend(&record.header, shape->nr_map_entries, sizeof(*shape->map));
	record.strings = npu_record_extend(&record.header, shape->strings_size, 1);

	size = offsetof(struct npu_meta, record) + record.header.size +
	       shape->nr_layers * sizeof(*shape->labels);
	meta = kvzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!meta)
		return ERR_PTR(-ENOMEM);

	kref_init(&meta->ref);
	meta->size = npu_kvsize(meta, size);
	meta->record = record;
	npu_text_copy_printable(meta->printable_name, record.name, sizeof(meta->printable_name));

	base = (void *)meta + offsetof(struct npu_meta, record);
	meta->model = *shape;
	meta->model.name = meta->record.name;
	meta->model.layers = base + record.layers.offset;
	meta->model.map = base + record.map.offset;
	meta->model.strings = base + record.strings.offset;
	meta->model.labels = base + record.header.size;
	meta->model.id = 0;
	return &meta->model;
}
EXPORT_SYMBOL_GPL(npu_source_model_alloc);

static bool npu_model_layers_valid(const struct npu_source_model *model)
{
	const struct drm_npu_layer *layer = model->layers;
	u32 i, size = model->strings_size;
	s32 last = -1;

	if (size && model->strings[size - 1])
		return false;

	for (i = 0; i < model->nr_layers; i++, layer++) {
		if (layer->id <= last || layer->status > DRM_NPU_LAYER_OPTIMIZED_OUT ||
		    layer->name >= size || layer->op >= size || layer->input_shapes >= size ||
		    layer->output_shapes >= size ||
		    !memchr(model->labels[i], 0, DRM_NPU_LABEL_SIZE))
			return false;
		last = layer->id;
	}
	return true;
}

static int npu_model_check_map(const struct npu_source_model *model)
{
	const struct drm_npu_map_entry *entry = model->map;
	u32 i, task = 0, run = 0;

	for (i = 0; i < model->nr_map_entries; i++, entry++) {
		if (entry->task < task || entry->task >= model->nr_tasks || !entry->weight)
			return -EINVAL;
		run = entry->task == task ? run + 1 : 1;
		if (run > DRM_NPU_MAX_TASK_LAYERS)
			return -E2BIG;
		task = entry->task;
	}
	return 0;
}

/**
 * npu_source_model_register() - Check a model's tables, and give it an ID.
 * @model: The model, which does not change from now on.
 *
 * Return: 0, -EINVAL if a table is malformed, or -E2BIG if a task has too many layers.
 */
int npu_source_model_register(struct npu_source_model *model)
{
	int ret = npu_model_layers_valid(model) ? npu_model_check_map(model) : -EINVAL;
	struct npu_meta *meta = to_npu_meta(model);

	if (ret)
		return ret;

	model->id = atomic64_inc_return(&npu_last_model_id);
	meta->record.id = model->id;
	trace_npu_model_create(meta);
	return 0;
}
EXPORT_SYMBOL_GPL(npu_source_model_register);

/**
 * npu_source_model_destroy() - Let go of a model, whether or not it was registered.
 * @model: The model. Requests and the log keep what they need of it.
 */
void npu_source_model_destroy(struct npu_source_model *model)
{
	if (model->id)
		trace_npu_model_destroy(to_npu_meta(model));
	npu_meta_put(to_npu_meta(model));
}
EXPORT_SYMBOL_GPL(npu_source_model_destroy);

static void npu_meta_release(struct kref *ref)
{
	struct npu_meta *meta = container_of(ref, struct npu_meta, ref);

	kfree(meta->spare_tasks);
	npu_log_kvfree(meta);
}

void npu_meta_put(struct npu_meta *meta)
{
	if (meta)
		kref_put(&meta->ref, npu_meta_release);
}

static int npu_compare_task(const void *key, const void *element)
{
	const struct drm_npu_map_entry *entry = element;

	return *(const u32 *)key < entry->task ? -1 : *(const u32 *)key > entry->task;
}

static int npu_compare_layer(const void *key, const void *element)
{
	const struct drm_npu_layer *layer = element;

	return *(const s32 *)key < layer->id ? -1 : *(const s32 *)key > layer->id;
}

/* Returns how many entries of the map @task has, from *@first on. */
u32 npu_model_task_entries(const struct npu_source_model *model, u32 task,
			   const struct drm_npu_map_entry **first)
{
	const struct drm_npu_map_entry *entry, *end = model->map + model->nr_map_entries;

	entry = bsearch(&task, model->map, model->nr_map_entries, sizeof(*entry), npu_compare_task);
	if (!entry)
		return 0;

	for (*first = entry; *first > model->map && (*first)[-1].task == task;)
		--*first;
	while (entry < end && entry->task == task)
		entry++;
	return entry - *first;
}

/* Returns the place of layer @id in the table, or the table's length if it is not there. */
u32 npu_model_layer_row(const struct npu_source_model *model, s32 id)
{
	const struct drm_npu_layer *layer;

	layer = bsearch(&id, model->layers, model->nr_layers, sizeof(*layer), npu_compare_layer);
	return layer ? layer - model->layers : model->nr_layers;
}
