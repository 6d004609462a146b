// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Caps
 *
 * A capped group earns device time at its rate, and can save up a little. Its
 * requests of every priority spend that time as they run. Once it is in debt it is
 * throttled: it leaves the competition on all levels until it has earned enough for
 * a worthwhile turn. Debts carry over, so in any period it has at most its rate,
 * its savings and one overdraft.
 */

#include <linux/math64.h>

#include "npu_sched_state.h"

#define NPU_CAP_SAVINGS		((s64)(10 * NSEC_PER_MSEC) * DRM_NPU_NO_CAP)
#define NPU_CAP_TURN		((s64)(2 * NSEC_PER_MSEC) * DRM_NPU_NO_CAP)

/* Long enough to repay any debt, and short enough to multiply. */
#define NPU_CAP_HORIZON_NS	(3600ULL * NSEC_PER_SEC)

bool npu_group_is_capped(const struct npu_group *group)
{
	while (group && !group->cap.rate)
		group = npu_parent_group(&group->party);
	return group;
}

bool npu_group_is_throttled(const struct npu_group *group)
{
	while (group && !group->party.throttled)
		group = npu_parent_group(&group->party);
	return group;
}

/*
 * A clock that runs while @group or one above it is throttled. A group's own is
 * an offset from real time while it is throttled, and else from its parent's.
 */
u64 npu_group_held_ns(const struct npu_group *group, u64 now)
{
	u64 ns = 0;

	for (; group; group = npu_parent_group(&group->party)) {
		ns += group->cap.held_offset;
		if (group->party.throttled)
			return ns + now;
	}
	return ns;
}

static void npu_group_set_throttled(struct npu_sched *sched, struct npu_group *group, bool on)
{
	u64 held_ns = npu_group_held_ns(group, sched->now);

	group->party.throttled = on;
	group->cap.held_offset += held_ns - npu_group_held_ns(group, sched->now);
	npu_levels_update_group(sched, group);
}

static void npu_group_release(struct npu_sched *sched, struct npu_group *group)
{
	timerqueue_del(&sched->throttled, &group->cap.release);
	npu_group_set_throttled(sched, group, false);
	npu_group_put(sched, group);
}

static void npu_group_throttle(struct npu_sched *sched, struct npu_group *group)
{
	struct npu_cap *cap = &group->cap;

	if (group->party.throttled)
		timerqueue_del(&sched->throttled, &cap->release);
	else
		npu_group_set_throttled(sched, npu_group_get(group), true);

	timerqueue_init(&cap->release);
	cap->release.expires = sched->now + div_u64(NPU_CAP_TURN - cap->budget, cap->rate);
	timerqueue_add(&sched->throttled, &cap->release);
}

/* What it earned while it was using @used_ns does not count as saved. */
static void npu_cap_settle(struct npu_cap *cap, s64 used_ns, u64 now)
{
	s64 elapsed_ns = min(now - cap->updated_ns, NPU_CAP_HORIZON_NS);

	cap->budget = min(cap->budget + elapsed_ns * cap->rate,
			  NPU_CAP_SAVINGS + used_ns * cap->rate) - used_ns * DRM_NPU_NO_CAP;
	cap->updated_ns = now;
}

void npu_cap_set(struct npu_sched *sched, struct npu_group *group, u32 rate)
{
	struct npu_cap *cap = &group->cap;

	rate = rate == DRM_NPU_NO_CAP ? 0 : rate;
	if (cap->rate == rate)
		return;

	if (!cap->rate)
		cap->budget = NPU_CAP_SAVINGS;
	npu_cap_settle(cap, 0, sched->now);
	cap->rate = rate;
	if (rate && cap->budget < 0)
		npu_group_throttle(sched, group);
	else if (group->party.throttled)
		npu_group_release(sched, group);
}

/* Have the caps above @ticket pay for what it has run since the last call. */
void npu_caps_charge(struct npu_sched *sched, struct npu_ticket *ticket)
{
	u64 used_ns = npu_ticket_step_ns(ticket, &ticket->charged_ns);
	struct npu_group *group;

	for (group = ticket->group; group; group = npu_parent_group(&group->party)) {
		if (!group->cap.rate)
			continue;
		npu_cap_settle(&group->cap, used_ns, sched->now);
		if (group->cap.budget < 0)
			npu_group_throttle(sched, group);
	}
}

/* When the first throttled group is to be released, or U64_MAX. */
u64 npu_caps_next_release(struct npu_sched *sched)
{
	struct timerqueue_node *next = timerqueue_getnext(&sched->throttled);

	return next ? next->expires : U64_MAX;
}

/* Release the groups that are due by @until_ns. */
void npu_caps_release(struct npu_sched *sched, u64 until_ns)
{
	struct timerqueue_node *next;

	while ((next = timerqueue_getnext(&sched->throttled)) && next->expires <= until_ns)
		npu_group_release(sched, container_of(next, struct npu_group, cap.release));
}
