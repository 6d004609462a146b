/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_EXEC_H
#define NPU_EXEC_H

#include <linux/list.h>
#include <linux/npu_source.h>

#include "npu_accel.h"
#include "npu_regs.h"

/**
 * struct npu_run - A request's stay in a ring, from npu_rings_push() to its completion.
 * @node: In the list of completed runs.
 * @tag: What the device calls it.
 * @status: &enum npu_hw_status, or 0 if it has had no valid completion.
 * @resumed: It continues an earlier run.
 * @tasks_before: Tasks that earlier runs finished.
 * @pushed_ns: When it went into the ring.
 * @start_ns: When it began; 0 until that is known.
 * @end_ns: How far it is known to have run.
 */
struct npu_run {
	struct list_head node;
	u32 tag;
	u32 status;
	bool resumed;
	u64 tasks_before;
	u64 pushed_ns;
	u64 start_ns;
	u64 end_ns;
};

/**
 * struct npu_busy - The device time of several requests, the running one included.
 * @ns: The sum of their busy_ns.
 * @cycles: The sum of their busy_cycles.
 */
struct npu_busy {
	u64 ns;
	u64 cycles;
};

/**
 * struct npu_exec - All that the hardware layer knows of a request.
 * @descriptor: Its ring entry, prepared but for the tag and the resume flag.
 * @busy: Where its device time is added up with that of others.
 * @run: Its latest stay in a ring.
 * @result: Grows as it runs. While it is in a ring, under the lock of the rings.
 * @observed: What perf, the tracepoints and the log keep of it.
 */
struct npu_exec {
	struct npu_hw_request descriptor;
	struct npu_busy *busy;
	struct npu_run run;
	struct drm_npu_result result;
	struct npu_source_request observed;
};

static inline u32 npu_exec_nr_tasks(const struct npu_exec *exec)
{
	return le32_to_cpu(exec->descriptor.nr_tasks);
}

#endif /* NPU_EXEC_H */
