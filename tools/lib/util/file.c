// SPDX-License-Identifier: MIT
/* Whole files: read within a limit, written all or nothing. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util.h"

#define FIRST_READ_SIZE 65536

/* @size is the expected size on entry, which a pipe does not have. */
static int read_all(int fd, size_t limit, void **data, size_t *size)
{
	size_t capacity = *size ? *size + 1 : FIRST_READ_SIZE, used = 0;
	char *buffer = malloc(capacity);
	int err = buffer ? 0 : -ENOMEM;

	while (!err) {
		ssize_t n = read(fd, buffer + used, capacity - used);

		if (n == 0) {
			*data = buffer;
			*size = used;
			return 0;
		}
		if (n < 0) {
			err = errno == EINTR ? 0 : -errno;
			continue;
		}
		used += n;
		if (used > limit) {
			err = -EFBIG;
		} else if (used == capacity) {
			char *larger;

			capacity = capacity > limit / 2 ? limit + 1 : capacity * 2;
			larger = realloc(buffer, capacity);
			if (larger)
				buffer = larger;
			else
				err = -ENOMEM;
		}
	}
	free(buffer);
	return err;
}

int npu_file_read(const char *path, const char *what, size_t limit, void **data, size_t *size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), err;
	struct stat st;

	if (fd < 0)
		return npu_fail(-errno, "cannot open the %s %s: %m", what, path);

	if (fstat(fd, &st)) {
		err = -errno;
	} else if ((uint64_t)st.st_size > limit) {
		err = -EFBIG;
	} else {
		*size = st.st_size;
		err = read_all(fd, limit, data, size);
	}
	close(fd);

	if (err == -EISDIR)
		return npu_fail(err, "%s is a directory; name the %s file in it", path, what);
	if (err == -EFBIG)
		return npu_fail(err, "%s is above the limit of %zu MiB for a %s", path, limit >> 20,
				what);
	if (err)
		return npu_fail(err, "cannot read the %s %s: %s", what, path, strerror(-err));
	return 0;
}

int npu_write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size) {
		ssize_t n = write(fd, next, size);

		if (n < 0 && errno != EINTR)
			return -errno;
		if (n > 0) {
			next += n;
			size -= n;
		}
	}
	return 0;
}

static int write_and_close(int fd, const void *data, size_t size)
{
	int err = npu_write_all(fd, data, size);

	if (close(fd) && !err)
		err = -errno;
	return err;
}

/* @old describes the file that is there, if any; its permissions carry over. */
static int replace(const char *path, const struct stat *old, const void *data, size_t size)
{
	const char *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash + 1 - path) : 0, fd, err;
	unsigned long long unique;
	char *temporary;

	if (getrandom(&unique, sizeof(unique), GRND_INSECURE) < 0)
		unique = getpid();
	if (asprintf(&temporary, "%.*s.npu-%llx.tmp", folder, path, unique) < 0)
		return -ENOMEM;

	fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		  old ? old->st_mode & 0777 : 0666);
	/* Undo the umask. A file system without permissions refuses, which does no harm. */
	if (fd >= 0 && old)
		fchmod(fd, old->st_mode & 0777);
	err = fd < 0 ? -errno : write_and_close(fd, data, size);
	if (!err && rename(temporary, path))
		err = -errno;
	if (err && fd >= 0)
		unlink(temporary);
	free(temporary);
	return err;
}

int npu_file_write(const char *path, const void *data, size_t size)
{
	struct stat st;
	int err;

	if (stat(path, &st)) {
		err = replace(path, NULL, data, size);
	} else if (S_ISREG(st.st_mode)) {
		/* Replace what a symbolic link points to, not the link. */
		char *real = realpath(path, NULL);

		err = replace(real ? real : path, &st, data, size);
		free(real);
	} else {
		/* A pipe or a device is written to, never replaced. */
		int fd = open(path, O_WRONLY | O_CLOEXEC);

		err = fd < 0 ? -errno : write_and_close(fd, data, size);
	}
	return err ? npu_fail(err, "cannot write %s: %s", path, strerror(-err)) : 0;
}
