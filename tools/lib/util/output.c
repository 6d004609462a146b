// SPDX-License-Identifier: MIT
/* Writes beside the file that is to be replaced, and renames over it. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <npu/output.h>

#include "util.h"

/* As many as the kernel follows. */
#define MAX_LINKS 40

/**
 * struct npu_output - An open output.
 * @fd: Open for writing.
 * @pending: @draft exists, and has been neither committed nor discarded.
 * @draft: The name under which we made the file; NULL for a stream.
 * @target: What @draft is to be renamed to; NULL if it has its name already.
 * @path: As the caller gave it, for messages.
 */
struct npu_output {
	int fd;
	volatile bool pending;
	char *draft;
	char *target;
	char path[];
};

static int write_failed(const char *path, int err)
{
	return npu_fail(err, "cannot write %s: %s", path, strerror(-err));
}

static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash + 1 - path) : 0;
}

/* Unlike realpath(), this follows a link to a file that does not exist yet. For free(). */
static char *follow_links(const char *start)
{
	char *path = strdup(start), link[PATH_MAX];

	for (int i = 0; path && i < MAX_LINKS; i++) {
		ssize_t length = readlink(path, link, sizeof(link));
		char *next;

		if (length <= 0)
			break;
		if (asprintf(&next, "%.*s%.*s", link[0] == '/' ? 0 : folder_length(path), path,
			     (int)length, link) < 0)
			next = NULL;
		free(path);
		path = next;
	}
	return path;
}

static int create_draft(struct npu_output *output, mode_t mode)
{
	if (!output->draft)
		return -ENOMEM;
	output->fd = open(output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	output->pending = output->fd >= 0;
	return output->pending ? 0 : -errno;
}

static int create_beside(struct npu_output *output, mode_t mode)
{
	unsigned long long unique;

	output->target = follow_links(output->path);
	if (!output->target)
		return -ENOMEM;
	if (getrandom(&unique, sizeof(unique), GRND_INSECURE) < 0)
		unique = getpid();
	if (asprintf(&output->draft, "%.*s.npu-%llx.tmp", folder_length(output->target),
		     output->target, unique) < 0)
		output->draft = NULL;
	return create_draft(output, mode);
}

/* @old describes the file that is there, if any. */
static int create_file(struct npu_output *output, unsigned int flags, const struct stat *old)
{
	mode_t mode = flags & NPU_OUTPUT_PRIVATE ? 0600 : old ? old->st_mode & 0777 : 0666;
	int err;

	if (flags & NPU_OUTPUT_NEW) {
		output->draft = strdup(output->path);
		return create_draft(output, mode);
	}
	err = create_beside(output, mode);
	/* Undo the umask. A file system without permissions refuses, which does no harm. */
	if (!err && old)
		fchmod(output->fd, mode);
	return err;
}

/* A shell may have opened the file to append to it, so /dev/stdout is neither replaced nor reopened. */
static int find_standard_stream(const struct stat *file)
{
	struct stat st;

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!fstat(fd, &st) && st.st_dev == file->st_dev && st.st_ino == file->st_ino &&
		    (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
			return fd;
	}
	return -1;
}

static int open_path(struct npu_output *output, unsigned int flags)
{
	int stream = STDOUT_FILENO;
	struct stat st;

	if (strcmp(output->path, "-") != 0) {
		if (stat(output->path, &st))
			return errno == ENOENT && output->path[0] ?
				       create_file(output, flags, NULL) :
				       -errno;
		stream = find_standard_stream(&st);
		/* A file with no name, as behind /proc/self/fd/N, can only be written in place. */
		if (stream < 0 && S_ISREG(st.st_mode) && (st.st_nlink || flags & NPU_OUTPUT_NEW))
			return create_file(output, flags, &st);
	}
	output->fd = stream < 0 ? open(output->path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY) :
				  fcntl(stream, F_DUPFD_CLOEXEC, 0);
	return output->fd < 0 ? -errno : 0;
}

int npu_output_open(const char *path, unsigned int flags, struct npu_output **result)
{
	size_t size = strlen(path) + 1;
	struct npu_output *output;
	int err;

	if (flags & ~(NPU_OUTPUT_PRIVATE | NPU_OUTPUT_NEW))
		return npu_fail(-EINVAL, "unknown output flags %#x", flags);
	output = calloc(1, sizeof(*output) + size);
	if (!output)
		return npu_fail_nomem();
	output->fd = -1;
	memcpy(output->path, path, size);

	err = open_path(output, flags);
	if (err) {
		npu_output_close(output);
		return err == -EEXIST ? npu_fail(err, "%s exists already", path) :
					write_failed(path, err);
	}
	*result = output;
	return 0;
}

int npu_output_fd(const struct npu_output *output)
{
	return output->fd;
}

bool npu_output_is_file(const struct npu_output *output)
{
	return output->draft;
}

int npu_output_commit(struct npu_output *output)
{
	/* A network file system reports a failed write only as a descriptor is closed. */
	int copy = fcntl(output->fd, F_DUPFD_CLOEXEC, 0);

	if ((copy >= 0 && close(copy)) ||
	    (output->pending && output->target && rename(output->draft, output->target)))
		return write_failed(output->path, -errno);
	output->pending = false;
	return 0;
}

void npu_output_discard(struct npu_output *output)
{
	if (output->pending)
		unlink(output->draft);
	output->pending = false;
}

void npu_output_close(struct npu_output *output)
{
	if (!output)
		return;
	npu_output_discard(output);
	if (output->fd >= 0)
		close(output->fd);
	free(output->draft);
	free(output->target);
	free(output);
}

int npu_file_write(const char *path, const void *data, size_t size)
{
	struct npu_output *output;
	int err = npu_output_open(path, 0, &output);

	if (err)
		return err;
	err = npu_write_all(output->fd, data, size);
	err = err ? write_failed(path, err) : npu_output_commit(output);
	npu_output_close(output);
	return err;
}
