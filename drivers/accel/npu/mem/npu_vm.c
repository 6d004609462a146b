// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address spaces and page tables.
 *
 * Entries need no invalidation: the device forgets its translations after each
 * run, and a request holds on to every mapping that it can reach. Tables stay
 * until the address space goes.
 */

#include <linux/dma-mapping.h>

#include <drm/drm_device.h>

#include "npu_gem.h"
#include "npu_regs.h"
#include "npu_vm.h"

struct npu_table {
	__le64 *entries;
	dma_addr_t dma;
};

/* The address bits below those that index a table of @level. Level 0 points at pages. */
static unsigned int npu_table_shift(unsigned int level)
{
	return NPU_PAGE_SHIFT + level * NPU_PT_BITS;
}

static unsigned long npu_table_key(u64 va, unsigned int level)
{
	return (va >> npu_table_shift(level + 1)) * NPU_PT_LEVELS + level;
}

static __le64 *npu_table_entry(struct npu_table *table, u64 va, unsigned int level)
{
	return &table->entries[(va >> npu_table_shift(level)) % NPU_PT_ENTRIES];
}

static void npu_table_free(struct npu_vm *vm, struct npu_table *table)
{
	dma_free_coherent(vm->memory->drm->dev, NPU_PAGE_SIZE, table->entries, table->dma);
	kfree(table);
}

static struct npu_table *npu_table_create(struct npu_vm *vm, unsigned long key)
{
	struct npu_table *table = kmalloc(sizeof(*table), GFP_KERNEL_ACCOUNT);

	if (!table)
		return NULL;

	table->entries = dma_alloc_coherent(vm->memory->drm->dev, NPU_PAGE_SIZE, &table->dma,
					    GFP_KERNEL_ACCOUNT);
	if (!table->entries) {
		kfree(table);
		return NULL;
	}

	if (xa_insert(&vm->tables, key, table, GFP_KERNEL)) {
		npu_table_free(vm, table);
		return NULL;
	}
	return table;
}

/* The last-level table for @va, made along with the tables above it if need be. */
static struct npu_table *npu_vm_walk(struct npu_vm *vm, u64 va)
{
	struct npu_table *parent, *table;
	int level;

	table = xa_load(&vm->tables, npu_table_key(va, NPU_PT_LEVELS - 1));
	for (level = NPU_PT_LEVELS - 2; level >= 0; level--) {
		parent = table;
		table = xa_load(&vm->tables, npu_table_key(va, level));
		if (table)
			continue;

		table = npu_table_create(vm, npu_table_key(va, level));
		if (!table)
			return NULL;
		WRITE_ONCE(*npu_table_entry(parent, va, level + 1),
			   cpu_to_le64(table->dma | NPU_PTE_VALID));
	}
	return table;
}

static bool npu_starts_table(u64 va)
{
	return IS_ALIGNED(va, BIT_ULL(npu_table_shift(1)));
}

static int npu_vm_write_entries(struct npu_vm *vm, struct npu_mapping *mapping, u64 bits)
{
	u64 va = mapping->node.start, end = va + npu_bo_size(mapping->bo);
	struct npu_table *table = NULL;
	struct scatterlist *sg;
	unsigned int i;
	size_t done;

	for_each_sgtable_dma_sg(mapping->bo->sgt, sg, i) {
		if (!IS_ALIGNED(sg_dma_address(sg) | sg_dma_len(sg), NPU_PAGE_SIZE))
			return -EINVAL;

		for (done = 0; done < sg_dma_len(sg) && va < end; done += NPU_PAGE_SIZE) {
			if (!table || npu_starts_table(va))
				table = npu_vm_walk(vm, va);
			if (!table)
				return -ENOMEM;

			WRITE_ONCE(*npu_table_entry(table, va, 0),
				   cpu_to_le64((sg_dma_address(sg) + done) | bits));
			va += NPU_PAGE_SIZE;
		}
	}
	return 0;
}

static void npu_vm_remove(struct npu_vm *vm, struct drm_mm_node *node)
{
	struct npu_table *table = NULL;
	u64 va;

	lockdep_assert_held(&vm->lock);

	for (va = node->start; va < node->start + node->size; va += NPU_PAGE_SIZE) {
		if (va == node->start || npu_starts_table(va))
			table = xa_load(&vm->tables, npu_table_key(va, 0));
		if (table)
			WRITE_ONCE(*npu_table_entry(table, va, 0), 0);
	}
	drm_mm_remove_node(node);
}

static struct npu_mapping *npu_vm_map(struct npu_vm *vm, struct npu_bo *bo, bool write)
{
	struct npu_mapping *mapping __free(kfree) = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	int ret;

	lockdep_assert_held(&vm->lock);

	if (!mapping)
		return ERR_PTR(-ENOMEM);
	kref_init(&mapping->ref);
	mapping->vm = vm;
	mapping->bo = bo;

	/* An unmapped page follows each buffer. */
	ret = drm_mm_insert_node(&vm->mm, &mapping->node, npu_bo_size(bo) + NPU_PAGE_SIZE);
	if (ret)
		return ERR_PTR(ret);

	ret = npu_vm_write_entries(vm, mapping, NPU_PTE_VALID | (write ? NPU_PTE_WRITE : 0));
	if (ret) {
		npu_vm_remove(vm, &mapping->node);
		return ERR_PTR(ret);
	}

	drm_gem_object_get(&bo->base.base);
	return_ptr(mapping);
}

