// SPDX-License-Identifier: MIT
/* Reads and writes that go on until they are complete. */
#include <fcntl.h>
#include <string.h>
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
