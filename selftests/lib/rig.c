// SPDX-License-Identifier: GPL-2.0-only
#include <stdlib.h>
#include <string.h>

#include "rig.h"

/* Just below a boundary of all three levels of the page table. */
#define FIRST_ADDRESS ((1ULL << 30) - 2ULL * NPU_PAGE_SIZE)

#define DEFAULT_PROPERTY(field, name, initial, min, max) .field = (initial),

static bool dma(void *opaque, uint64_t address, void *data, size_t size, bool write)
{
	struct rig *rig = opaque;

	if (address > rig->ram_size || size > rig->ram_size - address)
		return false;
	memcpy(write ? rig->ram + address : data, write ? data : rig->ram + address, size);
	return true;
}

static void interrupt(void *opaque)
{
	((struct rig *)opaque)->interrupts++;
}

static void guest_error(void *opaque, const char *what, uint32_t value)
{
	((struct rig *)opaque)->guest_errors++;
}

static size_t pages(size_t size)
{
	return (size + NPU_PAGE_SIZE - 1) / NPU_PAGE_SIZE;
}

static uint64_t allocate(struct rig *rig, size_t size)
{
	uint64_t address = rig->ram_used;

	rig->ram_used += pages(size) * NPU_PAGE_SIZE;
	if (rig->ram_used > rig->ram_size)
		abort();
	return address;
}

void rig_init(struct rig *rig, const struct npu_target *target, size_t ram_size)
{
	struct npu_core_config config = { .target = { NPU_TARGET_PROPERTIES(DEFAULT_PROPERTY) } };

	*rig = (struct rig){
		.host = { rig, dma, interrupt, guest_error, NULL, NULL },
		.ram = calloc(1, ram_size),
		.ram_size = ram_size,
		.next_address = FIRST_ADDRESS,
	};
	if (target)
		config.target = *target;
	rig->core = npu_core_create(&config, &rig->host);
	if (!rig->ram || !rig->core)
		abort();

	for (int n = 0; n < NPU_NR_RINGS; n++)
		rig->rings[n] = allocate(rig, NPU_PAGE_SIZE);
	rig->progress = allocate(rig, NPU_PAGE_SIZE);
	rig->page_table = allocate(rig, NPU_PAGE_SIZE);
	rig_enable(rig);
}

void rig_fini(struct rig *rig)
{
	npu_core_destroy(rig->core);
	free(rig->ram);
}

