// SPDX-License-Identifier: GPL-2.0-only
/*
 * Models, and the frames that their requests run in. The device checks each
 * task as it runs it, so the driver copies a program without looking inside.
 */

#include <linux/dma-mapping.h>
#include <linux/sizes.h>
#include <linux/xxhash.h>

#include "npu_array.h"
#include "npu_client.h"
#include "npu_device.h"
#include "npu_drv.h"
#include "npu_gem.h"
#include "npu_model.h"

#define NPU_FRAME_MIN_SLOTS	8

/* A model keeps one spare frame, and more up to these limits. */
#define NPU_MAX_SPARES		DRM_NPU_MAX_BATCH
#define NPU_MAX_SPARE_BYTES	SZ_8M

static size_t npu_model_records_size(const struct npu_model *model)
{
	return PAGE_ALIGN(model->nr_tasks * sizeof(struct npu_task_record));
}

static size_t npu_frame_slots_size(const struct npu_frame *frame)
{
	return frame->capacity * sizeof(*frame->slots);
}

static void npu_frame_free(struct npu_model *model, struct npu_frame *frame)
{
	dma_unmap_single(model->client->ndev->drm.dev, frame->slots_dma,
			 npu_frame_slots_size(frame), DMA_TO_DEVICE);
	npu_mapping_put(frame->records);
	kfree(frame->slots);
	kfree(frame);
}

static struct npu_frame *npu_frame_create(struct npu_model *model, u32 capacity)
{
	struct device *dev = model->client->ndev->drm.dev;
	struct npu_mapping *records;
	struct npu_frame *frame;

	frame = kzalloc(struct_size(frame, buffers, capacity), GFP_KERNEL_ACCOUNT);
	if (!frame)
		return ERR_PTR(-ENOMEM);
	frame->capacity = capacity;

	frame->slots = kzalloc(npu_frame_slots_size(frame), GFP_KERNEL_ACCOUNT);
	if (!frame->slots)
		goto err_free;

	frame->slots_dma = dma_map_single(dev, frame->slots, npu_frame_slots_size(frame),
					  DMA_TO_DEVICE);
	if (dma_mapping_error(dev, frame->slots_dma))
		goto err_free;

	if (!model->nr_tasks)
		return frame;

	records = npu_mapping_create(&model->client->vm, npu_model_records_size(model),
				     NPU_MAP_WRITE | NPU_MAP_KERNEL);
	if (IS_ERR(records)) {
		npu_frame_free(model, frame);
		return ERR_CAST(records);
	}

	frame->records = records;
	return frame;

err_free:
	kfree(frame->slots);
	kfree(frame);
	return ERR_PTR(-ENOMEM);
}

/* A frame with room for @nr_slots, none of them in use. */
struct npu_frame *npu_frame_get(struct npu_model *model, u32 nr_slots)
{
	struct npu_frame *frame;

	scoped_guard(spinlock, &model->spares.lock) {
		frame = list_first_entry_or_null(&model->spares.list, struct npu_frame, node);
		if (frame) {
			list_del(&frame->node);
			model->spares.count--;
		}
	}

	if (frame && frame->capacity >= nr_slots)
		return frame;
	if (frame)
		npu_frame_free(model, frame);

	return npu_frame_create(model, max(nr_slots, NPU_FRAME_MIN_SLOTS));
}

void npu_frame_put(struct npu_model *model, struct npu_frame *frame)
{
	while (frame->nr_slots)
		npu_mapping_put(frame->buffers[--frame->nr_slots]);

	scoped_guard(spinlock, &model->spares.lock) {
		if (model->spares.count < NPU_MAX_SPARES &&
		    model->spares.count * npu_model_records_size(model) < NPU_MAX_SPARE_BYTES) {
			list_add(&frame->node, &model->spares.list);
			model->spares.count++;
			return;
		}
	}
	npu_frame_free(model, frame);
}

const struct npu_task *npu_model_tasks(const struct npu_model *model)
{
	return model->program ? model->program->bo->vaddr : NULL;
}

static void npu_model_release(struct kref *ref)
{
	struct npu_model *model = container_of(ref, struct npu_model, ref);
	struct npu_frame *frame, *next;

	list_for_each_entry_safe(frame, next, &model->spares.list, node)
		npu_frame_free(model, frame);
	npu_mapping_put(model->program);
	if (model->meta)
		npu_meta_destroy(model->meta);
	kfree(model);
}

