/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Virtual addresses, through a client's page table. */
#ifndef NPU_CORE_MMU_H
#define NPU_CORE_MMU_H

#include "host.h"

#define NPU_TLB_ENTRIES 64

struct npu_mmu {
	const struct npu_host *host;
	uint64_t root;
	struct {
		uint64_t page;
		uint64_t pte;
	} tlb[NPU_TLB_ENTRIES];
};

/* Switch to the table at the bus address @root, and forget all translations. */
void npu_mmu_attach(struct npu_mmu *mmu, const struct npu_host *host, uint64_t root);

/* An npu_access_fn for the struct npu_mmu in @opaque. */
enum npu_fault npu_mmu_access(void *opaque, uint64_t *address, void *data, size_t size, bool write);

/* An npu_access_fn that takes a bus address, and so passes the page table by. */
enum npu_fault npu_mmu_bypass(void *opaque, uint64_t *address, void *data, size_t size, bool write);

#endif /* NPU_CORE_MMU_H */
