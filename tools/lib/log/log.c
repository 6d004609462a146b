// SPDX-License-Identifier: MIT
/* Readers of the profile log. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include <npu/log.h>

#include "node.h"
#include "record_check.h"
#include "util.h"

#define FIRST_BUFFER_SIZE (256U << 10)

/**
 * struct npu_log - A reader.
 * @file: The kernel's reader.
 * @buffer: The records of the latest read().
 * @capacity: Its size.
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

/* Returns the file descriptor. */
static int open_reader(struct npu_device *device, const struct npu_log_opts *opts)
{
	struct drm_npu_log_open args = {
		.flags = opts->flags,
		.pid = opts->pid,
		.cgroup_id = opts->cgroup_id,
		.devices = opts->devices,
		.latency_ms = opts->latency_ms,
	};
	int err, no_file = npu_profiler_call(device, DRM_IOCTL_NPU_LOG_OPEN, &args, &err);

	if (no_file)
		return no_file;
	if (err == -ESRCH)
		return npu_fail(err, "there is no process %u", opts->pid);
	if (err == -ENOSPC)
		return npu_fail(err, "the limit is %d readers of the profile log for a user",
				DRM_NPU_MAX_READERS);
	return err ? npu_fail(err, "cannot open the profile log: %s", strerror(-err)) : args.fd;
}

int npu_log_open(struct npu_device *device, const struct npu_log_opts *user_opts,
		 struct npu_log **log)
{
	struct npu_log_opts opts;
	int err = npu_opts_copy(&opts, sizeof(opts), user_opts), fd;

	*log = NULL;
	if (err)
		return err;
	fd = open_reader(device, &opts);
	if (fd < 0)
		return fd;

	*log = calloc(1, sizeof(**log));
	if (!*log) {
		close(fd);
		return npu_fail_nomem();
	}
	err = npu_descriptor_adopt(&(*log)->file, fd);
	if (!err)
		return 0;
	free(*log);
	*log = NULL;
	return npu_fail(err, "cannot open the profile log: %s", strerror(-err));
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
		ssize_t size = read(npu_log_fd(log), log->buffer, log->capacity);

		if (size >= 0) {
			log->next = 0;
			log->end = size;
			break;
		}
		if (errno == EMSGSIZE)
			err = grow(log);
		else
			err = npu_fail(-errno, "cannot read the profile log: %s",
				       npu_descriptor_error(-errno));
	}
	return err;
}

int npu_log_next(struct npu_log *log, const struct drm_npu_record **record)
{
	int err = log->next < log->end ? 0 : refill(log);

	if (err || log->next == log->end)
		return err;
	*record = (const struct drm_npu_record *)(log->buffer + log->next);
	free(log->wide);
	err = npu_record_widen(*record, &log->wide);
	if (err)
		return err;
	log->next += (*record)->size;
	*record = log->wide ?: *record;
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
