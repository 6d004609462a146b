// SPDX-License-Identifier: GPL-2.0-only

#include <linux/cred.h>
#include <linux/export.h>
#include <linux/moduleparam.h>
#include <linux/pid.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "npu_log_store.h"
#include "npu_sources.h"
#include "npu_user.h"

/**
 * DOC: The log's store
 *
 * The log is a list of reference-counted entries with a budget in bytes. A
 * request's entry is allocated at submission, where failing is harmless, so that
 * retirement only links it in. An index by ID holds it from submission to eviction.
 *
 * Readers own no buffer. Each is a cursor into the list, so a slow one holds
 * nothing up: eviction moves it on, and counts what it would have wanted. A reader
 * copies an entry out with a reference and without the lock.
 *
 * When the log is full, the user who holds most loses its oldest entry. So a flood
 * costs only the flooder's records, and each user keeps an equal share at least.
 * Entries share their owner and model, which count against the budget once, for
 * as long as any entry holds them.
 *
 * Appending and evicting an entry happen with interrupts off, so they visit only
 * its audience: the readers of its own user, and those who may see everybody's.
 * Other users' readers walk lists of their own, and cost it nothing. A worker wakes
 * them before strangers' entries push out what they are waiting with.
 */

#define NPU_LOG_MIN_KIB		64
#define NPU_LOG_MAX_KIB		SZ_1M

/* Entries to evict or skip before letting interrupts in. */
#define NPU_LOG_BATCH		64

/* Annotations leave one part in this many of the log free. */
#define NPU_LOG_HEADROOM	256

/* In the index, an ID that is reserved and has not been submitted. */
#define NPU_LOG_RESERVED	xa_mk_value(0)

static unsigned int log_size_kib = SZ_16K;

enum { NPU_PROFILE_REQUEST, NPU_PROFILE_TASK };
static const char * const npu_profile_levels[] = { "request", "task" };
static int profile_level = NPU_PROFILE_TASK;

/* The index's lock is the log's lock. */
static struct {
	struct xarray index;
	u64 last_id;
	struct list_head entries;
	struct list_head all_seeing;
	unsigned int nr_cursors;
	struct rb_root_cached holders;
	unsigned int nr_holders;
	u64 last_sequence;
	u64 used;
	u64 appended;
	u64 appended_at_sweep;
} npu_log = {
	.index = XARRAY_INIT(npu_log.index, XA_FLAGS_LOCK_IRQ),
	.entries = LIST_HEAD_INIT(npu_log.entries),
	.all_seeing = LIST_HEAD_INIT(npu_log.all_seeing),
};

#define npu_log_lock (&npu_log.index.xa_lock)

static LIST_HEAD(npu_log_cursors);
static DEFINE_MUTEX(npu_log_cursors_lock);

static u64 npu_log_size(void)
{
	return (u64)READ_ONCE(log_size_kib) * SZ_1K;
}

/* Whether a request of this size may be kept: it must leave room for others. */
bool npu_log_fits(size_t bytes)
{
	return bytes <= npu_log_size() / 2;
}

void npu_log_usage(u64 *size, u64 *used)
{
	guard(spinlock_irqsave)(npu_log_lock);
	*size = npu_log_size();
	*used = npu_log.used;
}

static bool npu_log_cursor_matches_pid(const struct npu_log_cursor *cursor,
				       const struct npu_owner *owner)
{
	unsigned int depth = cursor->args.flags & DRM_NPU_LOG_DESCENDANTS ? owner->nr_pids : 1;
	unsigned int i;

	for (i = 0; i < depth; i++)
		if (cursor->pid ? owner->pids[i] == cursor->pid :
		    pid_nr_ns(owner->pids[i], cursor->viewer.pid_ns) == cursor->args.pid)
			return true;
	return false;
}

static bool npu_log_cursor_matches_owner(const struct npu_log_cursor *cursor,
					 const struct npu_owner *owner)
{
	return npu_viewer_may_see(&cursor->viewer, owner) &&
	       (!cursor->args.pid || npu_log_cursor_matches_pid(cursor, owner)) &&
	       (!cursor->args.cgroup_id || npu_owner_in_cgroup(owner, cursor->args.cgroup_id));
}

