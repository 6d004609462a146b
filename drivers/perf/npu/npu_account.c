// SPDX-License-Identifier: GPL-2.0-only

/**
 * DOC: Accounts
 *
 * An account has the running totals of one cgroup, user and device, so that a bill
 * never depends on a reader keeping up with the log. The accounts of a cgroup make
 * a book, which goes by the cgroup's path: a service that is restarted gets a new
 * cgroup of the same name, and its totals go on.
 *
 * A book outlives its cgroup for long enough to be read. The accounts have a budget
 * in bytes, and a user may open another while it holds less than is still free. So
 * one who makes cgroups without end leaves half for the others. What finds no room
 * is charged to its device's account in the book of overflow.
 */

#include <linux/hashtable.h>
#include <linux/moduleparam.h>
#include <linux/pid_namespace.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "npu_account.h"
#include "npu_log_output.h"
#include "npu_user.h"

/* A removed cgroup's book gives way to a new account once it has had this long to be read. */
#define NPU_LEAST_LINGER_S	300U

static unsigned int accounts_size_kib = SZ_64K;
module_param(accounts_size_kib, uint, 0644);
MODULE_PARM_DESC(accounts_size_kib, "Most memory for the cgroups' totals, in KiB (default 65536)");

static unsigned int accounts_linger_s = 3600;
module_param(accounts_linger_s, uint, 0644);
MODULE_PARM_DESC(accounts_linger_s, "How long a removed cgroup's totals stay, in s (default 3600)");

/**
 * struct npu_book - The accounts of one cgroup.
 * @owner: A process that was in the cgroup; NULL in the book of overflow.
 * @by_path: In the table of books by path.
 * @by_id: In the table of books by ID, while the cgroup is there.
 * @removed_node: In the list of removed cgroups' books, from @removed_ns on.
 * @removed_ns: When the cgroup was removed, or 0.
 * @nr_active: Requests that hold one of @accounts.
 * @accounts: Its accounts.
 */
struct npu_book {
	struct npu_owner *owner;
	struct hlist_node by_path;
	struct hlist_node by_id;
	struct list_head removed_node;
	u64 removed_ns;
	unsigned long nr_active;
	struct list_head accounts;
};

/**
 * struct npu_account - What one user had of one device.
 * @book: Its cgroup.
 * @owner: The process that opened it; NULL in the book of overflow.
 * @devt: The device's node.
 * @pid_level: Depth of the innermost PID namespace that all its submitters were in.
 * @size: What it counts for against the budget.
 * @serial: Its place in listings.
 * @by_key: In the table of accounts.
 * @by_serial: In the tree of accounts.
 * @in_book: In the list of @book.
 * @record: What readers get, but for the cgroup and the user.
 */
struct npu_account {
	struct npu_book *book;
	struct npu_owner *owner;
	dev_t devt;
	unsigned int pid_level;
	size_t size;
	u64 serial;
	struct hlist_node by_key;
	struct rb_node by_serial;
	struct list_head in_book;
	struct drm_npu_account_record record;
};

/* Covers all books and accounts, and the times of each source. */
static DEFINE_SPINLOCK(npu_accounts_lock);

static struct {
	DECLARE_HASHTABLE(by_key, 13);
	DECLARE_HASHTABLE(books_by_path, 11);
	DECLARE_HASHTABLE(books_by_id, 11);
	struct rb_root by_serial;
	u64 last_serial;
	size_t used;
} npu_accounts;

static LIST_HEAD(npu_removed_books);

static struct npu_book npu_overflow = { .accounts = LIST_HEAD_INIT(npu_overflow.accounts) };

static u64 npu_account_key(const struct npu_owner *owner, dev_t devt)
{
	return ((u64)owner->cgroup_hash << 32 | __kuid_val(owner->uid)) ^ (u64)devt << 16;
}

static struct npu_account *npu_account_find(const struct npu_owner *owner, dev_t devt)
{
	struct npu_account *account;