struct npu_model *npu_model_get(struct npu_client *client, u64 id)
{
	struct npu_model *model = xa_load(&client->models, id);

	lockdep_assert_held(&client->lock);

	if (model)
		kref_get(&model->ref);
	return model;
}

void npu_model_put(struct npu_model *model)
{
	kref_put(&model->ref, npu_model_release);
}

void npu_models_destroy(struct npu_client *client)
{
	struct npu_model *model;
	unsigned long id;

	lockdep_assert_held(&client->lock);

	xa_for_each(&client->models, id, model)
		npu_model_put(model);
	xa_destroy(&client->models);
}

static int npu_model_check(struct npu_device *ndev, const struct drm_npu_model_create *args)
{
	struct drm_device *drm = &ndev->drm;

	if (args->flags)
		return npu_refuse(drm, -EINVAL, "unknown model flags %#x", args->flags);
	if (args->isa_version != ndev->observed.isa_version)
		return npu_refuse(drm, -EOPNOTSUPP, "instruction set %u", args->isa_version);
	if (args->sram_bytes > ndev->observed.target.sram_kib * SZ_1K)
		return npu_refuse(drm, -E2BIG, "%u bytes of SRAM", args->sram_bytes);
	if (args->tasks.count > DRM_NPU_MAX_TASKS)
		return npu_refuse(drm, -E2BIG, "program above DRM_NPU_MAX_TASKS");
	if (args->tasks.count && args->tasks.stride != sizeof(struct npu_task))
		return npu_refuse(drm, -EINVAL, "tasks of %u bytes", args->tasks.stride);

	return 0;
}

static int npu_model_load(struct npu_model *model, const struct drm_npu_model_create *args)
{
	size_t size = model->nr_tasks * sizeof(struct npu_task);
	struct npu_mapping *program;
	struct npu_meta *meta;
	void *tasks = "";

	if (size) {
		program = npu_mapping_create(&model->client->vm, size, NPU_MAP_KERNEL);
		if (IS_ERR(program))
			return PTR_ERR(program);
		model->program = program;

		tasks = program->bo->vaddr;
		if (copy_from_user(tasks, npu_array_element(&args->tasks, 0), size))
			return -EFAULT;
	}

	meta = npu_meta_create(args, xxh64(tasks, size, 0));
	if (IS_ERR(meta))
		return PTR_ERR(meta);

	model->meta = meta;
	return 0;
}

static int npu_model_publish(struct npu_model *model, struct drm_npu_model_create *args)
{
	struct npu_client *client = model->client;
	int ret;

	guard(mutex)(&client->lock);

	if (client->nr_models == DRM_NPU_MAX_MODELS)
		return npu_refuse(&client->ndev->drm, -ENOSPC, "past DRM_NPU_MAX_MODELS");

	ret = xa_insert(&client->models, model->meta->record.id, model, GFP_KERNEL);
	if (ret)
		return ret;

	client->nr_models++;
	args->id = model->meta->record.id;
	args->hash = model->meta->record.hash;
	return 0;
}

int npu_model_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_npu_model_create *args = data;
	struct npu_model *model;
	int ret;

	ret = npu_model_check(to_npu_device(drm), args);
	if (ret)
		return ret;

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;

	model = kzalloc(sizeof(*model), GFP_KERNEL_ACCOUNT);
	if (!model)
		return -ENOMEM;

	kref_init(&model->ref);
	model->client = file->driver_priv;
	model->nr_tasks = args->tasks.count;
	model->sram_bytes = args->sram_bytes;
	spin_lock_init(&model->spares.lock);
	INIT_LIST_HEAD(&model->spares.list);

	ret = npu_model_load(model, args) ?: npu_model_publish(model, args);
	if (ret)
		npu_model_put(model);
	return ret;
}

int npu_model_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_client *client = file->driver_priv;
	struct drm_npu_model_destroy *args = data;
	struct npu_model *model;

	guard(mutex)(&client->lock);

	model = xa_erase(&client->models, args->id);
	if (!model)
		return npu_refuse(drm, -ENOENT, "no model %llu", args->id);

	client->nr_models--;
	npu_model_put(model);
	return 0;
}
