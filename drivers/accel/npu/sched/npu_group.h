/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_GROUP_H
#define NPU_GROUP_H

#include "npu_cap.h"
#include "npu_share.h"

struct npu_source_tenant;

/**
 * struct npu_group_key - What a group stands for.
 * @cgroup_id: Its cgroup.
 * @member: A user ID, or one of NPU_GROUP_*.
 */
struct npu_group_key {
	u64 cgroup_id;
	u64 member;
};

#define NPU_GROUP_WHOLE		U64_MAX		/* the cgroup with all below it */
#define NPU_GROUP_OWN		(U64_MAX - 1)	/* all users in the cgroup itself */

/**
 * struct npu_group - A party that has other parties below it. Under the scheduler's lock.
 * @party: Its place among them.
 * @key: What it stands for.
 * @node: In the scheduler's tree of groups.
 * @users: The groups, queues and tickets that point to it, and one while it is throttled.
 * @idle_node: In the scheduler's list of groups that have no @users.
 * @idle_ns: Since when it has had none.
 * @cap: Its cap.
 */
struct npu_group {
	struct npu_party party;
	struct npu_group_key key;
	struct rb_node node;
	unsigned int users;
	struct list_head idle_node;
	u64 idle_ns;
	struct npu_cap cap;
};

static inline struct npu_group *npu_parent_group(const struct npu_party *party)
{
	return party->parent ? container_of(party->parent, struct npu_group, party) : NULL;
}

void npu_groups_init(struct npu_sched *sched);
void npu_groups_fini(struct npu_sched *sched);
int npu_group_lookup(struct npu_sched *sched, const struct npu_source_tenant *tenant,
		     struct npu_group **group);

/* Under the scheduler's lock. */
struct npu_group *npu_group_get(struct npu_group *group);
void npu_group_put(struct npu_sched *sched, struct npu_group *group);
struct npu_group *npu_group_of_cgroup(struct npu_sched *sched, u64 cgroup_id);
void npu_group_read_limit(struct npu_sched *sched, struct npu_group *group);

#endif /* NPU_GROUP_H */
