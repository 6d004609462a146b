// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Shares
 *
 * Parties make a tree, with the queues as its leaves. Among siblings, the one with
 * the least virtual time goes next: that is the device time that it has had, divided
 * by its weight. So what a party divides itself into changes nothing for the others.
 * Each priority has virtual times of its own.
 */

#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/moduleparam.h>
#include <linux/time64.h>

#include "npu_share.h"
#include "npu_tenant.h"

#define NPU_MIN_SLICE_US	400

static unsigned int time_slice_us = 8000;
module_param(time_slice_us, uint, 0644);
MODULE_PARM_DESC(time_slice_us, "Turn of a client among equals, in us (default 8000, least 400)");

s64 npu_slice_ns(void)
{
	return (s64)max(READ_ONCE(time_slice_us), NPU_MIN_SLICE_US) * NSEC_PER_USEC;
}

/* @party is new, or an idle queue that moves. */
void npu_party_init(struct npu_party *party, struct npu_party *parent)
{
	unsigned int level;

	party->parent = parent;
	party->depth = parent ? parent->depth + 1 : 0;
	party->weight = DRM_NPU_DEFAULT_WEIGHT;
	for (level = 0; level < DRM_NPU_NR_PRIORITIES; level++) {
		RB_CLEAR_NODE(&party->at[level].node);
		party->at[level].vtime = S64_MIN;
		party->at[level].served_weight = DRM_NPU_DEFAULT_WEIGHT;
	}
}

/* What it ran at the old weight would be repaid at the new one, so that is forgotten. */
void npu_party_set_weight(struct npu_party *party, u32 weight, u64 now)
{
	struct npu_share *share, *parent;
	unsigned int level;

	for (level = 0; party->weight != weight && level < DRM_NPU_NR_PRIORITIES; level++) {
		share = &party->at[level];
		parent = &party->parent->at[level];
		share->vtime = parent->vclock;
		if (share->active) {
			parent->active_weight += (s64)weight - party->weight;
			parent->shared_ns = now;
		}
	}
	party->weight = weight;
}

static void npu_party_set_active(struct npu_party *party, unsigned int level, bool active, u64 now)
{
	struct npu_share *share = &party->at[level], *parent = &party->parent->at[level];
	s64 credit;

	share->active = active;
	parent->nr_active += active ? 1 : -1;
	parent->active_weight += active ? party->weight : -(s64)party->weight;
	if (!active)
		return;

	/* Idleness earns a little credit, so that a client with one request at a time keeps up. */
	credit = div_u64(npu_slice_ns(), min(party->weight, parent->served_weight));
	share->vtime = max(share->vtime, parent->vclock - credit);
	if (parent->nr_active == 2)
		parent->shared_ns = now;
}

static bool npu_share_less(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct npu_share, node)->key < rb_entry(b, struct npu_share, node)->key;
}

static s64 npu_party_vtime_after(const struct npu_party *party, unsigned int level, s64 ns)
{
	return party->at[level].vtime + div_s64(ns, party->weight);
}

/* Call after any change to @party. @runnable says whether it has a request to issue. */
void npu_party_update(struct npu_party *party, unsigned int level, bool runnable, u64 now)
{
	struct npu_share *share, *parent;

	for (; party->parent; party = party->parent) {
		share = &party->at[level];
		parent = &party->parent->at[level];
		runnable &= !party->throttled;

		if (!RB_EMPTY_NODE(&share->node)) {
			rb_erase_cached(&share->node, &parent->runnable);
			RB_CLEAR_NODE(&share->node);
		}
		if (share->active != (runnable || share->nr_issued))
			npu_party_set_active(party, level, !share->active, now);
		if (runnable) {
			share->key = npu_party_vtime_after(party, level, share->planned_ns);
			rb_add_cached(&share->node, &parent->runnable, npu_share_less);
		}
		runnable = rb_first_cached(&parent->runnable);
	}
}

static struct npu_party *npu_party_of(struct rb_node *node, unsigned int level)
{
	struct npu_share *share = rb_entry(node, struct npu_share, node);

	return container_of(share - level, struct npu_party, at[0]);
}