	hash_for_each_possible(npu_accounts.by_key, account, by_key, npu_account_key(owner, devt))
		if (account->devt == devt && account->owner->user == owner->user &&
		    npu_owner_cgroup_id(account->book->owner) == npu_owner_cgroup_id(owner))
			return account;
	return NULL;
}

static struct npu_account *npu_overflow_find(dev_t devt)
{
	struct npu_account *account;

	list_for_each_entry(account, &npu_overflow.accounts, in_book)
		if (account->devt == devt)
			return account;
	return NULL;
}

static struct npu_book *npu_book_find(const struct npu_owner *owner)
{
	struct npu_book *book;

	hash_for_each_possible(npu_accounts.books_by_path, book, by_path, owner->cgroup_hash)
		if (!strcmp(book->owner->cgroup_path, owner->cgroup_path))
			return book;
	return NULL;
}

static void npu_book_set_removed(struct npu_book *book, bool removed)
{
	hash_del(&book->by_id);
	list_del_init(&book->removed_node);
	book->removed_ns = removed ? ktime_get_ns() : 0;
	if (removed)
		list_add_tail(&book->removed_node, &npu_removed_books);
	else
		hash_add(npu_accounts.books_by_id, &book->by_id, npu_owner_cgroup_id(book->owner));
}

/* Give @book to the cgroup of @owner, which is the calling task. */
static void npu_book_assign(struct npu_book *book, struct npu_owner *owner)
{
	struct npu_owner *old = book->owner;

	book->owner = npu_owner_get(owner);
	npu_owner_put(old);
	/* A removal from here on waits for the lock, and then finds the book. */
	npu_book_set_removed(book, !npu_owner_cgroup_is_there(owner));
}

static void npu_book_empty(struct npu_book *book)
{
	struct npu_account *account, *next;

	list_for_each_entry_safe(account, next, &book->accounts, in_book) {
		hash_del(&account->by_key);
		rb_erase(&account->by_serial, &npu_accounts.by_serial);
		npu_accounts.used -= account->size;
		if (account->owner)
			account->owner->user->account_bytes -= account->size;
		npu_owner_put(account->owner);
		kfree(account);
	}
}

static void npu_book_destroy(struct npu_book *book)
{
	npu_book_empty(book);
	hash_del(&book->by_path);
	hash_del(&book->by_id);
	list_del(&book->removed_node);
	npu_owner_put(book->owner);
	kfree(book);
}

/* Deal with the oldest book, if its cgroup went @seconds ago. Returns whether it did. */
static bool npu_books_expire_one(unsigned int seconds)
{
	struct npu_book *book;

	guard(spinlock_irqsave)(&npu_accounts_lock);

	book = list_first_entry_or_null(&npu_removed_books, struct npu_book, removed_node);
	if (!book || ktime_get_ns() - book->removed_ns <= (u64)max(seconds, 1U) * NSEC_PER_SEC)
		return false;

	if (book->nr_active)
		npu_book_set_removed(book, true);
	else
		npu_book_destroy(book);
	return true;
}

static bool npu_accounts_have_room(const struct npu_user *user)
{
	return READ_ONCE(npu_accounts.used) + READ_ONCE(user->account_bytes) <
	       (u64)READ_ONCE(accounts_size_kib) * SZ_1K;
}

static void npu_accounts_make_room(const struct npu_user *user)
{
	unsigned int linger_s = READ_ONCE(accounts_linger_s), tries = 8;

	while (tries-- && npu_books_expire_one(npu_accounts_have_room(user) ?
					       linger_s : min(linger_s, NPU_LEAST_LINGER_S)))
		;
}

static bool npu_account_less(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct npu_account, by_serial)->serial <
	       rb_entry(b, struct npu_account, by_serial)->serial;
}

