// SPDX-License-Identifier: GPL-2.0-only
/* The memory of the log's entries, which is freed from any context. */

#include <linux/llist.h>
#include <linux/mm.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>

#include "npu_log_store.h"

static LLIST_HEAD(npu_log_garbage);

static void npu_log_collect_garbage(struct work_struct *work)
{
	struct llist_node *node, *next;

	llist_for_each_safe(node, next, llist_del_all(&npu_log_garbage))
		vfree(node);
}

static DECLARE_WORK(npu_log_garbage_work, npu_log_collect_garbage);

/* kvfree() for any context. kvfree_rcu() would hold on to large buffers for seconds. */
void npu_log_kvfree(void *ptr)
{
	if (!is_vmalloc_addr(ptr))
		kfree(ptr);
	else if (llist_add(ptr, &npu_log_garbage))
		schedule_work(&npu_log_garbage_work);
}

void npu_log_flush_frees(void)
{
	flush_work(&npu_log_garbage_work);
}

/* Start an entry of @size bytes for the calling thread. */
void npu_log_entry_init(struct npu_log_entry *entry, enum drm_npu_record_type type, size_t size,
			struct npu_owner *owner)
{
	*entry = (struct npu_log_entry) {
		.ref = REFCOUNT_INIT(1),
		.type = type,
		.size = kmalloc_size_roundup(size) + sizeof(struct pid),
		.owner = npu_owner_get(owner),
		.thread = npu_owner_is_kernel(owner) ? NULL : get_pid(task_pid(current)),
	};
}

/* In a full log each request pushes out another, whose buffer then serves the next. */
static void npu_log_request_drop_tasks(struct npu_log_request *request)
{
	struct npu_task_record *tasks = request->tasks;

	if (tasks && request->meta && !is_vmalloc_addr(tasks))
		tasks = xchg(&request->meta->spare_tasks, tasks);
	if (tasks)
		npu_log_kvfree(tasks);
}

void npu_log_entry_put(struct npu_log_entry *entry)
{
	if (!entry || !refcount_dec_and_test(&entry->ref))
		return;

	if (entry->type == DRM_NPU_RECORD_REQUEST)
		npu_log_request_drop_tasks(to_npu_log_request(entry));
	npu_meta_put(npu_log_entry_meta(entry));
	npu_owner_put(entry->owner);
	put_pid(entry->thread);
	kfree(entry);
}
