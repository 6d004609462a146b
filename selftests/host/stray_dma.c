// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: stray_dma QEMU plain|iommu|icount rom|registers|nothing|unmapped|iommu-tables|reset
 *
 * Points each thing that the device reads or writes, in turn, at what is not RAM, in a real QEMU.
 * The request must fail as the manual says, and a good one must work after a reset.
 */
#include <err.h>
#include <string.h>

#include "qemu_rig.h"
#include "util.h"

/* Which thread makes an access can depend on timing, so each is tried several times. */
#define ROUNDS 8

#define INPUT	NPU_SLOT_WEIGHTS
#define OUTPUT	NPU_SLOT_SCRATCH
#define PATTERN 0x12345678

#define ENTRY_FIELD(bench, field) \
	((bench)->rig.rings[NPU_RING_NORMAL] + offsetof(struct npu_hw_request, field))

struct bench {
	struct qemu qemu;
	struct rig rig;
	struct npu_hw_request request;
	struct npu_hw_slot slots[OUTPUT + 1];
};

/* The device finds @what through a register, or else through the 64-bit word at @pointer. */
struct access {
	const char *what;
	bool write;
	uint32_t reg;
	uint64_t pointer;
	uint64_t flags;
};

static uint64_t pte_address(struct bench *b, uint64_t address)
{
	return (uint8_t *)rig_pte(&b->rig, address) - b->rig.ram;
}

static uint64_t output_page(struct bench *b)
{
	return *rig_pte(&b->rig, b->slots[OUTPUT].address) & NPU_PTE_ADDRESS;
}

/* Load one word, then have @nr_stores tasks each store it to one place @repeats times. */
static void prepare(struct bench *b, uint32_t nr_stores, uint32_t repeats)
{
	const uint32_t input = PATTERN;
	struct npu_task tasks[1 + nr_stores];

	rig_init(&b->rig, NULL, QEMU_RAM_SIZE);
	b->slots[INPUT] = (struct npu_hw_slot){ rig_map(&b->rig, &input, 4), 4, 0 };
	b->slots[OUTPUT] = (struct npu_hw_slot){ rig_map(&b->rig, NULL, 4), 4, NPU_HW_SLOT_WRITE };
	npu_task_init_dma(&tasks[0], NPU_OPCODE_LOAD, INPUT, 0, 0, 4);
	for (uint32_t i = 1; i <= nr_stores; i++) {
		npu_task_init_dma(&tasks[i], NPU_OPCODE_STORE, OUTPUT, 0, 0, 4);
		tasks[i].dma.count[2] = repeats;
	}
	b->request = rig_request(&b->rig, tasks, 1 + nr_stores, 4, b->slots, OUTPUT + 1);
	rig_submit(&b->rig, NPU_RING_NORMAL, &b->request);
}

