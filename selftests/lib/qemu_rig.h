/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The device in a real QEMU with no guest, driven over the qtest protocol. A struct rig lays out
 * the memory, which is then copied to QEMU. Each function exits if QEMU dies or stops answering.
 */
#ifndef SELFTESTS_QEMU_RIG_H
#define SELFTESTS_QEMU_RIG_H

#include <stdio.h>
#include <sys/types.h>

#include "rig.h"

/* Bus addresses. An IOMMU maps the rig's RAM, the BARs and the ROM to themselves. */
#define QEMU_RAM_SIZE	  (2U << 20)  /* the most for a rig */
#define QEMU_UNMAPPED_RAM 0x00400000U /* RAM that an IOMMU does not map */
#define QEMU_IOMMU_TABLES 0x00800000U
#define QEMU_REGS	  0xe0000000U
#define QEMU_MSIX	  0xe0001000U
#define QEMU_NOTHING	  0xe0100000U
#define QEMU_ROM	  0xffff0000U

/* The IOMMU's tables, a page each, from QEMU_IOMMU_TABLES on. */
enum qemu_iommu_table {
	QEMU_IOMMU_ROOT,
	QEMU_IOMMU_CONTEXTS,
	QEMU_IOMMU_GIGABYTES,
	QEMU_IOMMU_FIRST_GIGABYTE,
	QEMU_IOMMU_FOURTH_GIGABYTE,
	QEMU_NR_IOMMU_TABLES
};

enum qemu_machine {
	QEMU_STEPPED, /* no CPU; the clock moves only in qemu_pass_time() */
	QEMU_PLAIN,   /* a halted CPU and a running clock, as in the two below */
	QEMU_IOMMU,   /* with intel-iommu, whose faults interrupt that CPU */
	QEMU_IOMMU_ICOUNT,
};

struct qemu {
	enum qemu_machine machine;
	pid_t pid;
	FILE *commands;
	FILE *answers;
};

static inline bool qemu_has_iommu(const struct qemu *qemu)
{
	return qemu->machine >= QEMU_IOMMU;
}

static inline uint64_t qemu_iommu_table(enum qemu_iommu_table table)
{
	return QEMU_IOMMU_TABLES + (uint64_t)table * NPU_PAGE_SIZE;
}

void qemu_start(struct qemu *qemu, const char *path, enum qemu_machine machine);
void qemu_stop(struct qemu *qemu);

/* Send a command; returns the number in the answer, if any. */
uint64_t qemu_command(struct qemu *qemu, const char *fmt, ...)
	__attribute__((format(printf, 2, 3)));
uint32_t qemu_read32(struct qemu *qemu, uint64_t address);
void qemu_write32(struct qemu *qemu, uint64_t address, uint32_t value);
void qemu_write64(struct qemu *qemu, uint64_t address, uint64_t value);
void qemu_write_config(struct qemu *qemu, uint32_t offset, uint32_t value);
void qemu_pass_time(struct qemu *qemu, uint32_t ns);

/* Reset the device and the IOMMU, and give them @rig's memory and rings. It is left disabled. */
void qemu_set_up(struct qemu *qemu, const struct rig *rig);
void qemu_ring_doorbell(struct qemu *qemu, unsigned int ring);

/* Wait for the first completion since qemu_set_up(); false if the device fails for good instead. */
bool qemu_wait(struct qemu *qemu, const struct rig *rig, enum npu_hw_status *status,
	       enum npu_fault *fault);

/* Have the IOMMU use the page table at @table for the device, or with 0 pass its DMA through. */
void qemu_iommu_attach(struct qemu *qemu, uint64_t table);

/* Empty the IOMMU's caches and clear its fault. Returns whether it had recorded one. */
bool qemu_iommu_flush(struct qemu *qemu);

#endif /* SELFTESTS_QEMU_RIG_H */
