// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Groups
 *
 * The tree of parties follows that of the cgroups that use the device. Beside its
 * child cgroups, a cgroup has one party of the default weight for the tasks that
 * are in it, with a party below for each of their users, and their queues below that.
 *
 * A group stays for a while after its last client has gone, so that a tenant does
 * not shed its debts by running one short process after another.
 */

#include <linux/slab.h>

#include "npu_sched_state.h"

#define NPU_GROUP_LINGER_NS	(2 * NSEC_PER_SEC)

/* How many idle groups may be freed for each that is made. */
#define NPU_GROUP_REAP		4

#define to_npu_group(n) rb_entry_safe(n, struct npu_group, node)

static int npu_group_compare(const void *wanted, const struct rb_node *node)
{
	const struct npu_group_key *a = wanted, *b = &rb_entry(node, struct npu_group, node)->key;

	if (a->cgroup_id != b->cgroup_id)
		return a->cgroup_id < b->cgroup_id ? -1 : 1;
	return a->member < b->member ? -1 : a->member > b->member;
}

static bool npu_group_less(struct rb_node *a, const struct rb_node *b)
{
	return npu_group_compare(&rb_entry(a, struct npu_group, node)->key, b) < 0;
}

static struct npu_group *npu_group_find(struct npu_sched *sched, struct npu_group_key key)
{
	return to_npu_group(rb_find(&key, &sched->groups, npu_group_compare));
}

struct npu_group *npu_group_of_cgroup(struct npu_sched *sched, u64 cgroup_id)
{
	return npu_group_find(sched, (struct npu_group_key) { cgroup_id, NPU_GROUP_WHOLE });
}

struct npu_group *npu_group_get(struct npu_group *group)
{
	if (!group->users++)
		list_del(&group->idle_node);
	return group;
}

void npu_group_put(struct npu_sched *sched, struct npu_group *group)
{
	if (!group || --group->users)
		return;

	group->idle_ns = sched->now;
	list_add_tail(&group->idle_node, &sched->idle_groups);
}

static void npu_groups_reap(struct npu_sched *sched, unsigned int most, u64 linger_ns)
{
	struct npu_group *group;

	while (most-- && (group = list_first_entry_or_null(&sched->idle_groups, struct npu_group,
							   idle_node)) &&
	       sched->now - group->idle_ns >= linger_ns) {
		list_del(&group->idle_node);
		rb_erase(&group->node, &sched->groups);
		npu_group_put(sched, npu_parent_group(&group->party));
		kfree(group);
	}
}

void npu_group_read_limit(struct npu_sched *sched, struct npu_group *group)
{
	struct drm_npu_limit limit = npu_source_limit(group->key.cgroup_id);

	npu_party_set_weight(&group->party, limit.weight, sched->now);
	npu_cap_set(sched, group, limit.cap);
}

static void npu_group_add(struct npu_sched *sched, struct npu_group *group,
			  struct npu_group *parent, struct npu_group_key key)
{
	npu_party_init(&group->party, &npu_group_get(parent)->party);
	group->key = key;
	INIT_LIST_HEAD(&group->idle_node);
	rb_add(&group->node, &sched->groups, npu_group_less);
	if (key.member == NPU_GROUP_WHOLE)
		npu_group_read_limit(sched, group);
}

/* Move the reference *@group to its child that has @key, which is made if need be. */
static int npu_group_descend(struct npu_sched *sched, struct npu_group **group,
			     struct npu_group_key key)
{
	struct npu_group *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	struct npu_group *child;

	if (!fresh)
		return -ENOMEM;

	guard(spinlock_irq)(&sched->lock);

	sched->now = ktime_get_ns();
	child = npu_group_find(sched, key);
	if (!child) {
		npu_groups_reap(sched, NPU_GROUP_REAP, NPU_GROUP_LINGER_NS);
		child = no_free_ptr(fresh);
		npu_group_add(sched, child, *group, key);
	}
	npu_group_put(sched, *group);
	*group = npu_group_get(child);
	return 0;
}

/* Make *@group, which is NULL or a reference that only the caller changes, that of @tenant. */
int npu_group_lookup(struct npu_sched *sched, const struct npu_source_tenant *tenant,
		     struct npu_group **group)
{
	unsigned int i, depth = min(tenant->depth, DRM_NPU_MAX_LIMIT_DEPTH);
	const struct npu_group_key user = { tenant->cgroup_ids[depth], __kuid_val(tenant->uid) };
	struct npu_group *found;
	int ret = 0;

	if (*group && !npu_group_compare(&user, &(*group)->node))
		return 0;

	scoped_guard(spinlock_irq, &sched->lock)
		found = npu_group_get(&sched->root);
	for (i = 1; i <= depth && !ret; i++)
		ret = npu_group_descend(sched, &found, (struct npu_group_key) {
			tenant->cgroup_ids[i], NPU_GROUP_WHOLE });
	ret = ret ?: npu_group_descend(sched, &found, (struct npu_group_key) {
		user.cgroup_id, NPU_GROUP_OWN });
	ret = ret ?: npu_group_descend(sched, &found, user);

	guard(spinlock_irq)(&sched->lock);
	if (!ret)
		swap(found, *group);
	npu_group_put(sched, found);
	return ret;
}

void npu_groups_init(struct npu_sched *sched)
{
	INIT_LIST_HEAD(&sched->idle_groups);
	npu_party_init(&sched->root.party, NULL);
	sched->root.users = 1;
}

/* No queue is left. */
void npu_groups_fini(struct npu_sched *sched)
{
	npu_groups_reap(sched, UINT_MAX, 0);
	WARN_ON(!RB_EMPTY_ROOT(&sched->groups));
}
