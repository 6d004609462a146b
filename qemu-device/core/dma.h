/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DMA engine: strided transfers between a slot and SRAM. */
#ifndef NPU_CORE_DMA_H
#define NPU_CORE_DMA_H

#include "machine.h"

/*
 * Run the machine's next task, a LOAD or a STORE. A task that reaches outside
 * its slot or the SRAM moves nothing. A fault in DRAM sets @slot and leaves the
 * offset in @address; one in SRAM sets @address only.
 */
enum npu_fault npu_dma_run(struct npu_machine *m, uint32_t *slot, uint64_t *address);

#endif /* NPU_CORE_DMA_H */