static bool npu_log_cursor_matches(const struct npu_log_cursor *cursor, struct npu_log_entry *entry)
{
	if (entry->type == DRM_NPU_RECORD_ANNOTATION) {
		if (!(cursor->args.flags & DRM_NPU_LOG_ANNOTATIONS))
			return false;
	} else if (!npu_devices_include(cursor->args.devices,
					to_npu_log_request(entry)->record.device)) {
		return false;
	}
	return npu_log_cursor_matches_owner(cursor, entry->owner);
}

static bool npu_log_cursor_is_live(const struct npu_log_cursor *cursor, u32 flags)
{
	return cursor->end == U64_MAX && (cursor->args.flags & flags) == flags;
}

/* The first cursor that may see what @user does, or the one after @cursor. */
static struct npu_log_cursor *npu_log_audience_next(struct npu_user *user,
						    struct npu_log_cursor *cursor)
{
	struct list_head *next = cursor ? cursor->node.next : user->cursors.next;

	lockdep_assert_held(npu_log_lock);

	if (next == &user->cursors)
		next = npu_log.all_seeing.next;
	return next == &npu_log.all_seeing ? NULL : list_entry(next, struct npu_log_cursor, node);
}

#define npu_log_for_each_viewer(cursor, owner) \
	for (cursor = NULL; (cursor = npu_log_audience_next((owner)->user, cursor));)

/* Whether a running reader with @flags would get @entry. */
static bool npu_log_has_listener(struct npu_log_entry *entry, u32 flags)
{
	struct npu_log_cursor *cursor;

	npu_log_for_each_viewer(cursor, entry->owner)
		if (npu_log_cursor_is_live(cursor, flags) && npu_log_cursor_matches(cursor, entry))
			return true;
	return false;
}

static void npu_log_cursor_wake(struct npu_log_cursor *cursor)
{
	lockdep_assert_held(npu_log_lock);

	if (!cursor->ready) {
		WRITE_ONCE(cursor->ready, true);
		wake_up_interruptible_poll(&cursor->wait, EPOLLIN | EPOLLRDNORM);
	}
}

static void npu_log_cursor_timeout(struct timer_list *timer)
{
	struct npu_log_cursor *cursor = container_of(timer, struct npu_log_cursor, timer);

	guard(spinlock_irqsave)(npu_log_lock);
	if (cursor->next)
		npu_log_cursor_wake(cursor);
}

static void npu_log_cursor_move(struct npu_log_cursor *cursor, struct npu_log_entry *entry)
{
	cursor->next = entry && entry->sequence < cursor->end ? entry : NULL;
}

/* The entry after @entry in the list that @cursor walks, or with NULL the first. */
static struct npu_log_entry *npu_log_cursor_after(struct npu_log_cursor *cursor,
						  struct npu_log_entry *entry)
{
	struct list_head *next;

	if (cursor->user) {
		next = entry ? entry->user_node.next : cursor->user->entries.next;
		return next == &cursor->user->entries ? NULL :
							list_entry(next, typeof(*entry), user_node);
	}
	next = entry ? entry->node.next : npu_log.entries.next;
	return next == &npu_log.entries ? NULL : list_entry(next, typeof(*entry), node);
}

/* Whether a @part-th of what each user is sure to keep has been appended since @appended. */
static bool npu_log_has_moved(u64 appended, unsigned int part)
{
	return (npu_log.appended - appended) * part * npu_log.nr_holders >= npu_log_size();
}

static bool npu_log_cursor_is_behind(const struct npu_log_cursor *cursor)
{
	return cursor->next && npu_log_has_moved(cursor->next->position, 4);
}

/* Tell a reader that is behind to read, and to hurry if it has let as much again go by. */
static void npu_log_cursor_urge(struct npu_log_cursor *cursor)
{
	if (cursor->urgent || !npu_log_cursor_is_behind(cursor))
		return;
	npu_log_cursor_wake(cursor);
	if (npu_log_has_moved(cursor->next->position, 2)) {
		WRITE_ONCE(cursor->urgent, true);
		wake_up_interruptible_poll(&cursor->wait, EPOLLPRI);
	}
}