void rig_enable(struct rig *rig)
{
	rig_write(rig, NPU_REG_CONTROL, 0);
	for (int n = 0; n < NPU_NR_RINGS; n++) {
		memset(rig->ram + rig->rings[n], 0, NPU_PAGE_SIZE);
		rig_write(rig, NPU_REG_RING(n, NPU_RING_BASE_LO), rig->rings[n]);
		rig_write(rig, NPU_REG_RING(n, NPU_RING_SIZE), RIG_RING_ENTRIES);
	}
	rig->collected = 0;
	rig_write(rig, NPU_REG_PROGRESS_LO, rig->progress);
	rig_write(rig, NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
}

uint32_t rig_read(struct rig *rig, uint32_t reg)
{
	return npu_core_read(rig->core, reg, rig->now_ns);
}

void rig_write(struct rig *rig, uint32_t reg, uint32_t value)
{
	npu_core_write(rig->core, reg, value);
}

uint64_t *rig_pte(struct rig *rig, uint64_t address)
{
	uint64_t table = rig->page_table;

	for (int level = NPU_PT_LEVELS - 1;; level--) {
		uint64_t index = (address >> (NPU_PAGE_SHIFT + level * NPU_PT_BITS)) %
				 NPU_PT_ENTRIES;
		uint64_t *pte = (uint64_t *)(rig->ram + table) + index;

		if (!level)
			return pte;
		if (!*pte)
			*pte = allocate(rig, NPU_PAGE_SIZE) | NPU_PTE_VALID;
		table = *pte & NPU_PTE_ADDRESS;
	}
}

uint64_t rig_map(struct rig *rig, const void *data, size_t size)
{
	uint64_t address = rig->next_address, first = allocate(rig, size);

	for (size_t page = 0; page < pages(size); page++) {
		uint64_t bus = first + (pages(size) - 1 - page) * NPU_PAGE_SIZE;
		size_t offset = page * NPU_PAGE_SIZE, left = size - offset;

		*rig_pte(rig, address + offset) = bus | NPU_PTE_VALID | NPU_PTE_WRITE;
		if (data)
			memcpy(rig->ram + bus, (const uint8_t *)data + offset,
			       left < NPU_PAGE_SIZE ? left : NPU_PAGE_SIZE);
	}
	rig->next_address += (pages(size) + 1) * NPU_PAGE_SIZE;
	return address;
}

void rig_fetch(struct rig *rig, uint64_t address, void *data, size_t size)
{
	uint8_t *bytes = data;

	for (size_t i = 0; i < size; i++, address++)
		bytes[i] = rig->ram[(*rig_pte(rig, address) & NPU_PTE_ADDRESS) +
				    address % NPU_PAGE_SIZE];
}

struct npu_hw_request rig_request(struct rig *rig, const struct npu_task *tasks, uint32_t nr_tasks,
				  uint32_t sram_bytes, const struct npu_hw_slot *slots,
				  uint32_t nr_slots)
{
	struct npu_hw_request request = {
		.flags = NPU_HW_REQUEST_RECORDS,
		.page_table = rig->page_table,
		.nr_tasks = nr_tasks,
		.nr_slots = nr_slots,
		.sram_bytes = sram_bytes,
	};

	request.program = rig_map(rig, tasks, nr_tasks * sizeof(*tasks));
	request.records = rig_map(rig, NULL, nr_tasks * sizeof(struct npu_task_record));
	request.context = rig_map(rig, NULL, NPU_HW_CONTEXT_SIZE + sram_bytes);
	request.slots = allocate(rig, nr_slots * sizeof(*slots));
	if (nr_slots)
		memcpy(rig->ram + request.slots, slots, nr_slots * sizeof(*slots));
	return request;
}

void rig_submit(struct rig *rig, unsigned int ring, const struct npu_hw_request *request)
{
	struct npu_hw_request *entries = (struct npu_hw_request *)(rig->ram + rig->rings[ring]);
	uint32_t tail = rig_read(rig, NPU_REG_RING(ring, NPU_RING_TAIL));

	entries[tail % RIG_RING_ENTRIES] = *request;
	rig_write(rig, NPU_REG_RING(ring, NPU_RING_TAIL), tail + 1);
}

void rig_resume(struct rig *rig, unsigned int ring, const struct npu_hw_request *request)
{
	struct npu_hw_request resumed = *request;

	resumed.flags |= NPU_HW_REQUEST_RESUME;
	rig_write(rig, NPU_REG_RING(ring, NPU_RING_COMMAND), NPU_RING_FLUSH | NPU_RING_RESTART);
	rig_submit(rig, ring, &resumed);
}

/* One turn of the device; false once it has nothing to do by @until_ns. */
static bool turn(struct rig *rig, uint64_t until_ns)
{
	uint64_t wake_ns = 0;

	switch (npu_core_poll(rig->core, rig->now_ns, &wake_ns)) {
	case NPU_CORE_WORK:
		npu_core_work(rig->core);
		return true;
	case NPU_CORE_SLEEP:
		rig->now_ns = wake_ns < until_ns ? wake_ns : until_ns;
		return wake_ns <= until_ns;
	default:
		return false;
	}
}

void rig_run(struct rig *rig, uint64_t until_ns)
{
	while (turn(rig, until_ns))
		;
}

bool rig_collect(struct rig *rig, struct npu_hw_completion *completion)
{
	const struct npu_hw_completion *entries =
		(struct npu_hw_completion *)(rig->ram + rig->rings[NPU_RING_COMPLETION]);

	*completion = entries[rig->collected % RIG_RING_ENTRIES];
	if (completion->sequence != rig->collected + 1)
		return false;
	rig_write(rig, NPU_REG_RING(NPU_RING_COMPLETION, NPU_RING_HEAD), ++rig->collected);
	return true;
}

bool rig_wait(struct rig *rig, struct npu_hw_completion *completion)
{
	bool busy = true;

	while (!rig_collect(rig, completion)) {
		if (!busy)
			return false;
		busy = turn(rig, UINT64_MAX);
	}
	return true;
}
