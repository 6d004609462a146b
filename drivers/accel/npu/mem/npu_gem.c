// SPDX-License-Identifier: GPL-2.0-only
/*
 * Buffers. Their pages come from shmem, which zeroes them and charges them to
 * the creator's memory cgroup, or from a dma-buf. Where DMA is bounced, as in a
 * confidential guest, the device works on a copy, which npu_bo_sync() keeps in step.
 */

#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/vmalloc.h>

#include <drm/drm_managed.h>

#include "npu_gem.h"
#include "npu_ioctl.h"
#include "npu_driver_trace.h"
#include "npu_vm.h"

static atomic64_t npu_last_trace_id;

static int npu_bo_map_pages(struct npu_bo *bo, struct device *dev)
{
	struct sg_table *sgt;
	int ret;

	ret = drm_gem_shmem_pin(&bo->base);
	if (ret)
		return ret;
	bo->pinned = true;

	sgt = drm_gem_shmem_get_sg_table(&bo->base);
	if (IS_ERR(sgt))
		return PTR_ERR(sgt);

	ret = dma_map_sgtable(dev, sgt, DMA_BIDIRECTIONAL, 0);
	if (ret) {
		sg_free_table(sgt);
		kfree(sgt);
		return ret;
	}

	bo->sgt = sgt;
	return 0;
}

static int npu_bo_map_import(struct npu_bo *bo, struct device *dev, struct dma_buf *dma_buf)
{
	struct dma_buf_attachment *attach;
	struct sg_table *sgt;

	attach = dma_buf_attach(dma_buf, dev);
	if (IS_ERR(attach))
		return PTR_ERR(attach);

	sgt = dma_buf_map_attachment_unlocked(attach, DMA_BIDIRECTIONAL);
	if (IS_ERR(sgt)) {
		dma_buf_detach(dma_buf, attach);
		return PTR_ERR(sgt);
	}

	bo->attach = attach;
	bo->sgt = sgt;
	return 0;
}

static bool npu_bo_check_needs_sync(const struct npu_bo *bo, struct device *dev)
{
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_dma_sg(bo->sgt, sg, i)
		if (dma_need_sync(dev, sg_dma_address(sg)))
			return true;
	return false;
}

/* Hand some bytes over, a page at a time: an IOMMU's segment need not be contiguous memory. */
void npu_bo_sync(const struct npu_bo *bo, size_t offset, size_t size, enum npu_sync_for whom)
{
	struct device *dev = bo->memory->drm->dev;
	struct scatterlist *sg;
	size_t length;
	dma_addr_t dma;

	if (!bo->needs_sync)
		return;

	for (sg = bo->sgt->sgl; size; offset += length, size -= length) {
		for (; offset >= sg_dma_len(sg); sg = sg_next(sg))
			offset -= sg_dma_len(sg);

		dma = sg_dma_address(sg) + offset;
		length = min3(size, sg_dma_len(sg) - offset, PAGE_SIZE - offset_in_page(dma));
		if (whom == NPU_SYNC_FOR_DEVICE)
			dma_sync_single_for_device(dev, dma, length, DMA_BIDIRECTIONAL);
		else
			dma_sync_single_for_cpu(dev, dma, length, DMA_BIDIRECTIONAL);
	}
}

/* The CPU has the latest bytes, which unmapping must not replace with the device's copy. */
static void npu_bo_unmap(struct npu_memory *memory, struct npu_bo *bo)
{
	lockdep_assert_held(&memory->lock);

	if (!bo->sgt)
		return;

	if (bo->attach) {
		npu_bo_sync(bo, 0, npu_bo_size(bo), NPU_SYNC_FOR_DEVICE);
		dma_buf_unmap_attachment_unlocked(bo->attach, bo->sgt, DMA_BIDIRECTIONAL);
		dma_buf_detach(bo->attach->dmabuf, bo->attach);
	} else {
		dma_unmap_sgtable(memory->drm->dev, bo->sgt, DMA_BIDIRECTIONAL,
				  DMA_ATTR_SKIP_CPU_SYNC);
		sg_free_table(bo->sgt);
		kfree(bo->sgt);
	}
	bo->sgt = NULL;
	if (bo->id)
		xa_erase(&memory->bos, bo->id);
}

