/* SPDX-License-Identifier: MIT */
/*
 * How a thread that streams the profile log shares the CPUs with those whom it watches. It gives
 * way, so that it works while they wait for the device. But once it has fallen behind, it
 * runs at real-time priority until it has caught up, if it may.
 */
#ifndef NPU_PACE_H
#define NPU_PACE_H

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

/*
 * A pause after this many records gives signals and the clock a turn, and also a submitter that the
 * scheduler has left waiting until its next tick.
 */
#define PACE_RECORDS  256
#define PACE_PAUSE_NS 10000

/* Start from all zeroes. Only @may_hurry is the caller's to read. */
struct pace {
	bool may_hurry;
	int log_fd;
	pid_t reader;
	pthread_t watcher;
	atomic_bool keeps_up;
	atomic_bool hurried;
	sem_t caught_up;
};

/* For the calling thread. Its children would inherit its priority, so start them first. */
void pace_start(struct pace *pace, int log_fd);

/* The log has nothing more to read. */
void pace_caught_up(struct pace *pace);

void pace_stop(struct pace *pace);

#endif /* NPU_PACE_H */
