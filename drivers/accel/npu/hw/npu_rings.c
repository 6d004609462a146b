// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Rings
 *
 * This file alone drives the hardware. It copies whatever the device wrote
 * before it looks at it, and believes only what is possible. A progress report
 * that is not possible is ignored. Such a completion breaks the rings: its
 * request stays in flight until the reset that follows fails it.
 *
 * A request's counters only grow, and each step is passed on to the PMU, so the
 * device's live totals are always the exact sum over its requests. perf reads
 * them through npu_rings_sync(), which consumes completions as the interrupt
 * handler would but leaves them for that handler to act on.
 *
 * Busy time is handed out from one cursor that never passes the present. So the
 * device is never more than 100% busy between two reads, whatever its clock says.
 */

#include <linux/dma-mapping.h>
#include <linux/io.h>
#include <linux/sizes.h>

#include "npu_rings.h"

/* The device is told of consumed completions only now and then, and still never runs out. */
#define NPU_COMPLETION_ENTRIES	512
#define NPU_COMPLETION_BATCH	128
static_assert(NPU_NR_SUBMIT_RINGS * NPU_SUBMIT_ENTRIES * 2 + NPU_COMPLETION_BATCH <=
	      NPU_COMPLETION_ENTRIES);

/* A tag is a serial number, then a ring and an entry. The top bit keeps it from being 0. */
#define NPU_TAG_PLACES		256
#define NPU_TAG_VALID		BIT(31)
static_assert(NPU_NR_SUBMIT_RINGS * NPU_SUBMIT_ENTRIES <= NPU_TAG_PLACES);

/* A run may claim twice the time that really passed, and this much more. */
#define NPU_CLOCK_SLACK_NS	NSEC_PER_SEC

#define NPU_PROGRESS_TRIES	4

struct npu_ring_memory {
	struct npu_hw_completion completions[NPU_COMPLETION_ENTRIES];
	struct npu_hw_request requests[NPU_NR_SUBMIT_RINGS][NPU_SUBMIT_ENTRIES];
	struct npu_hw_progress progress;
};

static void npu_rings_break(struct npu_rings *rings, enum drm_npu_reset_cause cause)
{
	if (!rings->broken)
		WRITE_ONCE(rings->broken, cause);
}

static struct npu_submit_ring *npu_rings_of_tag(struct npu_rings *rings, u32 tag)
{
	unsigned int ring = tag % NPU_TAG_PLACES / NPU_SUBMIT_ENTRIES;

	return ring < NPU_NR_SUBMIT_RINGS ? &rings->submit[ring] : NULL;
}

static struct npu_exec *npu_rings_find(struct npu_rings *rings, u32 tag)
{
	struct npu_submit_ring *ring = npu_rings_of_tag(rings, tag);
	struct npu_exec *exec = ring ? ring->execs[tag % NPU_SUBMIT_ENTRIES] : NULL;

	return exec && exec->run.tag == tag ? exec : NULL;
}

static bool npu_counters_possible(const struct npu_exec *exec, const __le64 *counters)
{
	/* The most that one task can add. Only the bytes have no tighter limit than their width. */
	static const u32 most[NPU_NR_TASK_COUNTERS] = {
		[NPU_COUNTER_BUSY_CYCLES] = NPU_NR_ENGINES * NPU_MAX_TASK_CYCLES,
		[NPU_COUNTER_TASKS] = 1,
		[NPU_COUNTER_MACS] = NPU_MAX_TASK_WORK,
		[NPU_COUNTER_MAC_CYCLES] = NPU_MAX_TASK_CYCLES,
		[NPU_COUNTER_VECTOR_CYCLES] = NPU_MAX_TASK_CYCLES,
		[NPU_COUNTER_STALL_CYCLES] = NPU_NR_ENGINES * NPU_MAX_TASK_CYCLES,
		[NPU_COUNTER_DRAM_READ_BYTES] = NPU_MAX_TASK_WORK,
		[NPU_COUNTER_DRAM_WRITE_BYTES] = NPU_MAX_TASK_WORK,
		[NPU_COUNTER_SRAM_READ_BYTES] = U32_MAX,
		[NPU_COUNTER_SRAM_WRITE_BYTES] = U32_MAX,
		[NPU_COUNTER_DMA_CYCLES] = NPU_MAX_TASK_CYCLES,
	};
	u64 value, tasks = le64_to_cpu(counters[NPU_COUNTER_TASKS]);
	unsigned int i;

	if (tasks > npu_exec_nr_tasks(exec))
		return false;

	for (i = 0; i < NPU_NR_TASK_COUNTERS; i++) {
		value = le64_to_cpu(counters[i]);
		if (value < exec->result.counters.v[i] || value > tasks * most[i])
			return false;
	}
	return true;
}

