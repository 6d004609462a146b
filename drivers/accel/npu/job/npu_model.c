// SPDX-License-Identifier: GPL-2.0-only
/*
 * Models. The device checks each task as it runs it, so the driver copies a
 * program without looking inside.
 */

#include <linux/sizes.h>
#include <linux/xxhash.h>

#include "npu_array.h"
#include "npu_gem.h"
#include "npu_ioctl.h"
#include "npu_model.h"
#include "npu_submitter.h"

const struct npu_task *npu_model_tasks(const struct npu_model *model)
{
	return model->program ? model->program->bo->vaddr : NULL;
}

static void npu_model_release(struct kref *ref)
{
	struct npu_model *model = container_of(ref, struct npu_model, ref);

	npu_frame_pool_fini(&model->frames);
	npu_mapping_put(model->program);
	if (model->meta)
		npu_source_model_destroy(model->meta);
	kfree(model);
}

struct npu_model *npu_model_get(struct npu_submitter *submitter, u64 id)
{
	struct npu_model *model = xa_load(&submitter->models, id);

	lockdep_assert_held(&submitter->lock);

	if (model)
		kref_get(&model->ref);
	return model;
}

void npu_model_put(struct npu_model *model)
{
	kref_put(&model->ref, npu_model_release);
}

void npu_models_destroy(struct npu_submitter *submitter)
{
	struct npu_model *model;
	unsigned long id;

	lockdep_assert_held(&submitter->lock);

	xa_for_each(&submitter->models, id, model)
		npu_model_put(model);
	xa_destroy(&submitter->models);
}

static int npu_model_check(struct npu_job_device *jdev, const struct drm_npu_model_create *args)
{
	struct drm_device *drm = jdev->drm;

	if (args->flags)
		return npu_refuse(drm, -EINVAL, "unknown model flags %#x", args->flags);
	if (args->isa_version != jdev->identity.isa_version)
		return npu_refuse(drm, -EOPNOTSUPP, "instruction set %u", args->isa_version);
	if (args->sram_bytes > jdev->identity.target.sram_kib * SZ_1K)
		return npu_refuse(drm, -E2BIG, "%u bytes of SRAM", args->sram_bytes);
	if (args->tasks.count > DRM_NPU_MAX_TASKS)
		return npu_refuse(drm, -E2BIG, "program above DRM_NPU_MAX_TASKS");
	if (args->tasks.count && args->tasks.stride != sizeof(struct npu_task))
		return npu_refuse(drm, -EINVAL, "tasks of %u bytes", args->tasks.stride);
	if (!memchr(args->name, 0, sizeof(args->name)))
		return npu_refuse(drm, -EINVAL, "model name without a NUL");

	return 0;
}

static int npu_model_describe(struct npu_model *model, const struct drm_npu_model_create *args,
			      u64 hash)
{
	const struct drm_npu_array strings = { args->strings, args->strings_size, 1 };
	const struct drm_npu_array labels = {
		args->labels, args->labels ? args->layers.count : 0, DRM_NPU_LABEL_SIZE
	};
	struct npu_source_model *meta;

	meta = npu_source_model_alloc(&(struct npu_source_model) {
		.name = args->name,
		.hash = hash,
		.nr_tasks = args->tasks.count,
		.sram_bytes = args->sram_bytes,
		.nr_layers = args->layers.count,
		.nr_map_entries = args->map.count,
		.strings_size = args->strings_size,
		.limits = { NPU_NR_OPCODES, NPU_MAX_TASK_CYCLES, NPU_MAX_TASK_WORK },
	});
	if (IS_ERR(meta))
		return PTR_ERR(meta);
	model->meta = meta;

	return npu_array_read_all(&args->layers, meta->layers, sizeof(*meta->layers)) ?:
	       npu_array_read_all(&args->map, meta->map, sizeof(*meta->map)) ?:
	       npu_array_read_all(&strings, meta->strings, 1) ?:
	       npu_array_read_all(&labels, meta->labels, sizeof(*meta->labels)) ?:
	       npu_source_model_register(meta);
}

static int npu_model_load(struct npu_model *model, const struct drm_npu_model_create *args)
{
	size_t size = args->tasks.count * sizeof(struct npu_task);
	struct npu_mapping *program;
	void *tasks = "";

	if (size) {
		program = npu_mapping_create(&model->submitter->vm, size, NPU_MAP_KERNEL);
		if (IS_ERR(program))
			return PTR_ERR(program);
		model->program = program;

		tasks = program->bo->vaddr;
		if (copy_from_user(tasks, npu_array_element(&args->tasks, 0), size))
			return -EFAULT;
		npu_bo_sync(program->bo, 0, size, NPU_SYNC_FOR_DEVICE);
	}

	return npu_model_describe(model, args, xxh64(tasks, size, 0));
}

static int npu_model_publish(struct npu_model *model, struct drm_npu_model_create *args)
{
	struct npu_submitter *submitter = model->submitter;
	int ret;

	guard(mutex)(&submitter->lock);

	if (submitter->nr_models == DRM_NPU_MAX_MODELS)
		return npu_refuse(submitter->jdev->drm, -ENOSPC, "past DRM_NPU_MAX_MODELS");

	ret = xa_insert(&submitter->models, model->meta->id, model, GFP_KERNEL);
	if (ret)
		return ret;

	submitter->nr_models++;
	args->id = model->meta->id;
	args->hash = model->meta->hash;
	return 0;
}

int npu_model_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct drm_npu_model_create *args = data;
	struct npu_model *model;
	int ret;

	ret = npu_model_check(submitter->jdev, args);
	if (ret)
		return ret;

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;

	model = kzalloc(sizeof(*model), GFP_KERNEL_ACCOUNT);
	if (!model)
		return -ENOMEM;

	kref_init(&model->ref);
	model->submitter = submitter;
	npu_frame_pool_init(&model->frames, &submitter->vm, args->tasks.count);

	ret = npu_model_load(model, args) ?: npu_model_publish(model, args);
	if (ret)
		npu_model_put(model);
	return ret;
}

int npu_model_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct npu_submitter *submitter = npu_file_submitter(file);
	struct drm_npu_model_destroy *args = data;
	struct npu_model *model;

	guard(mutex)(&submitter->lock);

	model = xa_erase(&submitter->models, args->id);
	if (!model)
		return npu_refuse(drm, -ENOENT, "no model %llu", args->id);

	submitter->nr_models--;
	npu_model_put(model);
	return 0;
}
