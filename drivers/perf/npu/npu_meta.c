// SPDX-License-Identifier: GPL-2.0-only
/* A model's name, layer table and task-to-layer map. */

#include <linux/bsearch.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "npu_log_store.h"
#include "npu_meta.h"
#include "npu_trace.h"

static atomic64_t npu_last_model_id;

static void *npu_meta_span(const struct npu_meta *meta, const struct drm_npu_span *span)
{
	return (void *)&meta->record + span->offset;
}

const char *npu_meta_string(const struct npu_meta *meta, u32 offset)
{
	return npu_meta_span(meta, &meta->record.strings) + offset;
}

static int npu_meta_copy(struct npu_meta *meta, const struct drm_npu_span *span, u64 pointer,
			 u32 stride)
{
	const void __user *from = u64_to_user_ptr(pointer);
	void *to = npu_meta_span(meta, span);
	int ret = 0;
	u32 i;

	if (!span->count)
		return 0;
	if (stride == span->stride)
		return copy_from_user(to, from, (size_t)span->count * stride) ? -EFAULT : 0;
	if (!stride)
		return -EINVAL;
	if (stride > DRM_NPU_MAX_STRIDE)
		return -E2BIG;

	for (i = 0; i < span->count && !ret; i++, from += stride, to += span->stride) {
		ret = copy_struct_from_user(to, span->stride, from, stride);
		cond_resched();
	}
	return ret;
}

static bool npu_meta_layers_valid(const struct npu_meta *meta)
{
	const struct drm_npu_layer *layer = npu_meta_span(meta, &meta->record.layers);
	u32 i, size = meta->record.strings.count;
	s32 last = -1;

	if (size && *npu_meta_string(meta, size - 1))
		return false;

	for (i = 0; i < meta->record.layers.count; i++, layer++) {
		if (layer->id <= last || layer->status > DRM_NPU_LAYER_OPTIMIZED_OUT ||
		    layer->name >= size || layer->op >= size || layer->input_shapes >= size ||
		    layer->output_shapes >= size)
			return false;
		last = layer->id;
	}
	return true;
}

static int npu_meta_check_map(const struct npu_meta *meta)
{
	const struct drm_npu_map_entry *entry = npu_meta_span(meta, &meta->record.map);
	u32 i, task = 0, run = 0;

	for (i = 0; i < meta->record.map.count; i++, entry++) {
		if (entry->task < task || entry->task >= meta->record.nr_tasks || !entry->weight)
			return -EINVAL;
		run = entry->task == task ? run + 1 : 1;
		if (run > DRM_NPU_MAX_TASK_LAYERS)
			return -E2BIG;
		task = entry->task;
	}
	return 0;
}

static struct npu_meta *npu_meta_alloc(const struct drm_npu_model_create *args, u64 hash)
{
	struct drm_npu_model_record record = {
		.header = NPU_RECORD_HEADER(MODEL, record),
		.hash = hash,
		.nr_tasks = args->tasks.count,
		.sram_bytes = args->sram_bytes,
	};
	struct npu_meta *meta;
	size_t size;

	strscpy(record.name, args->name, sizeof(record.name));
	record.layers = npu_record_extend(&record.header, args->layers.count,
					  sizeof(struct drm_npu_layer));
	record.map = npu_record_extend(&record.header, args->map.count,
				       sizeof(struct drm_npu_map_entry));
	record.strings = npu_record_extend(&record.header, args->strings_size, 1);

	size = offsetof(struct npu_meta, record) + record.header.size;
	meta = kvzalloc(size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!meta)
		return NULL;

	kref_init(&meta->ref);
	meta->size = npu_kvsize(meta, size);
	meta->record = record;
	return meta;
}

struct npu_meta *npu_meta_create(const struct drm_npu_model_create *args, u64 hash)
{
	struct npu_meta *meta;
	int ret;

	if (strnlen(args->name, sizeof(args->name)) == sizeof(args->name))
		return ERR_PTR(-EINVAL);
	if (args->layers.count > DRM_NPU_MAX_LAYERS || args->map.count > DRM_NPU_MAX_MAP_ENTRIES ||
	    args->strings_size > DRM_NPU_MAX_STRINGS_SIZE)
		return ERR_PTR(-E2BIG);

	meta = npu_meta_alloc(args, hash);
	if (!meta)
		return ERR_PTR(-ENOMEM);

	ret = npu_meta_copy(meta, &meta->record.layers, args->layers.pointer,
			    args->layers.stride) ?:
	      npu_meta_copy(meta, &meta->record.map, args->map.pointer, args->map.stride) ?:
	      npu_meta_copy(meta, &meta->record.strings, args->strings, 1) ?:
	      (npu_meta_layers_valid(meta) ? npu_meta_check_map(meta) : -EINVAL);
	if (ret) {
		kvfree(meta);
		return ERR_PTR(ret);
	}

	meta->record.id = atomic64_inc_return(&npu_last_model_id);
	trace_npu_model_create(&meta->record);
	return meta;
}

void npu_meta_destroy(struct npu_meta *meta)
{
	trace_npu_model_destroy(&meta->record);
	npu_meta_put(meta);
}

struct npu_meta *npu_meta_get(struct npu_meta *meta)
{
	kref_get(&meta->ref);
	return meta;
}

static void npu_meta_release(struct kref *ref)
{
	npu_log_kvfree(container_of(ref, struct npu_meta, ref));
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

/* Returns NULL if the task has no layer, or one that the table lacks. */
const struct drm_npu_layer *npu_meta_main_layer(const struct npu_meta *meta, u32 task)
{
	const struct drm_npu_map_entry *map = npu_meta_span(meta, &meta->record.map);
	const struct drm_npu_map_entry *entry;

	entry = bsearch(&task, map, meta->record.map.count, sizeof(*map), npu_compare_task);
	if (!entry)
		return NULL;
	while (entry > map && entry[-1].task == task)
		entry--;

	return bsearch(&entry->layer, npu_meta_span(meta, &meta->record.layers),
		       meta->record.layers.count, sizeof(struct drm_npu_layer), npu_compare_layer);
}
