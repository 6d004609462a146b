// SPDX-License-Identifier: GPL-2.0-only
/*
 * The device core through its registers, rings and page tables.
 *
 * Cycle counts are worked out by hand for the default target, on which moving
 * 6400 bytes takes 16 + 6400 / 16 = 416 cycles by DMA and 8 + 6400 / 32 = 208
 * on the vector engine, and a cycle is a nanosecond.
 */
#include "kselftest_harness.h"
#include "rig.h"

#define BYTES  6400
#define INPUT  NPU_SLOT_FIRST_IO
#define OUTPUT (INPUT + 1)

FIXTURE(core)
{
	struct rig rig;
	uint8_t input[BYTES];
	struct npu_hw_slot slots[OUTPUT + 1];
	/* Load the input, copy it in SRAM, store the copy: 416 + 208 + 416 cycles. */
	struct npu_task tasks[3];
	struct npu_hw_completion done;
};

FIXTURE_SETUP(core)
{
	rig_init(&self->rig, NULL, 1 << 20);
	for (int i = 0; i < BYTES; i++)
		self->input[i] = 1 + i % 251;
	self->slots[INPUT] = (struct npu_hw_slot){ rig_map(&self->rig, self->input, BYTES), BYTES,
						   0 };
	self->slots[OUTPUT] = (struct npu_hw_slot){ rig_map(&self->rig, NULL, BYTES), BYTES,
						    NPU_HW_SLOT_WRITE };

	npu_task_init_dma(&self->tasks[0], NPU_OPCODE_LOAD, INPUT, 0, 0, BYTES);
	npu_task_init_copy(&self->tasks[1], BYTES, 0, BYTES);
	npu_task_init_dma(&self->tasks[2], NPU_OPCODE_STORE, OUTPUT, 0, BYTES, BYTES);
	self->tasks[1].after[0] = 1;
	self->tasks[2].after[0] = 2;
}

FIXTURE_TEARDOWN(core)
{
	rig_fini(&self->rig);
}

static struct npu_hw_request describe(FIXTURE_DATA(core) * self, uint32_t tag)
{
	struct npu_hw_request request = rig_request(&self->rig, self->tasks, 3, 2 * BYTES,
						    self->slots, OUTPUT + 1);

	request.tag = tag;
	return request;
}

static struct npu_hw_request submit(FIXTURE_DATA(core) * self, unsigned int ring, uint32_t tag)
{
	struct npu_hw_request request = describe(self, tag);

	rig_submit(&self->rig, ring, &request);
	return request;
}

static bool output_is(FIXTURE_DATA(core) * self, const uint8_t *expected)
{
	uint8_t output[BYTES];

	rig_fetch(&self->rig, self->slots[OUTPUT].address, output, BYTES);
	return !memcmp(output, expected, BYTES);
}

static const uint8_t zeroes[BYTES];

#define EXPECT_COMPLETION(expected_tag, expected_status)        \
	do {                                                    \
		ASSERT_TRUE(rig_wait(&self->rig, &self->done)); \
		EXPECT_EQ(expected_tag, self->done.tag);        \
		EXPECT_EQ(expected_status, self->done.status);  \
	} while (0)