/* The leaf whose turn it is, or NULL. */
struct npu_party *npu_party_first(struct npu_party *root, unsigned int level)
{
	struct npu_party *party = root;
	struct rb_node *node;

	while ((node = rb_first_cached(&party->at[level].runnable)))
		party = npu_party_of(node, level);
	return party == root ? NULL : party;
}

/* Note that @count requests, which are to take @ns, have gone into the ring or out of it. */
void npu_party_plan(struct npu_party *party, unsigned int level, s64 ns, int count)
{
	for (; party; party = party->parent) {
		party->at[level].planned_ns += ns;
		party->at[level].nr_issued += count;
	}
}

/* What a run costs @party. Time for which no sibling was asking costs a slice at most. */
static s64 npu_party_cost(const struct npu_party *party, unsigned int level, s64 ran_ns, u64 now)
{
	const struct npu_share *parent = &party->parent->at[level];

	return min_t(s64, ran_ns, (parent->nr_active > 1 ? now - parent->shared_ns : 0) +
				  npu_slice_ns());
}

void npu_party_charge(struct npu_party *party, unsigned int level, s64 ran_ns, u64 now)
{
	struct npu_share *share, *parent;
	u64 cost;

	for (; party->parent; party = party->parent) {
		share = &party->at[level];
		parent = &party->parent->at[level];
		cost = npu_party_cost(party, level, ran_ns, now);

		/* Newcomers start behind the clock, so a stream of them must not stop it. */
		if (parent->nr_active > 1)
			parent->vclock += div64_u64(cost, parent->active_weight);
		parent->vclock = max(parent->vclock, share->vtime);
		parent->served_weight = party->weight;
		share->vtime += div_u64_rem(cost + share->remainder, party->weight,
					    &share->remainder);
	}
}

/* Move two different leaves up to the siblings that they belong to. */
static void npu_parties_meet(struct npu_party **a, struct npu_party **b)
{
	while ((*a)->parent != (*b)->parent) {
		if ((*a)->depth > (*b)->depth)
			*a = (*a)->parent;
		else
			*b = (*b)->parent;
	}
}

/* Whether @party, after @ns more, is ahead of a sibling's @vtime by @margin_ns of the heavier. */
static bool npu_party_leads(const struct npu_party *party, s64 ns, const struct npu_party *sibling,
			    s64 vtime, unsigned int level, s64 margin_ns)
{
	return npu_party_vtime_after(party, level, ns) - vtime >
	       div_s64(margin_ns, max(party->weight, sibling->weight));
}

/* Whether a request that is yet to be issued should precede the last, of @last_ns, of @party. */
bool npu_party_plan_leads(struct npu_party *party, s64 last_ns, unsigned int level, s64 margin_ns)
{
	struct npu_party *other;
	struct rb_node *node;

	for (; party->parent; party = party->parent) {
		node = rb_first_cached(&party->parent->at[level].runnable);
		other = node ? npu_party_of(node, level) : party;
		if (other != party &&
		    npu_party_leads(party, party->at[level].planned_ns - last_ns, other,
				    other->at[level].key, level, margin_ns))
			return true;
	}
	return false;
}

/* Whether a run of @party has put it half a slice ahead of @other. */
bool npu_party_run_leads(struct npu_party *party, s64 ran_ns, struct npu_party *other,
			 unsigned int level, u64 now)
{
	if (party == other)
		return false;

	npu_parties_meet(&party, &other);
	return npu_party_leads(party, npu_party_cost(party, level, ran_ns, now), other,
			       other->at[level].vtime, level, npu_slice_ns() / 2);
}

/* The same, for any party that has a request to issue. */
bool npu_party_run_leads_runnable(struct npu_party *party, s64 ran_ns, unsigned int level, u64 now)
{
	struct rb_node *node;

	for (; party->parent; party = party->parent) {
		node = rb_first_cached(&party->parent->at[level].runnable);
		if (node == &party->at[level].node)
			node = rb_next(node);
		if (node &&
		    npu_party_run_leads(party, ran_ns, npu_party_of(node, level), level, now))
			return true;
	}
	return false;
}
