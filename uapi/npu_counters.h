/* SPDX-License-Identifier: MIT */
/*
 * What the device reports: counters, task records, faults and its target.
 *
 * perf events, tracepoint fields, JSON keys and CSV columns all take their
 * names from the lists here. A counter's number is its perf event number and
 * its place in &struct npu_counters, and is never changed.
 */
#ifndef NPU_COUNTERS_H
#define NPU_COUNTERS_H

#include <linux/types.h>

/*
 * Each entry is X(name, NAME, unit, description). The compute and memory
 * counters come from tasks, so they depend on the program and target alone.
 */
#define NPU_TASK_COUNTERS(X)									\
	X(busy_cycles, BUSY_CYCLES, "cycles", "Modelled cycles spent running requests")		\
	X(tasks, TASKS, "tasks", "Tasks finished")						\
	X(macs, MACS, "MACs", "Multiply-accumulates of the model")				\
	X(mac_cycles, MAC_CYCLES, "cycles", "Cycles the MAC array ran")				\
	X(vector_cycles, VECTOR_CYCLES, "cycles", "Cycles the vector engine ran")		\
	X(stall_cycles, STALL_CYCLES, "cycles", "Cycles compute waited for DMA")		\
	X(dram_read_bytes, DRAM_READ_BYTES, "bytes", "Bytes read from DRAM")			\
	X(dram_write_bytes, DRAM_WRITE_BYTES, "bytes", "Bytes written to DRAM")			\
	X(sram_read_bytes, SRAM_READ_BYTES, "bytes", "Bytes read from SRAM")			\
	X(sram_write_bytes, SRAM_WRITE_BYTES, "bytes", "Bytes written to SRAM")			\
	X(dma_cycles, DMA_CYCLES, "cycles", "Cycles the DMA engine ran")

#define NPU_SCHED_COUNTERS(X)									\
	X(requests, REQUESTS, "requests", "Requests retired")					\
	X(busy_ns, BUSY_NS, "ns", "Observed time requests held the device")			\
	X(queue_ns, QUEUE_NS, "ns", "Time from submission to first start")			\
	X(preemptions, PREEMPTIONS, "preemptions", "Times a running request was set aside")	\
	X(preempt_cycles, PREEMPT_CYCLES, "cycles", "Cycles to drain, save, restore and refill") \
	X(errors, ERRORS, "requests", "Requests that did not succeed")				\
	X(throttled_ns, THROTTLED_NS, "ns", "Time that a cgroup's cap held requests back")

#define NPU_COUNTERS(X) NPU_TASK_COUNTERS(X) NPU_SCHED_COUNTERS(X)

/* A new counter takes the next number, whichever list it joins. */
enum npu_counter {
	NPU_COUNTER_BUSY_CYCLES = 0,
	NPU_COUNTER_TASKS = 1,
	NPU_COUNTER_MACS = 2,
	NPU_COUNTER_MAC_CYCLES = 3,
	NPU_COUNTER_VECTOR_CYCLES = 4,
	NPU_COUNTER_STALL_CYCLES = 5,
	NPU_COUNTER_DRAM_READ_BYTES = 6,
	NPU_COUNTER_DRAM_WRITE_BYTES = 7,
	NPU_COUNTER_SRAM_READ_BYTES = 8,
	NPU_COUNTER_SRAM_WRITE_BYTES = 9,
	NPU_COUNTER_DMA_CYCLES = 10,
	NPU_COUNTER_REQUESTS = 11,
	NPU_COUNTER_BUSY_NS = 12,
	NPU_COUNTER_QUEUE_NS = 13,
	NPU_COUNTER_PREEMPTIONS = 14,
	NPU_COUNTER_PREEMPT_CYCLES = 15,
	NPU_COUNTER_ERRORS = 16,
	NPU_COUNTER_THROTTLED_NS = 17,
	NPU_NR_COUNTERS
};

