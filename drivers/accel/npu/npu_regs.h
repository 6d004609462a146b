/* SPDX-License-Identifier: MIT */
/*
 * The programming interface of the device: registers, rings and page tables.
 * The driver and the QEMU model both build from this file.
 *
 * Registers are 32 bits wide. Everything is little-endian. A "bus address" is
 * a DMA address; a "virtual address" goes through the request's page table.
 */
#ifndef NPU_REGS_H
#define NPU_REGS_H

#include <linux/types.h>

#include "npu_counters.h"

#define NPU_PCI_VENDOR_ID		0x1af4
#define NPU_PCI_DEVICE_ID		0x10f0
#define NPU_PCI_CLASS			0x1200

#define NPU_REGS_BAR			0
#define NPU_REGS_SIZE			0x1000
#define NPU_MSIX_BAR			2
#define NPU_MSIX_VECTORS		1	/* completions and fatal errors */

/* Identity, read-only */
#define NPU_REG_VERSION			0x000	/* major << 16 | minor */
#define   NPU_HW_VERSION_MAJOR		1
#define   NPU_HW_VERSION_MINOR		1
#define NPU_REG_ISA_VERSION		0x004
#define NPU_REG_MAC_ROWS		0x010
#define NPU_REG_MAC_COLS		0x014
#define NPU_REG_CLOCK_MHZ		0x018
#define NPU_REG_SRAM_KIB		0x01c
#define NPU_REG_DRAM_BYTES_PER_CYCLE	0x020

/*
 * Writing 0 resets the device: when the write returns, all DMA has stopped,
 * the running request is gone without a completion, and every writable
 * register is 0. Set up the rings and the progress block, then set ENABLE.
 */
#define NPU_REG_CONTROL			0x040
#define   NPU_CONTROL_ENABLE		0x1

/* FATAL: a ring is set up wrongly or out of reach. Only a reset clears it. */
#define NPU_REG_STATUS			0x044
#define   NPU_STATUS_FATAL		0x1
#define   NPU_STATUS_RUNNING		0x2

/* The device's clock in nanoseconds. Reading LO latches HI. */
#define NPU_REG_TIME_LO			0x048
#define NPU_REG_TIME_HI			0x04c

/* Bus address of &struct npu_hw_progress; 0 for none. Fixed while enabled. */
#define NPU_REG_PROGRESS_LO		0x050
#define NPU_REG_PROGRESS_HI		0x054

/*
 * Write a tag to stop that request once its tasks in flight have ended.
 * PREEMPT saves its state and ABORT does not. Ignored unless the request is
 * the running one, which may also finish first.
 */
#define NPU_REG_PREEMPT			0x058
#define NPU_REG_ABORT			0x05c

/*
 * Rings. HEAD and TAIL are free-running 32-bit counts, and entry i is at
 * i % SIZE. BASE and SIZE are fixed while the device is enabled.
 *
 * The device runs one request at a time, from the highest submission ring
 * that has one, and moves HEAD as it starts it. A request in a higher ring
 * preempts the running one. The device keeps nothing of a preempted request:
 * it saves the state to the request's context area, completes it with
 * NPU_HW_PREEMPTED and halts its ring, so that nothing overtakes it. A halted
 * ring holds back the lower ones too. The driver then flushes the ring,
 * refills it in the order that it wants, and restarts it.
 */
#define NPU_RING_LOW			0
#define NPU_RING_NORMAL			1
#define NPU_RING_HIGH			2
#define NPU_NR_SUBMIT_RINGS		3
#define NPU_RING_COMPLETION		3
#define NPU_NR_RINGS			4

#define NPU_RING_STRIDE			0x20
#define NPU_REG_RING(n, reg)		(0x100 + (n) * NPU_RING_STRIDE + (reg))
#define   NPU_RING_BASE_LO		0x00	/* bus address */
#define   NPU_RING_BASE_HI		0x04
#define   NPU_RING_SIZE			0x08	/* entries: a power of two */
#define     NPU_RING_MAX_ENTRIES	4096
#define   NPU_RING_HEAD			0x0c	/* the completion ring's doorbell */
#define   NPU_RING_TAIL			0x10	/* a submission ring's doorbell */
#define   NPU_RING_COMMAND		0x14	/* submission rings; reads as HALTED */
#define     NPU_RING_FLUSH		0x1	/* take back what has not started: TAIL = HEAD */
#define     NPU_RING_RESTART		0x2	/* end a halt */
#define     NPU_RING_HALTED		0x4

/*
 * Page tables: three levels of 512 64-bit entries, each table one page. The
 * device caches translations only until the request completes or is preempted.
 */
#define NPU_PAGE_SHIFT			12
#define NPU_PAGE_SIZE			(1U << NPU_PAGE_SHIFT)
#define NPU_PT_LEVELS			3
#define NPU_PT_BITS			9
#define NPU_PT_ENTRIES			(1U << NPU_PT_BITS)
#define NPU_VA_BITS			(NPU_PAGE_SHIFT + NPU_PT_LEVELS * NPU_PT_BITS)
#define NPU_PTE_VALID			0x1ULL
#define NPU_PTE_WRITE			0x2ULL	/* last level only */
#define NPU_PTE_ADDRESS			0xfffffffffffff000ULL

