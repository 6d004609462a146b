// SPDX-License-Identifier: GPL-2.0-only
/*
 * Many clients, faults and observers at once, in a guest with two devices and test-hooks=on.
 *
 * A round has two phases. In both, clients are killed, requests are cancelled, devices
 * hang or lie, and profilers, cgroups and limits come and go; every output is checked,
 * and every accepted request must end once. In the exact phase all ways of counting must
 * agree as well. In the rough one, devices are unbound and a CPU goes offline.
 *
 * The seed fixes each process's choices, but not how the processes interleave.
 */
#include <err.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "raw.h"
#include "stress.h"

#define TICK_MS		  50
#define KILL_TICKS	  6 /* on average, from one to the next */
#define MOVE_TICKS	  4
#define HOOK_TICKS	  60
#define REBIND_TICKS	  50
#define HOTPLUG_TICKS	  80
#define MAX_PHASE_SECONDS 20

static struct {
	unsigned int tests, failed;
	uint64_t requests, outputs, preemptions;
	uint64_t statuses[DRM_NPU_NR_STATUSES];
	unsigned int kills, rebinds, hotplugs, moves, removals;
} tally;

static void disturb(bool first)
{
	if (first || one_in(KILL_TICKS)) {
		clients_kill_one();
		tally.kills++;
	}
	if (first || one_in(MOVE_TICKS)) {
		tally.removals += tenants_shuffle();
		tally.moves++;
	}
	if (first || one_in(HOOK_TICKS))
		fault_arm_hook();
	if (board->rough && (first || one_in(REBIND_TICKS))) {
		fault_rebind();
		tally.rebinds++;
	}
	if (board->rough && (first || one_in(HOTPLUG_TICKS))) {
		fault_cycle_cpu();
		tally.hotplugs++;
	}
}

static bool work_is_under_way(void)
{
	return board->outputs_checked > STRESS_CLIENTS;
}

static bool devices_are_idle(void)
{
	bool idle = true;

	for (unsigned int nth = 0; idle && nth < STRESS_DEVICES; nth++) {
		struct npu_device *device = stress_open(nth);
		struct drm_npu_info info;

		idle = device && !npu_device_info(device, &info, sizeof(info)) && !info.nr_active;
		npu_device_close(device);
	}
	return idle;
}

static bool eventually(bool (*condition)(void))
{
	uint64_t end_ns = raw_now() + STRESS_PATIENCE_NS;

	while (!condition()) {
		if (raw_now() > end_ns)
			return false;
		raw_sleep(4 * TICK_MS * RAW_MS);
	}
	return true;
}

static void wind_down(void)
{
	board->stop = true;
	while (clients_tend() + observers_tend())
		raw_sleep(4 * TICK_MS * RAW_MS);
	if (!eventually(devices_are_idle))
		stress_fail("a device is still busy with no client");
	faults_disarm();
}

static void run_phase(bool rough, unsigned int seconds)
{
	uint64_t requests, end_ns;
	bool first = true;

	board_reset(rough);
	ledger_open();
	if (!rough)
		totals_open();

	/* However slow the machine, the disturbances start once work is under way. */
	clients_tend();
	if (!eventually(work_is_under_way))
		stress_fail("the clients get no work done");
	end_ns = raw_now() + seconds * RAW_SECOND;
	do {
		clients_tend();
		observers_tend();
		raw_sleep(TICK_MS * RAW_MS);
		disturb(first);
		first = false;
	} while (raw_now() < end_ns && !board->failures);

	wind_down();
	ledger_close();
	if (rough)
		faults_renumber();
	else
		totals_close();

	requests = board->logged.v[NPU_COUNTER_REQUESTS];
	tally.requests += requests;
	tally.outputs += board->outputs_checked;
	tally.preemptions += board->logged.v[NPU_COUNTER_PREEMPTIONS];
	for (int status = 0; status < DRM_NPU_NR_STATUSES; status++)
		tally.statuses[status] += board->statuses[status];
	tally.failed += !!board->failures;
	printf("%s %u %s phase of %" PRIu64 " requests\n", board->failures ? "not ok" : "ok",
	       ++tally.tests, rough ? "rough" : "exact", requests);
}

static void conclude(uint64_t seconds)
{
	if (!tally.failed && memory_check()) {
		tally.failed += !!board->failures;
		printf("%s %u memory is flat\n", board->failures ? "not ok" : "ok", ++tally.tests);
	}
	printf("# %" PRIu64 " s, %" PRIu64 " requests:", seconds, tally.requests);
	for (int status = 0; status < DRM_NPU_NR_STATUSES; status++) {
		if (tally.statuses[status])
			printf(" %" PRIu64 " %s", tally.statuses[status], npu_status_name(status));
	}
	printf("\n# %" PRIu64 " outputs checked, %" PRIu64 " preemptions, %u kills, %u rebinds, "
	       "%u CPU hotplugs, %u moves, %u cgroups removed, %u observers\n1..%u\n",
	       tally.outputs, tally.preemptions, tally.kills, tally.rebinds, tally.hotplugs,
	       tally.moves, tally.removals, observers_finished(), tally.tests);
}

static void usage(void)
{
	errx(2, "usage: npu_stress [--seed N] [--seconds N] [--requests N] FOLDER...");
}

static unsigned long number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (*text < '0' || *text > '9' || *end)
		usage();
	return value;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "seconds", required_argument, NULL, 't' },
		{ "requests", required_argument, NULL, 'n' },
		{},
	};
	unsigned long seed = 1, seconds = 0, requests = 0, phase_seconds = MAX_PHASE_SECONDS;
	uint64_t start_ns, elapsed;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == '?')
			usage();
		*(option == 's' ? &seed : option == 't' ? &seconds : &requests) = number(optarg);
	}
	if (optind == argc)
		usage();
	if (!requests && seconds < 2 * phase_seconds)
		phase_seconds = (seconds + 1) / 2;

	setlinebuf(stdout);
	printf("TAP version 13\n# seed %lu\n", seed);
	srandom(seed);
	workloads_load(argv + optind, argc - optind);

	stress_hurry();
	start_ns = raw_now();
	do {
		run_phase(false, phase_seconds);
		if (!tally.failed)
			run_phase(true, phase_seconds);
		if (phase_seconds == MAX_PHASE_SECONDS)
			memory_sample();
		elapsed = (raw_now() - start_ns) / RAW_SECOND;
	} while (!tally.failed && (elapsed < seconds || tally.requests < requests));
	conclude(elapsed);
	return tally.failed > 0;
}