static void npu_exec_set_counters(struct npu_exec *exec, const __le64 *counters)
{
	unsigned int i;

	exec->busy->cycles += le64_to_cpu(counters[NPU_COUNTER_BUSY_CYCLES]) -
			      exec->result.counters.v[NPU_COUNTER_BUSY_CYCLES];
	for (i = 0; i < NPU_NR_TASK_COUNTERS; i++)
		exec->result.counters.v[i] = le64_to_cpu(counters[i]);
}

/* The clocks drift, so correct the offset whenever it puts an event where it cannot be. */
static u64 npu_rings_to_monotonic(struct npu_rings *rings, __le64 time, u64 earliest, u64 latest)
{
	s64 guess = le64_to_cpu(time) + rings->offset_ns;
	u64 ns = clamp_t(s64, guess, min(earliest, latest), latest);

	rings->offset_ns += ns - guess;
	return ns;
}

/* Give @exec the time up to @end_ns. It began at @start on the device's clock. */
static void npu_rings_account(struct npu_rings *rings, struct npu_exec *exec, __le64 start,
			      u64 end_ns)
{
	struct drm_npu_result *result = &exec->result;
	struct npu_run *run = &exec->run;

	if (!run->start_ns) {
		run->start_ns = npu_rings_to_monotonic(rings, start, run->pushed_ns, end_ns);
		run->start_ns = max3(run->start_ns, run->pushed_ns, rings->accounted_ns);
		run->end_ns = run->start_ns;
	}
	if (!result->start_ns) {
		result->start_ns = run->start_ns;
		result->counters.v[NPU_COUNTER_QUEUE_NS] = run->start_ns - result->queued_ns;
	}

	rings->accounted_ns = max(rings->accounted_ns, run->end_ns);
	if (end_ns > rings->accounted_ns) {
		result->counters.v[NPU_COUNTER_BUSY_NS] += end_ns - rings->accounted_ns;
		exec->busy->ns += end_ns - rings->accounted_ns;
		rings->accounted_ns = end_ns;
		WRITE_ONCE(run->end_ns, end_ns);
	}
}

static enum drm_npu_reset_cause npu_completion_check(const struct npu_hw_completion *done,
						     const struct npu_exec *exec, u64 now)
{
	u64 start = le64_to_cpu(done->start_ns), end = le64_to_cpu(done->end_ns);
	u32 fault = le16_to_cpu(done->fault), task = le32_to_cpu(done->fault_task);
	u32 status = le16_to_cpu(done->status), nr_tasks = npu_exec_nr_tasks(exec);

	if (status < NPU_HW_DONE || status > NPU_HW_ABORTED)
		return DRM_NPU_RESET_STATUS;
	if (status == NPU_HW_FAULTED &&
	    (!fault || fault >= NPU_NR_FAULTS || (task != NPU_NO_TASK && task >= nr_tasks)))
		return DRM_NPU_RESET_STATUS;

	if (!npu_counters_possible(exec, done->counters) ||
	    le64_to_cpu(done->preempt_cycles) > U32_MAX ||
	    (status == NPU_HW_DONE && le64_to_cpu(done->counters[NPU_COUNTER_TASKS]) != nr_tasks))
		return DRM_NPU_RESET_COUNTERS;

	if (end < start || end - start > 2 * (now - exec->run.pushed_ns) + NPU_CLOCK_SLACK_NS)
		return DRM_NPU_RESET_TIMES;

	return DRM_NPU_RESET_NONE;
}

static void npu_rings_remove(struct npu_rings *rings, struct npu_exec *exec)
{
	struct npu_submit_ring *ring = npu_rings_of_tag(rings, exec->run.tag);

	/* A ring runs in order, so the completion of an earlier entry has gone missing. */
	if (ring->execs[ring->head % NPU_SUBMIT_ENTRIES] != exec)
		npu_rings_break(rings, DRM_NPU_RESET_TAG);

	ring->execs[exec->run.tag % NPU_SUBMIT_ENTRIES] = NULL;
	while (ring->head != ring->tail && !ring->execs[ring->head % NPU_SUBMIT_ENTRIES])
		ring->head++;
}

