/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of npu_stress share. main.c says how they fit together. */
#ifndef SELFTESTS_STRESS_H
#define SELFTESTS_STRESS_H

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/types.h>

#include <npu/runtime.h>

#define STRESS_DEVICES	    2
#define STRESS_CLIENTS	    32
#define STRESS_MAX_REQUESTS (1U << 22) /* in one phase */

#define STRESS_CGROUP "/sys/fs/cgroup/npu-stress"

/* For what must happen, on a sanitised kernel under emulation on a busy host. */
#define STRESS_PATIENCE_NS (300 * 1000000000ULL)

/* What has been seen of a request. Each may happen only once. */
enum stress_mark {
	MARK_ACCEPTED = 1 << 0,
	MARK_COLLECTED = 1 << 1,
	MARK_LOGGED = 1 << 2,
};

/* One phase's state, in memory that all the processes share. */
struct board {
	bool rough;	     /* devices and CPUs may come and go */
	atomic_bool stop;    /* the clients and observers are to end */
	atomic_bool drained; /* they have, and so has every request */
	atomic_uint failures;
	atomic_ulong outputs_checked;

	/* The ledger's, from the profile log. */
	struct npu_counters logged;
	uint64_t statuses[DRM_NPU_NR_STATUSES];

	/* The sums of the tracepoint npu_request_done. */
	struct npu_counters traced;

	/* How many requests the armed hooks may end with each status. */
	uint64_t armed[DRM_NPU_NR_STATUSES];

	uint64_t first_id;
	atomic_uchar marks[STRESS_MAX_REQUESTS];
};

extern struct board *board;

/* board.c */

void board_reset(bool rough);
void board_mark(uint64_t id, enum stress_mark mark);

/* Report a failed check and go on. */
__attribute__((format(printf, 1, 2))) void stress_fail(const char *fmt, ...);
void stress_expect(uint64_t expected, uint64_t actual, const char *what, const char *counter);

/* Exit with libnpu's message if @ret is negative. */
int stress_must(int ret);

/* Fork a child that dies with this process, and give it a random sequence of its own. */
pid_t stress_fork(void);

/* Let this process run ahead of the clients, so that it keeps up with them. */
void stress_hurry(void);

/* Open the @nth device that is present, or return NULL. */
struct npu_device *stress_open(unsigned int nth);

static inline unsigned int pick(unsigned int count)
{
	return random() % count;
}

static inline bool one_in(unsigned int count)
{
	return !pick(count);
}

/* workload.c */

#define WORKLOAD_MAX_RUNS 3

struct workload {
	struct npu_model *model;
	unsigned int nr_runs;
	void *inputs[WORKLOAD_MAX_RUNS];
	void *outputs[WORKLOAD_MAX_RUNS]; /* from TensorFlow Lite's reference kernels */
	struct npu_counters cost;	  /* of a run on an idle device */
};

void workloads_load(char **folders, unsigned int count);
const struct workload *workload_pick(void);
void workload_prepare(const struct workload *workload, unsigned int run,
		      struct npu_request *request);
void workload_check(const struct workload *workload, unsigned int run, struct npu_request *request);

/* client.c */

/* Keep STRESS_CLIENTS running until board->stop; returns how many still run. */
unsigned int clients_tend(void);
void clients_kill_one(void);
pid_t clients_pick(void); /* may be 0 */

/* tenants.c */

/* Move a client, and perhaps set a limit and remove a cgroup. Returns whether one went. */
bool tenants_shuffle(void);

/* The sum of the accounts of STRESS_CGROUP and all that has been below it. */
struct npu_counters tenants_total(void);

/* faults.c */

void fault_arm_hook(void);
void fault_rebind(void);
void fault_cycle_cpu(void);
void faults_disarm(void);
/* With no client left, make the devices accel0 and accel1 again. */
void faults_renumber(void);

/* observers.c */

/* Start and stop profilers at random until board->stop; returns how many still run. */
unsigned int observers_tend(void);
unsigned int observers_finished(void);

/* ledger.c */

void ledger_open(void);
void ledger_close(void);

/* totals.c */

void totals_open(void);
void totals_close(void);

/* memory.c */

void memory_sample(void);

/* False if there were too few samples to tell. */
bool memory_check(void);

#endif /* SELFTESTS_STRESS_H */