#define NPU_COUNTER_BIT(counter) (1ULL << (counter))
#define NPU_COUNTER_MASK_TERM(name, NAME, unit, description) \
	| NPU_COUNTER_BIT(NPU_COUNTER_##NAME)

#define NPU_TASK_COUNTER_MASK (0 NPU_TASK_COUNTERS(NPU_COUNTER_MASK_TERM))
#define NPU_ALL_COUNTER_MASK (0 NPU_COUNTERS(NPU_COUNTER_MASK_TERM))

/*
 * The compute and memory counters of version 1.0 are below this number. Later
 * ones are not: test NPU_TASK_COUNTER_MASK.
 */
#define NPU_NR_TASK_COUNTERS NPU_COUNTER_REQUESTS

/*
 * Which counters a record or a device has, from its counter_mask field. One that
 * it lacks is absent, which is not the same as zero. Records of version 1.0 have
 * no such field, and all the counters of that version.
 */
static inline __u64 npu_counter_mask(__u64 counter_mask)
{
	return counter_mask ? counter_mask : NPU_COUNTER_BIT(NPU_COUNTER_ERRORS + 1) - 1;
}

/* Structures leave room for this many counters; unused ones read as 0. */
#define NPU_MAX_COUNTERS 24

/**
 * struct npu_counters - A value for every counter.
 * @v: Indexed by &enum npu_counter.
 */
struct npu_counters {
	__u64 v[NPU_MAX_COUNTERS];
};

enum npu_engine {
	NPU_ENGINE_DMA,
	NPU_ENGINE_MAC,
	NPU_ENGINE_VECTOR,
	NPU_NR_ENGINES
};

/**
 * struct npu_task_record - What the device reports for one finished task.
 * @start: First cycle, on the request's own clock, as if never preempted.
 * @macs: Multiply-accumulates, padding taps in and idle array lanes out.
 * @index: Place in the program.
 * @cycles: Duration; the task ends at @start + @cycles.
 * @busy_cycles: The cycles of the request that belong to this task.
 * @stall_cycles: Those of @busy_cycles in which only the DMA engine ran.
 * @dram_read_bytes: Bytes read from DRAM.
 * @dram_write_bytes: Bytes written to DRAM.
 * @sram_read_bytes: Bytes read from SRAM.
 * @sram_write_bytes: Bytes written to SRAM.
 * @engine: &enum npu_engine.
 * @opcode: The task's opcode.
 * @width: On the array, the product's N. For DMA, 1 + the slot. Else 0, as it
 *	always is from a device of version 1.0.
 * @depth: On the array, the product's K; else 0.
 *
 * Records are little-endian and stand in execution order: the order in which
 * the tasks finished.
 */
struct npu_task_record {
	__u64 start;
	__u64 macs;
	__u32 index;
	__u32 cycles;
	__u32 busy_cycles;
	__u32 stall_cycles;
	__u32 dram_read_bytes;
	__u32 dram_write_bytes;
	__u32 sram_read_bytes;
	__u32 sram_write_bytes;
	__u8 engine;
	__u8 opcode;
	__u16 width;
	__u32 depth;
};

/* Add a task's cost to @v, which is indexed by &enum npu_counter. */
static inline void npu_task_record_add(const struct npu_task_record *task, __u64 *v)
{
	v[NPU_COUNTER_BUSY_CYCLES] += task->busy_cycles;
	v[NPU_COUNTER_TASKS] += 1;
	v[NPU_COUNTER_MACS] += task->macs;
	v[NPU_COUNTER_MAC_CYCLES] += task->engine == NPU_ENGINE_MAC ? task->cycles : 0;
	v[NPU_COUNTER_VECTOR_CYCLES] += task->engine == NPU_ENGINE_VECTOR ? task->cycles : 0;
	v[NPU_COUNTER_STALL_CYCLES] += task->stall_cycles;
	v[NPU_COUNTER_DRAM_READ_BYTES] += task->dram_read_bytes;
	v[NPU_COUNTER_DRAM_WRITE_BYTES] += task->dram_write_bytes;
	v[NPU_COUNTER_SRAM_READ_BYTES] += task->sram_read_bytes;
	v[NPU_COUNTER_SRAM_WRITE_BYTES] += task->sram_write_bytes;
	v[NPU_COUNTER_DMA_CYCLES] += task->engine == NPU_ENGINE_DMA ? task->cycles : 0;
}

/* Why the device failed a request. Each entry is X(name, NAME, description). */
#define NPU_FAULTS(X)									\
	X(none, NONE, "no fault")							\
	X(request, REQUEST, "the request descriptor is invalid")			\
	X(opcode, OPCODE, "the task has an unknown opcode")				\
	X(operand, OPERAND, "the task has an invalid field")				\
	X(dependency, DEPENDENCY, "the task waits for a task that is not before it")	\
	X(too_long, TOO_LONG, "the task is above the cycle limit")			\
	X(sram, SRAM, "the task reaches outside the program's SRAM")			\
	X(slot, SLOT, "the task reaches outside its buffer")				\
	X(read_only, READ_ONLY, "the task writes to a read-only buffer")		\
	X(page, PAGE, "an address is not in the page table")				\
	X(bus, BUS, "a DMA transfer failed")						\
	X(context, CONTEXT, "the saved state is invalid")

#define NPU_FAULT_ENUMERATOR(name, NAME, description) NPU_FAULT_##NAME,

enum npu_fault {
	NPU_FAULTS(NPU_FAULT_ENUMERATOR)
	NPU_NR_FAULTS
};

#define NPU_NO_TASK 0xffffffffU
#define NPU_NO_SLOT 0xffffffffU

/**
 * struct npu_target - The properties of a device that a program is built for.
 * @mac_rows: Rows of the MAC array.
 * @mac_cols: Columns of the MAC array.
 * @clock_mhz: Clock frequency.
 * @sram_kib: SRAM size.
 * @dram_bytes_per_cycle: DRAM bandwidth.
 * @reserved: Zero.
 */
struct npu_target {
	__u32 mac_rows;
	__u32 mac_cols;
	__u32 clock_mhz;
	__u32 sram_kib;
	__u32 dram_bytes_per_cycle;
	__u32 reserved[3];
};

/* Each entry is X(field, property name, default, minimum, maximum). */
#define NPU_TARGET_PROPERTIES(X)					\
	X(mac_rows, "mac-rows", 32, 1, 256)				\
	X(mac_cols, "mac-cols", 32, 1, 256)				\
	X(clock_mhz, "clock-mhz", 1000, 1, 10000)			\
	X(sram_kib, "sram-kib", 1024, 16, 65536)			\
	X(dram_bytes_per_cycle, "dram-bytes-per-cycle", 16, 1, 1024)

#endif /* NPU_COUNTERS_H */
