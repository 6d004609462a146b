// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: many_tenants TENANTS DEVICES
 *
 * Each tenant is a process in a cgroup of its own, with a client on each device. All keep their
 * clients busy until stdin ends. Then each prints, for each device, the sums of its own results:
 * "CGROUP DEVICE REQUESTS BUSY_CYCLES BUSY_SECONDS".
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "raw.h"
#include "tenant.h"
#include "traffic.h"

#define MAX_DEVICES 16

/* So that the exporter gets some of the CPUs. */
#define PAUSE_MS 200

static void run_tenant(unsigned long number, unsigned long nr_devices)
{
	struct npu_counters sums[MAX_DEVICES] = {};
	uint64_t models[MAX_DEVICES];
	struct drm_npu_info info;
	int fds[MAX_DEVICES];
	char name[32];

	snprintf(name, sizeof(name), "many/%lu", number);
	if (tenant_move(name, 0))
		errx(1, "cannot enter a cgroup");
	for (unsigned int i = 0; i < nr_devices; i++) {
		fds[i] = raw_open(i);
		models[i] = raw_model_long(fds[i], 1 + number + i);
	}
	do {
		for (unsigned int i = 0; i < nr_devices; i++)
			raw_submit(fds[i], raw_request(models[i]));
		for (unsigned int i = 0; i < nr_devices; i++) {
			struct drm_npu_result result;

			if (raw_wait(fds[i], 0, &result))
				errx(1, "a request was lost");
			sums[i] = counters_plus(sums[i], result.counters);
		}
	} while (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, PAUSE_MS));

	for (unsigned int i = 0; i < nr_devices && !raw_info(fds[i], &info); i++)
		printf(TENANT_ROOT "/%s accel%u %llu %llu %llu.%09llu\n", name, info.index,
		       sums[i].v[NPU_COUNTER_REQUESTS], sums[i].v[NPU_COUNTER_BUSY_CYCLES],
		       sums[i].v[NPU_COUNTER_BUSY_NS] / RAW_SECOND,
		       sums[i].v[NPU_COUNTER_BUSY_NS] % RAW_SECOND);
}

int main(int argc, char **argv)
{
	unsigned long nr_devices = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	int status, failed = 0;

	if (!nr_devices || nr_devices > MAX_DEVICES)
		errx(2, "usage: many_tenants TENANTS DEVICES");
	for (unsigned long i = strtoul(argv[1], NULL, 10); i--;) {
		if (!fork()) {
			run_tenant(i, nr_devices);
			return 0;
		}
	}
	while (wait(&status) > 0)
		failed |= status;
	return tenants_remove() || failed;
}