static void submit(struct bench *b)
{
	qemu_write32(&b->qemu, QEMU_REGS + NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
	qemu_ring_doorbell(&b->qemu, NPU_RING_NORMAL);
}

/* Returns the request's fault, or -1 for a fatal error. */
static int run(struct bench *b)
{
	enum npu_hw_status status;
	enum npu_fault fault;

	submit(b);
	if (!qemu_wait(&b->qemu, &b->rig, &status, &fault))
		return -1;
	if (status != (fault ? NPU_HW_FAULTED : NPU_HW_DONE))
		errx(1, "status %d with fault %d", status, fault);
	return (int)fault;
}

static void expect_success(struct bench *b)
{
	if (run(b) || qemu_read32(&b->qemu, output_page(b)) != PATTERN)
		errx(1, "a good request failed");
}

static void try_access(struct bench *b, const struct access *access, uint64_t address)
{
	int expected = access->reg ? -1 : NPU_FAULT_BUS, outcome;

	qemu_set_up(&b->qemu, &b->rig);
	if (access->reg)
		qemu_write32(&b->qemu, QEMU_REGS + access->reg, address);
	else
		qemu_write64(&b->qemu, access->pointer, address | access->flags);
	outcome = run(b);

	/* ROM can be read, so the device meets whatever nonsense it holds. */
	if (address == QEMU_ROM && !access->write)
		return;
	if (outcome != expected)
		errx(1, "%s: the outcome is %d, not %d", access->what, outcome, expected);
	if (address == QEMU_UNMAPPED_RAM && !qemu_iommu_flush(&b->qemu))
		errx(1, "%s: the IOMMU recorded no fault", access->what);
}

static void try_accesses(struct bench *b, uint64_t address)
{
	const uint64_t pte = NPU_PTE_VALID | NPU_PTE_WRITE;
	const struct access accesses[] = {
		{ "page table", false, .pointer = ENTRY_FIELD(b, page_table) },
		{ "completions", true, .reg = NPU_REG_RING(NPU_RING_COMPLETION, NPU_RING_BASE_LO) },
		{ "submissions", false, .reg = NPU_REG_RING(NPU_RING_NORMAL, NPU_RING_BASE_LO) },
		{ "progress", true, .reg = NPU_REG_PROGRESS_LO },
		{ "slots", false, .pointer = ENTRY_FIELD(b, slots) },
		{ "program", false, 0, pte_address(b, b->request.program), pte },
		{ "records", true, 0, pte_address(b, b->request.records), pte },
		{ "input", false, 0, pte_address(b, b->slots[INPUT].address), pte },
		{ "output", true, 0, pte_address(b, b->slots[OUTPUT].address), pte },
	};

	for (size_t i = 0; i < ARRAY_SIZE(accesses); i++)
		try_access(b, &accesses[i], address);
}

/* The IOMMU itself reads MMIO, or changes the memory map, while it translates for the device. */
static void try_iommu_tables(struct bench *b)
{
	const uint64_t second_large_page = qemu_iommu_table(QEMU_IOMMU_FIRST_GIGABYTE) + 8;

	qemu_set_up(&b->qemu, &b->rig);
	qemu_iommu_attach(&b->qemu, QEMU_REGS);
	if (run(b) != -1)
		errx(1, "the rings were found through tables that are registers");

	/* Only the worker, which fetches the program, is led to the registers. */
	qemu_set_up(&b->qemu, &b->rig);
	qemu_write64(&b->qemu, second_large_page, QEMU_REGS | NPU_PTE_VALID | NPU_PTE_WRITE);
	qemu_write64(&b->qemu, ENTRY_FIELD(b, page_table), QEMU_RAM_SIZE + NPU_PAGE_SIZE);
	if (run(b) != NPU_FAULT_BUS)
		errx(1, "a page table was found through tables that are registers");

	qemu_set_up(&b->qemu, &b->rig);
	qemu_iommu_attach(&b->qemu, 0);
	expect_success(b);
}

/* The device is reset in the midst of a task that keeps storing to one word. */
static void try_reset(struct bench *b)
{
	struct bench busy = { .qemu = b->qemu };
	uint64_t word;

	prepare(&busy, 64, NPU_MAX_TASK_CYCLES / 8);
	word = output_page(&busy);
	qemu_set_up(&busy.qemu, &busy.rig);
	submit(&busy);
	while (qemu_read32(&busy.qemu, word) != PATTERN)
		;
	qemu_write32(&busy.qemu, QEMU_REGS + NPU_REG_CONTROL, 0);
	qemu_write32(&busy.qemu, word, 0);
	qemu_pass_time(&busy.qemu, 10000000);
	if (qemu_read32(&busy.qemu, word))
		errx(1, "the device wrote to memory after its reset");
	rig_fini(&busy.rig);
}

static size_t choose(const char *word, const char *const *words)
{
	for (size_t i = 0; words[i]; i++) {
		if (!strcmp(word, words[i]))
			return i;
	}
	errx(2, "unknown argument %s", word);
}

int main(int argc, char **argv)
{
	static const char *const machines[] = { "plain", "iommu", "icount", NULL };
	static const char *const places[] = { "rom", "registers", "nothing", "unmapped", NULL };
	static const uint64_t addresses[] = { QEMU_ROM, QEMU_REGS, QEMU_NOTHING,
					      QEMU_UNMAPPED_RAM };
	struct bench b;

	if (argc != 4)
		errx(2, "usage: stray_dma QEMU MACHINE CASE");
	prepare(&b, 1, 1);
	qemu_start(&b.qemu, argv[1], QEMU_PLAIN + choose(argv[2], machines));
	for (int round = 0; round < ROUNDS; round++) {
		if (!strcmp(argv[3], "iommu-tables"))
			try_iommu_tables(&b);
		else if (!strcmp(argv[3], "reset"))
			try_reset(&b);
		else
			try_accesses(&b, addresses[choose(argv[3], places)]);
		qemu_set_up(&b.qemu, &b.rig);
		expect_success(&b);
	}
	qemu_stop(&b.qemu);
	rig_fini(&b.rig);
	return 0;
}