/* Called with the lock held, so that npu_vm_shut_down() finds no mapping half gone. */
static void npu_mapping_release(struct kref *ref)
{
	struct npu_mapping *mapping = container_of(ref, struct npu_mapping, ref);

	npu_vm_remove(mapping->vm, &mapping->node);
	npu_bo_put(mapping->bo);
	kfree(mapping);
}

void npu_mapping_put(struct npu_mapping *mapping)
{
	if (!mapping || refcount_dec_not_one(&mapping->ref.refcount))
		return;

	guard(mutex)(&mapping->vm->lock);
	kref_put(&mapping->ref, npu_mapping_release);
}

/* Make and map a buffer that has no handle, and so is out of any program's reach. */
struct npu_mapping *npu_mapping_create(struct npu_vm *vm, size_t size, unsigned int flags)
{
	struct npu_bo *bo = npu_bo_create(vm->memory, size);
	struct npu_mapping *mapping = ERR_PTR(-ENOMEM);

	if (IS_ERR(bo))
		return ERR_CAST(bo);

	if (!(flags & NPU_MAP_KERNEL) || !npu_bo_vmap(bo)) {
		guard(mutex)(&vm->lock);
		mapping = npu_vm_map(vm, bo, flags & NPU_MAP_WRITE);
	}
	npu_bo_put(bo);
	return mapping;
}

int npu_vm_open_handle(struct npu_vm *vm, struct npu_bo *bo)
{
	struct npu_mapping *mapping;
	int ret;

	guard(mutex)(&vm->lock);

	mapping = xa_load(&vm->handles, bo->id);
	if (!mapping) {
		mapping = npu_vm_map(vm, bo, true);
		if (IS_ERR(mapping))
			return PTR_ERR(mapping);

		ret = xa_insert(&vm->handles, bo->id, mapping, GFP_KERNEL);
		if (ret) {
			kref_put(&mapping->ref, npu_mapping_release);
			return ret;
		}
		vm->bytes_allocated += npu_bo_size(bo);
	}

	mapping->nr_handles++;
	return 0;
}

static void npu_vm_forget(struct npu_vm *vm, struct npu_mapping *mapping)
{
	xa_erase(&vm->handles, mapping->bo->id);
	vm->bytes_freed += npu_bo_size(mapping->bo);
	kref_put(&mapping->ref, npu_mapping_release);
}

void npu_vm_close_handle(struct npu_vm *vm, struct npu_bo *bo)
{
	struct npu_mapping *mapping;

	guard(mutex)(&vm->lock);

	mapping = xa_load(&vm->handles, bo->id);
	if (mapping && !--mapping->nr_handles)
		npu_vm_forget(vm, mapping);
}

/* A new reference to the mapping behind @handle, or NULL. */
struct npu_mapping *npu_vm_lookup(struct npu_vm *vm, struct drm_file *file, u32 handle)
{
	struct drm_gem_object *obj = drm_gem_object_lookup(file, handle);
	struct npu_mapping *mapping;

	if (!obj)
		return NULL;

	scoped_guard(mutex, &vm->lock) {
		mapping = xa_load(&vm->handles, to_npu_bo(obj)->id);
		if (mapping)
			npu_mapping_get(mapping);
	}
	drm_gem_object_put(obj);
	return mapping;
}

/* Counts programs, task records and saved state too: the client pays for them. */
void npu_vm_memory_stats(struct npu_vm *vm, struct drm_memory_stats *stats)
{
	struct drm_mm_node *node;

	guard(mutex)(&vm->lock);

	drm_mm_for_each_node(node, &vm->mm) {
		struct npu_mapping *mapping = container_of(node, struct npu_mapping, node);
		struct drm_gem_object *obj = &mapping->bo->base.base;

		if (drm_gem_object_is_shared_for_memory_stats(obj))
			stats->shared += obj->size;
		else
			stats->private += obj->size;
		stats->resident += obj->size;
		if (mapping->bo->trace_id && kref_read(&mapping->ref) > !!mapping->nr_handles)
			stats->active += obj->size;
	}
}

int npu_vm_init(struct npu_vm *vm, struct npu_memory *memory)
{
	struct npu_table *root;

	vm->memory = memory;
	xa_init_flags(&vm->tables, XA_FLAGS_ACCOUNT);
	xa_init_flags(&vm->handles, XA_FLAGS_ACCOUNT);

	root = npu_table_create(vm, npu_table_key(0, NPU_PT_LEVELS - 1));
	if (!root) {
		xa_destroy(&vm->tables);
		return -ENOMEM;
	}

	vm->root = root->dma;
	mutex_init(&vm->lock);
	drm_mm_init(&vm->mm, NPU_PAGE_SIZE, BIT_ULL(NPU_VA_BITS) - NPU_PAGE_SIZE);
	return 0;
}

/* Give back all DMA memory. Handles may remain, but no other user of a mapping. */
void npu_vm_shut_down(struct npu_vm *vm)
{
	struct npu_mapping *mapping;
	struct npu_table *table;
	unsigned long key;

	guard(mutex)(&vm->lock);

	xa_for_each(&vm->handles, key, mapping)
		npu_vm_forget(vm, mapping);
	xa_for_each(&vm->tables, key, table)
		npu_table_free(vm, table);
	xa_destroy(&vm->tables);
}

void npu_vm_fini(struct npu_vm *vm)
{
	xa_destroy(&vm->handles);
	drm_mm_takedown(&vm->mm);
	mutex_destroy(&vm->lock);
}