static void npu_rings_complete(struct npu_rings *rings, const struct npu_hw_completion *done)
{
	struct npu_exec *exec = npu_rings_find(rings, le32_to_cpu(done->tag));
	enum drm_npu_reset_cause cause;
	struct drm_npu_result *result;
	u64 now = ktime_get_ns();

	cause = exec ? npu_completion_check(done, exec, now) : DRM_NPU_RESET_TAG;
	if (cause) {
		npu_rings_break(rings, cause);
		return;
	}

	result = &exec->result;
	exec->run.status = le16_to_cpu(done->status);
	if (exec->run.status == NPU_HW_FAULTED) {
		result->fault = le16_to_cpu(done->fault);
		result->fault_task = le32_to_cpu(done->fault_task);
		result->fault_slot = le32_to_cpu(done->fault_slot);
		result->fault_address = le64_to_cpu(done->fault_address);
	}

	npu_exec_set_counters(exec, done->counters);
	npu_rings_account(rings, exec, done->start_ns,
			  npu_rings_to_monotonic(rings, done->end_ns, exec->run.pushed_ns, now));
	result->counters.v[NPU_COUNTER_PREEMPT_CYCLES] += le64_to_cpu(done->preempt_cycles);
	result->counters.v[NPU_COUNTER_PREEMPTIONS] += exec->run.status == NPU_HW_PREEMPTED;
	npu_source_progress(&exec->observed, &result->counters);

	npu_rings_remove(rings, exec);
	list_add_tail(&exec->run.node, &rings->completed);
	rings->advances++;
}

static struct npu_hw_completion *npu_rings_next_completion(struct npu_rings *rings)
{
	u32 head = rings->completion_head;
	struct npu_hw_completion *entry;

	entry = &rings->memory->completions[head % NPU_COMPLETION_ENTRIES];
	return le32_to_cpu(READ_ONCE(entry->sequence)) == head + 1 ? entry : NULL;
}

/* Whether npu_rings_poll() would find anything. */
bool npu_rings_pending(struct npu_rings *rings)
{
	guard(raw_spinlock_irqsave)(&rings->lock);

	return rings->enabled && (npu_rings_next_completion(rings) ||
				  !list_empty(&rings->completed) || rings->broken);
}

static void npu_rings_read_completions(struct npu_rings *rings)
{
	struct npu_hw_completion *entry, done;
	unsigned int budget = NPU_COMPLETION_ENTRIES;

	lockdep_assert_held(&rings->lock);

	while (budget-- && (entry = npu_rings_next_completion(rings))) {
		dma_rmb();
		memcpy(&done, entry, offsetof(struct npu_hw_completion, reserved));
		barrier();
		rings->completion_head++;
		npu_rings_complete(rings, &done);
	}
}

static bool npu_rings_copy_progress(struct npu_rings *rings, struct npu_hw_progress *copy)
{
	struct npu_hw_progress *block = &rings->memory->progress;
	unsigned int tries;
	__le32 sequence;

	for (tries = 0; tries < NPU_PROGRESS_TRIES; tries++) {
		sequence = READ_ONCE(block->sequence);
		dma_rmb();
		*copy = *block;
		dma_rmb();
		if (!(le32_to_cpu(sequence) & 1) && sequence == READ_ONCE(block->sequence))
			return true;
		cpu_relax();
	}
	return false;
}

/* The request that has been seen to start and not to end, for when the block is unreadable. */
static struct npu_exec *npu_rings_last_running(struct npu_rings *rings)
{
	struct npu_submit_ring *ring;
	struct npu_exec *exec;

	for (ring = rings->submit; ring < rings->submit + NPU_NR_SUBMIT_RINGS; ring++) {
		exec = ring->execs[ring->head % NPU_SUBMIT_ENTRIES];
		if (exec && exec->run.start_ns)
			return exec;
	}
	return NULL;
}

/* Bring every request up to the present, and return the running one. */
static struct npu_exec *npu_rings_read_all(struct npu_rings *rings)
{
	struct npu_hw_progress progress = {};
	u64 now = ktime_get_ns();
	struct npu_exec *exec;
	bool readable;

	/* In this order, the block cannot be of a request that follows an unread completion. */
	readable = npu_rings_copy_progress(rings, &progress);
	npu_rings_read_completions(rings);

	exec = readable ? npu_rings_find(rings, le32_to_cpu(progress.tag)) :
			 npu_rings_last_running(rings);
	if (exec) {
		if (readable && npu_counters_possible(exec, progress.counters)) {
			rings->advances += le64_to_cpu(progress.counters[NPU_COUNTER_TASKS]) -
					   exec->result.counters.v[NPU_COUNTER_TASKS];
			npu_exec_set_counters(exec, progress.counters);
		}
		npu_rings_account(rings, exec, progress.start_ns, ktime_get_ns());
		npu_source_progress(&exec->observed, &exec->result.counters);
	}

