// SPDX-License-Identifier: GPL-2.0-only
/* Cgroups that come and go, with limits, while the clients move among them. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/tenant.h>

#include "raw.h"
#include "stress.h"

#define WIDTH 3

/* One of the children of STRESS_CGROUP, or of their children. */
static const char *pick_cgroup(bool make)
{
	static char path[64];
	int length = snprintf(path, sizeof(path), STRESS_CGROUP "/%u", pick(WIDTH));

	if (make)
		mkdir(path, 0755);
	if (one_in(3))
		return path;
	snprintf(path + length, sizeof(path) - length, "/%u", pick(WIDTH));
	if (make)
		mkdir(path, 0755);
	return path;
}

static void move(pid_t pid, const char *cgroup)
{
	char text[16];
	int ret;

	snprintf(text, sizeof(text), "%d", pid);
	ret = pid ? raw_write_file(text, "%s/cgroup.procs", cgroup) : 0;
	if (ret && ret != -ESRCH)
		stress_fail("cannot move a client to %s: %s", cgroup, strerror(-ret));
}

/* Its clients leave their requests behind. */
static bool remove_cgroup(const char *cgroup)
{
	char pids[512] = "", *end;

	raw_read_file(pids, sizeof(pids), "%s/cgroup.procs", cgroup);
	for (char *at = pids; *at; at = end + !!*end)
		move((pid_t)strtol(at, &end, 10), STRESS_CGROUP);
	return !rmdir(cgroup);
}

bool tenants_shuffle(void)
{
	move(clients_pick(), pick_cgroup(true));
	if (one_in(2))
		stress_must(npu_limit_set(pick_cgroup(true), 1 + pick(one_in(4) ? 10000 : 300),
					  one_in(2) ? DRM_NPU_NO_CAP : 500 + pick(5000)));
	return one_in(2) && remove_cgroup(pick_cgroup(false));
}

static void add_account(void *sum, const struct drm_npu_account_record *account, const char *cgroup)
{
	if (strstr(cgroup, strrchr(STRESS_CGROUP, '/')) == cgroup)
		npu_account_add(sum, &account->sums);
}

struct npu_counters tenants_total(void)
{
	struct drm_npu_account sum = {};

	stress_must(npu_accounts(add_account, &sum));
	return sum.counters;
}
