// SPDX-License-Identifier: MIT
/* Readers of the profile log. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "log.h"
#include "record_check.h"
#include "util.h"

#define FIRST_BUFFER_SIZE (256U << 10)

/**
 * struct npu_log - A reader.
 * @file: The kernel's reader.
 * @buffer: The records of the latest read().
 * @capacity: Bytes of room in @buffer.
 * @next: Offset of the first record not yet handed out.
 * @end: Offset after the last.
 * @wide: The latest record, if an older module wrote it and it had to be filled out.
 */
struct npu_log {
	struct npu_descriptor file;
	char *buffer;
	size_t capacity;
	size_t next;
	size_t end;
	struct drm_npu_record *wide;
};

static struct drm_npu_log_open args_of(const struct npu_log_opts *opts)
{
	return (struct drm_npu_log_open){
		.flags = opts->flags,
		.pid = opts->pid,
		.cgroup_id = opts->cgroup_id,
		.devices = opts->devices,
		.latency_ms = opts->latency_ms,
	};
}

/* @err is how the ioctl with @args ended. */
static int wrap_reader(const struct drm_npu_log_open *args, int err, struct npu_log **log)
{
	struct npu_descriptor file;

	if (err == -ESRCH)
		return npu_fail(err, "there is no process %u", args->pid);
	if (err == -ENOSPC)
		return npu_fail(err, "the limit is %d readers of the profile log for a user",
				DRM_NPU_MAX_READERS);
	err = err ?: npu_descriptor_adopt(&file, args->fd);
	if (err)
		return npu_fail(err, "cannot open the profile log: %s", strerror(-err));

	*log = calloc(1, sizeof(**log));
	if (!*log) {
		npu_descriptor_close(&file);
		return npu_fail_nomem();
	}
	(*log)->file = file;
	return 0;
}

int npu_log_open(struct npu_device *device, const struct npu_log_opts *user_opts,
		 struct npu_log **log)
{
	struct npu_log_opts opts;
	int err = npu_opts_copy(&opts, sizeof(opts), user_opts), result = 0;
	struct drm_npu_log_open args = args_of(&opts);

	*log = NULL;
	err = err ?: npu_profiler_call(device, DRM_IOCTL_NPU_LOG_OPEN, &args, &result);
	return err ?: wrap_reader(&args, result, log);
}

int npu_log_open_on(struct npu_profiler *profiler, const struct npu_log_opts *opts,
		    struct npu_log **log)
{
	struct drm_npu_log_open args = args_of(opts);
	int err = npu_profiler_open(profiler), result = -ENODEV;

	*log = NULL;
	/* The node of a device that has been removed gives ENODEV. */
	for (int i = 0; !err && i < profiler->count && result == -ENODEV; i++)
		result = npu_ioctl(profiler->files[i].number, DRM_IOCTL_NPU_LOG_OPEN, &args);
	return err ?: wrap_reader(&args, result, log);
}

void npu_log_close(struct npu_log *log)
{
	if (!log)
		return;
	npu_descriptor_close(&log->file);
	free(log->wide);
	free(log->buffer);
	free(log);
}

static int grow(struct npu_log *log)
{
	size_t capacity = MAX(2 * log->capacity, FIRST_BUFFER_SIZE);
	char *buffer = malloc(capacity);

	if (!buffer)
		return npu_fail_nomem();
	free(log->buffer);
	log->buffer = buffer;
	log->capacity = capacity;
	return 0;
}

static int refill(struct npu_log *log)
{
	int err = log->buffer ? 0 : grow(log);

	while (!err) {
		int fd = npu_log_fd(log);
		ssize_t size = fd < 0 ? fd : read(fd, log->buffer, log->capacity);

		if (size >= 0) {
			log->next = 0;
			log->end = size;
			break;
		}
		err = fd < 0 ? fd : -errno;
		if (err == -EMSGSIZE)
			err = grow(log);
		else
			npu_set_error("cannot read the profile log: %s", npu_descriptor_error(err));
	}
	return err;
}

int npu_log_next(struct npu_log *log, const struct drm_npu_record **record)
{
	uint32_t size;
	int err;

	/* What was buffered before a fork() is the parent's to hand out. */
	if (log->file.generation != npu_fork_generation())
		log->next = log->end;
	err = log->next < log->end ? 0 : refill(log);
	if (err || log->next == log->end)
		return err;
	*record = (const struct drm_npu_record *)(log->buffer + log->next);
	size = (*record)->size;
	/* Most records are annotations, whose only span is text. */
	if ((*record)->type != DRM_NPU_RECORD_ANNOTATION ||
	    (*record)->fixed_size < sizeof(struct drm_npu_annotation_record)) {
		free(log->wide);
		err = npu_record_widen(*record, &log->wide);
		if (err)
			return err;
		*record = log->wide ?: *record;
	}
	log->next += size;
	return 1;
}

int npu_log_fd(const struct npu_log *log)
{
	return npu_descriptor_get(&log->file);
}

int npu_log_stop(struct npu_log *log)
{
	int err = npu_ioctl(npu_log_fd(log), NPU_READER_IOCTL_STOP, NULL);

	return err ? npu_fail(err, "cannot stop the log reader: %s", npu_descriptor_error(err)) : 0;
}

int npu_log_status(struct npu_log *log, struct drm_npu_reader_status *status)
{
	int err = npu_ioctl(npu_log_fd(log), NPU_READER_IOCTL_STATUS, status);

	return err ? npu_fail(err, "cannot query the log reader: %s", npu_descriptor_error(err)) :
		     0;
}