static void npu_log_sweep(struct work_struct *work)
{
	struct npu_log_cursor *cursor;

	guard(mutex)(&npu_log_cursors_lock);
	list_for_each_entry(cursor, &npu_log_cursors, link) {
		scoped_guard(spinlock_irqsave, npu_log_lock)
			npu_log_cursor_urge(cursor);
		cond_resched();
	}
}

static DECLARE_WORK(npu_log_sweep_work, npu_log_sweep);

static void npu_log_cursor_notify(struct npu_log_cursor *cursor, struct npu_log_entry *entry)
{
	u32 latency_ms = cursor->args.latency_ms;

	if (!cursor->next) {
		if (!npu_log_cursor_is_live(cursor, 0) || !npu_log_cursor_matches(cursor, entry))
			return;
		npu_log_cursor_move(cursor, entry);
		if (latency_ms)
			mod_timer(&cursor->timer, jiffies + msecs_to_jiffies(latency_ms));
	}
	if (!latency_ms)
		npu_log_cursor_wake(cursor);
	npu_log_cursor_urge(cursor);
}

/* Move past @entry if it is the next. Returns whether it matches. */
static bool npu_log_cursor_step(struct npu_log_cursor *cursor, struct npu_log_entry *entry)
{
	if (cursor->next == entry)
		npu_log_cursor_move(cursor, npu_log_cursor_after(cursor, entry));
	return npu_log_cursor_matches(cursor, entry);
}

static bool npu_log_holds_more(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct npu_user, log_node)->log_bytes >
	       rb_entry(b, struct npu_user, log_node)->log_bytes;
}

/* Call after any change to the entries of @user too. */
static void npu_log_charge(struct npu_user *user, s64 bytes)
{
	npu_log.used += bytes;
	user->log_bytes += bytes;

	if (!RB_EMPTY_NODE(&user->log_node)) {
		if (npu_log.nr_holders == 1 && !list_empty(&user->entries))
			return;
		rb_erase_cached(&user->log_node, &npu_log.holders);
		RB_CLEAR_NODE(&user->log_node);
		npu_log.nr_holders--;
	}
	if (!list_empty(&user->entries)) {
		rb_add_cached(&user->log_node, &npu_log.holders, npu_log_holds_more);
		npu_log.nr_holders++;
	}
}

static void npu_log_link(struct npu_log_entry *entry)
{
	struct npu_meta *meta = npu_log_entry_meta(entry);
	struct npu_user *user = entry->owner->user;
	struct npu_log_cursor *cursor;
	size_t size = entry->size;

	lockdep_assert_held(npu_log_lock);

	if (!entry->owner->log_users++)
		size += entry->owner->size;
	if (meta && !meta->log_users++) {
		meta->log_payer = npu_user_get(user);
		size += meta->size;
	}
	entry->position = npu_log.appended;
	npu_log.appended += size;
	entry->sequence = ++npu_log.last_sequence;
	list_add_tail(&entry->node, &npu_log.entries);
	list_add_tail(&entry->user_node, &user->entries);
	npu_log_charge(user, size);

	npu_log_for_each_viewer(cursor, entry->owner)
		npu_log_cursor_notify(cursor, entry);
	if (npu_log.nr_cursors && npu_log_has_moved(npu_log.appended_at_sweep, 8)) {
		npu_log.appended_at_sweep = npu_log.appended;
		queue_work(system_highpri_wq, &npu_log_sweep_work);
	}
}

static void npu_log_note_loss(struct npu_log_entry *entry)
{
	struct npu_log_cursor *cursor;

	npu_log_for_each_viewer(cursor, entry->owner) {
		if (!cursor->next || entry->sequence < cursor->next->sequence ||
		    entry->sequence >= cursor->end || !npu_log_cursor_step(cursor, entry))
			continue;
		if (entry->type == DRM_NPU_RECORD_REQUEST)
			cursor->lost.requests++;
		else
			cursor->lost.annotations += to_npu_log_annotations(entry)->count;
		npu_log_cursor_wake(cursor);
	}
}