#define EXPECT_FAULT(code, task, slot, address)                \
	do {                                                   \
		EXPECT_COMPLETION(1, NPU_HW_FAULTED);          \
		EXPECT_EQ(NPU_FAULT_##code, self->done.fault); \
		EXPECT_EQ(task, self->done.fault_task);        \
		EXPECT_EQ(slot, self->done.fault_slot);        \
		EXPECT_EQ(address, self->done.fault_address);  \
	} while (0)

#define COUNTER(NAME) (self->done.counters[NPU_COUNTER_##NAME])

TEST_F(core, registers_give_the_target_and_the_time)
{
	self->rig.now_ns = 0x1234567890;
	EXPECT_EQ(32, rig_read(&self->rig, NPU_REG_MAC_ROWS));
	EXPECT_EQ(32, rig_read(&self->rig, NPU_REG_MAC_COLS));
	EXPECT_EQ(1000, rig_read(&self->rig, NPU_REG_CLOCK_MHZ));
	EXPECT_EQ(1024, rig_read(&self->rig, NPU_REG_SRAM_KIB));
	EXPECT_EQ(16, rig_read(&self->rig, NPU_REG_DRAM_BYTES_PER_CYCLE));
	EXPECT_EQ(0x34567890, rig_read(&self->rig, NPU_REG_TIME_LO));
	self->rig.now_ns *= 2;
	EXPECT_EQ(0x12, rig_read(&self->rig, NPU_REG_TIME_HI));
	EXPECT_EQ(0, self->rig.guest_errors);
}

TEST_F(core, a_request_moves_bytes_and_counts_them)
{
	submit(self, NPU_RING_NORMAL, 7);
	EXPECT_COMPLETION(7, NPU_HW_DONE);
	EXPECT_TRUE(output_is(self, self->input));
	EXPECT_EQ(1, self->rig.interrupts);
	EXPECT_EQ(3, COUNTER(TASKS));
	EXPECT_EQ(1040, COUNTER(BUSY_CYCLES));
	EXPECT_EQ(832, COUNTER(DMA_CYCLES));
	EXPECT_EQ(832, COUNTER(STALL_CYCLES));
	EXPECT_EQ(208, COUNTER(VECTOR_CYCLES));
	EXPECT_EQ(BYTES, COUNTER(DRAM_READ_BYTES));
	EXPECT_EQ(BYTES, COUNTER(DRAM_WRITE_BYTES));
	EXPECT_EQ(2 * BYTES, COUNTER(SRAM_READ_BYTES));
	EXPECT_EQ(2 * BYTES, COUNTER(SRAM_WRITE_BYTES));
}

TEST_F(core, a_request_completes_at_its_modelled_time)
{
	submit(self, NPU_RING_LOW, 1);
	rig_run(&self->rig, 1039);
	EXPECT_FALSE(rig_collect(&self->rig, &self->done));
	rig_run(&self->rig, 1040);
	ASSERT_TRUE(rig_collect(&self->rig, &self->done));
	EXPECT_EQ(1040, self->done.end_ns - self->done.start_ns);
}

TEST_F(core, a_slow_host_changes_the_time_but_not_the_cycles)
{
	const struct npu_hw_progress *progress = (void *)(self->rig.ram + self->rig.progress);
	uint64_t wake_ns;

	submit(self, NPU_RING_LOW, 9);
	while (npu_core_poll(self->rig.core, self->rig.now_ns, &wake_ns) == NPU_CORE_WORK) {
		npu_core_work(self->rig.core);
		self->rig.now_ns += 1000000;
	}
	EXPECT_COMPLETION(9, NPU_HW_DONE);
	EXPECT_EQ(4000000, self->done.end_ns);
	EXPECT_EQ(1040, COUNTER(BUSY_CYCLES));

	/* The last report came while the store was in flight. */
	EXPECT_EQ(9, progress->tag);
	EXPECT_EQ(0, progress->sequence % 2);
	EXPECT_EQ(624, progress->counters[NPU_COUNTER_BUSY_CYCLES]);
}

TEST_F(core, an_overlapped_cycle_belongs_to_compute)
{
	struct npu_task_record records[3];
	struct npu_hw_request request;

	/* The fill runs beside the first half of the load. */
	npu_task_init_fill(&self->tasks[1], BYTES, 0, BYTES);
	request = submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	EXPECT_EQ(832, COUNTER(BUSY_CYCLES));
	EXPECT_EQ(624, COUNTER(STALL_CYCLES));

	rig_fetch(&self->rig, request.records, records, sizeof(records));
	EXPECT_EQ(1, records[0].index);
	EXPECT_EQ(NPU_ENGINE_VECTOR, records[0].engine);
	EXPECT_EQ(0, records[0].start);
	EXPECT_EQ(208, records[0].busy_cycles);
	EXPECT_EQ(0, records[1].index);
	EXPECT_EQ(416, records[1].cycles);
	EXPECT_EQ(208, records[1].busy_cycles);
	EXPECT_EQ(208, records[1].stall_cycles);
	EXPECT_EQ(416, records[2].start);
}

TEST_F(core, strided_flipping_dma_gathers_and_scatters)
{
	uint8_t expected[BYTES] = {};

	/* Two bytes from each of 3 x 4 places, packed, then spread out every 500 bytes. */
	npu_task_init_dma(&self->tasks[0], NPU_OPCODE_LOAD, INPUT, 5, 0, 2);
	self->tasks[0].dma = (struct npu_dma){ INPUT,		5,	    0, 2, { 3, 1, 4 },
					       { 2000, 0, 10 }, { 8, 0, 2 } };
	self->tasks[2].dma = (struct npu_dma){ OUTPUT,	      1,	  BYTES, 2, { 1, 12, 1 },
					       { 0, 500, 0 }, { 0, 2, 0 } };
	self->tasks[2].flags = NPU_TASK_FLIP;
	for (int run = 0; run < 12; run++) {
		for (int i = 0; i < 2; i++)
			expected[1 + run * 500 + i] =
				self->input[5 + run / 4 * 2000 + run % 4 * 10 + i] ^ 0x80;
	}
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	EXPECT_TRUE(output_is(self, expected));
	EXPECT_EQ(24, COUNTER(DRAM_READ_BYTES));
}

/* Load the first two input bytes as an index, and gather the 10 bytes of that row. */
static void gather_by_input(FIXTURE_DATA(core) * self, uint32_t limit)
{
	npu_task_init_dma(&self->tasks[0], NPU_OPCODE_LOAD, INPUT, 0, 0, 2);
	npu_task_init_dma(&self->tasks[1], NPU_OPCODE_GATHER, INPUT, 7, 100, 10);
	self->tasks[1].dma.dram_stride[2] = 10;
	self->tasks[1].gather.index_bytes = 2;
	self->tasks[1].gather.limit = limit;
	npu_task_init_dma(&self->tasks[2], NPU_OPCODE_STORE, OUTPUT, 0, 100, 10);
	memcpy(self->input, "\x2c\x01", 2);
	self->slots[INPUT].address = rig_map(&self->rig, self->input, BYTES);
	submit(self, NPU_RING_NORMAL, 1);
}

TEST_F(core, gather_reads_only_the_row_that_is_named)
{
	uint8_t expected[BYTES] = {};

	memcpy(expected, self->input + 3007, 10);
	gather_by_input(self, 301);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	EXPECT_TRUE(output_is(self, expected));
	EXPECT_EQ(12, COUNTER(DRAM_READ_BYTES));
}

TEST_F(core, gather_faults_on_an_index_at_its_limit)
{
	gather_by_input(self, 300);
	EXPECT_FAULT(SLOT, 1, INPUT, 3007);
}

TEST_F(core, gather_faults_on_a_limit_past_its_slot)
{
	gather_by_input(self, BYTES / 10);
	EXPECT_FAULT(SLOT, 1, INPUT, BYTES);
}

TEST_F(core, sram_starts_zeroed)
{
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	npu_task_init_fill(&self->tasks[0], 0, 0, 1);
	submit(self, NPU_RING_NORMAL, 2);
	EXPECT_COMPLETION(2, NPU_HW_DONE);
	EXPECT_TRUE(output_is(self, zeroes));
}

TEST_F(core, a_store_past_its_slot_writes_nothing)
{
	self->tasks[2].dma.offset = 1;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(SLOT, 2, OUTPUT, BYTES);
	EXPECT_TRUE(output_is(self, zeroes));
	EXPECT_EQ(2, COUNTER(TASKS));
	EXPECT_EQ(624, COUNTER(BUSY_CYCLES));
}

TEST_F(core, an_unbound_slot_faults)
{
	self->tasks[0].dma.slot = 5000;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(SLOT, 0, 5000, 0);
}

TEST_F(core, a_read_only_slot_or_page_refuses_a_store)
{
	self->slots[OUTPUT].flags = 0;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(READ_ONLY, 2, OUTPUT, 0);

	self->slots[OUTPUT].flags = NPU_HW_SLOT_WRITE;
	*rig_pte(&self->rig, self->slots[OUTPUT].address + 4096) &= ~NPU_PTE_WRITE;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(READ_ONLY, 2, OUTPUT, 4096);
}

TEST_F(core, a_page_unmapped_between_requests_faults)
{
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	*rig_pte(&self->rig, self->slots[INPUT].address + 4096) = 0;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(PAGE, 0, INPUT, 4096);
}

TEST_F(core, a_page_that_is_not_ram_faults)
{
	*rig_pte(&self->rig, self->slots[INPUT].address) = 0xfee00000 | NPU_PTE_VALID;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(BUS, 0, INPUT, 0);
}

TEST_F(core, bad_tasks_fault)
{
	self->tasks[2].dma.sram++;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(SRAM, 2, NPU_NO_SLOT, 2 * BYTES);

	self->tasks[2].dma.count[0] = 100000;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(TOO_LONG, 2, NPU_NO_SLOT, 0);

	self->tasks[1].after[2] = 2;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(DEPENDENCY, 1, NPU_NO_SLOT, 0);

	self->tasks[0].dma.bytes = 0;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(OPERAND, 0, NPU_NO_SLOT, 0);

	self->tasks[0].opcode = NPU_NR_OPCODES;
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(OPCODE, 0, NPU_NO_SLOT, 0);
}

TEST_F(core, bad_descriptors_fault)
{
	struct npu_hw_request bad[4];

	for (int i = 0; i < 4; i++)
		bad[i] = describe(self, 1);
	bad[0].sram_bytes = 1024 * 1024 + 1;
	bad[1].nr_slots = NPU_MAX_SLOTS + 1;
	bad[2].flags |= 0x100;
	bad[3].reserved = 1;
	for (int i = 0; i < 4; i++) {
		rig_submit(&self->rig, NPU_RING_NORMAL, &bad[i]);
		EXPECT_FAULT(REQUEST, NPU_NO_TASK, NPU_NO_SLOT, 0);
	}
}

TEST_F(core, the_highest_ring_goes_first)
{
	for (int ring = NPU_RING_LOW; ring <= NPU_RING_HIGH; ring++)
		submit(self, ring, ring);
	for (int ring = NPU_RING_HIGH; ring >= NPU_RING_LOW; ring--)
		EXPECT_COMPLETION(ring, NPU_HW_DONE);
}

TEST_F(core, high_priority_waits_for_the_task_in_flight_and_one_save)
{
	/* The state is 512 + 12800 bytes, which take 16 + 832 cycles each way. */
	struct npu_hw_request low = submit(self, NPU_RING_LOW, 1), high;

	submit(self, NPU_RING_LOW, 2);
	rig_run(&self->rig, 100);
	npu_task_init_fill(&self->tasks[0], 0, 0, BYTES);
	high = submit(self, NPU_RING_HIGH, 3);

	EXPECT_COMPLETION(1, NPU_HW_PREEMPTED);
	EXPECT_EQ(848, self->done.preempt_cycles);
	EXPECT_COMPLETION(high.tag, NPU_HW_DONE);
	EXPECT_EQ(416 + 848, self->done.start_ns);
	EXPECT_TRUE(output_is(self, zeroes));

	/* The request behind the preempted one must not overtake it. */
	EXPECT_FALSE(rig_wait(&self->rig, &self->done));
	EXPECT_EQ(NPU_RING_HALTED,
		  rig_read(&self->rig, NPU_REG_RING(NPU_RING_LOW, NPU_RING_COMMAND)));

	rig_resume(&self->rig, NPU_RING_LOW, &low);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	EXPECT_TRUE(output_is(self, self->input));
	EXPECT_EQ(1040, COUNTER(BUSY_CYCLES));
	EXPECT_EQ(848 + 64, self->done.preempt_cycles);
	EXPECT_EQ(848 + 64 + 624, self->done.end_ns - self->done.start_ns);
	EXPECT_FALSE(rig_wait(&self->rig, &self->done));
}

TEST_F(core, a_spoilt_context_faults)
{
	struct npu_hw_request request = submit(self, NPU_RING_LOW, 1);

	rig_run(&self->rig, 100);
	rig_write(&self->rig, NPU_REG_PREEMPT, 1);
	EXPECT_COMPLETION(1, NPU_HW_PREEMPTED);
	memset(self->rig.ram + (*rig_pte(&self->rig, request.context) & NPU_PTE_ADDRESS), 0xee, 64);
	rig_resume(&self->rig, NPU_RING_LOW, &request);
	EXPECT_FAULT(CONTEXT, NPU_NO_TASK, NPU_NO_SLOT, request.context);
}

TEST_F(core, abort_stops_the_named_request_and_counts_its_finished_tasks)
{
	submit(self, NPU_RING_NORMAL, 1);
	rig_run(&self->rig, 100);
	rig_write(&self->rig, NPU_REG_ABORT, 2);
	rig_run(&self->rig, 500);
	rig_write(&self->rig, NPU_REG_ABORT, 1);
	EXPECT_COMPLETION(1, NPU_HW_ABORTED);
	EXPECT_EQ(2, COUNTER(TASKS));
	EXPECT_EQ(624, self->done.end_ns);
	EXPECT_TRUE(output_is(self, zeroes));
}

TEST_F(core, a_full_completion_ring_holds_requests_back)
{
	for (int tag = 0; tag <= RIG_RING_ENTRIES; tag++) {
		submit(self, NPU_RING_NORMAL, tag);
		rig_run(&self->rig, UINT64_MAX);
	}
	EXPECT_EQ(RIG_RING_ENTRIES, self->rig.interrupts);
	for (int tag = 0; tag <= RIG_RING_ENTRIES; tag++)
		EXPECT_COMPLETION(tag, NPU_HW_DONE);
}

TEST_F(core, a_wild_doorbell_is_fatal_until_a_reset)
{
	rig_write(&self->rig, NPU_REG_RING(NPU_RING_LOW, NPU_RING_TAIL), RIG_RING_ENTRIES + 1);
	EXPECT_EQ(NPU_STATUS_FATAL, rig_read(&self->rig, NPU_REG_STATUS));
	EXPECT_EQ(1, self->rig.interrupts);
	submit(self, NPU_RING_HIGH, 1);
	EXPECT_FALSE(rig_wait(&self->rig, &self->done));

	rig_enable(&self->rig);
	submit(self, NPU_RING_HIGH, 2);
	EXPECT_COMPLETION(2, NPU_HW_DONE);
}

TEST_F(core, enabling_without_rings_is_fatal)
{
	rig_write(&self->rig, NPU_REG_CONTROL, 0);
	rig_write(&self->rig, NPU_REG_CONTROL, NPU_CONTROL_ENABLE);
	EXPECT_EQ(NPU_STATUS_FATAL, rig_read(&self->rig, NPU_REG_STATUS));
}

TEST_F(core, a_hang_ignores_abort_and_ends_with_a_reset)
{
	npu_core_set_hook(self->rig.core, NPU_HOOK_HANG | 1 << NPU_HOOK_ARG_SHIFT);
	rig_enable(&self->rig);
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FALSE(rig_wait(&self->rig, &self->done));
	rig_write(&self->rig, NPU_REG_ABORT, 1);
	EXPECT_FALSE(rig_wait(&self->rig, &self->done));
	EXPECT_EQ(NPU_STATUS_RUNNING, rig_read(&self->rig, NPU_REG_STATUS));

	rig_enable(&self->rig);
	EXPECT_EQ(0, npu_core_hook(self->rig.core));
	submit(self, NPU_RING_NORMAL, 2);
	EXPECT_COMPLETION(2, NPU_HW_DONE);
}

TEST_F(core, the_other_hooks_act_once)
{
	npu_core_set_hook(self->rig.core, NPU_HOOK_LOSE_IRQ);
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	EXPECT_EQ(0, self->rig.interrupts);

	npu_core_set_hook(self->rig.core, NPU_HOOK_DMA_FAULT | 1 << NPU_HOOK_ARG_SHIFT);
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_FAULT(BUS, 2, OUTPUT, 0);

	npu_core_set_hook(self->rig.core,
			  NPU_HOOK_NONSENSE | NPU_NONSENSE_TAG << NPU_HOOK_ARG_SHIFT);
	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(~1U, NPU_HW_DONE);

	submit(self, NPU_RING_NORMAL, 1);
	EXPECT_COMPLETION(1, NPU_HW_DONE);
	EXPECT_EQ(3, self->rig.interrupts);
}

TEST_HARNESS_MAIN
