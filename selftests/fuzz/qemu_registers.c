// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: qemu_registers QEMU SEED SECONDS
 *
 * Random register, configuration space and memory writes against the device in a real QEMU, over
 * its qtest protocol, while the worker thread runs requests. Each round starts from a working
 * set-up, and first checks that a reset has left the device able to complete a request. The second
 * half of the time is spent behind an IOMMU, whose tables are spoilt too.
 */
#include <err.h>
#include <stdlib.h>
#include <time.h>

#include "qemu_rig.h"

#define RAM_SIZE	((size_t)128 * NPU_PAGE_SIZE)
#define SRAM_BYTES	(256 << 10)
#define NR_TASKS	24
#define MOVES_PER_ROUND 300

static struct qemu qemu;
static unsigned short seed[3];

static uint32_t pick(uint32_t count)
{
	return nrand48(seed) % count;
}

/* Fill every entry of the submission rings with a request that keeps the worker busy. */
static void prepare(struct rig *rig)
{
	struct npu_hw_slot slots[NPU_SLOT_SCRATCH + 1] = {};
	struct npu_task tasks[NR_TASKS];
	struct npu_hw_request request;

	rig_init(rig, NULL, RAM_SIZE);
	slots[NPU_SLOT_SCRATCH] = (struct npu_hw_slot){ rig_map(rig, NULL, NPU_PAGE_SIZE),
							NPU_PAGE_SIZE, NPU_HW_SLOT_WRITE };
	for (int i = 0; i < NR_TASKS; i += 3) {
		npu_task_init_dma(&tasks[i], NPU_OPCODE_LOAD, NPU_SLOT_SCRATCH, 0, 0,
				  NPU_PAGE_SIZE);
		npu_task_init_copy(&tasks[i + 1], SRAM_BYTES / 2, 0, SRAM_BYTES / 2);
		npu_task_init_dma(&tasks[i + 2], NPU_OPCODE_STORE, NPU_SLOT_SCRATCH, 0, 0,
				  NPU_PAGE_SIZE);
	}
	request = rig_request(rig, tasks, NR_TASKS, SRAM_BYTES, slots, NPU_SLOT_SCRATCH + 1);
	for (int i = 0; i < NPU_NR_SUBMIT_RINGS * RIG_RING_ENTRIES; i++)
		rig_submit(rig, i % NPU_NR_SUBMIT_RINGS, &request);
}

static void check_request_completes(const struct rig *rig)
{
	enum npu_hw_status status;
	enum npu_fault fault;

	qemu_ring_doorbell(&qemu, NPU_RING_NORMAL);
	if (!qemu_wait(&qemu, rig, &status, &fault) || status != NPU_HW_DONE)
		errx(1, "a good request failed after a reset");
}

/* A page that is not the device's to use, with the low bits of a page table's entry. */
static uint32_t stray_page(void)
{
	static const uint32_t pages[] = { QEMU_ROM, QEMU_REGS, QEMU_MSIX, QEMU_NOTHING,
					  QEMU_UNMAPPED_RAM };

	return pages[pick(sizeof(pages) / sizeof(*pages))] + pick(4);
}

/* Mostly values that mean something: small counts, pages, the device's own registers. */
static uint32_t any_value(void)
{
	switch (pick(7)) {
	case 0:
		return mrand48();
	case 1:
		return pick(RAM_SIZE / NPU_PAGE_SIZE) * NPU_PAGE_SIZE + pick(4);
	case 2:
		return QEMU_REGS + 4 * pick(NPU_REG_RING(NPU_NR_RINGS, 0) / 4);
	case 3:
		return stray_page();
	default:
		return pick(6);
	}
}

/* A word of the rig's memory that holds something, such as an address. */
static uint64_t word_in_use(const struct rig *rig)
{
	const uint64_t *words = (const uint64_t *)rig->ram;
	size_t at;

	do
		at = pick(rig->ram_used / sizeof(*words));
	while (!words[at]);
	return at * sizeof(*words);
}