static void npu_memory_release(struct drm_device *drm, void *data)
{
	struct npu_memory *memory = data;

	xa_destroy(&memory->bos);
}

int npu_memory_init(struct npu_memory *memory, struct drm_device *drm)
{
	memory->drm = drm;
	xa_init_flags(&memory->bos, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);

	return drmm_mutex_init(drm, &memory->lock) ?:
	       drmm_add_action_or_reset(drm, npu_memory_release, memory);
}

/* The pages stay, so CPU mappings and other importers go on working. */
void npu_memory_unmap_all(struct npu_memory *memory)
{
	struct npu_bo *bo;
	unsigned long id;

	guard(mutex)(&memory->lock);
	xa_for_each(&memory->bos, id, bo)
		npu_bo_unmap(memory, bo);
}

/* Map a new buffer, or free it. The caller holds off removal. */
static struct npu_bo *npu_bo_map(struct npu_memory *memory, struct npu_bo *bo,
				 struct dma_buf *import)
{
	struct device *dev = memory->drm->dev;
	u32 id;
	int ret;

	bo->memory = memory;
	ret = import ? npu_bo_map_import(bo, dev, import) : npu_bo_map_pages(bo, dev);
	if (!ret)
		ret = xa_alloc(&memory->bos, &id, bo, xa_limit_32b, GFP_KERNEL);
	if (ret) {
		npu_bo_put(bo);
		return ERR_PTR(ret);
	}

	bo->id = id;
	bo->needs_sync = npu_bo_check_needs_sync(bo, dev);
	return bo;
}

static void npu_gem_free(struct drm_gem_object *obj)
{
	struct npu_bo *bo = to_npu_bo(obj);
	struct npu_memory *memory = bo->memory;

	if (bo->trace_id)
		trace_npu_buffer_destroy(obj->dev->accel->index, bo->creator, bo->trace_id,
					 obj->size, !!obj->import_attach);

	scoped_guard(mutex, &memory->lock)
		npu_bo_unmap(memory, bo);
	if (bo->vaddr)
		vunmap(bo->vaddr);
	if (bo->pinned)
		drm_gem_shmem_unpin(&bo->base);
	drm_gem_shmem_free(&bo->base);
}

static int npu_gem_open(struct drm_gem_object *obj, struct drm_file *file)
{
	struct npu_bo *bo = to_npu_bo(obj);
	int ret;

	CLASS(npu_present, present)(obj->dev);
	if (present < 0)
		return present;

	ret = npu_vm_open_handle(npu_file_vm(file), bo);
	if (ret)
		return ret;

	/* Nobody else can reach a buffer before it has its first handle. */
	if (!bo->trace_id) {
		bo->trace_id = atomic64_inc_return(&npu_last_trace_id);
		bo->creator = file->client_id;
		trace_npu_buffer_create(obj->dev->accel->index, bo->creator, bo->trace_id,
					obj->size, !!obj->import_attach);
	}
	return 0;
}

static void npu_gem_close(struct drm_gem_object *obj, struct drm_file *file)
{
	npu_vm_close_handle(npu_file_vm(file), to_npu_bo(obj));
}

static const struct drm_gem_object_funcs npu_gem_funcs = {
	.free = npu_gem_free,
	.open = npu_gem_open,
	.close = npu_gem_close,
	.print_info = drm_gem_shmem_object_print_info,
	.pin = drm_gem_shmem_object_pin,
	.unpin = drm_gem_shmem_object_unpin,
	.get_sg_table = drm_gem_shmem_object_get_sg_table,
	.vmap = drm_gem_shmem_object_vmap,
	.vunmap = drm_gem_shmem_object_vunmap,
	.mmap = drm_gem_shmem_object_mmap,
	.vm_ops = &drm_gem_shmem_vm_ops,
};

