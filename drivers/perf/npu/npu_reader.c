// SPDX-License-Identifier: GPL-2.0-only
/* The file through which a process streams the log. */

#include <linux/fs.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "npu_annotate.h"
#include "npu_file.h"
#include "npu_log_output.h"
#include "npu_reader.h"
#include "npu_tasks.h"

#define NPU_READER_FLAGS	(DRM_NPU_LOG_TASKS | DRM_NPU_LOG_MODELS |		\
				 DRM_NPU_LOG_ANNOTATIONS | DRM_NPU_LOG_FROM_OLDEST |	\
				 DRM_NPU_LOG_STOPPED | DRM_NPU_LOG_DESCENDANTS |	\
				 DRM_NPU_LOG_NONBLOCK)

/**
 * struct npu_reader - An open reader.
 * @cursor: Its place in the log.
 * @lock: Covers the fields below.
 * @stopped: Nothing new reaches it.
 * @backlog: The last read() left something behind.
 * @listener: What keeps annotations switched on for it, or NULL.
 * @entry: Taken from the log and not yet wholly read, or NULL.
 * @offset: In @entry, of the next annotation.
 * @good: The last request that this read() has sent with task records, or NULL.
 * @models: The IDs of the models that it has been sent.
 * @nr_models: Entries of @models.
 * @reported: The losses that it has been told of.
 * @status: Its totals.
 */
struct npu_reader {
	struct npu_log_cursor cursor;

	struct mutex lock;
	bool stopped;
	bool backlog;
	struct npu_switch *listener;
	struct npu_log_entry *entry;
	u32 offset;
	struct npu_log_request *good;
	struct xarray models;
	unsigned int nr_models;
	struct npu_log_losses reported;
	struct drm_npu_reader_status status;
};

static int npu_reader_send_losses(struct npu_reader *reader, struct npu_log_output *out)
{
	struct npu_log_losses lost = npu_log_cursor_losses(&reader->cursor);
	struct drm_npu_lost_record record = {
		.header = NPU_RECORD_HEADER(LOST, record),
		.requests = lost.requests - reader->reported.requests,
		.annotations = lost.annotations - reader->reported.annotations,
	};
	int ret;

	if (!record.requests && !record.annotations)
		return 0;

	record.time_ns = ktime_get_ns();
	ret = npu_log_output_record(out, (const void *)&record);
	if (ret)
		return ret;

	reader->reported = lost;
	if (record.annotations && reader->listener)
		npu_switch_ask_for_names(reader->listener);
	return 0;
}

static int npu_reader_send_model(struct npu_reader *reader, struct npu_log_output *out,
				 const struct npu_meta *meta)
{
	int ret;

	if (xa_load(&reader->models, meta->record.id))
		return 0;

	ret = npu_log_output_record(out, &meta->record.header);
	if (ret)
		return ret;

	if (++reader->nr_models > DRM_NPU_READER_MODELS) {
		xa_destroy(&reader->models);
		reader->nr_models = 1;
	}
	/* If this fails, the model is merely sent again. */
	xa_store(&reader->models, meta->record.id, xa_mk_value(0), GFP_KERNEL);
	return 0;
}

static void npu_reader_set_good(struct npu_reader *reader, struct npu_log_request *request)
{
	if (reader->good)
		npu_log_entry_put(&reader->good->entry);
	reader->good = request;
}

static int npu_reader_send_request(struct npu_reader *reader, struct npu_log_output *out)
{
	struct npu_log_request *request = to_npu_log_request(reader->entry);
	u32 flags = reader->cursor.args.flags;
	bool with_tasks = flags & DRM_NPU_LOG_TASKS && request->tasks;
	int ret;

	if (flags & DRM_NPU_LOG_MODELS && request->meta) {
		ret = npu_reader_send_model(reader, out, request->meta);
		if (ret)
			return ret;
	}

	if (with_tasks && reader->good)
		npu_tasks_compare(request, reader->good);
	ret = npu_log_output_request(out, request, with_tasks);
	if (ret)
		return ret;

	reader->status.requests++;
	if (with_tasks && npu_tasks_add_up(request)) {
		refcount_inc(&request->entry.ref);
		npu_reader_set_good(reader, request);
	}
	return 0;
}

static int npu_reader_send_annotations(struct npu_reader *reader, struct npu_log_output *out)
{
	const struct npu_log_annotations *all = to_npu_log_annotations(reader->entry);

	while (reader->offset < all->size) {
		const struct drm_npu_annotation *one = (const void *)&all->data[reader->offset];
		int ret = npu_log_output_annotation(out, reader->entry, one);

		if (ret)
			return ret;
		reader->offset += one->size;
		reader->status.annotations++;
	}
	reader->offset = 0;
	return 0;
}

/* Returns 0 if nothing is left to send, else why the next record was not sent. */
static int npu_reader_send(struct npu_reader *reader, struct npu_log_output *out)
{
	int ret = npu_reader_send_losses(reader, out);

	while (!ret) {
		if (!reader->entry)
			reader->entry = npu_log_cursor_take(&reader->cursor);
		if (!reader->entry)
			return npu_reader_send_losses(reader, out);

		if (reader->entry->type == DRM_NPU_RECORD_REQUEST)
			ret = npu_reader_send_request(reader, out);
		else
			ret = npu_reader_send_annotations(reader, out);
		if (!ret) {
			npu_log_entry_put(reader->entry);
			reader->entry = NULL;
		}
		cond_resched();
	}
	return ret;
}

