// SPDX-License-Identifier: GPL-2.0-only
/* Who did something, and who may see that they did. */

#include <linux/capability.h>
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/jhash.h>
#include <linux/nsproxy.h>
#include <linux/pid_namespace.h>
#include <linux/random.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "npu_builtin.h"
#include "npu_owner.h"
#include "npu_text.h"
#include "npu_user.h"

#define NPU_NR_RECENT_OWNERS	1024

/* The last owner to be made for each remainder of a process ID, and most likely the next. */
static struct npu_owner *npu_recent_owners[NPU_NR_RECENT_OWNERS];
static DEFINE_SPINLOCK(npu_recent_owners_lock);

/* Owns what kernel threads and interrupts submit. */
static struct npu_owner *npu_kernel_owner;

static u32 npu_path_seed;

void npu_owner_put(struct npu_owner *owner)
{
	unsigned int i;

	if (!owner || !refcount_dec_and_test(&owner->ref))
		return;

	for (i = 0; i < owner->nr_pids; i++)
		put_pid(owner->pids[i]);
	npu_user_put(owner->user);
	kfree(owner->cgroup_ids);
	kfree(owner->cgroup_path);
	kfree(owner);
}

static struct cgroup *npu_get_current_cgroup(void)
{
	struct cgroup *cgrp;

	/* Fails only for a cgroup that the task has just been moved out of. */
	guard(rcu)();
	do {
		cgrp = task_dfl_cgroup(current);
	} while (!cgroup_tryget(cgrp));
	return cgrp;
}

static int npu_owner_copy_cgroup(struct npu_owner *owner, struct cgroup *cgrp, gfp_t gfp)
{
	char *path __free(kfree) = kmalloc(PATH_MAX, gfp);
	int level;

	if (!path)
		return -ENOMEM;

	/* A path that is too long is cut short; the IDs still tell cgroups apart. */
	*path = 0;
	cgroup_path(cgrp, path, PATH_MAX);
	owner->cgroup_path = kstrdup(path, gfp);
	owner->cgroup_ids = kcalloc(cgrp->level + 1, sizeof(u64), gfp | __GFP_NOWARN);
	if (!owner->cgroup_path || !owner->cgroup_ids)
		return -ENOMEM;

	owner->cgroup_hash = jhash(path, strlen(path), npu_path_seed);
	owner->cgroup_level = cgrp->level;
	for (level = 0; level <= cgrp->level; level++)
		owner->cgroup_ids[level] = cgroup_id(cgroup_ancestor(cgrp, level));
	return 0;
}

/* Count the calling process and its ancestors up to @room; take them if there are @pids. */
static unsigned int npu_current_lineage(struct pid **pids, unsigned int room)
{
	struct task_struct *task = current;
	unsigned int count;

	guard(rcu)();
	for (count = 0; count < room && task->pid && pid_alive(task); count++) {
		if (pids)
			pids[count] = get_pid(task_tgid(task));
		task = rcu_dereference(task->real_parent);
	}
	return count;
}

static struct npu_owner *npu_owner_alloc(const char *comm, kuid_t uid, struct cgroup *cgrp,
					 unsigned int nr_pids, gfp_t gfp)
{
	struct npu_owner *owner = kzalloc(struct_size(owner, pids, nr_pids), gfp);

	if (!owner)
		return NULL;

	refcount_set(&owner->ref, 1);
	strscpy_pad(owner->comm, comm, sizeof(owner->comm));
	npu_text_copy_printable(owner->printable_comm, owner->comm, sizeof(owner->comm));
	owner->nr_pids = nr_pids;
	owner->uid = uid;
	owner->user = npu_user_lookup(uid, gfp);
	if (!owner->user || npu_owner_copy_cgroup(owner, cgrp, gfp)) {
		npu_owner_put(owner);
		return NULL;
	}

	owner->size = ksize(owner) + ksize(owner->cgroup_ids) + ksize(owner->cgroup_path) +
		      nr_pids * sizeof(struct pid);
	return owner;
}

static struct npu_owner *npu_owner_create(gfp_t gfp)
{
	unsigned int room = npu_current_lineage(NULL, DRM_NPU_MAX_ANCESTORS + 1);
	struct cgroup *cgrp = npu_get_current_cgroup();
	struct npu_owner *owner;

	owner = npu_owner_alloc(current->group_leader->comm, current_euid(), cgrp, room, gfp);
	cgroup_put(cgrp);
	if (owner)
		owner->nr_pids = npu_current_lineage(owner->pids, room);
	return owner;
}

static bool npu_owner_is_current(const struct npu_owner *owner)
{
	guard(rcu)();
	return owner->pids[0] == task_tgid(current) && uid_eq(owner->uid, current_euid()) &&
	       npu_owner_cgroup_id(owner) == cgroup_id(task_dfl_cgroup(current)) &&
	       !memcmp(owner->comm, current->group_leader->comm, sizeof(owner->comm));
}

