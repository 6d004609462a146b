/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_VM_H
#define NPU_VM_H

#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include <drm/drm_file.h>
#include <drm/drm_mm.h>

struct npu_bo;
struct npu_memory;

/**
 * struct npu_vm - A client's address space on the device.
 * @memory: The device's buffers.
 * @root: Bus address of the top-level table.
 * @lock: Covers the fields below.
 * @mm: Hands out virtual addresses.
 * @tables: Every table, by its level and the addresses that it maps.
 * @handles: The mappings of buffers that the client has a handle to, by buffer ID.
 * @bytes_allocated: Size of all buffers that ever were in @handles.
 * @bytes_freed: Size of the buffers that have left @handles.
 */
struct npu_vm {
	struct npu_memory *memory;
	dma_addr_t root;

	struct mutex lock;
	struct drm_mm mm;
	struct xarray tables;
	struct xarray handles;
	u64 bytes_allocated;
	u64 bytes_freed;
};

/**
 * struct npu_mapping - A buffer in an address space.
 * @ref: One for all its handles, and one for each use by a request. So a buffer
 *	that is closed in flight stays where the device expects it.
 * @vm: The address space.
 * @bo: The buffer, to which it holds a reference.
 * @node: Its addresses.
 * @nr_handles: The client's handles to @bo. Under the lock of @vm.
 */
struct npu_mapping {
	struct kref ref;
	struct npu_vm *vm;
	struct npu_bo *bo;
	struct drm_mm_node node;
	unsigned int nr_handles;
};

/* A file's private data is its address space, around which the layers above keep their own. */
static inline struct npu_vm *npu_file_vm(struct drm_file *file)
{
	return file->driver_priv;
}

#define NPU_MAP_WRITE	BIT(0)	/* the device may write */
#define NPU_MAP_KERNEL	BIT(1)	/* the buffer gets a vaddr */

int npu_vm_init(struct npu_vm *vm, struct npu_memory *memory);
void npu_vm_shut_down(struct npu_vm *vm);
void npu_vm_fini(struct npu_vm *vm);

int npu_vm_open_handle(struct npu_vm *vm, struct npu_bo *bo);
void npu_vm_close_handle(struct npu_vm *vm, struct npu_bo *bo);
struct npu_mapping *npu_vm_lookup(struct npu_vm *vm, struct drm_file *file, u32 handle);
void npu_vm_memory_stats(struct npu_vm *vm, struct drm_memory_stats *stats);

struct npu_mapping *npu_mapping_create(struct npu_vm *vm, size_t size, unsigned int flags);
void npu_mapping_put(struct npu_mapping *mapping);

static inline struct npu_mapping *npu_mapping_get(struct npu_mapping *mapping)
{
	kref_get(&mapping->ref);
	return mapping;
}

/* The virtual address of @mapping, which may be NULL. */
static inline u64 npu_mapping_address(const struct npu_mapping *mapping)
{
	return mapping ? mapping->node.start : 0;
}

#endif /* NPU_VM_H */
