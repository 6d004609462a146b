// SPDX-License-Identifier: GPL-2.0-only
/* Cgroups for tests. */
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "raw.h"
#include "tenant.h"

#define MOUNT "/sys/fs/cgroup"

const char *tenant_dir(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), MOUNT TENANT_ROOT "/%s/", name);
	for (char *slash = path + sizeof(MOUNT); (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdir(path, 0755);
	}
	return path;
}

int tenant_move(const char *name, pid_t pid)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", pid);
	return raw_write_file(text, "%s/cgroup.procs", name ? tenant_dir(name) : MOUNT);
}

int tenant_limit(const char *name, uint32_t weight, uint32_t percent)
{
	return npu_limit_set(tenant_dir(name), weight, percent * DRM_NPU_NO_CAP / 100);
}

static int remove_one(const char *path, const struct stat *st, int type, struct FTW *place)
{
	return type == FTW_DP && !RAW_EVENTUALLY(!rmdir(path)) ? -errno : 0;
}

int tenants_remove(void)
{
	return tenant_move(NULL, 0) ?: nftw(tenant_dir(""), remove_one, 16, FTW_DEPTH);
}

struct search {
	const char *path;
	struct drm_npu_account_record found;
};

static void add_account(void *context, const struct drm_npu_account_record *account,
			const char *cgroup)
{
	struct search *search = context;

	if (strcmp(cgroup, search->path) != 0)
		return;
	if (search->found.created_ns)
		npu_account_add(&search->found.sums, &account->sums);
	else
		search->found = *account;
}

struct drm_npu_account_record tenant_account(const char *path)
{
	struct search search = { path };

	npu_accounts(add_account, &search);
	return search.found;
}