bool npu_owner_in_cgroup(const struct npu_owner *owner, u64 cgroup_id)
{
	unsigned int level;

	for (level = 0; level <= owner->cgroup_level; level++)
		if (owner->cgroup_ids[level] == cgroup_id)
			return true;
	return false;
}

/* For the calling task's owner. It errs towards "no" if the task has only just moved. */
bool npu_owner_cgroup_is_there(const struct npu_owner *owner)
{
	struct cgroup *cgrp;

	guard(rcu)();
	cgrp = task_dfl_cgroup(current);
	return !owner->cgroup_level ||
	       (cgroup_id(cgrp) == npu_owner_cgroup_id(owner) && npu_cgroup_is_there(cgrp));
}

/* The depth of the innermost PID namespace that has both, down to @level. */
unsigned int npu_owners_common_level(const struct npu_owner *a, const struct npu_owner *b,
				     unsigned int level)
{
	const struct pid *x = a->pids[0], *y = b->pids[0];

	if (!level || !x || !y)
		return 0;

	level = min3(level, x->level, y->level);
	while (x->numbers[level].ns != y->numbers[level].ns)
		level--;
	return level;
}

/* Returns a reference to the calling process as it is now, or NULL without memory. */
struct npu_owner *npu_owner_get_current(gfp_t gfp)
{
	struct npu_owner **slot = &npu_recent_owners[current->tgid % NPU_NR_RECENT_OWNERS];
	struct npu_owner *owner, *old;

	if (!in_task() || current->flags & PF_KTHREAD || !pid_alive(current))
		return npu_owner_get(npu_kernel_owner);

	scoped_guard(spinlock_irqsave, &npu_recent_owners_lock)
		if (*slot && npu_owner_is_current(*slot))
			return npu_owner_get(*slot);

	owner = npu_owner_create(gfp);
	if (!owner)
		return NULL;

	old = npu_owner_get(owner);
	scoped_guard(spinlock_irqsave, &npu_recent_owners_lock)
		swap(old, *slot);
	npu_owner_put(old);
	return owner;
}

int npu_owners_init(void)
{
	npu_path_seed = get_random_u32();
	npu_kernel_owner = npu_owner_alloc("[kernel]", GLOBAL_ROOT_UID, &cgrp_dfl_root.cgrp, 1,
					   GFP_KERNEL);
	return npu_kernel_owner ? 0 : -ENOMEM;
}

void npu_owners_exit(void)
{
	unsigned int i;

	for (i = 0; i < NPU_NR_RECENT_OWNERS; i++)
		npu_owner_put(npu_recent_owners[i]);
	npu_owner_put(npu_kernel_owner);
}

/* perfmon_capable(), without an audit record for each ordinary user who looks. */
static bool npu_current_sees_all(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_PERFMON) ||
	       ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN);
}

/* Take the calling task's credentials and namespaces. */
void npu_viewer_init(struct npu_viewer *viewer)
{
	struct cgroup *root = current->nsproxy->cgroup_ns->root_cset->dfl_cgrp;

	viewer->sees_all = npu_current_sees_all();
	viewer->cred = get_current_cred();
	viewer->pid_ns = get_pid_ns(task_active_pid_ns(current));
	viewer->cgroup_level = root->level;
	viewer->cgroup_id = cgroup_id(root);
}

void npu_viewer_fini(struct npu_viewer *viewer)
{
	put_pid_ns(viewer->pid_ns);
	put_cred(viewer->cred);
}

bool npu_viewer_may_see(const struct npu_viewer *viewer, const struct npu_owner *owner)
{
	return viewer->sees_all || (uid_eq(viewer->cred->euid, owner->uid) &&
				    pid_nr_ns(owner->pids[0], viewer->pid_ns));
}

bool npu_current_may_see(kuid_t uid, struct pid *pid)
{
	return (uid_eq(current_euid(), uid) && pid_vnr(pid)) || npu_current_sees_all();
}

void npu_viewer_identify(const struct npu_viewer *viewer, const struct npu_owner *owner,
			 struct pid *thread, struct drm_npu_identity *who)
{
	*who = (struct drm_npu_identity) {
		.pid = pid_nr_ns(owner->pids[0], viewer->pid_ns),
		.tid = pid_nr_ns(thread, viewer->pid_ns),
		.uid = from_kuid_munged(viewer->cred->user_ns, owner->uid),
		.cgroup_id = npu_owner_cgroup_id(owner),
	};
	memcpy(who->comm, owner->comm, sizeof(who->comm));
}

/* The names of cgroups outside the viewer's namespace are not its to know. */
const char *npu_viewer_cgroup_path(const struct npu_viewer *viewer, const struct npu_owner *owner)
{
	const char *path = owner->cgroup_path;
	unsigned int level = viewer->cgroup_level;

	if (level > owner->cgroup_level || owner->cgroup_ids[level] != viewer->cgroup_id)
		return "/..";

	for (; level && *path; level--)
		path = strchrnul(path + 1, '/');
	return *path ? path : "/";
}