/* Take out the oldest entry of the user who holds most. */
static struct npu_log_entry *npu_log_evict(void)
{
	struct rb_node *most = rb_first_cached(&npu_log.holders);
	struct npu_user *user = rb_entry(most, typeof(*user), log_node);
	struct npu_log_entry *entry = list_first_entry(&user->entries, typeof(*entry), user_node);
	struct npu_meta *meta = npu_log_entry_meta(entry);
	s64 size = entry->size;

	npu_log_note_loss(entry);
	if (entry->type == DRM_NPU_RECORD_REQUEST)
		__xa_erase(&npu_log.index, to_npu_log_request(entry)->record.result.id);
	list_del(&entry->node);
	list_del(&entry->user_node);

	if (!--entry->owner->log_users)
		size += entry->owner->size;
	npu_log_charge(user, -size);
	if (meta && !--meta->log_users) {
		npu_log_charge(meta->log_payer, -(s64)meta->size);
		npu_user_put(meta->log_payer);
	}
	return entry;
}

/* Evict a batch of entries if the log holds over @size bytes. Returns whether it still does. */
static bool npu_log_trim(u64 size)
{
	struct npu_log_entry *evicted[NPU_LOG_BATCH];
	unsigned int count = 0;
	bool over;

	scoped_guard(spinlock_irqsave, npu_log_lock)
		while ((over = npu_log.used > size) && count < ARRAY_SIZE(evicted))
			evicted[count++] = npu_log_evict();

	while (count)
		npu_log_entry_put(evicted[--count]);
	return over;
}

static void npu_log_make_room(u64 size)
{
	while (npu_log_trim(size))
		cpu_relax();
}

/* Whether the module's level, or a reader that will get @request, asks for task records. */
bool npu_log_wants_tasks(struct npu_log_request *request)
{
	if (READ_ONCE(profile_level) == NPU_PROFILE_TASK)
		return true;

	guard(spinlock_irqsave)(npu_log_lock);
	return npu_log_has_listener(&request->entry, DRM_NPU_LOG_TASKS);
}

/* Put @item in the index under *@id, or under a new ID if that is 0. */
static int npu_log_index(u64 *id, void *item, gfp_t gfp)
{
	guard(spinlock_irqsave)(npu_log_lock);
	if (!*id)
		*id = ++npu_log.last_id;
	return xa_err(__xa_store(&npu_log.index, *id, item, gfp));
}

/**
 * npu_source_reserve_id() - Take a request's ID ahead of its submission.
 * @id: Gets the ID.
 *
 * Context: Sleeps.
 * Return: 0 or -ENOMEM.
 */
int npu_source_reserve_id(u64 *id)
{
	*id = 0;
	return npu_log_index(id, NPU_LOG_RESERVED, GFP_KERNEL);
}
EXPORT_SYMBOL_GPL(npu_source_reserve_id);

/**
 * npu_source_unreserve_id() - Give up an ID that no request has taken.
 * @id: From npu_source_reserve_id().
 */
void npu_source_unreserve_id(u64 id)
{
	guard(spinlock_irqsave)(npu_log_lock);
	__xa_cmpxchg(&npu_log.index, id, NPU_LOG_RESERVED, NULL, 0);
}
EXPORT_SYMBOL_GPL(npu_source_unreserve_id);

/* Give @request its ID, under which it is "still running" until it is appended. */
int npu_log_begin_request(struct npu_log_request *request, u64 reserved_id, gfp_t gfp)
{
	request->record.result.id = reserved_id;
	return npu_log_index(&request->record.result.id, request, gfp);
}

/* Undo npu_log_begin_request(). A reservation stays good. */
void npu_log_cancel_request(struct npu_log_request *request, bool reserved)
{
	guard(spinlock_irqsave)(npu_log_lock);
	__xa_store(&npu_log.index, request->record.result.id,
		   reserved ? NPU_LOG_RESERVED : NULL, 0);
}

/* Takes over the caller's reference. */
void npu_log_append_request(struct npu_log_request *request)
{
	u64 size = npu_log_size();

	scoped_guard(spinlock_irqsave, npu_log_lock) {
		npu_log_link(&request->entry);
		if (npu_log.used <= size)
			return;
	}
	npu_log_make_room(size);
}