	rings->accounted_ns = max(rings->accounted_ns, now);
	return exec;
}

/* Bring the PMU's totals up to the present, from memory alone. Returns that time. */
u64 npu_rings_sync(struct npu_rings *rings)
{
	guard(raw_spinlock_irqsave)(&rings->lock);

	if (rings->enabled)
		npu_rings_read_all(rings);
	else
		rings->accounted_ns = ktime_get_ns();
	return rings->accounted_ns;
}

/* A copy of @busy, brought up to the present. */
struct npu_busy npu_rings_read_busy(struct npu_rings *rings, const struct npu_busy *busy)
{
	guard(raw_spinlock_irqsave)(&rings->lock);

	if (rings->enabled)
		npu_rings_read_all(rings);
	return *busy;
}

/*
 * Move the runs that have completed to @completed. With @progress, also bring
 * the running request up to date and return it, if there is one.
 */
struct npu_exec *npu_rings_poll(struct npu_rings *rings, struct list_head *completed,
				bool progress)
{
	struct npu_exec *running = NULL;

	guard(raw_spinlock)(&rings->lock);

	if (rings->enabled && progress)
		running = npu_rings_read_all(rings);
	else if (rings->enabled)
		npu_rings_read_completions(rings);
	list_splice_tail_init(&rings->completed, completed);

	if (rings->enabled &&
	    rings->completion_head - rings->completion_told >= NPU_COMPLETION_BATCH) {
		rings->completion_told = rings->completion_head;
		writel(rings->completion_head,
		       rings->regs + NPU_REG_RING(NPU_RING_COMPLETION, NPU_RING_HEAD));
	}
	return running;
}

/* The caller keeps no more than NPU_SUBMIT_ENTRIES requests in a ring. */
void npu_rings_push(struct npu_rings *rings, unsigned int index, struct npu_exec *exec, u64 now)
{
	struct npu_submit_ring *ring = &rings->submit[index];
	unsigned int entry = ring->tail % NPU_SUBMIT_ENTRIES;
	const u64 *counters = exec->result.counters.v;
	struct npu_hw_request *slot = &rings->memory->requests[index][entry];

	guard(raw_spinlock)(&rings->lock);

	exec->run = (struct npu_run) {
		.tag = NPU_TAG_VALID | rings->serial++ * NPU_TAG_PLACES |
		       (index * NPU_SUBMIT_ENTRIES + entry),
		.resumed = counters[NPU_COUNTER_PREEMPTIONS],
		.tasks_before = counters[NPU_COUNTER_TASKS],
		.pushed_ns = now,
	};
	*slot = exec->descriptor;
	slot->tag = cpu_to_le32(exec->run.tag);
	if (exec->run.resumed)
		slot->flags |= cpu_to_le32(NPU_HW_REQUEST_RESUME);
	ring->execs[entry] = exec;
	ring->tail++;
}

void npu_rings_doorbell(struct npu_rings *rings, unsigned int ring)
{
	writel(rings->submit[ring].tail, rings->regs + NPU_REG_RING(ring, NPU_RING_TAIL));
}

/* Take back the requests that have not started, which are the newest. Return how many. */
unsigned int npu_rings_flush(struct npu_rings *rings, unsigned int index)
{
	struct npu_submit_ring *ring = &rings->submit[index];
	struct npu_exec **exec;
	unsigned int count;
	u32 head;

	writel(NPU_RING_FLUSH, rings->regs + NPU_REG_RING(index, NPU_RING_COMMAND));
	head = readl(rings->regs + NPU_REG_RING(index, NPU_RING_HEAD));

	guard(raw_spinlock)(&rings->lock);

	if (ring->tail - head > ring->tail - ring->head) {
		npu_rings_break(rings, DRM_NPU_RESET_RING);
		return 0;
	}

	for (count = 0; ring->tail != head; count++, ring->tail--) {
		exec = &ring->execs[(ring->tail - 1) % NPU_SUBMIT_ENTRIES];
		if (!*exec || (*exec)->run.start_ns) {
			npu_rings_break(rings, DRM_NPU_RESET_RING);
			break;
		}
		*exec = NULL;
	}
	return count;
}

void npu_rings_restart(struct npu_rings *rings, unsigned int ring)
{
	writel(NPU_RING_RESTART, rings->regs + NPU_REG_RING(ring, NPU_RING_COMMAND));
}

void npu_rings_preempt(struct npu_rings *rings, struct npu_exec *exec)
{
	writel(exec->run.tag, rings->regs + NPU_REG_PREEMPT);
}

void npu_rings_abort(struct npu_rings *rings, struct npu_exec *exec)
{
	writel(exec->run.tag, rings->regs + NPU_REG_ABORT);
}

