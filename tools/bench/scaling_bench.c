// SPDX-License-Identifier: MIT
/*
 * Whether a submit, or a look-up in the log, costs more on a crowded system. It runs under
 * -icount, where time counts instructions, and an empty request has no other cost.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <npu/log.h>

#include "bench.h"
#include "raw.h"
#include "tenant.h"

#define ROUNDS	 5
#define REQUESTS 1000
#define CROWD	 1000
#define TARGET	 "<=1.1"

#define FIRST_STRANGER 2000
#define READERS_A_USER 50

static int fd, crowd[CROWD];
static uint64_t model;

static uint64_t run_one(void)
{
	struct drm_npu_result result;

	if (raw_run(fd, raw_request(model), &result))
		errx(1, "an empty request failed");
	return result.id;
}

static double submit_cost(void)
{
	uint64_t start = raw_now();

	for (int i = 0; i < REQUESTS; i++)
		run_one();
	return (double)(raw_now() - start) / REQUESTS;
}

static double lookup_cost(void)
{
	static uint64_t buffer[512];
	uint64_t id = run_one(), start = raw_now();

	for (int i = 0; i < REQUESTS; i++) {
		struct drm_npu_log_lookup args = { id - i, (uintptr_t)buffer, sizeof(buffer) };

		if (raw_ioctl(fd, DRM_IOCTL_NPU_LOG_LOOKUP, &args))
			errx(1, "request %llu is not in the log", args.id);
	}
	return (double)(raw_now() - start) / REQUESTS;
}

static void empty_log(void)
{
	long size = raw_set_parameter("log_size_kib", 64);

	if (size < 0 || raw_set_parameter("log_size_kib", size) < 0)
		errx(1, "cannot resize the log");
}

/* Until a reader that never reads has lost a request. */
static void fill_log(void)
{
	struct drm_npu_reader_status status;
	struct npu_log *log;

	bench_check(npu_log_open(NULL, NULL, &log));
	do {
		submit_cost();
		bench_check(npu_log_status(log, &status));
	} while (!status.lost_requests);
	npu_log_close(log);
}

static void dismiss_crowd(void)
{
	for (int i = 0; i < CROWD; i++)
		close(crowd[i]);
}

/* Each has a model, and has run it. */
static void open_clients(void)
{
	for (int i = 0; i < CROWD; i++) {
		crowd[i] = raw_open(0);
		if (raw_run(crowd[i], raw_request(raw_model_empty(crowd[i])), NULL))
			errx(1, "cannot make client %d", i);
	}
}

/* Each has a limit and an account, and a client that has run. */
static void open_cgroups(void)
{
	for (int i = 0; i < CROWD; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%d", i);
		bench_check(tenant_limit(name, 1 + i, 50));
		crowd[i] = raw_open(0);
		if (tenant_move(name, 0) ||
		    raw_run(crowd[i], raw_request(raw_model_empty(crowd[i])), NULL))
			errx(1, "cannot run in cgroup %d", i);
	}
	if (tenant_move("measured", 0))
		errx(1, "cannot leave the crowd");
}

/* Half are another process's, and half count a model that never runs on the whole system. */
static void open_events(pid_t other)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	char type[16];

	if (raw_read_file(type, sizeof(type), "/sys/bus/event_source/devices/npu/type"))
		errx(1, "there is no npu PMU");
	attr.type = strtoul(type, NULL, 10);
	for (int i = 0; i < CROWD; i++) {
		attr.config = i % NPU_NR_COUNTERS;
		attr.config2 = i % 2 ? 0 : UINT64_MAX - i;
		crowd[i] = syscall(SYS_perf_event_open, &attr, i % 2 ? other : -1, i % 2 ? -1 : 0,
				   -1, 0);
		if (crowd[i] < 0)
			err(1, "perf_event_open");
	}
}

/* They belong to other users, who submit nothing. */
static void open_readers(void)
{
	for (int i = 0; i < CROWD; i++) {
		struct drm_npu_log_open args = {};

		if (seteuid(FIRST_STRANGER + i / READERS_A_USER) ||
		    raw_ioctl(fd, DRM_IOCTL_NPU_LOG_OPEN, &args) || seteuid(0))
			errx(1, "cannot open reader %d", i);
		crowd[i] = args.fd;
	}
}

static void measure_round(pid_t other)
{
	double submit, lookup;

	if (tenants_remove() || tenant_move("measured", 0))
		errx(1, "cannot enter a cgroup");
	empty_log();
	submit = submit_cost();
	lookup = lookup_cost();
	bench_sample(submit, "instructions", NULL, "an empty request");

	open_clients();
	empty_log();
	bench_sample(submit_cost() / submit, "x", TARGET, "with %d idle clients", CROWD);
	dismiss_crowd();

	open_cgroups();
	empty_log();
	bench_sample(submit_cost() / submit, "x", TARGET, "with %d idle cgroups", CROWD);
	dismiss_crowd();

	open_events(other);
	empty_log();
	bench_sample(submit_cost() / submit, "x", TARGET, "with %d unrelated perf events", CROWD);
	dismiss_crowd();

	open_readers();
	empty_log();
	bench_sample(submit_cost() / submit, "x", TARGET, "with %d readers of other users", CROWD);
	dismiss_crowd();

	fill_log();
	bench_sample(submit_cost() / submit, "x", TARGET, "with a full log");
	bench_sample(lookup_cost() / lookup, "x", TARGET, "a look-up in a full log");
}

int main(void)
{
	pid_t other = fork();

	if (other < 0)
		err(1, "fork");
	if (!other)
		pause();

	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 2 * CROWD, 2 * CROWD }))
		err(1, "setrlimit");
	fd = raw_open(0);
	model = raw_model_empty(fd);
	submit_cost();
	for (int round = 0; round < ROUNDS; round++)
		measure_round(other);

	kill(other, SIGKILL);
	wait(NULL);
	return 0;
}