/**
 * struct npu_hw_slot - The memory behind one of a program's slots.
 * @address: Virtual address.
 * @size: Bytes that tasks may reach.
 * @flags: NPU_HW_SLOT_WRITE if tasks may store to it.
 *
 * Tasks reach nothing but slots, so a program cannot touch itself, its
 * records or its context area although they share its page table.
 */
struct npu_hw_slot {
	__le64 address;
	__le32 size;
	__le32 flags;
};

#define NPU_HW_SLOT_WRITE		0x1

/**
 * struct npu_hw_request - An entry of a submission ring.
 * @tag: Any value; the completion repeats it.
 * @flags: NPU_HW_REQUEST_*.
 * @page_table: Bus address of the top-level table.
 * @program: Virtual address of @nr_tasks &struct npu_task.
 * @slots: Bus address of @nr_slots &struct npu_hw_slot, read at each start.
 * @records: Virtual address of room for @nr_tasks &struct npu_task_record.
 * @context: Virtual address of NPU_HW_CONTEXT_SIZE + @sram_bytes bytes.
 * @nr_tasks: Length of the program; may be 0.
 * @nr_slots: At most NPU_MAX_SLOTS.
 * @sram_bytes: The program may use SRAM below this address. It starts zeroed.
 * @reserved: Zero.
 */
struct npu_hw_request {
	__le32 tag;
	__le32 flags;
	__le64 page_table;
	__le64 program;
	__le64 slots;
	__le64 records;
	__le64 context;
	__le32 nr_tasks;
	__le32 nr_slots;
	__le32 sram_bytes;
	__le32 reserved;
};

#define NPU_HW_REQUEST_RECORDS		0x1	/* write task records */
#define NPU_HW_REQUEST_RESUME		0x2	/* continue from the context area */
#define NPU_HW_REQUEST_DIRECT		0x4	/* records is a bus address */

#define NPU_HW_CONTEXT_SIZE		512

enum npu_hw_status {
	NPU_HW_DONE = 1,
	NPU_HW_FAULTED,
	NPU_HW_PREEMPTED,
	NPU_HW_ABORTED,
};

/**
 * struct npu_hw_completion - An entry of the completion ring.
 * @tag: The request's.
 * @status: &enum npu_hw_status.
 * @fault: &enum npu_fault.
 * @fault_task: Index of the task at fault, or NPU_NO_TASK.
 * @fault_slot: The slot of a stray access, or NPU_NO_SLOT.
 * @fault_address: The offset in @fault_slot, else an SRAM or virtual address.
 * @start_ns: Device time at which this run, since the start or resume, began.
 * @end_ns: Device time at which it ended.
 * @preempt_cycles: What this run spent on restoring, refilling, draining and saving.
 * @counters: Sums over all the request's task records, earlier runs included.
 *	The number of records is the tasks counter.
 * @reserved: Zero.
 * @sequence: Written last: 1 + the TAIL at which the device wrote this entry.
 *
 * The device starts no request while the completion ring is full.
 */
struct npu_hw_completion {
	__le32 tag;
	__le16 status;
	__le16 fault;
	__le32 fault_task;
	__le32 fault_slot;
	__le64 fault_address;
	__le64 start_ns;
	__le64 end_ns;
	__le64 preempt_cycles;
	__le64 counters[NPU_NR_TASK_COUNTERS];
	__le32 reserved[13];
	__le32 sequence;
};

/**
 * struct npu_hw_progress - How far the latest request to start has come.
 * @sequence: Odd while the device writes the block; read it before and after.
 * @tag: The request's.
 * @start_ns: As in its completion to come.
 * @counters: As in its completion to come, so far.
 *
 * Written as a request starts or resumes, and then after a finished task at
 * most every NPU_HW_PROGRESS_NS. It stays as it is after the completion.
 */
struct npu_hw_progress {
	__le32 sequence;
	__le32 tag;
	__le64 start_ns;
	__le64 counters[NPU_NR_TASK_COUNTERS];
};

#define NPU_HW_PROGRESS_NS		100000

/*
 * With test-hooks=on, a vendor capability holds this 32-bit register in PCI
 * configuration space, where a test reaches it behind the driver's back. Write
 * hook | argument << NPU_HOOK_ARG_SHIFT. It applies to the next request that
 * starts, and reads as 0 once it has had its effect.
 */
#define NPU_PCI_HOOK_CAP		0xe0
#define NPU_PCI_HOOK			0xe4
#define NPU_HOOK_ARG_SHIFT		8

enum npu_hook {
	NPU_HOOK_NONE,
	/*
	 * Stop dead before task <argument>, or at the end of a shorter program,
	 * deaf to PREEMPT and ABORT. Holds until a reset or until 0 is written.
	 */
	NPU_HOOK_HANG,
	/* Complete without an interrupt. */
	NPU_HOOK_LOSE_IRQ,
	/* The first DMA task at or after <argument> gets NPU_FAULT_BUS. */
	NPU_HOOK_DMA_FAULT,
	/* Spoil the part of the result that <argument> names. */
	NPU_HOOK_NONSENSE,
};

enum npu_hook_nonsense {
	NPU_NONSENSE_TAG,
	NPU_NONSENSE_STATUS,
	NPU_NONSENSE_COUNTERS,
	NPU_NONSENSE_TIMES,
	NPU_NONSENSE_RECORDS,
};

#endif /* NPU_REGS_H */
