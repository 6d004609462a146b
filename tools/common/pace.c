// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pace.h"

/* The longest slice that the scheduler grants, and a third of a submitter's weight. */
#define TIME_SLICE_NS 100000000
#define NICENESS      5

/* A reader that has not caught up for this long is hurried too, however much room the log has. */
#define PATIENCE_MS 250

static const struct sched_param lowest_real_time = { .sched_priority = 1 };

/*
 * A submitter that wakes up takes the CPU from SCHED_IDLE at once. That would starve a reader that
 * may not hurry, so it gets a long slice: then any submitter does so that is not past its share.
 */
static void give_way(const struct pace *pace)
{
	/* The kernel's struct sched_attr. glibc has neither it nor the call before 2.41. */
	const struct {
		uint32_t size, sched_policy;
		uint64_t sched_flags;
		int32_t sched_nice;
		uint32_t sched_priority;
		uint64_t sched_runtime, sched_deadline, sched_period;
	} attr = { sizeof(attr), pace->may_hurry ? SCHED_IDLE : SCHED_BATCH, .sched_nice = NICENESS,
		   .sched_runtime = TIME_SLICE_NS };

	syscall(SYS_sched_setattr, pace->reader, &attr, 0);
}

/* A starved reader cannot notice anything, so this thread does it, and is real-time itself. */
static void *watch(void *context)
{
	struct pace *pace = context;
	struct pollfd log = { pace->log_fd, POLLPRI };

	for (;;) {
		pace->keeps_up = false;
		if (poll(&log, 1, PATIENCE_MS) <= 0 && pace->keeps_up)
			continue;
		sched_setscheduler(pace->reader, SCHED_FIFO, &lowest_real_time);
		pace->hurried = true;
		sem_wait(&pace->caught_up);
		give_way(pace);
	}
	return NULL;
}

void pace_start(struct pace *pace, int log_fd)
{
	pthread_attr_t attr;

	/* Whoever gave us a policy or a priority meant it. */
	if (sched_getscheduler(0) != SCHED_OTHER || getpriority(PRIO_PROCESS, 0))
		return;
	pace->log_fd = log_fd;
	pace->reader = gettid();
	sem_init(&pace->caught_up, 0, 0);

	pthread_attr_init(&attr);
	pthread_attr_setinheritsched(&attr, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attr, SCHED_FIFO);
	pthread_attr_setschedparam(&attr, &lowest_real_time);
	pace->may_hurry = !pthread_create(&pace->watcher, &attr, watch, pace);
	pthread_attr_destroy(&attr);
	give_way(pace);
}

void pace_caught_up(struct pace *pace)
{
	pace->keeps_up = true;
	if (atomic_exchange(&pace->hurried, false))
		sem_post(&pace->caught_up);
}

void pace_stop(struct pace *pace)
{
	if (!pace->may_hurry)
		return;
	pthread_cancel(pace->watcher);
	pthread_join(pace->watcher, NULL);
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
}
