/* SPDX-License-Identifier: GPL-2.0-only */
/* The npu PMU through bare perf_event_open(). Functions that return int give a negative errno. */
#ifndef SELFTESTS_PERF_H
#define SELFTESTS_PERF_H

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

#include "npu_counters.h"

#define PERF_PMU_DIR	      "/sys/bus/event_source/devices/npu"
#define PERF_PRIORITIES_SHIFT 8
#define PERF_MAX_CPUS	      64

/* What a read gives when it fails, and no test expects. */
#define PERF_BAD_COUNT UINT64_MAX

/* One event: a descriptor for a task, or one for each online CPU. */
struct perf_set {
	int nr;
	int fds[PERF_MAX_CPUS];
};

/* An event for each counter, by &enum npu_counter. */
struct perf_counters {
	struct perf_set sets[NPU_NR_COUNTERS];
};

/*
 * What to watch. All zeroes is the calling task, and @pid -1 the whole system. A task's event also
 * covers the threads and children that it starts from now on.
 */
struct perf_target {
	pid_t pid;
	const char *cgroup; /* a folder, in the place of @pid */
};

#define PERF_SELF	  ((struct perf_target){})
#define PERF_TASK(task)	  ((struct perf_target){ .pid = (task) })
#define PERF_SYSTEM	  PERF_TASK(-1)
#define PERF_CGROUP(path) ((struct perf_target){ .cgroup = (path) })

extern const char *const perf_counter_names[NPU_NR_COUNTERS];

/* The attributes of an enabled counting event, found by its name in sysfs as perf would. */
int perf_attr_init(struct perf_event_attr *attr, const char *counter);

/* The system call. Returns the descriptor. */
int perf_open_fd(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
		 unsigned long flags);

/* A task's sampling event is opened on each CPU, since only such a one can be inherited and mapped. */
int perf_open_attr(struct perf_set *set, const struct perf_event_attr *attr,
		   struct perf_target target);
int perf_open(struct perf_set *set, const char *counter, struct perf_target target);
void perf_close(struct perf_set *set);

/* The raw count, summed over the descriptors. */
uint64_t perf_read(const struct perf_set *set);
/* PERF_EVENT_IOC_ENABLE, _DISABLE or _RESET. */
int perf_control(const struct perf_set *set, unsigned long request);

int perf_counters_open(struct perf_counters *all, struct perf_target target);
struct npu_counters perf_counters_read(const struct perf_counters *all);
void perf_counters_close(struct perf_counters *all);

#endif /* SELFTESTS_PERF_H */
