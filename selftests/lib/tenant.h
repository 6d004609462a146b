/* SPDX-License-Identifier: GPL-2.0-only */
/* Cgroups below TENANT_ROOT, named from there. Functions that return int give 0 or a negative errno. */
#ifndef SELFTESTS_TENANT_H
#define SELFTESTS_TENANT_H

#include <npu/tenant.h>

#define TENANT_ROOT "/tenants"

/* The directory of a cgroup, which is made if need be. It lasts until the next call. */
const char *tenant_dir(const char *name);

/* Move process @pid there, or with 0 the caller. NULL stands for the root of all cgroups. */
int tenant_move(const char *name, pid_t pid);
int tenant_limit(const char *name, uint32_t weight, uint32_t percent);

/* Move the caller out, and remove them all. */
int tenants_remove(void);

/* The sum of the accounts that the caller sees of the cgroup at @path, and one of them. */
struct drm_npu_account_record tenant_account(const char *path);

#endif /* SELFTESTS_TENANT_H */
