// SPDX-License-Identifier: GPL-2.0-only
/* The table of the users who have something in the log or an account. */

#include <linux/hashtable.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "npu_user.h"

static DEFINE_HASHTABLE(npu_users, 10);
static DEFINE_SPINLOCK(npu_users_lock);

/* Returns a reference, or NULL without memory. */
struct npu_user *npu_user_lookup(kuid_t uid, gfp_t gfp)
{
	struct npu_user *fresh __free(kfree) = kzalloc(sizeof(*fresh), gfp);
	struct npu_user *user;

	if (!fresh)
		return NULL;

	guard(spinlock_irqsave)(&npu_users_lock);
	hash_for_each_possible(npu_users, user, node, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			return npu_user_get(user);

	refcount_set(&fresh->ref, 1);
	fresh->uid = uid;
	INIT_LIST_HEAD(&fresh->entries);
	INIT_LIST_HEAD(&fresh->cursors);
	RB_CLEAR_NODE(&fresh->log_node);
	hash_add(npu_users, &fresh->node, __kuid_val(uid));
	return no_free_ptr(fresh);
}

void npu_user_put(struct npu_user *user)
{
	if (!user || refcount_dec_not_one(&user->ref))
		return;

	guard(spinlock_irqsave)(&npu_users_lock);
	if (refcount_dec_and_test(&user->ref)) {
		hash_del(&user->node);
		kfree(user);
	}
}
