/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_GEM_H
#define NPU_GEM_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include <drm/drm_gem_shmem_helper.h>

/**
 * struct npu_memory - A device's buffers.
 * @drm: The device.
 * @lock: Held while a buffer is unmapped.
 * @bos: Every &struct npu_bo that is mapped for DMA, by its ID.
 */
struct npu_memory {
	struct drm_device *drm;
	struct mutex lock;
	struct xarray bos;
};

/**
 * struct npu_bo - A buffer, pinned and mapped for DMA from its creation.
 * @base: The GEM object.
 * @memory: The device's buffers.
 * @id: Its key among the device's live buffers; 0 until it is mapped.
 * @sgt: Its DMA addresses; NULL once the device has gone.
 * @attach: For an import, the attachment behind @sgt. DRM keeps the object's
 *	own until it is freed, which may be long after the device has gone, so
 *	that one is never mapped.
 * @pinned: Whether its own pages are pinned.
 * @needs_sync: The device sees a copy of it, or does not see the CPU's caches.
 * @vaddr: The kernel's view, of a buffer that the driver uses itself.
 * @trace_id: Its name in tracepoints; 0 for a buffer of the driver's.
 * @creator: The drm-client-id of its first handle.
 */
struct npu_bo {
	struct drm_gem_shmem_object base;
	struct npu_memory *memory;
	u32 id;
	struct sg_table *sgt;
	struct dma_buf_attachment *attach;
	bool pinned;
	bool needs_sync;
	void *vaddr;
	u64 trace_id;
	u64 creator;
};

enum npu_sync_for {
	NPU_SYNC_FOR_DEVICE,
	NPU_SYNC_FOR_CPU,
};

static inline struct npu_bo *to_npu_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct npu_bo, base.base);
}

static inline size_t npu_bo_size(const struct npu_bo *bo)
{
	return bo->base.base.size;
}

static inline void npu_bo_put(struct npu_bo *bo)
{
	drm_gem_object_put(&bo->base.base);
}

int npu_memory_init(struct npu_memory *memory, struct drm_device *drm);
void npu_memory_unmap_all(struct npu_memory *memory);

struct npu_bo *npu_bo_create(struct npu_memory *memory, size_t size);
int npu_bo_vmap(struct npu_bo *bo);
void npu_bo_sync(const struct npu_bo *bo, size_t offset, size_t size, enum npu_sync_for whom);

struct drm_gem_object *npu_gem_create_object(struct drm_device *drm, size_t size);
struct drm_gem_object *npu_gem_import(struct npu_memory *memory, struct dma_buf *dma_buf);
int npu_bo_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int npu_bo_mmap_offset_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif /* NPU_GEM_H */
