/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef NPU_LOG_STORE_H
#define NPU_LOG_STORE_H

#include <linux/list.h>
#include <linux/mm.h>
#include <linux/refcount.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/wait.h>

#include "npu_log.h"
#include "npu_meta.h"
#include "npu_owner.h"

/**
 * struct npu_log_entry - What requests and annotations share in the log.
 * @node: In the log, oldest first.
 * @user_node: In its user's part of the log.
 * @ref: Held by the log, and by those who are copying it out.
 * @type: DRM_NPU_RECORD_REQUEST or DRM_NPU_RECORD_ANNOTATION.
 * @sequence: Its place in the log; 0 until it is there, and constant from then on.
 * @position: The bytes that had ever been appended before it.
 * @size: The memory that it keeps in use, apart from its owner and model.
 * @owner: Its process.
 * @thread: Its thread.
 */
struct npu_log_entry {
	struct list_head node;
	struct list_head user_node;
	refcount_t ref;
	enum drm_npu_record_type type;
	u64 sequence;
	u64 position;
	size_t size;
	struct npu_owner *owner;
	struct pid *thread;
};

/**
 * struct npu_log_request - A request's entry.
 * @entry: The common part.
 * @meta: Its model, or NULL if that is too large to keep.
 * @tasks: Its task records as the device wrote them, or NULL.
 * @nr_tasks: The length of its program.
 * @limits: What @tasks are checked against.
 * @verdict: Whether @tasks add up, once somebody has looked.
 * @record: What readers get, but for the identity and the spans' places.
 * @runs: When it held the device.
 */
struct npu_log_request {
	struct npu_log_entry entry;
	struct npu_meta *meta;
	struct npu_task_record *tasks;
	struct npu_task_limits limits;
	u32 nr_tasks;
	enum { NPU_TASKS_UNCHECKED, NPU_TASKS_GOOD, NPU_TASKS_BAD } verdict;
	struct drm_npu_request_record record;
	struct drm_npu_run runs[DRM_NPU_MAX_RUNS];
};

/**
 * struct npu_log_annotations - The entry for one write() of annotations.
 * @entry: The common part.
 * @count: The number of annotations in @data.
 * @size: Bytes of @data.
 * @data: Each &struct drm_npu_annotation with its text, checked and stamped.
 */
struct npu_log_annotations {
	struct npu_log_entry entry;
	u32 count;
	u32 size;
	u8 data[] __aligned(8);
};

/**
 * struct npu_log_losses - What a cursor has missed.
 * @requests: Requests.
 * @annotations: Annotations.
 */
struct npu_log_losses {
	u64 requests;
	u64 annotations;
};

/**
 * struct npu_log_cursor - A reader's place in the log.
 * @viewer: Whom it reads for.
 * @args: Its filter.
 * @pid: The process that @args names, or NULL if that had exited.
 * @wait: Woken as @ready is set.
 * @timer: Sets @ready when an entry has waited long enough.
 * @link: In the list of all cursors, under that list's mutex.
 * @user: The user whose entries it may see, or NULL for everybody's.
 * @node: In the list of those like it. This and the fields below are under the log's lock.
 * @next: The first entry that it has not looked at, or NULL if none can match.
 * @end: It sees no entry from this sequence number on; U64_MAX until it stops.
 * @ready: Its reader should read now.
 * @urgent: It will lose entries unless its reader catches up soon.
 * @lost: Since it was opened.
 */
struct npu_log_cursor {
	struct npu_viewer viewer;
	struct drm_npu_log_open args;
	struct pid *pid;
	wait_queue_head_t wait;
	struct timer_list timer;
	struct list_head link;
	struct npu_user *user;

	struct list_head node;
	struct npu_log_entry *next;
	u64 end;
	bool ready;
	bool urgent;
	struct npu_log_losses lost;
};

#define to_npu_log_request(e)		container_of(e, struct npu_log_request, entry)
#define to_npu_log_annotations(e)	container_of(e, struct npu_log_annotations, entry)

static inline struct npu_meta *npu_log_entry_meta(struct npu_log_entry *entry)
{
	return entry->type == DRM_NPU_RECORD_REQUEST ? to_npu_log_request(entry)->meta : NULL;
}

#define NPU_RECORD_HEADER(TYPE, record) \
	((struct drm_npu_record) { sizeof(record), DRM_NPU_RECORD_##TYPE, sizeof(record) })

/* Make room for an array at the end of a record. */
static inline struct drm_npu_span npu_record_extend(struct drm_npu_record *record, u32 count,
						    u32 stride)
{
	struct drm_npu_span span = { .offset = record->size, .count = count, .stride = stride };

	record->size += ALIGN(count * stride, 8);
	return span;
}

/* The memory that kvmalloc() took for @size bytes at @ptr. */
static inline size_t npu_kvsize(const void *ptr, size_t size)
{
	return is_vmalloc_addr(ptr) ? PAGE_ALIGN(size) : kmalloc_size_roundup(size);
}

static inline const char *npu_annotation_text(const struct drm_npu_annotation *annotation)
{
	return annotation->size > sizeof(*annotation) ? (const char *)(annotation + 1) : "";
}

void npu_log_exit(void);
void npu_log_usage(u64 *size, u64 *used);
bool npu_log_fits(size_t bytes);

void npu_log_entry_init(struct npu_log_entry *entry, enum drm_npu_record_type type, size_t size,
			struct npu_owner *owner);
void npu_log_entry_put(struct npu_log_entry *entry);
void npu_log_kvfree(void *ptr);
void npu_log_flush_frees(void);

bool npu_log_wants_tasks(struct npu_log_request *request);
int npu_log_begin_request(struct npu_log_request *request, u64 reserved_id, gfp_t gfp);
void npu_log_cancel_request(struct npu_log_request *request, bool reserved);
void npu_log_append_request(struct npu_log_request *request);
void npu_log_note_collected(u64 id, u64 time_ns);
struct npu_log_request *npu_log_find_request(const struct npu_viewer *viewer, u64 id);

void npu_log_append_annotations(struct npu_log_annotations *annotations);
void npu_log_lose_annotations(const struct npu_owner *owner, unsigned int count);

int npu_log_cursor_open(struct npu_log_cursor *cursor, const struct drm_npu_log_open *args);
void npu_log_cursor_close(struct npu_log_cursor *cursor);
void npu_log_cursor_stop(struct npu_log_cursor *cursor);
struct npu_log_entry *npu_log_cursor_take(struct npu_log_cursor *cursor);
struct npu_log_losses npu_log_cursor_losses(struct npu_log_cursor *cursor);

#endif /* NPU_LOG_STORE_H */
