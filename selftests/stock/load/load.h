/* SPDX-License-Identifier: GPL-2.0-only */
/* What stock-load asks of each driver. Every failure ends the program with a message. */
#ifndef STOCK_LOAD_H
#define STOCK_LOAD_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_DEPTH	   64
#define MAX_PERFMON_EVENTS 8
#define NS_PER_US	   1000
#define NS_PER_SECOND	   1000000000ULL
#define WAIT_NS		   (120 * NS_PER_SECOND)

enum job_kind {
	JOB_NORMAL,
	JOB_FAULT,
	JOB_HANG,
	JOB_KERNEL,
	NR_JOB_KINDS
};

struct load {
	int fd;
	unsigned int depth;
	uint64_t length;
	bool counters;
	unsigned int nr_perfmon_events;
	uint16_t perfmon_events[MAX_PERFMON_EVENTS];
};

/* Each job in flight has a slot below the depth, which is waited for before it is used again. */
struct driver {
	const char *name;
	/* A pattern for the device files that may be its own. */
	const char *nodes;
	/* A bit for each kind of job that it takes beside normal ones. */
	unsigned int kinds;
	/* Whether it takes a perfmon and --counters. */
	bool has_counters;
	void (*prepare)(const struct load *load);
	void (*submit)(const struct load *load, unsigned int slot, enum job_kind kind);
	void (*wait)(const struct load *load, unsigned int slot);
	/* Prints "busy_ns" and any further members of the JSON object. */
	void (*report)(const struct load *load);
};

extern const struct driver ethosu_driver, v3d_driver, vgem_driver;
extern const struct driver mock_queue_driver, mock_shared_driver, mock_gpu_driver;

#define CALL(load, request, argument) call((load)->fd, request, argument, #request)

void call(int fd, unsigned long request, void *argument, const char *name);
void *allocate(uint64_t count, uint64_t size);
uint64_t now_ns(void);
void sleep_until(uint64_t ns);

#endif
