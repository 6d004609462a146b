/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_USER_H
#define NPU_USER_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

/**
 * struct npu_user - What one user holds of the memory that all share.
 * @ref: Held by its owners and cursors, and by the models that it pays for.
 * @node: In the table of users.
 * @uid: The user.
 * @account_bytes: The size of the accounts that it opened. Under the accounts' lock.
 * @entries: Its part of the log, oldest first. This and the rest are under the log's lock.
 * @cursors: The cursors that see only @entries.
 * @log_bytes: What it pays for in the log.
 * @log_node: In the log's tree of holders, while it has @entries.
 */
struct npu_user {
	refcount_t ref;
	struct hlist_node node;
	kuid_t uid;
	size_t account_bytes;

	struct list_head entries;
	struct list_head cursors;
	u64 log_bytes;
	struct rb_node log_node;
};

static inline struct npu_user *npu_user_get(struct npu_user *user)
{
	refcount_inc(&user->ref);
	return user;
}

struct npu_user *npu_user_lookup(kuid_t uid, gfp_t gfp);
void npu_user_put(struct npu_user *user);

#endif /* NPU_USER_H */