static bool npu_reader_is_ready(struct npu_reader *reader)
{
	return READ_ONCE(reader->cursor.ready) || READ_ONCE(reader->stopped) ||
	       READ_ONCE(reader->backlog);
}

static ssize_t npu_reader_read_once(struct npu_reader *reader, struct npu_log_output *out)
{
	int ret;

	if (mutex_lock_interruptible(&reader->lock))
		return -ERESTARTSYS;

	ret = npu_reader_send(reader, out);
	npu_reader_set_good(reader, NULL);
	WRITE_ONCE(reader->backlog, ret != 0);
	if (!out->used && ret == -EMSGSIZE)
		reader->status.needed = out->needed;
	if (!ret && !reader->stopped)
		ret = -EAGAIN;

	mutex_unlock(&reader->lock);
	return out->used ? (ssize_t)out->used : ret;
}

static ssize_t npu_reader_read(struct file *file, char __user *buffer, size_t size, loff_t *pos)
{
	struct npu_reader *reader = file->private_data;
	struct npu_log_output out = {
		.viewer = &reader->cursor.viewer,
		.buffer = buffer,
		.size = size,
	};

	for (;;) {
		ssize_t ret = npu_reader_read_once(reader, &out);

		if (ret != -EAGAIN || file->f_flags & O_NONBLOCK)
			return ret;
		if (wait_event_interruptible(reader->cursor.wait, npu_reader_is_ready(reader)))
			return -ERESTARTSYS;
	}
}

static __poll_t npu_reader_poll(struct file *file, poll_table *wait)
{
	struct npu_reader *reader = file->private_data;

	poll_wait(file, &reader->cursor.wait, wait);
	return (npu_reader_is_ready(reader) ? EPOLLIN | EPOLLRDNORM : 0) |
	       (READ_ONCE(reader->cursor.urgent) ? EPOLLPRI : 0);
}

static void npu_reader_stop(struct npu_reader *reader)
{
	guard(mutex)(&reader->lock);
	WRITE_ONCE(reader->stopped, true);
	npu_log_cursor_stop(&reader->cursor);
	if (reader->listener)
		npu_switch_unlisten(reader->listener);
	reader->listener = NULL;
}

static int npu_reader_status(struct npu_reader *reader, void __user *to)
{
	struct drm_npu_reader_status status;
	struct npu_log_losses lost;

	scoped_guard(mutex, &reader->lock) {
		lost = npu_log_cursor_losses(&reader->cursor);
		status = reader->status;
		status.flags = reader->stopped ? DRM_NPU_READER_STOPPED : 0;
	}
	if (reader->cursor.viewer.sees_all)
		status.flags |= DRM_NPU_READER_SEES_ALL;
	status.lost_requests = lost.requests;
	status.lost_annotations = lost.annotations;
	npu_log_usage(&status.log_size, &status.log_used);
	return copy_to_user(to, &status, sizeof(status)) ? -EFAULT : 0;
}

static long npu_reader_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	switch (command) {
	case NPU_READER_IOCTL_STOP:
		npu_reader_stop(file->private_data);
		return 0;
	case NPU_READER_IOCTL_STATUS:
		return npu_reader_status(file->private_data, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static void npu_reader_destroy(struct npu_reader *reader)
{
	npu_reader_stop(reader);
	npu_log_cursor_close(&reader->cursor);
	npu_log_entry_put(reader->entry);
	xa_destroy(&reader->models);
	mutex_destroy(&reader->lock);
	kfree(reader);
}

static int npu_reader_release(struct inode *inode, struct file *file)
{
	npu_reader_destroy(file->private_data);
	return 0;
}

static const struct file_operations npu_reader_fops = {
	.owner = THIS_MODULE,
	.read = npu_reader_read,
	.poll = npu_reader_poll,
	.unlocked_ioctl = npu_reader_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.release = npu_reader_release,
};

static struct npu_reader *npu_reader_create(const struct drm_npu_log_open *args)
{
	struct npu_reader *reader;
	int ret;

	reader = kzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);
	if (!reader)
		return ERR_PTR(-ENOMEM);

	ret = npu_log_cursor_open(&reader->cursor, args);
	if (ret) {
		kfree(reader);
		return ERR_PTR(ret);
	}
	mutex_init(&reader->lock);
	xa_init_flags(&reader->models, XA_FLAGS_ACCOUNT);
	reader->stopped = args->flags & DRM_NPU_LOG_STOPPED;

	/* After the cursor, which must catch the names that applications answer with. */
	if (args->flags & DRM_NPU_LOG_ANNOTATIONS && !reader->stopped) {
		reader->listener = npu_switch_listen(&reader->cursor.viewer);
		if (!reader->listener) {
			npu_reader_destroy(reader);
			return ERR_PTR(-ENOMEM);
		}
	}
	return reader;
}

int npu_reader_open(struct drm_npu_log_open *args)
{
	int flags = O_RDONLY | O_CLOEXEC;
	struct npu_reader *reader;
	int fd;

	if (args->flags & ~NPU_READER_FLAGS || args->latency_ms > DRM_NPU_MAX_LATENCY_MS ||
	    (args->flags & DRM_NPU_LOG_DESCENDANTS && !args->pid))
		return -EINVAL;
	if (args->flags & DRM_NPU_LOG_NONBLOCK)
		flags |= O_NONBLOCK;

	reader = npu_reader_create(args);
	if (IS_ERR(reader))
		return PTR_ERR(reader);

	fd = npu_file_create("[npu_log]", &npu_reader_fops, reader, flags);
	if (fd < 0) {
		npu_reader_destroy(reader);
		return fd;
	}
	args->fd = fd;
	return 0;
}