void npu_log_note_collected(u64 id, u64 time_ns)
{
	struct npu_log_request *request;

	guard(spinlock_irqsave)(npu_log_lock);
	request = xa_load(&npu_log.index, id);
	if (request)
		WRITE_ONCE(request->record.collect_ns, time_ns);
}

/* Returns a reference, or one of the errors of DRM_IOCTL_NPU_LOG_LOOKUP. */
struct npu_log_request *npu_log_find_request(const struct npu_viewer *viewer, u64 id)
{
	struct npu_log_request *request;

	guard(spinlock_irqsave)(npu_log_lock);
	request = xa_load(&npu_log.index, id);
	if (!id || id > npu_log.last_id || request == NPU_LOG_RESERVED)
		return ERR_PTR(-ENOENT);
	if (!request)
		return ERR_PTR(-ESTALE);
	if (!npu_viewer_may_see(viewer, request->entry.owner))
		return ERR_PTR(-EACCES);
	if (!request->entry.sequence)
		return ERR_PTR(-EINPROGRESS);

	refcount_inc(&request->entry.ref);
	return request;
}

/* Annotations that no reader wants do not push requests out. The caller keeps its reference. */
void npu_log_append_annotations(struct npu_log_annotations *annotations)
{
	/* Writers annotate while the device works, so spare its interrupt the next eviction. */
	u64 size = npu_log_size() - npu_log_size() / NPU_LOG_HEADROOM;

	scoped_guard(spinlock_irqsave, npu_log_lock) {
		if (!npu_log_has_listener(&annotations->entry, 0))
			return;
		refcount_inc(&annotations->entry.ref);
		npu_log_link(&annotations->entry);
		if (npu_log.used <= size)
			return;
	}
	npu_log_make_room(size);
}

/* Tell the readers that would have got them about annotations that were dropped. */
void npu_log_lose_annotations(const struct npu_owner *owner, unsigned int count)
{
	struct npu_log_cursor *cursor;

	guard(spinlock_irqsave)(npu_log_lock);
	npu_log_for_each_viewer(cursor, owner) {
		if (npu_log_cursor_is_live(cursor, DRM_NPU_LOG_ANNOTATIONS) &&
		    npu_log_cursor_matches_owner(cursor, owner)) {
			cursor->lost.annotations += count;
			npu_log_cursor_wake(cursor);
		}
	}
}

static int npu_log_cursor_link(struct npu_log_cursor *cursor)
{
	struct npu_log_cursor *other;
	unsigned int count = 0;

	guard(mutex)(&npu_log_cursors_lock);
	list_for_each_entry(other, &npu_log_cursors, link)
		count += uid_eq(other->viewer.cred->euid, cursor->viewer.cred->euid);
	if (count >= DRM_NPU_MAX_READERS)
		return -ENOSPC;
	list_add_tail(&cursor->link, &npu_log_cursors);

	guard(spinlock_irqsave)(npu_log_lock);
	cursor->end = U64_MAX;
	if (cursor->args.flags & DRM_NPU_LOG_STOPPED)
		cursor->end = npu_log.last_sequence + 1;
	if (cursor->args.flags & DRM_NPU_LOG_FROM_OLDEST)
		npu_log_cursor_move(cursor, npu_log_cursor_after(cursor, NULL));
	cursor->ready = cursor->next;
	list_add(&cursor->node, cursor->user ? &cursor->user->cursors : &npu_log.all_seeing);
	npu_log.nr_cursors++;
	return 0;
}

static struct pid *npu_find_get_process(pid_t nr)
{
	struct task_struct *task;

	guard(rcu)();
	task = pid_task(find_vpid(nr), PIDTYPE_PID);
	return task ? get_pid(task_tgid(task)) : NULL;
}

