// SPDX-License-Identifier: GPL-2.0-or-later
#include <endian.h>

#include "mmu.h"

void npu_mmu_attach(struct npu_mmu *mmu, const struct npu_host *host, uint64_t root)
{
	*mmu = (struct npu_mmu){ .host = host, .root = root };
}

static enum npu_fault walk(const struct npu_mmu *mmu, uint64_t page, uint64_t *pte)
{
	uint64_t entry = mmu->root;

	if (page >> (NPU_PT_LEVELS * NPU_PT_BITS))
		return NPU_FAULT_PAGE;

	for (int level = NPU_PT_LEVELS - 1; level >= 0; level--) {
		uint64_t index = (page >> (level * NPU_PT_BITS)) % NPU_PT_ENTRIES;
		uint64_t address = (entry & NPU_PTE_ADDRESS) + index * sizeof(entry);
		__le64 stored;

		if (!mmu->host->dma(mmu->host->opaque, address, &stored, sizeof(stored), false))
			return NPU_FAULT_BUS;
		entry = le64toh(stored);
		if (!(entry & NPU_PTE_VALID))
			return NPU_FAULT_PAGE;
	}
	*pte = entry;
	return NPU_FAULT_NONE;
}

static enum npu_fault translate(struct npu_mmu *mmu, uint64_t address, bool write, uint64_t *bus)
{
	uint64_t page = address >> NPU_PAGE_SHIFT;
	size_t i = page % NPU_TLB_ENTRIES;

	if (mmu->tlb[i].page != page || !(mmu->tlb[i].pte & NPU_PTE_VALID)) {
		enum npu_fault fault = walk(mmu, page, &mmu->tlb[i].pte);

		if (fault)
			return fault;
		mmu->tlb[i].page = page;
	}
	if (write && !(mmu->tlb[i].pte & NPU_PTE_WRITE))
		return NPU_FAULT_READ_ONLY;

	*bus = (mmu->tlb[i].pte & NPU_PTE_ADDRESS) | (address % NPU_PAGE_SIZE);
	return NPU_FAULT_NONE;
}

enum npu_fault npu_mmu_access(void *opaque, uint64_t *address, void *data, size_t size, bool write)
{
	struct npu_mmu *mmu = opaque;
	uint8_t *next = data;

	while (size) {
		size_t chunk = NPU_PAGE_SIZE - *address % NPU_PAGE_SIZE;
		uint64_t bus = 0;
		enum npu_fault fault = translate(mmu, *address, write, &bus);

		if (fault)
			return fault;
		if (chunk > size)
			chunk = size;
		if (!mmu->host->dma(mmu->host->opaque, bus, next, chunk, write))
			return NPU_FAULT_BUS;
		*address += chunk;
		next += chunk;
		size -= chunk;
	}
	return NPU_FAULT_NONE;
}

enum npu_fault npu_mmu_bypass(void *opaque, uint64_t *address, void *data, size_t size, bool write)
{
	const struct npu_host *host = ((struct npu_mmu *)opaque)->host;

	return host->dma(host->opaque, *address, data, size, write) ? NPU_FAULT_NONE :
								      NPU_FAULT_BUS;
}
