// SPDX-License-Identifier: GPL-2.0-only
/* In an exact phase, every other way of counting must give the sums of the ledger. */
#include <err.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "perf.h"
#include "raw.h"
#include "stress.h"
#include "tracefs.h"

#define DRAIN_MS 100

static struct {
	const char *name;
	struct perf_target target;
	struct perf_counters events;
} views[] = {
	{ "perf, system-wide", { .pid = -1 } },
	{ "perf, per task", { .pid = 0 } },
	{ "perf, per cgroup", { .cgroup = STRESS_CGROUP } },
};

#define NR_VIEWS (sizeof(views) / sizeof(*views))

static struct npu_counters devices_before, accounts_before;
static struct tracefs trace;
static pid_t tracer;

static struct npu_counters read_devices(void)
{
	struct npu_counters sum = {};

	for (unsigned int nth = 0; nth < STRESS_DEVICES; nth++) {
		struct drm_npu_totals totals;
		int fd = raw_open(nth);

		if (fd < 0 || raw_totals(fd, &totals))
			errx(1, "cannot read a device's totals");
		close(fd);
		for (int i = 0; i < NPU_NR_COUNTERS; i++)
			sum.v[i] += totals.counters.v[i];
	}
	return sum;
}

static void follow_trace(void)
{
	bool last;

	stress_hurry();
	do {
		raw_sleep(DRAIN_MS * RAW_MS);
		last = board->drained;
		tracefs_sum_done(&trace, 0, &board->traced);
	} while (!last);
	if (trace.gaps)
		stress_fail("the trace buffer overflowed");
}

void totals_open(void)
{
	int ret = tracefs_open(&trace, "npu_request_done");

	if (ret)
		errx(1, "cannot open a trace: %s", strerror(-ret));
	tracer = stress_fork();
	if (!tracer) {
		follow_trace();
		_exit(0);
	}

	mkdir(STRESS_CGROUP, 0755);
	ret = raw_write_file("0", STRESS_CGROUP "/cgroup.procs");
	for (size_t i = 0; !ret && i < NR_VIEWS; i++)
		ret = perf_counters_open(&views[i].events, views[i].target);
	if (ret)
		errx(1, "cannot open the perf events: %s", strerror(-ret));
	devices_before = read_devices();
	accounts_before = tenants_total();
}

static void compare(const char *name, const struct npu_counters *counters)
{
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		stress_expect(board->logged.v[i], counters->v[i], name, npu_counter_name(i));
}

void totals_close(void)
{
	struct npu_counters counters = read_devices();
	int status;

	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		counters.v[i] -= devices_before.v[i];
	compare("the devices' totals", &counters);

	counters = tenants_total();
	for (int i = 0; i < NPU_NR_COUNTERS; i++)
		counters.v[i] -= accounts_before.v[i];
	compare("the cgroups' accounts", &counters);

	for (size_t i = 0; i < NR_VIEWS; i++) {
		counters = perf_counters_read(&views[i].events);
		compare(views[i].name, &counters);
		perf_counters_close(&views[i].events);
	}

	board->drained = true;
	if (waitpid(tracer, &status, 0) < 0 || status)
		stress_fail("the trace's reader failed");
	compare("the tracepoints", &board->traced);
	tracefs_close(&trace);
}