struct drm_gem_object *npu_gem_create_object(struct drm_device *drm, size_t size)
{
	struct npu_bo *bo = kzalloc(sizeof(*bo), GFP_KERNEL_ACCOUNT);

	if (!bo)
		return ERR_PTR(-ENOMEM);

	bo->base.base.funcs = &npu_gem_funcs;
	return &bo->base.base;
}

/* The caller holds off removal. */
struct npu_bo *npu_bo_create(struct npu_memory *memory, size_t size)
{
	struct drm_gem_shmem_object *shmem;

	/* Finding this out page by page would first push everything else out of memory. */
	if (size >> PAGE_SHIFT > totalram_pages())
		return ERR_PTR(-ENOMEM);

	/* Out of memory for an inode, shmem says ENOSPC, which callers would take for a limit. */
	shmem = drm_gem_shmem_create(memory->drm, size);
	if (IS_ERR(shmem))
		return ERR_PTR(-ENOMEM);

	return npu_bo_map(memory, to_npu_bo(&shmem->base), NULL);
}

int npu_bo_vmap(struct npu_bo *bo)
{
	bo->vaddr = vmap(bo->base.pages, npu_bo_size(bo) >> PAGE_SHIFT, VM_MAP, PAGE_KERNEL);

	return bo->vaddr ? 0 : -ENOMEM;
}

struct drm_gem_object *npu_gem_import(struct npu_memory *memory, struct dma_buf *dma_buf)
{
	struct drm_device *drm = memory->drm;
	struct dma_buf_attachment *attach;
	struct drm_gem_object *obj = dma_buf->priv;
	struct npu_bo *bo;

	if (dma_buf->ops->release == drm_gem_dmabuf_release && obj->dev == drm) {
		drm_gem_object_get(obj);
		return obj;
	}

	if (dma_buf->size > DRM_NPU_MAX_BO_SIZE)
		return ERR_PTR(npu_refuse(drm, -E2BIG, "dma-buf above DRM_NPU_MAX_BO_SIZE"));

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return ERR_PTR(present);

	attach = dma_buf_attach(dma_buf, drm->dev);
	if (IS_ERR(attach))
		return ERR_CAST(attach);

	obj = drm_gem_shmem_prime_import_sg_table(drm, attach, NULL);
	if (IS_ERR(obj)) {
		dma_buf_detach(dma_buf, attach);
		return obj;
	}

	get_dma_buf(dma_buf);
	obj->import_attach = attach;
	obj->resv = dma_buf->resv;

	bo = npu_bo_map(memory, to_npu_bo(obj), dma_buf);
	return IS_ERR(bo) ? ERR_CAST(bo) : obj;
}

int npu_bo_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_npu_bo_create *args = data;
	struct npu_bo *bo;
	int ret;

	if (args->flags || !args->size)
		return npu_refuse(drm, -EINVAL, "buffer with flags or without a size");
	if (args->size > DRM_NPU_MAX_BO_SIZE)
		return npu_refuse(drm, -E2BIG, "buffer above DRM_NPU_MAX_BO_SIZE");

	CLASS(npu_present, present)(drm);
	if (present < 0)
		return present;

	bo = npu_bo_create(npu_file_vm(file)->memory, args->size);
	if (IS_ERR(bo))
		return PTR_ERR(bo);

	ret = drm_gem_handle_create(file, &bo->base.base, &args->handle);
	if (!ret)
		args->size = npu_bo_size(bo);
	npu_bo_put(bo);
	return ret;
}

int npu_bo_mmap_offset_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_npu_bo_mmap_offset *args = data;
	struct drm_gem_object *obj;

	if (args->pad)
		return npu_refuse(drm, -EINVAL, "padding is not zero");

	obj = drm_gem_object_lookup(file, args->handle);
	if (!obj)
		return npu_refuse(drm, -ENOENT, "no buffer %u", args->handle);

	args->offset = drm_vma_node_offset_addr(&obj->vma_node);
	drm_gem_object_put(obj);
	return 0;
}