/* Start a zeroed cursor for the calling task. */
int npu_log_cursor_open(struct npu_log_cursor *cursor, const struct drm_npu_log_open *args)
{
	int ret;

	if (args->pid) {
		cursor->pid = npu_find_get_process(args->pid);
		if (!cursor->pid && !(args->flags & DRM_NPU_LOG_FROM_OLDEST))
			return -ESRCH;
	}

	cursor->args = *args;
	npu_viewer_init(&cursor->viewer);
	if (!cursor->viewer.sees_all)
		cursor->user = npu_user_lookup(cursor->viewer.cred->euid, GFP_KERNEL);
	init_waitqueue_head(&cursor->wait);
	timer_setup(&cursor->timer, npu_log_cursor_timeout, 0);

	ret = cursor->viewer.sees_all || cursor->user ? npu_log_cursor_link(cursor) : -ENOMEM;
	if (ret) {
		npu_user_put(cursor->user);
		npu_viewer_fini(&cursor->viewer);
		put_pid(cursor->pid);
	}
	return ret;
}

void npu_log_cursor_close(struct npu_log_cursor *cursor)
{
	scoped_guard(mutex, &npu_log_cursors_lock)
		list_del(&cursor->link);
	scoped_guard(spinlock_irqsave, npu_log_lock) {
		list_del(&cursor->node);
		npu_log.nr_cursors--;
	}
	timer_shutdown_sync(&cursor->timer);
	npu_user_put(cursor->user);
	npu_viewer_fini(&cursor->viewer);
	put_pid(cursor->pid);
}

void npu_log_cursor_stop(struct npu_log_cursor *cursor)
{
	guard(spinlock_irqsave)(npu_log_lock);
	cursor->end = min(cursor->end, npu_log.last_sequence + 1);
	npu_log_cursor_wake(cursor);
}

/* Returns a reference to the next matching entry, or NULL if there is none. May sleep. */
struct npu_log_entry *npu_log_cursor_take(struct npu_log_cursor *cursor)
{
	struct npu_log_entry *entry;
	unsigned int i;

	for (;;) {
		scoped_guard(spinlock_irqsave, npu_log_lock) {
			for (i = 0; i < NPU_LOG_BATCH; i++) {
				entry = cursor->next;
				if (!entry) {
					WRITE_ONCE(cursor->ready, false);
					WRITE_ONCE(cursor->urgent, false);
					return NULL;
				}
				if (npu_log_cursor_step(cursor, entry)) {
					refcount_inc(&entry->ref);
					return entry;
				}
			}
		}
		cond_resched();
	}
}

struct npu_log_losses npu_log_cursor_losses(struct npu_log_cursor *cursor)
{
	guard(spinlock_irqsave)(npu_log_lock);
	return cursor->lost;
}

void npu_log_exit(void)
{
	while (npu_log_trim(0))
		cond_resched();
	WARN_ON(!xa_empty(&npu_log.index));
	xa_destroy(&npu_log.index);
	flush_work(&npu_log_sweep_work);
	npu_log_flush_frees();
}

static int npu_log_size_set(const char *value, const struct kernel_param *param)
{
	int ret = param_set_uint_minmax(value, param, NPU_LOG_MIN_KIB, NPU_LOG_MAX_KIB);

	while (npu_log_trim(npu_log_size()))
		cond_resched();
	return ret;
}

static const struct kernel_param_ops npu_log_size_ops = {
	.set = npu_log_size_set,
	.get = param_get_uint,
};
module_param_cb(log_size_kib, &npu_log_size_ops, &log_size_kib, 0644);
MODULE_PARM_DESC(log_size_kib, "Size of the profile log in KiB, 64 to 1048576 (default 16384)");

static int npu_profile_level_set(const char *value, const struct kernel_param *param)
{
	int level = sysfs_match_string(npu_profile_levels, value);

	if (level < 0)
		return level;
	WRITE_ONCE(profile_level, level);
	return 0;
}

static int npu_profile_level_get(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%s\n", npu_profile_levels[READ_ONCE(profile_level)]);
}

static const struct kernel_param_ops npu_profile_level_ops = {
	.set = npu_profile_level_set,
	.get = npu_profile_level_get,
};
module_param_cb(profile_level, &npu_profile_level_ops, NULL, 0644);
MODULE_PARM_DESC(profile_level, "What the log keeps when nobody listens: task (default) or request");
