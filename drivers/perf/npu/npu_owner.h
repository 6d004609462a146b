/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_OWNER_H
#define NPU_OWNER_H

#include <linux/cgroup.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/uidgid.h>

#include "npu_log.h"

/**
 * struct npu_owner - A process as it was when it submitted or annotated.
 * @ref: Held by the cache, requests, accounts and log entries.
 * @log_users: Log entries that hold it. Under the log's lock; all else is constant.
 * @size: The memory that it keeps in use.
 * @uid: Its effective user.
 * @user: What that user holds.
 * @comm: Its command name.
 * @printable_comm: That name, for tracepoints.
 * @cgroup_level: Depth of its cgroup; the root's is 0.
 * @cgroup_ids: The IDs of its cgroup's ancestors by level, and then of the cgroup.
 * @cgroup_path: From the root of the hierarchy.
 * @cgroup_hash: A hash of @cgroup_path.
 * @nr_pids: Length of @pids.
 * @pids: The process, its parent, and so on up. The kernel has one, which is NULL.
 *
 * It copies what it needs of the cgroup, so that the log keeps no dead one alive.
 */
struct npu_owner {
	refcount_t ref;
	unsigned int log_users;
	size_t size;
	kuid_t uid;
	struct npu_user *user;
	char comm[TASK_COMM_LEN];
	char printable_comm[TASK_COMM_LEN];
	unsigned int cgroup_level;
	u64 *cgroup_ids;
	char *cgroup_path;
	u32 cgroup_hash;
	unsigned int nr_pids;
	struct pid *pids[];
};

/**
 * struct npu_viewer - Whom records are read for.
 * @sees_all: Has CAP_PERFMON.
 * @cred: Its user and user namespace.
 * @pid_ns: Its PID namespace.
 * @cgroup_level: Depth of the root of its cgroup namespace.
 * @cgroup_id: That cgroup.
 */
struct npu_viewer {
	bool sees_all;
	const struct cred *cred;
	struct pid_namespace *pid_ns;
	unsigned int cgroup_level;
	u64 cgroup_id;
};

static inline u64 npu_owner_cgroup_id(const struct npu_owner *owner)
{
	return owner->cgroup_ids[owner->cgroup_level];
}

static inline struct npu_owner *npu_owner_get(struct npu_owner *owner)
{
	refcount_inc(&owner->ref);
	return owner;
}

static inline bool npu_owner_is_kernel(const struct npu_owner *owner)
{
	return !owner->pids[0];
}

static inline bool npu_cgroup_is_there(const struct cgroup *cgrp)
{
	return READ_ONCE(cgrp->self.flags) & CSS_ONLINE;
}

int npu_owners_init(void);
void npu_owners_exit(void);

struct npu_owner *npu_owner_get_current(gfp_t gfp);
void npu_owner_put(struct npu_owner *owner);
bool npu_owner_in_cgroup(const struct npu_owner *owner, u64 cgroup_id);
bool npu_owner_cgroup_is_there(const struct npu_owner *owner);
unsigned int npu_owners_common_level(const struct npu_owner *a, const struct npu_owner *b,
				     unsigned int level);

void npu_viewer_init(struct npu_viewer *viewer);
void npu_viewer_fini(struct npu_viewer *viewer);
bool npu_viewer_may_see(const struct npu_viewer *viewer, const struct npu_owner *owner);
void npu_viewer_identify(const struct npu_viewer *viewer, const struct npu_owner *owner,
			 struct pid *thread, struct drm_npu_identity *who);
const char *npu_viewer_cgroup_path(const struct npu_viewer *viewer, const struct npu_owner *owner);

#endif /* NPU_OWNER_H */