/* The rings and the progress block can move only while the device is disabled. */
static void move_a_base(const struct rig *rig)
{
	uint32_t n = pick(NPU_NR_RINGS + 1);
	uint32_t reg = n < NPU_NR_RINGS ? NPU_REG_RING(n, NPU_RING_BASE_LO) : NPU_REG_PROGRESS_LO;

	qemu_set_up(&qemu, rig);
	qemu_write32(&qemu, QEMU_REGS + reg, stray_page());
	qemu_write32(&qemu, QEMU_REGS + NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
}

static void move_iommu(void)
{
	uint64_t table = qemu_iommu_table(QEMU_IOMMU_GIGABYTES + pick(3));

	switch (pick(8)) {
	case 0:
		qemu_write64(&qemu, table + 8ULL * pick(4), any_value());
		break;
	case 1:
		qemu_iommu_attach(&qemu, pick(2) ? stray_page() & NPU_PTE_ADDRESS : 0);
		break;
	case 2:
		qemu_iommu_attach(&qemu, qemu_iommu_table(QEMU_IOMMU_GIGABYTES));
		break;
	default:
		qemu_iommu_flush(&qemu);
	}
}

static void move(const struct rig *rig)
{
	uint32_t completions = QEMU_REGS + NPU_REG_RING(NPU_RING_COMPLETION, 0);
	uint32_t reg = QEMU_REGS + pick(pick(8) ? NPU_REG_RING(NPU_NR_RINGS, 0) : NPU_REGS_SIZE);
	unsigned int ring = pick(NPU_NR_SUBMIT_RINGS),
		     kind = pick(qemu_has_iommu(&qemu) ? 105 : 100);

	if (kind < 10) {
		qemu_ring_doorbell(&qemu, ring);
	} else if (kind < 20) {
		qemu_write32(&qemu, completions + NPU_RING_HEAD,
			     qemu_read32(&qemu, completions + NPU_RING_TAIL));
	} else if (kind < 30) {
		qemu_write32(&qemu, QEMU_REGS + NPU_REG_RING(ring, NPU_RING_COMMAND), pick(4));
	} else if (kind < 35) {
		qemu_write32(&qemu, QEMU_REGS + (pick(2) ? NPU_REG_PREEMPT : NPU_REG_ABORT), 0);
	} else if (kind < 50) {
		qemu_pass_time(&qemu, 1 + pick(50000));
	} else if (kind < 51) {
		move_a_base(rig);
	} else if (kind < 55) {
		qemu_write32(&qemu, word_in_use(rig), stray_page());
	} else if (kind < 70) {
		qemu_write32(&qemu, reg & ~3U, any_value());
	} else if (kind < 75) {
		qemu_command(&qemu, "write%c %u %u", "bwq"[pick(3)], reg, any_value() & 0xff);
	} else if (kind < 80) {
		qemu_command(&qemu, "read%c %u", "bwlq"[pick(4)], reg);
	} else if (kind < 88) {
		qemu_write32(&qemu,
			     pick(rig->ram_used / NPU_PAGE_SIZE) * NPU_PAGE_SIZE + 4 * pick(128),
			     any_value());
	} else if (kind < 96) {
		qemu_write32(&qemu, QEMU_MSIX + 4 * pick(4), pick(2) ? any_value() : 0);
	} else if (kind < 98) {
		qemu_write_config(&qemu, NPU_PCI_HOOK, pick(6) | pick(6) << NPU_HOOK_ARG_SHIFT);
	} else if (kind < 100) {
		qemu_write_config(&qemu, 4 * pick(64), any_value());
	} else {
		move_iommu();
	}
}

/* Returns the number of moves made. */
static unsigned long fuzz(const struct rig *rig, const char *path, enum qemu_machine machine,
			  long seconds)
{
	time_t end = time(NULL) + seconds;
	unsigned long moves = 0;

	qemu_start(&qemu, path, machine);
	do {
		qemu_set_up(&qemu, rig);
		qemu_write32(&qemu, QEMU_REGS + NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
		check_request_completes(rig);
		for (int i = 0; i < MOVES_PER_ROUND; i++, moves++)
			move(rig);
	} while (time(NULL) < end);
	qemu_stop(&qemu);
	return moves;
}

int main(int argc, char **argv)
{
	unsigned long moves;
	struct rig rig;
	long seconds;

	if (argc != 4)
		errx(2, "usage: qemu_registers QEMU SEED SECONDS");
	seed[1] = strtoul(argv[2], NULL, 0);
	srand48(seed[1]);
	seconds = strtol(argv[3], NULL, 0);

	prepare(&rig);
	moves = fuzz(&rig, argv[1], QEMU_STEPPED, seconds / 2);
	moves += fuzz(&rig, argv[1], QEMU_IOMMU, seconds - seconds / 2);
	printf("Done %lu moves\n", moves);
	rig_fini(&rig);
	return 0;
}