/* Read the status register, and note a fatal error. A device that has gone reads as one. */
u32 npu_rings_status(struct npu_rings *rings)
{
	u32 status = readl(rings->regs + NPU_REG_STATUS);

	if (status & NPU_STATUS_FATAL) {
		guard(raw_spinlock_irqsave)(&rings->lock);
		npu_rings_break(rings, DRM_NPU_RESET_FATAL);
	}
	return status;
}

void npu_rings_dump(struct npu_rings *rings, struct drm_npu_coredump *dump)
{
	unsigned int i;

	static_assert(NPU_NR_RINGS == DRM_NPU_COREDUMP_RINGS);

	dump->hw_status = readl(rings->regs + NPU_REG_STATUS);
	for (i = 0; i < NPU_NR_RINGS; i++) {
		dump->rings[i].head = readl(rings->regs + NPU_REG_RING(i, NPU_RING_HEAD));
		dump->rings[i].tail = readl(rings->regs + NPU_REG_RING(i, NPU_RING_TAIL));
	}
	for (i = 0; i < NPU_NR_SUBMIT_RINGS; i++)
		dump->rings[i].halted = !!(readl(rings->regs + NPU_REG_RING(i, NPU_RING_COMMAND)) &
					   NPU_RING_HALTED);
}

/* The read makes sure that the write has arrived, and so that DMA has stopped. */
static void npu_rings_reset(struct npu_rings *rings)
{
	writel(0, rings->regs + NPU_REG_CONTROL);
	readl(rings->regs + NPU_REG_CONTROL);
}

static void npu_rings_write_address(struct npu_rings *rings, u32 low_reg, const void *part)
{
	u64 address = rings->memory_dma + (part - (void *)rings->memory);

	writel(lower_32_bits(address), rings->regs + low_reg);
	writel(upper_32_bits(address), rings->regs + low_reg + sizeof(u32));
}

static void npu_rings_set_up(struct npu_rings *rings, unsigned int ring, void *base, u32 entries)
{
	npu_rings_write_address(rings, NPU_REG_RING(ring, NPU_RING_BASE_LO), base);
	writel(entries, rings->regs + NPU_REG_RING(ring, NPU_RING_SIZE));
}

int npu_rings_enable(struct npu_rings *rings)
{
	struct npu_ring_memory *memory = rings->memory;
	unsigned int i;
	u64 time;

	npu_rings_reset(rings);
	memset(memory, 0, sizeof(*memory));
	for (i = 0; i < NPU_NR_SUBMIT_RINGS; i++)
		npu_rings_set_up(rings, i, memory->requests[i], NPU_SUBMIT_ENTRIES);
	npu_rings_set_up(rings, NPU_RING_COMPLETION, memory->completions, NPU_COMPLETION_ENTRIES);
	npu_rings_write_address(rings, NPU_REG_PROGRESS_LO, &memory->progress);
	writel(NPU_CONTROL_ENABLE, rings->regs + NPU_REG_CONTROL);

	if (readl(rings->regs + NPU_REG_CONTROL) != NPU_CONTROL_ENABLE ||
	    readl(rings->regs + NPU_REG_STATUS)) {
		npu_rings_reset(rings);
		return -EIO;
	}

	guard(raw_spinlock_irq)(&rings->lock);

	time = readl(rings->regs + NPU_REG_TIME_LO);
	rings->offset_ns = ktime_get_ns();
	rings->offset_ns -= time | (u64)readl(rings->regs + NPU_REG_TIME_HI) << 32;
	rings->completion_head = 0;
	rings->completion_told = 0;
	rings->broken = DRM_NPU_RESET_NONE;
	rings->enabled = true;
	return 0;
}

/* Reset the device, read its last words and forget the requests that it still had. */
void npu_rings_disable(struct npu_rings *rings)
{
	npu_rings_reset(rings);

	guard(raw_spinlock_irq)(&rings->lock);

	npu_rings_read_all(rings);
	memset(rings->submit, 0, sizeof(rings->submit));
	rings->enabled = false;
}

int npu_rings_init(struct npu_rings *rings, struct device *dev, void __iomem *regs)
{
	rings->regs = regs;
	raw_spin_lock_init(&rings->lock);
	INIT_LIST_HEAD(&rings->completed);

	/* A kernel before this one may have left the device running. */
	npu_rings_reset(rings);

	rings->memory = dmam_alloc_coherent(dev, sizeof(*rings->memory), &rings->memory_dma,
					    GFP_KERNEL);
	return rings->memory ? 0 : -ENOMEM;
}
