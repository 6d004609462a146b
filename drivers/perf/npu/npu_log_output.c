// SPDX-License-Identifier: GPL-2.0-only
/* The log's entries as the records that userspace gets, and the look-up of one request. */

#include <linux/sched.h>
#include <linux/string.h>
#include <linux/uaccess.h>

#include "npu_log_output.h"
#include "npu_tasks.h"

/* Inlined, a copy of a constant size needs none of the run-time checks of hardened usercopy. */
static __always_inline int npu_log_output_start(struct npu_log_output *out,
						const struct drm_npu_record *record, size_t bytes)
{
	if (record->size > out->size - out->used) {
		out->needed = record->size;
		return -EMSGSIZE;
	}
	return copy_to_user(out->buffer + out->used, record, bytes) ? -EFAULT : 0;
}

/* Fill in a short span of the record that has been started, with its padding. */
static int npu_log_output_span(struct npu_log_output *out, const struct drm_npu_span *span,
			       const void *data)
{
	void __user *to = out->buffer + out->used + span->offset;
	size_t bytes = (size_t)span->count * span->stride;

	if (!user_write_access_begin(to, ALIGN(bytes, 8)))
		return -EFAULT;
	if (bytes % 8)
		unsafe_put_user(0, (u64 __user *)(to + ALIGN_DOWN(bytes, 8)), fault);
	unsafe_copy_to_user(to, data, bytes, fault);
	user_write_access_end();
	return 0;
fault:
	user_write_access_end();
	return -EFAULT;
}

static int npu_log_output_tasks(struct npu_log_output *out, const struct drm_npu_span *span,
				const struct npu_task_record *tasks)
{
	/* A submitter on this CPU should not wait for both their check and their copy. */
	cond_resched();
	return span->count && copy_to_user(out->buffer + out->used + span->offset, tasks,
					   span->count * sizeof(*tasks)) ? -EFAULT : 0;
}

/* Add a record that is in one piece already. */
int npu_log_output_record(struct npu_log_output *out, const struct drm_npu_record *record)
{
	int ret = npu_log_output_start(out, record, record->size);

	if (!ret)
		out->used += record->size;
	return ret;
}

/* Add a record whose only span, @span, is to hold @text. */
int npu_log_output_with_text(struct npu_log_output *out, struct drm_npu_record *record,
			     struct drm_npu_span *span, const char *text)
{
	int ret;

	*span = npu_record_extend(record, *text ? strlen(text) + 1 : 0, 1);
	ret = npu_log_output_start(out, record, record->fixed_size) ?:
	      npu_log_output_span(out, span, text);
	if (!ret)
		out->used += record->size;
	return ret;
}

int npu_log_output_request(struct npu_log_output *out, struct npu_log_request *request,
			   bool with_tasks)
{
	const char *cgroup = npu_viewer_cgroup_path(out->viewer, request->entry.owner);
	struct drm_npu_request_record record = request->record;
	int ret;

	if (with_tasks && request->tasks && !npu_tasks_add_up(request)) {
		record.flags |= DRM_NPU_RECORD_NO_TASKS | DRM_NPU_RECORD_BAD_TASKS;
		with_tasks = false;
	}

	record.header = NPU_RECORD_HEADER(REQUEST, record);
	npu_viewer_identify(out->viewer, request->entry.owner, request->entry.thread, &record.who);
	record.cgroup = npu_record_extend(&record.header, strlen(cgroup) + 1, 1);
	record.runs = npu_record_extend(&record.header, record.runs.count, sizeof(*request->runs));
	record.tasks = npu_record_extend(&record.header, with_tasks ? record.tasks.count : 0,
					 sizeof(*request->tasks));

	ret = npu_log_output_start(out, (const void *)&record, sizeof(record)) ?:
	      npu_log_output_span(out, &record.cgroup, cgroup) ?:
	      npu_log_output_span(out, &record.runs, request->runs) ?:
	      npu_log_output_tasks(out, &record.tasks, request->tasks);
	if (!ret)
		out->used += record.header.size;
	return ret;
}

int npu_log_output_annotation(struct npu_log_output *out, const struct npu_log_entry *entry,
			      const struct drm_npu_annotation *annotation)
{
	const char *text = npu_annotation_text(annotation);
	struct drm_npu_annotation_record record = {
		.header = NPU_RECORD_HEADER(ANNOTATION, record),
		.kind = annotation->kind,
		.type = annotation->type,
		.time_ns = annotation->time_ns,
		.id = annotation->id,
		.item = annotation->item,
		.parent = annotation->parent,
		.duration_ns = annotation->duration_ns,
	};
	int ret;

	npu_viewer_identify(out->viewer, entry->owner, entry->thread, &record.who);
	record.text = npu_record_extend(&record.header, *text ? strlen(text) + 1 : 0, 1);

	ret = npu_log_output_start(out, (const void *)&record, sizeof(record)) ?:
	      npu_log_output_span(out, &record.text, text);
	if (!ret)
		out->used += record.header.size;
	return ret;
}

static int npu_log_output_found(struct drm_npu_log_lookup *args, const struct npu_viewer *viewer,
				struct npu_log_request *request)
{
	bool with_tasks = args->flags & DRM_NPU_LOG_TASKS;
	struct npu_log_output out = { .viewer = viewer };
	const struct drm_npu_record *model = NULL;

	if (args->flags & DRM_NPU_LOG_MODELS && request->meta)
		model = &request->meta->record.header;

	/* With no room, this only measures the record. */
	npu_log_output_request(&out, request, with_tasks);

	out.buffer = u64_to_user_ptr(args->buffer);
	out.size = args->size;
	args->size = out.needed + (model ? model->size : 0);
	if (args->size > out.size)
		return -EMSGSIZE;

	return (model ? npu_log_output_record(&out, model) : 0) ?:
	       npu_log_output_request(&out, request, with_tasks);
}

int npu_log_lookup(struct drm_npu_log_lookup *args)
{
	struct npu_log_request *request;
	struct npu_viewer viewer;
	int ret;

	if (args->flags & ~(DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS))
		return -EINVAL;

	npu_viewer_init(&viewer);
	request = npu_log_find_request(&viewer, args->id);
	ret = PTR_ERR_OR_ZERO(request);
	if (!ret) {
		ret = npu_log_output_found(args, &viewer, request);
		npu_log_entry_put(&request->entry);
	}
	npu_viewer_fini(&viewer);
	return ret;
}