static void npu_account_add(struct npu_account *account, struct npu_book *book,
			    const struct npu_source *source)
{
	account->book = book;
	account->devt = source->devt;
	account->serial = ++npu_accounts.last_serial;
	account->record.created_ns = ktime_get_ns();
	strscpy(account->record.node, source->node_name);
	rb_add(&account->by_serial, &npu_accounts.by_serial, npu_account_less);
	list_add(&account->in_book, &book->accounts);
}

static void npu_account_add_owner(struct npu_account *account, struct npu_owner *owner, size_t size)
{
	account->owner = npu_owner_get(owner);
	account->pid_level = UINT_MAX;
	account->size = size + ksize(account) + owner->size;
	npu_accounts.used += account->size;
	owner->user->account_bytes += account->size;
	hash_add(npu_accounts.by_key, &account->by_key, npu_account_key(owner, account->devt));
}

static void npu_account_hold(struct npu_account *account, struct npu_source_request *req)
{
	if (account->owner)
		account->pid_level = npu_owners_common_level(account->owner, req->owner,
							     account->pid_level);
	account->record.device = req->source->index;
	account->record.counter_mask |= req->source->counter_mask;
	account->record.nr_active++;
	account->book->nr_active++;
	req->account = account;
}

static int npu_account_create(struct npu_source_request *req, gfp_t gfp)
{
	struct npu_account *fresh __free(kfree) = kzalloc(sizeof(*fresh), gfp);
	struct npu_book *fresh_book __free(kfree) = kzalloc(sizeof(*fresh_book), gfp);
	dev_t devt = req->source->devt;
	struct npu_owner *owner = req->owner;
	struct npu_account *account;
	struct npu_book *book;
	size_t size = 0;

	if (!fresh || !fresh_book)
		return -ENOMEM;
	npu_accounts_make_room(owner->user);

	guard(spinlock_irqsave)(&npu_accounts_lock);

	book = npu_book_find(owner);
	if (book &&
	    (book->removed_ns || npu_owner_cgroup_id(book->owner) != npu_owner_cgroup_id(owner)))
		npu_book_assign(book, owner);
	account = npu_account_find(owner, devt);

	if (!account && npu_accounts_have_room(owner->user)) {
		if (!book) {
			book = no_free_ptr(fresh_book);
			size = ksize(book) + owner->size;
			INIT_LIST_HEAD(&book->removed_node);
			INIT_LIST_HEAD(&book->accounts);
			hash_add(npu_accounts.books_by_path, &book->by_path, owner->cgroup_hash);
			npu_book_assign(book, owner);
		}
		account = no_free_ptr(fresh);
		npu_account_add(account, book, req->source);
		npu_account_add_owner(account, owner, size);
	}

	account = account ?: npu_overflow_find(devt);
	if (!account) {
		account = no_free_ptr(fresh);
		npu_account_add(account, &npu_overflow, req->source);
	}
	npu_account_hold(account, req);
	return 0;
}

int npu_account_open(struct npu_source_request *req, gfp_t gfp)
{
	struct npu_account *account;

	scoped_guard(spinlock_irqsave, &npu_accounts_lock) {
		account = npu_account_find(req->owner, req->source->devt);
		if (account && !account->book->removed_ns) {
			npu_account_hold(account, req);
			return 0;
		}
	}
	return npu_account_create(req, gfp);
}

static void npu_account_unhold(struct npu_source_request *req)
{
	req->account->record.nr_active--;
	req->account->book->nr_active--;
	req->account = NULL;
}

static unsigned int npu_bucket_of(u64 ns)
{
	unsigned int bucket = 0;

	while (ns > drm_npu_bucket_limit_ns(bucket))
		bucket++;
	return bucket;
}

void npu_account_charge(struct npu_source_request *req, const struct drm_npu_result *result)
{
	u64 latency_ns = result->end_ns - min(result->end_ns, result->submit_ns);
	u64 queue_ns = result->counters.v[NPU_COUNTER_QUEUE_NS];
	struct drm_npu_account *sums = &req->account->record.sums;
	unsigned int i;

	guard(spinlock_irqsave)(&npu_accounts_lock);

	for (i = 0; i < NPU_NR_COUNTERS; i++)
		sums->counters.v[i] += result->counters.v[i];
	sums->latency_ns += latency_ns;
	sums->latencies[npu_bucket_of(latency_ns)]++;
	sums->queue_times[npu_bucket_of(queue_ns)]++;
	if (req->source->times)
		drm_npu_times_add(req->source->times, latency_ns, queue_ns);
	npu_account_unhold(req);
}

void npu_account_release(struct npu_source_request *req)
{
	if (!req->account)
		return;

	guard(spinlock_irqsave)(&npu_accounts_lock);
	npu_account_unhold(req);
}

void npu_accounts_copy_times(const struct npu_source *source, struct drm_npu_times *times)
{
	guard(spinlock_irqsave)(&npu_accounts_lock);
	*times = *source->times;
}

/* Requests may retire after their source has been unregistered. */
void npu_accounts_free_times(struct npu_source *source)
{
	guard(spinlock_irqsave)(&npu_accounts_lock);
	kfree(source->times);
	source->times = NULL;
}

void npu_accounts_note_removal(u64 cgroup_id)
{
	struct hlist_node *next;
	struct npu_book *book;

	guard(spinlock_irqsave)(&npu_accounts_lock);
	hash_for_each_possible_safe(npu_accounts.books_by_id, book, next, by_id, cgroup_id)
		if (npu_owner_cgroup_id(book->owner) == cgroup_id)
			npu_book_set_removed(book, true);
}

static int npu_account_follows(const void *serial, const struct rb_node *node)
{
	return rb_entry(node, struct npu_account, by_serial)->serial <= *(const u64 *)serial;
}

static bool npu_account_is_visible(const struct npu_account *account,
				   const struct npu_viewer *viewer)
{
	return viewer->sees_all || (account->owner && npu_viewer_may_see(viewer, account->owner) &&
				    viewer->pid_ns->level <= account->pid_level);
}

/* Add the account after *@position and move past it. Returns 1, 0 at the end, or an error. */
static int npu_accounts_list_one(struct npu_log_output *out, u64 *position)
{
	struct drm_npu_account_record record;
	struct npu_owner *owner = NULL;
	struct npu_account *account;
	u64 serial;
	int ret;

	scoped_guard(spinlock_irqsave, &npu_accounts_lock) {
		account = rb_entry_safe(rb_find_first(position, &npu_accounts.by_serial,
						      npu_account_follows),
					struct npu_account, by_serial);
		if (!account)
			return 0;

		serial = account->serial;
		if (!npu_account_is_visible(account, out->viewer)) {
			*position = serial;
			return 1;
		}
		record = account->record;
		record.removed_ns = account->book->removed_ns;
		if (account->owner) {
			owner = npu_owner_get(account->book->owner);
			record.cgroup_id = npu_owner_cgroup_id(owner);
			record.uid = from_kuid_munged(out->viewer->cred->user_ns,
						      account->owner->uid);
		}
	}

	record.header = NPU_RECORD_HEADER(ACCOUNT, record);
	ret = npu_log_output_with_text(out, &record.header, &record.cgroup,
				       owner ? npu_viewer_cgroup_path(out->viewer, owner) : "");
	npu_owner_put(owner);
	if (!ret)
		*position = serial;
	return ret ?: 1;
}

int npu_accounts_list(struct npu_log_output *out, u64 *position)
{
	int ret;

	while (!*position && npu_books_expire_one(READ_ONCE(accounts_linger_s)))
		cond_resched();
	while ((ret = npu_accounts_list_one(out, position)) > 0)
		cond_resched();
	return ret;
}

void npu_accounts_exit(void)
{
	struct hlist_node *next;
	struct npu_book *book;
	unsigned int i;

	hash_for_each_safe(npu_accounts.books_by_path, i, next, book, by_path)
		npu_book_destroy(book);
	npu_book_empty(&npu_overflow);
}
